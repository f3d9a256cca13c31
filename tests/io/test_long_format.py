"""``--along`` pivots one row per run and step to one series per run."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from salib_kernel.errors import InputError
from tests.io.helpers import FILE_PAIR, X, assert_are_runs, build_long_table, select_from_flags, y

pytestmark = pytest.mark.usefixtures("input_files")


@pytest.mark.slow
def test_along_drops_varying_columns_and_masks_absent_steps():
    table = build_long_table().assign(other=np.arange(90) % 7 + 0.5).drop(89)
    table.to_csv("long.csv", index=False)

    runs = select_from_flags("long.csv -o count --along [step] -x '[run*'")
    assert_are_runs(runs)
    assert_array_equal(runs.Y["count"].isnull().sum("[step]"), X.index == 29)
    with pytest.raises(InputError, match="'other' changes within a run"):
        select_from_flags("long.csv -o count --along [step] -i a,other")


def test_along_separates_replicates_without_run_numbers_and_keeps_dates():
    table = pd.concat([build_long_table().drop(columns="[run number]")] * 2)
    table["[step]"] = pd.Timestamp("2020-01-30") + pd.to_timedelta(table["[step]"], "D")
    table.to_csv("long.csv", index=False)

    runs = select_from_flags("long.csv -o count --along [step]")
    assert_allclose(runs.Y["count"], np.outer([*y, *y], [1, 2, 3]))
    assert runs.Y["[step]"][-1] == np.datetime64("2020-02-01")


def test_along_pivots_separate_output_file():
    X.set_axis(pd.Index(X.index + 1, name="[run number]")).to_csv("X.csv")
    build_long_table().drop(columns=list(X), index=[2, 32, 62])[::-1].to_csv("Y.csv", index=False)

    assert_are_runs(select_from_flags(f"{FILE_PAIR} --along [step] -i a,b,c"), failed_rows=[2])


def test_along_is_not_the_default_output_in_another_letter_case():
    X.set_axis(pd.Index(X.index + 1, name="[run number]")).to_csv("X.csv")
    build_long_table().drop(columns=list(X)).to_csv("Y.csv", index=False)

    assert_are_runs(select_from_flags(f"{FILE_PAIR} --along [STEP]"))
