"""The cautions that depend on the outputs, derived from the variables of a computed result."""

from collections.abc import Hashable, Iterator, Mapping

import numpy as np
import xarray as xr
from scipy import special

from salib_kernel.data.failure_codes import format_failure_code
from salib_kernel.errors import MAX_NAMES_SHOWN, Caution, format_names
from salib_kernel.estimators.variables import SURROGATE_NAMES
from salib_kernel.inference.kernel_check import MAX_CONSISTENT_SCORE
from salib_kernel.input_model.table import MIN_ROW_COUNT
from salib_kernel.results.cautions import add_cautions
from salib_kernel.results.labels import get_input_coordinate

# A caution is given if the residual variance fraction of a surrogate exceeds this.
MAX_UNEXPLAINED_FRACTION = 0.25
# The same for the upper bound of that fraction.
MAX_UNEXPLAINED_UPPER_BOUND = 0.5
# The same for its lower bound with the direct estimator, whose total indices omit that variance.
MAX_UNLISTED_FRACTION = 0.1
# A fit with a smaller relative cross-validation error does not depend on its extreme rows.
MAX_EXACT_FIT_ERROR = 1e-5
# An output is heavy-tailed if the most extreme 1% of many rows hold more of its variance than this.
MAX_TAIL_FRACTION = 0.5
# The largest unreported difference, in standard errors, between the output's variance under the
# input distribution and its sample variance.
MAX_VARIANCE_GAP = 4.5
# With fewer rows than this on one side of a threshold, its probability is an extrapolation.
MIN_ROWS_PER_SIDE = 5
# The smallest unreported ratio of the effective sample size, after reweighting, to the row count.
MIN_EFFECTIVE_FRACTION = 0.1

type Arrays = Mapping[Hashable, np.ndarray]
"""The data variables of a result. Arrays are much faster than DataArrays, which align each time."""


def add_output_diagnostics(dataset: xr.Dataset) -> xr.Dataset:
    """Add the attributes and cautions that depend on the outputs to a computed result, in place."""
    row_counts = dataset.variables["n_used"].values
    analyzed_row_counts = row_counts[row_counts >= MIN_ROW_COUNT]
    is_independent = dataset.variables["inputs_independent"].values
    surrogate_codes = np.unique(dataset.variables["surrogate"].values)
    dataset.attrs = dataset.attrs | {
        "n_used": int(analyzed_row_counts.min(initial=row_counts.max())),
        "independent": int(dataset.attrs["independent"] and is_independent.all()),
        "surrogate": ", ".join(SURROGATE_NAMES[code] for code in surrogate_codes),
    }
    return add_cautions(dataset, list_output_cautions(dataset))


def list_output_cautions(result: xr.Dataset) -> list[Caution]:
    """List the cautions on the outputs, in the order in which `result` reports them."""
    arrays = {name: result.variables[name].values for name in result}
    # A check applies to the estimands that have the variable.
    check_by_variable = {
        "failure_code": _check_failure_codes,
        "n_used": _check_row_counts,
        "copies_output": _check_target_leakage,
        "direction": _check_constant_outputs,
        "tail_share": _check_variance,
        "n_passed": _check_threshold,
        "unexplained": _check_fit,
        "evpi": _check_benefit_fit,
        "kernel_check": _check_row_conflicts,
    }
    cautions: list[Caution] = []
    for name, run_check in check_by_variable.items():
        if name in arrays:
            cautions.extend(run_check(result, arrays))
    return cautions


def is_heavy_tailed(result: xr.Dataset) -> np.ndarray:
    """Return, for each output, whether a few extreme rows dominate its estimates.

    The condition is `tail_share > MAX_TAIL_FRACTION + 3 / sqrt(n_used)`, unless the fit is exact.
    The second term allows for a small table, in which three rows always hold much of the variance.
    """
    tail_fraction = result.variables["tail_share"].values
    row_counts = result.variables["n_used"].values
    max_tail_fraction = MAX_TAIL_FRACTION + 3 / np.sqrt(row_counts.clip(1))
    is_exact_fit = result.variables["held_out_error"].values < MAX_EXACT_FIT_ERROR
    return (tail_fraction > max_tail_fraction) & ~is_exact_fit


