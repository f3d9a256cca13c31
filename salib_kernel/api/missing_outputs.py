"""Group the outputs by their pattern of missing values, since each pattern needs its own design."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from salib_kernel.api.batches import OutputGroup
from salib_kernel.api.loading import build_missing_values_error
from salib_kernel.api.resolver import DistributionResolver
from salib_kernel.data.missingness import MissingnessTest
from salib_kernel.runtime import limit_blas_threads, track_progress
from salib_kernel.surrogates.imputation import MAX_IMPUTED_FRACTION, impute_missing_outputs
from salib_kernel.surrogates.multi_output import MAX_SEPARATE_OUTPUTS

# A group has at most this many values, which bounds the memory of its standardized copy at 64 MB.
MAX_GROUP_VALUES = 1 << 23


class MissingnessPattern(NamedTuple):
    """A mask of `usable_rows`, and the outputs that have exactly those."""

    usable_rows: np.ndarray
    output_indices: np.ndarray


def group_outputs(
    Y: np.ndarray, resolver: DistributionResolver, nan_policy: str, is_masked: np.ndarray
) -> Iterator[OutputGroup]:
    """Yield groups of outputs that can be fitted together.

    Parameters
    ----------
    Y
        Shape (rows, outputs).
    resolver
        The inputs on the same rows.
    nan_policy
        With "raise", a missing or infinite value of `Y` raises `InputError`.
    is_masked
        Shape (outputs,). The masked cells, which form a last group with no used or dropped rows.
    """
    patterns = _find_missingness_patterns(Y, resolver.table.complete_rows, nan_policy, is_masked)
    observed_counts = np.zeros(Y.shape[1], int)
    for usable_rows, output_indices in patterns:
        observed_counts[output_indices] = usable_rows.sum()
    patterns, Y = _impute_scattered_values(patterns, Y, resolver)
    # Some cautions and metadata describe the first group, which is then the most complete.
    patterns.sort(key=lambda pattern: (-pattern.usable_rows.sum(), pattern.usable_rows.tobytes()))
    for usable_rows, output_indices in track_progress(patterns, "Outputs"):
        group_size = max(MAX_GROUP_VALUES // max(int(usable_rows.sum()), 1), 1)
        groups = np.split(output_indices, range(group_size, output_indices.size, group_size))
        for group_indices in track_progress(groups, "Outputs"):
            counts = observed_counts[group_indices]
            yield OutputGroup(
                output_indices=group_indices,
                usable_rows=usable_rows,
                all_values=Y,
                observed_counts=counts,
                used_counts=counts,
                dropped_counts=len(Y) - counts,
            )
    if is_masked.any():
        yield build_masked_group(Y, is_masked)


def build_masked_group(values: np.ndarray, is_masked: np.ndarray) -> OutputGroup:
    """Return the group of the outputs `is_masked` among `values`, of shape (rows, outputs, ...)."""
    counts = np.zeros(is_masked.sum(), int)
    return OutputGroup(
        output_indices=np.flatnonzero(is_masked),
        usable_rows=np.zeros(len(values), bool),
        all_values=values,
        observed_counts=counts,
        used_counts=counts,
        dropped_counts=counts,
    )


def is_masked_group(group: OutputGroup) -> bool:
    """Return whether the outputs of `group` are masked cells."""
    return not (group.used_counts.any() or group.dropped_counts.any())


def _find_missingness_patterns(
    Y: np.ndarray, complete_rows: np.ndarray, nan_policy: str, is_masked: np.ndarray
) -> list[MissingnessPattern]:
    """Return the distinct patterns of the unmasked outputs, among the inputs' `complete_rows`."""
    output_indices = np.flatnonzero(~is_masked)
    is_finite = np.isfinite(Y)
    is_finite[:, is_masked] = True
    if is_finite.all():
        return [MissingnessPattern(complete_rows, output_indices)] if output_indices.size else []
    if nan_policy == "raise":
        first_row = np.argmin(is_finite.all(axis=1))
        raise build_missing_values_error({"Y": int((~is_finite).sum())}, first_row, ())
    outputs_by_mask: dict[bytes, list[int]] = {}
    for output in output_indices.tolist():
        usable_rows = is_finite[:, output] & complete_rows
        outputs_by_mask.setdefault(np.packbits(usable_rows).tobytes(), []).append(output)
    return [
        MissingnessPattern(is_finite[:, outputs[0]] & complete_rows, np.array(outputs))
        for outputs in outputs_by_mask.values()
    ]


def _impute_scattered_values(
    patterns: list[MissingnessPattern], Y: np.ndarray, resolver: DistributionResolver
) -> tuple[list[MissingnessPattern], np.ndarray]:
    """If many outputs each lack a few rows at random, impute those so that they share one fit.

    Returns the remaining patterns, and `Y` or a copy of it with the imputed values.
    """
    complete_rows = resolver.table.complete_rows
    min_row_count = (1 - MAX_IMPUTED_FRACTION) * complete_rows.sum()
    candidates = [pattern for pattern in patterns if pattern.usable_rows.sum() >= min_row_count]
    if len(candidates) <= MAX_SEPARATE_OUTPUTS or not resolver.table.uses_surrogate:
        return patterns, Y
    inputs = resolver.resolve_inputs(complete_rows)
    design = inputs.design
    if not design.columns or design.replicate_labels is not None:
        return patterns, Y
    test = MissingnessTest(design.columns, design.effective_sample_size)
    missing_at_random = [
        pattern.output_indices
        for pattern in candidates
        if not test.find_predictors(~pattern.usable_rows[inputs.row_indices])
    ]
    if not missing_at_random:
        return patterns, Y

    output_indices = np.sort(np.concatenate(missing_at_random))
    row_indices = np.arange(len(Y))[inputs.row_indices]
    Y = Y.astype(float)
    with limit_blas_threads():
        values, is_reliable = impute_missing_outputs(design, Y[np.ix_(row_indices, output_indices)])
    imputed_outputs = output_indices[is_reliable]
    Y[np.ix_(row_indices, imputed_outputs)] = values[:, is_reliable]
    new_patterns = [MissingnessPattern(complete_rows, imputed_outputs)]
    for usable_rows, pattern_outputs in patterns:
        remaining_outputs = np.setdiff1d(pattern_outputs, imputed_outputs)
        new_patterns.append(MissingnessPattern(usable_rows, remaining_outputs))
    return [pattern for pattern in new_patterns if pattern.output_indices.size], Y
