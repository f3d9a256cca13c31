"""Perturbations of a surrogate that the rows cannot detect, but that change an estimand.

They are near 0 on the rows, and not where the input distribution has mass without rows. Adding
each with both signs gives the replicates from which the bias bounds are taken.

One heuristic sets their size: the next term of a series may be as large as the last one that was
observed. Outside the range of an input, that is the surrogate's own second difference. Between the
levels of a design, and for interactions that it does not identify, it is the surrogate's variance
at the next lower polynomial degree. See "Bias bounds" in docs/method.md.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.inference.aliasing import MAX_ALIASED_INPUTS, MAX_ALIASED_PAIRS, PairErrors
from salib_kernel.surrogates.basis import Basis
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.functions import (
    BasisCache,
    BasisExpansion,
    BlackBoxFunction,
    Evaluator,
    FunctionBatch,
)
from salib_kernel.surrogates.inputs import SurrogateInput, get_input_values
from salib_kernel.tolerances import NEGLIGIBLE_VARIANCE_FRACTION

# The multiplier of the second difference, which understates an effect whose curvature grows.
TAIL_MULTIPLIER = 2.0
# The multiplier of the standard deviation at the next lower degree. It allows an unidentified
# interaction to be the largest effect.
GAP_MULTIPLIER = 2.0
# An index is least where a perturbation cancels a fitted term that it is aliased with. The smaller
# amplitudes are therefore tried too, while there are at most `MAX_ALIASED_PAIRS` functions.
PAIR_AMPLITUDES = (1.0, 0.5, 0.25)
# As a fraction of the range of the rows. No effect curves appreciably over a shorter distance.
MIN_EXTRAPOLATION_DISTANCE = 0.005
# The limit on the inputs that are perturbed by their second difference. The largest are kept.
MAX_TAIL_PERTURBATIONS = 16

# The total degrees of the probe polynomials.
PROBE_DEGREES = np.arange(2, 7)
# The limit on the rows on which the probes are interpolated.
MAX_INTERPOLATION_ROWS = 600
# The points from which the variance of an interpolation error is estimated.
PROBE_POINT_COUNT = 1024
# The kernel's weight falls by about this factor with each degree, so interpolants prefer low ones.
KERNEL_DECAY = 0.03
# The arithmetic operations for one entry of the kernel matrix.
KERNEL_COST = 20
# The rows determine a probe whose interpolation error has a smaller variance.
MIN_PROBE_ERROR_VARIANCE = 1e-3
# Cross-validation detects a gap if the error variance under the distribution is at most this many
# times the leave-one-out MSE.
MAX_DETECTED_ERROR_RATIO = 3.0


class _TailPerturbation(NamedTuple):
    """A change to the main effect of one input.

    Attributes
    ----------
    variance_change
        A bound on the change in the effect's mean square, for the output where it is largest.
    input_index
        The input.
    coefficients
        Shape (1 + basis functions, outputs). Those of the constant, and then of the input's basis.
    """

    variance_change: float
    input_index: int
    coefficients: np.ndarray


def compute_second_difference(
    function: Callable[[Sequence[np.ndarray]], np.ndarray],
    columns: Sequence[np.ndarray],
    boundary: Sequence[np.ndarray],
) -> np.ndarray:
    """Return f(b) - 2 f(b - d) + f(b - 2 d), where d = x - b.

    It measures the curvature inside the boundary, with the step by which x lies outside it.

    Parameters
    ----------
    function
        The function f of a list of columns.
    columns, boundary
        The points x and b, each as one array of shape (points,) for each input.
    """

    def evaluate_inward(step_count: int) -> np.ndarray:
        return function([b + step_count * (b - x) for x, b in zip(columns, boundary, strict=True)])

    return evaluate_inward(0) - 2 * evaluate_inward(1) + evaluate_inward(2)


def build_tail_perturbations(
    training: TrainingData, distribution: JointDistribution, expansion: BasisExpansion
) -> list[FunctionBatch]:
    """Perturb each main effect where its input's distribution extends past the range of the rows.

    Parameters
    ----------
    training
        The rows.
    distribution
        The target distribution. Categorical inputs and those of empirical blocks are not perturbed.
    expansion
        The surrogate of each output.

    Returns
    -------
    list of FunctionBatch
        At most one batch for each input, with one function for each output.
    """
    terms = expansion.terms
    perturbations = []
    candidates = []
    for input_index in expansion.input_indices:
        surrogate_input = training.inputs[input_index]
        marginal = distribution.get_marginal(input_index)
        if surrogate_input.kind == "categorical" or marginal is None:
            continue
        value_range = surrogate_input.column.value_range
        boundary = marginal.nodes.clip(*value_range)
        max_distance = np.abs(boundary - marginal.nodes).max()
        if max_distance <= MIN_EXTRAPOLATION_DISTANCE * np.ptp(boundary):
            continue

        basis = surrogate_input.basis
        main_effect = basis.combine_functions(
            terms.get_main_effect_coefficients(input_index, expansion.coefficients)
        )
        observed_level_count = np.count_nonzero(surrogate_input.column.counts)
        if surrogate_input.kind == "discrete" and observed_level_count == 2:
            parabola = _build_parabola(input_index, marginal.nodes, value_range, main_effect)
            perturbations.append(FunctionBatch.from_black_box(parabola, terms))
            continue
        is_outside = boundary != marginal.nodes
        candidate = _project_second_difference(
            input_index,
            basis,
            main_effect,
            nodes=marginal.nodes[is_outside],
            mass=marginal.mass[is_outside],
            boundary=boundary[is_outside],
        )
        if candidate.variance_change > NEGLIGIBLE_VARIANCE_FRACTION:
            candidates.append(candidate)

    candidates.sort(key=lambda entry: (entry.variance_change, entry.input_index), reverse=True)
    for candidate in candidates[:MAX_TAIL_PERTURBATIONS]:
        main_effect_terms = _build_main_effect_terms(terms, candidate.input_index)
        change = BasisExpansion(main_effect_terms, candidate.coefficients)
        perturbations.append(FunctionBatch(change))
    return perturbations


def _project_second_difference(
    input_index: int,
    basis: Basis,
    main_effect: Basis,
    *,
    nodes: np.ndarray,
    mass: np.ndarray,
    boundary: np.ndarray,
) -> _TailPerturbation:
    """Project the perturbation c of the main effect g on the constant and the input's `basis`.

    Inside the range of the rows c is 0, and outside it is a multiple of the second difference of g.
    Its size is E|(g + c)**2 - g**2|.

    Parameters
    ----------
    input_index, basis, main_effect
        The input, its orthonormal basis, and g for each output.
    nodes, mass, boundary
        Shape (nodes,). The nodes of the marginal distribution that lie outside the range, their
        probabilities, and the nearest end of the range.
    """
    change = TAIL_MULTIPLIER * compute_second_difference(
        lambda columns: main_effect(columns[0]), [nodes], [boundary]
    )
    variance_changes = np.abs(change * (2 * main_effect(nodes) + change)) @ mass
    basis_values = np.vstack([np.ones(nodes.size), basis(nodes)])
    coefficients = (basis_values * mass) @ change.T
    return _TailPerturbation(variance_changes.max(), input_index, coefficients)


def _build_main_effect_terms(terms: TermSet, input_index: int) -> TermSet:
    """Return the constant and all main-effect terms of one input, on the bases of `terms`."""
    univariate = terms.univariate
    factors = univariate.main_effect_terms[univariate.input_index[1:] == input_index]
    return replace(terms, factors=np.vstack([terms.factors[:1], factors]))


def _build_parabola(
    input_index: int, nodes: np.ndarray, levels: tuple[float, float], main_effect: Basis
) -> BlackBoxFunction:
    """Build the perturbation for a discrete input that was observed at only two `levels`.

    Two levels show no curvature, so the last observed term is the slope. With t = 0 and t = 1 at
    the levels, the perturbation is a multiple of Newton's quadratic term t (t - 1) / 2, times the
    difference in `main_effect` between them. It is tabulated at `nodes`.
    """
    t = (nodes - levels[0]) / np.ptp(levels)
    first_differences = np.diff(main_effect(np.array(levels)))[:, 0]
    parabola = Basis(nodes, TAIL_MULTIPLIER * np.outer(t * (t - 1) / 2, first_differences))

    def evaluate_parabola(columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        return cache(parabola, columns[input_index])

    return BlackBoxFunction(
        evaluate_parabola, first_differences.size, frozenset([input_index]), cost=1
    )


def build_gap_perturbations(
    training: TrainingData,
    distribution: JointDistribution,
    expansion: BasisExpansion,
    cv_mse: np.ndarray,
) -> list[FunctionBatch]:
    """Build polynomials that vanish on the rows, but not between them.

    Probe polynomials are interpolated on the rows. An interpolation error e is 0 there, so adding
    it to the surrogate changes no residual. The fraction of it that cross-validation cannot detect
    is

        u = max(0, 1 - `MAX_DETECTED_ERROR_RATIO` * leave-one-out MSE / Var e),

    with the variance taken under `distribution`. For each family of probes, the error of the lowest
    degree k with u > 0 is rescaled to a variance that is a fixed multiple of u (V + `cv_mse`).
    Here V is the variance of the terms of degree k - 1 in `expansion`.

    Parameters
    ----------
    training
        The rows.
    distribution
        The target distribution.
    expansion
        The surrogate of each output.
    cv_mse
        Shape (outputs,). Its cross-validated mean squared error.

    Returns
    -------
    list of FunctionBatch
        Those of `build_pair_perturbations`, and at most two batches for each input. Each has one
        function for each output.
    """
    probe_errors = _ProbeErrors.fit(training)
    error_variances = _compute_variances(probe_errors, distribution)
    undetected_fractions = _compute_undetected_fractions(probe_errors.loo_mse, error_variances)
    lower_degree_variances = _sum_variances_by_degree(expansion, PROBE_DEGREES - 1) + cv_mse

    probe_count = error_variances.size
    black_box = BlackBoxFunction(
        probe_errors,
        probe_count,
        frozenset(distribution.input_indices),
        cost=KERNEL_COST * len(probe_errors.row_scores),
    )
    perturbations = build_pair_perturbations(training, distribution, expansion, cv_mse)
    for family in np.arange(probe_count).reshape(PROBE_DEGREES.size, -1).T:
        undetected_degrees = np.flatnonzero(undetected_fractions[family])
        if not undetected_degrees.size:
            continue
        degree_index = undetected_degrees[0]
        probe = family[degree_index]
        variances = (
            GAP_MULTIPLIER**2 * lower_degree_variances[degree_index] * undetected_fractions[probe]
        )
        if variances.max() > NEGLIGIBLE_VARIANCE_FRACTION:
            weights = np.zeros((variances.size, probe_count))
            weights[:, probe] = np.sqrt(variances / error_variances[probe])
            all_errors = FunctionBatch.from_black_box(black_box, expansion.terms)
            perturbations.append(all_errors.combine_linearly(weights))
    return perturbations


def build_pair_perturbations(
    training: TrainingData,
    distribution: JointDistribution,
    expansion: BasisExpansion,
    cv_mse: np.ndarray,
) -> list[FunctionBatch]:
    """Build batches for each two-factor interaction that the rows do not identify.

    It is the function g_p of `inference.aliasing`, times `GAP_MULTIPLIER` and the square root of
    the undetected fraction u. Its V is the variance of `expansion` plus `cv_mse`. See
    `build_gap_perturbations` for u and for the parameters.
    """
    if not 2 <= len(training.inputs) <= MAX_ALIASED_INPUTS:
        return []
    prior_variances = np.sum(expansion.coefficients[1:] ** 2, axis=0) + cv_mse + 1e-300
    columns = get_input_values(training.inputs, training.train_indices[:MAX_INTERPOLATION_ROWS])
    if training.clusters is not None:  # cross-validation then leaves replicates out together
        columns = list(np.unique(columns, axis=1))
    errors = PairErrors.fit(training.inputs, columns, np.max(cv_mse / prior_variances))
    variances = _compute_variances(errors, distribution)
    undetected_fractions = _compute_undetected_fractions(errors.loo_mse, variances)
    pairs = errors.select_largest(undetected_fractions * variances)

    errors = PairErrors(errors.inputs, errors.coefficients[pairs], errors.loo_mse[pairs])
    black_box = BlackBoxFunction(
        errors, pairs.size, frozenset(distribution.input_indices), cost=errors.coefficients.size / 8
    )
    all_errors = FunctionBatch.from_black_box(black_box, expansion.terms)
    amplitudes = PAIR_AMPLITUDES[: MAX_ALIASED_PAIRS // max(pairs.size, 1)]
    return [
        all_errors.combine_linearly(np.outer(np.sqrt(prior_variances), amplitude * weights))
        for amplitude in amplitudes
        for weights in np.diag(GAP_MULTIPLIER * np.sqrt(undetected_fractions[pairs]))
    ]


def _compute_variances(functions: Evaluator, distribution: JointDistribution) -> np.ndarray:
    """Return the variance of each of `functions` under `distribution`."""
    uniform_samples = next(iter_sobol_points(len(distribution.input_indices), PROBE_POINT_COUNT))
    columns = distribution.transform_uniform(uniform_samples).columns
    return np.var(functions(columns, BasisCache()), axis=1)


def _compute_undetected_fractions(loo_mse: np.ndarray, error_variances: np.ndarray) -> np.ndarray:
    """Return the fraction u of each of `error_variances` that cross-validation cannot detect."""
    detected_fractions = MAX_DETECTED_ERROR_RATIO * loo_mse / (error_variances + 1e-300)
    return (1 - detected_fractions).clip(min=0) * (error_variances > MIN_PROBE_ERROR_VARIANCE)


def _sum_variances_by_degree(expansion: BasisExpansion, degrees: np.ndarray) -> np.ndarray:
    """Return the variance of the terms of each total degree, with shape (degrees, outputs).

    A categorical factor has degree 1.
    """
    univariate = expansion.terms.univariate
    factor_degrees = np.where(univariate.kind == "categorical", 1, univariate.degree)
    term_degrees = factor_degrees[expansion.terms.factors].sum(axis=1)
    has_degree = term_degrees == degrees[:, None]
    return has_degree @ expansion.coefficients**2


@dataclass(frozen=True, eq=False)
class _ProbeErrors:
    """Each probe polynomial p minus its kernel interpolant: e(x) = p(x) - p(rows) K^+ k(rows, x).

    Attributes
    ----------
    inputs
        The inputs, whose distributions define the rank scores.
    row_scores
        Shape (rows, inputs). The rank scores of the distinct rows that are interpolated.
    dual_coefficients
        Shape (probes, rows). The product p(rows) K^+, with the pseudoinverse of the kernel matrix.
    loo_mse
        Shape (probes,). The leave-one-out mean squared error of each interpolant.
    """

    inputs: Sequence[SurrogateInput]
    row_scores: np.ndarray
    dual_coefficients: np.ndarray
    loo_mse: np.ndarray

    @classmethod
    def fit(cls, training: TrainingData) -> Self:
        """Interpolate the probes on the first training rows."""
        inputs = training.inputs
        columns = get_input_values(inputs, training.train_indices[:MAX_INTERPOLATION_ROWS])
        scores = _compute_rank_scores(inputs, columns)
        _, first_occurrences = np.unique(scores, axis=0, return_index=True)
        row_scores = scores[np.sort(first_occurrences)]

        inverse_kernel = linalg.pinvh(_evaluate_kernel(row_scores, row_scores), rtol=1e-14)
        dual_coefficients = _evaluate_probes(row_scores) @ inverse_kernel
        # The closed form of the leave-one-out residuals of a kernel interpolant.
        loo_residuals = dual_coefficients / inverse_kernel.diagonal()
        return cls(inputs, row_scores, dual_coefficients, np.mean(loo_residuals**2, axis=1))

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the errors e, with shape (probes, points)."""
        scores = _compute_rank_scores(self.inputs, columns)
        interpolants = self.dual_coefficients @ _evaluate_kernel(self.row_scores, scores)
        return _evaluate_probes(scores) - interpolants


