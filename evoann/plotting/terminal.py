"""Tables for the terminal."""

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evoann.plotting.text import one_line, text_table

_GAP = 2
_WRAPPED_WIDTH = 18  # Wrapping never makes a column of text narrower than this.
_LONGEST_WORD = 34  # Only a word longer than this is broken across lines.


def show_table(
    frame: pd.DataFrame, title: str = "", keys: int = 1, console: Console | None = None
) -> None:
    """Print `frame` without its index. Text is shown as it is, and floats to three figures.

    Columns that do not fit continue in another block, which repeats the first `keys` columns.
    """
    console = console or Console(highlight=False)
    headings, rows, right = text_table(frame)
    widths = _least_widths(headings, rows)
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


def fits(frame: pd.DataFrame, console: Console) -> bool:
    """Whether `show_table` would print `frame` in one block."""
    headings, rows, _ = text_table(frame)
    return len(_blocks(_least_widths(headings, rows), 1, console.width)) == 1


def _least_widths(headings: list[str], rows: list[list[str]]) -> list[int]:
    widths = []
    for heading, *cells in zip(headings, *rows, strict=True):
        word = max(
            (cell_len(word) for text in (heading, *cells) for word in text.split()), default=1
        )
        text = max(map(cell_len, cells), default=0)
        widths.append(max(min(word, _LONGEST_WORD), min(text, _WRAPPED_WIDTH)))
    return widths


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
    """Each column's width. Spare room goes first to cells that wrap, and then to headings."""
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
    roomy = [
        max(width, _halved(lines[0][index])) for width, index in zip(widths, block, strict=True)
    ]
    return roomy if sum(roomy) <= room else widths


def _halved(heading: str) -> int:
    """The least width that sets `heading` in two lines."""
    words = heading.split()
    cuts = ((words[:cut], words[cut:]) for cut in range(len(words) + 1))
    return min(max(cell_len(" ".join(half)) for half in halves) for halves in cuts)
