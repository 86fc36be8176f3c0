"""Column names: making them from a header, and finding the ones that a user means."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from evoann.data.reading.cells import shown
from evoann.errors import InputError, unknown_name

_NUMBERED = re.compile(r"column \d+")


def name_key(name: object) -> str:
    """What "Body Mass", "body_mass" and "bodyMass" share."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def numbered(position: int) -> str:
    return f"column {position + 1}"


def are_numbered(names: Collection[str]) -> bool:
    return bool(names) and all(_NUMBERED.fullmatch(str(name)) for name in names)


def find_names(names: Sequence[Any], wanted: Iterable[Any]) -> list[Any]:
    """The names that `wanted` points to: exactly, by 1-based number, or but for case and spaces."""
    exact = {str(name): name for name in names}
    found = []
    for item in map(str, wanted):
        if item in exact:
            found.append(exact[item])
        elif item.isdecimal():
            if not 1 <= int(item) <= len(names):
                raise InputError(f"There is no column {item}. Count from 1 to {len(names)}.")
            found.append(names[int(item) - 1])
        elif len(alike := [name for name in names if name_key(name) == name_key(item)]) == 1:
            found.append(alike[0])
        else:
            raise unknown_name("column", item, exact)
    return list(dict.fromkeys(found))


def header_names(header: Sequence[str], expected: Collection[str], notes: list[str]) -> list[str]:
    """A distinct name for each column, spelt as in `expected` where it is one of those."""
    taken = set(header)
    spelling = {name_key(name): name for name in expected if name not in taken}
    names: dict[str, None] = {}
    for position, text in enumerate(header):
        name = first = str(text) or numbered(position)
        if name not in expected:
            name = first = spelling.pop(name_key(name), name)
        copy = 1
        while name in names or (copy > 1 and name in taken):
            copy += 1
            name = f"{first} ({copy})"
        if copy > 1:
            notes.append(
                f"Column {position + 1} repeats the name {shown(first)}: it is {shown(name)}."
            )
        names[name] = None
    return list(names)
