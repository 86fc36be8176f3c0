"""From a path to a typed table: tell the format, read it, drop totals, type the columns."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from evoann.data.reading.cells import listed
from evoann.data.reading.delimited import read_delimited
from evoann.data.reading.dialect import find_encoding
from evoann.data.reading.inference import Kind, TypeInference
from evoann.data.reading.options import ReadOptions
from evoann.data.reading.proben import is_proben, read_proben
from evoann.data.reading.raw import RawTable
from evoann.data.reading.totals import find_totals
from evoann.data.reading.weka import is_arff, read_arff
from evoann.errors import InputError

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 10 * 10**9

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_MARKUP = re.compile(r'\s*(<\?xml|<!doctype|<html|<table|%PDF|\{\s*"|\[\s*[{\[])', re.IGNORECASE)


def read(
    path: Path, options: ReadOptions, kinds: Mapping[str, Kind], levels: Mapping[str, Sequence[Any]]
) -> pd.DataFrame:
    notes: list[str] = []
    try:
        raw = _read_raw(path, options, kinds, notes)
        frame = _typed(raw, options, kinds, levels, notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    finally:
        # The guesses often explain an error, so they are told either way.
        for note in notes:
            logger.info(note)
    frame.attrs |= raw.attrs | {"notes": notes}
    return frame


def _read_raw(
    path: Path, options: ReadOptions, kinds: Mapping[str, Kind], notes: list[str]
) -> RawTable:
    if not path.is_file():
        raise InputError("It is not a regular file." if path.exists() else "There is no such file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"It is larger than {MAX_FILE_BYTES / 1e9:g} GB. Use a sample of its rows."
        )
    with path.open("rb") as stream:
        is_workbook = stream.read(4) in _WORKBOOK_SIGNATURES
    if is_workbook:
        from evoann.data.reading.workbook import read_workbook

        return read_workbook(path, options, kinds, notes)
    encoding = options.encoding or find_encoding(path)
    try:
        head = _head(path, encoding)
        if not (options.encoding or encoding.startswith("utf-8")):
            notes.append(f"The text is in {encoding} (--encoding overrides).")
        if is_proben(head):
            return read_proben(path.read_text(encoding))
        if is_arff(head) or path.suffix.lower() == ".arff":
            return read_arff(path.read_text(encoding), notes)
        return read_delimited(path, encoding, options, kinds, notes)
    except UnicodeError:
        raise InputError(
            f"Part of it is not {encoding.removesuffix('-sig')} text. "
            "Give its --encoding, or save it again as UTF-8."
        ) from None


def _head(path: Path, encoding: str) -> str:
    """The start of a text file, once it is known to be one that could hold a table."""
    try:
        with path.open(encoding=encoding) as stream:
            head = stream.read(1 << 16)
    except LookupError:
        raise InputError(
            f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252."
        ) from None
    if len(_CONTROL.findall(head)) > len(head) / 20:
        raise InputError(
            "It is binary, and neither text nor a workbook. Unpack it or save it as CSV; "
            "for UTF-16 without a byte-order mark, give --encoding utf-16-le."
        )
    if _MARKUP.match(head):
        raise InputError(
            "It holds JSON, HTML, XML or PDF, and not a table. Save it as CSV or xlsx."
        )
    return head


def _typed(
    raw: RawTable,
    options: ReadOptions,
    kinds: Mapping[str, Kind],
    levels: Mapping[str, Sequence[Any]],
    notes: list[str],
) -> pd.DataFrame:
    frame = raw.frame
    if options.tidy_rows and "target" not in raw.attrs and (totals := find_totals(frame)):
        rows = frame.index[totals]
        notes.append(
            f"Left out totals or averages in row {listed(rows)} (--no-tidy-rows overrides)."
        )
        frame = frame.drop(index=rows)
    inference = TypeInference(
        options,
        kinds={**raw.kinds, **kinds},
        levels=levels,
        declared=raw.labels,
        from_file=True,
        marks=raw.marks,
        point_is_usual=raw.point_is_usual,
        notes=notes,
    )
    unneeded = [name for name in frame.columns if kinds and name not in kinds]
    frame = inference.type_frame(frame, optional=unneeded).reset_index(drop=True)
    if "," in inference.marks and not options.decimal_mark:
        notes.append("Numbers have a decimal comma (--decimal overrides).")
    frame.attrs["reading"] = (
        {"day_first": min(inference.orders)} if len(inference.orders) == 1 else {}
    )
    return frame
