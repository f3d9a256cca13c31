"""Fitting a copula to a set of dependent columns, and testing a declared Gaussian copula."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from salib_kernel.data.design import Column
from salib_kernel.data.scores import compute_normal_scores, subsample_rows
from salib_kernel.distributions.bivariate import BivariateCopulaPosterior
from salib_kernel.distributions.correlation import (
    CorrelationPosterior,
    compute_goodness_of_fit_p_value,
)
from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.input_model.goodness_of_fit import compute_mid_ranks

# Significance levels for rejecting a copula. A fitted one is rejected readily, since the empirical
# joint distribution does nearly as well. Rejecting a declared one only causes a caution.
FITTED_COPULA_ALPHA = 0.02
DECLARED_COPULA_ALPHA = 1e-4
# If one value has a larger fraction of the rows, a column's normal scores are not usable.
MAX_POINT_MASS_FOR_COPULA = 0.1
# Limits on the smallest eigenvalue of a correlation matrix. Below that for the normal scores, a
# copula would blur what may be an exact constraint. Below that for the values, a linear constraint
# is assumed. The ratio is that of the values' eigenvalue to the scores'.
MIN_SCORE_EIGENVALUE = 0.02
MIN_VALUE_EIGENVALUE = 0.004
MIN_EIGENVALUE_RATIO = 0.75
MAX_FITTING_ROWS = 250_000  # a longer table is subsampled
# A copula that is fitted to estimated ranks is less certain than one fitted to known ranks. This
# factor multiplies its sample size.
ESTIMATED_RANK_EFFICIENCY = 0.7
# The number of draws from which the rank correlations under a declared copula are computed.
SIMULATION_SIZE = 50_000


def fit_copula(
    columns: Sequence[Column], effective_sample_size: float
) -> CorrelationPosterior | BivariateCopulaPosterior | None:
    """Fit a parametric copula: of several families to two columns, Gaussian or Student to more.

    Parameters
    ----------
    columns
        The dependent columns, on rows of equal weight.
    effective_sample_size
        The number of independent draws to which the rows are equivalent.

    Returns
    -------
    CorrelationPosterior, BivariateCopulaPosterior or None
        None if no copula describes the rows: because of ties, too few rows, a nearly exact
        constraint, or a failed goodness-of-fit test.
    """
    column_count = len(columns)
    if not all(has_few_ties(column) for column in columns):
        return None
    if effective_sample_size < 2 * column_count:
        return None
    value_eigenvalue = compute_min_value_eigenvalue(columns)
    if value_eigenvalue < MIN_VALUE_EIGENVALUE:
        return None

    rows = subsample_rows(columns[0].cells.size, MAX_FITTING_ROWS)
    scores = _compute_standardized_scores(columns, rows)
    correlations = np.corrcoef(scores)
    sample_size = min(effective_sample_size, rows.size)
    score_eigenvalue = np.linalg.eigvalsh(correlations)[0]
    # With few rows per column, a small eigenvalue also arises by chance.
    if score_eigenvalue < MIN_SCORE_EIGENVALUE and column_count < sample_size / 20:
        return None
    if column_count == 2:
        return _fit_bivariate_copula(columns, rows, scores, sample_size)

    test_scores = scores[:, subsample_rows(rows.size)]
    test_size = min(sample_size, test_scores.shape[1])
    posterior = CorrelationPosterior(correlations, sample_size)
    posterior = posterior.fit_degrees_of_freedom(test_scores, test_size)
    copula = EllipticalCopula(correlations, posterior.degrees_of_freedom)
    gaussian_scores = copula.remove_tail_dependence(test_scores)
    p_value = compute_goodness_of_fit_p_value(gaussian_scores, correlations, test_size, fitted=True)
    # Under a Gaussian copula, the eigenvalue of the values is at least that of the scores.
    if p_value <= FITTED_COPULA_ALPHA or value_eigenvalue < MIN_EIGENVALUE_RATIO * score_eigenvalue:
        return None
    return replace(posterior, misspecification_probability=FITTED_COPULA_ALPHA / p_value)


def is_sample_of_gaussian_copula(
    columns: Sequence[Column], correlations: np.ndarray, effective_sample_size: float
) -> bool:
    """Test the null hypothesis that the columns have the Gaussian copula with these `correlations`.

    With few ties, this is a smooth test on the normal scores. Otherwise the scores are not
    observed, and the rank correlations are compared with those of a simulated sample.

    Parameters
    ----------
    columns
        The columns, on rows of equal weight.
    correlations
        The declared matrix, of shape (columns, columns).
    effective_sample_size
        The number of independent draws to which the rows are equivalent.

    Returns
    -------
    bool
        True unless the hypothesis is rejected at `DECLARED_COPULA_ALPHA`.
    """
    rows = subsample_rows(columns[0].cells.size)
    sample_size = min(effective_sample_size, rows.size)
    if all(has_few_ties(column) for column in columns):
        scores = _compute_standardized_scores(columns, rows)
        p_value = compute_goodness_of_fit_p_value(scores, correlations, sample_size, fitted=False)
        return p_value > DECLARED_COPULA_ALPHA

    draws = sample_gaussian_copula(columns, correlations, SIMULATION_SIZE)
    simulated_ranks = [
        column.distribution.compute_ranks(values)
        for column, values in zip(columns, draws, strict=True)
    ]
    observed_ranks = [column.distribution.compute_ranks(column.values[rows]) for column in columns]
    max_difference = np.abs(np.corrcoef(observed_ranks) - np.corrcoef(simulated_ranks)).max()
    # The standard error is taken as 1.3 / sqrt(sample_size), with a Bonferroni correction.
    z_score = max_difference * np.sqrt(sample_size) / 1.3
    return bool(len(columns) ** 2 * special.ndtr(-z_score) > DECLARED_COPULA_ALPHA)


def sample_gaussian_copula(
    columns: Sequence[Column], correlations: np.ndarray, point_count: int
) -> list[np.ndarray]:
    """Draw `point_count` values of each column, with the Gaussian copula of `correlations`."""
    marginals = [column.distribution for column in columns]
    block = EllipticalCopula(correlations).build_block(tuple(range(len(columns))), marginals)
    uniform_samples = np.random.default_rng(0).random((len(columns), point_count))
    return block.transform_uniform(uniform_samples).columns


def has_few_ties(column: Column) -> bool:
    """Return whether `column` is ordered and has no point mass too large for a copula."""
    return (
        column.kind != "categorical"
        and column.counts.max() < MAX_POINT_MASS_FOR_COPULA * column.cells.size
    )


def compute_min_value_eigenvalue(columns: Sequence[Column]) -> float:
    """Return the smallest eigenvalue of the values' correlation matrix: 0 if they are collinear."""
    rows = subsample_rows(columns[0].cells.size)
    scaled_values = np.array(
        [column.values[rows] / np.abs(column.values[rows]).max() for column in columns]
    )
    return float(np.linalg.eigvalsh(np.corrcoef(scaled_values))[0])


