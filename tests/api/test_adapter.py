"""SALib's interface: `analyze`, `KernelResult` and `ProblemSpec.analyze_kernel`."""

import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from SALib import ProblemSpec
from SALib.analyze import sobol as salib_sobol
from SALib.sample import sobol as saltelli

import salib_kernel as sk
from tests.helpers import get_caution_codes

plt.switch_backend("agg")


def evaluate_model(X):
    """On [-1, 1]^3, the total indices are 1/4, 3/4 and 3/4."""
    return X[:, 0] + 3 * X[:, 1] * X[:, 2]


@pytest.mark.slow
def test_analyze_matches_keys_values_and_tables_of_salib(uniform_problem):
    X = saltelli.sample(uniform_problem, 512, seed=1)
    y = evaluate_model(X)
    expected = salib_sobol.analyze(uniform_problem, y, seed=1)

    result = sk.analyze(uniform_problem, X, y)

    assert list(result) == list(expected)
    for key in ("S1", "ST", "S2"):
        assert_allclose(result[key], expected[key], atol=0.02)
    for table, expected_table in zip(result.to_df(), expected.to_df(), strict=True):
        assert list(table.columns) == list(expected_table.columns)
        assert list(table.index) == list(expected_table.index)


@pytest.mark.slow
def test_analyze_prints_and_pickles_first_order_result(X, uniform_problem, capsys):
    Y = evaluate_model(X)[:, None]

    result = sk.analyze(uniform_problem, X, Y, calc_second_order=False, print_to_console=True)
    dataset = pickle.loads(pickle.dumps(result)).to_xarray()

    assert list(result) == ["S1", "S1_conf", "ST", "ST_conf"]
    assert "ST_conf" in capsys.readouterr().out
    expected_half_widths = np.maximum(dataset.ST_high - dataset.ST, dataset.ST - dataset.ST_low)
    assert_allclose(result["ST_conf"], expected_half_widths)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Parallel analysis", "ignore:Analysis was not parallelized")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("output_count", [1, 2])
@pytest.mark.parametrize(
    "run_analysis",
    [
        pytest.param(lambda spec: spec.analyze_kernel(), id="analyze_kernel"),
        pytest.param(lambda spec: spec.analyze_kernel(nprocs=2), id="ignored_nprocs"),
        pytest.param(lambda spec: spec.analyze(sk.analyze), id="analyze"),
        pytest.param(lambda spec: spec.analyze(sk.analyze, nprocs=2), id="process_pool"),
    ],
)
def test_problem_spec_prints_plots_and_converts_analysis(
    request, X, uniform_problem, output_count, run_analysis
):
    # SALib starts a process pool only if there is more than one output.
    if output_count > 1 and "process_pool" in request.node.callspec.id:
        reason = "SALib's process pool fails inside dill 0.4.1 on Python 3.15"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    Y = np.c_[evaluate_model(X), X[:, 2]][:, :output_count]
    expected_totals = np.array([[0.25, 0], [0.75, 0], [0.75, 1]])[:, :output_count]

    spec = run_analysis(ProblemSpec(uniform_problem).set_samples(X).set_results(Y))

    assert "S2_conf" in str(spec)
    assert len(spec.to_df()) == (3 if output_count == 1 else 2)
    spec.plot()
    spec.heatmap()
    plt.close("all")
    assert_allclose(sk.to_xarray(spec).ST.values.reshape(3, -1), expected_totals, atol=1e-3)


@pytest.mark.slow
def test_analyze_returns_one_index_per_group(X, uniform_problem):
    problem = uniform_problem | {"groups": ["one", "two", "two"]}

    result = sk.analyze(problem, X, evaluate_model(X))

    assert list(result.to_df()[1].index) == ["one", "two"]
    assert_allclose(result["S1"], [0.25, 0.75], atol=1e-3)


