"""A text file's encoding, and the character between its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from evoann.data.reading.cells import tidy
from evoann.data.reading.layout import COMMENT_MARKS, is_value
from evoann.errors import InputError

# In order of preference: commas and spaces also occur inside cells.
DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
ONE_COLUMN = "\x1f"

_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
_SEVERAL_CELLS = re.compile(r'[\t;|"]|,(?! )|\d,? +[-+.]?\d')


def find_encoding(path: Path) -> str:
    """Judge by the first stretch that is not ASCII, however late it comes."""
    with path.open("rb") as stream:
        while (block := stream.read(1 << 16)).isascii():
            if not block:
                return "utf-8"
        # End on a whole character: at a line's end, and in UTF-16 after an even count of bytes.
        block += stream.readline(1 << 20)
        block += stream.read(len(block) % 2 if b"\0" in block else 0)

    from charset_normalizer import from_bytes

    # A table is not prose, so how tidy a reading looks says nothing: the strictest one wins.
    matches = from_bytes(block, cp_isolation=list(_ENCODINGS), threshold=100)
    if not matches:
        raise InputError(
            "It is not a workbook, nor text in UTF-8, UTF-16 or Windows-1252. "
            "Save it as CSV or xlsx, or give its --encoding."
        )
    return _ENCODINGS[min((match.encoding for match in matches), key=list(_ENCODINGS).index)]


def given_delimiter(option: str) -> str:
    named = {name: mark for mark, name in DELIMITERS.items()} | {"\\t": "\t"}
    delimiter = named.get(option.lower(), option)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter takes one character, tab or space, and not {option!r}.")
    return delimiter


def find_delimiter(lines: list[str], notes: list[str]) -> str:
    """The delimiter that gives rows of one length, whose cells need no further splitting."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith(COMMENT_MARKS)] or lines
    lines = lines[:5] + lines[5:][-35:]
    scores = {delimiter: _score(lines, delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    # A single column of 1,5 or 31 Jan 2024 has no delimiter in its name.
    single = not scores[best] or (
        best not in lines[0].strip() and all(is_value(tidy(line)) for line in lines[1:])
    )
    if not single and best != ",":
        notes.append(f"Cells are separated by {DELIMITERS[best]}s (--delimiter overrides).")
    return ONE_COLUMN if single else best


def _score(lines: list[str], delimiter: str) -> float:
    try:
        rows = list(split(aligned(lines, delimiter), delimiter))
    except csv.Error:  # A wide table, under the wrong delimiter, is one overlong cell.
        return 0
    lengths = Counter(map(len, rows[len(rows) // 3 :]))
    width = max(lengths, key=lambda length: (lengths[length], length), default=0)
    if width < 2:
        return 0
    alike = [row for row in rows if len(row) == width]
    cells = [cell.strip() for row in alike for cell in row[:30]]
    whole = sum(not _SEVERAL_CELLS.search(cell) or is_value(cell) for cell in cells)
    return len(alike) / len(lines) * (0.1 + whole / len(cells))


def aligned(lines: Iterable[str], delimiter: str) -> Iterable[str]:
    """Turn runs of spaces and tabs into single spaces, if spaces delimit."""
    return (" ".join(line.split()) + "\n" for line in lines) if delimiter == " " else lines


def split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
