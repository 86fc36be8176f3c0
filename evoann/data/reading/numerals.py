"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 25%, $3, 12 kg, 18:30."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from evoann.data.reading.cells import EXACT_DIGITS, Stored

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
_CLOCK = re.compile(
    r"""(?P<minus>-)? (?P<hours>\d{1,3}|\d{4,6}(?=:\d\d:)) : (?P<minutes>[0-5]\d)
    (?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))? \ ?(?P<half>[ap]m)?""",
    re.IGNORECASE | re.VERBOSE,
)
# Only seconds are written with a fraction, so 58:30.5 is minutes and seconds.
_STOPWATCH = re.compile(r"(?P<minutes>\d{1,3}):(?P<seconds>[0-5]\d[.,]\d+)")
_DOTTED_CLOCK = re.compile(r"([01]\d|2[0-3])\.[0-5]\d\.[0-5]\d")
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_SIGNS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}\N{FULLWIDTH FULL STOP}", "--'."
)
_INTEGER = re.compile(r"-?[0-9]+")
_LONG_INTEGER = re.compile(rf"-?[0-9]{{{EXACT_DIGITS + 1},}}")

CLOCK_UNIT = "hours"


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    # Digits come in groups of three, or in the Indian style: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}([{group} '])(?:(?:\d{{3}}\1)*|(?:\d\d\1)+)\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:[{decimal}]\d*)?")


_GRAMMARS = (
    (_grammar(".", ","), str.maketrans("", "", ", '")),
    (_grammar(",", "."), str.maketrans(",", ".", ". '")),
)


class Numeral(NamedTuple):
    """A text's value with a decimal point and with a decimal comma. NaN where it is invalid."""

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
    # Parsing 7% as 7e-2 gives the same float as 0.07. Dividing by 100 may round differently.
    exponent = int((found["exponent"] or "e0")[1:]) - (2 if unit == "%" else 0)
    sign, digits = "-" if signs and signs != ["+"] else "", found["digits"]
    point, comma = (
        float(f"{sign}{digits.translate(plain)}e{exponent}") if form.fullmatch(digits) else math.nan
        for form, plain in _GRAMMARS
    )
    if found["exponent"] and point != comma:  # The mark in 1.360E+03 is a decimal mark.
        return Numeral(point, math.nan, unit) if "." in digits else Numeral(math.nan, comma, unit)
    return Numeral(point, comma, unit)


def _read_other(text: str) -> Numeral:
    if _INFINITY.fullmatch(text):
        return Numeral(math.inf, math.inf)
    if _ACCOUNTING_ZERO.fullmatch(text):
        return Numeral(0, 0, text.strip("- "))
    if not (clock := _CLOCK.fullmatch(text) or _STOPWATCH.fullmatch(text)):
        return _NO_NUMERAL
    parts = clock.groupdict()
    hours, seconds = int(parts.get("hours", 0)), float((parts["seconds"] or "0").replace(",", "."))
    if half := parts.get("half"):
        hours = hours % 12 + (12 if half.lower() == "pm" else 0)
    value = hours + int(parts["minutes"]) / 60 + seconds / 3600
    value = -value if parts.get("minus") else value
    return Numeral(value, value, CLOCK_UNIT)


def value_of(text: str) -> float:
    """One text's value with a decimal point, or else with a decimal comma, or else NaN."""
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


def has_long_integer(texts: Iterable[str]) -> bool:
    """Whether any text is an integer with more digits than a float holds."""
    return any(_LONG_INTEGER.fullmatch(text) and not isinstance(text, Stored) for text in texts)


def are_codes(texts: list[str]) -> bool:
    """Whether these are integers that a float would change, such as 00501 or long identifiers."""
    if not all(map(_INTEGER.fullmatch, texts)):
        return False
    if has_long_integer(texts):
        return True
    if any(isinstance(text, Stored) or text[0] == "-" for text in texts):
        return False
    # Among numbers of several widths, a single leading zero may be a typing mistake.
    padded = sum(len(text) > 1 and text[0] == "0" for text in texts)
    return padded >= (1 if len(set(map(len, texts))) == 1 else 2)


def doubtful_times(texts: list[str]) -> np.ndarray:
    """Mark times such as 58:30 that stand beside 1:00:05 or 59:10.5, and so may be minutes.

    Times of day are not in doubt. They have AM or PM, or all have two-digit hours below 24.
    """
    clocks = [_CLOCK.fullmatch(text) for text in texts]
    is_short = np.array([bool(x and not x["seconds"] and not x["half"]) for x in clocks])
    if any(map(_STOPWATCH.fullmatch, texts)):
        return is_short
    found = list(filter(None, clocks))
    has_seconds = any(x["seconds"] for x in found)
    are_times_of_day = all(x["half"] or (len(x["hours"]) == 2 and x["hours"] < "24") for x in found)
    return is_short & (has_seconds and not are_times_of_day)


class Numerals(NamedTuple):
    """The values of a column's distinct texts under each decimal mark, and the column's unit.

    A text with another unit than the column's is NaN, unless its value is zero.
    """

    values: dict[str, np.ndarray]
    unit: str

    @classmethod
    def of(cls, texts: list[str], counts: Any = None, thousands: str | None = None) -> Self:
        """Parse `texts`. `counts` says how often each occurs, to find the commonest unit."""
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
            # "day" is the same unit as "days", but "m" is not the same as "ms".
            singular = unit.removesuffix("s") if len(unit) > 2 else unit
            odd = np.array([numeral.unit not in (unit, singular) for numeral in numerals])
            values[odd & (values[:, 0] != 0)] = np.nan
        return cls({".": values[:, 0], ",": values[:, 1]}, unit)

    @property
    def valid(self) -> np.ndarray:
        return ~(np.isnan(self.values["."]) & np.isnan(self.values[","]))

    @property
    def ambiguous(self) -> np.ndarray:
        """Which texts, such as 1.234, are valid under both marks but with different values."""
        return (self.values["."] < self.values[","]) | (self.values["."] > self.values[","])

    def could_be_thousands(self, mark: str) -> bool:
        """Whether `mark` may separate thousands, as in 1.360 beside much larger values like 972."""
        values, doubtful = np.abs(self.values[mark]), self.ambiguous
        others = values[self.valid & ~doubtful]
        if self.mark or not (values[doubtful] % 1).any():
            return False
        return len(others[others > 10 * values[doubtful].min()]) > 1

    @property
    def votes(self) -> Counter[str]:
        """For each decimal mark, how many texts are valid under that mark only."""
        counts = Counter({
            mark: int((self.valid & np.isnan(self.values[other])).sum())
            for mark, other in (".,", ",.")
        })  # fmt: skip
        return +counts

    @property
    def mark(self) -> str | None:
        """The decimal mark with the most votes, or None if no text decides."""
        return max(votes, key=votes.__getitem__) if (votes := self.votes) else None