def _compute_rank_scores(
    inputs: Sequence[SurrogateInput], columns: Sequence[np.ndarray]
) -> np.ndarray:
    """Return ranks, scaled to a uniform's mean 0 and variance 1, with shape (points, inputs)."""
    # A simulator appends a column for its noise, which is ignored.
    ranks = [
        surrogate_input.distribution.compute_ranks(column)
        for surrogate_input, column in zip(inputs, columns, strict=False)
    ]
    return (np.transpose(ranks) - 0.5) * np.sqrt(12)


def _evaluate_kernel(scores_a: np.ndarray, scores_b: np.ndarray) -> np.ndarray:
    """Return the polynomial kernel of the highest probe degree, as (points a, points b)."""
    scale = KERNEL_DECAY / scores_a.shape[1]
    return (1 + (scale * scores_a) @ scores_b.T) ** PROBE_DEGREES[-1]


def _evaluate_probes(scores: np.ndarray) -> np.ndarray:
    """Evaluate two families of polynomials for each input j: z_j**k and z_j * s_j**(k - 1).

    Here z are the rank scores, k is the degree, and s_j is a normalized sum, with random signs, of
    the half of the inputs that follow j cyclically. Summing only half of them means that every
    input is also absent from some probes.

    Parameters
    ----------
    scores
        Shape (points, inputs).

    Returns
    -------
    ndarray of shape (degrees * 2 * inputs, points)
    """
    point_count, input_count = scores.shape
    partner_count = input_count // 2
    indices = np.arange(input_count)
    is_partner = (indices - indices[:, None] - 1) % input_count < partner_count
    signs = np.random.default_rng(0).choice([-1, 1], (input_count, input_count))
    partner_sums = np.where(is_partner, signs, 0) @ scores.T / np.sqrt(max(partner_count, 1))
    exponents = PROBE_DEGREES[:, None, None, None] - 1
    probes = np.array([scores.T, partner_sums]) ** exponents * scores.T
    return probes.reshape(-1, point_count)
