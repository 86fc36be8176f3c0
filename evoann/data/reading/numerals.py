"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 25%, $3, 12 kg, 18:30."""

import math
import re
from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np

from evoann.data.reading.cells import Stored

_NUMERAL = re.compile(
    r"""(?P<bracket>\()? (?P<sign>[+-])?
    (?:(?P<currency>[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?)\ ?
    (?:(?P<late_sign>-)|(?P<late_bracket>\())?)?
    (?P<digits>[.,]?\d(?:[\d.,']|\ (?=\d))*+) (?P<exponent>[eE][+-]?\d{1,4})? (?P<last_sign>-)?
    (?P<unit>\ ?[%$€£¥₹] | \ ?°[CF]? | \ [^\W\d][^\s()]{0,11} | [kmcµ]?[gml])?
    (?(bracket)\)) (?(late_bracket)\))""",
    re.VERBOSE,
)
_SIGN_GROUPS = ("bracket", "sign", "late_sign", "late_bracket", "last_sign")
_ACCOUNTING_ZERO = re.compile(r"[$€£¥₹] ?-|- ?[$€£¥₹]")
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
_DOTTED_CLOCK = re.compile(r"([01]\d|2[0-3])\.[0-5]\d\.[0-5]\d")
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_SIGNS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}\N{FULLWIDTH FULL STOP}", "--'."
)
_CODE = re.compile(r"[0-9]+")

CLOCK_UNIT = "hours"
EXACT_DIGITS = 15  # What a float64 is sure to hold.


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of two before the last are the Indian style: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}([{group} '])(?:(?:\d{{3}}\1)*|(?:\d\d\1)+)\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:[{decimal}]\d*)?")


_GRAMMARS = (
    (_grammar(".", ","), str.maketrans("", "", ", '")),
    (_grammar(",", "."), str.maketrans(",", ".", ". '")),
)


class Numeral(NamedTuple):
    """A text's value under each decimal mark; NaN where that mark makes no sense of it."""

    with_point: float
    with_comma: float
    unit: str = ""


_NO_NUMERAL = Numeral(math.nan, math.nan)


def read_numeral(text: str) -> Numeral:
    if isinstance(text, Stored) or (text.isdecimal() and text.isascii()):
        return Numeral(float(text), float(text))
    found = _NUMERAL.fullmatch(text if text.isascii() else text.translate(_SIGNS))
    if not found:
        return _read_other(text)
    signs = list(filter(None, found.group(*_SIGN_GROUPS)))
    if len(signs) > 1:
        return _NO_NUMERAL
    unit = (found["currency"] or "") + (found["unit"] or "").strip()
    # Shifting the exponent gives the very float that 0.07 does; dividing 7 by 100 may not.
    exponent = int((found["exponent"] or "e0")[1:]) - 2 * (unit == "%")
    sign, digits = "-" if signs and signs != ["+"] else "", found["digits"]
    point, comma = (
        float(f"{sign}{digits.translate(plain)}e{exponent}") if form.fullmatch(digits) else math.nan
        for form, plain in _GRAMMARS
    )
    if found["exponent"] and point != comma:  # 1.360E+03 has no thousands.
        return Numeral(point, math.nan, unit) if "." in digits else Numeral(math.nan, comma, unit)
    return Numeral(point, comma, unit)


def _read_other(text: str) -> Numeral:
    if _INFINITY.fullmatch(text):
        return Numeral(math.inf, math.inf)
    if _ACCOUNTING_ZERO.fullmatch(text):
        return Numeral(0, 0, text.strip("- "))
    if not (clock := _CLOCK.fullmatch(text)):
        return _NO_NUMERAL
    hours = int(clock[1])
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4].lower() == "pm")
    value = hours + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
    return Numeral(value, value, CLOCK_UNIT)


def value_of(text: str) -> float:
    """A lone text's number, with a point for the decimal mark where that makes sense. Else NaN."""
    point, comma, _ = read_numeral(text)
    return comma if math.isnan(point) else point


def is_numeral(text: str) -> bool:
    is_plain = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return is_plain or not math.isnan(value_of(text))


def are_dotted_times(texts: list[str]) -> bool:
    """Whether these are times such as 18.00.00, and cannot be dates such as 18.01.04."""
    return all(map(_DOTTED_CLOCK.fullmatch, texts)) and any(
        not "01" <= text[3:5] <= "12" for text in texts
    )


def are_codes(texts: list[str]) -> bool:
    """Whether these are strings of digits that reading as numbers would change: 00501, long ids."""
    if any(isinstance(text, Stored) or not _CODE.fullmatch(text) for text in texts):
        return False
    padded = sum(len(text) > 1 and text[0] == "0" for text in texts)
    widths = set(map(len, texts))
    return max(widths, default=0) > EXACT_DIGITS or padded > (len(widths) > 1)


class Numerals(NamedTuple):
    """A column's distinct texts under each decimal mark. A text with an odd unit is no number."""

    values: dict[str, np.ndarray]
    unit: str

    @classmethod
    def of(cls, texts: list[str], counts: Any = None, thousands: str | None = None) -> Self:
        """`counts` says how often each text occurs, since the commonest unit is the column's."""
        if thousands and thousands not in ".,":
            texts = [text.replace(thousands, "") if thousands in text else text for text in texts]
        if are_dotted_times(texts):
            texts = [text.replace(".", ":") for text in texts]
        numerals = list(map(read_numeral, texts))
        values = np.array([numeral[:2] for numeral in numerals], float).reshape(-1, 2)
        units: Counter[str] = Counter()
        for place in np.flatnonzero(~np.isnan(values).all(axis=1)).tolist():
            units[numerals[place].unit] += 1 if counts is None else counts[place]
        unit = max(units, key=lambda unit: (units[unit], not unit), default="")
        if len(units) > 1:
            singular = unit.removesuffix("s") if len(unit) > 2 else unit  # days, but not ms
            odd = np.array([numeral.unit not in (unit, singular) for numeral in numerals])
            values[odd & (values[:, 0] != 0)] = np.nan
        return cls({".": values[:, 0], ",": values[:, 1]}, unit)

    @property
    def valid(self) -> np.ndarray:
        return ~(np.isnan(self.values["."]) & np.isnan(self.values[","]))

    @property
    def ambiguous(self) -> np.ndarray:
        """The texts, such as 1.234, that each mark reads in its own way."""
        return (self.values["."] < self.values[","]) | (self.values["."] > self.values[","])

    def could_be_thousands(self, mark: str) -> bool:
        """Whether reading `mark` as the decimal one would put 1.360 among numbers such as 972."""
        values, doubtful = np.abs(self.values[mark]), self.ambiguous
        others = values[self.valid & ~doubtful]
        if self.mark or not (values[doubtful] % 1).any():
            return False
        return len(others[others > 10 * values[doubtful].min()]) > 1

    @property
    def votes(self) -> Counter[str]:
        """How many texts make sense under one mark only."""
        counts = Counter({
            mark: int((self.valid & np.isnan(self.values[other])).sum())
            for mark, other in (".,", ",.")
        })  # fmt: skip
        return +counts

    @property
    def mark(self) -> str | None:
        """The decimal mark that the column itself shows."""
        return max(votes, key=votes.__getitem__) if (votes := self.votes) else None
