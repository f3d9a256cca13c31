"""The validation and encoding of the arguments of `regress`, `anova` and `plugin_indices`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from salib_kernel.errors import InputError
from salib_kernel.kernels import DiscreteTriangular, Epanechnikov, Gaussian, Matern52, Nominal
from salib_kernel.smoothing import anova, plugin_indices, regress
from tests.smoothing.helpers import make_mixed_table


def test_unevenly_spaced_levels_are_encoded_one_step_apart():
    level_indices = np.repeat([0, 1, 2], 3)
    y = np.arange(9.0)

    result = regress(np.array([0.1, 5, 700])[level_indices], y, bandwidth=1.0)

    expected = regress(level_indices, y, bandwidth=1.0)
    assert_allclose(result.fitted(), expected.fitted())


@pytest.mark.parametrize(
    "kernel", ["triangular", "gaussian", "epanechnikov", DiscreteTriangular(2, 3.0), Gaussian(2.0)]
)
def test_one_kernel_leaves_a_text_column_nominal(kernel):
    X, y = make_mixed_table(60)

    result = regress(X[["k", "c"]], y, kernel=kernel)

    assert isinstance(result.kernels["c"], Nominal)
    assert result.kernels == regress(X[["k", "c"]], y, kernel={"k": kernel}).kernels


@pytest.mark.parametrize("kernel", [DiscreteTriangular(1, 1.0), Gaussian(0.8)])
def test_ordered_text_categories_are_smoothed_like_their_codes(kernel):
    codes = np.tile([2, 0, 1], 3)
    grades = pd.Series(pd.Categorical.from_codes(codes, ["low", "medium", "high"], ordered=True))
    y = np.arange(9.0)

    result = regress(grades, y, kernel=kernel)

    assert_allclose(result(["low", "high"]), regress(codes, y, kernel=kernel)([0, 2]))


def test_continuous_kernel_reads_booleans_as_numbers():
    X, y = make_mixed_table(60)

    result = regress(X.k > 1, y, kernel=Gaussian(1.0))

    assert_allclose(result.fitted(), regress(1 * (X.k > 1), y, kernel=Gaussian(1.0)).fitted())


def test_kernel_objects_fix_the_bandwidth_and_the_arm():
    X, y = make_mixed_table(60)
    kernels = {"u": Epanechnikov(0.3), "k": DiscreteTriangular(3, 0.5), "c": Nominal(3, 0.2)}

    assert regress(X, y, kernel=kernels).kernels == kernels


@pytest.mark.parametrize("bandwidth", [0.0, 0.25, "cv", "plugin"])
def test_bandwidth_overrides_that_of_a_kernel_object(bandwidth):
    X, y = make_mixed_table(60)

    result = regress(X.k, y, kernel=DiscreteTriangular(2, 7.0), bandwidth=bandwidth)

    assert result.kernels == regress(X.k, y, arm=2, bandwidth=bandwidth).kernels


def test_bandwidth_mapping_overrides_only_the_inputs_that_it_names():
    X, y = make_mixed_table(60)

    result = regress(X[["u", "k"]], y, kernel=Gaussian(0.5), bandwidth={"u": 0.1})

    assert result.kernels == {"u": Gaussian(0.1), "k": Gaussian(0.5)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: regress(X.assign(u=X.u.where(X.k > 0)), y), "'u' has .* missing"),
        (lambda X, y: regress(X.assign(c=X.c.where(X.k > 0)), y), "'c' has .* missing"),
        (lambda X, y: regress(X, np.ma.masked_less(y, 0.5)), "Y has .* missing"),
        (lambda X, y: regress(X, y * 1j), "complex"),
        (lambda X, y: regress(pd.to_timedelta(X.u, "D"), y), "'u' holds timedelta"),
        (lambda X, y: regress([[1, 2], [3], [4, 5]], y[:3]), "ragged"),
        (lambda X, y: regress(X[["u", "k"]], y)([0.1, 0.2], [1, 2, 3]), "broadcast"),
        (lambda X, y: regress(X, y[1:]), "one response"),
        (lambda X, y: regress(X, pd.Series(y)[::-1]), "different indexes"),
        (lambda X, y: regress(X, y, kernel="box"), "choose from"),
        (lambda X, y: regress(X, y, kernel={"c": "gaussian"}), "'c' is not numeric"),
        (lambda X, y: regress(X, y, kernel={"c": Gaussian(1.0)}), "'c' is not numeric"),
        (lambda X, y: regress(X, y, kernel=[None, None, "triangular"]), "'c' has no order"),
        (lambda X, y: regress(X, y, kernel=Matern52(1.0)), "choose from"),
        (lambda X, y: regress(X.c, y, kernel="box"), "choose from"),
        (lambda X, y: regress(X, y, kernel={"c": "triangular"}), "'c' has no order"),
        (lambda X, y: regress(X, y, bandwidth={"v": 1}), "not inputs"),
        (lambda X, y: regress(X, y, bandwidth={"u": -1}), "'u': bandwidth"),
        (lambda X, y: regress(X, y, bandwidth="plugin"), "'u' has a gaussian kernel"),
        (lambda X, y: regress(X, y, degree=2), "degree"),
        (lambda X, y: regress(X.c, y)(["z"]), "no level"),
        (lambda X, y: regress(X.k, y)([0.5]), "at integers"),
        (lambda X, y: anova(np.eye(50), y[:50]), "Lower max_order"),
        (lambda X, y: plugin_indices(X, 0 * y, max_order=1), "constant"),
        (lambda X, y: plugin_indices(X.k, np.c_[y, 0 * y]), "Output 'y2' is constant"),
        (lambda X, y: plugin_indices(X.k, np.c_[y, np.nan * y]), "Output 'y2' has .* missing"),
        (lambda X, y: plugin_indices(X.k, np.ma.masked_less(np.c_[y, y], 0.5)), "'y1' has .* miss"),
        (lambda X, y: plugin_indices(X.k, X[["u", "c"]]), "Output 'c' is not numeric"),
        (lambda X, y: plugin_indices(X.k, X[["u", "u"]]), "unique column names"),
        (lambda X, y: plugin_indices(X.k, X[["u", "k"]][::-1]), "different indexes"),
        (lambda X, y: plugin_indices(X.k, [[1, 2], [3]]), "Y is ragged"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    X, y = make_mixed_table(60)

    with pytest.raises(InputError, match=message):
        call(X, y)