def _compute_standardized_scores(columns: Sequence[Column], rows: np.ndarray) -> np.ndarray:
    """Return the (columns, rows) normal scores, with mean 0 and variance 1 on these `rows`."""
    scores = np.array([compute_normal_scores(column, rows) for column in columns])
    return (scores - scores.mean(axis=1, keepdims=True)) / scores.std(axis=1, keepdims=True)


def _fit_bivariate_copula(
    columns: Sequence[Column], rows: np.ndarray, scores: np.ndarray, sample_size: float
) -> BivariateCopulaPosterior | None:
    """Fit a copula to the pseudo-observations of two columns with the (2, rows) normal `scores`.

    A column's pseudo-observations are its ranks under its marginal distribution if it is a sample
    of that distribution, and otherwise its sample ranks.
    """
    ranks = []
    for column, column_scores in zip(columns, scores, strict=True):
        if column.matches_distribution:
            ranks.append(compute_mid_ranks(column.mass)[column.cells[rows]])
        else:
            ranks.append(special.ndtr(column_scores))
    has_known_ranks = all(column.is_declared and column.matches_distribution for column in columns)
    if not has_known_ranks:
        sample_size *= ESTIMATED_RANK_EFFICIENCY
    return BivariateCopulaPosterior.fit(ranks[0], ranks[1], sample_size)
