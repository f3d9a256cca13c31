r"""Greedy selection of the terms of an expansion.

The search starts from the main effects with the largest prior variances. Each round then

1. estimates the coefficient z and its sampling variance v, without shrinkage, for each fitted term
   and for each candidate (the main effects, and the neighbors of the strongest terms);
2. refits the model of the prior variances :math:`\tau` to these estimates (see `prior`);
3. keeps the terms with the largest signal-to-noise ratio :math:`\tau / v`;
4. refits the ridge regression on them, and estimates the noise variance from its residuals.

Halfway, each input's basis for interactions is rotated to the fitted shapes (see `relearning`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from salib_kernel.runtime import raise_if_cancelled
from salib_kernel.surrogates.basis import Basis
from salib_kernel.surrogates.expansion.candidates import (
    MAX_COLLINEAR_FRACTION,
    FunctionValues,
    compute_heteroscedasticity_factors,
    compute_variance_inflation,
    find_largest,
    score_neighbors,
)
from salib_kernel.surrogates.expansion.prior import TermVariancePrior
from salib_kernel.surrogates.expansion.relearning import learn_basis_rotation
from salib_kernel.surrogates.expansion.ridge import BayesianRidge
from salib_kernel.surrogates.expansion.terms import (
    UnivariateFunctions,
    find_unaliased_terms,
    is_interaction,
    pad_multi_indices,
    prepend_constant,
)

# The noise variance that the first fit assumes, for a standardized output.
INITIAL_NOISE_VARIANCE = 0.3
# Below this noise variance a fit counts as exact, and the search stops.
EXACT_FIT_MSE = 1e-8
# The limits on the number of rounds, before and after the bases are rotated.
MAX_ROUNDS_BEFORE_ROTATION = 4
MAX_ROUNDS_AFTER_ROTATION = 3
# The rounds also stop when one leaves more than this fraction of the noise variance.
STALLED_NOISE_RATIO = 0.96
# With fewer rows that rule is not applied, since a term may take several rounds to emerge.
MIN_ROWS_FOR_EARLY_STOPPING = 600
# The search has diverged if its last noise variance is this many times the lowest that it reached.
MAX_NOISE_RATIO = 2.0

# The limits on the number of terms, since the cost of a fit is cubic in it. One more term for each
# input is allowed beyond `MAX_TERMS`, and up to `MAX_NOMINAL_TERMS` more for nominal functions:
# an intercept and a slope for each level.
MAX_TERMS = 400
MAX_NOMINAL_TERMS = 1024
MAX_TERMS_PER_ROW = 1.2
# The number of terms that the prior is fitted to. The others are too weak to inform it.
MAX_POOL_SIZE = 2000
# A term with a lower ratio tau / v would be shrunk to under about this fraction, and is dropped.
MIN_SIGNAL_TO_NOISE = 0.05
# A term with a larger squared z-score is considered whatever its prior variance.
MIN_DECISIVE_SQUARED_Z = 30.0
# The inputs count as collinear if this variance inflation factor is common among the candidates.
MIN_COLLINEAR_INFLATION = 30.0

# Choosing the best of thousands of candidates causes selection bias. So after the rotation, when
# the real terms have been found, the prior is fitted with sampling variances that are larger by
# these factors, if the noise variance exceeds `MIN_PENALIZED_NOISE_VARIANCE`.
MAIN_EFFECT_SELECTION_PENALTY = 1.3
INTERACTION_SELECTION_PENALTY = 2.2
MIN_PENALIZED_NOISE_VARIANCE = 0.005


@dataclass(frozen=True, eq=False)
class TermSelection:
    """A set of terms and its fit.

    Attributes
    ----------
    univariate
        The functions that the terms are products of.
    rotations
        For each input, the orthogonal matrix that gives its basis in interactions.
    terms
        Shape (terms, MAX_FACTORS), without the constant.
    ridge
        The regression on the constant and `terms`.
    design_effect
        The number of rows that carry the information of one independent row.
    noise_variance
        The estimated noise variance, multiplied by `design_effect`.
    """

    univariate: UnivariateFunctions
    rotations: list[np.ndarray]
    terms: np.ndarray
    ridge: BayesianRidge
    design_effect: float
    noise_variance: float


class _TermPool(NamedTuple):
    """The fitted terms and then the candidates, each with its z**2 and v."""

    terms: np.ndarray
    squared_estimates: np.ndarray
    sampling_variances: np.ndarray

    def select_terms(self, indices: np.ndarray) -> _TermPool:
        return _TermPool(
            self.terms[indices], self.squared_estimates[indices], self.sampling_variances[indices]
        )


class TermSearch:
    """The mutable state of one search.

    Parameters
    ----------
    bases, kinds
        The basis and the kind of each input.
    columns
        For each input, its values, of shape (rows,).
    y
        Shape (rows, outputs). The standardized outputs, which share their terms and their prior.
    clusters
        Shape (rows,). The cluster of each row, or None if the rows are independent.
    min_noise_variance
        A floor on the estimated noise variance.

    Attributes
    ----------
    terms, ridge, design_effect, noise_variance
        The current fit, as in `TermSelection`.
    coefficients
        Shape (terms, outputs). Its posterior mean, without the intercept.
    residuals
        Shape (rows, outputs). Its in-sample residuals.
    is_collinear
        Whether some round found many candidates in the span of the fitted terms.
    """

    def __init__(
        self,
        bases: Sequence[Basis],
        kinds: Sequence[str],
        columns: Sequence[np.ndarray],
        y: np.ndarray,
        clusters: np.ndarray | None,
        min_noise_variance: float,
    ) -> None:
        self.y = y
        self.row_count = len(y)
        self.clusters = clusters
        self.min_noise_variance = min_noise_variance
        self.univariate = UnivariateFunctions([basis.size for basis in bases], kinds)
        self.nominal_term_count = min(2 * int(self.univariate.is_nominal.sum()), MAX_NOMINAL_TERMS)
        self.max_term_count = min(
            MAX_TERMS + self.nominal_term_count + self.univariate.input_count,
            int(MAX_TERMS_PER_ROW * self.row_count),
        )

        values_by_input = [basis(x) for basis, x in zip(bases, columns, strict=True)]
        values = np.vstack([np.ones(self.row_count), *values_by_input])
        self.values = FunctionValues(self.univariate, unrotated=values, rotated=values)
        self.main_effect_squared_norms = np.einsum("ij,ij->i", values[1:], values[1:])
        self.rotations = [np.eye(basis.size) for basis in bases]

        self.prior = TermVariancePrior(self.univariate)
        self.design_effect = 1.0 if clusters is None else self.row_count / np.unique(clusters).size
        self.noise_variance = INITIAL_NOISE_VARIANCE * self.design_effect
        self.is_collinear = False

    def fit_exact_quadratic(self) -> TermSelection | None:
        """Return the second-order polynomial if it fits exactly, and otherwise None.

        A response-surface design is made for this model. The greedy search can miss it there,
        because it assumes that the candidates are nearly orthogonal on the rows.
        """
        univariate = self.univariate
        main_effects = univariate.main_effect_terms[univariate.degree[1:] <= 2]
        descending_linear_functions = univariate.offsets[:-1][::-1]
        pairs = np.array(list(combinations(descending_linear_functions, 2)), np.intp)
        terms = np.vstack([main_effects, pad_multi_indices(pairs.reshape(-1, 2))])
        if len(terms) >= min(self.max_term_count, self.row_count / self.design_effect - 2):
            return None

        previous_noise_variance = self.noise_variance
        previous_design_effect = self.design_effect
        self.noise_variance = EXACT_FIT_MSE
        self._fit_terms(terms, self.prior.predict_variances(terms), np.arange(len(terms)))
        if self.noise_variance >= EXACT_FIT_MSE:
            self.noise_variance = previous_noise_variance
            self.design_effect = previous_design_effect
            return None
        mean_squares = (self.coefficients**2).mean(axis=1)
        self._fit_terms(self.terms, mean_squares, np.flatnonzero(mean_squares > EXACT_FIT_MSE))
        return self._get_selection()

    def select_terms(self) -> TermSelection:
        """Run the search. Return its last fit or, if it diverged, the one with the least noise."""
        self._fit_initial_terms()
        history = [self._get_selection()]
        history += self._run_rounds(MAX_ROUNDS_BEFORE_ROTATION, penalize_selection=False)
        is_parsimonious = 2 * self.ridge.degrees_of_freedom * self.design_effect < self.row_count
        if self.noise_variance < EXACT_FIT_MSE and is_parsimonious:
            return history[-1]
        self._rotate_bases()
        history.append(self._get_selection())
        history += self._run_rounds(MAX_ROUNDS_AFTER_ROTATION, penalize_selection=True)

        last = history[-1]
        best = min(history, key=lambda selection: selection.noise_variance)
        max_ratio = MAX_NOISE_RATIO
        if self.is_collinear:
            # Terms that can substitute for each other all appear weak, and are dropped together.
            # So tolerate only an increase of the order of the best fit's optimism.
            tolerance = 3 * best.ridge.degrees_of_freedom * best.design_effect / self.row_count
            max_ratio = min(max_ratio, 1 + tolerance)
        return last if last.noise_variance < max_ratio * best.noise_variance else best

    def _get_selection(self) -> TermSelection:
        return TermSelection(
            self.univariate,
            list(self.rotations),
            self.terms,
            self.ridge,
            self.design_effect,
            self.noise_variance,
        )

    def _fit_initial_terms(self) -> None:
        """Fit the likeliest main effects: up to 8 per input, and 1 per 3 independent rows."""
        main_effects = self.univariate.main_effect_terms
        tau = self.prior.predict_variances(main_effects)
        term_count = min(
            self.max_term_count,
            int(self.row_count / self.design_effect / 3) + 1,
            8 * self.univariate.input_count,
        )
        self._fit_terms(main_effects, tau, np.argsort(-tau, kind="stable")[:term_count])

    def _fit_terms(self, pool: np.ndarray, tau: np.ndarray, selected: np.ndarray) -> None:
        """Make the regression on ``pool[selected]``, with the prior ``tau[selected]``, current."""
        self.terms = pool[selected]
        features = self.values.evaluate_terms(prepend_constant(self.terms))
        gram = features @ features.T
        is_unaliased = find_unaliased_terms(gram, self.terms)
        if not is_unaliased.all():
            self.terms = self.terms[is_unaliased[1:]]
            selected = selected[is_unaliased[1:]]
            features = features[is_unaliased]
            gram = gram[np.ix_(is_unaliased, is_unaliased)]

        # Solve a second time if the estimated noise variance is not within a factor of 2 of the
        # assumed one.
        for _ in range(2):
            self.ridge = BayesianRidge.fit(features, gram, tau[selected], self.noise_variance)
            coefficients = self.ridge.solve_coefficients(self.y)
            self.coefficients = coefficients[1:]
            self.residuals = self.y - features.T @ coefficients
            noise = self.ridge.estimate_noise_variance(self.residuals, self.clusters)
            self.noise_variance, self.design_effect = noise.pool_outputs(self.min_noise_variance)
            if abs(np.log(self.noise_variance / self.ridge.noise_variance)) < np.log(2):
                break

    def _run_rounds(self, max_rounds: int, *, penalize_selection: bool) -> list[TermSelection]:
        """Run at least two rounds and at most `max_rounds`, and return the fit after each."""
        selections = []
        for round_index in range(max_rounds):
            previous_noise_variance = self.noise_variance
            is_noisy = self.noise_variance > MIN_PENALIZED_NOISE_VARIANCE
            self._run_round(penalize_selection=penalize_selection and is_noisy)
            selections.append(self._get_selection())
            has_stalled = (
                self.row_count >= MIN_ROWS_FOR_EARLY_STOPPING
                and self.noise_variance > STALLED_NOISE_RATIO * previous_noise_variance
            )
            if round_index > 0 and (has_stalled or self.noise_variance < EXACT_FIT_MSE):
                break
        return selections

    def _run_round(self, *, penalize_selection: bool) -> None:
        """Carry out steps 1 to 4 of the module's docstring."""
        raise_if_cancelled()
        fitted_count = len(self.terms)
        pool = self._screen_pool(self._estimate_coefficients())
        self._correct_for_collinearity(pool)

        penalized_variances = pool.sampling_variances
        if penalize_selection:
            penalized_variances = penalized_variances * self._compute_penalties(pool.terms)
        tau = self.prior.update(pool.terms, pool.squared_estimates, penalized_variances)

        signal_to_noise = tau / pool.sampling_variances
        # Collinear candidates must not displace the terms that carry the fit, so those are ranked
        # by the squared z-score that they would have in an orthonormal design, if it is larger.
        squared_z = (self.coefficients**2).mean(axis=1) * self.row_count / self.noise_variance
        fitted_ratios = signal_to_noise[:fitted_count]
        signal_to_noise[:fitted_count] = np.where(
            squared_z > MIN_DECISIVE_SQUARED_Z, np.maximum(fitted_ratios, squared_z), fitted_ratios
        )
        # The number of terms can little more than double in one round.
        max_count = min(self.max_term_count, 2 * fitted_count + 40 + self.nominal_term_count)
        self._fit_terms(
            pool.terms, tau, self._select_by_signal_to_noise(signal_to_noise, max_count)
        )

    def _estimate_coefficients(self) -> _TermPool:
        r"""Estimate each coefficient as if that term alone were not shrunk.

        A fitted term with the shrinkage factor :math:`\kappa` has :math:`z = \beta / \kappa` and
        :math:`v = \sigma^2 A_{tt} / \kappa`. A candidate :math:`\phi` has :math:`z = \phi^T r / q`
        and :math:`v = \sigma^2 / q`, for the residuals r. Here :math:`q = (1 - df / n) \|\phi\|^2`
        approximates the part of its squared norm that the fitted terms do not explain, with n the
        effective sample size. Squared estimates are averaged over the outputs.
        """
        shrinkage = self.ridge.shrinkage_factors[1:]
        fitted_squares = (self.coefficients**2).mean(axis=1) / shrinkage**2
        fitted_variances = self.ridge.unscaled_variances[1:] / shrinkage

        neighbors = score_neighbors(self.values, self.terms, self.coefficients, self.residuals)
        main_effect_moments = self.values.unrotated[1:] @ self.residuals
        squared_moments = np.r_[(main_effect_moments**2).mean(axis=1), neighbors.squared_moments]
        squared_norms = np.r_[self.main_effect_squared_norms, neighbors.squared_norms]
        explained_fraction = shrinkage.sum() * self.design_effect / self.row_count
        q = (squared_norms + 1e-9) * max(1 - explained_fraction, 0.05)

        return _TermPool(
            terms=np.vstack([self.terms, self.univariate.main_effect_terms, neighbors.terms]),
            squared_estimates=np.r_[fitted_squares, squared_moments / q**2],
            sampling_variances=self.noise_variance * np.r_[fitted_variances, 1 / q],
        )

    def _screen_pool(self, pool: _TermPool) -> _TermPool:
        """Keep at most `MAX_POOL_SIZE` distinct terms, in their present order.

        The fitted terms and the decisive candidates have priority, and then the largest tau / v.
        """
        priority = self.prior.predict_variances(pool.terms) / pool.sampling_variances
        priority[pool.squared_estimates > MIN_DECISIVE_SQUARED_Z * pool.sampling_variances] = np.inf
        priority[: len(self.terms)] = np.inf
        indices = np.sort(find_largest(priority, 2 * MAX_POOL_SIZE))
        indices = indices[self.univariate.find_distinct_terms(pool.terms[indices])]
        indices = np.sort(indices[find_largest(priority[indices], MAX_POOL_SIZE)])
        return pool.select_terms(indices)

    def _correct_for_collinearity(self, pool: _TermPool) -> None:
        """Replace q by its exact value in the candidates' z and v, in place, if that matters."""
        candidates = slice(len(self.terms), None)
        inflation = compute_variance_inflation(
            self.values,
            self.ridge,
            self.noise_variance,
            pool.terms[candidates],
            pool.sampling_variances[candidates],
        )
        if inflation is None:
            return
        if np.mean(inflation > MIN_COLLINEAR_INFLATION) > MAX_COLLINEAR_FRACTION:
            self.is_collinear = True
        pool.squared_estimates[candidates] *= inflation**2
        pool.sampling_variances[candidates] *= inflation

    def _compute_penalties(self, terms: np.ndarray) -> np.ndarray:
        """Return the factors on v that allow for selection bias and heteroscedastic noise."""
        selection_penalties = np.where(
            is_interaction(terms), INTERACTION_SELECTION_PENALTY, MAIN_EFFECT_SELECTION_PENALTY
        )
        return selection_penalties * compute_heteroscedasticity_factors(
            self.values, self.ridge, self.residuals, terms
        )

    def _rotate_bases(self) -> None:
        """Rotate each fitted input's basis for interactions, and refit."""
        univariate = self.univariate
        unrotated = self.values.unrotated
        rotated = unrotated.copy()
        roughness = univariate.roughness.copy()
        standard_error = np.sqrt(self.noise_variance / self.row_count)
        for input_index in np.unique(univariate.input_index[self.terms[self.terms > 0]]):
            learned = learn_basis_rotation(
                univariate, input_index, self.terms, self.coefficients, standard_error
            )
            functions = univariate.get_function_slice(input_index)
            self.rotations[input_index] = learned.rotation
            roughness[functions] = learned.roughness
            rotated[functions] = learned.rotation.T @ unrotated[functions]
        self.values = replace(self.values, rotated=rotated)
        self.prior.set_rotated_roughness(roughness)

        # The rotation moves most of an interaction into the product of its leading functions.
        interactions = self.terms[is_interaction(self.terms)]
        leading_products = univariate.leading_function[interactions]
        pool = np.vstack([univariate.main_effect_terms, interactions, leading_products])
        pool = pool[univariate.find_distinct_terms(pool)]
        tau = self.prior.predict_variances(pool)
        signal_to_noise = tau * self.row_count / self.noise_variance
        selected = self._select_by_signal_to_noise(signal_to_noise, self.max_term_count)
        self._fit_terms(pool, tau, selected)

    def _select_by_signal_to_noise(self, signal_to_noise: np.ndarray, max_count: int) -> np.ndarray:
        """Return the indices of at most `max_count` terms, by decreasing ratio.

        All must exceed `MIN_SIGNAL_TO_NOISE`. The terms that are allowed for each input, which a
        very wide table may need, must exceed 1 to justify their cost.
        """
        ranked = np.argsort(-signal_to_noise, kind="stable")[:max_count]
        is_affordable = np.arange(ranked.size) < MAX_TERMS + self.nominal_term_count
        thresholds = np.where(is_affordable, MIN_SIGNAL_TO_NOISE, 1)
        return ranked[signal_to_noise[ranked] > thresholds]
