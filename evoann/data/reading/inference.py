"""Type inference: is a column numeric, categorical, a date or free text?

The same rules serve files of every format and users' own DataFrames.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.reading import labels
from evoann.data.reading.cells import (
    EXACT_LIMIT,
    MISSING,
    Cells,
    find_names,
    lacks_value,
    listed,
    shown,
    with_columns,
)
from evoann.data.reading.dates import Dates, is_date
from evoann.data.reading.numerals import (
    CLOCK_UNIT,
    Numerals,
    are_codes,
    are_dotted_times,
    doubtful_times,
    has_long_integer,
    is_numeral,
    value_of,
)
from evoann.data.reading.read_options import Kind, ReadOptions
from evoann.errors import InputError

_LONGEST_SCALE = 12
"""The most numbers that a rating scale such as 1, 2, 3, "4+" is taken to have."""
_REMEDY = (
    "Correct it, declare it missing with --missing, read the column as labels with --categorical, "
    "or leave the column out with --ignore."
)
_AS_NUMBERS = "To read them as numbers, pass --numeric"
_PADDED = re.compile(r"-?(0\d[\d.,]*|\d+[.,]\d*[1-9]0+)")
_TEXT = pd.Series([""]).dtype  # str from pandas 3, and object before


class _Scan(NamedTuple):
    """A column of text, with its parsed values if most of it is numbers or dates."""

    cells: Cells
    values: Cells
    """The same cells, with every marker of a missing value removed."""
    reading: Numerals | Dates | None


@dataclass
class TypeInference:
    """Types the columns of one table, and collects notes about the guesses that it makes."""

    options: ReadOptions
    kinds: Mapping[Any, Kind] = field(default_factory=dict)
    levels: Mapping[Any, Sequence[Any]] = field(default_factory=dict)
    """Labels known from training, to which the cells are matched."""
    declared: Collection[Any] = ()
    """Columns whose labels the file declares. These labels are never merged or read as missing."""
    from_file: bool = False
    """Whether the table is from a file without types. Its index then holds the row numbers."""
    marks: set[str] = field(default_factory=set)
    """The decimal marks that the table's numbers show."""
    point_is_usual: bool = True
    """Whether to assume a decimal point in 1.234 when no other number shows the decimal mark."""
    orders: set[bool] = field(default_factory=set)
    """The date orders that the table's columns show: True for day first, False for month first."""
    notes: list[str] = field(default_factory=list)
    units: dict[Any, str] = field(default_factory=dict)
    """The unit of each column of numbers that was written with one."""

    def type_frame(self, frame: pd.DataFrame, optional: Collection[Any] = ()) -> pd.DataFrame:
        """Type every column. An invalid column is an error, or becomes text if it is `optional`."""
        names, options = list(frame.columns), self.options
        kinds: dict[Any, Kind] = dict.fromkeys(self.declared, "categorical")
        kinds |= {**self.kinds, **_asked_kinds(names, options)}
        optional = {*optional, *find_names(names, options.ignore)}
        rows = frame.index if self.from_file else pd.RangeIndex(1, len(frame) + 1)
        dtypes = dict(zip(names, frame.dtypes, strict=True))
        # Scan first: a later column may settle an earlier one's decimal mark or date order.
        scans = {
            name: self._scan(Cells.of(frame[name], rows), kinds.get(name))
            for name, dtype in dtypes.items()
            if _needs_scan(dtype, kinds.get(name), self.from_file or name in self.levels)
        }
        typed = {}
        for name, scan in scans.items():
            try:
                typed[name] = self._from_text(scan, kinds.get(name))
            except InputError:
                if name not in optional:
                    raise
                typed[name] = _as_text(scan.cells.without(MISSING))
        for name, dtype in dtypes.items():
            if name not in scans and (options.missing or dtype.kind not in "iuf"):
                typed[name] = self._from_dtype(frame[name])
        frame = with_columns(frame, pd.DataFrame(typed, frame.index, copy=False))
        return with_columns(frame, whole_columns(frame)) if self.from_file else frame

    def _scan(self, cells: Cells, kind: Kind | None) -> _Scan:
        cells = cells.without({"", *self.options.missing})
        probe = [text for text in cells.probe() if not lacks_value(text)]
        maybe_numbers = kind == "numeric" or (
            kind in (None, "categorical")
            and (any(map(is_numeral, probe)) or are_dotted_times(probe))
        )
        maybe_dates = kind == "date" or (kind is None and any(map(is_date, probe)))
        if not (maybe_numbers or maybe_dates or not probe):
            return _Scan(cells, cells, None)
        kept = self.options.not_missing
        values = cells.keep([text in kept or not lacks_value(text) for text in cells.texts])
        if maybe_numbers and (kind == "numeric" or not are_codes(values.texts)):
            numerals = Numerals.of(values.texts, values.counts, self.options.thousands)
            if kind == "numeric" or _fits(values, numerals.valid):
                self.marks |= {numerals.mark} if numerals.mark else set()
                return _Scan(cells, values, numerals)
        if maybe_dates:
            dates = Dates.of(values.texts)
            if kind == "date" or _fits(values, dates.valid):
                self.orders |= set() if dates.day_first is None else {dates.day_first}
                return _Scan(cells, values, dates)
        return _Scan(cells, values, None)

    def _from_dtype(self, column: pd.Series) -> Any:
        if column.dtype.kind == "m":
            return (column / pd.Timedelta(hours=1)).array
        if column.dtype.kind == "M" and not isinstance(column.dtype, np.dtype):
            return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        if column.dtype.kind not in "biuf":
            return column.array
        values = self._without_markers(column.to_numpy(float, na_value=np.nan))
        if column.dtype.kind in "iu" and (np.abs(values) >= EXACT_LIMIT).any():
            return column.convert_dtypes().mask(np.isnan(values)).array  # Floats would round them.
        return values

    def _from_text(self, scan: _Scan, kind: Kind | None) -> Any:
        cells, values, reading = scan
        if kind == "text":
            return _as_text(cells)
        if cells.name in self.levels and kind == "categorical":
            known = self.levels[cells.name]
            absent = MISSING.difference(map(str, known), self.options.not_missing)
            cells = cells.without(absent)
            return labels.categorise(cells, labels.as_known(cells.texts, known))
        if isinstance(reading, Dates):
            return self._dates(values, reading)
        if reading is not None and kind != "categorical":
            if words := set(filter(lacks_value, cells.texts)).difference(MISSING, values.texts):
                self._note_missing(cells, words)
            return self._numbers(values, reading)
        if reading is not None and self._are_class_codes(scan, reading):
            numbers = self._numbers(values, reading)
            cells = Cells.of(pd.Series(numbers, name=cells.name), cells.rows)
            return labels.categorise(cells, _plain_numbers(cells.texts))
        if cells.name in self.declared:
            return labels.categorise(cells, labels.as_truth_values(cells.texts))
        return self._labels(cells, kind)

    def _are_class_codes(self, scan: _Scan, numerals: Numerals) -> bool:
        """Whether the labels are plain numbers, so that 1 and 1.0 should be the same label."""
        lost = set(scan.cells.texts) - set(scan.values.texts) - MISSING
        as_given = not self.from_file and any(type(text) is str for text in scan.values.texts)
        # Codes such as 345.10 and 038.9 stay text. As numbers they would equal 345.1 and 38.9.
        is_padded = any(map(_PADDED.fullmatch, scan.values.texts))
        if numerals.unit or lost or as_given or is_padded or has_long_integer(scan.values.texts):
            return False
        return np.isfinite(numerals.values[self.options.decimal_mark or numerals.mark or "."]).all()

    def _numbers(self, cells: Cells, numerals: Numerals) -> np.ndarray:
        mark = self._decimal_mark(cells, numerals)
        values = numerals.values[mark]
        if np.isnan(values).any():
            raise InputError(f"{cells.locate(np.isnan(values))} is not a number. {_REMEDY}")
        if np.isinf(values).any():
            raise InputError(f"{cells.locate(np.isinf(values))} is infinite. {_REMEDY}")
        if numerals.unit == CLOCK_UNIT and (doubtful := doubtful_times(cells.texts)).any():
            raise InputError(
                f"{cells.locate(doubtful)} is ambiguous: other times in the column have seconds, "
                "so this one may be minutes and seconds, or hours and minutes. Write every "
                "time as h:mm:ss, or leave the column out with --ignore."
            )
        if numerals.unit:
            self.units[cells.name] = numerals.unit
            how = {"%": "percentages, read as fractions", CLOCK_UNIT: "times, read as hours"}
            what = how.get(numerals.unit, f"numbers in {shown(numerals.unit)}")
            self._note(cells, f"holds {what}", "To keep them as labels, pass --categorical")
        values = cells.spread(self._without_markers(values), np.nan)
        return values.astype(np.int64) if _are_whole(values) else values

    def _decimal_mark(self, cells: Cells, numerals: Numerals) -> str:
        if self.options.decimal_mark:
            return self.options.decimal_mark
        doubtful, own = numerals.ambiguous, numerals.mark
        if not doubtful.any() or (own and numerals.votes[own] >= doubtful.sum()):
            return own or "."
        is_usual = self.point_is_usual and not any("," in text for text in cells.texts)
        marks = self.marks or ({"."} if is_usual else set())
        if len(marks) == 1 and not numerals.could_be_thousands(min(marks)):
            return min(marks)
        raise InputError(
            f"{cells.locate(doubtful)} is ambiguous: its mark may be a decimal mark or a "
            "thousands separator, and no other number shows which. "
            "Pass --decimal . or --decimal ,"
        )

    def _without_markers(self, values: np.ndarray) -> np.ndarray:
        markers = list(map(value_of, self.options.missing))
        marked = np.isin(values, markers) if markers else np.False_
        return np.where(marked, np.nan, values) if marked.any() else values

    def _dates(self, cells: Cells, dates: Dates) -> np.ndarray:
        order = dates.day_first if self.options.day_first is None else self.options.day_first
        if order is None and dates.ambiguous.any():
            if len(self.orders) != 1:
                raise InputError(
                    f"{cells.locate(dates.ambiguous)} is ambiguous: no date shows whether the day "
                    "or the month comes first. Pass --day-first or --no-day-first."
                )
            (order,) = self.orders
        values = dates.values[bool(order)]
        first = "day" if order else "month"
        if np.isnat(values).any():
            form = "" if order is None else f" with the {first} first"
            raise InputError(f"{cells.locate(np.isnat(values))} is not a date{form}. {_REMEDY}")
        if order is not None and self.options.day_first is None:
            flag = "--no-day-first" if order else "--day-first"
            self._note(cells, f"holds dates with the {first} first", f"To swap them, pass {flag}")
        return cells.spread(values, "NaT")

    def _labels(self, cells: Cells, kind: Kind | None) -> Any:
        guessed = labels.real_labels(cells.texts).difference(self.options.not_missing)
        markers = MISSING.intersection(cells.texts).difference(guessed, self.options.not_missing)
        cells = cells.without(markers)
        if kind is None and not cells.texts:
            return np.full(len(cells.codes), np.nan)
        if kind is None and labels.is_free_text(cells):
            return _as_text(cells)
        if markers:
            self._note_missing(cells, markers)
        if kept := guessed | {"None"}.intersection(cells.texts):
            self._note(
                cells, f"has {_quoted(kept)} as a label", "To make it missing, pass --missing"
            )
        if kind is None and are_codes(cells.texts):
            self._note(cells, "holds codes, which are kept as written", _AS_NUMBERS)
        elif kind is None and sum(map(is_numeral, cells.texts)) > _LONGEST_SCALE:
            self._note(cells, "mixes numbers and labels, so all are read as labels", _AS_NUMBERS)
        usual = labels.usual_spellings(cells) if self.options.merge_labels else cells.texts
        pairs = [pair for pair in zip(cells.texts, usual, strict=True) if pair[0] != pair[1]]
        if pairs:
            merged = listed(f"{shown(rare)} as {shown(common)}" for rare, common in pairs)
            self.notes.append(
                f"Column {shown(cells.name)}: read {merged}. "
                "To keep these labels apart, pass --no-merge-labels."
            )
        return labels.categorise(cells, labels.as_truth_values(list(map(str, usual))))

    def _note_missing(self, cells: Cells, markers: Collection[str]) -> None:
        self.notes.append(
            f"Column {shown(cells.name)}: read {_quoted(markers)} as missing. "
            "To keep a label instead, name it with --not-missing."
        )

    def _note(self, cells: Cells, fact: str, override: str) -> None:
        self.notes.append(f"Column {shown(cells.name)} {fact}. {override}.")


