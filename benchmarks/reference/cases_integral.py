"""The function `integrate` and the module `salib_kernel.integral`."""

import numpy as np
import pandas as pd
from interface_support import call_each, make_inputs

import salib_kernel as sk

UNIT_SQUARE = [[0, 1], [0, 1]]
FIELDS = ("value", "standard_error", "bandwidth", "n_used", "n_unresolved", "notes")


def describe_integral(result):
    """Return the documented members of an `Integral`."""
    return {name: getattr(result, name) for name in FIELDS} | {"interval": result.interval(0.9)}


def integrate_values(*arguments, **options):
    """Return the documented members of the result of `integrate`."""
    return describe_integral(sk.integrate(*arguments, **options))


def run_options():
    X = make_inputs(300, "ab")
    phi = np.exp(X.sum(axis=1))
    functional = sk.integral.regression_functional(X, phi, X["a"], UNIT_SQUARE)
    return {
        "bounds": integrate_values(X, phi[::-1], UNIT_SQUARE),
        "no_bounds": integrate_values(X, phi),
        "uncorrected": integrate_values(X, phi, UNIT_SQUARE, corrected=False),
        "as_printed": integrate_values(X, phi, UNIT_SQUARE, as_printed=True),
        "bandwidth": integrate_values(X, phi, UNIT_SQUARE, bandwidth=[0.2, 0.3]),
        "narrow_bandwidth": integrate_values(X, phi, UNIT_SQUARE, bandwidth=0.02),
        "zero": integrate_values(X, 0 * phi),
        "functional": describe_integral(functional),
    }


def run_designs():
    rng = np.random.default_rng(0)
    uniform = rng.random((1000, 2))
    normal = rng.normal(size=(500, 2))
    correlated = normal @ [[1, 0.95], [0, 0.3]]
    cauchy = rng.standard_cauchy(500)
    perforated = uniform[np.hypot(*(uniform - 0.5).T) > 0.15]
    clustered = np.r_[rng.random(500), rng.normal(0.5, 0.01, 500)]
    thinning = rng.beta(1, 5, 5000)
    wide = rng.random((200, 6))
    return call_each(
        {
            "rounded": lambda: integrate_values(uniform.round(2), uniform[:, 0], UNIT_SQUARE),
            "correlated": lambda: integrate_values(correlated, np.exp(-(normal**2).sum(1))),
            "long_tails": lambda: integrate_values(cauchy, np.exp(-(cauchy**2))),
            "hole": lambda: integrate_values(perforated, 1 + perforated[:, 0], UNIT_SQUARE),
            "clustered": lambda: integrate_values(clustered, 1 + clustered, [0, 1]),
            "thinning": lambda: integrate_values(thinning, 1 + thinning, [0, 1]),
            "unbounded": lambda: integrate_values(uniform[:, 0], uniform[:, 0] ** -1.5, [0, 1]),
            "six_dimensions": lambda: integrate_values(wide, wide.sum(1), [[0, 1]] * 6),
        }
    )


def run_binned_sums():
    X = make_inputs(6000, "ab").to_numpy()
    return [
        integrate_values(X, np.sin(3 * X).prod(1), UNIT_SQUARE),
        integrate_values(X[:, 0], X[:, 0] < 0.4),
    ]


def run_weights():
    sums = np.array([-1.0, 0.0, 4.0, 9.0])
    density, variance = sk.integral.leave_one_out_density(sums, sums**2 / 2, 10)
    return {
        "density": [density, variance],
        "stable": sk.integral.stable_weights(density, variance),
        "printed": sk.integral.printed_weights(density, variance),
        "constants": [sk.integral.variance_constant(dimension) for dimension in (1, 2, 3)],
    }


def run_errors():
    X = make_inputs(100, "ab")
    phi = X["a"]
    normal = np.random.default_rng(0).normal(size=1000)
    square = make_inputs(1000, "ab")
    triangle = square[square.sum(axis=1) < 1]
    wide = make_inputs(12_000, "abcdef")
    return call_each(
        {
            "conf_level": lambda: sk.integrate(X, phi).interval(95),
            "row_count": lambda: sk.integrate(X[:10], phi[:10]),
            "shape": lambda: sk.integrate(np.ones((30, 13)), phi),
            "length": lambda: sk.integrate(X, phi[1:]),
            "index": lambda: sk.integrate(X, phi.set_axis(range(1, 101))),
            "text_column": lambda: sk.integrate(X.assign(c="p"), phi),
            "text_values": lambda: sk.integrate(X, ["p"] * 100),
            "function": lambda: sk.integrate(X, np.sin),
            "complex": lambda: sk.integrate(X, 1j * phi),
            "dates": lambda: sk.integrate(X, pd.to_datetime(phi)),
            "masked": lambda: sk.integrate(X, np.ma.masked_less(phi.to_numpy(), 0.5)),
            "bounds_shape": lambda: sk.integrate(X, phi, [0, 1]),
            "bounds_order": lambda: sk.integrate(X, phi, [[1, 0], [0, 1]]),
            "outside_bounds": lambda: sk.integrate(X, phi, [[0, 0.5], [0, 1]]),
            "negative_bandwidth": lambda: sk.integrate(X, phi, bandwidth=-1),
            "wide_bandwidth": lambda: sk.integrate(X, phi, UNIT_SQUARE, bandwidth=2),
            "point_mass": lambda: sk.integrate(X.clip(0.5), phi),
            "collinear": lambda: sk.integrate(X.assign(b=2 * phi), phi),
            "tail": lambda: sk.integrate(normal, 1 + normal**2),
            "empty_region": lambda: sk.integrate(triangle, 1 + triangle["a"], UNIT_SQUARE),
            "pair_count": lambda: sk.integrate(wide, wide["a"], bandwidth=0.9),
        }
    )
