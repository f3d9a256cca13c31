r"""The product-kernel estimate of one term in the decomposition of a residual.

Let y be a centered residual, and u a set of inputs. The Nadaraya-Watson estimate of
:math:`E[Y | X_u]` at row k, with a product kernel K and without row k, is

.. math:: m_k = \sum_{l \ne k} K(X_{k,u}, X_{l,u}) \, y_l \Big/ \sum_{l \ne k} K(X_{k,u}, X_{l,u})

The squared residual overstates :math:`\operatorname{Var}(Y | X_u)` by the variance of the fit
itself. With the sums over the same rows l, the corrected value is

.. math:: s_k^2 = \frac{(y_k - m_k)^2}{1 + \sum_l K^2 / (\sum_l K)^2}

The closed index :math:`\operatorname{Var} E[Y | X_u] / \operatorname{Var} Y` is estimated by

.. math:: S^c_u = \frac{\sum_k w_k \, (b \, y_k^2 - s_k^2)}{b \sum_k w_k \, y_k^2}

Here b = n / (n - 1) is Bessel's correction, for the effective sample size n. The weight
:math:`w_k` is the row's own weight times `Grid.weights`, which turns a mean over the rows into an
integral under the input distribution. An interaction is the Moebius inverse of closed indices:

.. math:: S_u = \sum_{\emptyset \ne v \subseteq u} (-1)^{|u| - |v|} S^c_v

Clustered or weighted rows are left out by folds, and the variance of the fit is then estimated
from the folds (see `BinnedRegression.estimate_noise_terms`).

The rows are binned on a grid. Within a cell, the summand of row k is a quadratic in :math:`y_k`,
so the sums of 1, y and y^2 in each cell are sufficient statistics.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from salib_kernel.binning import sum_by_cell
from salib_kernel.data.canonical import CanonicalOrdering, compute_canonical_ordering
from salib_kernel.data.design import FOLD_COUNT, Design
from salib_kernel.data.grid import Grid, SmoothingOptions
from salib_kernel.estimators.anova.layout import IndexSet, list_subsets
from salib_kernel.estimators.kernel_anova.terms import RowSelection
from salib_kernel.smoothing.binned import BinnedRegression
from salib_kernel.smoothing.candidates import BANDWIDTH_RATIO
from salib_kernel.smoothing.matrices import Convolution

# With fewer rows under a kernel, the variance of the fit cannot be estimated.
MIN_NEIGHBOR_COUNT = 5


@dataclass(frozen=True)
class SmoothedIndex:
    """The estimate of one closed index or interaction.

    Attributes
    ----------
    value
        The fraction of the output's variance. It is not clipped, and so can be negative.
    bias_bound
        How much smoothing may have lowered `value`.
    compute_influence
        Maps a selection of rows to the influence function of `value` at each, up to a constant.
    degrees_of_freedom
        The effective degrees of freedom of the regression on all of the term's columns.
    """

    value: float
    bias_bound: float
    compute_influence: Callable[[RowSelection], np.ndarray]
    degrees_of_freedom: float


class _KernelSelection(NamedTuple):
    """The selected kernel for each axis, and the next wider one."""

    kernels: list[Convolution]
    wider_kernels: list[Convolution]


class KernelSmoother:
    """The estimator of the variance terms of one output.

    Parameters
    ----------
    design
        The rows, and the input distribution.
    y
        Shape (rows,). The output, with weighted mean 0.
    options
        The user's kernel and bandwidth, by column name. Other columns use cross-validation.
    ordering
        The source of the folds for clustered or weighted rows. By default it is computed from `y`.
    """

    def __init__(
        self,
        design: Design,
        y: np.ndarray,
        options: Mapping[str, SmoothingOptions] = frozendict(),
        ordering: CanonicalOrdering | None = None,
    ) -> None:
        self._design = design
        self._y = np.ascontiguousarray(y)
        self._options = options
        weighted_y = self._y if design.weights is None else y * design.weights
        self._weighted_powers = [weighted_y, weighted_y * y]
        # Bessel's correction is needed because y was centered on these same rows.
        self._bessel_factor = design.effective_sample_size / (design.effective_sample_size - 1)

        # Without folds, cross-validation is leave-one-out.
        self._fold_labels: np.ndarray | None = None
        self._training_matrix: np.ndarray | None = None
        if design.clusterings or design.weights is not None:
            if ordering is None:
                ordering = compute_canonical_ordering(design, y)
            fold_shape = (FOLD_COUNT,) * len(ordering.folds)
            self._fold_labels = np.ravel_multi_index(tuple(ordering.folds), fold_shape)
            self._training_matrix = _build_training_matrix(len(ordering.folds))
        self._ordering = ordering

    def estimate_term(self, blocks: Sequence[IndexSet]) -> SmoothedIndex:
        """Estimate the interaction between `blocks`, or the closed index of a single block.

        The bias bound is a Richardson extrapolation. If the bias grows at least in proportion to
        the bandwidth h, it is at most (S(h) - S(c h)) / (c - 1), where c is `BANDWIDTH_RATIO`.
        A bandwidth that the user fixes may hide any effect, so the bound then reaches up to the
        cross-validated estimate plus that estimate's own bound.

        Parameters
        ----------
        blocks
            Disjoint sets of column indices. Each is treated as one input.
        """
        columns = tuple(column for block in blocks for column in block)
        grid = Grid.from_design(self._design, columns)
        cell_sums = self._compute_cell_sums(grid)
        squared_sums = cell_sums[2]
        regression = BinnedRegression(cell_sums[:2], self._training_matrix, FOLD_COUNT)
        options = [self._options.get(axis.column.name, SmoothingOptions()) for axis in grid.axes]
        selection = self._select_kernels(
            grid, regression, squared_sums, options, undersmooth=len(blocks) == 1
        )

        denominator = self._bessel_factor * (grid.weights * squared_sums).sum()
        weights = grid.weights / (denominator + 1e-300)
        coefficients, degrees_of_freedom = self._expand_summand(
            cell_sums, blocks, selection.kernels
        )
        coefficients *= weights
        value = float(np.vdot(coefficients, cell_sums))

        if any(option.bandwidth is not None for option in options):
            default_smoother = KernelSmoother(self._design, self._y, ordering=self._ordering)
            cross_validated = default_smoother.estimate_term(blocks)
            bias_bound = cross_validated.value + cross_validated.bias_bound - value
        else:
            wider_coefficients, _ = self._expand_summand(cell_sums, blocks, selection.wider_kernels)
            oversmoothed_value = float(np.vdot(wider_coefficients * weights, cell_sums))
            bias_bound = (value - max(oversmoothed_value, 0)) / (BANDWIDTH_RATIO - 1)

        # By the delta method, a ratio S = A / B has the influence (a_k - S b_k) / B, where a_k and
        # b_k are the summands of A and B.
        coefficients[2] -= value * self._bessel_factor * weights
        return SmoothedIndex(
            value=value,
            bias_bound=max(bias_bound, 0),
            compute_influence=self._build_influence_function(grid, coefficients),
            degrees_of_freedom=degrees_of_freedom,
        )

    def _select_kernels(
        self,
        grid: Grid,
        regression: BinnedRegression,
        squared_sums: np.ndarray,
        options: Sequence[SmoothingOptions],
        undersmooth: bool,
    ) -> _KernelSelection:
        """Select a kernel for each axis of `grid` by least-squares cross-validation.

        With `undersmooth`, the next narrower candidates are taken. That suits a closed index: the
        variance of the fit is subtracted from it, so only the squared bias remains.
        """
        neighbor_fraction = MIN_NEIGHBOR_COUNT / self._design.effective_sample_size
        min_window_mass = neighbor_fraction ** (1 / len(grid.axes))
        candidates = [
            axis.list_kernel_candidates(axis_options, min_window_mass)
            for axis, axis_options in zip(grid.axes, options, strict=True)
        ]
        kernels_by_axis = [axis_candidates.kernels for axis_candidates in candidates]
        selected_indices = regression.cross_validate(kernels_by_axis, squared_sums)
        if undersmooth:
            selected_indices = [max(index - 1, 0) for index in selected_indices]

        kernels = []
        wider_kernels = []
        for axis_kernels, index in zip(kernels_by_axis, selected_indices, strict=True):
            kernels.append(axis_kernels[index])
            wider_kernels.append(axis_kernels[min(index + 1, len(axis_kernels) - 1)])
        return _KernelSelection(kernels, wider_kernels)

    def _expand_summand(
        self, cell_sums: np.ndarray, blocks: Sequence[IndexSet], kernels: Sequence[Convolution]
    ) -> tuple[np.ndarray, float]:
        """Express a row's summand in the numerator of the index as a quadratic in its y.

        The summand is the sum of (-1)^(|u| - |v|) (b y^2 - s^2) over the non-empty subsets v of
        the blocks u. All subsets use the same `kernels`, so that their smoothing bias cancels.

        Returns
        -------
        coefficients : numpy.ndarray
            Shape (3, folds, *grid). The coefficients of 1, y and y^2.
        degrees_of_freedom : float
            Those of the regression on all blocks, which is the last subset.
        """
        block_by_axis = [index for index, block in enumerate(blocks) for _ in block]
        coefficients = np.zeros(cell_sums.shape)
        degrees_of_freedom = 0.0
        for subset in list_subsets(range(len(blocks))):
            subset_kernels = [
                kernel if block_index in subset else None
                for kernel, block_index in zip(kernels, block_by_axis, strict=True)
            ]
            # In `cell_sums` the axes of the grid follow those of the powers and the folds.
            summed_axes = tuple(
                2 + axis for axis, kernel in enumerate(subset_kernels) if kernel is None
            )
            marginal_sums = cell_sums[:2].sum(axis=summed_axes, keepdims=True)
            regression = BinnedRegression(marginal_sums, self._training_matrix, FOLD_COUNT)
            negated_summand, degrees_of_freedom = regression.estimate_noise_terms(subset_kernels)
            negated_summand[2] -= self._bessel_factor
            coefficients -= (-1) ** (len(blocks) - len(subset)) * negated_summand
        return coefficients, degrees_of_freedom

    def _build_influence_function(
        self, grid: Grid, coefficients: np.ndarray
    ) -> Callable[[RowSelection], np.ndarray]:
        """Return the function that evaluates a quadratic in y at given rows, times the row count.

        `coefficients` has shape (3, folds, *grid). The values include the weights of the rows.
        """
        constant, linear, quadratic = coefficients.reshape(3, -1) * self._design.row_count

        def compute_influence(rows: RowSelection) -> np.ndarray:
            cells = self._get_cell_indices(grid, rows)
            y = self._y[rows]
            influence = (quadratic[cells] * y + linear[cells]) * y + constant[cells]
            return influence * self._design.get_row_weights(rows)

        return compute_influence

    def _get_cell_indices(self, grid: Grid, rows: RowSelection) -> np.ndarray:
        """Return the index of each of `rows` in the flattened array of shape (folds, *grid)."""
        cells = grid.get_cell_indices(rows)
        if self._fold_labels is None:
            return cells
        return cells + grid.size * self._fold_labels[rows]

    def _compute_cell_sums(self, grid: Grid) -> np.ndarray:
        """Return the weighted sums of 1, y and y^2, with shape (3, folds, *grid)."""
        if self._training_matrix is None:
            return grid.sum_columns(self._weighted_powers)[:, None]
        cells = self._get_cell_indices(grid, slice(None))
        cell_count = len(self._training_matrix) * grid.size
        sums = sum_by_cell(cells, [self._design.weights, *self._weighted_powers], cell_count)
        return sums.reshape(3, -1, *grid.shape)


def _build_training_matrix(clustering_count: int) -> np.ndarray:
    """Return the matrix whose entry (a, b) is 1 if fold b is in the training set of fold a.

    Each clustering is split into `FOLD_COUNT` parts, and a fold is one combination of parts. It is
    predicted from the folds that differ from it in every clustering, and so share no cluster.
    """
    parts = np.array(list(product(range(FOLD_COUNT), repeat=clustering_count)))
    return (parts[:, None] != parts).all(axis=2).astype(float)
