"""The modules `salib_kernel.kernels` and `salib_kernel.smoothing`."""

import numpy as np
import pandas as pd
from interface_support import call_each, make_inputs, make_mixed_runs, make_runs

import salib_kernel as sk


def describe_regression(fit):
    """Return the kernels and the fitted values of a `Regression`."""
    kernels = {
        name: (type(kernel).__name__, kernel.bandwidth) for name, kernel in fit.kernels.items()
    }
    return {"kernels": kernels, "fitted": fit.fitted(), "leave_one_out": fit.leave_one_out()}


def run_kernels():
    kernels = sk.kernels
    offsets = np.arange(-6, 7) / 2
    points = make_inputs(20, "ab").to_numpy() - 0.5
    triangular = kernels.DiscreteTriangular(2, 0.7)
    return {
        "triangular": triangular(offsets),
        "constants": [
            triangular.modal_probability,
            triangular.variance,
            triangular.A,
            triangular.V,
        ],
        "gaussian": kernels.Gaussian(0.8)(offsets),
        "epanechnikov": kernels.Epanechnikov(2.0)(offsets),
        "nominal": kernels.Nominal(4, 0.3)(offsets),
        "matern": kernels.Matern52(1.5)(offsets),
        "product": kernels.Product((kernels.Gaussian(0.5), kernels.Matern52(1.0)))(points),
        "radial_order_4": kernels.RadialOrder4(2, 0.5)(points),
        "radial_epanechnikov": kernels.RadialEpanechnikov(2, 0.5)(points),
    }


def run_regression():
    X, y = make_mixed_runs()
    regress = sk.smoothing.regress
    large = make_inputs(2500, "ab")
    local_linear = regress(X[["a", "count"]], y, degree=1)
    fits = {
        "mixed": regress(X, y),
        "local_linear": local_linear,
        "epanechnikov": regress(X["a"].to_numpy(), y.to_numpy(), kernel="epanechnikov"),
        "plugin": regress(X[["count", "policy"]], y, bandwidth={"count": "plugin"}, arm=2),
        "uneven_levels": regress(X[["count"]] * 2.5, y, bandwidth=[0.5]),
        "binned": regress(large, np.sin(3 * large["a"]), bandwidth=0.1),
    }
    outcomes = {name: describe_regression(fit) for name, fit in fits.items()}
    return outcomes | {"predictions": local_linear([0.2, 0.8], 3)}


def run_long_columns():
    x = np.random.default_rng(0).integers(0, 6, 100_000)
    return sk.smoothing.regress(x, np.sqrt(x), bandwidth=0.5)(np.arange(6))


def run_decomposition():
    X, y = make_mixed_runs()
    X = X[["a", "count"]]
    parts = sk.smoothing.anova(X, y)
    indices = sk.smoothing.plugin_indices(X, y, degree=1)
    return {
        "components": [parts.mean, parts["count"]([2, 3]), parts["a", "count"](0.5, [2, 3])],
        "indices": [indices.S, indices.S_closed, indices.ST],
        "amise": sk.smoothing.amise_bandwidth([5, 8, 0, 6], [1, 2, 0, 5], [1, 2, 0, np.nan], 1),
        "amise_no_variance": sk.smoothing.amise_bandwidth([1, 1], [1, 2], [np.nan, np.nan], 1),
    }


def run_cell_regression():
    X, y = make_runs(600)
    responses = y.to_numpy()[:, None] <= [1, 2, 3]
    regress_cells = sk.smoothing.regress_cells
    outcomes = {}
    for kind, size in (
        ("continuous", 64),
        ("continuous", 300),
        ("discrete", 6),
        ("categorical", 4),
    ):
        cells = (X["a"] * size).astype(int).to_numpy()
        outcomes[f"{kind} {size}"] = [
            regress_cells(cells, responses, size, kind),
            regress_cells(cells, responses, size, kind, 0.5, 1 + X["c"].to_numpy()),
        ]
    return outcomes


def run_errors():
    X, y = make_mixed_runs(30)
    kernels = sk.kernels
    smoothing = sk.smoothing
    regress = smoothing.regress
    fit = regress(X[["count", "policy"]], y)
    parts = smoothing.anova(X[["a", "b"]], y, bandwidth=0.2)
    large = make_inputs(51_000, "abcdef")
    calls = {
        "zero_bandwidth": lambda: kernels.Gaussian(0),
        "negative_arm": lambda: kernels.DiscreteTriangular(-1, 1),
        "negative_exponent": lambda: kernels.DiscreteTriangular(1, -1),
        "nominal_bandwidth": lambda: kernels.Nominal(2, 0.9),
        "offset_shape": lambda: kernels.RadialOrder4(2, 1)(np.zeros(3)),
        "amise_shapes": lambda: smoothing.amise_bandwidth([1, 2], [1], [1], 1),
        "argument_count": lambda: fit(1),
        "broadcast": lambda: fit([1, 2], ["keep"] * 3),
        "unknown_level": lambda: fit(1, "other"),
        "fractional_level": lambda: fit(1.5, "keep"),
        "component_arguments": lambda: parts["a"](1, 2),
        "unknown_term": lambda: parts["q"],
        "max_order": lambda: smoothing.anova(X, y, max_order=0),
        "term_count": lambda: smoothing.anova(make_inputs(30, range(50)), y),
        "constant_output": lambda: smoothing.plugin_indices(X[["a"]], 0 * y),
        "ragged": lambda: regress([[1, 2], [3]], y),
        "no_rows": lambda: regress([], y),
        "repeated_names": lambda: regress(X[["a", "a"]], y),
        "index": lambda: regress(X, y[::-1]),
        "length": lambda: regress(X, y.to_numpy()[1:]),
        "complex_output": lambda: regress(X, 1j * y),
        "text_output": lambda: regress(X, X["policy"]),
        "missing_output": lambda: regress(X, y * np.nan),
        "dates": lambda: regress(pd.to_datetime(X["count"]), y),
        "unknown_input": lambda: regress(X, y, kernel={"q": "gaussian"}),
        "option_count": lambda: regress(X, y, bandwidth=[1]),
        "unknown_kernel": lambda: regress(X, y, kernel="box"),
        "unordered": lambda: regress(X, y, kernel={"policy": "triangular"}),
        "degree": lambda: regress(X, y, degree=2),
        "unknown_rule": lambda: regress(X, y, bandwidth="auto"),
        "plugin_on_continuous": lambda: regress(X, y, bandwidth="plugin"),
        "negative_bandwidth": lambda: regress(X, y, bandwidth=-1),
        "pair_count": lambda: regress(large, large["a"], bandwidth=0.01).leave_one_out(),
    }
    return call_each(calls, (KeyError,))
