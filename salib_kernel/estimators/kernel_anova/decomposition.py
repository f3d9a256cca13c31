r"""The variances of the ANOVA components of a backfitted model, and of its residual.

With the fitted components :math:`g_u` and the residual r,

.. math:: V_u = \int g_u^2 \, dP + \int (2 g_u + r_u) \, r \, dP, \qquad
          \operatorname{Var} Y = \sum_u V_u + \sigma^2

`MainEffectSmoother` estimates V for one column. For several columns, :math:`g_u` is their pair
component or 0. The part in :math:`r_u` is the `KernelSmoother` estimate on the residual; for one
column it is added only if a test finds lack of fit.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy import special

from salib_kernel.binning import build_group_sum_matrix
from salib_kernel.data.design import Design
from salib_kernel.data.grid import SmoothingOptions
from salib_kernel.estimators.anova.layout import IndexSet
from salib_kernel.estimators.kernel_anova.backfitting import MIN_RESIDUAL_DOF_FRACTION, Backfit
from salib_kernel.estimators.kernel_anova.levels import blend_quadratic_forms
from salib_kernel.estimators.kernel_anova.main_effects import MainEffectSmoother
from salib_kernel.estimators.kernel_anova.pair_effects import PairComponent, PairEffects
from salib_kernel.estimators.kernel_anova.smoother import KernelSmoother
from salib_kernel.estimators.kernel_anova.terms import (
    RowSelection,
    VarianceTerm,
    select_outputs,
    sum_terms,
)
from salib_kernel.tolerances import COMPARISON_DECIMALS, NEGLIGIBLE_VARIANCE_FRACTION


class KernelDecomposition:
    """The backfitted decomposition of some outputs.

    Parameters
    ----------
    design, smoothers, Y, has_pairs
        As in `Backfit`.
    options
        The user's kernel and bandwidth, by column name.
    spent_dof
        Shape (outputs,). The degrees of freedom of the components that were subtracted from `Y`.

    Attributes
    ----------
    inflation
        Shape (outputs,). The row count over the residual's degrees of freedom. Residuals are too
        small by this factor in variance, and the components err more by it, since the columns are
        not exactly orthogonal on the rows.
    residual_variance
        Shape (outputs,). The estimate of sigma^2: the noise and all that is not fitted.
    pair_variance
        The variance of all pair components under P.
    """

    def __init__(
        self,
        design: Design,
        smoothers: Mapping[int, MainEffectSmoother],
        Y: np.ndarray,
        options: Mapping[str, SmoothingOptions],
        has_pairs: bool,
        spent_dof: np.ndarray | float = 0.0,
    ) -> None:
        self.design = design
        self._options = options
        self._has_pairs = has_pairs
        self._fit = Backfit(design, smoothers, Y, has_pairs)
        pair_effects = self._fit.pair_effects
        self._pair_components = {} if pair_effects is None else pair_effects.components
        self.pair_variance = 0.0 if pair_effects is None else pair_effects.variance
        self._mean_square = self._fit.compute_mean_square()

        shared_fraction = self._estimate_intraclass_correlation()
        noise_fractions = np.array([1 - shared_fraction, shared_fraction])
        self._dof: dict[IndexSet, np.ndarray | float] = {
            pair: component.dof for pair, component in self._pair_components.items()
        }
        for index, effect in self._fit.main_effects.items():
            dof_by_kernel = smoothers[index].residual_dof
            dof_by_noise = blend_quadratic_forms(
                dof_by_kernel[effect.selected].T, dof_by_kernel[:1].T, effect.nominal_weight
            )
            self._dof[index,] = (dof_by_noise * noise_fractions).sum(axis=0) * effect.is_included
        self._total_dof = spent_dof + sum(self._dof.values())
        residual_fraction = 1 - (1 + self._total_dof) / design.row_count
        self.inflation = 1 / np.maximum(residual_fraction, MIN_RESIDUAL_DOF_FRACTION)
        self.residual_variance = self._mean_square * self.inflation
        self._noise = noise_fractions * self.residual_variance * self.inflation
        self._main_terms: dict[tuple[int, bool], VarianceTerm] = {}
        self._residual_smoothers: dict[int, KernelSmoother] = {}

    @property
    def fitted_supports(self) -> list[IndexSet]:
        """The columns of each fitted component."""
        return list(self._dof)

    def get_bandwidths(self, column_index: int) -> np.ndarray:
        """Return the bandwidth of a column's main effect, with shape (outputs,)."""
        smoother = self._fit.smoothers[column_index]
        effect = self._fit.main_effects[column_index]
        # A fit that is mostly the level means has the bandwidth of the point mass.
        selected = np.where(effect.nominal_weight > 0.5, 0, effect.selected)
        if smoother.candidate_count < smoother.bandwidths.size:
            selected = np.full_like(selected, smoother.candidate_count)
        return smoother.bandwidths[selected]

    def estimate_total_variance(self) -> VarianceTerm:
        """Estimate Var Y, as the sum of all components and the residual variance."""
        design = self.design

        def compute_influence(rows: RowSelection) -> np.ndarray:
            squares = self._fit.residuals[rows] ** 2 * self.inflation - self.residual_variance
            return _apply_row_weights(design, rows, squares)

        residual = VarianceTerm(
            self.residual_variance, np.zeros_like(self.inflation), compute_influence
        )
        explained = self._list_fitted_terms(self._fit.smoothers.keys(), is_reported=False)
        return sum_terms([*explained, residual])

    def estimate_component(self, support: IndexSet, is_reported: bool = True) -> VarianceTerm:
        """Estimate the variance of the fitted component on the columns `support`.

        If it `is_reported`, a main effect has any bandwidth that the user fixes, and any finer
        structure that the residual shows. Otherwise it is just what the residual has lost.
        """
        if len(support) > 1:
            return self._estimate_pair_variance(self._pair_components[support], support)
        smoother = self._fit.smoothers[support[0]]
        (index,) = support
        is_fixed = is_reported and smoother.candidate_count < smoother.bandwidths.size
        if (index, is_fixed) not in self._main_terms:
            self._main_terms[index, is_fixed] = self._estimate_main_variance(index, is_fixed)
        term = self._main_terms[index, is_fixed]
        if not is_reported:
            return select_outputs(term, self._fit.main_effects[index].is_included)

        has_lack_of_fit = smoother.detect_lack_of_fit(self._fit.residuals, self._mean_square)
        has_lack_of_fit &= self._mean_square > NEGLIGIBLE_VARIANCE_FRACTION
        if is_fixed or not has_lack_of_fit.any():
            return term
        residual_term = self.estimate_residual_term([support], True, has_lack_of_fit)
        return sum_terms([term, residual_term])

    def estimate_residual_term(
        self, blocks: Sequence[IndexSet], is_clipped: bool, is_selected: np.ndarray | None = None
    ) -> VarianceTerm:
        """Estimate the variance of an interaction in the residual, or of a closed index there.

        Parameters
        ----------
        blocks
            As in `KernelSmoother.estimate_term`.
        is_clipped
            Whether to raise a negative estimate to 0. The residual lacks its noise in the
            directions of the main effects, so a closed index there tends to be negative.
        is_selected
            Shape (outputs,). The estimate for any other output is 0. None selects all.
        """
        design = self.design
        # The search for the bandwidths takes the axes in turn, so they need a canonical order.
        sorted_blocks = [tuple(sorted(block, key=self._compute_sort_key)) for block in blocks]
        sorted_blocks.sort(key=lambda block: self._compute_sort_key(block[0]))
        output_count = self._mean_square.size
        outputs = np.arange(output_count) if is_selected is None else np.flatnonzero(is_selected)
        indices = [self._get_smoother(output).estimate_term(sorted_blocks) for output in outputs]
        fractions = np.zeros(output_count)
        bias_bounds = np.zeros(output_count)
        fractions[outputs] = [index.value for index in indices]
        bias_bounds[outputs] = [index.bias_bound for index in indices]
        if is_clipped:
            fractions = fractions.clip(min=0)

        def compute_influence(rows: RowSelection) -> np.ndarray:
            squares = self._fit.residuals[rows] ** 2 - self._mean_square
            of_fraction = np.zeros(squares.shape)
            for output, index in zip(outputs, indices, strict=True):
                of_fraction[:, output] = index.compute_influence(rows)
            of_scale = _apply_row_weights(design, rows, squares) * self.inflation
            return self.residual_variance * of_fraction + fractions * of_scale

        return VarianceTerm(
            fractions * self.residual_variance,
            bias_bounds * self.residual_variance,
            compute_influence,
        )

    def estimate_closed_variance(self, columns: IndexSet, has_residual_term: bool) -> VarianceTerm:
        """Estimate Var E[Y | X_u] for the `columns` u, which may depend on other columns.

        A component that has an input independent of u has the conditional mean 0, and is
        subtracted. The components of the columns on which u depends stay in the partial residual,
        which is then fitted on u alone.

        `has_residual_term` adds the effect of u that no fitted component has.
        """
        related_columns = set(columns)
        for block in self.design.dependence_blocks:
            if related_columns.intersection(block.column_indices):
                related_columns.update(block.column_indices)
        decomposition = self
        if related_columns != set(columns):
            decomposition = self._refit_partial_residual(related_columns, columns)
        terms = decomposition._list_fitted_terms(columns, is_reported=True)
        if has_residual_term:
            terms.append(decomposition.estimate_residual_term([columns], is_clipped=True))
        return sum_terms(terms)

    def _get_smoother(self, output: int) -> KernelSmoother:
        """Return the product-kernel smoother of one output's residual."""
        if output not in self._residual_smoothers:
            residuals = self._fit.residuals[:, output]
            centered = residuals - np.average(residuals, weights=self.design.weights)
            self._residual_smoothers[output] = KernelSmoother(self.design, centered, self._options)
        return self._residual_smoothers[output]

    def _bound_open_correlations(self, index: int) -> np.ndarray | float:
        """Return how far the correlations that the rows leave open could move a main effect's V.

        By Mehler's formula, with a correlation r, E[Y | X_i] gains r times the part of the other
        main effect that is linear in its normal score, and at most r^2 times the remainder.
        """
        bound: np.ndarray | float = 0.0
        for (first, second), correlation, _ in self.design.inconclusive_correlations:
            if index in (first, second) and {first, second} <= self._fit.smoothers.keys():
                factors = np.abs([[correlation], [correlation**2]])
                shifts = factors * self._split_fit_by_degree(first + second - index)
                changes = shifts * (2 * self._split_fit_by_degree(index) + shifts)
                bound = bound + changes.sum(axis=0)
        return bound

    def _split_fit_by_degree(self, index: int) -> np.ndarray:
        """Return the standard deviations of a fit's linear and nonlinear parts: (2, outputs)."""
        mass = self._fit.smoothers[index].mass
        scores = special.ndtri((np.cumsum(mass) - mass / 2).clip(1e-9, 1 - 1e-9))
        scores -= mass @ scores
        covariance = self._fit.main_effects[index].values @ (mass * scores)
        linear_variance = covariance**2 / (mass @ scores**2 + 1e-300)
        remaining_variance = np.maximum(self._compute_fit_variance(index) - linear_variance, 0)
        return np.sqrt([linear_variance, remaining_variance])

    def _compute_fit_variance(self, index: int) -> np.ndarray:
        """Return the variance under P of a column's fit, with shape (outputs,)."""
        mass = self._fit.smoothers[index].mass
        values = self._fit.main_effects[index].values
        return (values - (values @ mass)[:, None]) ** 2 @ mass

    def _compute_sort_key(self, index: int) -> float:
        """Return the variance of a column's fit, which does not depend on the column's position."""
        return round(float(self._compute_fit_variance(index).mean()), COMPARISON_DECIMALS)

    def _refit_partial_residual(
        self, related_columns: set[int], columns: IndexSet
    ) -> KernelDecomposition:
        """Fit `columns` to the residual plus all components within `related_columns`."""
        supports = [support for support in self._dof if related_columns.issuperset(support)]
        partial_residual = self._fit.residuals + self._evaluate_components(supports, slice(None))
        return KernelDecomposition(
            self.design,
            {index: self._fit.smoothers[index] for index in columns},
            partial_residual,
            self._options,
            self._has_pairs,
            spent_dof=self._total_dof - sum(self._dof[support] for support in supports),
        )

    def _list_fitted_terms(self, columns: Collection[int], is_reported: bool) -> list[VarianceTerm]:
        """Return terms that sum to the variance of all fitted components within `columns`."""
        selected_columns = set(columns)
        terms = [self.estimate_component((index,), is_reported) for index in columns]
        pairs = [pair for pair in self._pair_components if selected_columns.issuperset(pair)]
        pair_effects = self._fit.pair_effects
        if pair_effects is not None and len(pairs) == len(self._pair_components):
            paired_columns = tuple({index for pair in pairs for index in pair})
            terms.append(self._estimate_pair_variance(pair_effects, paired_columns))
        else:
            terms += map(self.estimate_component, pairs)
        for block in self.design.dependence_blocks:
            dependent_columns = sorted(selected_columns.intersection(block.column_indices))
            if len(dependent_columns) > 1:
                terms.append(self._estimate_covariance(dependent_columns))
        return terms

    def _estimate_main_variance(self, index: int, is_reported: bool) -> VarianceTerm:
        smoother = self._fit.smoothers[index]
        fit = self._fit.main_effects[index]
        variance = smoother.estimate_variance(
            fit.partial_sums, fit.selected, fit.nominal_weight, self._noise, is_reported
        )
        gradient = np.ascontiguousarray(variance.gradient * self.inflation)
        pair_effects = self._fit.pair_effects
        smoothers = self._fit.smoothers.values()
        has_uncertain_pairs = any(other.is_estimated for other in smoothers)

        def compute_influence(rows: RowSelection) -> np.ndarray:
            cells = smoother.cells[rows]
            influence = gradient.take(cells, axis=0)
            influence *= self._fit.residuals[rows]
            # A row also counts in each marginal distribution that is estimated from the rows. That
            # of another input moves this effect through their interaction.
            if smoother.is_estimated:
                influence += variance.effect[cells] ** 2 - variance.value
            if pair_effects is not None and has_uncertain_pairs:
                influence += 2 * variance.effect[cells] * pair_effects.values[rows, None]
            return _apply_row_weights(self.design, rows, influence)

        tail_error = smoother.bound_tail_error(variance.effect.T)
        extrapolation_bound = tail_error + self._bound_open_correlations(index)
        return VarianceTerm(
            variance.value, variance.bias_bound, compute_influence, extrapolation_bound
        )

    def _estimate_pair_variance(
        self, component: PairComponent | PairEffects, support: IndexSet
    ) -> VarianceTerm:
        """Estimate the variance of one pair `component`, or of all, on the columns `support`."""
        design = self.design
        values = component.evaluate_rows(slice(None))
        influence = 2 * values * self._fit.residuals
        correction = np.average(influence, axis=0, weights=design.weights)
        noise_bias = component.dof / design.row_count * self._noise.sum(axis=0)
        influence *= self.inflation
        if any(self._fit.smoothers[index].is_estimated for index in support):
            influence += values**2 - component.variance
        return VarianceTerm(
            value=component.variance + correction - noise_bias,
            bias_bound=np.array([component.bias_bound]),
            compute_influence=lambda rows: _apply_row_weights(design, rows, influence[rows]),
        )

    def _estimate_covariance(self, columns: Sequence[int]) -> VarianceTerm:
        """Estimate twice the sum of the covariances of the main effects of dependent `columns`."""
        design = self.design
        total = np.zeros(self._fit.residuals.shape)
        cross_products = np.zeros(total.shape)
        for index in columns:
            effect = self._evaluate_components([(index,)], slice(None))
            cross_products += 2 * effect * total
            total += effect
        value = np.average(cross_products, axis=0, weights=design.weights)
        return VarianceTerm(
            value=value,
            bias_bound=np.zeros(value.size),
            compute_influence=lambda rows: _apply_row_weights(
                design, rows, cross_products[rows] - value
            ),
        )

    def _evaluate_components(self, supports: Sequence[IndexSet], rows: RowSelection) -> np.ndarray:
        """Return the sum of the centered components on `supports`, as (rows, outputs)."""
        total = np.zeros(self._fit.residuals[rows].shape)
        for support in supports:
            if len(support) > 1:
                total += self._pair_components[support].evaluate_rows(rows)
                continue
            smoother = self._fit.smoothers[support[0]]
            values = self._fit.main_effects[support[0]].values
            total += (values.T - values @ smoother.mass)[smoother.cells[rows]]
        return total

    def _estimate_intraclass_correlation(self) -> np.ndarray:
        """Return the fraction of the residual variance that clusters share, as (outputs,)."""
        weights = self.design.weights
        correlation = np.zeros(self._mean_square.size)
        for labels in self.design.clusterings:
            row_weights = np.ones(labels.size) if weights is None else weights
            sums = build_group_sum_matrix(labels, row_weights) @ self._fit.residuals
            cross_products = (sums**2).sum(axis=0) - row_weights**2 @ self._fit.residuals**2
            pair_weight = (np.bincount(labels, row_weights) ** 2).sum() - row_weights @ row_weights
            estimate = cross_products / (pair_weight * self._mean_square + 1e-300)
            correlation = np.maximum(correlation, np.minimum(estimate, 1))
        return correlation


def _apply_row_weights(design: Design, rows: RowSelection, values: np.ndarray) -> np.ndarray:
    """Multiply `values`, of shape (rows, outputs), by the weights of `rows`."""
    return values if design.weights is None else values * design.weights[rows, None]
