"""Reading Excel workbooks."""

import pandas as pd

from salib_kernel.io import ReadOptions, read_table
from tests.io.helpers import MIXED_TABLE, assert_is_mixed_table


def test_read_table_selects_longest_sheet_and_skips_annotations(tmp_path):
    mixed = MIXED_TABLE.astype(object)
    mixed.loc[::2, "cost"] = [str(x).replace(".", ",") for x in MIXED_TABLE.cost[::2]]
    with pd.ExcelWriter(tmp_path / "runs.xlsx") as writer:
        pd.DataFrame({"read me": ["first batch"]}).to_excel(writer, sheet_name="notes")
        mixed.to_excel(writer, sheet_name="runs", index=False, startrow=2, startcol=1)
        writer.sheets["runs"]["A1"] = "Bridge study"
        writer.sheets["runs"]["H9"] = "check this one"
        MIXED_TABLE[:20].to_excel(writer, sheet_name="pilot", index=False)

    table = read_table(tmp_path / "runs.xlsx")

    assert_is_mixed_table(table)
    assert any("'runs'" in note and "--sheet" in note for note in table.notes)
    assert len(read_table(tmp_path / "runs.xlsx", ReadOptions(sheet="Pilot")).cells) == 20
