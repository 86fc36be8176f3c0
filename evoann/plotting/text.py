"""Formatting numbers, lists and table cells, for pages, the terminal and axes."""

import math
import re
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

MISSING = "\N{EN DASH}"
BEHIND = "\N{DAGGER}"
"""Marks a figure that is clearly worse than another in its column."""

# Control characters, and the marks that reverse the direction of the text after them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def number(value: float, digits: int = 3) -> str:
    """`value` to `digits` significant figures, but with every digit before the point."""
    if math.isnan(value):
        return MISSING
    if value == 0 or math.isinf(value):
        return f"{abs(value) if value == 0 else value:g}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    power = int(exponent)
    if -4 <= power < 9:
        return f"{value:,.{max(digits - 1 - power, 0)}f}"
    return f"{mantissa}e{power}"


def short(value: float) -> str:
    """A round number without padding: 0.01, 2,500 or 1e-6."""
    if value == 0 or 1e-3 <= abs(value) < 1e6:
        return f"{value:,.6g}"
    mantissa, power = f"{value:.4e}".split("e")
    return f"{float(mantissa):g}e{int(power)}"


def exact_fit(classifies: bool) -> float:
    """An MSE below this is as good as zero.

    In a classification, a smaller MSE only means that the output units are more saturated.
    """
    return 1e-6 if classifies else 1e-10


def error_text(mse: float, classifies: bool) -> str:
    least = exact_fit(classifies)
    return f"< {short(least)}" if mse < least else number(mse)


def whole(value: float) -> str:
    return MISSING if math.isnan(value) else f"{value:,.0f}"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def percent(share: float, decimals: int = 1) -> str:
    return MISSING if math.isnan(share) else f"{share:.{decimals}%}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """For example "1 repeat" or "20,000 passes"."""
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """For example "ga, es and adam", or past `most` names "ga, es, de and 5 others"."""
    *first, last = names
    if len(names) > most:
        first, last = first[: most - 1], f"{len(names) - most + 1} others"
    return f"{', '.join(first)} and {last}" if first else last


def layers_text(hidden: Sequence[int]) -> str:
    """For example "1 hidden layer of 16 units" or "3 hidden layers of 4, 16 and 64 units"."""
    if not hidden:
        return "no hidden layer"
    sizes = listed([f"{size:,}" for size in hidden], most=len(hidden))
    return (
        f"{counted(len(hidden), 'hidden layer')} of {sizes} {'unit' if sizes == '1' else 'units'}"
    )


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def one_line(text: object) -> str:
    """A user's text with its control characters replaced by spaces, so that it is safe to show."""
    return _INVISIBLE.sub(" ", str(text))


def cell(value: object) -> str:
    if value is None or value is pd.NA or value is pd.NaT:
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return number(float(value))
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}"
    return one_line(value)


def text_table(frame: pd.DataFrame) -> tuple[list[str], list[list[str]], list[bool]]:
    """The headings, the rows of cells, and for each column whether it aligns right."""
    columns = [[cell(value) for value in column] for _, column in frame.items()]
    headings = [one_line(name) for name in frame.columns]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return headings, rows, [_holds_figures(column) for column in columns]


def _holds_figures(cells: list[str]) -> bool:
    filled = [text for text in cells if text not in ("", MISSING)]
    return all(
        re.fullmatch(r"(† )?[-+<]? ?(inf|never|\d[-+\d.,e%/±\xd7() tof]*( points)?)", text)
        for text in filled
    )