@pytest.mark.slow
def test_analyze_returns_exceedance_probability(X, uniform_problem):
    result = sk.analyze(uniform_problem, X, X[:, 0], above=0.5)

    assert result.probability == pytest.approx([0.25] * 3, abs=0.01)
    assert_allclose(result["ST"], [1, 0, 0], atol=0.01)


@pytest.fixture
def two_output_spec(X, uniform_problem):
    problem = uniform_problem | {"outputs": ["u", "v"]}
    return ProblemSpec(problem).set_samples(X).set_results(X[:, :2])


@pytest.mark.slow
def test_analyze_kernel_accepts_one_threshold_per_output(two_output_spec):
    two_output_spec.analyze_kernel(below={"u": 0, "v": 0.8})

    assert_allclose(sk.to_xarray(two_output_spec).probability, [0.5, 0.9], atol=0.01)
    summary_text = " ".join(str(sk.summarize(two_output_spec)).split())
    assert "v below 0.8 is 90%" in summary_text


def test_analyze_kernel_rejects_by(two_output_spec):
    with pytest.raises(sk.InputError, match=r"sobol\(X, Y, problem, by='a'\)"):
        two_output_spec.analyze_kernel(by="a")


@pytest.mark.slow
def test_import_adds_analyze_kernel_and_loads_no_estimator():
    code = (
        "import sys, SALib, salib_kernel as sk, salib_kernel.cli\n"
        "assert SALib.ProblemSpec.analyze_kernel\n"
        "assert not {'salib_kernel.input_model', 'salib_kernel.surrogates'} & set(sys.modules)\n"
        "assert sk.smoothing and sk.kernels and sk.integral and sk.plots\n"
        "assert all(getattr(sk, name) for name in sk.__all__) and {*sk.__all__} <= {*dir(sk)}"
    )

    subprocess.run([sys.executable, "-c", code], check=True)


def test_analyze_rejects_several_outputs(X, uniform_problem):
    with pytest.raises(sk.InputError, match="3 outputs"):
        sk.analyze(uniform_problem, X, X)


def test_analyze_rejects_unknown_option(X, uniform_problem):
    with pytest.raises(TypeError, match="no option"):
        sk.analyze(uniform_problem, X, evaluate_model(X), resamples=10)


def test_analyze_kernel_requires_samples(X, uniform_problem):
    with pytest.raises(sk.InputError, match="set_samples"):
        ProblemSpec(uniform_problem).set_results(evaluate_model(X)).analyze_kernel()


def test_analyze_kernel_requires_results(uniform_problem):
    with pytest.raises(sk.InputError, match="no results"):
        ProblemSpec(uniform_problem).analyze_kernel()


def test_to_xarray_requires_analysis(uniform_problem):
    with pytest.raises(sk.InputError, match="analyze_kernel"):
        sk.to_xarray(ProblemSpec(uniform_problem))


@pytest.mark.slow
def test_analyze_accepts_labeled_inputs_and_lazy_output(X, uniform_problem, rng):
    inputs = xr.Dataset({name: ("run", column) for name, column in zip("abc", X.T, strict=True)})
    noise = xr.Dataset({"y": ("run", rng.normal(size=1000))}).chunk()

    with pytest.warns(sk.SensitivityWarning):
        result = sk.analyze(uniform_problem, inputs, noise)

    assert "much_unexplained" in get_caution_codes(result.to_xarray())
    assert result["S1"].max() < 0.02


@pytest.mark.slow
def test_analyze_adds_salibs_shapley_keys(rng):
    X = rng.random((40, 2))

    result = sk.analyze({"bounds": [[0, 1]] * 2}, X, X @ [1, 2], shapley=True)

    assert_allclose(result["shapley"], [1 / 12, 4 / 12], atol=0.005)
    assert_allclose(result.to_df()[-1].shapley_normalized, [0.2, 0.8], atol=0.01)
    assert result["shapley_conf"].shape == result["shapley_normalized_conf"].shape == (2,)
