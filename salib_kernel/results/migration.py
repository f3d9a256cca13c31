"""Migration of results that an earlier version saved, one format version at a time."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from salib_kernel.errors import Caution, InputError
from salib_kernel.estimators.registry import ESTIMANDS
from salib_kernel.estimators.sobol.estimand import Sobol
from salib_kernel.estimators.variables import BOUND_SUFFIXES
from salib_kernel.results.cautions import serialize_cautions
from salib_kernel.results.labels import rename_conflicting_labels

# The format that this version writes. Each earlier format has an entry in `MIGRATIONS`.
FORMAT_VERSION = 4
# The variables that format 4 added.
FORMAT_4_VARIABLES = frozenset(
    ["kernel_check", *(name + suffix for name in ("S1", "S1_kernel") for suffix in BOUND_SUFFIXES)]
)

# Format 1 stored its cautions only as text. That wording cannot change any more, so it identifies
# the codes. By code: a phrase of the finding, and the first words of the remedy if there is one.
FORMAT_1_NOTE_PHRASES = frozendict(
    {
        "pairs_not_listed": ("only first-order terms are listed", "Pass max_order"),
        "label_column": ("differs in nearly every row", "If it is a numeric"),
        "levels_pooled": ("more levels than can be told apart", "Merge its levels"),
        "law_not_followed": ("do not follow the declared law", "Correct the problem"),
        "law_ignored": ("own law is kept for", "To declare a law"),
        "failure_depends": ("Whether a row was dropped", None),
        "dependent_inputs": ("These inputs depend on each other", "Consider making"),
        "confounded": ("pairs of interactions apart", "Add runs that"),
        "rows_dropped": ("rows were dropped for missing", None),
        "rows_outside_law": ("rows lie within the declared laws", None),
        "too_few_rows": ("rows are left", None),
        "no_variance": ("no variance to share out", None),
        "heavy_tail": ("The most extreme 1%", "Check those rows"),
        "variance_gap": ("is far from that of the rows", "Compare with"),
        "much_unlisted": ("The listed terms leave", "Raise max_order"),
        "much_unexplained": ("of the variance is unexplained", "See ST_high"),
        "poorly_predicted": ("On rows that it had not seen", "Rely on the intervals"),
        "order_unsupported": ("too few rows to resolve terms", "Lower max_order"),
        "few_effective_rows": ("After reweighting", "Runs drawn nearer"),
    }
)
# Format 1 wrote dates to JSON in this form, and did not record which labels were dates.
FORMAT_1_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]+")


def upgrade_format(dataset: xr.Dataset) -> xr.Dataset:
    """Apply the migrations from the format of `dataset` to `FORMAT_VERSION`."""
    if "format_version" not in dataset.attrs:
        raise InputError(
            "The result has lost its attributes, which hold its format_version, settings and "
            "cautions. Pass it as it was returned, or select from it with .sel or .isel."
        )
    saved_version = int(dataset.attrs["format_version"])
    if saved_version > FORMAT_VERSION:
        raise InputError(
            f"The result was saved by salib_kernel {dataset.attrs['salib_kernel_version']} with "
            f"format_version {saved_version}, and this version reads at most {FORMAT_VERSION}. "
            "Upgrade the package to read it."
        )
    if saved_version < min(MIGRATIONS):
        raise InputError(
            f"The result has format_version {saved_version}, which no release has written. Pass "
            "it with its attributes unchanged."
        )
    original_version = get_original_format(dataset)
    for version in range(saved_version, FORMAT_VERSION):
        dataset = MIGRATIONS[version](dataset).assign_attrs(
            format_version=version + 1, original_format_version=original_version
        )
    return dataset


def get_original_format(dataset: xr.Dataset) -> int:
    """Return the format version in which `dataset` was computed, before any migration."""
    return int(dataset.attrs.get("original_format_version", dataset.attrs["format_version"]))


def predates_kernel_indices(dataset: xr.Dataset) -> bool:
    """Return whether `dataset` was computed before format 4.

    Until then `method="auto"` gave neither `S1_kernel` nor `bandwidth`, and `method="direct"` did
    not backfit.
    """
    return get_original_format(dataset) < 4


def _migrate_format_1(dataset: xr.Dataset) -> xr.Dataset:
    """Add the row count `n_outside`, the coordinate `family` and the attributes of format 2."""
    outside_counts = (
        dataset.attrs["n_rows"] - dataset["n_used"].variable - dataset["n_dropped"].variable
    )
    dataset = dataset.assign(n_outside=(outside_counts.dims, outside_counts.data))
    inputs = dataset["input"]
    dataset = dataset.assign_coords(family=(inputs.dims, np.full(inputs.shape, "none")))

    dependent_sets = json.loads(dataset.attrs["suggested_groups"])
    dataset = dataset.assign_attrs(
        question=Sobol.name,
        design="sample",
        blocks=json.dumps([{"columns": names, "law": "rows"} for names in dependent_sets]),
        settings=json.dumps(_infer_format_1_settings(dataset.attrs)),
    )

    for dim in set(outside_counts.dims) - {"output"}:
        labels = dataset[dim].values
        is_text = labels.dtype.kind in "OU"
        if is_text and all(FORMAT_1_DATE_PATTERN.fullmatch(str(label)) for label in labels):
            dataset = dataset.assign_coords({dim: labels.astype("datetime64[ns]")})

    cautions = [_parse_format_1_note(note) for note in dataset.attrs["notes"].split("\n") if note]
    return dataset.assign_attrs(serialize_cautions(cautions))


def _infer_format_1_settings(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """Reconstruct the keyword arguments of the call from the attributes of format 1."""
    names = ("method", "max_order", "law", "nan_policy", "conf_level")
    settings = {name: np.asarray(attrs[name]).item() for name in names}
    settings["failure_codes"] = []  # that version treated no value as a sentinel
    if attrs["dependence_test"] == "overridden":
        settings["independent"] = bool(attrs["independent"])
    return settings


def _parse_format_1_note(note: str) -> Caution:
    """Identify the code of `note`, or "other", and split it into a finding and a remedy."""
    note = re.sub(r": see ST_high\.$", ". See ST_high.", note)
    for code, (finding_phrase, remedy_prefix) in FORMAT_1_NOTE_PHRASES.items():
        if finding_phrase not in note:
            continue
        remedy_start = len(note)
        if remedy_prefix is not None and remedy_prefix in note:
            remedy_start = note.rindex(remedy_prefix)
        return Caution(code, note[:remedy_start].rstrip(), note[remedy_start:])
    return Caution("other", note)


def _migrate_format_2(dataset: xr.Dataset) -> xr.Dataset:
    """Add the missing variables of format 3, filled with NaN, or with 0 if they are integers."""
    nan_by_output = dataset["n_used"].variable * np.nan
    nan_by_input = _build_nan_by_input(dataset)
    added_variables: dict[str, Any] = {}
    for spec in ESTIMANDS[dataset.attrs["question"]].variables:
        placeholder = nan_by_output if spec.dim is None else nan_by_input
        if spec.integer_fill is not None:
            placeholder = placeholder.fillna(0).astype(np.int32)
        for name in spec.names:
            if name not in dataset and name not in FORMAT_4_VARIABLES:
                added_variables[name] = (placeholder.dims, placeholder.data)
    return dataset.assign(added_variables)


def _migrate_format_3(dataset: xr.Dataset) -> xr.Dataset:
    """Add `S1` from `S`, and `S1_kernel`, which equals it for `method="direct"` and is else NaN.

    `kernel_check` is NaN.
    """
    specs = ESTIMANDS[dataset.attrs["question"]].variables
    added_specs = [spec for spec in specs if spec.name in FORMAT_4_VARIABLES]
    dataset = rename_conflicting_labels(
        dataset, {name for spec in added_specs for name in spec.names}
    )
    added_variables: dict[str, Any] = {}
    for spec in added_specs:
        for name, suffix in zip(spec.names, BOUND_SUFFIXES, strict=False):
            if spec.dim is None:
                values = dataset["n_used"].variable * np.nan
            elif spec.name == "S1" or dataset.attrs["method"] == "direct":
                values = _select_first_order_terms(dataset, f"S{suffix}")
            else:
                values = _build_nan_by_input(dataset)
            attrs = {} if suffix else {"long_name": spec.long_name}
            added_variables[name] = (values.dims, values.data, attrs)
    return dataset.assign(added_variables)


def _select_first_order_terms(dataset: xr.Dataset, name: str) -> xr.Variable:
    """Return the variable `name` at each input's first-order term, or NaN if that is not selected.

    A selection may have reordered `term` and `input`, shortened them, or reduced them to scalars.
    """
    nan_by_input = _build_nan_by_input(dataset)
    if name not in dataset or dataset["term"].size == 0:
        return nan_by_input
    indices = dataset[name].variable
    is_first_order = dataset["term_order"].variable == 1
    is_own_term = dataset["involves"].variable.astype(bool) & is_first_order
    is_own_term = is_own_term.compute()
    if "term" in indices.dims:
        term_positions = is_own_term.argmax("term")
        indices = indices.isel(term=term_positions)
        is_own_term = is_own_term.any("term")
    return indices.where(is_own_term).transpose(*nan_by_input.dims)


def _build_nan_by_input(dataset: xr.Dataset) -> xr.Variable:
    """Return NaN with the dimensions of the inputs and of the outputs."""
    inputs = dataset["input"]
    return xr.Variable(inputs.dims, np.full(inputs.shape, np.nan)) + dataset["n_used"].variable


# By format version, the function that converts a result to the next version.
MIGRATIONS: Mapping[int, Callable[[xr.Dataset], xr.Dataset]] = frozendict(
    {1: _migrate_format_1, 2: _migrate_format_2, 3: _migrate_format_3}
)