def _asked_kinds(names: list[Any], options: ReadOptions) -> dict[Any, Kind]:
    kinds: dict[Any, Kind] = dict.fromkeys(find_names(names, options.categorical), "categorical")
    for name in find_names(names, options.numeric):
        if kinds.setdefault(name, "numeric") != "numeric":
            raise InputError(f"Column {shown(name)} cannot be both --categorical and --numeric.")
    return kinds


def _needs_scan(dtype: Any, kind: Kind | None, is_raw: bool) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return is_raw or kind not in (None, "categorical")
    if dtype.kind == "b":
        return kind != "numeric"
    if dtype.kind in "iufm":
        return kind not in (None, "numeric")
    return dtype.kind != "M" or kind not in (None, "date")


def _fits(cells: Cells, valid: np.ndarray) -> bool:
    """Whether a column holds numbers or dates, perhaps with a few mistakes, rather than labels."""
    good, bad = cells.counts[valid], cells.counts[~valid]
    if good.sum() <= bad.sum():
        return False
    # Two kinds of labels are mostly numbers: scales such as 1, 2, 3, "4+", and mixed codes such as
    # 17599, "PC 17601", "A/5 21171".
    is_scale = len(good) <= _LONGEST_SCALE and bad.sum() > max(len(bad), 0.05 * good.sum())
    is_mixed_code = len(bad) >= max(4, 0.15 * len(valid)) and bad.sum() > 0.1 * good.sum()
    return not (is_scale or is_mixed_code)


def whole_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The float columns of whole numbers, as integers, so that 12.0 and 12 give the same dtype."""
    head = frame.head(64).select_dtypes("floating")
    floats = frame[head.columns[_are_whole(head.to_numpy(float))]]
    return floats.loc[:, _are_whole(floats.to_numpy(float))].astype(np.int64)


def _are_whole(values: np.ndarray) -> np.ndarray:
    """For each column, whether all its values are integers that a float holds exactly."""
    return ((values == np.rint(values)) & (np.abs(values) < EXACT_LIMIT)).all(axis=0)


def _plain_numbers(texts: list[str]) -> list[Any]:
    return [int(text) if text.lstrip("-").isdecimal() else float(text) for text in texts]


def _as_text(cells: Cells) -> Any:
    return pd.array(cells.spread(np.array(list(map(str, cells.texts)), object), None), dtype=_TEXT)


def _quoted(texts: Collection[str]) -> str:
    return listed(map(shown, sorted(texts)))
