"""`sobol` and `aggregate` on many outputs: labeled, in memory or chunked by Dask."""

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.slow

ANGLES = np.linspace(0, np.pi / 2, 60)


@pytest.fixture
def series(X):
    """Y = a cos t + b sin t, so the indices of a and b are cos(t)^2 and sin(t)^2."""
    values = np.outer(X[:, 0], np.cos(ANGLES)) + np.outer(X[:, 1], np.sin(ANGLES))
    return xr.DataArray(values, coords={"time": ANGLES}, dims=("run", "time"))


def test_sobol_keeps_dimensions_and_coordinates_of_field(X, uniform_problem, series):
    level_coordinates = {"level": ["low", "high"], "metres": ("level", [2, 9])}
    amplitude = xr.DataArray([1.0, 5.0], coords=level_coordinates, dims="level")
    field = (series * amplitude).transpose("level", "time", "run")
    inputs = xr.Dataset({name: ("run", column) for name, column in zip("abc", X.T, strict=True)})

    result = sk.sobol(inputs, field, uniform_problem)

    assert result.ST.dims == ("input", "level", "time")
    assert list(result.metres) == [2, 9]
    assert_allclose(result.ST.sel(input="a", level="high"), np.cos(ANGLES) ** 2, atol=1e-3)
    assert_allclose(result["variance"].sel(level="high"), 25 / 3, rtol=1e-3)


def test_sobol_accepts_dataset_of_outputs(X, uniform_problem, series):
    outputs = xr.Dataset({"flow": series, "peak": ("run", X[:, 2])})

    result = sk.sobol(X, outputs, uniform_problem)

    assert_allclose(result.ST.sel(output="peak", input="c"), 1, atol=1e-3)
    assert_allclose(result.ST.sel(output="flow", input="b"), np.sin(ANGLES) ** 2, atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*unexplained")
@pytest.mark.parametrize("noise_sd", [0, 0.6])
def test_sobol_matches_separate_fit_for_dissimilar_output(
    X, uniform_problem, series, rng, noise_sd
):
    dissimilar_index = 17
    series += rng.normal(0, noise_sd, series.shape)
    series[:, dissimilar_index] = 1e-9 * np.sin(7 * X[:, 2]) * X[:, 0]

    result = sk.sobol(X, series, uniform_problem)

    expected = sk.sobol(X, series[:, dissimilar_index], uniform_problem)
    assert_allclose(result.S.isel(time=dissimilar_index), expected.S, atol=1e-4)
    assert_allclose(result.S.isel(time=0)[0], 1 / (1 + 3 * noise_sd**2), atol=0.06)


def test_sobol_does_not_oversmooth_noise_free_output_among_noisy_ones(X, uniform_problem, rng):
    signal = np.sin(4 * X[:, 0]) * X[:, 1] + X[:, 2]
    noise_sds = np.array([0] + [0.3] * 19)
    Y = signal[:, None] + rng.normal(size=(len(X), noise_sds.size)) * noise_sds

    result = sk.sobol(X, Y, uniform_problem)

    expected = sk.sobol(X, signal, uniform_problem)
    assert_allclose(result.S[:, 0], expected.S, atol=1e-4)


@pytest.mark.filterwarnings("ignore:These inputs depend")
def test_sobol_matches_separate_fit_with_dependent_inputs(X, series):
    X[:, 2] = X[:, 0] + 0.5 * X[:, 2]

    result = sk.sobol(X, series[:, ::5])

    expected = sk.sobol(X, series[:, 30])
    assert_allclose(result.ST[:, 6], expected.ST, atol=5e-3)


@pytest.mark.filterwarnings("ignore:.*unexplained")
def test_sobol_finds_separate_effects_of_unrelated_noisy_outputs(rng):
    X = rng.uniform(-1, 1, (500, 12))
    # Output j depends on input j only, with signal variance 1 and noise variance 4.
    Y = 3**0.5 * X + 2 * rng.normal(size=X.shape)

    result = sk.sobol(X, Y, max_order=1)

    assert_allclose(np.diag(result.S).mean(), 0.2, atol=0.025)


def test_sobol_fits_many_kinked_outputs_accurately(rng):
    X = rng.random((300, 3))
    Y = np.maximum(X.sum(axis=1)[:, None] - np.linspace(1.4, 1.6, 10), 0)

    result = sk.sobol(X, Y, {"bounds": [[0, 1]] * 3}, max_order=1)

    assert result.held_out_error.max() < 1e-3
    assert_allclose(result.ST.std("input"), 0, atol=0.002)  # the inputs are exchangeable


def test_aggregate_weights_outputs_by_variance(X, uniform_problem):
    Y = np.column_stack([X[:, 0], 2 * X[:, 1], np.ones(len(X))])
    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(X, Y, uniform_problem)

    aggregated = sk.aggregate(result)

    assert "no_variance" in get_caution_codes(result)
    assert_allclose(aggregated.ST, [0.2, 0.8, 0], atol=1e-3)
    assert_allclose(aggregated["variance"], 5 / 3, rtol=1e-3)
    with pytest.raises(sk.InputError, match="'time'"):
        sk.aggregate(aggregated, "time")


def test_aggregate_intervals_include_error_of_weights():
    """Each output's indices are exactly 0 or 1, so only the weights are uncertain."""
    is_covered = []
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(200, 2))

        aggregated = sk.aggregate(sk.sobol(X, X * [1, 2], max_order=1, shapley=False))

        assert aggregated.S_high[0] - aggregated.S_low[0] < 0.25
        is_covered.append(aggregated.S_low[0] <= 0.2 <= aggregated.S_high[0])
    assert np.mean(is_covered) >= 0.85


