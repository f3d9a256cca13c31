"""Each tutorial runs, and the claims of its text hold for the values that it computes."""

import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

from tests.helpers import REPOSITORY_ROOT

TUTORIAL_DIRECTORY = REPOSITORY_ROOT / "tutorials"
NOTEBOOK_NAMES = sorted(path.stem for path in TUTORIAL_DIRECTORY.glob("*.ipynb"))


def read_code_cells(name):
    notebook = json.loads((TUTORIAL_DIRECTORY / f"{name}.ipynb").read_text(encoding="utf-8"))
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


@pytest.fixture
def run_notebook(tmp_path, monkeypatch):
    """Yield a function that runs a notebook in an empty directory, and returns its namespace."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())

    def execute_cells(name):
        namespace = {"__name__": "__main__"}
        for number, cell in enumerate(read_code_cells(name), start=1):
            exec(compile("".join(cell["source"]), f"{name}, cell {number}", "exec"), namespace)
        return namespace

    yield execute_cells
    plt.close("all")


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_saved_outputs_have_figure_and_no_error_or_path(name):
    cells = read_code_cells(name)
    outputs = [output for cell in cells for output in cell["outputs"]]

    assert all(cell["execution_count"] for cell in cells)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for output in outputs:
        assert output["output_type"] != "error"
        assert output.get("name") != "stderr"
        output.get("data", {}).pop("image/png", None)  # Base64 text may contain "/tmp/" by chance.
        assert not re.search(r"site-packages|\.py:\d|/tmp/|/home/", json.dumps(output))


@pytest.mark.slow
def test_integrals_tutorial_converges_faster_than_monte_carlo(run_notebook, capsys):
    namespace = run_notebook("integrals")

    monte_carlo_se = namespace["values"].std() / 1000**0.5
    assert namespace["result"].standard_error < monte_carlo_se / 10
    assert namespace["slopes"] == pytest.approx({"Monte Carlo": -0.5, "integrate": -1}, abs=0.2)
    for name in ("result", "cloud"):
        lower, upper = namespace[name].interval()
        assert lower < namespace["TRUTH"] < upper
    assert "leaves part of its box empty" in capsys.readouterr().out


@pytest.mark.slow
def test_first_analysis_tutorial_has_smallest_error(run_notebook):
    namespace = run_notebook("first-analysis")

    errors = namespace["errors"]
    assert (errors.idxmin() == "salib_kernel").all()
    assert errors.loc["salib_kernel"].max() < 0.02
    assert set(namespace["undeclared"].family.values) == {"uniform"}


@pytest.mark.slow
def test_discrete_kernels_tutorial_ranks_estimators_by_error(run_notebook):
    namespace = run_notebook("discrete-kernels")

    rmse = namespace["rmse"]
    bias = namespace["bias"]
    influential = rmse[["fertilizer", "passes"]]
    fixed_bandwidth = influential.loc[[f"arm {arm}, h = 0.5" for arm in (1, 2, 3)]]
    assert (np.diff(fixed_bandwidth, axis=0) > 0).all()
    assert fixed_bandwidth.fertilizer.iloc[[0, 2]].tolist() == pytest.approx(
        [0.06, 0.17], abs=0.005
    )
    assert bias.fertilizer["arm 3, h = 0.5"] < -0.9 * rmse.fertilizer["arm 3, h = 0.5"]
    cross_validated = influential.filter(like="cross-validated", axis="index")
    assert np.ptp(cross_validated.fertilizer) < np.ptp(fixed_bandwidth.fertilizer) / 4

    relative_rmse = influential / influential.loc["Gaussian, normal reference"]
    short_arm = relative_rmse.loc[["arm 1, h = 0.5", "arm 1, cross-validated"]]
    assert short_arm.fertilizer.max() < 0.8
    assert short_arm.passes.min() > 0.95
    assert relative_rmse.loc["arm 3, h = 0.5"].min() > 1.5
    assert rmse.loc["Gaussian, cross-validated"].to_numpy() == pytest.approx(
        rmse.loc["arm 1, cross-validated"].to_numpy(), rel=0.15
    )

    smoothing_ratio = rmse.drop(["no smoothing", "backfitted"]) / rmse.loc["no smoothing"]
    assert (bias.loc["no smoothing"] > 0).all()
    assert smoothing_ratio.distance.max() < 0.62
    assert (smoothing_ratio[["fertilizer", "passes"]].min() > 0.85).all()

    assert (rmse.loc["backfitted"] < 0.6 * rmse.drop("backfitted").min()).all()
    assert bias.loc["backfitted"].abs().max() < 0.01


@pytest.mark.slow
def test_audit_tutorial_recovers_exceedance_probability_and_indices(run_notebook):
    namespace = run_notebook("audit")

    result = namespace["result"]
    assert result.probability == pytest.approx(namespace["true_probability"], rel=0.15)
    result_after = namespace["after"]
    assert result_after.probability_low < 0.025 < result_after.probability_high
    assert namespace["true_after"] == pytest.approx(0.025, rel=0.15)
    assert result.shapley.idxmax() == "flow"
    assert result.S.sel(term="smoothness") < 0.03
    assert result.ST.sel(input="smoothness") > 0.25
    for validation in namespace["validations"].values():
        assert validation.rmse == pytest.approx(0.05, rel=0.2)
    region = namespace["regions"].isel(region=0)
    assert region.density == pytest.approx(namespace["true_density"], abs=0.05)
    assert region.coverage == pytest.approx(namespace["true_coverage"], abs=0.05)
    conditional_probability = namespace["emulator"].probability("flow", above=-1.5)
    assert conditional_probability.sel(flow=slice(1200)).max() < 0.01


@pytest.mark.slow
def test_budget_tutorial_narrows_intervals_with_second_batch(run_notebook):
    namespace = run_notebook("budget")

    first_result = namespace["first"]
    second_result = namespace["second"]
    expected_totals = namespace["truth"]
    assert set(np.argsort(first_result.ST.values)[-3:]) == set(np.argsort(expected_totals)[-3:])
    assert second_result.width < 0.85 * first_result.width
    assert abs(second_result.ST - expected_totals).max() < 0.05


@pytest.mark.slow
def test_policies_tutorial_recovers_indices_and_value_of_information(run_notebook):
    namespace = run_notebook("policies")

    leading_inputs = namespace["final"].ST.idxmax("input").to_series().to_dict()
    assert leading_inputs == {"proportional": "effort", "quota": "capacity"}
    noise = namespace["noise"]
    assert noise["true"].between(noise.noise_low, noise.noise_high).all()

    decision = namespace["choice"]
    effort = decision.sel(learn="effort")
    assert decision.shortfall.idxmin() == "quota"
    assert decision.chance_best.max() < 0.95
    assert decision.evppi.sel(learn="capacity") < 0.1 * effort.evppi < 0.1 * 0.7 * decision.evpi
    assert effort.evppi_low < namespace["true_evppi"] < effort.evppi_high
    assert decision.evpi_low < namespace["true_evpi"] < decision.evpi_high

    initial_stock_totals = namespace["yearly"].ST.sel(input="first stock")
    assert initial_stock_totals.sel(year=1).min() > 0.5
    assert initial_stock_totals.sel(year=10).max() < 0.05
