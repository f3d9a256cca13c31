"""Comparison of a saved result with the same result recomputed, for `salib-kernel verify`."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from salib_kernel.errors import format_names
from salib_kernel.estimators.registry import ESTIMANDS
from salib_kernel.estimators.variables import BOUND_SUFFIXES
from salib_kernel.results.cautions import read_cautions, serialize_cautions
from salib_kernel.results.deserialization import get_estimand_type
from salib_kernel.results.matching import format_labels, select_matching_subset
from salib_kernel.results.output_cautions import list_output_cautions
from salib_kernel.results.ranking import get_output_dims
from salib_kernel.tolerances import ROUNDING_TOLERANCE


class Tolerance(NamedTuple):
    """A value may differ by `interval_fraction` of the width of its recomputed interval, plus
    `margin`. That is absolute for a dimensionless value below 1, and otherwise relative.
    """

    interval_fraction: float
    margin: float


# This is a fifth of a standard error at the 95% level, which changes no conclusion. The margin is
# half a unit in the third decimal, since rounding errors move the bounds of an index near 0.
DEFAULT_TOLERANCE = Tolerance(0.05, 5e-4)

# These variables depend on the fit, but have no interval. Half of the value stands in for its
# width, or half of the number here if that is larger.
MIN_DIAGNOSTIC_MAGNITUDES = frozendict(
    dict.fromkeys(
        ["held_out_error", "width", "width_twice", "width_fourfold", "width_replicated"], 0
    )
    | dict.fromkeys(["direction", "kernel_check", "variance_gap"], 1)
)
# Variance fractions that are derived from other variables, and so cannot be aggregated.
DERIVED_FRACTIONS = frozenset(["S_by_order", "ST_cumulative"])
# The analysis is repeated from these attributes, or they are compared with the table.
RECORD_ATTRIBUTES = frozenset(
    {
        "settings",
        "problem",
        "fitted_under",
        "outputs",
        "input_types",
        "input_digests",
        "condition_digests",
        "weights_digest",
        "reading",
    }
)
# These say what computed a result. Nothing authenticates them, so they excuse no difference.
ORIGIN_ATTRIBUTES = frozenset(["salib_kernel_version", "original_format_version", "environment"])
# A report interprets these wherever they occur, although only some analyses write them.
OPTIONAL_ATTRIBUTES = frozenset(["side", "quantile", "by", "minimize"])


@dataclass(frozen=True, eq=False)
class Comparison:
    """A `saved` result, which may be a selection, and the whole analysis `repeated` on its data.

    Values may differ by `tolerance`, whatever version and environment `saved` records.
    """

    saved: xr.Dataset
    repeated: xr.Dataset
    tolerance: Tolerance = DEFAULT_TOLERANCE

    @cached_property
    def recomputed(self) -> xr.Dataset:
        """The part of `repeated` that `saved` holds."""
        return select_matching_subset(self.repeated, self.saved)

    def list_differences(self) -> list[str]:
        """Describe each variable, coordinate, attribute and caution that differs or is missing."""
        differences = [*self._compare_names(), *self._compare_variables()]
        differences += self._compare_attributes()
        return [*differences, *self._compare_cautions(do_values_agree=not differences)]

    def list_unchecked_names(self) -> list[str]:
        """Name what `saved` holds beyond the analysis, such as long names or the user's remarks."""
        names = self.saved.variables.keys() - self.recomputed.variables.keys()
        names |= self.saved.attrs.keys() - self.recomputed.attrs.keys()
        return sorted(map(str, names - RECORD_ATTRIBUTES - ORIGIN_ATTRIBUTES))

    def find_largest_difference(self) -> tuple[Hashable, float]:
        """Return the variable that differs most, and by what fraction of its tolerance."""
        fractions = {
            name: float(discrepancies.max(initial=0))
            for name, discrepancies in self._discrepancies.items()
        }
        return max(fractions.items(), key=lambda item: item[1])

    def _compare_names(self) -> Iterator[str]:
        """Report what `saved` lacks, and the variables that it has from another estimand."""
        output_dims = set(get_output_dims(self.recomputed))
        # The labels of the outputs depend on the container that held them.
        coordinate_names = [
            name
            for name, labels in self.recomputed.coords.items()
            if not output_dims.issuperset(labels.dims)
        ]
        for name in (*self.recomputed, *coordinate_names):
            if name not in self.saved.variables:
                yield f"{name} is missing."
        known_names = {
            name
            for estimand in ESTIMANDS.values()
            for spec in estimand.variables
            for name in spec.names
        }
        for name in self.saved:
            if name in known_names and name not in self.recomputed:
                yield f"{name} is not a variable of this analysis."

    def _compare_variables(self) -> Iterator[str]:
        """Report each variable or coordinate of both results that differs."""
        for name in (*self.recomputed, *self.recomputed.coords):
            if name not in self.saved.variables:
                continue
            saved = self.saved.variables[name]
            recomputed = self.recomputed[name]
            if name not in self._discrepancies:
                yield (
                    f"{name} has the shape {dict(saved.sizes)}, and recomputed "
                    f"{dict(recomputed.sizes)}."
                )
                continue
            if (self._discrepancies[name] > 1).any():
                yield _describe_largest_discrepancy(saved, recomputed, self._discrepancies[name])
            if name in self.recomputed.data_vars:
                for key, text in recomputed.attrs.items():
                    if saved.attrs.get(key) != text:
                        yield f"The {key} of {name} is not {text!r}."

    @cached_property
    def _discrepancies(self) -> dict[Hashable, np.ndarray]:
        """The `_compute_discrepancies` of each variable and coordinate with one shape in both."""
        discrepancies = {}
        for name, recomputed in self.recomputed.variables.items():
            saved = self.saved.variables.get(name)
            if saved is not None and saved.sizes == recomputed.sizes:
                saved = saved.transpose(*recomputed.dims)
                discrepancies[name] = self._compute_discrepancies(str(name), saved)
        return discrepancies

    def _compute_widths(self, name: str) -> xr.Variable:
        """Return the width of the recomputed interval of the estimate `name`, or 0 without one."""
        array = self.recomputed.variables[name]
        if name in MIN_DIAGNOSTIC_MAGNITUDES:
            return abs(array).clip(min=MIN_DIAGNOSTIC_MAGNITUDES[name]) / 2
        if name == "S_by_order":  # its terms are part of the total index
            name = "ST"
        if f"{name}_low" not in self.recomputed:
            return xr.zeros_like(array)
        variables = self.recomputed.variables
        widths = variables[f"{name}_high"] - variables[f"{name}_low"]
        return widths.where(np.isfinite(widths), 0)

    def _compute_discrepancies(self, name: str, saved: xr.Variable) -> np.ndarray:
        """Return the absolute differences over their tolerances, flattened.

        A discrepancy is infinite if labels or counts differ, or if only one value is finite.
        """
        recomputed = self.recomputed.variables[name]
        is_measure = recomputed.dtype.kind == "f" and name in self.recomputed.data_vars
        if not is_measure or saved.dtype.kind not in "biuf":
            is_equal = np.equal(format_labels(saved), format_labels(recomputed))
            return np.where(is_equal, 0.0, np.inf)
        for suffix in BOUND_SUFFIXES:
            name = name.removesuffix(suffix)
        magnitudes = abs(recomputed).clip(min=float(name in self._dimensionless_names))
        max_differences = (
            self.tolerance.margin * magnitudes
            + self.tolerance.interval_fraction * self._compute_widths(name)
        )
        if name not in self._dimensionless_names and "variance" in self.recomputed:
            output_std = np.sqrt(np.nan_to_num(self.recomputed.variables["variance"].values).max())
            # This absorbs the rounding error of a value in the output's units that is near 0.
            max_differences += ROUNDING_TOLERANCE * output_std
        # JSON stores an infinite value as a missing one.
        is_finite = np.isfinite(recomputed)
        differences = abs(saved - recomputed.where(is_finite))
        discrepancies = (differences / max_differences).where(differences > 0, 0.0)
        return discrepancies.where(np.isfinite(saved) == is_finite, np.inf).values.ravel()

    @cached_property
    def _dimensionless_names(self) -> frozenset[str]:
        specs = get_estimand_type(self.recomputed).variables
        return DERIVED_FRACTIONS | {
            spec.name for spec in specs if spec.aggregation in ("share", "mean")
        }

    def _compare_attributes(self) -> Iterator[str]:
        """Report each attribute whose text differs, other than the cautions."""
        names = self.recomputed.attrs.keys() | OPTIONAL_ATTRIBUTES
        names -= RECORD_ATTRIBUTES | ORIGIN_ATTRIBUTES | {"notes", "cautions"}
        if "environment" not in self.saved.attrs:
            names.add("environment")
        for name in sorted(names):
            saved_value = self.saved.attrs.get(name, "missing")
            value = self.recomputed.attrs.get(name, "missing")
            if str(saved_value) != str(value):
                yield f"The attribute {name} is {saved_value}, and recomputed {value}."

    def _compare_cautions(self, do_values_agree: bool) -> Iterator[str]:
        """Report each caution that was removed, added or reworded.

        A value within the tolerance can change the figure in a caution, or cross its threshold. So
        if `saved` is whole and `do_values_agree`, the cautions of its own values are valid too.
        """
        saved_cautions = read_cautions(self.saved)
        valid_cautions = read_cautions(self.repeated)
        required_codes = {caution.code for caution in valid_cautions}
        if do_values_agree and self.recomputed.sizes == self.repeated.sizes:
            implied_cautions = list_output_cautions(self.saved)
            valid_cautions += implied_cautions
            output_codes = {caution.code for caution in list_output_cautions(self.repeated)}
            required_codes -= output_codes - {caution.code for caution in implied_cautions}

        missing_codes = required_codes - {caution.code for caution in saved_cautions}
        if missing_codes:
            yield f"The cautions lack {format_names(sorted(missing_codes))}."
        valid_by_code = {caution.code: caution for caution in valid_cautions}
        for caution in saved_cautions:
            if caution.code not in valid_by_code:
                yield f"The analysis does not give the caution {caution.code!r}."
            elif caution not in valid_cautions:
                yield f"The caution {caution.code!r} should read: {valid_by_code[caution.code]}"
        for name, text in serialize_cautions(saved_cautions).items():
            if self.saved.attrs.get(name) != text:
                yield f"The attribute {name} does not give the result's cautions."


def _describe_largest_discrepancy(
    saved: xr.Variable, recomputed: xr.DataArray, discrepancies: np.ndarray
) -> str:
    """Give the labels and both values at the largest discrepancy, and count the others."""
    position = np.unravel_index(discrepancies.argmax(), recomputed.shape)
    indexers = dict(zip(recomputed.dims, position, strict=True))
    labels = ", ".join(f"{dim}={recomputed[dim].values[index]}" for dim, index in indexers.items())
    subject = f"{recomputed.name}[{labels}]" if labels else recomputed.name
    saved_text = _format_scalar(saved[indexers].values)
    recomputed_text = _format_scalar(recomputed[indexers].values)
    message = f"{subject} is {saved_text}, and recomputed {recomputed_text}."
    other_count = np.count_nonzero(discrepancies > 1) - 1
    if other_count:
        message += f" {other_count} more of its values differ."
    return message


def _format_scalar(value: np.ndarray) -> str:
    """Format a 0-dimensional array, with six significant digits if it is a float."""
    return f"{value:.6g}" if value.dtype.kind == "f" else str(value)