def has_row_conflict(result: xr.Dataset) -> np.ndarray:
    """Return whether each output fails the kernel check, corrected for the number of outputs."""
    scores = result.variables["kernel_check"].values
    return scores > -special.ndtri(special.ndtr(-MAX_CONSISTENT_SCORE) / max(scores.size, 1))


def find_masked_outputs(result: xr.Dataset) -> np.ndarray:
    """Return whether each output is a masked cell, which is missing in every run."""
    is_masked = (result.variables["n_used"] + result.variables["n_dropped"]).values == 0
    return is_masked & ~is_masked.all()


def find_outputs_with_too_few_rows(result: xr.Dataset) -> np.ndarray:
    """Return whether each output has no indices for lack of rows, other than a masked cell."""
    return (result["n_used"].values < MIN_ROW_COUNT) & ~find_masked_outputs(result)


def _check_failure_codes(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report the sentinel values that were treated as missing, and suspected ones that were not."""
    failure_codes = arrays["failure_code"]
    has_failure_code = ~np.isnan(failure_codes)
    if has_failure_code.any():
        yield Caution(
            "failure_code",
            f"The value {_format_sentinels(failure_codes, ' or ')} was taken to mark a failed run"
            f"{_format_outputs(result, has_failure_code)}.",
            "If it is a result, pass failure_codes=[].",
        )
    outliers = arrays["far_value"]
    has_outlier = ~np.isnan(outliers)
    if has_outlier.any():
        yield Caution(
            "far_value",
            f"The value {_format_sentinels(outliers, ' or ')} is repeated and lies far from all "
            f"the others{_format_outputs(result, has_outlier)}. It was analysed as a result. If it "
            "marks failed runs, the answers mostly tell what makes a run fail.",
            f"To drop those runs, pass failure_codes=[{_format_sentinels(outliers, ', ')}] and "
            'nan_policy="omit".',
        )


def _check_row_counts(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report unused rows, and too small a sample size or effective sample size."""
    total_row_count = result.attrs["n_rows"]
    row_counts = arrays["n_used"]
    has_dropped_rows = arrays["n_dropped"] > 0
    if has_dropped_rows.any():
        prefix = "Up to " if has_dropped_rows.size > 1 else ""
        yield Caution(
            "rows_dropped",
            f"{prefix}{int(arrays['n_dropped'].max())} of {total_row_count} rows were dropped for "
            f"missing or infinite values{_format_outputs(result, has_dropped_rows)}.",
        )
    has_zero_weight_rows = arrays["n_outside"] > 0
    if has_zero_weight_rows.any():
        yield Caution(
            "rows_outside_law",
            f"Only {int(row_counts[has_zero_weight_rows].min())} of {total_row_count} rows have "
            "any weight under the input distribution, and the others were not used.",
        )
    has_selection_bias = arrays["failure_depends"] == 1
    if has_selection_bias.any():
        yield Caution(
            "failure_depends",
            "Whether a row was dropped depends on the inputs"
            f"{_format_outputs(result, has_selection_bias)}. The answers describe the surviving "
            "runs only, not the design that was run.",
        )
    has_too_few_rows = find_outputs_with_too_few_rows(result)
    if has_too_few_rows.any():
        yield Caution(
            "too_few_rows",
            f"Fewer than {MIN_ROW_COUNT} rows are left{_format_outputs(result, has_too_few_rows)}, "
            "so the indices are undefined.",
        )
    effective_sizes = arrays["n_effective"]
    has_few_effective_rows = effective_sizes / row_counts.clip(1) < MIN_EFFECTIVE_FRACTION
    if has_few_effective_rows.any() and _is_reweighted(result):
        yield Caution(
            "few_effective_rows",
            f"After reweighting, the table is worth {float(effective_sizes.min()):.0f} rows"
            f"{_format_outputs(result, has_few_effective_rows)}.",
            "Runs drawn nearer to the input distribution would give tighter intervals.",
        )


def _is_reweighted(result: xr.Dataset) -> bool:
    """Return whether the rows have sample weights, or the direct estimator's importance weights."""
    if "weights_digest" in result.attrs:
        return True
    distribution_sources = get_input_coordinate(result, "law").values
    return "reweighted" in distribution_sources and result.attrs["method"] == "direct"


def _check_target_leakage(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report the input columns that are monotonic functions of an output."""
    is_copy = arrays["copies_output"]
    is_copy_of_any_output = is_copy.reshape(len(is_copy), -1).any(axis=1)
    names = result.variables["input"].values[is_copy_of_any_output].tolist()
    if names:
        yield Caution(
            "copy_of_output",
            f"The output rises and falls exactly with {format_names(names)}. Such a column is "
            "often a second output of the model, and then takes all of the credit from the true "
            "inputs.",
            "If it is one, leave it out.",
        )


def _check_constant_outputs(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report the outputs whose indices are NaN although they have enough rows."""
    estimates = arrays["delta"].max(axis=0) if "delta" in arrays else arrays["unexplained"]
    is_constant = (arrays["n_used"] >= MIN_ROW_COUNT) & np.isnan(estimates)
    if is_constant.any():
        yield Caution(
            "no_variance",
            f"There is no variance to share out{_format_outputs(result, is_constant)}, beyond "
            "rounding, so the indices are undefined.",
        )


def _check_variance(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report heavy tails, and a variance that is inconsistent with the sample variance."""
    has_heavy_tail = is_heavy_tailed(result)
    if has_heavy_tail.any():
        percentage = _format_max_percentage(arrays["tail_share"], has_heavy_tail)
        yield Caution(
            "heavy_tail",
            f"The most extreme 1% of the rows hold {percentage} of the variance"
            f"{_format_outputs(result, has_heavy_tail)}, so the answers rest on few runs and the "
            "intervals may be too narrow.",
            "Check those rows, or add runs.",
        )
    if "variance_gap" not in arrays:
        return
    has_variance_gap = abs(arrays["variance_gap"]) > MAX_VARIANCE_GAP
    if has_variance_gap.any():
        yield Caution(
            "variance_gap",
            "The variance under the input distribution is far from that of the rows"
            f"{_format_outputs(result, has_variance_gap)}. The inputs may be slightly dependent, "
            "or the distribution may reach where there are no rows.",
            'Compare with independent=False and with law="sample".',
        )


def _check_threshold(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report a threshold with fewer than `MIN_ROWS_PER_SIDE` rows on one side."""
    row_counts = arrays["n_used"]
    minority_counts = np.minimum(arrays["n_passed"], row_counts - arrays["n_passed"])
    is_extrapolated = (minority_counts < MIN_ROWS_PER_SIDE) & (row_counts >= MIN_ROW_COUNT)
    if not is_extrapolated.any():
        return
    match int(minority_counts[is_extrapolated].min()):
        case 0:
            subject = "No run lies"
        case 1:
            subject = "Only 1 run lies"
        case count:
            subject = f"Only {count} runs lie"
    yield Caution(
        "limit_extrapolated",
        f"{subject} on the far side of the threshold{_format_outputs(result, is_extrapolated)}. "
        "The estimate is an extrapolation, and holds only if the model behaves there as it does "
        "where it was run.",
        "Runs near the threshold would test that: next_runs chooses them.",
    )


def _check_fit(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report a large residual variance, and an interaction order that the rows cannot resolve."""
    if result.attrs["method"] != "direct":
        yield from _check_residual_variance(result, arrays)
    elif result.attrs["max_order"] > 1:
        yield from _check_unlisted_variance(result, arrays)

    supported_orders = arrays["supported_order"]
    is_analyzed = arrays["n_used"] >= MIN_ROW_COUNT
    is_unsupported = is_analyzed & (supported_orders < result.attrs["max_order"])
    if is_unsupported.any():
        yield Caution(
            "order_unsupported",
            "There are too few rows to resolve terms above order "
            f"{int(supported_orders[is_unsupported].min())}"
            f"{_format_outputs(result, is_unsupported)}. Their intervals are widened to say so.",
            "Lower max_order, or add runs.",
        )


def _check_residual_variance(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report a surrogate's large residual variance or, failing that, its large upper bound."""
    has_large_estimate = arrays["unexplained"] > MAX_UNEXPLAINED_FRACTION
    has_large_bound = arrays["unexplained_high"] > MAX_UNEXPLAINED_UPPER_BOUND
    if has_large_estimate.any():
        percentage = _format_max_percentage(arrays["unexplained"], has_large_estimate)
        yield Caution(
            "much_unexplained",
            f"{percentage.capitalize()} of the variance is unexplained"
            f"{_format_outputs(result, has_large_estimate)}. It is noise, an input that the table "
            "lacks, or detail that more runs would resolve, and it could belong to any input.",
            "The upper ends of the totals, ST_high, allow for it.",
        )
    elif has_large_bound.any():
        percentage = _format_max_percentage(arrays["unexplained_high"], has_large_bound)
        yield Caution(
            "poorly_predicted",
            f"On rows that it had not seen, the surrogate may miss {percentage} of the variance"
            f"{_format_outputs(result, has_large_bound)}.",
            "Rely on the intervals and not the estimates, or add runs.",
        )


def _check_benefit_fit(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report a large cross-validated error in the differences between the options."""
    has_large_error = arrays["held_out_error"] > MAX_UNEXPLAINED_FRACTION
    if has_large_error.any():
        percentage = _format_max_percentage(arrays["held_out_error"].clip(max=1), has_large_error)
        yield Caution(
            "much_unexplained",
            f"{percentage.capitalize()} of the variance of the differences between the options is "
            f"unexplained{_format_outputs(result, has_large_error)}. It is noise, an input that "
            "the table lacks, or detail that more runs would resolve.",
            "It counts in evpi, but in no input's evppi. Check that the benefits belong to these "
            "rows, and that no input is missing.",
        )


def _check_row_conflicts(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report a clear conflict in the kernel check."""
    scores = arrays["kernel_check"]
    has_conflict = has_row_conflict(result)
    if has_conflict.any():
        yield Caution(
            "kernel_check_failed",
            "The surrogate's estimates differ from those of the rows alone by "
            f"{'up to ' if has_conflict.sum() > 1 else ''}{scores[has_conflict].max():.1f} "
            f"standard errors{_format_outputs(result, has_conflict)}. They were moved towards "
            "those of the rows, and their intervals were widened.",
            "Rely on the intervals. Check the input distributions, or add runs.",
        )


def _check_unlisted_variance(result: xr.Dataset, arrays: Arrays) -> Iterator[Caution]:
    """Report variance that the direct estimator assigns to no term up to `max_order`."""
    has_unlisted_variance = arrays["unexplained_low"] > MAX_UNLISTED_FRACTION
    if has_unlisted_variance.any():
        percentage = _format_max_percentage(arrays["unexplained"], has_unlisted_variance)
        yield Caution(
            "much_unlisted",
            f"The listed terms leave {percentage} of the variance unexplained"
            f"{_format_outputs(result, has_unlisted_variance)}, so the totals may be too low by "
            "that much.",
            'Raise max_order, or use method="auto".',
        )


def _format_outputs(result: xr.Dataset, is_affected: np.ndarray) -> str:
    """Return " in ..." with the names or the count of the affected outputs, or "" for a scalar."""
    dims = result.variables["n_used"].dims
    if not dims:
        return ""
    if dims == ("output",) and "output" in result.variables:
        return f" in {format_names(result.variables['output'].values[is_affected].tolist())}"
    return f" in {int(is_affected.sum())} of the {is_affected.size} outputs"


def _format_max_percentage(fractions: np.ndarray, is_affected: np.ndarray) -> str:
    """Format the largest of the affected `fractions`, after "up to" if there are several."""
    percentage = f"{float(fractions[is_affected].max()):.0%}"
    return f"up to {percentage}" if is_affected.sum() > 1 else percentage


def _format_sentinels(values: np.ndarray, separator: str) -> str:
    """Join the first `MAX_NAMES_SHOWN` distinct `values` that are not NaN."""
    distinct_values = np.unique(values[~np.isnan(values)])
    return separator.join(map(format_failure_code, distinct_values[:MAX_NAMES_SHOWN]))
