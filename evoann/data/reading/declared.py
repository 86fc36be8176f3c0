"""Formats that declare their columns."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from evoann.data.reading.cells import header_names, shown, tidy
from evoann.data.reading.dates import moments_of
from evoann.data.reading.layout import RawTable
from evoann.errors import InputError

# As Weka reads it: commas and spaces both separate, and % starts a comment.
_TOKEN = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(%.*)|([{}]|[^\s,{}%]+)""")
_NUMERIC = ("numeric", "real", "integer")
_JAVA_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "Z": "%z", "X": "%z", "XXX": "%z", "EEE": "%a", "EEEE": "%A", "z": "%Z",
}  # fmt: skip


class _Quoted(str):
    """A token in quotation marks, which is never a brace or a missing value."""

    def __eq__(self, other: object) -> bool:
        return other not in ("{", "}", "?") and super().__eq__(other)

    __hash__ = str.__hash__


def is_arff(head: str) -> bool:
    return bool(re.search(r"^[ \t]*@relation\b", head, re.IGNORECASE | re.MULTILINE))


def read_arff(text: str, notes: list[str]) -> RawTable:
    lines = ((n, tokens) for n, x in enumerate(text.split("\n"), 1) if (tokens := _tokens(x)))
    attributes = list(_attributes(lines))
    rows = {number: _row(number, tokens, attributes) for number, tokens in lines}
    if not rows:
        raise InputError("It has no rows of data.")
    names = header_names([tidy(name) for name, _, _ in attributes], (), notes)
    frame = pd.DataFrame(list(rows.values()), list(rows), names, dtype=object)
    typed, declared = {}, []
    for name, (_, kind, details) in zip(names, attributes, strict=True):
        cells = values = frame[name]
        if kind == "{":
            declared.append(name)
            values = cells.where(cells.isin(details))
        elif kind == "date":
            values = pd.Series(moments_of(cells, _date_format(*details[:1])), cells.index)
        elif kind in _NUMERIC:
            values = pd.to_numeric(cells, errors="coerce").astype(float)
            values = cells if np.isinf(values).any() else values  # Inference names the remedies.
        for at in np.flatnonzero(values.isna() & cells.notna()):
            raise _invalid(cells.index[at], f"{shown(cells.iloc[at])} does not fit {shown(name)}")
        typed[name] = values
    attrs = {"target": names[-1:]}
    return RawTable(pd.DataFrame(typed), attrs=attrs, declared=declared, as_written=frame.get)


def _tokens(line: str) -> list[str]:
    return [
        found[4] or _Quoted(re.sub(r"\\(.)", _unescaped, found[1] or found[2] or ""))
        for found in _TOKEN.finditer(line)
        if not found[3]
    ]


def _unescaped(found: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t", "r": "\r"}.get(found[1], found[1])


def _attributes(lines: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[str, str, list[str]]]:
    """Each one's name, type, and labels or date format. It reads up to the line @data."""
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data":
            return
        if keyword.lower() == "@attribute" and len(rest) > 1:
            if (kind := rest[1].lower()) not in (*_NUMERIC, "{", "date", "string"):
                raise _invalid(number, f"the type {shown(rest[1])} is not supported")
            yield str(rest[0]), kind, list(map(str, rest[2 : -1 if kind == "{" else None]))
        elif keyword.lower() != "@relation":
            raise _invalid(number, "it is neither an attribute nor below @data")


def _row(number: int, tokens: list[str], attributes: list[tuple]) -> list[str | None]:
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":  # The row's weight.
        tokens = tokens[:-3]
    if tokens[0] == "{":  # A sparse row lists what is not 0, or not the first label.
        given = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=False))
        zeros = (details[0] if kind == "{" and details else "0" for _, kind, details in attributes)
        is_whole = tokens[-1] == "}" and len(tokens) == 2 + 2 * len(given)
        tokens = [given.pop(str(at), zero) for at, zero in enumerate(zeros)]
        if given or not is_whole:
            raise _invalid(number, "its sparse values are not pairs of a position and a value")
    if len(tokens) != len(attributes):
        raise _invalid(number, f"it has {len(tokens)} values for {len(attributes)} attributes")
    return [None if token == "?" else str(token) for token in tokens]


def _date_format(java: str = "") -> str:
    def field(found: re.Match[str]) -> str:
        return found[1] if found[1] is not None else _JAVA_FIELDS.get(found[0], found[0])

    return re.sub(r"'([^']*)'|([a-zA-Z])\2*", field, java) or "ISO8601"


def _invalid(line: int, fault: str) -> InputError:
    return InputError(f"It is not valid ARFF in line {line}: {fault}. Correct it.")


_PARTS = ("training_examples", "validation_examples", "test_examples")
_KEYS = ("bool_in", "real_in", "bool_out", "real_out", *_PARTS)
_SETTING = re.compile(rf"\s*({'|'.join(_KEYS)}) *= *([0-9]{{1,9}})[ \t]*\n")


def is_proben(head: str) -> bool:
    return bool(_SETTING.match(head))


def read_proben(text: str) -> RawTable:
    counts, end = {}, 0
    while found := _SETTING.match(text, end):
        counts[found[1]], end = int(found[2]), found.end()
    if absent := [key for key in _KEYS if key not in counts]:
        raise InputError(f"Its PROBEN1 header lacks {absent[0]}. Get a whole copy of the file.")
    n_inputs = counts["bool_in"] + counts["real_in"]
    n_outputs = counts["bool_out"] + counts["real_out"]
    split = tuple(counts[key] for key in _PARTS)
    try:
        values = np.array(text[end:].split(), dtype=float)
    except ValueError as error:
        raise InputError(f"It holds more than numbers ({error}). Correct it.") from None
    if not (n_inputs and n_outputs and 0 < len(values) == sum(split) * (n_inputs + n_outputs)):
        raise InputError(
            f"Its header promises {sum(split)} rows of {n_inputs} inputs and {n_outputs} outputs, "
            f"but it holds {len(values)} numbers. It may be cut short: get a whole copy."
        )
    inputs, outputs = np.hsplit(values.reshape(sum(split), -1), [n_inputs])
    columns = {f"input {number}": column for number, column in enumerate(inputs.T, 1)}
    is_binary = not counts["real_out"] and np.isin(outputs, (0, 1)).all()
    if is_binary and n_outputs == 1:
        targets = {"class": outputs[:, 0]}
    elif is_binary and (outputs.sum(axis=1) == 1).all():
        targets = {"class": outputs.argmax(axis=1) + 1}
    else:
        targets = {f"output {number}": column for number, column in enumerate(outputs.T, 1)}
    task = "classification" if "class" in targets else "regression"
    frame = pd.DataFrame(columns | targets, pd.RangeIndex(sum(split)) + len(_KEYS) + 1)
    attrs = {"target": list(targets), "task": task, "split": split}
    return RawTable(frame, attrs=attrs, declared={"class"} & set(targets))
