"""Backfitting: each component is smoothed from the partial residual of all the others, in turn.

The bandwidth of a main effect is selected anew in every sweep, by generalized cross-validation
(GCV). See Hastie and Tibshirani, *Generalized Additive Models* (1990), chapters 4 and 9.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from salib_kernel.chunking import CACHE_BLOCK_ROWS
from salib_kernel.data.design import Design
from salib_kernel.estimators.kernel_anova.levels import compute_nominal_weight
from salib_kernel.estimators.kernel_anova.main_effects import MainEffectSmoother
from salib_kernel.estimators.kernel_anova.pair_effects import PairEffects, fit_pair_effects
from salib_kernel.runtime import map_over_columns
from salib_kernel.tolerances import COMPARISON_DECIMALS

# The limits on the number of sweeps. Dependent inputs converge the slowest.
MIN_SWEEP_COUNT = 2
MAX_SWEEP_COUNT = 20
# An output has converged when a sweep lowers its residual sum of squares by less than this many
# times the residual variance, which is the effect of as many degrees of freedom.
CONVERGENCE_DOF = 4.0
# Pair components are fitted this many times, since a single fit errs about 2% more. They are fitted
# again while a sweep removes over this fraction of the variance that it leaves, as it does if the
# model is exact.
MIN_PAIR_FIT_COUNT = 2
FAST_DECREASE_RATIO = 0.5
# GCV charges each degree of freedom this much, against its tendency to undersmooth. With 1, the
# error is 1% to 7% larger.
DOF_PENALTY = 1.4
# The floor of the fraction of the rows' degrees of freedom that the residual keeps.
MIN_RESIDUAL_DOF_FRACTION = 0.1
# Independent inputs with this effective sample size are so nearly orthogonal that all are updated
# at once, in parallel. Pairs are not fitted on this many rows.
LARGE_SAMPLE_SIZE = 2**16
# The bias that those updates may leave, over the standard error.
MAX_RELATIVE_BIAS = 0.4
# With fewer rows per column, a line for each would leave the residual too few degrees of freedom.
MIN_ROWS_PER_COLUMN = 4
# A residual variance below this is not reduced further: it moves no index in its fourth decimal.
NEGLIGIBLE_VARIANCE = 1e-9


class MainEffect(NamedTuple):
    """The fit of one column to its partial residual.

    Attributes
    ----------
    partial_sums, values
        Shape (outputs, cells). The sums of the partial residual, and the uncentered fit.
    selected
        Shape (outputs,). The index of the kernel.
    nominal_weight
        Shape (outputs,). The weight of the level means beside that kernel's fit. See `levels`.
    dof
        Shape (outputs,). The fit's `MainEffectSmoother.selection_dof`.
    is_included
        Shape (outputs,). If False, `values` and `dof` are 0, and the effect stays in the residual.
    """

    partial_sums: np.ndarray
    values: np.ndarray
    selected: np.ndarray
    nominal_weight: np.ndarray
    dof: np.ndarray
    is_included: np.ndarray


class Backfit:
    """An additive model of some outputs, with the pair components of a single output.

    Parameters
    ----------
    design
        The rows.
    smoothers
        The smoother of each column to fit, by its index.
    Y
        Shape (rows, outputs).
    has_pairs
        Whether to fit pair components. It needs a single output.

    Attributes
    ----------
    main_effects
        By column index.
    pair_effects
        None if there are none.
    residuals
        Shape (rows, outputs).
    is_wide
        Whether the columns are so many that only the significant ones are included.
    """

    def __init__(
        self,
        design: Design,
        smoothers: Mapping[int, MainEffectSmoother],
        Y: np.ndarray,
        has_pairs: bool,
    ) -> None:
        self.design = design
        self.smoothers = smoothers
        self.residuals = np.array(Y, dtype=float, order="C")
        self.pair_effects: PairEffects | None = None
        output_count = Y.shape[1]
        self.main_effects = {}
        for index, smoother in smoothers.items():
            zeros = np.zeros((output_count, smoother.counts.size))
            selected = np.zeros(output_count, int)
            self.main_effects[index] = MainEffect(
                partial_sums=zeros,
                values=zeros,
                selected=selected,
                nominal_weight=np.zeros(output_count),
                dof=np.zeros(output_count),
                is_included=np.zeros(output_count, bool),
            )
        self._main_dof = np.zeros(output_count)
        self.is_wide = MIN_ROWS_PER_COLUMN * len(smoothers) > design.effective_sample_size
        self._center_residuals()

        is_large = design.effective_sample_size >= LARGE_SAMPLE_SIZE
        if is_large and design.has_independent_columns and design.weights is None:
            self._sweep_simultaneously()
        else:
            self._sweep_until_converged(has_pairs and design.row_count < LARGE_SAMPLE_SIZE)

    def compute_mean_square(self) -> np.ndarray:
        """Return the weighted mean square of the residuals, with shape (outputs,)."""
        residuals = self.residuals
        if self.design.weights is None:
            return np.einsum("io,io->o", residuals, residuals) / len(residuals)
        return self.design.weights @ residuals**2 / len(residuals)

    def _sweep_simultaneously(self) -> None:
        """Update all main effects at once (Jacobi), twice, and a third time if that matters.

        Two sweeps leave a relative bias of about dof / n, and a third a negligible one.
        """
        column_indices = list(self.smoothers)
        for _ in range(MIN_SWEEP_COUNT):
            self._update_main_effects(column_indices)
        row_count = self.design.row_count
        standard_error = np.sqrt(self.compute_mean_square() / row_count)
        if (self._count_dof() / row_count > MAX_RELATIVE_BIAS * standard_error).any():
            self._update_main_effects(column_indices)

    def _sweep_until_converged(self, has_pairs: bool) -> None:
        """Update one component at a time (Gauss-Seidel), the strongest main effect first."""
        column_order = self._order_columns()
        mean_square = self.compute_mean_square()
        for sweep in range(1, MAX_SWEEP_COUNT + 1):
            before_pair_fit = mean_square
            before_sweep = self.compute_mean_square()
            for index in column_order:
                self._update_main_effects([index])
            if len(column_order) == 1:
                return
            mean_square = self.compute_mean_square()
            if sweep < MIN_SWEEP_COUNT:
                continue

            total_decrease = before_pair_fit - mean_square - NEGLIGIBLE_VARIANCE
            is_falling_fast = (total_decrease > FAST_DECREASE_RATIO * mean_square).all()
            needs_pair_fit = sweep < MIN_SWEEP_COUNT + MIN_PAIR_FIT_COUNT or is_falling_fast
            if has_pairs and needs_pair_fit and sweep < MAX_SWEEP_COUNT:
                has_pairs = self._update_pair_effects()
                if has_pairs:
                    continue
            decrease = before_sweep - mean_square - NEGLIGIBLE_VARIANCE
            if (decrease < CONVERGENCE_DOF * mean_square / self.design.row_count).all():
                return

    def _order_columns(self) -> list[int]:
        """Sort the columns by the variance that each explains alone, whatever their given order.

        That is the sum of what the cell means explain beyond chance, and what a line explains. The
        second tells columns apart if each row has its own cell.
        """
        row_count = self.design.row_count
        mean_square = self.compute_mean_square()
        strengths = {}
        for index, smoother in self.smoothers.items():
            sums = smoother.sum_rows(self.residuals)
            between_squares = sums**2 @ (1 / (smoother.counts + 1e-300))
            excess_squares = between_squares - np.count_nonzero(smoother.counts) * mean_square
            linear_squares = (sums @ smoother.smoother.z) ** 2 / row_count
            strength = np.mean(excess_squares + linear_squares) / row_count
            strengths[index] = round(strength, COMPARISON_DECIMALS)
        return sorted(strengths, key=lambda index: -strengths[index])

    def _update_main_effects(self, column_indices: Sequence[int]) -> None:
        """Refit these columns to the current residuals, and then update the residuals."""
        mean_square = self.compute_mean_square()
        total_dof = self._count_dof()
        effects = map_over_columns(
            lambda index: self._fit_main_effect(index, mean_square, total_dof),
            column_indices,
            "Smoothing",
            self.design.row_count,
        )
        changes = {}
        for index, effect in zip(column_indices, effects, strict=True):
            previous = self.main_effects[index]
            changes[index] = np.ascontiguousarray((effect.values - previous.values).T)
            self._main_dof += effect.dof - previous.dof
            self.main_effects[index] = effect
        # Updating the residuals in blocks that stay in the CPU cache halves the time.
        for rows in self.design.iter_row_blocks(CACHE_BLOCK_ROWS):
            for index, change in changes.items():
                self.residuals[rows] -= change.take(self.smoothers[index].cells[rows], axis=0)
        if len(column_indices) > 1:
            self._center_residuals()

    def _fit_main_effect(
        self, index: int, mean_square: np.ndarray, total_dof: np.ndarray
    ) -> MainEffect:
        """Smooth the partial residual of column `index` with the kernel that minimizes GCV."""
        smoother = self.smoothers[index]
        previous = self.main_effects[index]
        row_count = self.design.row_count
        residual_sums = np.ascontiguousarray(smoother.sum_rows(self.residuals))
        partial_sums = residual_sums + smoother.counts * previous.values
        fits = smoother.smoother.apply(partial_sums)[: smoother.candidate_count]

        changes = fits - previous.values
        gains = (
            2 * np.vecdot(changes, residual_sums)
            - np.square(changes, out=changes) @ smoother.counts
        )
        mean_squares = np.maximum(mean_square - gains / row_count, 0) + NEGLIGIBLE_VARIANCE
        candidate_dof = smoother.selection_dof[: smoother.candidate_count]
        other_fraction = np.maximum(
            1 - (total_dof - previous.dof) / row_count, MIN_RESIDUAL_DOF_FRACTION
        )
        dof_fractions = other_fraction - DOF_PENALTY * candidate_dof[:, None] / row_count
        criteria = np.log(mean_squares) - 2 * np.log(np.maximum(dof_fractions, 1e-3))
        # Of kernels that tie, take the widest.
        selected = len(criteria) - 1 - criteria.round(COMPARISON_DECIMALS - 2)[::-1].argmin(axis=0)
        outputs = np.arange(selected.size)
        values = fits[selected, outputs]
        dof = candidate_dof[selected]
        mean_square = mean_squares[selected, outputs]
        nominal_weight = np.zeros(selected.size)
        if smoother.has_levels:
            nominal_weight = self._weigh_nominal_part(
                smoother, selected, mean_squares, other_fraction
            )
            values += nominal_weight[:, None] * (fits[0] - values)
            dof += nominal_weight * (candidate_dof[0] - dof)
        if not self.is_wide:
            is_included = np.ones(selected.size, bool)
            return MainEffect(partial_sums, values, selected, nominal_weight, dof, is_included)

        # Foster and George's risk inflation criterion: the best of d null effects gains 2 log d.
        partial_gain = np.einsum("oc,oc->o", values, 2 * partial_sums - smoother.counts * values)
        design_effect = row_count / self.design.effective_sample_size
        min_gain = 2 * (np.log(len(self.smoothers)) * design_effect + dof)
        is_included = partial_gain > min_gain * mean_square / other_fraction
        return MainEffect(
            partial_sums,
            values * is_included[:, None],
            np.where(is_included, selected, smoother.candidate_count - 1),
            nominal_weight,
            dof * is_included,
            is_included,
        )

    def _weigh_nominal_part(
        self,
        smoother: MainEffectSmoother,
        selected: np.ndarray,
        mean_squares: np.ndarray,
        other_fraction: np.ndarray,
    ) -> np.ndarray:
        """Test the `selected` kernels against the level means, and return the weight of those.

        `mean_squares` has shape (kernels, outputs). The other components leave `other_fraction` of
        the degrees of freedom.
        """
        row_count = self.design.row_count
        dof_by_kernel = smoother.residual_dof[:, 1]
        between_dof = np.maximum(dof_by_kernel[0] - dof_by_kernel[selected], 1)
        within_fraction = other_fraction - dof_by_kernel[0] / row_count
        within_dof = row_count * np.maximum(within_fraction, MIN_RESIDUAL_DOF_FRACTION)
        decrease = mean_squares[selected, range(selected.size)] - mean_squares[0]
        variance_ratio = decrease / between_dof * within_dof / mean_squares[0]
        return compute_nominal_weight(variance_ratio, between_dof, within_dof)

    def _update_pair_effects(self) -> bool:
        """Refit the pair components of the independent columns. Return whether there are any."""
        is_refit = self.pair_effects is not None
        if self.pair_effects is not None:
            self.residuals[:, 0] += self.pair_effects.values
            self.pair_effects = None
        self._center_residuals()
        dependent_columns = {
            index for block in self.design.dependence_blocks for index in block.column_indices
        }
        effects = {
            index: effect.values[0]
            for index, effect in self.main_effects.items()
            if index not in dependent_columns
        }
        fit_pairs = partial(
            fit_pair_effects,
            self.design,
            self.smoothers,
            effects,
            self.residuals[:, 0],
            self._count_dof().item(),
        )
        # The first fit only refines the main effects. Plain products do that faster, and as well.
        if not is_refit:
            self.pair_effects = fit_pairs(is_rich=False)
        if self.pair_effects is None:
            self.pair_effects = fit_pairs(is_rich=True)
        if self.pair_effects is None:
            return False
        self.residuals[:, 0] -= self.pair_effects.values
        self._center_residuals()
        return True

    def _count_dof(self) -> np.ndarray:
        """Return the degrees of freedom of all components and the intercept, as (outputs,)."""
        pair_dof = 0.0 if self.pair_effects is None else self.pair_effects.dof
        return 1 + pair_dof + self._main_dof

    def _center_residuals(self) -> None:
        self.residuals -= np.average(self.residuals, axis=0, weights=self.design.weights)
