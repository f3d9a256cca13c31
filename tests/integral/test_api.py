"""`integrate` and `regression_functional` against their definitions and known integrals."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm, qmc

from salib_kernel.errors import InputError
from salib_kernel.integral import integrate, regression_functional
from salib_kernel.kernels import RadialOrder4
from tests.integral.helpers import (
    UNIT_SQUARE,
    compute_coverage,
    create_generators,
    evaluate_bump,
    evaluate_linear,
)


def build_kernel_matrix(X, h, is_mirrored):
    """Return K_ij, summed over the images of X_j in the unit cube's faces if `is_mirrored`."""
    kernel = RadialOrder4(X.shape[1], h)
    column_images = [(column, -column, 2 - column) if is_mirrored else (column,) for column in X.T]
    images = [np.column_stack(columns) for columns in itertools.product(*column_images)]
    return sum(kernel(X[:, None] - image) for image in images)


@pytest.mark.parametrize(("d", "h"), [(1, 0.2), (2, 0.5), (3, 0.9)])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_integrate_matches_the_definitions_of_its_estimators(rng, d, h, is_mirrored):
    n = 120
    X = rng.random((n, d))
    phi = evaluate_linear(X)
    K = build_kernel_matrix(X, h, is_mirrored)[~np.eye(n, dtype=bool)].reshape(n, n - 1)
    f = K.mean(axis=1)
    v = K.var(axis=1, ddof=1) / (n - 1)
    options = {"bounds": [[0, 1]] * d if is_mirrored else None, "bandwidth": h}

    uncorrected = integrate(X, phi, corrected=False, as_printed=True, **options)
    corrected = integrate(X, phi, as_printed=True, **options)

    assert uncorrected.value == pytest.approx(np.mean(phi / f))
    assert corrected.value == pytest.approx(np.mean(phi / f * (1 - v / f**2)))
    if is_mirrored:
        stable = integrate(X, phi, **options)
        assert stable.value == pytest.approx(np.mean(phi * f / (f**2 + v)))


# Each limit is Monte Carlo's exact error with the density known, divided by 25 or by 8.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("d", "is_uniform", "max_rmse"),
    [(1, False, 0.031 / 25), (1, True, 0.0224 / 25), (2, False, 0.053 / 8), (2, True, 0.035 / 8)],
)
def test_integrate_is_far_more_accurate_than_monte_carlo(d, is_uniform, max_rmse):
    bounds = [[0, 1]] * d if is_uniform else None
    errors = []
    for rng in create_generators(8):
        X = rng.random((1000, d)) if is_uniform else rng.normal(0.5, 0.5, (1000, d))
        errors.append(integrate(X, evaluate_bump(X), bounds).value - 1)

    assert np.sqrt(np.mean(np.square(errors))) < max_rmse


def sample_correlated_design(rng):
    return rng.normal(size=(2000, 1)) + 0.2 * rng.normal(size=(2000, 2))


def sample_two_clusters(rng):
    return rng.normal(0.5, 0.4, (2000, 2)) + 8 * rng.integers(2, size=(2000, 1))


def evaluate_correlated_density(X):
    return norm.pdf(X[:, 0], 0, 0.5) * norm.pdf(X[:, 1] - X[:, 0], 0, 0.15)


def evaluate_exponential_density(X):
    return 2 * np.exp(-2 * X[:, 0])


def evaluate_normal_density(X):
    return norm.pdf(X).prod(axis=1)


# By name: the function that samples the design, the integrand, the bounds and the tolerance.
DESIGNS = {
    "undeclared faces": (lambda rng: rng.random((1000, 2)), evaluate_linear, None, 0.01),
    "half line": (
        lambda rng: rng.exponential(size=(2000, 1)),
        evaluate_exponential_density,
        [0, np.inf],
        0.005,
    ),
    "Cauchy": (lambda rng: rng.standard_cauchy((2000, 2)), evaluate_normal_density, None, 0.01),
    "lognormal": (lambda rng: rng.lognormal(size=(2000, 1)), evaluate_bump, None, 0.01),
    "two clusters": (sample_two_clusters, evaluate_bump, None, 0.015),
    "correlated": (sample_correlated_design, evaluate_correlated_density, None, 0.015),
    "quasi-random": (
        lambda rng: qmc.Halton(2, seed=0).random(1000),
        evaluate_linear,
        UNIT_SQUARE,
        3e-4,
    ),
    "rounded": (lambda rng: rng.random((5000, 2)).round(2), evaluate_linear, UNIT_SQUARE, 1e-3),
    "four columns": (lambda rng: rng.random((1000, 4)), evaluate_linear, [[0, 1]] * 4, 0.01),
    "large, unbounded": (lambda rng: rng.normal(0.5, 0.5, (100_000, 2)), evaluate_bump, None, 2e-4),
    "large, bounded": (lambda rng: rng.random((50_000, 3)), evaluate_linear, [[0, 1]] * 3, 2e-4),
}
SLOW_DESIGNS = {"Cauchy", "lognormal", "correlated", "large, unbounded", "large, bounded"}


