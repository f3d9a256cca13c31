"""Fit many outputs, with separate fits only for those that a shared fit does not resolve.

There are three strategies, from the cheapest: one expansion for a set of outputs; one Gaussian
process for all the outputs that expansions leave unresolved; and a full ensemble for one output.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.standardization import sort_outputs
from salib_kernel.runtime import count_progress
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.ensemble import WeightedModel
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.inputs import get_input_values, has_design_levels
from salib_kernel.surrogates.selection import fit_surrogate
from salib_kernel.surrogates.shared_process.surrogate import SharedProcessSurrogate, learn_kernels

# Up to this many distinct outputs are each fitted separately.
MAX_SEPARATE_OUTPUTS = 8
# A cross-validated MSE below this fraction of the variance moves an index by under 0.001.
NEGLIGIBLE_MSE = 1e-4

# A shared fit may raise an output's MSE by this fraction of that of a separate fit,
MAX_MSE_INCREASE = 0.5
# and by no more than this fraction of the variance that the separate fit explains,
MAX_EXPLAINED_VARIANCE_LOSS = 0.04
# plus this many times the MSE per row, by which it varies by chance.
CHANCE_ROW_COUNT = 20.0
# One ridge regression assumes one noise level, so outputs whose errors differ by more are split.
MAX_ERROR_RATIO_IN_SET = 10.0
# Sets of at most this many outputs are not worth a shared fit.
MAX_UNSHARED_SET_SIZE = 3
# Rows of the trial fits that split the outputs into sets.
TRIAL_ROW_COUNT = 1500

# The shared process needs this many independent rows to learn its embedding.
MIN_PROCESS_ROWS = 30
# It is tried on up to this many outputs, and is used if it cuts the expansion's MSE by this factor
# on over `MAX_SEPARATE_OUTPUTS`. It then takes every output whose MSE it does not raise by as much.
MAX_PILOT_OUTPUTS = 200
MIN_PROCESS_GAIN = 1.1
# An output for which it leaves this MSE is compared with no separate fit.
MAX_UNCOMPARED_MSE = 1e-3
# If it divides the median output's MSE by the first factor, it has found what the outputs share.
# Its indices then err less on average than those of separate fits, some of which fail. So it is
# compared only where it gains less than the second factor.
DECISIVE_GAIN = 10.0
MIN_UNCOMPARED_GAIN = 3.0
# Each fold of the process learns its kernel anew from fewer rows, which overstates its estimation
# error beside that of a separate fit. The comparison divides that error by this factor.
FOLD_ERROR_ALLOWANCE = 2.0

# Duplicate outputs are found by a random projection of this many rows, and confirmed on all rows.
SIGNATURE_ROW_COUNT = 4096
DUPLICATE_TOLERANCE = 1e-8


class OutputFit(NamedTuple):
    """A `fit` whose column `fit_columns[k]` is the output `output_indices[k]`."""

    output_indices: np.ndarray
    fit_columns: np.ndarray
    fit: SurrogateFit


def fit_outputs(design: Design, y: np.ndarray, output_indices: np.ndarray) -> Iterator[OutputFit]:
    """Yield fits that together cover the outputs `output_indices`.

    Parameters
    ----------
    design
        The inputs.
    y
        Shape (rows, outputs). The standardized outputs. Identical columns share one fit.
    output_indices
        The columns of `y` to fit, in increasing order.
    """
    representatives = _find_duplicate_outputs(y, output_indices)
    distinct_fits = _fit_distinct_outputs(design, y, np.unique(representatives))
    with count_progress("Fitted outputs", output_indices.size) as progress:
        for fitted_indices, fitted_columns, fit in distinct_fits:
            is_covered = np.isin(representatives, fitted_indices)
            sorter = np.argsort(fitted_indices)
            positions = np.searchsorted(fitted_indices, representatives[is_covered], sorter=sorter)
            progress.completed_count += positions.size
            yield OutputFit(output_indices[is_covered], fitted_columns[sorter[positions]], fit)


def _find_duplicate_outputs(y: np.ndarray, output_indices: np.ndarray) -> np.ndarray:
    """Return, for each of `output_indices`, the first of them whose column of `y` is the same."""
    direction = np.random.default_rng(0).normal(size=min(len(y), SIGNATURE_ROW_COUNT))
    signatures = np.round(direction @ y[: direction.size, output_indices], 6)
    _, first_positions, labels = np.unique(signatures, return_index=True, return_inverse=True)
    representatives = output_indices[first_positions[labels]]
    for position in np.flatnonzero(representatives != output_indices):
        difference = y[:, output_indices[position]] - y[:, representatives[position]]
        if np.abs(difference).max() > DUPLICATE_TOLERANCE:
            representatives[position] = output_indices[position]
    return representatives


def _fit_single_output(design: Design, y: np.ndarray, output: int) -> OutputFit:
    """Fit the full ensemble to the column `output` of `y`."""
    column = y if y.shape[1] == 1 else y[:, [output]]
    fit = fit_surrogate(TrainingData.from_design(design, column), column)
    return OutputFit(np.array([output]), np.array([0]), fit)


def _fit_output_set(training: TrainingData, y: np.ndarray, output_set: np.ndarray) -> OutputFit:
    """Fit the columns `output_set` of `y` together: several of them share one expansion."""
    if output_set.size == 1:
        return _fit_single_output(training.design, y, output_set[0])
    fit = fit_surrogate(training, y[:, output_set])
    return OutputFit(output_set, np.arange(output_set.size), fit)


def _fit_distinct_outputs(
    design: Design, y: np.ndarray, output_indices: np.ndarray
) -> Iterator[OutputFit]:
    """Yield fits for `output_indices`, each by the cheapest strategy that resolves it."""
    if output_indices.size <= MAX_SEPARATE_OUTPUTS:
        for output in output_indices:
            yield _fit_single_output(design, y, output)
        return

    # Shared fits depend on the order of their outputs, so the table must not decide it.
    output_indices = output_indices[sort_outputs(y[:, output_indices])]
    training = TrainingData.from_design(design, y[:, output_indices])
    common = _fit_output_set(training, y, output_indices)
    expansion_mse = common.fit.cv_mse
    is_pending = np.ones(output_indices.size, bool)
    process_fit = _fit_shared_process(common.fit)
    if process_fit is not None:
        gains = expansion_mse / (process_fit.cv_mse + 1e-300)
        is_pending = gains < 1 / MIN_PROCESS_GAIN
        is_doubtful = ~is_pending & (process_fit.cv_mse > MAX_UNCOMPARED_MSE)
        if np.median(gains) > DECISIVE_GAIN:
            is_doubtful &= gains < MIN_UNCOMPARED_GAIN
        shared = common._replace(fit=process_fit)
        estimation_error = process_fit.cv_mse - process_fit.residual_variance
        mse = process_fit.residual_variance + estimation_error / FOLD_ERROR_ALLOWANCE
        yield from _compare_with_separate_fits(shared, mse, y, ~is_pending, is_doubtful)

    pending = output_indices[is_pending]
    for output_set in _split_outputs_by_error(training, y, pending, expansion_mse[is_pending]):
        is_common = output_set.size == output_indices.size
        shared = common if is_common else _fit_output_set(training, y, output_set)
        is_doubtful = (shared.fit.cv_mse > NEGLIGIBLE_MSE) & (output_set.size > 1)
        is_member = np.ones(output_set.size, bool)
        yield from _compare_with_separate_fits(shared, shared.fit.cv_mse, y, is_member, is_doubtful)


def _fit_shared_process(expansion_fit: SurrogateFit) -> SurrogateFit | None:
    """Return the shared process for the outputs of `expansion_fit`, or None unless many gain."""
    ensemble = expansion_fit.ensemble
    if (
        np.count_nonzero(expansion_fit.cv_mse > NEGLIGIBLE_MSE) <= MAX_SEPARATE_OUTPUTS
        or expansion_fit.design.effective_sample_size < MIN_PROCESS_ROWS
        or has_design_levels(ensemble.training.inputs)
    ):
        return None
    kernels = learn_kernels(ensemble)
    pilot_outputs = slice(None, None, -(-ensemble.y.shape[1] // MAX_PILOT_OUTPUTS))
    process = SharedProcessSurrogate.fit(ensemble, kernels, pilot_outputs)
    process_mse = np.mean(process.cv_residuals**2, axis=0)
    expansion_mse = np.mean(ensemble.cv_residuals[:, pilot_outputs] ** 2, axis=0)
    if np.count_nonzero(expansion_mse > MIN_PROCESS_GAIN * process_mse) <= MAX_SEPARATE_OUTPUTS:
        return None
    if pilot_outputs.step > 1:
        process = SharedProcessSurrogate.fit(ensemble, kernels, slice(None))
    return SurrogateFit.from_ensemble(
        replace(ensemble, weighted_models=[WeightedModel(1.0, process)])
    )


def _compare_with_separate_fits(
    shared: OutputFit,
    shared_mse: np.ndarray,
    y: np.ndarray,
    is_member: np.ndarray,
    is_doubtful: np.ndarray,
) -> Iterator[OutputFit]:
    """Yield `shared` for its columns `is_member`, but separate fits where those are clearly better.

    Of the columns `is_doubtful`, the worst and the median are fitted separately. If either gains
    clearly, so are the others, for as long as the separate fits have the smaller total error.
    None replaces a column with a smaller `shared_mse`.
    """
    design = shared.fit.design
    doubtful = np.flatnonzero(is_doubtful)
    worst_first = doubtful[np.argsort(-shared_mse[doubtful], kind="stable")].tolist()
    trial_columns = worst_first[:: max(doubtful.size // 2, 1)][:2]
    is_shared = is_member.copy()
    has_clear_gain = False
    total_increase = 0.0
    for column in dict.fromkeys(trial_columns + worst_first):
        if column not in trial_columns and not (has_clear_gain and total_increase > 0):
            break
        separate = _fit_single_output(design, y, shared.output_indices[column])
        separate_mse = separate.fit.cv_mse[0]
        allowed_increase = min(
            MAX_MSE_INCREASE * separate_mse,
            MAX_EXPLAINED_VARIANCE_LOSS * (1 - separate_mse)
            + CHANCE_ROW_COUNT * separate_mse / design.effective_sample_size,
        )
        increase = shared_mse[column] - separate_mse
        has_clear_gain |= increase >= max(allowed_increase, NEGLIGIBLE_MSE)
        total_increase += increase
        if increase > 0:
            is_shared[column] = False
            yield separate
    if is_shared.any():
        yield OutputFit(shared.output_indices[is_shared], np.flatnonzero(is_shared), shared.fit)


def _split_outputs_by_error(
    training: TrainingData, y: np.ndarray, output_indices: np.ndarray, known_mse: np.ndarray
) -> list[np.ndarray]:
    """Bisect `output_indices` into sets that one expansion fits about equally well.

    `known_mse` holds the errors of a fit to all outputs. Other errors are the leave-one-out errors
    of a trial fit to the first `TRIAL_ROW_COUNT` rows.
    """
    rows = training.train_indices[:TRIAL_ROW_COUNT]
    clusters = None if training.clusters is None else training.clusters[:TRIAL_ROW_COUNT]
    columns = get_input_values(training.inputs, rows)
    trial_y = y[rows]

    def split_set(output_set: np.ndarray, mse: np.ndarray | None = None) -> list[np.ndarray]:
        if output_set.size <= MAX_UNSHARED_SET_SIZE:
            return list(output_set[:, None])
        if mse is None:
            expansion = Expansion.fit(training.inputs, columns, trial_y[:, output_set], clusters)
            _, loo_residuals = expansion.compute_residuals(trial_y[:, output_set])
            mse = np.mean(loo_residuals**2, axis=0)
        mse = np.maximum(mse, NEGLIGIBLE_MSE)
        if mse.max() <= MAX_ERROR_RATIO_IN_SET * mse.min():
            return [output_set]
        is_high = mse > np.sqrt(mse.max() * mse.min())
        return split_set(output_set[is_high]) + split_set(output_set[~is_high])

    return split_set(output_indices, known_mse)