@pytest.mark.parametrize("chunks", [{"time": 10}, {"run": 100}])
def test_sobol_and_aggregate_are_lazy_for_chunked_output(X, series, chunks):
    def fail_on_compute(*args, **kwargs):
        raise AssertionError("The Dask graph was computed.")

    series = series[:, ::3]
    with dask.config.set(scheduler=fail_on_compute):
        lazy_result = sk.sobol(X, series.chunk(chunks))
        lazy_aggregated = sk.aggregate(lazy_result)

    expected = sk.sobol(X, series)
    xr.testing.assert_allclose(sk.check(lazy_result), expected, atol=1e-3)
    # Without `compute`, the comparison would run the whole graph once for each variable.
    xr.testing.assert_allclose(lazy_aggregated.compute(), sk.aggregate(expected), atol=1e-3)


def test_check_issues_warnings_of_lazy_result(X, series):
    series[:, 3] = 0.0
    series[5, 4] = np.nan
    with pytest.raises(sk.InputError, match="nan_policy"):
        sk.sobol(X, series.chunk(time=30)).compute()
    lazy_result = sk.sobol(X, series.chunk(time=30), nan_policy="omit")

    with pytest.warns(sk.SensitivityWarning) as caught_warnings:
        result = sk.check(lazy_result)

    # The count refers to all outputs rather than to one chunk, and no warning is repeated.
    assert "no variance to share out in 1 of the 60" in result.attrs["notes"]
    assert sum("rows were dropped" in str(warning.message) for warning in caught_warnings) == 1


def test_sobol_accepts_empty_chunk(X, series):
    Y = series[:, :2].chunk(time=(1, 0, 1))

    result = sk.sobol(X, Y)

    assert_allclose(result.ST[0], 1, atol=2e-3)


def test_sobol_gives_proportional_outputs_equal_indices_across_chunks(X, uniform_problem):
    X = X[:90]
    y = np.abs(X[:, 0] + X[:, 1])
    Y = xr.DataArray(np.outer(y, np.arange(1, 11)), dims=("run", "t")).chunk(t=(1, 9))

    result = sk.sobol(X, Y, uniform_problem)

    assert np.ptp(result.ST.values, axis=1).max() < 1e-6


def test_sobol_recovers_from_restart_of_dask_worker(X, uniform_problem, series):
    series = series[:, ::3]
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        result = client.persist(sk.sobol(X, series.chunk(time=10), uniform_problem))
        result.ST[:, 0].compute()

        client.restart_workers(list(client.has_what()))

        assert_allclose(result.ST.sel(input="a"), np.cos(series.time) ** 2, atol=1e-3)
