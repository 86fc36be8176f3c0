"""From a path to a typed table: unpack it, tell the format, read it, and type the columns."""

import gzip
import json
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import pandas as pd

from evoann.data.reading.cells import listed, shown, tidy, with_columns
from evoann.data.reading.declared import is_arff, is_proben, read_arff, read_proben
from evoann.data.reading.delimited import find_encoding, read_delimited
from evoann.data.reading.inference import TypeInference
from evoann.data.reading.layout import Layout, RawTable
from evoann.data.reading.read_options import ReadOptions, Request
from evoann.data.reading.totals import find_totals, without_labels
from evoann.errors import InputError

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 10 * 10**9

_ZIP, _XLS, _GZIP, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_MARKUP = re.compile(r'\s*(<\?xml|<!doctype|<html|<table|%PDF|\{\s*"|\[\s*[{\[])', re.IGNORECASE)
_JSON_LINE = re.compile(r'\s*\{ *".*\}[ \t\r]*(\n|$)')


class Table(NamedTuple):
    values: pd.DataFrame
    cells: pd.DataFrame
    """The user's own cells, for the columns that were asked for."""
    headings: Mapping[str, str] = {}
    """Each column's name as it is written."""


def read(path: Path, options: ReadOptions, request: Request) -> Table:
    notes: list[str] = []
    try:
        if not path.is_file():
            raise InputError(
                "It is not a regular file." if path.exists() else "There is no such file."
            )
        _check_size(path.stat().st_size)
        with TemporaryDirectory() as scratch:
            raw = _read_raw(_unpacked(path, Path(scratch)), options, request, notes, Path(scratch))
            return _typed(raw, options, request, notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    finally:
        # The guesses often explain an error, so they are told either way.
        for note in notes:
            logger.info(note)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"It is larger than {MAX_FILE_BYTES / 1e9:g} GB. Use a sample of its rows."
        )


def _signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _unpacked(path: Path, scratch: Path) -> Path:
    """The one file inside a gzip or zip file, in `scratch`. Any other file is itself."""

    def unpack(stream: IO[bytes] | gzip.GzipFile) -> Path:
        with stream, (target := scratch / "unpacked").open("wb") as copy:
            while copy.write(stream.read(1 << 22)):
                _check_size(copy.tell())
        return target

    try:
        if (signature := _signature(path)).startswith(_GZIP):
            return unpack(gzip.open(path))
        if signature != _ZIP or not zipfile.is_zipfile(path):
            return path
        with zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS.intersection(names := archive.namelist()):
                return path
            files = [x for x in names if not re.search(r"/$|(^|/)(\.|__MACOSX)", x)]
            if len(files) != 1:
                raise InputError(
                    f"It is a zip of {len(files)} files ({listed(map(shown, files))}). "
                    "Unpack the table that you mean."
                )
            _check_size(archive.getinfo(files[0]).file_size)
            return unpack(archive.open(files[0]))
    except (EOFError, RuntimeError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"It cannot be unpacked ({shown(error)}). Get a whole copy.") from None


def _read_raw(
    path: Path, options: ReadOptions, request: Request, notes: list[str], scratch: Path
) -> RawTable:
    if (signature := _signature(path)) in (_ZIP, _XLS):
        from evoann.data.reading.workbook import read_workbook

        return read_workbook(path, options, request, notes)
    if signature == _PARQUET:
        return _read_with("Parquet", lambda: pd.read_parquet(path))
    encoding = options.encoding or find_encoding(path)
    try:
        head = _head(path, encoding)
        if not (options.encoding or encoding.startswith("utf-8")):
            notes.append(f"The text is in {encoding} (--encoding overrides).")
        if _JSON_LINE.match(head):
            with path.open(encoding=encoding) as lines:
                records = map(json.loads, filter(str.strip, lines))
                return _read_with("JSON lines", lambda: pd.json_normalize(list(records)))
        if _MARKUP.match(head):
            raise InputError(
                "It holds JSON, HTML, XML or PDF, and not a table. Save it as CSV, xlsx or "
                "JSON lines, with one object on each line."
            )
        if is_proben(head):
            return read_proben(path.read_text(encoding))
        if is_arff(head) or path.suffix.lower() == ".arff":
            return read_arff(path.read_text(encoding), notes)
        return read_delimited(path, encoding, options, request, notes, scratch / "repaired")
    except UnicodeError:
        raise InputError(
            f"Part of it is not {encoding.removesuffix('-sig')} text. "
            "Give its --encoding, or save it again as UTF-8."
        ) from None


