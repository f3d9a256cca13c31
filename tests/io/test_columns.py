"""Columns are parsed as numbers, dates or categories."""

import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from salib_kernel.errors import InputError
from salib_kernel.io import read_table
from tests.io.helpers import MIXED_TABLE, assert_is_mixed_table, read_content, select_from_flags, y


def replace_cell(name, row, text):
    """Return `MIXED_TABLE` as CSV, with `text` in the given column and row."""
    table = MIXED_TABLE.astype(object)
    table.loc[row, name] = text
    return table.to_csv(index=False)


@pytest.mark.parametrize("token", ["", "#N/A", "NA", "n/a", "#DIV/0!", "NaN", "-"])
@pytest.mark.parametrize("row", [0, 30])
def test_parse_inputs_converts_missing_tokens_to_nan(token, row):
    load = read_content(replace_cell("load", row, token)).parse_inputs(["load"]).load

    assert list(load.index[load.isna()]) == [row + 2]
    assert len(load) == len(MIXED_TABLE)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["load", "bolts"])
@pytest.mark.parametrize("row", [0, 30])
def test_parse_inputs_reports_row_of_word_among_numbers(name, row):
    content = "Title\n\n" + replace_cell(name, row, "failed")

    with pytest.raises(InputError, match=rf"'{name}' contains 'failed' in row {row + 4}\b"):
        read_content(content).parse_inputs([name])
    assert read_content(content, missing=("FAILED",)).parse_inputs([name])[name].isna().sum() == 1
    assert len(read_content(content).parse_inputs(["cost"])) == len(MIXED_TABLE)


def test_parse_inputs_rejects_frequent_word_among_many_numbers():
    with pytest.raises(InputError, match="35 such cells"):
        read_content(replace_cell("load", slice(10, 44), "crash")).parse_inputs(["load"])


def test_parse_outputs_masks_numeric_missing_code():
    table = read_content(replace_cell("cost", 3, "-999.0"), missing=("-999",))

    result = table.parse_outputs(["cost"])

    assert result.cost.count() == 59


def test_parse_inputs_keeps_levels_that_resemble_numbers_or_missing_values():
    rows = zip(
        ["304", "316L", "316"] * 9, ["None", "NA", "EU"] * 9, ["mW", "MW", "kW"] * 9, strict=True
    )
    table = read_content(
        "grade,market,scale,y\n" + "".join(f"{','.join(row)},1.5\n" for row in rows)
    )

    result = table.parse_inputs(["grade", "market", "scale"])

    assert list(result.nunique()) == [3, 3, 3]
    assert result.notna().all(axis=None)
    assert sum("--missing" in note for note in table.notes) == 2


def test_parse_outputs_encodes_two_words_as_zero_and_one():
    table = read_content("x,ok,state,tone\n1,TRUE,pass,red\n2,false,fail,green\n3,NA,pass,blue\n")

    assert_allclose(table.parse_outputs(["ok", "state"]), [[1, 1], [0, 0], [np.nan, 1]])
    with pytest.raises(InputError, match="'tone' contains 'red'"):
        table.parse_outputs(["tone"])


def test_parse_inputs_merges_common_spellings_only_for_booleans():
    result = read_content("gas,open\n" + "NO,NO\nno,no\nCO,Yes\n" * 9).parse_inputs(["gas", "open"])

    assert list(result.nunique()) == [3, 2]


def test_parse_inputs_unwraps_only_lists_of_one_number(tmp_path):
    MIXED_TABLE.assign(load=MIXED_TABLE.load.map(lambda x: [x])).to_parquet(
        tmp_path / "runs.parquet"
    )
    assert_is_mixed_table(read_table(tmp_path / "runs.parquet"))

    layers = read_content("layers,y\n" + '"[100,200]",1.5\n"[64,32]",[nan]\n' * 9)
    assert layers.parse_inputs(["layers"]).layers.dtype == "category"
    assert layers.parse_outputs(["y"]).y.count() == 9


def test_parse_inputs_ignores_unused_binary_column(tmp_path):
    MIXED_TABLE.assign(blob=b"\xff").to_parquet(tmp_path / "runs.parquet")

    assert_allclose(
        read_table(tmp_path / "runs.parquet").parse_inputs(["load"]).load, MIXED_TABLE.load
    )


def test_select_runs_keeps_values_of_typed_cells():
    hours = [datetime.timedelta(hours=5 * index) for index in range(30)]
    columns = {"span": hours, "start": [datetime.time(index % 24, 30) for index in range(30)]}
    columns["dose"] = [Decimal(1234 + index) / 1000 for index in range(30)]
    table = pd.DataFrame(columns).assign(y=y)
    table.to_parquet("runs.parquet")
    workbook = openpyxl.Workbook()
    hidden_sheet = workbook.create_sheet("old")
    hidden_sheet.sheet_state = "hidden"
    for row in [list(table), *table.to_numpy().tolist()]:
        workbook.active.append(row)
        hidden_sheet.append([1, 2])
        hidden_sheet.append([3, 4])
    workbook.active["A3"] = "n/a"
    workbook.active["C3"] = "1,235"
    workbook.save("runs.xlsx")
    index = np.arange(30)
    expected = np.c_[18000.0 * index, 3600 * (index % 24) + 1800, 1.234 + index / 1000]

    assert_allclose(select_from_flags("runs.parquet -o y").X, expected)
    expected[1, 0] = np.nan
    assert_allclose(select_from_flags("runs.xlsx -o y --decimal comma").X, expected)
    assert list(select_from_flags("runs.xlsx -o x2 --sheet old").X) == ["x1"]
