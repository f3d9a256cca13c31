"""Several outputs: shared fits, chained networks, missing values, aggregation and Dask."""

import numpy as np
import xarray as xr
from cases_sobol import draw_noise, make_correlated_inputs, make_inputs, make_problem

import salib_kernel as sk


def make_series(X, output_count):
    """Return a polynomial time series with the dimensions `run` and `time`."""
    x1, x2, x3 = X.to_numpy().T[:3, :, None]
    time = np.linspace(0, 1, output_count)
    values = x1 + 2 * time * x2 + time**2 * x1 * x3
    return xr.DataArray(values, {"time": time}, ["run", "time"], name="level")


def run_shared_fit():
    X = make_inputs(100)
    result = sk.sobol(X, make_series(X, 12))
    return [result, sk.aggregate(result)]


def run_long_series():
    X = make_inputs(100)
    return sk.sobol(X, make_series(X, 210), make_problem())


def run_duplicate_and_constant_outputs():
    X = make_inputs(100)
    Y = make_series(X, 3).values
    Y = np.column_stack([Y, -2 * Y, np.ones(100), np.full(100, np.nan)])
    result = sk.sobol(X, Y.reshape(100, 2, 4), make_problem(), nan_policy="omit")
    return [result, sk.aggregate(result), sk.aggregate(result, result.variance.dims[0])]


def run_noisy_series():
    X = make_inputs(450)
    Y = make_series(X, 14) + draw_noise((450, 14), 0.2) * (np.arange(14) > 3)
    return sk.sobol(X, Y, make_problem())


def run_chained_networks():
    X = make_inputs(450)
    x1, x2, x3 = X.to_numpy().T[:, :, None]
    return sk.sobol(X, np.abs(x1 - np.linspace(0.7, 1.3, 12) * x2) + x3, make_problem())


def run_missing_values():
    X = make_inputs(200)
    Y = make_series(X, 12)
    Y = Y.where(np.random.default_rng(2).random(Y.shape) > 0.02)
    return sk.sobol(X, Y, make_problem(), nan_policy="omit")


def run_dependent_series():
    X = make_correlated_inputs(150)
    return sk.sobol(X, make_series(X, 10))


def run_event_series():
    X = make_inputs(100)
    result = sk.sobol(X, make_series(X, 9), make_problem(), above=0.8, max_order=1)
    return [result, sk.aggregate(result)]


def run_dask():
    X = make_inputs(100)
    Y = make_series(X, 20).chunk(time=10)
    result = sk.sobol(X, Y, make_problem())
    return [
        sk.check(result),
        sk.aggregate(result).compute(),
        sk.check(sk.sobol(X, Y, method="direct")),
    ]


def run_outputs_of_mixed_difficulty():
    X = make_inputs(450)
    x1, x2, x3 = X.to_numpy().T[:, :, None]
    kinks = np.abs(x1 - np.linspace(0.7, 1.3, 9) * x2) + x3 + draw_noise((450, 9), 0.01)
    Y = np.column_stack([make_series(X, 4), kinks, x1 + draw_noise((450, 1))])
    return sk.sobol(X, Y, make_problem(), max_order=1)


def run_missing_values_large_table():
    X = make_inputs(9000)
    Y = make_series(X, 10) + draw_noise((9000, 10), 0.1)
    Y = Y.where(np.random.default_rng(2).random(Y.shape) > 0.01)
    return sk.sobol(X, Y, make_problem(), nan_policy="omit")


def run_rounding_error_outputs():
    X = make_inputs(60)
    single = X.x1.to_numpy(np.float32) + 1
    Y = np.column_stack([X.x1, (single + np.float32(0.7)) - single, (X.x1 + 0.1) - X.x1 - 0.1])
    return sk.sobol(X, Y, make_problem())