def _read_with(form: str, reader: Callable[[], pd.DataFrame]) -> RawTable:
    """A format that has types of its own, and so no layout or totals to find."""
    try:
        frame = reader()
    except ImportError:
        raise InputError(f"{form} needs pyarrow: pip install pyarrow.") from None
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"It is not valid {form} ({shown(error)}). Export it again.") from None
    if frame.empty:
        raise InputError("It has no rows of data.")
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    frame.index, frame.attrs = frame.index + 1, {}
    return RawTable(frame, has_dtypes=True)


def _head(path: Path, encoding: str) -> str:
    """The start of a text file, once it is known to be one."""
    try:
        with path.open(encoding=encoding) as stream:
            head = stream.read(1 << 16)
            head += stream.readline(1 << 24) if head.startswith("{") else ""
    except LookupError:
        raise InputError(
            f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252."
        ) from None
    if len(_CONTROL.findall(head)) > len(head) / 20:
        raise InputError(
            "It is binary, and neither text nor a workbook. Unpack it or save it as CSV; "
            "for UTF-16 without a byte-order mark, give --encoding utf-16-le."
        )
    return head


def _typed(raw: RawTable, options: ReadOptions, request: Request, notes: list[str]) -> Table:
    frame, layout, kinds = raw.frame, raw.layout, request.kinds
    if layout:
        frame = _without_padding(frame, layout, kinds, notes)
    wanted = [name for name in frame if request.cells is None or name in request.cells]
    cells = raw.as_written(wanted) if wanted and raw.as_written else frame[wanted]
    totals = frame.index[find_totals(frame) if layout and options.tidy_rows else []]
    if len(totals) and request.every_row:
        valued = [name for name in frame if kinds.get(name) in ("numeric", "date")]
        frame = with_columns(frame, without_labels(frame[valued], totals))
    elif len(totals):
        notes.append(
            f"Left out totals or averages in row {listed(totals)} (--no-tidy-rows overrides)."
        )
        frame, cells = frame.drop(index=totals), cells.drop(index=totals)
    inference = TypeInference(
        options,
        kinds,
        request.levels,
        declared=raw.declared,
        from_file=not raw.has_dtypes,
        marks=raw.marks,
        point_is_usual=raw.point_is_usual,
        notes=notes,
    )
    unneeded = [name for name in frame if name not in kinds] if kinds else []
    frame = inference.type_frame(frame, optional=unneeded).reset_index(drop=True)
    if "," in inference.marks and not options.decimal_mark:
        notes.append("Numbers have a decimal comma (--decimal overrides).")
    reading = {"day_first": min(inference.orders)} if len(inference.orders) == 1 else {}
    frame.attrs = {"reading": reading, "units": inference.units, **raw.attrs, "notes": notes}
    return Table(frame, cells.reset_index(drop=True), layout.headings if layout else {})


def _without_padding(
    frame: pd.DataFrame, layout: Layout, keep: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """Drop columns with neither name nor content, and tell of the rows that were passed by."""
    if layout.remarks:
        notes.append(
            f"Skipped the remarks in row {listed(layout.remarks)} (--no-tidy-rows overrides)."
        )
    empty = []
    for text, name in reversed(list(zip(layout.header, layout.names, strict=True))):
        if not text and name not in keep and not any(map(tidy, frame[name].dropna())):
            empty.append(name)
        elif not any(layout.header):
            break  # Without a header, columns are known by their place.
    return frame.drop(columns=empty) if empty else frame
