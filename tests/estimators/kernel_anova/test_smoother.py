"""The binned kernel estimate of a closed index, against its O(n^2) definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import salib_kernel as sk
from salib_kernel.data.grid import SmoothingOptions
from salib_kernel.estimators.kernel_anova.smoother import KernelSmoother
from tests.estimators.kernel_anova.helpers import build_design

pytestmark = pytest.mark.filterwarnings("ignore:The listed terms leave")


def estimate_closed_index(design, y, bandwidth):
    """Return the closed index of all columns, with one `bandwidth` for all."""
    options = {column.name: SmoothingOptions(bandwidth=bandwidth) for column in design.columns}
    smoother = KernelSmoother(design, (y - y.mean()) / y.std(), options)
    return smoother.estimate_term([tuple(range(len(design.columns)))]).value


def compute_naive_closed_index(y, kernel_matrix, weights):
    """Return the closed index from the n x n kernel matrix and each row's weight."""
    row_count = len(y)
    y = (y - y.mean()) / y.std()
    leave_one_out_kernel = kernel_matrix * (1 - np.eye(row_count))
    smoother_matrix = leave_one_out_kernel / leave_one_out_kernel.sum(axis=1, keepdims=True)
    fit_variance_ratio = (smoother_matrix**2).sum(axis=1)
    residual_variances = (y - smoother_matrix @ y) ** 2 / (1 + fit_variance_ratio)
    return 1 - (weights @ residual_variances) / (weights @ y**2) * (row_count - 1) / row_count


def compute_naive_integral_weights(kernel_matrix, target_density):
    """Return the target density times Portier and Delyon's weight, in its stable form."""
    row_count = len(kernel_matrix)
    off_diagonal = kernel_matrix[~np.eye(row_count, dtype=bool)].reshape(row_count, row_count - 1)
    density = off_diagonal.mean(axis=1)
    variance = off_diagonal.var(axis=1, ddof=1) / (row_count - 1)
    return target_density * density / (density**2 + variance)


def build_reflected_kernel_matrix(points, bandwidth):
    """Return the Gaussian product kernel between `points`, reflected in the unit cube's faces."""
    images = (points, -points, 2 - points)
    return sum(norm.pdf(points[:, None], image, bandwidth) for image in images).prod(axis=2)


@pytest.mark.parametrize("bandwidth", [0.2, 1.0])
@pytest.mark.parametrize("independent", [False, True])
def test_discrete_index_matches_the_definition(rng, bandwidth, independent):
    x = rng.choice(6, 240, p=[0.19, 0.14, 0.19, 0.14, 0.15, 0.19])
    y = np.sin(x) + rng.normal(0, 0.2 + x / 5)
    kernel_matrix = np.maximum(2**bandwidth - np.abs(x[:, None] - x) ** bandwidth, 0)
    if independent:
        problem = {"bounds": [[0, 5]], "kinds": ["discrete"]}
        # Each level has over 30 rows, so the density needs no smoothing.
        weights = compute_naive_integral_weights((x[:, None] == x).astype(float), 1 / 6)
    else:
        problem = None
        weights = np.ones(240)

    result = estimate_closed_index(build_design(x, problem, independent=independent), y, bandwidth)

    # The only difference is the small shrinkage toward the mean, for rows with no neighbors.
    assert_allclose(result, compute_naive_closed_index(y, kernel_matrix, weights), atol=2e-5)


# The density bandwidth, in cells, is the narrowest candidate that averages 30 rows on each axis.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("row_count", "input_count", "cell_count", "density_bandwidth"),
    [(300, 1, 128, 4), (1000, 1, 256, 2.5), (600, 2, 32, 2.5)],
)
def test_continuous_index_matches_the_definition(
    rng, row_count, input_count, cell_count, density_bandwidth
):
    X = rng.random((row_count, input_count))
    y = np.sin(5 * X.sum(axis=1)) + rng.normal(0, 0.1 + X[:, 0])
    problem = {"bounds": [[0, 1]] * input_count}
    cell_centers = (np.floor(X * cell_count) + 0.5) / cell_count
    density_kernel = build_reflected_kernel_matrix(cell_centers, density_bandwidth / cell_count)
    weights = compute_naive_integral_weights(density_kernel, 1.0)
    regression_kernel = build_reflected_kernel_matrix(cell_centers, 0.06)
    expected = compute_naive_closed_index(y, regression_kernel, weights)
    unweighted = compute_naive_closed_index(y, regression_kernel, np.ones(row_count))

    result = estimate_closed_index(build_design(X, problem, law="declared"), y, 0.06)

    assert_allclose(result, expected, atol=2e-5)
    assert abs(result - unweighted) > 2e-4


def test_integral_weights_correct_an_unbalanced_sample(rng):
    """Equal weights would give the variance of the levels in the sample, and not under P."""
    levels = np.repeat(np.arange(4), [1080, 920, 920, 1080])
    X = np.c_[levels, rng.random(4000)]
    y = X[:, 0] + 15**0.5 * X[:, 1]
    problem = {"names": ["k", "u"], "bounds": [[0, 3], [0, 1]], "kinds": {"k": "discrete"}}

    declared = sk.sobol(X, y, problem, method="direct", law="declared")
    empirical = sk.sobol(X, y, problem, method="direct", law="sample")

    expected_difference = levels.var() / (levels.var() + 1.25) - 0.5
    assert_allclose(empirical.S[0] - declared.S[0], expected_difference, atol=0.004)


def test_interval_covers_an_effect_that_a_fixed_bandwidth_smooths_away(X):
    result = sk.sobol(X, np.sin(9 * X[:, 0]), method="direct", bandwidth=0.5, max_order=1)

    assert result.S[0] < 0.2
    assert result.S_high[0] > 0.98


@pytest.mark.slow
def test_isolated_row_does_not_dominate_the_integral_weights():
    for seed in range(10, 25):
        rng = np.random.default_rng(seed)
        X = rng.random((500, 3))
        X[:, 0] *= rng.random(500) < 0.1
        y = (X[:, :2] / X[:, :2].std(axis=0)).sum(axis=1)

        result = sk.sobol(X, y, method="direct")

        assert result.S_closed.sel(term="x1:x2") > 0.85
