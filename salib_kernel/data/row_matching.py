"""Matching of the rows of two tables by their labels, for every container and file."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from salib_kernel.data.row_labels import (
    RowLabels,
    are_run_numbers,
    has_fractions,
    is_counter,
    normalize_labels,
)
from salib_kernel.errors import InputError, format_names

# Two numeric columns hold the same values if these differ by less than this fraction of their
# range, which allows for one of them having been printed with two digits.
ROUNDING_TOLERANCE = 0.01

_REMEDY = (
    "Give both the same run identifiers, or remove the identifiers from one to match the rows by "
    "position."
)


@dataclass(frozen=True, eq=False)
class LabelPair:
    """The normalized labels of the inputs and of the outputs that may identify the same runs.

    Attributes
    ----------
    inputs, outputs
        One label per row, with the name of the column or index level.
    is_identifier
        Whether either exists to identify the runs, unlike an input that both tables contain.
    """

    inputs: pd.Index
    outputs: pd.Index
    is_identifier: bool = True

    @cached_property
    def codes(self) -> list[np.ndarray]:
        """Integer codes for `inputs` and for `outputs`, which are equal where the labels are."""
        labels = [self.inputs, self.outputs]
        if any(map(pd.api.types.is_string_dtype, labels)):
            labels = [index.astype(str).str.removesuffix(".0") for index in labels]
        elif {index.dtype.name for index in labels} == {"float32", "float64"}:
            labels = [index.astype(np.float32) for index in labels]
        codes, _ = labels[0].append(labels[1]).factorize(use_na_sentinel=False)
        return np.split(codes, [self.inputs.size])

    @property
    def is_overlapping(self) -> bool:
        """Whether `inputs` contain most of `outputs`, or all of them if rounding is possible."""
        is_known = np.isin(self.codes[1], self.codes[0])
        if has_fractions(self.inputs):
            return bool(is_known.all())
        return bool(2 * is_known.sum() > is_known.size)

    @property
    def is_positional(self) -> bool:
        """Whether both only count the rows, as they would after any renumbering."""
        return is_counter(self.inputs) and is_counter(self.outputs)

    @property
    def is_reordered(self) -> bool:
        """Whether both hold the same values, up to rounding, but in different orders."""
        if self.inputs.size != self.outputs.size:
            return False
        values = np.array(self.codes)
        tolerance = 0.0
        if has_fractions(self.inputs) and has_fractions(self.outputs):
            values = np.array([self.inputs, self.outputs], float)
            values[~np.isfinite(values)] = self.inputs[self.inputs % 1 > 0][0]
            tolerance = ROUNDING_TOLERANCE * np.ptp(values)
        sorted_difference = np.ptp(np.sort(values), axis=0).max()
        return bool(sorted_difference <= tolerance < np.ptp(values, axis=0).max())


class RowMatch(NamedTuple):
    """The result of a join.

    Attributes
    ----------
    input_rows
        The input row of each output row, followed by the input rows that have no output.
    key
        The labels that were compared.
    """

    input_rows: np.ndarray
    key: list[LabelPair]


def match_rows(
    inputs: RowLabels, outputs: RowLabels, *, is_long_format: bool = False
) -> RowMatch | None:
    """Join the rows on the first key that is unique in both tables, or return None if none is.

    The keys are tried in this order:

    1. The identifiers that both tables name alike, then with the other columns that they share.
       Labels that only count the rows are tried after those.
    2. The indexes of the tables.
    3. Identifiers with different names.

    If `is_long_format`, a key may repeat in `outputs`. `InputError` is raised if `outputs` has a
    run that `inputs` lacks.
    """
    shared_pairs = _pair_by_name(inputs, outputs)
    overlapping = [pair for pair in shared_pairs if pair.is_overlapping]
    informative = [pair for pair in overlapping if not pair.is_positional]
    index_key = _pair_indexes(inputs, outputs)
    shared_keys = [
        [pair for pair in informative if pair.is_identifier],
        informative,
        [pair for pair in overlapping if pair.is_identifier],
        [pair for pair in shared_pairs if pair.is_identifier],
    ]
    other_keys = [index_key]
    if not index_key or not _is_equal(index_key) or inputs.is_file:
        # In memory, an unnamed index of numbers is often left over from another table.
        includes_numbers = inputs.is_file and not (
            inputs.has_default_index and outputs.has_default_index
        )
        other_keys += [[pair] for pair in _pair_across_names(inputs, outputs, includes_numbers)]

    for key in filter(None, [*shared_keys, *other_keys]):
        input_codes, output_codes = combine_codes(key)
        if not input_codes.is_unique or not (is_long_format or output_codes.is_unique):
            continue
        rows = input_codes.get_indexer(output_codes)
        if (rows >= 0).all():
            if key is index_key and not _is_equal(key):
                _require_unambiguous_index(rows, inputs, outputs)
            return RowMatch(np.r_[rows, np.flatnonzero(~input_codes.isin(output_codes))], key)
        # Numbers under different names may overlap by chance, but text does not.
        if key in shared_keys or (key[0].is_overlapping and key[0].outputs.dtype.kind == "O"):
            raise _build_mismatch_error(key, inputs, outputs)

    has_default_index = inputs.has_default_index or outputs.has_default_index
    is_optional = (
        (inputs.is_file and has_default_index)
        or inputs.is_index_inferred
        or outputs.is_index_inferred
    )
    if index_key and not is_optional and not _is_equal(index_key):
        raise _build_mismatch_error(index_key, inputs, outputs)
    return None


def require_original_numbers(match: RowMatch, inputs: RowLabels, outputs: RowLabels) -> None:
    """Raise `InputError` if the outputs may have been renumbered after some runs were dropped."""
    pair = match.key[0]
    numbers = pair.outputs.unique()
    is_numbered = len(match.key) == 1 and pair.inputs.dtype.kind in "iuf"
    if is_numbered and is_counter(numbers) and numbers[-1] < pair.inputs.max():
        raise InputError(
            f"{inputs.source} has {pair.inputs.size} rows and {outputs.source} has "
            f"{numbers.size}, numbered consecutively, so they may have been renumbered. "
            "Restore the original run numbers. If only the last runs are missing, delete "
            f"them from {inputs.source} too."
        )


def require_same_order(
    inputs: RowLabels, outputs: RowLabels, output_columns: Collection[Hashable] = ()
) -> None:
    """Raise `InputError` if labels that `match_rows` cannot join contradict a match by position.

    Shared columns must be in the same order. So must the run numbers within identifiers such as
    "job7" and "job7.h5". If both tables have identifiers with no such numbers, nothing confirms
    the order. Inputs without identifiers are taken to be in the order of their runs, if they are a
    file or if the identifier of `outputs` is one of the data columns `output_columns`.
    """
    shared_pairs = _pair_by_name(inputs, outputs)
    for pair in shared_pairs:
        if pair.is_reordered:
            raise _build_mismatch_error([pair], inputs, outputs)

    output_keys = _list_unique_identifiers(outputs)
    input_keys = _list_unique_identifiers(inputs) if output_keys else []
    if not (input_keys or inputs.is_file):
        output_keys = [key for key in output_keys if key.name in output_columns]
    input_orders = [order for order in map(_argsort_run_numbers, input_keys) if order is not None]
    unconfirmed_keys = []
    conflicting_keys = []
    for key in output_keys:
        order = _argsort_run_numbers(key)
        expected_orders = input_orders or [np.arange(key.size)]
        if not any(np.array_equal(order, expected) for expected in expected_orders):
            unconfirmed_keys.append(key)
            if order is not None and not is_counter(key):
                conflicting_keys.append(key)
    if conflicting_keys or (input_keys and len(unconfirmed_keys) == len(output_keys)):
        key = (conflicting_keys or unconfirmed_keys)[0]
        raise InputError(
            f"{outputs.source} lists its runs{_format_location([key.name])} as "
            f"{format_names(key[:3].tolist())}, ..., which are not "
            f"their labels or not their order in {inputs.source}. {_REMEDY}"
        )


def _require_unambiguous_index(rows: np.ndarray, inputs: RowLabels, outputs: RowLabels) -> None:
    """Raise `InputError` if an unnamed index could as well hold the other table's identifiers.

    `rows` is the input row of each output row, according to the two indexes.
    """
    for pair in _pair_across_names(inputs, outputs, includes_numbers=True):
        if (pair.inputs.name is None) == (pair.outputs.name is None):
            continue
        input_codes, output_codes = combine_codes([pair])
        if not input_codes.is_unique or not output_codes.is_unique:
            continue
        other_rows = input_codes.get_indexer(output_codes)
        if (other_rows >= 0).all() and (other_rows != rows).any():
            unnamed, named = (inputs, outputs) if pair.inputs.name is None else (outputs, inputs)
            raise InputError(
                f"The index of {unnamed.source} has no name, and matches both the index of "
                f"{named.source} and its column {pair.inputs.name or pair.outputs.name!r}, in "
                "different orders. Name the index after that column with rename_axis, or remove "
                "the column to match the two indexes."
            )


def _pair_by_name(inputs: RowLabels, outputs: RowLabels) -> list[LabelPair]:
    """Pair the columns and index levels that have the same name, ignoring case if necessary."""
    name_by_casefold = {name.casefold(): name for name in outputs.named_values}
    pairs = []
    for name in inputs.named_values:
        output_name = (
            name if name in outputs.named_values else name_by_casefold.get(name.casefold())
        )
        if output_name is None:
            continue
        input_labels = normalize_labels(inputs.named_values[name]).rename(name)
        output_labels = normalize_labels(outputs.named_values[output_name]).rename(output_name)
        is_identifier = (
            any(labels.name == name for labels in inputs.identifiers)
            or any(labels.name == output_name for labels in outputs.identifiers)
            or (are_run_numbers(input_labels) and are_run_numbers(output_labels))
        )
        pairs.append(LabelPair(input_labels, output_labels, is_identifier))
    return pairs


def _pair_indexes(inputs: RowLabels, outputs: RowLabels) -> list[LabelPair]:
    """Pair the levels of the two indexes by position, unless one is absent or both are defaults."""
    if inputs.index is None or outputs.index is None:
        return []
    if inputs.has_default_index and outputs.has_default_index:
        return []
    levels = zip(inputs.levels, outputs.levels, strict=True)
    if inputs.index.nlevels != outputs.index.nlevels:
        levels = zip([inputs.index.to_flat_index()], [outputs.index.to_flat_index()], strict=True)
    return [LabelPair(*map(normalize_labels, level_pair)) for level_pair in levels]


def _pair_across_names(
    inputs: RowLabels, outputs: RowLabels, includes_numbers: bool
) -> list[LabelPair]:
    """Pair each identifier of `outputs` with each of `inputs`.

    An unnamed index comes last, and only if it is text or `includes_numbers`.
    """

    def list_candidates(labels: RowLabels) -> list[pd.Index]:
        levels = [normalize_labels(level) for level in labels.levels if level.name is None]
        return labels.identifiers + [
            level for level in levels if includes_numbers or level.dtype.kind == "O"
        ]

    return [
        LabelPair(input_labels, output_labels)
        for output_labels in list_candidates(outputs)
        for input_labels in list_candidates(inputs)
    ]


def _list_unique_identifiers(labels: RowLabels) -> list[pd.Index]:
    """Return the labels that differ in every row, except for seeds and a default index."""
    levels = [] if labels.has_default_index else map(normalize_labels, labels.levels)
    return [
        key
        for key in [*labels.identifiers, *levels]
        if key.is_unique and "seed" not in str(key.name).casefold()
    ]


def combine_codes(key: list[LabelPair]) -> list[pd.Index]:
    """Return one integer code for each row of the inputs, and for each row of the outputs."""
    columns = pd.DataFrame({index: np.concatenate(pair.codes) for index, pair in enumerate(key)})
    codes = pd.Index(columns.groupby(list(columns), sort=False).ngroup())
    return [codes[: key[0].inputs.size], codes[key[0].inputs.size :]]


def _is_equal(key: list[LabelPair]) -> bool:
    """Return whether both tables have the same labels in the same order."""
    return all(np.array_equal(*pair.codes) for pair in key)


def _argsort_run_numbers(key: pd.Index) -> np.ndarray | None:
    """Return the argsort of the run numbers in `key`, or in text such as "job7", if it has any."""
    candidates = [key]
    if key.dtype.kind == "O":
        digit_groups = pd.DataFrame(key.fillna("").str.findall(r"\d+").tolist())
        candidates = [pd.Index(digits.astype(float)) for _, digits in digit_groups.items()]
    for numbers in candidates:
        if are_run_numbers(numbers) or (numbers.is_unique and numbers.is_monotonic_increasing):
            return numbers.argsort()
    return None


def _build_mismatch_error(
    key: list[LabelPair], inputs: RowLabels, outputs: RowLabels
) -> InputError:
    """Return the error that names the first unknown label of `key`, or else its repetition."""
    input_codes, output_codes = combine_codes(key)
    unknown_rows = np.flatnonzero(~output_codes.isin(input_codes))
    cause = "they are in different orders, and some are repeated"
    if unknown_rows.size:
        label = format_names([*pair.outputs[unknown_rows[:1]].tolist() for pair in key])
        cause = f"{outputs.source} has the run {label}, which is not in {inputs.source}"
    location = _format_location([pair.outputs.name for pair in key])
    return InputError(
        f"{inputs.source} and {outputs.source} have different row labels{location}, so their rows "
        f"cannot be matched: {cause}. {_REMEDY}"
    )


def _format_location(names: list[Hashable]) -> str:
    return "" if None in names else f" under {format_names(names)}"
