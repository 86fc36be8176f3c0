"""From a path to a typed table: unpack the file, identify its format, read it, and type it."""

import gzip
import logging
import re
import zipfile
import zlib
from collections.abc import Collection, Mapping
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import pandas as pd

from evoann.data.reading.cells import listed, shown, tidy, with_columns
from evoann.data.reading.declared import (
    PARQUET_SIGNATURE,
    is_arff,
    is_json_lines,
    is_proben,
    read_arff,
    read_json_lines,
    read_parquet,
    read_proben,
)
from evoann.data.reading.delimited import read_delimited
from evoann.data.reading.inference import TypeInference
from evoann.data.reading.layout import Layout, RawTable, is_comment_or_blank
from evoann.data.reading.read_options import ReadOptions, Request
from evoann.data.reading.totals import find_totals, without_labels
from evoann.errors import InputError

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 10 * 10**9

_ZIP, _XLS, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
"""In order of preference: charset-normalizer's name for each encoding, and the codec to read it."""
_MARKUP = re.compile(
    r"""\s*(<\?xml | <!doctype | <html | <table | \{\s*["'] | \[\s*[{\[\n]
    | \[[^]\n]*,[^]\n]*\]\n)""",
    re.IGNORECASE | re.VERBOSE,
)


class Table(NamedTuple):
    """A typed table, together with some of its original cells."""

    values: pd.DataFrame
    cells: pd.DataFrame
    """The user's own cells, for the columns that were asked for."""
    headings: Mapping[str, str] = {}
    """For each column name, the heading exactly as the file has it."""


def read(path: Path, options: ReadOptions, request: Request) -> Table:
    notes: list[str] = []
    try:
        if path.is_dir():
            _check_size(sum(file.stat().st_size for file in path.rglob("*") if file.is_file()))
            return _typed(read_parquet(path), options, request, notes)
        if not path.is_file():
            raise InputError(
                "This is not a regular file." if path.exists() else "There is no such file."
            )
        _check_size(path.stat().st_size)
        with TemporaryDirectory() as scratch:
            raw = _read_raw(_unpacked(path, Path(scratch)), options, request, notes, Path(scratch))
            return _typed(raw, options, request, notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    finally:
        # Log the guesses after an error too, since they often explain it.
        for note in notes:
            logger.info(note)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"The file is larger than {MAX_FILE_BYTES / 1e9:g} GB. Use a sample of its rows."
        )


def _signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _unpacked(path: Path, scratch: Path) -> Path:
    """Unpack a gzip or one-file zip into `scratch` and return the result, or else `path`."""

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
                    f"This zip archive holds {len(files)} files ({listed(map(shown, files))}). "
                    "Unpack the table that you mean."
                )
            _check_size(archive.getinfo(files[0]).file_size)
            return unpack(archive.open(files[0]))
    except (EOFError, RuntimeError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"The file cannot be unpacked ({shown(error)}). Get a complete copy."
        ) from None


def _read_raw(
    path: Path, options: ReadOptions, request: Request, notes: list[str], scratch: Path
) -> RawTable:
    if (signature := _signature(path)) in (_ZIP, _XLS):
        from evoann.data.reading.workbook import read_workbook

        return read_workbook(path, options, request, notes)
    if signature == PARQUET_SIGNATURE:
        return read_parquet(path)
    encoding = options.encoding or _encoding_of(path)
    try:
        head = _head(path, encoding)
        if not (options.encoding or encoding == "utf-8-sig"):
            notes.append(f"The text is in {encoding} (--encoding overrides).")
        start = "".join(dropwhile(is_comment_or_blank, head.splitlines(keepends=True)))
        if is_json_lines(start):
            with path.open(encoding=encoding) as lines:
                return read_json_lines(lines, options, request, notes)
        if _MARKUP.match(start) or head.startswith("%PDF"):
            raise InputError(
                "The file is a JSON, HTML, XML or PDF document, which cannot be read as a table. "
                "Save it as CSV, xlsx, or JSON lines with one row on each line."
            )
        if is_proben(head):
            return read_proben(path.read_text(encoding))
        if is_arff(head) or path.suffix.lower() == ".arff":
            return read_arff(path.read_text(encoding), notes)
        return read_delimited(path, encoding, options, request, notes, scratch / "repaired")
    except UnicodeError:
        raise InputError(
            f"Part of the file is not {encoding.removesuffix('-sig')} text. "
            "Name its encoding with --encoding, or save it again as UTF-8."
        ) from None


def _encoding_of(path: Path) -> str:
    from charset_normalizer import from_path

    # The library lists the encodings that can decode the whole file. It also ranks them by how much
    # the text looks like prose, which says nothing about a table, so that step gets one character.
    fitting = from_path(path, steps=1, chunk_size=1, threshold=100, cp_isolation=list(_ENCODINGS))
    if not fitting:
        raise InputError(
            "The file is not a workbook, and not text in UTF-8, UTF-16 or Windows-1252. "
            "Save it as CSV or xlsx, or name its encoding with --encoding."
        )
    return _ENCODINGS[min((match.encoding for match in fitting), key=list(_ENCODINGS).index)]


def _head(path: Path, encoding: str) -> str:
    """The start of a text file, from which its format is identified. Refuses a binary file."""
    try:
        with path.open(encoding=encoding) as stream:
            head = stream.read(1 << 16) + stream.readline(1 << 24)
    except LookupError:
        raise InputError(
            f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252."
        ) from None
    if len(_CONTROL.findall(head[:4096])) > len(head[:4096]) / 20:
        raise InputError(
            "The file is binary, and not a workbook or Parquet. Unpack it or save it as CSV. "
            "If it is UTF-16 without a byte-order mark, pass --encoding utf-16-le."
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
    """Drop columns that have no name and no content, and note which remarks were skipped."""
    if layout.remarks:
        notes.append(
            f"Skipped the remarks in row {listed(layout.remarks)} (--no-tidy-rows overrides)."
        )
    empty = []
    for text, name in reversed(list(zip(layout.header, layout.names, strict=True))):
        if not text and name not in keep and not any(map(tidy, frame[name].dropna())):
            empty.append(name)
        elif not any(layout.header):
            break  # Without a header, names are positions, so only trailing columns may go.
    return frame.drop(columns=empty) if empty else frame
