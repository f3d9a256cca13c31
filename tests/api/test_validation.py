"""`Emulator.validate_fit`, and the labels of predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import salib_kernel as sk
from salib_kernel.surrogates import held_out

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]


def sample_inputs(seed, row_count):
    return pd.DataFrame(np.random.default_rng(seed).random((row_count, 2)), columns=["a", "b"])


def simulate_noisy_runs(seed, row_count):
    """The inputs explain 3/4 of the variance, and the noise has a standard deviation of 1/2."""
    X = sample_inputs(seed, row_count)
    noise = np.random.default_rng(seed + 1).normal(0, 0.5, row_count)
    return X, (10 - 3 * X.a + noise).rename("y")


def simulate_field(X):
    """Return exact outputs along `model` and `day`, of which the first is masked."""
    values = np.c_[np.nan * X.a, X.a, X.b, X.a + X.b].reshape(-1, 2, 2)
    return xr.DataArray(values, {"model": ["p", "q"], "day": [1, 2]}, ("case", "model", "day"))


NOISY_X, NOISY_Y = simulate_noisy_runs(0, 560)
X = sample_inputs(2, 40)
NEW_X = sample_inputs(3, 7)


@pytest.fixture(scope="module")
def noisy_emulator():
    return sk.emulate(NOISY_X, NOISY_Y)


@pytest.fixture(scope="module")
def field_emulator():
    return sk.emulate(X, simulate_field(X), nan_policy="omit")


def test_validate_fit_predicts_every_row_without_training_on_it(noisy_emulator, monkeypatch):
    folds = []
    predict_fold = held_out._predict_fold

    def record_fold(design, y, is_training, is_test):
        folds.append((is_training, is_test))
        return predict_fold(design, y, is_training, is_test)

    monkeypatch.setattr(held_out, "_predict_fold", record_fold)

    validation = noisy_emulator.validate_fit()

    assert not any((is_training & is_test).any() for is_training, is_test in folds)
    assert_array_equal(validation.observed, NOISY_Y)
    assert validation.n_scored == len(NOISY_Y)
    assert_allclose(validation.predicted, 10 - 3 * NOISY_X.a, atol=0.4)
    squared_errors = (validation.predicted.values - NOISY_Y) ** 2
    assert validation.rmse == pytest.approx(squared_errors.mean() ** 0.5)
    assert validation.r2 == pytest.approx(1 - squared_errors.mean() / NOISY_Y.var(ddof=0))
    assert validation.model_weight.sum() == pytest.approx(1)


def test_validate_fit_scores_complete_new_runs_like_predict_interval(noisy_emulator):
    X_test, y_test = simulate_noisy_runs(4, 300)
    lower, upper = noisy_emulator.predict_interval(X_test)
    is_covered = (lower <= y_test) & (y_test <= upper)
    X_test.loc[0, "a"] = np.nan
    y_test[1] = -9999

    validation = noisy_emulator.validate_fit(X_test.assign(remark="x"), y_test[::-1])

    validation = validation.sortby("run")
    assert validation.n_scored == 298
    assert validation.predicted[:2].isnull().all()
    assert_allclose(validation.predicted[2:], noisy_emulator.predict(X_test[2:]))
    assert validation.interval_coverage == pytest.approx(is_covered[2:].mean())
    assert validation.r2 == pytest.approx(0.75, abs=0.06)


def test_validate_fit_uses_weights_and_skips_dropped_rows():
    inputs, y = simulate_noisy_runs(6, 40)
    y[3] = np.nan
    weights = 0.2 + inputs.b

    validation = sk.emulate(inputs, y, weights=weights, nan_policy="omit").validate_fit()

    squared_errors = ((validation.predicted.values - y) ** 2).drop(3)
    assert validation.predicted.isnull().values.nonzero()[0].tolist() == [3]
    assert validation.rmse**2 == pytest.approx(np.average(squared_errors, weights=weights.drop(3)))


def test_validate_fit_matches_outputs_by_label_and_masks_empty_cells(field_emulator, tmp_path):
    shuffled = simulate_field(NEW_X).isel(day=[1, 0]).transpose("case", "day", "model")
    emulator = pickle.loads(pickle.dumps(field_emulator))

    for validation in (emulator.validate_fit(), emulator.validate_fit(NEW_X, shuffled)):
        assert validation.predicted.dims == ("run", "output_model", "day")
        assert_allclose(validation.r2, [[np.nan, 1], [1, 1]], atol=1e-6)
        assert_allclose(validation.interval_coverage, [[np.nan, 1], [1, 1]])
        validation.to_netcdf(tmp_path / "validation.nc")


@pytest.mark.parametrize(
    ("X_test", "y_test", "message"),
    [
        (NEW_X[["a"]], simulate_field(NEW_X), "no column 'b'"),
        (NEW_X, simulate_field(NEW_X).assign_coords(day=[2, 3]), "lacks 1 along 'day'"),
        (NEW_X, simulate_field(NEW_X).rename(day="hour"), "output dimensions"),
        (NEW_X, NEW_X.a, "shape"),
        (NEW_X, simulate_field(NEW_X) * np.nan, "None of the 7 test runs"),
        (NEW_X, None, "together"),
        (NEW_X[:0], simulate_field(NEW_X)[:0], "0 rows"),
    ],
)
def test_validate_fit_rejects_runs_with_other_columns(field_emulator, X_test, y_test, message):
    with pytest.raises(sk.InputError, match=message):
        field_emulator.validate_fit(X_test, y_test)


def test_validate_fit_rejects_a_table_without_the_fitted_output(noisy_emulator):
    with pytest.raises(sk.InputError, match="Y lacks 'y'"):
        noisy_emulator.validate_fit(NEW_X, NEW_X.a.to_frame("z"))


@pytest.mark.parametrize(
    "index",
    [pd.date_range("2020", periods=7, tz="UTC"), pd.MultiIndex.from_product([["p"], range(7)])],
)
def test_validate_fit_saves_any_run_labels_as_netcdf(noisy_emulator, index, tmp_path):
    runs = NEW_X.set_axis(index)

    noisy_emulator.validate_fit(runs, runs.a).to_netcdf(tmp_path / "validation.nc")

    assert xr.load_dataset(tmp_path / "validation.nc").indexes["run"].is_unique


def test_new_runs_need_no_run_identifiers():
    table = X.assign(run_id=range(40), job=[f"job{index}" for index in range(40)])
    emulator = sk.emulate(table, X.a + X.b)
    sample = emulator.sample(5, seed=0)

    assert_allclose(emulator.predict(sample), sample.a + sample.b, atol=1e-6)
    assert_allclose(emulator.predict(table.to_numpy()), X.a + X.b, atol=1e-6)
    assert emulator.validate_fit(NEW_X, NEW_X.a + NEW_X.b).r2 == pytest.approx(1)


def test_predict_returns_labels_only_for_xarray_inputs(field_emulator):
    labeled_inputs = xr.Dataset(NEW_X.rename_axis("case")).assign_coords(case=list("tuvwxyz"))
    expected = simulate_field(NEW_X).assign_coords(case=labeled_inputs.case)

    xr.testing.assert_allclose(field_emulator.predict(labeled_inputs), expected, atol=1e-5)
    lower, _ = field_emulator.predict_interval(labeled_inputs.to_dataarray("name").T)
    xr.testing.assert_allclose(lower, expected, atol=1e-3)
    assert type(field_emulator.predict(NEW_X)) is np.ndarray
    assert field_emulator.main_effect("a").sel(model="p", day=1).isnull().all()


def test_emulator_repr_names_its_error(noisy_emulator):
    assert f"RMSE {noisy_emulator.error:.3g}" in repr(noisy_emulator)
