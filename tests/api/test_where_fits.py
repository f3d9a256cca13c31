"""`where=` on outputs that diverge, jump or are constant in the region, and its kernel check."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.api import conditioning

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

PROBLEM = {"bounds": {"a": [0, 1], "b": [0, 1]}}
OPTIONS = {"max_order": 1, "shapley": False}


def sample_inputs(rng, row_count=100):
    return pd.DataFrame(rng.random((row_count, 2)), columns=["a", "b"])


def test_output_that_diverges_outside_its_own_range_is_resolved_inside(rng):
    """The condition keeps b < 0.6, where y is -a but for a strip of negligible width."""
    X = sample_inputs(rng)
    y = -X.a - np.expm1(200 * np.maximum(X.b - 0.6, 0))

    result = sk.sobol(X, y.rename("y"), PROBLEM, where={"y": (-1, None)}, **OPTIONS)

    assert result.S1_low[0] > 0.8
    assert result.where_probability == pytest.approx(0.6, abs=0.03)
    assert result.output_mean == pytest.approx(-0.5, abs=0.03)


def test_other_output_with_a_pole_outside_the_region_is_resolved_inside(rng):
    """Given a < 0.5, z = a + b, so a has 1/5 of the variance and P(z > 1) = 1/4."""
    X = sample_inputs(rng)
    z = X.a + X.b + (X.a > 0.5) / (X.a - 0.75) ** 2
    emulator = sk.emulate(X, pd.DataFrame({"gauge": X.a, "z": z}), PROBLEM)
    where = {"gauge": (None, 0.5)}

    result = emulator.sobol(where=where, **OPTIONS).sel(output="z")
    event_result = emulator.sobol(where=where, above=1, **OPTIONS).sel(output="z")

    assert_allclose(result.S1, [0.2, 0.8], atol=0.01)
    assert_allclose([result.output_mean, result.variance], [0.75, 5 / 48], rtol=0.01)
    assert event_result.probability == pytest.approx(0.25, abs=0.01)


def test_bound_below_the_rounding_error_of_an_exact_fit_is_resolved(rng):
    X = sample_inputs(rng)
    emulator = sk.emulate(X, (10 ** (-16 * X.a)).rename("gauge"), PROBLEM)

    points = emulator.sample(500, seed=0, where={"gauge": (1e-8, None)})

    assert points.a.max() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("threshold", [{}, {"above": 0}])
def test_output_conditioned_on_its_floor_has_undefined_indices(rng, threshold):
    X = sample_inputs(rng, 60)
    y = np.maximum(X.a + X.b - 1, 0).rename("y")

    result = sk.sobol(X, y, PROBLEM, where={"y": (None, 0)}, **threshold, **OPTIONS)

    assert result.S1.isnull().all()
    assert result.ST.isnull().all()
    assert result.output_mean == 0
    assert result.variance == 0


def assert_covers(result, variable, expected):
    assert np.all(result[variable + "_low"] <= expected)
    assert np.all(expected <= result[variable + "_high"])


def test_intervals_span_the_gap_between_the_rows_at_a_jump():
    """No row has a between 0.49 and 0.51, so the rows allow the jump anywhere there."""
    rng = np.random.default_rng(0)
    X = sample_inputs(rng, 60).assign(a=np.r_[np.linspace(0, 0.49, 30), np.linspace(0.51, 1, 30)])
    y = (X.a + X.b + 9 * (X.a > 0.5)).rename("y")

    result = sk.sobol(X, y, PROBLEM, where={"y": (5, None)}, **OPTIONS)

    for position in (0.49, 0.51):
        assert_covers(result, "where_probability", 1 - position)
        assert_covers(result, "output_mean", 9.5 + (position + 1) / 2)
    assert result.where_probability_high - result.where_probability_low < 0.2


def test_kernel_check_corrects_the_mean_in_a_misplaced_region(rng, monkeypatch):
    """The rows give a > 0.5 and a mean of 0.75, and the faulty region gives a > 0.2."""
    X = sample_inputs(rng, 300)
    build_condition = conditioning._build_output_condition

    def build_faulty_condition(original, reference):
        condition = build_condition(original, reference)
        sign = original.predictor.outputs.standardized.sign[0]
        return replace(condition, bounds=condition.bounds - sign)

    monkeypatch.setattr(conditioning, "_build_output_condition", build_faulty_condition)

    result = sk.sobol(X, X.a.rename("y"), PROBLEM, where={"y": (0.5, None)}, **OPTIONS)

    assert result.output_mean == pytest.approx(X.a[X.a > 0.5].mean(), abs=1e-3)


def test_kernel_check_does_not_condition_the_noise(rng):
    """For standard normal a and noise, E[a | y > 0] is pi^-1/2, and E[y | y > 0] is twice that."""
    X = pd.DataFrame({"a": rng.normal(size=600)})
    y = (X.a + rng.normal(size=600)).rename("y")

    result = sk.sobol(X, y, where={"y": (0, None)}, **OPTIONS)

    assert result.output_mean == pytest.approx(np.pi**-0.5, abs=0.15)
    assert result.kernel_check < 2


def test_kernel_indices_refer_to_the_region(rng):
    """Given a < 0.5, a has 1/5 of the variance of a + b. Given a < 0.02, too few rows remain."""
    X = sample_inputs(rng, 400)
    emulator = sk.emulate(X, pd.DataFrame({"gauge": X.a, "y": X.a + X.b}), PROBLEM)

    wide, narrow = (
        emulator.sobol(where={"gauge": (None, bound)}, **OPTIONS).sel(output="y")
        for bound in (0.5, 0.02)
    )

    assert_allclose(wide.S1_kernel, [0.2, 0.8], atol=0.05)
    assert narrow.S1_kernel.isnull().all()
