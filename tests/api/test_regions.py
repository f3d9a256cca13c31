import io
import json

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.api.emulator import list_output_predictors
from salib_kernel.estimators.exceedance.estimand import StandardizedThreshold
from salib_kernel.estimators.regions.estimator import estimate_regions
from salib_kernel.estimators.regions.event_model import EventModel
from salib_kernel.inference.kernel_check import MAX_CONSISTENT_SCORE
from salib_kernel.io.writers import to_csv, to_json
from salib_kernel.results.comparison import Comparison

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((150, 2)), columns=["a", "b"])
PROBLEM = {"bounds": {"a": [0, 1], "b": [0, 1]}}
MIXED = X.assign(region=RNG.choice(["east", "north", "west"], len(X)))
MIXED_OUTPUT = (X.a + 0.5 * (MIXED.region != "north")).rename("level")


@pytest.fixture(scope="module")
def regions():
    return sk.find_regions(MIXED, MIXED_OUTPUT, PROBLEM, above=1.1)


@pytest.fixture(scope="module")
def noisy_emulator():
    rng = np.random.default_rng(1)
    inputs = rng.random((200, 1))
    return sk.emulate(inputs, inputs[:, 0] + rng.normal(0, 0.35, 200), {"bounds": [[0, 1]]})


def test_estimate_regions_drops_a_box_that_the_runs_refute(noisy_emulator):
    (predictor,) = list_output_predictors(noisy_emulator)
    model = EventModel.from_threshold(predictor.fit, 0, StandardizedThreshold(0.0, 1.0))

    regions = estimate_regions(model, np.arange(200) % 2 == 0, max_regions=3, min_density=0.8)

    assert not regions.boxes
    assert regions.checked.score > MAX_CONSISTENT_SCORE


def test_find_regions_restricts_levels_and_counts_the_runs(regions):
    region = regions.isel(region=0)
    is_inside = (X.a >= float(region.lower[0])) & (MIXED.region != "north")

    assert_allclose(regions.lower, [[0.6, -np.inf, -np.inf]], atol=0.005)
    assert json.loads(region.levels.sel(input="region").item()) == ["east", "west"]
    assert region.n_inside == is_inside.sum()
    assert region.n_inside_passed == (MIXED_OUTPUT[is_inside] > 1.1).sum()


def test_find_regions_integrates_a_rare_event_under_the_target_distribution():
    emulator = sk.emulate(X, X.a + X.b, PROBLEM).under({"bounds": {"b": [0, 0.8]}})

    with pytest.warns(sk.SensitivityWarning, match="Only 2 runs"):
        region = emulator.find_regions(below=0.15).isel(region=0)

    a_bound, b_bound = region.upper.values
    event_area = a_bound * b_bound - max(a_bound + b_bound - 0.15, 0) ** 2 / 2
    assert region.density == pytest.approx(event_area / (a_bound * b_bound), abs=0.01)
    assert region.coverage == pytest.approx(event_area / (0.15**2 / 2), abs=0.01)
    assert region.probability == pytest.approx(0.15**2 / 2 / 0.8, rel=0.02)


def test_find_regions_is_invariant_to_order_and_units(regions):
    shuffled = MIXED.assign(a=3 - 7 * X.a).iloc[::-1, ::-1]
    problem = {"bounds": {"a": [-4, 3], "b": [0, 1]}}

    result = sk.find_regions(shuffled, -2 * MIXED_OUTPUT[::-1], problem, below=-2.2)

    assert_allclose(result.upper.sel(input="a"), 3 - 7 * regions.lower.sel(input="a"), atol=0.03)
    assert_allclose(result.coverage, regions.coverage, atol=0.01)


def test_find_regions_gives_each_output_and_level_its_own_regions():
    Y = pd.DataFrame({"level": MIXED_OUTPUT, "depth": X.b})

    with pytest.warns(sk.SensitivityWarning, match="1 of the 6 outputs"):
        result = sk.find_regions(MIXED, Y, PROBLEM, above={"level": 1.1, "depth": 0.7}, by="region")

    lower = result.lower.isel(region=0)
    assert_allclose(lower.sel(input="a", output="level"), [0.6, np.nan, 0.6], atol=0.005)
    assert_allclose(lower.sel(input="b", output="depth"), 0.7, atol=0.005)


def test_find_regions_names_a_feasible_density_if_noise_limits_it(noisy_emulator):
    with pytest.warns(sk.SensitivityWarning, match="min_density=0.[24]"):
        result = noisy_emulator.find_regions(above=1)

    assert result.sizes["region"] == 0
    xr.testing.assert_equal(sk.check(json.loads(to_json(result))), result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"above": 5}, "No run"),
        ({"below": 5}, "Every run"),
        ({}, "above or below"),
        ({"above": 1, "min_density": 80}, "min_density"),
    ],
)
def test_find_regions_rejects_an_event_that_cannot_be_located(options, message):
    with pytest.raises(sk.InputError, match=message):
        sk.find_regions(X, X.a + X.b, **options)


def test_regions_survive_each_file_format(regions, tmp_path):
    regions.to_netcdf(tmp_path / "regions.nc")
    table = pd.read_csv(io.StringIO(to_csv(regions))).set_index(["measure", "term"]).sort_index()

    xr.testing.assert_equal(sk.check(xr.load_dataset(tmp_path / "regions.nc")), regions)
    xr.testing.assert_equal(sk.check(json.loads(to_json(regions))), regions)
    assert json.loads(table.estimate["levels", "region"]) == ["east", "west"]


@pytest.mark.parametrize(
    ("values", "expected_text"),
    [
        (cftime.num2date((X.a * 29).round(), "days since 2001-02-01", "360_day"), "2001-02-2"),
        (pd.to_timedelta((X.a * 100).round(), "s"), "0 days 00:01:1"),
        (pd.to_datetime((X.a * 1000).round(), unit="ms", utc=True), "1970-01-01 00:00:00.7"),
    ],
    ids=["cftime", "duration", "milliseconds"],
)
def test_find_regions_gives_a_temporal_bound_in_the_terms_of_its_column(values, expected_text):
    result = sk.find_regions({"a": values}, X.a, above=0.75)

    assert sk.to_dataframe(result).lower_time[1, "a"].startswith(expected_text)
    assert f"at least {expected_text}" in str(sk.summarize(result))


def test_summary_resolves_a_bound_on_a_logarithmic_scale():
    problem = {"dists": {"a": stats.loguniform(1e-8, 1)}}

    result = sk.find_regions({"a": 10 ** (-8 * X.a)}, X.a, problem, above=0.7)

    printed_bound = float(str(sk.summarize(result)).split("is at most ")[1].split()[0])
    assert printed_bound == pytest.approx(result.upper.item(), rel=0.03)


def test_comparison_names_a_moved_box(regions):
    moved = regions.copy(deep=True).assign_attrs(environment="other")
    moved["lower"] += 0.01

    assert Comparison(moved, regions).list_differences()[0].startswith("lower[")


def test_report_of_regions_has_their_bounds_and_plot(regions, tmp_path):
    path = sk.write_report(regions, tmp_path / "audit.html", MIXED, MIXED_OUTPUT, PROBLEM)

    assert "Plot: Regions of level above 1.1" in path.read_text("utf-8")
    assert '"region" is "east" or "west"' in str(sk.summarize(regions))
