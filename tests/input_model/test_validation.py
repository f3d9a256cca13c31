"""Declarations that a table cannot support."""

import pandas as pd
import pytest
from SALib.sample import latin
from scipy import stats

import salib_kernel as sk
from tests.input_model.helpers import resolve_inputs


def test_pair_with_both_corr_and_rank_corr_raises(mixed_inputs):
    pair = {("load", "width"): 0.1}

    with pytest.raises(sk.InputError, match="both a 'corr' and a 'rank_corr'"):
        resolve_inputs(mixed_inputs, {"corr": pair, "rank_corr": pair})


def test_correlation_of_a_nominal_input_raises(mixed_inputs):
    with pytest.raises(sk.InputError, match="'grid', whose levels have no order"):
        resolve_inputs(mixed_inputs, {"corr": {"grid": {"load": 0.5}}})


def test_declared_distribution_of_a_constant_column_raises(mixed_inputs):
    problem = {"dists": {"fire": stats.bernoulli(0.005)}}

    with pytest.raises(sk.InputError, match="'fire' has one value"):
        resolve_inputs(mixed_inputs.assign(fire=0), problem)


def test_grouped_latin_hypercube_raises_unless_law_is_sample():
    problem = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1]] * 3, "groups": list("ggh")}
    X = pd.DataFrame(latin.sample(problem, 50, seed=0), columns=list("abc"))

    with pytest.raises(sk.InputError, match=r"group 'g'.*sample_latin"):
        resolve_inputs(X, problem)
    assert resolve_inputs(X, problem, law="sample").design.dependence_blocks
