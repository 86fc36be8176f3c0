"""Formats that declare their columns or types: ARFF, PROBEN1, JSON lines and Parquet."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from evoann.data.reading.cells import (
    EXACT_DIGITS,
    EXACT_LIMIT,
    header_names,
    shown,
    tidy,
    with_columns,
)
from evoann.data.reading.dates import moments_of
from evoann.data.reading.inference import whole_columns
from evoann.data.reading.layout import RawTable, is_comment_or_blank, table_of_grid
from evoann.data.reading.read_options import ReadOptions, Request
from evoann.errors import InputError

PARQUET_SIGNATURE = b"PAR1"

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_NOT_ONE_ROW_A_LINE = (
    "The file holds JSON, but not one row on each line. Save it as CSV, or as JSON lines: "
    'in pandas, to_json(path, orient="records", lines=True).'
)
# In ARFF, both commas and spaces separate tokens, and % starts a comment.
_TOKEN = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(%.*)|([{}]|[^\s,{}%]+)""")
_NUMERIC = ("numeric", "real", "integer")
_JAVA_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "Z": "%z", "X": "%z", "XXX": "%z", "EEE": "%a", "EEEE": "%A", "z": "%Z",
}  # fmt: skip


class _Quoted(str):
    """An ARFF token in quotation marks. It never counts as a brace or as the missing value ?."""

    def __eq__(self, other: object) -> bool:
        return other not in ("{", "}", "?") and super().__eq__(other)

    __hash__ = str.__hash__


def is_arff(head: str) -> bool:
    return bool(re.search(r"^[ \t]*@relation\b", head, re.IGNORECASE | re.MULTILINE))


def read_arff(text: str, notes: list[str]) -> RawTable:
    """Read Weka's ARFF. Its last attribute is the default target."""
    lines = ((n, tokens) for n, x in enumerate(text.split("\n"), 1) if (tokens := _tokens(x)))
    attributes = list(_attributes(lines))
    rows = {number: _row(number, tokens, attributes) for number, tokens in lines}
    if not rows:
        raise InputError("The file has no rows of data.")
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
        if len(unfit := cells[values.isna() & cells.notna()]):
            raise _invalid(unfit.index[0], f"{shown(unfit.iloc[0])} is not valid for {shown(name)}")
        if kind in _NUMERIC and (values.abs() >= EXACT_LIMIT).any():
            values = cells  # Type inference keeps long identifiers exact, and reports infinities.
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
    """Each attribute's name, type, and labels or date format. Uses up `lines` as far as @data."""
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data":
            return
        if keyword.lower() == "@attribute" and len(rest) > 1:
            if (kind := rest[1].lower()) not in (*_NUMERIC, "{", "date", "string"):
                raise _invalid(number, f"the type {shown(rest[1])} is not supported")
            yield str(rest[0]), kind, list(map(str, rest[2 : -1 if kind == "{" else None]))
        elif keyword.lower() != "@relation":
            raise _invalid(number, "expected @attribute or @data")


def _row(number: int, tokens: list[str], attributes: list[tuple]) -> list[str | None]:
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":  # Drop the row's weight.
        tokens = tokens[:-3]
    if tokens[0] == "{":  # A sparse row omits zeros, and labels that come first in their list.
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
    """Translate a Java date pattern, such as yyyy-MM-dd, into a format for pandas."""

    def field(found: re.Match[str]) -> str:
        return found[1] if found[1] is not None else _JAVA_FIELDS.get(found[0], found[0])

    return re.sub(r"'([^']*)'|([a-zA-Z])\2*", field, java) or "ISO8601"


def _invalid(line: int, fault: str) -> InputError:
    return InputError(f"The file is not valid ARFF in line {line}: {fault}. Correct it.")


_PARTS = ("training_examples", "validation_examples", "test_examples")
_KEYS = ("bool_in", "real_in", "bool_out", "real_out", *_PARTS)
_SETTING = re.compile(rf"\s*({'|'.join(_KEYS)}) *= *([0-9]{{1,9}})[ \t]*\n")


def is_proben(head: str) -> bool:
    return bool(_SETTING.match(head))


