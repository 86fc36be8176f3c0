"""The ticks of an axis: a few round numbers, or a name for each row."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from evoann.plotting.style import INK
from evoann.plotting.text import short


class _RoundLogLocator(Locator):
    """A few round numbers on a logarithmic axis, however narrow or wide its range."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for steps in ((1,), (1, 3), (1, 2, 5)):
            ticks = [step * 10.0**power for power in powers for step in steps]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) >= 3:
                return ticks[:: -math.ceil(len(ticks) / 6)]
        return [
            tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high) if tick > 0
        ]


def tick_text(value: float, _: object = None) -> str:
    return short(value).replace("-", "\N{MINUS SIGN}")


def linear_ticks(axis: Axis, share: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        FuncFormatter((lambda value, _: f"{tick_text(100 * value)}%") if share else tick_text)
    )


def log_scale(ax: Axes, name: str) -> None:
    """Make the axis "x" or "y" logarithmic, without matplotlib's costly typeset labels."""
    ax.set(**{f"{name}scale": "log"})
    axis = ax.xaxis if name == "x" else ax.yaxis
    axis.set_major_locator(_RoundLogLocator())
    axis.set_major_formatter(FuncFormatter(tick_text))
    axis.set_minor_locator(NullLocator())


def label_rows(ax: Axes, texts: Sequence[str]) -> None:
    """Name the heights 0, 1, ... from the top."""
    ax.set_yticks(range(len(texts)), texts)
    ax.set_ylim(len(texts) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelcolor=INK)
