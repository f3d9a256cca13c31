"""User weights and replicate weights in the estimation of the input distribution."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.input_model.helpers import compute_marginal_mean, ignore_cautions, resolve_inputs

pytestmark = ignore_cautions


def test_weights_shift_the_distribution_and_reduce_the_effective_sample_size(rng):
    """The weights exp(a) shift a standard normal by 1, and divide the sample size by e."""
    X = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "b"])
    weights = np.exp(X.a.to_numpy())

    design = resolve_inputs(X, weights=weights).design

    means = [compute_marginal_mean(column) for column in design.columns]
    assert_allclose(means, [1, 0], atol=0.08)
    assert_allclose(design.effective_sample_size, weights.sum() ** 2 / (weights @ weights))
    assert_allclose(weights, np.exp(X.a))  # the caller's array is unchanged
    assert not design.is_random_sample


def test_weights_can_induce_dependence(rng):
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    weights = np.exp(-((X.a - X.b) ** 2) / 2)

    (block,) = resolve_inputs(X, weights=weights).design.dependence_blocks

    assert block.fitted_copula.correlations[0, 1] == pytest.approx(0.5, abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "direct"])
def test_weights_stay_with_their_rows_when_rows_are_aligned_by_label(rng, method):
    X = pd.DataFrame(rng.random((600, 2)), columns=["a", "b"])
    shuffled_y = (X.a + X.b).sample(frac=1, random_state=0)
    weights = (X.a < 0.5).to_numpy(dtype=float)

    from_array = sk.sobol(X, shuffled_y, weights=weights, method=method)
    from_column = sk.sobol(X.assign(w=weights), shuffled_y, weights="w", method=method)

    assert_allclose(from_array.ST, [0.2, 0.8], atol=0.06)
    assert_allclose(from_column.ST, [0.2, 0.8], atol=0.06)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("w", "must name a column"),
        (np.ones(7), "shape"),
        (np.zeros(120), "all 0"),
        (np.r_[-1, np.ones(119)], "row 0"),
        (np.r_[1e6, np.ones(119)], "effective sample size is 1 rows"),
    ],
)
def test_invalid_weights_raise(mixed_inputs, weights, message):
    with pytest.raises(sk.InputError, match=message):
        sk.sobol(mixed_inputs, mixed_inputs.load, weights=weights)


def test_identical_rows_keep_their_multiplicity_and_noisy_replicates_count_once(rng):
    X = rng.random((300, 2))
    X = np.repeat(X, np.where(X[:, 0] > 0.5, 3, 1), axis=0)

    for noise_std, expected_mean in [(0, 0.625), (0.1, 0.5)]:
        output = X[:, 0] + rng.normal(0, noise_std, len(X))
        column = resolve_inputs(X, output=output).design.columns[0]
        assert compute_marginal_mean(column) == pytest.approx(expected_mean, abs=0.035)


def test_weighted_marginals_are_invariant_to_row_order(rng):
    X = rng.lognormal(0, 0.4, (300, 2))
    weights = rng.choice([1, 1.7, 3.1], 300)
    order = rng.permutation(300)

    design = resolve_inputs(X, weights=weights).design
    permuted_design = resolve_inputs(X[order], weights=weights[order]).design

    for column, permuted_column in zip(design.columns, permuted_design.columns, strict=True):
        assert_allclose(permuted_column.distribution.nodes, column.distribution.nodes, rtol=1e-9)