def read_proben(text: str) -> RawTable:
    """Read a PROBEN1 .dt file, whose header gives the outputs and the sizes of the split."""
    counts, end = {}, 0
    while found := _SETTING.match(text, end):
        counts[found[1]], end = int(found[2]), found.end()
    if absent := [key for key in _KEYS if key not in counts]:
        raise InputError(f"The PROBEN1 header lacks {absent[0]}. Get a complete copy of the file.")
    n_inputs = counts["bool_in"] + counts["real_in"]
    n_outputs = counts["bool_out"] + counts["real_out"]
    split = tuple(counts[key] for key in _PARTS)
    try:
        values = np.array(text[end:].split(), dtype=float)
    except ValueError as error:
        raise InputError(f"A PROBEN1 value is not a number ({error}). Correct it.") from None
    if not (n_inputs and n_outputs and 0 < len(values) == sum(split) * (n_inputs + n_outputs)):
        raise InputError(
            f"The header declares {sum(split)} rows of {n_inputs} inputs and {n_outputs} outputs, "
            f"but the file has {len(values)} numbers. It may be cut short. Get a complete copy."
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


def is_json_lines(head: str) -> bool:
    """Whether the first line is a whole JSON object or array."""
    line = head.lstrip().partition("\n")[0]
    try:
        return line.startswith(("{", "[")) and json.loads(line) is not None
    except (ValueError, RecursionError):
        return False


def read_json_lines(
    lines: Iterable[str], options: ReadOptions, request: Request, notes: list[str]
) -> RawTable:
    """Read one row from each line: either an object of named cells, or an array of cells."""
    decoder, records = json.JSONDecoder(parse_int=_exact_integer), {}
    for number, line in enumerate(lines, 1):
        try:
            if not is_comment_or_blank(line):
                records[number] = decoder.decode(line)
        except (ValueError, RecursionError):
            raise InputError(
                f"Line {number}, {shown(line.strip())}, is not valid JSON. Export the file again."
            ) from None
    first = next(iter(records.values()))
    for number, record in records.items():
        if type(record) is not type(first) or (type(first) is list and len(record) != len(first)):
            raise InputError(
                f"Line {number} has another form than the first line. In JSON lines, every line "
                "must be an object, or every line an array of the same length."
            )
    if isinstance(first, list):
        if any(isinstance(cell, list | dict) for record in records.values() for cell in record):
            raise InputError(_NOT_ONE_ROW_A_LINE)
        grid = {n: ["" if cell is None else cell for cell in row] for n, row in records.items()}
        return table_of_grid(grid, options, request, notes)
    # Columns can be chosen by number, so a key that the first row lacks must keep its place.
    fullest = pd.json_normalize(max(records.values(), key=len)).columns
    frame = pd.json_normalize(list(records.values()))
    frame = frame[fullest.union(frame.columns, sort=False)]
    # pandas' to_json writes a whole table as one object, which would otherwise become a single row.
    is_whole_table = len(records) == 1 and all(isinstance(x, dict | list) for x in first.values())
    if is_whole_table and not request.kinds.keys() & set(frame.columns):
        raise InputError(_NOT_ONE_ROW_A_LINE)
    return _with_own_types(with_columns(frame, whole_columns(frame)))


def _exact_integer(digits: str) -> int | str:
    """Keep a long integer as text, since pandas makes floats of integers beside a null."""
    return digits if len(digits.lstrip("-")) > EXACT_DIGITS else int(digits)


def read_parquet(path: Path) -> RawTable:
    """Read a Parquet file, or a folder of them whose subfolders are named `column=value`."""
    files = _parquet_files(path) if path.is_dir() else [path]
    try:
        import pyarrow as pa
        import pyarrow.compute as pc
        import pyarrow.parquet as pq
    except ImportError:
        raise InputError("Reading Parquet needs pyarrow. Run: pip install pyarrow") from None
    try:
        parts = [pq.read_table(file, partitioning=None) for file in files]
        table = pa.concat_tables(parts, promote_options="permissive")
        frame = table.to_pandas()
    except (pa.ArrowException, OSError, ValueError, TypeError) as error:
        raise InputError(
            f"This is not a valid Parquet table ({shown(error)}). Export it again."
        ) from None
    # An index becomes a column if it has a name of its own, or gives the rows their times.
    is_named = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    is_index_data = is_named or (frame.index.dtype.kind == "M" and frame.index.name is None)
    frame = frame.reset_index(drop=not is_index_data).rename(columns=str)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in frame and pa.types.is_integer(column.type):
            extremes = pc.min_max(column).as_py().values()
            if any(abs(extreme or 0) >= EXACT_LIMIT for extreme in extremes):
                frame[name] = column.cast(pa.string()).to_pandas()
    if path.is_dir():
        keys = pd.DataFrame([_partition_keys(file.relative_to(path)) for file in files])
        keys = keys.loc[keys.index.repeat([len(part) for part in parts])].reset_index(drop=True)
        # Restore the order of the columns if pandas saved it. Otherwise the keys come first.
        frame = pd.concat([keys.drop(columns=frame.columns, errors="ignore"), frame], axis=1)
        saved = [
            column["name"] for column in (table.schema.pandas_metadata or {}).get("columns", ())
        ]
        frame = frame[sorted(frame, key=lambda name: saved.index(name) if name in saved else -1)]
    return _with_own_types(frame)


def _parquet_files(folder: Path) -> list[Path]:
    """The folder's files with numbers in their names in numeric order: month=2, then month=10."""
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise InputError(
            "The folder is a Delta Lake or Hudi table, whose files also hold deleted rows. "
            "Export the table as Parquet."
        )
    files = []
    for file in filter(Path.is_file, folder.rglob("*")):
        # Writers keep their own records, such as _SUCCESS, under names that start with _ or a dot.
        if any(x.startswith(("_", ".")) and "=" not in x for x in file.relative_to(folder).parts):
            continue
        with file.open("rb") as stream:
            if stream.read(len(PARQUET_SIGNATURE)) != PARQUET_SIGNATURE:
                raise InputError(
                    f"A folder can be read only if all its files are Parquet, and "
                    f"{shown(file.name)} is not. Give the path of the file that you mean."
                )
        files.append(file)
    if not files:
        raise InputError("The folder holds no Parquet files. Give the path of a file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda x: x[0].zfill(20), str(file)))


def _partition_keys(file: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in file.parent.parts if "=" in name)
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}


def _with_own_types(frame: pd.DataFrame) -> RawTable:
    """Wrap a table whose format stores types, and so has no titles or totals to look for."""
    if frame.empty:
        raise InputError("The file has no rows of data.")
    frame.index, frame.attrs = frame.index + 1, {}
    return RawTable(frame, has_dtypes=True)
