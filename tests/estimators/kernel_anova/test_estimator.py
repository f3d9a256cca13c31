"""The backfitted kernel ANOVA through `sobol`, against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.kernels import DiscreteTriangular, Gaussian, Matern52

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

UNIT_PROBLEM = {"bounds": [[0, 1]] * 3, "dists": ["unif"] * 3}
# Of `evaluate_model`: the main effects have the variances 9/48, 1/48 and 4/45, and the pair 1/144.
VARIANCES = np.array([9 / 48, 1 / 48, 4 / 45])
TOTAL_VARIANCE = VARIANCES.sum() + 1 / 144


def evaluate_model(X):
    return X[:, 0] + X[:, 0] * X[:, 1] + X[:, 2] ** 2


def estimate_first_order(X, y, problem=None, **options):
    return sk.sobol(X, y, problem, method="direct", max_order=1, **options)


def is_covered(result, expected, name="S1_kernel"):
    return (result[f"{name}_low"].values <= expected) & (expected <= result[f"{name}_high"].values)


def test_direct_recovers_a_product_of_main_effects_from_few_rows(rng):
    X = rng.random((60, 3))

    result = sk.sobol(X, evaluate_model(X), UNIT_PROBLEM, method="direct")

    assert_allclose(result.S, np.r_[VARIANCES, 1 / 144, 0, 0] / TOTAL_VARIANCE, atol=0.01)


@pytest.mark.parametrize("table_type", ["declared", "estimated", "clustered", "tilted", "weighted"])
def test_direct_intervals_cover_over_repeated_tables(table_type):
    noise_variance = 0.1
    expected = VARIANCES / (TOTAL_VARIANCE + noise_variance)
    coverage = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.random((200, 3))
        options = {}
        if table_type == "clustered":
            X = np.repeat(X[:50], 4, axis=0)
        elif table_type in ("tilted", "weighted"):
            X[:, 0] = X[:, 0] ** 0.7
        if table_type == "weighted":
            options["weights"] = X[:, 0] ** (1 - 1 / 0.7)
        y = evaluate_model(X) + rng.normal(0, noise_variance**0.5, 200)
        problem = None if table_type in ("estimated", "weighted") else UNIT_PROBLEM

        coverage.append(is_covered(estimate_first_order(X, y, problem, **options), expected))

    # Of 180 intervals, a coverage of 95% gives this with probability 0.99, and 85% with 0.01.
    assert np.mean(coverage) >= 0.91


def test_direct_intervals_cover_under_correlation():
    coverage = []
    for seed in range(40):
        Z = np.random.default_rng(seed).normal(size=(300, 4))
        X = np.c_[Z[:, 0], 0.6 * Z[:, 0] + 0.8 * Z[:, 1], Z[:, 2]]
        y = X.sum(axis=1) + 0.5 * Z[:, 3]

        result = estimate_first_order(X, y)

        coverage.append(is_covered(result, np.array([1.6**2, 1.6**2, 1]) / 4.45))
    assert np.mean(coverage) >= 0.9


def test_direct_resolves_a_jump_in_a_large_table(rng):
    X = rng.random((70_000, 3))
    y = (X[:, 0] > 0.503) + X[:, 1]
    variances = np.array([0.503 * 0.497, 1 / 12, 0])

    result = estimate_first_order(X, y, UNIT_PROBLEM)

    assert_allclose(result.S1, variances / variances.sum(), atol=0.006)
    assert is_covered(result, variances / variances.sum()).all()


@pytest.mark.parametrize("options", [{}, {"above": 1.0}])
def test_default_result_has_the_first_order_indices_of_direct(rng, options):
    X = rng.random((150, 3))
    expected = estimate_first_order(X, evaluate_model(X), UNIT_PROBLEM, **options)

    result = sk.sobol(X, evaluate_model(X), UNIT_PROBLEM, **options)

    for suffix in ("", "_low", "_high"):
        assert_allclose(result[f"S1_kernel{suffix}"], expected[f"S{suffix}"], atol=1e-6)
        assert_allclose(result[f"S1{suffix}"], result[f"S{suffix}"][:3])
    assert_allclose(result.bandwidth, expected.bandwidth)


def test_kernel_indices_of_many_outputs_match_their_closed_forms(rng):
    X = rng.random((200, 3))
    slopes = np.linspace(0, 2, 20)
    Y = np.c_[X[:, :1] * slopes + X[:, 1:2], np.ones(200)]

    result = sk.sobol(X, Y, UNIT_PROBLEM)

    assert_allclose(result.S1_kernel[0, :-1], slopes**2 / (1 + slopes**2), atol=0.002)
    assert result.S1_kernel[:, -1].isnull().all()


def test_kernel_indices_refer_to_the_distribution_of_under(rng):
    X = rng.random((600, 3))
    emulator = sk.emulate(X, X[:, 0] * X[:, 1] + X[:, 2] / 2, UNIT_PROBLEM)

    result = emulator.under({"bounds": {"x1": [0.5, 1]}, "dists": {"x1": "unif"}}).sobol()

    assert_allclose(result.S1_kernel, result.S1, atol=0.01)


def test_kernel_indices_are_nan_where_the_rows_cannot_be_reweighted(rng):
    X = rng.random((100, 3))
    normal_X = stats.norm.ppf(X)
    correlated = {"bounds": [[0, 1]] * 3, "dists": ["norm"] * 3, "corr": {"x1": {"x2": 0.8}}}

    assert sk.sobol(normal_X, normal_X.sum(axis=1), correlated).S1_kernel.isnull().all()


@pytest.fixture
def mixed_runs(rng):
    X = pd.DataFrame(
        {"k": rng.integers(7, size=200), "u": rng.random(200), "s": rng.choice(["p", "q"], 200)}
    )
    return X, (X.k - 3) ** 2 + 5 * X.u + 3 * (X.s == "p")


def test_kernel_object_applies_to_the_inputs_that_it_suits(mixed_runs):
    default = estimate_first_order(*mixed_runs)

    narrow = estimate_first_order(*mixed_runs, kernel=DiscreteTriangular(arm=1, bandwidth=2.0))
    wide = estimate_first_order(*mixed_runs, kernel=DiscreteTriangular(arm=4, bandwidth=2.0))

    assert wide.kernel.values.tolist() == ["triangular", "gaussian", "nominal"]
    assert_allclose(wide.bandwidth, [2.0, *default.bandwidth[1:]], rtol=0.5, atol=0.1)
    assert wide.S1[0] < narrow.S1[0] - 0.02
    assert wide.S1_high[0] > default.S1[0]
    assert json.loads(wide.attrs["settings"])["kernel"] == "triangular:2.0:4"


def test_bandwidth_overrides_that_of_a_kernel_object(mixed_runs):
    result = estimate_first_order(*mixed_runs, kernel={"u": Gaussian(0.1)}, bandwidth={"u": 0.03})

    assert result.bandwidth.sel(input="u") == 0.03


@pytest.mark.parametrize(
    "kernel", [Matern52(1.0), "gaussian:1:2", "triangular:x", "triangular:1:-1", "cosine"]
)
def test_invalid_kernel_raises_input_error(mixed_runs, kernel):
    with pytest.raises(sk.InputError, match="kernel="):
        estimate_first_order(*mixed_runs, kernel=kernel)


def test_direct_intervals_cover_with_more_inputs_than_rows(rng):
    X = rng.random((80, 120))

    result = estimate_first_order(X, X.sum(axis=1), {"bounds": [[0, 1]] * 120})

    assert is_covered(result, 1 / 120).mean() > 0.93


@pytest.mark.parametrize(("row_count", "cycle_count"), [(50, 5), (1000, 50)])
def test_direct_intervals_cover_an_oscillation_with_few_rows_per_cycle(row_count, cycle_count):
    coverage = []
    for seed in range(10):
        X = np.random.default_rng(seed).random((row_count, 3))
        y = np.sin(2 * np.pi * cycle_count * X[:, 0]) + X[:, 1]

        coverage.append(
            is_covered(estimate_first_order(X, y, UNIT_PROBLEM), np.array([6, 1, 0]) / 7)
        )
    assert np.mean(coverage, axis=0).min() >= 0.8


def test_direct_intervals_cover_the_variance_in_a_long_tail():
    problem = {"bounds": [[0, 1]] * 2, "dists": ["norm"] * 2}
    coverage = []
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(500, 2))
        y = np.exp(X[:, 0] / 2) + X[:, 1] * stats.lognorm.std(0.5)

        coverage.append(is_covered(estimate_first_order(X, y, problem), 0.5))
    assert np.mean(coverage) >= 0.9


def test_direct_intervals_cover_for_an_event_that_few_rows_show():
    probability = 0.012
    widths = probability ** np.array([0.6, 0.4])
    expected = probability * (1 / widths - 1) / (1 - probability)
    coverage = []
    for seed in range(50):
        X = np.random.default_rng(seed).random((600, 3))
        y = (X[:, :2] < widths).all(axis=1) * 1.0

        result = estimate_first_order(X, y, UNIT_PROBLEM)

        coverage.append(is_covered(result, np.r_[expected, 0])[:2])
    assert np.mean(coverage) >= 0.9


def test_direct_intervals_cover_for_a_lognormal_output():
    slopes = np.array([0.9, 0.7, 0.5, 0.4])
    expected = np.expm1(slopes**2) / np.expm1(slopes @ slopes)
    problem = {"bounds": [[0, 1]] * 4, "dists": ["norm"] * 4}
    coverage = []
    for seed in range(40):
        X = np.random.default_rng(seed).normal(size=(300, 4))

        coverage.append(is_covered(estimate_first_order(X, np.exp(X @ slopes), problem), expected))
    assert np.mean(coverage) >= 0.9


def test_direct_is_invariant_to_column_order_if_each_row_has_its_own_cell(rng):
    X = rng.random((20, 3))
    y = X.sum(axis=1) + rng.normal(0, 0.5, 20)

    result = estimate_first_order(X[:, ::-1], y)

    assert_allclose(result.S1[::-1], estimate_first_order(X, y).S1, atol=1e-8)


def test_inconclusive_correlation_widens_only_effects_that_it_can_move():
    """A weak correlation moves two linear effects, but hardly a linear and an even one."""
    normals = np.random.default_rng(0).normal(size=(1000, 2))
    scores = np.linalg.qr(normals - normals.mean(axis=0)).Q * 1000**0.5
    X = scores @ np.linalg.cholesky([[1, 0.1], [0.1, 1]]).T
    problem = {"dists": [stats.norm()] * 2}

    def compute_added_width(y):
        results = [
            sk.sobol(X, y, problem, method="direct", max_order=1, independent=independent)
            for independent in (None, True)
        ]
        widths = [float(result.S1_high[0] - result.S1_low[0]) for result in results]
        return widths[0] - widths[1]

    assert compute_added_width(X[:, 0] + X[:, 1]) > 0.1
    assert compute_added_width(X[:, 0] + 2.5 * np.cos(X[:, 1])) < 0.03
