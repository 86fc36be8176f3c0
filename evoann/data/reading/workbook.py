"""Workbooks: xlsx, xls, xlsb and ods."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from evoann.data.reading.cells import listed, shown, tidy
from evoann.data.reading.layout import RawTable, Row, find_layout, take_sample
from evoann.data.reading.read_options import ReadOptions, Request
from evoann.errors import InputError, unknown_name

MAX_UNPACKED_BYTES = 2 * 10**9
MAX_SHEET_CELLS = 100_000_000

_XLS_COLUMNS = 256
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def read_workbook(path: Path, options: ReadOptions, request: Request, notes: list[str]) -> RawTable:
    with _refusing_damage(), path.open("rb") as stream:
        if is_zip := zipfile.is_zipfile(stream):
            _check_size(stream)
        stream.seek(0)
        workbook = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(workbook, options.sheet, notes)
        if not is_zip and sheet.width > _XLS_COLUMNS:
            raise ValueError("a cell lies outside the sheet")
        grid = _cells(sheet)
    first = sheet.start[0] + 1 if sheet.start else 1
    numbered = list(enumerate(grid, first))[max(0, (options.skip_rows or 0) + 1 - first) :]
    rows = (Row(number, list(map(tidy, cells)), cells) for number, cells in numbered)
    layout = find_layout(take_sample(rows), options, request, notes)
    body = {
        number: cells
        for number, cells in numbered
        if number >= layout.start
        and (isinstance(cells[0], float) or not layout.skips(Row(number, list(map(tidy, cells)))))
    }
    if not body:
        raise InputError("It has no rows of data.")
    index = pd.Index(body)
    columns = (_column(cells, index) for cells in zip(*body.values(), strict=True))
    frame = pd.DataFrame(dict(zip(layout.names, columns, strict=True)))
    return RawTable(frame, layout, point_is_usual=False)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in calamine's Rust is no Exception.
        raise InputError(
            f"It is damaged, protected by a password, or not a workbook ({shown(error)}). "
            "Save it again as xlsx or CSV."
        ) from None


def _check_size(stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:
        if sum(item.file_size for item in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"It unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB. Save the sheet as CSV."
            )
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    _check_extent(sheet)


def _check_extent(sheet: IO[bytes]) -> None:
    """calamine lays out every cell up to the furthest one, and ends the process if it cannot."""
    letters, last_row, tail = {b"A"}, 0, b""
    while block := sheet.read(1 << 22):
        if found := _FILLED_CELL.findall(tail + block):
            letters.update(column for column, _ in found)
            last_row = max(last_row, int(found[-1][1]))
        tail = block[-100:]
    last = max(letters, key=lambda column: (len(column), column))
    width = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(last)))
    if width * last_row > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet reaches to column {last.decode()} and row {last_row}: more than "
            f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the sheet as CSV."
        )


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | int | None, notes: list[str]
) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        try:
            return workbook.get_sheet_by_name(name, load_merged_cells=True)
        except MergedCellsNotSupported:  # ods
            return workbook.get_sheet_by_name(name, load_merged_cells=False)

    names = workbook.sheet_names
    if wanted is not None:
        choices = {str(number): name for number, name in enumerate(names, 1)}
        choices |= {name.casefold().strip(): name for name in names}
        if (name := choices.get(str(wanted).casefold().strip())) is None:
            raise unknown_name("sheet", wanted, names)
        return load(name)
    sheets = [
        load(item.name)
        for item in workbook.sheets_metadata
        if item.typ == SheetTypeEnum.WorkSheet and item.visible == SheetVisibleEnum.Visible
    ]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise InputError("It is empty.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if others := [shown(sheet.name) for sheet in sheets if sheet is not largest]:
        notes.append(
            f"Read the largest sheet, {shown(largest.name)}, and not {listed(others)} "
            "(--sheet overrides)."
        )
    return largest


def _cells(sheet: CalamineSheet) -> list[list[Any]]:
    """The sheet's rows. A cell merged down a column gives its value to each row that it spans."""
    grid: list[list[Any]] = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or ():
        if column == last_column and first >= top and 0 <= column - left < sheet.width:
            for cells in grid[first - top + 1 : last - top + 1]:
                cells[column - left] = grid[first - top][column - left]
    return grid


def _column(cells: tuple[Any, ...], index: pd.Index) -> pd.Series:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pd.Series([np.nan if cell == "" else cell for cell in cells], index, float)
    return pd.Series(cells, index, object)
