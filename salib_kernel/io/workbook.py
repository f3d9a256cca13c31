"""Read Excel and OpenDocument workbooks."""

import warnings
from pathlib import Path

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from salib_kernel.errors import InputError
from salib_kernel.io.cells import format_cell, infer_decimal_mark, normalize_text
from salib_kernel.io.columns import ColumnParser
from salib_kernel.io.layout import HEAD_ROW_COUNT, find_layout
from salib_kernel.io.names import find_names
from salib_kernel.io.options import ReadOptions
from salib_kernel.io.table import FileTable


def read_workbook(path: Path, options: ReadOptions) -> FileTable:
    """Read the sheet `options.sheet`, or else the visible sheet with the most rows."""
    sheets = _load_candidate_sheets(path, options.sheet)
    sheet_name = max(sheets, key=lambda name: sheets[name].height)
    sheet = sheets[sheet_name]
    # Leading empty rows are kept for the row numbers, and leading empty columns are dropped.
    grid = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
    grid = grid.set_axis(grid.index + 1).iloc[:, -sheet.width :]

    head_rows = [
        [format_cell(cell).strip() for cell in row] for row in grid.head(HEAD_ROW_COUNT).to_numpy()
    ]
    layout = find_layout(head_rows, options.header_row, options.missing)
    notes = list(layout.notes)
    if len(sheets) > 1:
        notes.append(
            f"Read sheet {sheet_name!r}, the longest of {len(sheets)}. Choose another with --sheet."
        )

    body = grid.iloc[layout.data_start :]
    texts = (cell for cell in body.head(HEAD_ROW_COUNT).to_numpy().flat if isinstance(cell, str))
    decimal_mark = options.decimal or infer_decimal_mark(texts, prefer_point=True)
    is_blank = body.map(lambda cell: isinstance(cell, str) and not cell.strip())
    return FileTable.from_cells(
        body.mask(is_blank).infer_objects(),
        layout.names,
        ColumnParser(decimal_mark, options.missing, notes),
        has_tentative_names=layout.has_tentative_names,
    )


def _load_candidate_sheets(path: Path, pattern: str | None) -> dict[str, CalamineSheet]:
    """Load the first sheet that matches `pattern`, or all visible sheets, except empty ones."""
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    metadata = {normalize_text(sheet.name): sheet for sheet in workbook.sheets_metadata}
    if pattern is None:
        names = [name for name in metadata if metadata[name].visible == SheetVisibleEnum.Visible]
    else:
        names = find_names(pattern, list(metadata), "sheet")[:1]
    # Merged cells trigger a deprecation warning.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        sheets = {name: workbook.get_sheet_by_name(metadata[name].name) for name in names}
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if sheets:
        return sheets
    if len(names) < len(metadata):
        raise InputError(
            "The sheets that were read are empty. Select another or a hidden one with --sheet."
        )
    raise InputError("The workbook is empty.")
