r"""The kernel regression on one input, and the variance of its main effect.

Let m be the centered local linear fit to the partial residual of the input, and r the residual
that is left. The variance of the main effect is estimated in one step, as

.. math:: V = \int m^2 \, dP + 2 \hat I_c(m r) - \text{the bias that noise causes}

The first integral is a sum over the cells, with their probabilities. The second restores the
smoothing bias to first order. It is known only at the rows, so it is Portier and Delyon's
:math:`\hat I_c`: the mean of w m r, where w is the density of P over a leave-one-out kernel
estimate of the rows' density (`Grid.weights`).

V is a quadratic form in the outputs. So its bias is the sum over the rows of the form's diagonal
times the variance of the noise, and its influence function is its gradient times the residual.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from salib_kernel.binning import compute_anova_z_scores, sum_outputs_by_cell
from salib_kernel.data.design import Design
from salib_kernel.data.grid import Grid, SmoothingOptions
from salib_kernel.estimators.kernel_anova.bandwidths import build_main_effect_kernels
from salib_kernel.estimators.kernel_anova.levels import (
    blend_quadratic_forms,
    compute_noise_counts,
    has_repeated_levels,
)
from salib_kernel.smoothing.local_linear import LocalLinearSmoother

# For sums of long-tailed effects, 12% or more of the intervals miss without it, and 5% with it.
TAIL_ERROR_FRACTION = 0.5
# For oscillations and spikes, 23% of the intervals miss without the test, and 7% with it. A false
# alarm costs only the time to smooth the residual, and a little variance.
MIN_LACK_OF_FIT_Z_SCORE = 3.0


class MainEffectVariance(NamedTuple):
    """The result of `MainEffectSmoother.estimate_variance`.

    Attributes
    ----------
    value, bias_bound
        Shape (outputs,). As in `VarianceTerm`.
    effect
        Shape (cells, outputs). The centered fit m.
    gradient
        Shape (cells, outputs). The derivative of `value` by a row's output, times the row count.
    """

    value: np.ndarray
    bias_bound: np.ndarray
    effect: np.ndarray
    gradient: np.ndarray


class MainEffectSmoother:
    """The smoothers of one column, for all candidate kernels. It does not depend on the outputs.

    Parameters
    ----------
    design, column_index
        The column.
    options
        The user's kernel and bandwidth.
    clusterings
        The column's entry in `list_noise_clusterings`.

    Attributes
    ----------
    has_levels
        Whether the values repeat, so that the kernel has a nominal part. See `levels`.
    cells
        Shape (rows,). The cell of each row.
    counts
        Shape (cells,). The weighted number of rows in each cell.
    mass
        Shape (cells,). The probability of each cell. For a column that depends on others, it is
        that among the rows.
    is_estimated
        Whether `mass` has a sampling error.
    bandwidths, candidate_count
        As in `MainEffectKernels`.
    smoother
        The matrices L.
    """

    def __init__(
        self,
        design: Design,
        column_index: int,
        options: SmoothingOptions,
        clusterings: tuple[np.ndarray, ...] = (),
    ) -> None:
        column = design.columns[column_index]
        self._design = design
        self._column_index = column_index
        self._clusterings = clusterings
        self.has_levels = has_repeated_levels(column, clusterings)
        # Whether the input varies within a cell.
        self._is_binned = column.kind == "continuous" and not self.has_levels
        self._edges, kernels, self.bandwidths, self.candidate_count = build_main_effect_kernels(
            column, options, design.effective_sample_size, self.has_levels
        )
        cell_count = self._edges.size - 1
        cell_by_fine_cell = np.repeat(np.arange(cell_count, dtype=np.uint16), np.diff(self._edges))
        self.cells = cell_by_fine_cell.take(column.cells)

        self._fine_counts = column.counts.astype(float)
        if design.weights is not None:
            self._fine_counts = np.bincount(column.cells, design.weights, column.mass.size)
        self.counts = self._merge_fine_cells(self._fine_counts)
        is_dependent = any(
            column_index in block.column_indices for block in design.dependence_blocks
        )
        self.is_estimated = is_dependent or not column.is_declared
        self.mass = self.counts / design.row_count
        if not is_dependent:
            self.mass = self._merge_fine_cells(column.mass)

        z = np.zeros(cell_count)
        if column.kind != "categorical" and options.kernel != "nominal":
            z = self._compute_regressor()
        self.smoother = LocalLinearSmoother.from_counts(kernels, z, self.counts)

    @cached_property
    def selection_dof(self) -> np.ndarray:
        """Shape (kernels,). The degrees of freedom that cross-validation charges each kernel.

        They are the trace of the smoother, with a cluster counted as one heavy row. A kernel that
        extrapolates to cells without rows is also charged for the variance that it has there.
        """
        excess_mass = self._design.row_count * self.mass - self.counts
        extrapolation = np.maximum(self._fit_variances[:, -1] @ excess_mass, 0)
        return self.smoother.diagonal[:, 0] @ self._noise_counts[-1] + extrapolation / 2 - 1

    @cached_property
    def _fit_variances(self) -> np.ndarray:
        """Shape (kernels, 2, cells). The variance of the fit for each row of `_noise_counts`."""
        if self._clusterings:
            return self.smoother.compute_fit_variances(self._noise_counts)
        return self.smoother.compute_fit_variances(self._noise_counts[:1]).repeat(2, axis=1)

    @cached_property
    def _noise_counts(self) -> np.ndarray:
        """Shape (2, cells). The variance of each cell's sum of unit noise.

        In the first row the noise is independent, and in the second it is shared within clusters.
        """
        weights = self._design.weights
        independent = self.counts
        if weights is not None:
            independent = np.bincount(self.cells, weights**2, self.counts.size)
        shared = independent
        for labels in self._clusterings:
            variances = compute_noise_counts(self.cells, self.counts.size, weights, labels)
            shared = np.maximum(shared, variances)
        return np.array([independent, shared])

    @cached_property
    def residual_dof(self) -> np.ndarray:
        """Shape (kernels, 2). The degrees of freedom that the residual loses, 2 tr L - tr L'L.

        The intercept is not counted. The last axis is that of `_noise_counts`.
        """
        diagonal = 2 * self.smoother.diagonal[:, 0] - 1 / self._design.row_count
        return diagonal @ self._noise_counts.T - self._fit_variances @ self.counts

    def sum_rows(self, values: np.ndarray) -> np.ndarray:
        """Map `values` of shape (rows, outputs) to weighted sums of shape (outputs, cells)."""
        return sum_outputs_by_cell(self.cells, values, self._design.weights, self.counts.size)

    def estimate_variance(
        self,
        sums: np.ndarray,
        selected: np.ndarray,
        nominal_weight: np.ndarray,
        noise: np.ndarray,
        is_reported: bool = True,
    ) -> MainEffectVariance:
        """Estimate the variance of the main effect.

        Parameters
        ----------
        sums
            Shape (outputs, cells). The sums of the partial residual.
        selected
            Shape (outputs,). The index of the cross-validated kernel.
        nominal_weight
            Shape (outputs,). The weight of the level means in the fit.
        noise
            Shape (2, outputs). The variance of the noise that is independent between rows, and of
            that which clusters share.
        is_reported
            Whether a bandwidth that the user has fixed replaces the `selected` one. It may hide any
            effect, so the bias bound then reaches up to that of the cross-validated estimate.
        """
        outputs = np.arange(selected.size)
        fits = self.smoother.apply(sums)
        effects = fits - (fits @ self.mass)[..., None]
        scaled_weights = 2 * self._integral_weights / self._design.row_count
        residual_sums = scaled_weights * sums - fits * (scaled_weights * self.counts)
        variances = effects**2 @ self.mass + np.vecdot(effects, residual_sums)
        variances -= self._noise_bias @ noise

        # The smoothing bias is judged by the next narrower kernel.
        narrower = np.maximum(selected - 1, 0)
        upper_value = np.maximum(variances[selected, outputs], variances[narrower, outputs])
        # Without one, it is extrapolated from the next wider one.
        wider = np.minimum(selected + 1, self.candidate_count - 1)
        rise = np.maximum(variances[selected, outputs] - variances[wider, outputs], 0)
        if self._is_binned:
            upper_value += np.where(selected == 0, rise, 0)
        upper_value += self.bound_binning_loss(effects[selected, outputs])
        if self.has_levels:
            # The level means have no smoothing bias, but miss the levels that have no rows.
            unobserved_mass = self.mass[self.counts == 0].sum()
            nominal_variance = np.maximum(variances[0] - variances[selected, outputs], 0)
            upper_value = np.maximum(upper_value, variances[0]) + unobserved_mass * nominal_variance
        if is_reported and self.candidate_count < self.bandwidths.size:
            selected = np.full_like(selected, self.candidate_count)
            nominal_weight = np.zeros(selected.size)
        value = variances[selected, outputs]
        effect = effects[selected, outputs]

        gradient = self._compute_gradient(effect, selected)
        if nominal_weight.any():
            nominal_gradient = self._compute_gradient(effects[0], np.zeros_like(selected))
            value = blend_quadratic_forms(value, variances[0], nominal_weight)
            gradient = blend_quadratic_forms(gradient, nominal_gradient, nominal_weight[:, None])
            effect += nominal_weight[:, None] * (effects[0] - effect)
        return MainEffectVariance(value, np.maximum(upper_value - value, 0), effect.T, gradient.T)

    def _compute_gradient(self, effect: np.ndarray, selected: np.ndarray) -> np.ndarray:
        """Return `MainEffectVariance.gradient` for the `selected` kernels, as (outputs, cells)."""
        unmatched_mass = self._design.row_count * self.mass - self.counts * self._integral_weights
        through_fit = self.smoother.apply_transposed(unmatched_mass * effect)
        return 2 * (self._integral_weights * effect + through_fit[selected, range(selected.size)])

    @cached_property
    def _integral_weights(self) -> np.ndarray:
        """Shape (cells,). The mean of `Grid.weights` over the rows in each cell."""
        grid = Grid.from_design(self._design, (self._column_index,))
        fine_weights = np.repeat(grid.weights, grid.axes[0].step)[: self._fine_counts.size]
        weight_sums = self._merge_fine_cells(fine_weights * self._fine_counts)
        return weight_sums / (self.counts + 1e-300)

    @cached_property
    def _noise_bias(self) -> np.ndarray:
        """Shape (kernels, 2). The bias of V for each kind of unit noise in `_noise_counts`.

        With the centered smoother C = L - q, where q is the mean of the rows of L under P, the
        diagonal of the quadratic form is sum_a (p_a C_ac - u_a L_ac) C_ac + 2 w_c C_cc / n, with
        u = 2 N w / n.
        """
        smoother = self.smoother
        scaled_weights = 2 * self._integral_weights / self._design.row_count
        coefficients = self.mass - scaled_weights * self.counts
        products = smoother.apply_transposed(np.array([self.mass, coefficients]))
        q = products[:, :1]
        diagonal = scaled_weights * (smoother.diagonal - q) - q * products[:, 1:]
        return diagonal[:, 0] @ self._noise_counts.T + self._fit_variances @ coefficients

    def bound_binning_loss(self, effect: np.ndarray) -> np.ndarray | float:
        """Return the variance within the cells if each change of `effect` is a jump inside one."""
        if not self._is_binned:
            return 0.0
        return np.diff(effect) ** 2 @ np.minimum(self.mass[1:], self.mass[:-1]) / 2

    def bound_tail_error(self, effect: np.ndarray) -> np.ndarray:
        """Return the error that extrapolation may cause in the variance of `effect` (..., cells).

        It is a fraction of its variance from the extreme rows outward, if the tail is long.
        """
        return TAIL_ERROR_FRACTION * effect**2 @ self._tail_mass

    def detect_lack_of_fit(self, residuals: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
        """Test whether `residuals`, of shape (rows, outputs), vary within the cells of the fit.

        This is a one-way ANOVA on the finer cells of the column's `Grid`.
        """
        design = self._design
        if not self._is_binned:
            return np.zeros(mean_square.size, bool)
        grid = Grid.from_design(design, (self._column_index,))
        cells = grid.axes[0].get_cell_indices()
        variance = mean_square * design.row_count / design.effective_sample_size
        z_scores = compute_anova_z_scores(cells, grid.counts, residuals, variance, design.weights)
        return z_scores > MIN_LACK_OF_FIT_Z_SCORE

    @cached_property
    def _tail_mass(self) -> np.ndarray:
        """Shape (cells,). `mass` in and beyond the outermost occupied cells of a long tail."""
        tail_mass = np.zeros(self.mass.size)
        if self._design.columns[self._column_index].distribution.has_long_tail:
            first, last = np.flatnonzero(self.counts)[[0, -1]]
            tail_mass += self.mass
            tail_mass[first + 1 : last] = 0
        return tail_mass * self._is_binned

    def _compute_regressor(self) -> np.ndarray:
        """Return the standardized mean value of the input in each cell."""
        column = self._design.columns[self._column_index]
        mass = self._merge_fine_cells(column.mass)
        midranks = np.clip(column.mass.cumsum() - column.mass / 2, 0, 1)
        fine_values = column.distribution.compute_quantiles(midranks)
        fine_values = fine_values / (np.abs(fine_values).max() + 1e-300)  # squares must be finite
        fine_weights = column.mass + 1e-100  # so that a cell without mass has a value
        values = self._merge_fine_cells(fine_values * fine_weights)
        values /= self._merge_fine_cells(fine_weights)
        values -= mass @ values
        return values / np.sqrt(mass @ values**2 + 1e-300)

    def _merge_fine_cells(self, values: np.ndarray) -> np.ndarray:
        """Sum `values`, which has one entry for each of the column's own cells, within `cells`."""
        return np.add.reduceat(values, self._edges[:-1])
