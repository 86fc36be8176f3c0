"""Tables for the terminal."""

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evoann.report.cells import one_line, text_table

_GAP = 2
_WRAPPED_WIDTH = 24  # a column of longer texts may wrap down to this width


def show_table(frame: pd.DataFrame, title: str = "", keys: int = 1) -> None:
    """Print `frame` without its index. Text is shown as it is, and floats to three figures.

    Columns that do not fit go on in another block, which repeats the first `keys` columns.
    """
    console = Console(highlight=False)
    headings, rows, right = text_table(frame)
    widths = [
        _least_width(heading, [row[index] for row in rows])
        for index, heading in enumerate(headings)
    ]
    if title:
        console.print(Text(one_line(title), style="bold"))
    for block in _blocks(widths, keys, console.width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        fitted = _widen(block, widths, [headings, *rows], console.width)
        for index, width in zip(block, fitted, strict=True):
            table.add_column(
                Text(headings[index]),
                justify="right" if right[index] else "left",
                overflow="fold",
                width=width,
            )
        for row in rows:
            table.add_row(*(Text(row[index]) for index in block))
        console.print(table)
        console.print()


def _least_width(heading: str, cells: list[str]) -> int:
    return min(max(map(cell_len, [*heading.split(), *cells]), default=1), _WRAPPED_WIDTH)


def _blocks(widths: list[int], keys: int, room: int) -> list[list[int]]:
    leading = list(range(min(keys, len(widths))))
    blocks = [leading.copy()]
    for index in range(len(leading), len(widths)):
        needed = sum(widths[column] + _GAP for column in blocks[-1]) + widths[index]
        if needed > room and blocks[-1] != leading:
            blocks.append(leading.copy())
        blocks[-1].append(index)
    return blocks


def _widen(block: list[int], least: list[int], lines: list[list[str]], room: int) -> list[int]:
    """Share the spare room among wrapped cells, and then among headings if all of them fit."""
    widths = [least[index] for index in block]
    room -= _GAP * (len(block) - 1)
    whole = [max(cell_len(line[index]) for line in lines) for index in block]
    if sum(whole) <= room:
        return whole
    wanted = [max((cell_len(line[index]) for line in lines[1:]), default=0) for index in block]
    while sum(widths) < room:
        short = [place for place, width in enumerate(widths) if width < wanted[place]]
        if not short:
            break
        widths[min(short, key=widths.__getitem__)] += 1
    return widths
