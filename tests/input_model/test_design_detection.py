"""Rows that come from an experimental design."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from SALib.sample import fast_sampler, morris, sobol
from SALib.test_functions import Ishigami

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.input_model.helpers import build_unit_cube_problem, ignore_cautions, resolve_inputs

pytestmark = ignore_cautions

ISHIGAMI_TOTAL_INDICES = np.array([0.5576, 0.4424, 0.2437])
QUADRATIC_TOTAL_INDICES = np.array([15 + 20, 4, 20]) / 39  # for uniform inputs on [-1, 1]^3


def evaluate_quadratic(X):
    return X[:, 0] + X[:, 1] ** 2 + 2 * X[:, 0] * X[:, 2]


def build_problem(input_count=3, half_width=1.0):
    return {
        "num_vars": input_count,
        "names": list("abcdef")[:input_count],
        "bounds": [[-half_width, half_width]] * input_count,
    }


def build_factorial_design(levels):
    return np.array(list(itertools.product(levels, repeat=3)), dtype=float)


def assert_intervals_cover(result, expected):
    assert (result.ST_low - 1e-3 <= expected).all()
    assert (expected <= result.ST_high + 1e-3).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build_design", "expected_name"),
    [
        pytest.param(lambda: morris.sample(build_problem(), 20, seed=2), "Morris", id="Morris"),
        pytest.param(lambda: fast_sampler.sample(build_problem(), 70, seed=2), "eFAST", id="eFAST"),
        pytest.param(lambda: build_factorial_design([-0.9, 0, 0.9]), "grid", id="three levels"),
        pytest.param(
            lambda: build_factorial_design(np.polynomial.legendre.leggauss(4)[0]),
            "grid",
            id="Gauss-Legendre",
        ),
    ],
)
def test_design_gives_the_indices_under_the_declared_distribution(build_design, expected_name):
    X = build_design()

    result = sk.sobol(X, evaluate_quadratic(X), build_problem())

    assert result.attrs["design"] == expected_name
    assert list(result.law) == ["declared"] * 3
    assert_intervals_cover(result, QUADRATIC_TOTAL_INDICES)
    assert_allclose(result.ST, QUADRATIC_TOTAL_INDICES, atol=0.02)


@pytest.mark.slow
def test_central_composite_design_gives_intervals_that_cover_the_indices():
    """Its 15 distinct runs do not identify the terms, so the point estimates are not checked."""
    X = np.r_[build_factorial_design([-0.6, 0.6]), np.eye(3), -np.eye(3), np.zeros((4, 3))]

    result = sk.sobol(X, evaluate_quadratic(X), build_problem())

    assert result.attrs["design"] == "grid"
    assert list(result.law) == ["declared"] * 3
    assert_intervals_cover(result, QUADRATIC_TOTAL_INDICES)


@pytest.mark.parametrize("has_dists", [True, False])
@pytest.mark.parametrize("design_name", ["face-centered", "Box-Behnken"])
def test_response_surface_design_has_independent_declared_inputs(design_name, has_dists):
    if design_name == "face-centered":
        axial_and_center_points = (1 + np.r_[np.eye(3), -np.eye(3), np.zeros((3, 3))]) / 2
        X = np.r_[build_factorial_design([0, 1]), axial_and_center_points]
    else:
        edges = [np.roll([a, b, 0.5], shift) for a in (0, 1) for b in (0, 1) for shift in range(3)]
        X = np.r_[edges, np.full((5, 3), 0.5)]

    design = resolve_inputs(X, build_unit_cube_problem(3, has_dists)).design

    assert design.has_independent_columns
    for column in design.columns:
        assert column.is_declared
        assert column.design_levels.size == 3


@pytest.mark.slow
def test_intervals_allow_for_oscillation_between_four_levels():
    problem = build_problem(half_width=np.pi)
    X = morris.sample(problem, 50, seed=0)

    result = sk.sobol(X, Ishigami.evaluate(X), problem)

    assert "few_levels" in get_caution_codes(result)
    assert_intervals_cover(result, ISHIGAMI_TOTAL_INDICES)


def test_replicated_random_scenarios_are_not_a_grid(rng):
    X = np.repeat(rng.uniform(-1, 1, (40, 3)), 5, axis=0)

    result = sk.sobol(X, evaluate_quadratic(X), build_problem(), method="direct")

    assert result.attrs["design"] == "sample"


@pytest.mark.slow
def test_law_declared_allows_a_second_batch_with_a_constant_input(rng):
    X = rng.uniform(-1, 1, (160, 3))
    X[80:, 1] = 0

    result = sk.sobol(X, evaluate_quadratic(X), build_problem(), law="declared")

    assert_allclose(result.ST, QUADRATIC_TOTAL_INDICES, atol=0.002)


@pytest.mark.slow
def test_one_at_a_time_intervals_allow_for_interactions(rng):
    X = np.vstack([np.outer(rng.uniform(-1, 1, 12), axis) for axis in np.eye(3)])

    result = sk.sobol(X, evaluate_quadratic(X), build_problem())

    assert "one_at_a_time" in get_caution_codes(result)
    assert_intervals_cover(result, QUADRATIC_TOTAL_INDICES)


@pytest.mark.slow
@pytest.mark.parametrize("noise_std", [0.0, 0.5])
def test_saltelli_design_gives_total_indices_from_paired_rows(rng, noise_std):
    """A high-frequency sine of a sum is independent of every proper subset of its inputs."""
    problem = build_problem(input_count=5)
    X = sobol.sample(problem, 256, calc_second_order=False, seed=0)
    y = 2**0.5 * np.sin(20 * X[:, :3].sum(axis=1)) + rng.normal(0, noise_std, len(X))
    expected = np.array([1, 1, 1, 0, 0]) / (1 + noise_std**2)

    result = sk.sobol(X, y, problem, max_order=1)

    assert_allclose(result.ST, expected, atol=0.15)
    assert (result.ST_high[3:] < 0.35).all()


@pytest.mark.parametrize("calc_second_order", [True, False])
@pytest.mark.parametrize("base_size", [8, 16])
def test_small_saltelli_sample_is_no_named_design(base_size, calc_second_order):
    problem = build_problem()
    X = sobol.sample(problem, base_size, calc_second_order=calc_second_order, seed=1)

    resolved = resolve_inputs(X, {"bounds": problem["bounds"]})

    assert resolved.diagnostics.design_name is None
    assert [column.kind for column in resolved.design.columns] == ["continuous"] * 3