@pytest.mark.parametrize(
    "design_name",
    [
        pytest.param(name, marks=pytest.mark.slow) if name in SLOW_DESIGNS else name
        for name in DESIGNS
    ],
)
def test_integrate_adapts_to_the_design(rng, design_name):
    sample_design, integrand, bounds, tolerance = DESIGNS[design_name]
    X = sample_design(rng)

    result = integrate(X, integrand(X), bounds)

    assert abs(result.value - 1) < min(tolerance, 4 * result.standard_error)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(-30, 30), st.integers(-100, 100), st.floats(-1e3, 1e3))
def test_integrate_is_invariant_to_units_row_order_and_duplicates(x_exponent, phi_exponent, shift):
    rng = np.random.default_rng(0)
    X = rng.normal(0.5, 0.5, (300, 2))
    phi = evaluate_bump(X)
    rows = rng.permutation(np.r_[:300, :100])
    transformed_X = (X[rows] + shift) * [10.0**x_exponent, 1]

    result = integrate(transformed_X, phi[rows] * 10.0**phi_exponent)

    expected = integrate(X, phi).value
    assert result.value / 10.0 ** (x_exponent + phi_exponent) == pytest.approx(expected)


def test_integrate_matches_rows_by_label_and_does_not_modify_its_arguments(rng):
    X = rng.random((200, 2))
    phi = evaluate_linear(X)
    X.flags.writeable = False
    phi.flags.writeable = False

    result = integrate(pd.DataFrame(X, columns=["a", "b"]), pd.Series(phi)[::-1])

    assert result.value == pytest.approx(integrate(X, phi).value)
    assert "undeclared edge of column 'a'" in result.notes[0]


def test_integrate_is_exact_for_zero_and_constant_integrands(rng):
    X = rng.random((500, 2))

    assert integrate(X, np.zeros(500)).value == 0
    assert integrate(2 * X, np.full(500, 3), [[0, 2]] * 2).value == pytest.approx(12)


@pytest.mark.slow
def test_regression_functional_has_nominal_coverage_and_the_limit_variance():
    results = []
    for rng in create_generators(60):
        x = rng.random(300)
        y = x + rng.normal(0, 0.5, 300)
        results.append(regression_functional(x, y, 3 * x, [0, 1]))

    assert compute_coverage(results, 1) >= 0.88
    mean_standard_error = np.mean([result.standard_error for result in results])
    assert mean_standard_error == pytest.approx(np.sqrt(0.25 * 3 / 300), rel=0.1)


def integrate_over_triangle(X, y):
    is_inside = X.sum(axis=1) < 1
    return integrate(X[is_inside], y[is_inside])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: integrate(X, y, [[0, 1], [0, 0.5]]), "'x2' has .* outside its bounds"),
        (lambda X, y: integrate(X, y, [[0, 1], [0, 2]]), "bounds that the design fills"),
        (integrate_over_triangle, "bounds"),
        (lambda X, y: integrate(norm.ppf(X), y), "tail of column"),
        (lambda X, y: integrate(X, y, [0, 1]), "each of 2 columns"),
        (lambda X, y: integrate(X, y, [[0, 1], [1, 0]]), "low < high"),
        (lambda X, y: integrate(X, y[1:]), "one value for each"),
        (lambda X, y: integrate(X, y * np.nan), "phi_values has 1000 missing"),
        (lambda X, y: integrate(X, np.ma.masked_less(y, 0.5)), "phi_values has .* missing"),
        (lambda X, y: integrate(X, evaluate_linear), "is a function"),
        (lambda X, y: integrate(pd.to_timedelta(X[:, 0], "D"), y), "durations"),
        (lambda X, y: integrate(X, y * 1j), "complex"),
        (lambda X, y: integrate(pd.DataFrame(X).assign(c="a"), y), "Column 'c'"),
        (lambda X, y: integrate(X[:5], y[:5]), "at least 20"),
        (lambda X, y: integrate(np.c_[X, y > 1], y), "'x3' equals"),
        (lambda X, y: integrate(np.c_[X, y], y), "linearly dependent"),
        (lambda X, y: integrate(X, y, bandwidth=-1), "positive"),
        (lambda X, y: integrate(X, y, UNIT_SQUARE, bandwidth=2), "wider than the box"),
        (lambda X, y: integrate(np.tile(X, 7), y), "1 to 12 columns"),
        (lambda X, y: integrate(X, y).interval(95), "conf_level"),
    ],
)
def test_integrate_rejects_invalid_input(rng, call, message):
    X = rng.random((1000, 2))

    with pytest.raises(InputError, match=message):
        call(X, evaluate_linear(X))


@pytest.mark.slow
def test_integrate_rejects_too_many_pairs_of_neighbors(rng):
    X = rng.random((100_000, 6))

    with pytest.raises(InputError, match="exceeds the limit"):
        integrate(X, evaluate_linear(X))
