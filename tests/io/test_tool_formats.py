"""The exports of Dakota, COMSOL, PEST++, Optuna, EMA Workbench and NetLogo."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from salib_kernel.errors import InputError
from tests.io.helpers import (
    FILE_PAIR,
    RUNS,
    RUNS_BODY,
    X,
    assert_are_runs,
    build_long_table,
    select_from_flags,
    write_text,
    y,
)

pytestmark = pytest.mark.usefixtures("input_files")


def test_select_runs_reads_dakota_header():
    rows = [
        f"{index + 1:<8} {'NO_ID':>9} {line}\n" for index, line in enumerate(RUNS_BODY.splitlines())
    ]
    write_text("runs.dat", "%eval_id interface     a     b     c     y\n" + "".join(rows))

    assert_are_runs(select_from_flags("runs.dat -o y"), names=["eval_id", "interface", *X])


@pytest.mark.parametrize(
    ("responses", "output"), [("obj_fn nln_ineq_con_1", "nln_ineq_con_1"), ("mass drag", "mass")]
)
def test_select_runs_excludes_dakota_responses(responses, output):
    rows = [
        f"{index + 1} NO_ID {line} {y[index]}\n"
        for index, line in enumerate(RUNS_BODY.splitlines())
    ]
    write_text("runs.dat", f"%eval_id interface a b c {responses}\n" + "".join(rows))

    assert_are_runs(select_from_flags(f"runs.dat -o {output}"), names=["eval_id", "interface", *X])


@pytest.mark.parametrize("width", [25, 11, 0])
def test_select_runs_reads_comsol_aligned_names(width):
    names = ["a (mm)", "wall b (m)", "c", "Heat (K)"]
    cells = RUNS.map("{:.7f}".format).to_numpy().tolist()
    lines = [
        "".join(cell.ljust(width) for cell in row) if width else ",".join(row)
        for row in [[f"% {names[0]}", *names[1:]], *cells]
    ]
    write_text("sweep.txt", "% Model:   part.mph\n% Table:   Table 1 Sweep\n" + "\n".join(lines))

    assert_are_runs(select_from_flags("sweep.txt -o 'Heat (K)'"), names=names[:3])


@pytest.mark.slow
def test_select_runs_matches_pest_ensembles_by_name():
    names = pd.Index([*map(str, range(29)), "base"], name="real_name")
    X.set_axis(names).to_csv("X.csv")
    y.set_axis(names).drop("3")[::-1].to_csv("Y.csv")

    assert_are_runs(select_from_flags(FILE_PAIR), failed_rows=[3])
    assert select_from_flags("X.csv -o c").X.real_name.nunique() == 30
    with pytest.raises(InputError, match="labels the runs"):
        select_from_flags(f"{FILE_PAIR} -c 0")


def test_select_runs_matches_pest_sweep_and_masks_failures():
    X.set_axis(X.index[::-1]).to_csv("X.csv")
    metadata = {
        "run_id": X.index,
        "input_run_id": X.index[::-1],
        "failed_flag": (X.index == 4).astype(int),
    }
    pd.DataFrame(metadata).assign(y=y.mask(X.index == 4, 0)).to_csv("Y.csv", index=False)

    assert_are_runs(select_from_flags(FILE_PAIR), failed_rows=[4])


def test_select_runs_reads_optuna_parameters_and_masks_pruned_trials():
    start = pd.Timestamp("2024-05-01") + pd.to_timedelta(X.index, "min")
    trials = {"number": X.index, "value": y, "datetime_start": start}
    trials |= {"duration": pd.to_timedelta(X.a, "s"), **X.add_prefix("params_")}
    state = np.where(X.index == 7, "PRUNED", "COMPLETE")
    pd.DataFrame(trials).assign(state=state).to_csv("trials.csv")

    assert_are_runs(
        select_from_flags("trials.csv -o value"), failed_rows=[7], names=X.add_prefix("params_")
    )
    assert_allclose(select_from_flags("trials.csv -o duration").Y.duration[:7], X.a[:7], atol=1e-6)


def test_select_runs_fills_blanks_of_complete_optuna_trials():
    settings = {"weights": ["balanced", None] * 15, "depth": [None, 4, 8] * 10}
    settings["rate"] = X.a.where((X.b < 0.7) & (X.c < 0.7))
    trials = pd.DataFrame(settings).add_prefix("params_").assign(value=y, state="COMPLETE")
    trials.to_csv("trials.csv", index_label="number")

    result = select_from_flags("trials.csv -o value").X
    assert list(result.params_weights) == ["balanced", "None"] * 15
    assert list(result.params_depth) == ["None", "4", "8"] * 10
    assert result.params_rate.notna().all()


def test_select_runs_reads_ema_experiments_and_rejects_archive():
    X.assign(scenario=X.index % 15, policy="None", model="lake").to_csv("X.csv", index=False)
    y.to_csv("y.cls", index=False, header=False)

    assert_are_runs(select_from_flags("-X X.csv -Y y.cls"))
    write_text("results.tar.gz", "anything")
    with pytest.raises(InputError, match=r"archive.*-X experiments\.csv"):
        select_from_flags("results.tar.gz -o y")


@pytest.mark.slow
def test_select_runs_excludes_ema_outcomes_and_redundant_policy():
    metadata = {"scenario": X.index % 15, "policy": np.repeat(["dam", "dike"], 15), "model": "lake"}
    X.assign(height=X.index // 15, **metadata, y=y, z=y).to_csv("runs.csv", index=False)

    assert list(select_from_flags("runs.csv -o y").X) == [*X, "height"]
    assert list(select_from_flags("runs.csv -o y --by policy").X) == [*X, "height", "policy"]
    assert list(select_from_flags("runs.csv -o y --by policy -p p.txt").X) == [*X, "policy"]


def test_select_runs_reads_netlogo_table_and_rejects_spreadsheet():
    preamble = (
        '"BehaviorSpace results"\n"m.nlogo"\n"test"\n"x0","x1","y0","y1"\n"-9","9","-9","9"\n'
    )
    table = build_long_table()[["[run number]", "a", "[step]", "count"]]
    write_text("table.csv", preamble + table.to_csv(index=False, quoting=1))

    runs = select_from_flags("table.csv -o count --along [step]")
    assert_allclose(runs.X.a, X.a)
    assert_allclose(runs.Y["count"], np.outer(y, [1, 2, 3]))
    write_text(
        "sheet.csv", preamble + '"[run number]","1","2"\n"a","3","4"\n"[steps]","5","5"\n' * 2
    )
    with pytest.raises(InputError, match="table output"):
        select_from_flags("sheet.csv -o a")


def test_select_runs_excludes_netlogo_reporters_and_final_step():
    table = build_long_table()[:30].assign(**{"[step]": X.index % 7, "count": y, "wolves": 2 * y})
    table.to_csv("table.csv", index=False)

    assert_are_runs(select_from_flags("table.csv -o count"), names=["[run number]", *X])
    assert list(select_from_flags("table.csv -o count -i a,wolves").X) == ["a", "wolves"]
