"""Workbooks: xlsx, xls, xlsb and ods."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from evoann.data.reading.cells import listed, shown
from evoann.data.reading.layout import RawTable, table_of_grid
from evoann.data.reading.read_options import Kind, ReadOptions, Request
from evoann.errors import InputError, unknown_name

MAX_UNPACKED_BYTES = 2 * 10**9
MAX_SHEET_CELLS = 100_000_000

_Range = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of a merged range's first cell, and those of its last, counted from 0."""

_XLS_COLUMNS = 256
_ODS_CONTENT = "content.xml"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_DURATION = re.compile(r"(-?)PT(\d{1,6})H(\d\d)M(\d\d(?:\.\d+)?)S")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def read_workbook(path: Path, options: ReadOptions, request: Request, notes: list[str]) -> RawTable:
    with _refusing_damage(), path.open("rb") as stream:
        if is_zip := zipfile.is_zipfile(stream):
            _check_size(stream)
        is_ods = is_zip and _ODS_CONTENT in zipfile.ZipFile(stream).namelist()
        stream.seek(0)
        workbook = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(workbook, options.sheet, notes, load_merged_cells=not is_ods)
        if not is_zip and sheet.width > _XLS_COLUMNS:
            raise ValueError("a cell lies outside the sheet")
        merged = _ods_merged_ranges(stream, sheet.name) if is_ods else sheet.merged_cell_ranges
        grid = _cells(sheet, merged or ())
    if is_ods:
        grid = [list(map(_ods_value, cells)) for cells in grid]
    rows = dict(enumerate(grid, sheet.start[0] + 1 if sheet.start else 1))
    table = table_of_grid(rows, options, request, notes)
    for name, dtype in table.frame.dtypes.items():
        if dtype.kind == "O" and request.kinds.get(name) != "date":
            table.frame[name] = _with_durations(table.frame[name], request.kinds.get(name))
    return replace(table, point_is_usual=False)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A Rust panic in calamine does not derive from Exception.
        raise InputError(
            f"The file is damaged, protected by a password, or not a workbook ({shown(error)}). "
            "Save it again as xlsx or CSV."
        ) from None


def _check_size(stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:
        if sum(item.file_size for item in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The workbook unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB. "
                "Save the sheet as CSV."
            )
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    _check_extent(sheet)


def _check_extent(sheet: IO[bytes]) -> None:
    """Refuse a huge sheet. calamine allocates every cell up to the last, and may abort."""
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
    workbook: CalamineWorkbook, wanted: str | int | None, notes: list[str], load_merged_cells: bool
) -> CalamineSheet:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=load_merged_cells)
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
        raise InputError("The workbook is empty.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if others := [shown(sheet.name) for sheet in sheets if sheet is not largest]:
        notes.append(
            f"Read the largest sheet, {shown(largest.name)}, and not {listed(others)} "
            "(--sheet overrides)."
        )
    return largest


def _ods_merged_ranges(stream: IO[bytes], sheet_name: str) -> Iterator[_Range]:
    """Find the merged cells of an ods sheet in its XML, since calamine does not report them."""
    with zipfile.ZipFile(stream) as archive:
        content = archive.read(_ODS_CONTENT)
    if b"number-rows-spanned" not in content:
        return

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    is_wanted, row = False, 0
    for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start" and element.tag == f"{_ODS}table":
            is_wanted = element.get(f"{_ODS}name") == sheet_name
        elif event == "end" and element.tag == f"{_ODS}table-row":
            if is_wanted:
                column = 0
                for cell in element:
                    height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if height > 1:
                        yield (row, column), (row + height - 1, column + width - 1)
                    column += count(cell, "columns-repeated")
                row += count(element, "rows-repeated")
            element.clear()


def _cells(sheet: CalamineSheet, merged: Iterable[_Range]) -> list[list[Any]]:
    """The sheet's rows. A cell merged down a column gives its value to each row that it spans."""
    grid: list[list[Any]] = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, last_column) in merged:
        if column == last_column and first >= top and 0 <= column - left < sheet.width:
            for cells in grid[first - top + 1 : last - top + 1]:
                cells[column - left] = grid[first - top][column - left]
    return grid


def _ods_value(cell: Any) -> Any:
    """calamine leaves an ods time of 24 hours or more as text, such as PT26H00M00S."""
    if not (isinstance(cell, str) and (found := _ODS_DURATION.fullmatch(cell))):
        return cell
    hours, minutes, seconds = map(float, found.group(2, 3, 4))
    duration = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return -duration if found[1] else duration


def _with_durations(column: pd.Series, kind: Kind | None) -> pd.Series:
    """Turn dates back into durations, if the column holds times of 24 hours or more.

    Excel stores 26:00 as 1.083 days. Under the format h:mm, calamine reads that as 02:00 on the
    first day of the workbook's calendar, which starts in 1900 or in 1904.
    """
    dates = {cell for cell in column.tolist() if isinstance(cell, datetime.date)}
    if {date.year for date in dates} not in ({1900}, {1904}):
        return column
    has_times = any(isinstance(cell, datetime.time | datetime.datetime) for cell in column)
    if not (has_times or kind == "numeric"):
        return column

    def duration(date: datetime.date) -> pd.Timedelta:
        moment = pd.Timestamp(date)
        if moment.year == 1904:
            return moment - pd.Timestamp("1904-01-01")
        # Excel's calendar has a 29 February 1900, which never was.
        return moment - pd.Timestamp("1899-12-31" if moment.month < 3 else "1899-12-30")

    cells = [duration(cell) if cell in dates else cell for cell in column]
    return pd.Series(cells, column.index, object)
