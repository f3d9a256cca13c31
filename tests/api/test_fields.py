"""Masked cells, weights in `aggregate`, and the advice on a field."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import salib_kernel as sk

pytestmark = pytest.mark.slow

X = pd.DataFrame(np.random.default_rng(0).random((60, 4)), columns=list("abcd"))
PROBLEM = {"names": list(X), "bounds": [[0, 1]] * 4}
# By input, lat and lon. "b" changes its sign, "c" acts in one cell of little variance, "d" in none.
COEFFICIENTS = xr.DataArray(
    np.zeros((4, 3, 8)), {"input": list(X), "lat": [0, 30, 60], "lon": range(8)}
)
COEFFICIENTS[0] = 2
COEFFICIENTS[1] = [[-1], [1], [1]]
COEFFICIENTS[:, 1, 2] = [0.1, 0, 0.3, 0]
COEFFICIENTS[:, 2, 5:] = np.nan
FIELD = xr.dot(xr.DataArray(X.values, dims=["run", "input"]), COEFFICIENTS).rename("height")
IS_MASKED = FIELD.isnull().all("run")
AREAS = np.cos(np.deg2rad(FIELD.lat))


@pytest.fixture(scope="module")
def result():
    return sk.sobol(X, FIELD, PROBLEM)


def test_sobol_gives_nan_only_in_masked_cells(result):
    assert_allclose(result.ST, COEFFICIENTS**2 / (COEFFICIENTS**2).sum("input"), atol=1e-3)
    assert (result.n_dropped == 0).all()


def test_sobol_masks_an_empty_column_of_a_frame_with_numeric_labels():
    series = FIELD.isel(lat=2, lon=[4, 5]).to_pandas()

    assert sk.sobol(X, series, PROBLEM).ST.sel(input="a").isnull().values.tolist() == [False, True]


def test_lazy_field_may_have_a_chunk_of_only_masked_cells():
    field = FIELD.isel(lat=[2], lon=[4, 5]).chunk(lon=1)

    lazy_result = sk.check(sk.sobol(X, field, PROBLEM))

    assert lazy_result.ST.sel(input="a").isnull().values.tolist() == [[False, True]]


def test_value_of_information_gives_nan_in_a_masked_case():
    field = FIELD.isel(lat=2, lon=[4, 5])
    benefits = xr.concat([field, 0 * field + 1.5], "option").transpose("run", ...)

    decision = sk.value_of_information(X, benefits, PROBLEM)

    assert decision.evpi.isnull().values.tolist() == [False, True]


@pytest.mark.parametrize(
    "Y", [FIELD.where(FIELD.run > 0), pd.DataFrame({"u": X.a, "v": np.nan}), FIELD * np.nan]
)
def test_missing_values_that_are_no_mask_are_rejected(Y):
    with pytest.raises(sk.InputError, match="missing or infinite"):
        sk.sobol(X, Y, PROBLEM)


def test_aggregate_matches_weights_by_label(result):
    variances = (AREAS * COEFFICIENTS**2).sum(["lat", "lon"])

    summary = sk.aggregate(result, weights=AREAS.where(~IS_MASKED)[::-1].T)

    assert_allclose(summary.ST, variances / variances.sum(), atol=1e-3)
    assert summary.direction.sel(input="c") == pytest.approx(1)


def test_aggregate_keeps_the_description_of_each_variable(result):
    summary = sk.aggregate(result, weights=AREAS.assign_attrs(units="km2"))

    assert all(summary[name].attrs == result[name].attrs for name in summary)


def test_aggregate_gives_the_same_in_two_steps(result):
    in_two_steps = sk.aggregate(sk.aggregate(result, "lat", AREAS))

    assert_allclose(in_two_steps.ST, sk.aggregate(result, weights=AREAS).ST)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": AREAS.rename(lat="latitude")}, "dimension 'latitude'"),
        ({"weights": AREAS[1:]}, "labels along 'lat'"),
        ({"weights": AREAS[1:].drop_vars("lat")}, "2 values along 'lat'"),
        ({"weights": -AREAS}, "nonnegative"),
        ({"weights": AREAS.where(AREAS.lat > 0)}, "missing weight"),
        ({"weights": [1, 2, 3]}, "DataArray"),
        ({"dim": 0}, "output dimensions"),
    ],
)
def test_aggregate_rejects_invalid_options(result, options, message):
    with pytest.raises(sk.InputError, match=message):
        sk.aggregate(result, **options)


def test_summary_gives_only_advice_that_holds_in_every_cell(result):
    text = str(sk.summarize(result))
    trends = {
        line[0]: line[21:].split("  ")[0] for line in text.splitlines() if "continuous" in line
    }

    assert '\n"d" can be fixed' in text
    assert 'The index of "c" is small on average' in " ".join(text.split())
    assert "rises and falls" not in text
    assert [trends["b"].strip(), trends["c"].strip()] == ["differs by output", "rises"]
    assert "can be fixed" not in str(sk.summarize(sk.aggregate(result)))


def test_summary_advises_no_fixing_if_a_cell_has_too_few_runs():
    series = xr.DataArray(np.c_[X.a, X.d.where(X.index < 10)], dims=["run", "lon"])

    with pytest.warns(sk.SensitivityWarning):
        text = " ".join(str(sk.summarize(sk.sobol(X, series, PROBLEM, nan_policy="omit"))).split())

    assert "can be fixed" not in text
    assert "too few runs in 1 of the outputs" in text


def test_maps_show_each_cell_with_longitude_on_the_x_axis(result):
    panels = sk.plots.maps(result.transpose("lon", ...).isel(lat=slice(None, None, -1)))

    ax = next(ax for ax in panels if ax.get_title() == "c")
    assert ax.get_xlabel() == "lon"
    assert_allclose(ax.collections[0].get_array().filled(np.nan), result.ST.sel(input="c"))


def test_report_has_maps(result, tmp_path):
    page = sk.write_report(result, tmp_path / "audit.html").read_text("utf-8")

    assert "Plot: Indices over lat and lon" in page
    assert page.index("Which way they push") < page.index("What interacts")
