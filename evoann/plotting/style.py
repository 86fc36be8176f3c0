"""The look of every figure: colours, axes, ticks and fonts.

Figures are made without pyplot, and matplotlib's global settings are left as they were.
"""

import io
import math
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from evoann.plotting.text import one_line, short

INK, MUTED, RULE, GRID = "#1d2530", "#5d6877", "#b9c0ca", "#eaedf1"

# From the colour-blind-safe schemes of Okabe and Ito, and of Paul Tol.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#e69f00", "#aa4499", "#56b4e9", "#332288",
    "#882255", "#999933", "#44aa99", "#cc6677", "#117733", "#663300", "#555555",
)  # fmt: skip
SEQUENTIAL = LinearSegmentedColormap.from_list("sequential", ["#f4f8fb", "#6aaed6", "#08396b"])

PANEL = (4.8, 3.2)  # inches; a figure of this size is still legible on a phone
_MOST_PIXELS = 2000  # the width of a saved figure; a wider one is slow to write
SOFTWARE = "evoann"
FONT = "DejaVu Sans"

_settings_lock = threading.RLock()


class Plot(Figure):
    """A figure that is made without pyplot, but can still be shown in a window or a notebook."""

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot and show it. In a script, this waits until it is closed."""
        from matplotlib import pyplot

        def this_figure(**_: Any) -> Figure:
            return self

        fit_fonts(self)
        if not any(pyplot.figure(number) is self for number in pyplot.get_fignums()):
            pyplot.figure(FigureClass=this_figure)  # type: ignore[arg-type]
        pyplot.show()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        fit_fonts(self)
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with _settings_lock, rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return image_of(self, dpi=110).png


def colours(count: int) -> list[str]:
    return [PALETTE[index % len(PALETTE)] for index in range(count)]


def new_figure(
    size: tuple[float, float] = PANEL,
    ax: Axes | None = None,
    margins: tuple[float, float, float, float] | None = None,
) -> tuple[Figure, Axes]:
    """A figure with one styled axes, or the caller's `ax` styled, and its figure.

    `margins` (left, bottom, right, top, in inches) replaces the automatic layout, which
    doubles the time to draw.
    """
    if ax is None:
        figure = Plot(size, facecolor="white")
        figure.set_layout_engine("none" if margins else "constrained")
        ax = figure.add_subplot()
        if margins:
            (width, height), (left, bottom, right, top) = size, margins
            figure.subplots_adjust(
                left / width, bottom / height, 1 - right / width, 1 - top / height
            )
    style_axes(ax)
    root = ax.figure.figure
    assert isinstance(root, Figure)
    return root, ax


def style_axes(ax: Axes) -> None:
    ax.set_facecolor("white")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set(color=RULE, linewidth=0.8)
    ax.tick_params(which="both", color=RULE, labelcolor=MUTED, labelsize=9, length=3, width=0.8)
    ax.tick_params(grid_color=GRID, grid_linewidth=0.8, grid_linestyle="-")
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, fontsize=9.5)


def label_axes(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Set the title and the axis labels, which may hold a user's text."""
    across, up = (max(int(12.5 * inches), 20) for inches in axes_size(ax))  # letters that fit
    ax.set_title(plain_text(title, across), loc="left", color=INK, fontsize=10.5, pad=8, y=1)
    ax.set_xlabel(plain_text(x, across + 6))
    ax.set_ylabel(plain_text(y, up + 8))


def axes_size(ax: Axes) -> tuple[float, float]:
    """The width and height, in inches, of the room that `ax` was given."""
    share, pixels = ax.get_position(original=True), ax.figure.bbox
    return share.width * pixels.width / ax.figure.dpi, share.height * pixels.height / ax.figure.dpi


class _RoundLogLocator(Locator):
    """A few round numbers on a logarithmic axis, however narrow or wide its range."""

    def __init__(self, most: int) -> None:
        self.most = most

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        has_wide_labels = (
            isinstance(self.axis, XAxis) and len(tick_text(10.0 ** (powers[-1] - 1))) > 6
        )
        most = 4 if has_wide_labels else self.most
        # The finest steps that are not crowded, so that there is a tick near every result.
        for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = [step * 10.0**power for power in powers for step in steps]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) <= most:
                break
        if len(ticks) >= 3:
            return ticks[:: math.ceil(len(ticks) / most)]
        even = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [tick for tick in even if tick > 0]


def tick_text(value: float, _: object = None) -> str:
    return short(value).replace("-", "\N{MINUS SIGN}")


def linear_ticks(axis: Axis, share: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        FuncFormatter((lambda value, _: f"{tick_text(100 * value)}%") if share else tick_text)
    )


def log_scale(ax: Axes, name: str) -> None:
    """Make the axis "x" or "y" logarithmic, without matplotlib's costly typeset labels."""
    ax.set(**{f"{name}scale": "log"})
    axis = ax.xaxis if name == "x" else ax.yaxis
    axis.set_major_locator(_RoundLogLocator(6 if name == "x" else 9))
    axis.set_major_formatter(FuncFormatter(tick_text))
    axis.set_minor_locator(NullLocator())


def label_rows(ax: Axes, texts: Sequence[str]) -> None:
    """Label the y positions 0, 1, ... with `texts`, from the top down."""
    ax.set_yticks(range(len(texts)), texts)
    ax.set_ylim(len(texts) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelcolor=INK)


def plain_text(text: object, limit: int = 40) -> str:
    """A user's text, escaped so that matplotlib draws it literally, in at most `limit` letters."""
    drawable = "".join(
        letter if letter.isascii() or _font_with(letter) else f"\\u{ord(letter):04x}"
        for letter in one_line(text)
    )
    if len(drawable) > limit:  # Keep the end too, because variants of a name differ there.
        drawable = f"{drawable[: limit // 2 - 1]}…{drawable[-(limit // 2) :]}"
    # A legend drops a label that starts with an underscore.
    guard = "\N{ZERO WIDTH SPACE}" if drawable.startswith("_") else ""
    return guard + drawable.replace("$", r"\$")


def fit_fonts(artist: Figure | Axes) -> None:
    """Give each text the installed fonts that its letters need, and keep it away from TeX."""
    for text in artist.findobj(Text):
        text.set_usetex(False)
        text.set_parse_math(True)
        if needed := {_font_with(letter) for letter in text.get_text() if not letter.isascii()}:
            text.set_fontfamily([FONT, *sorted(name for name in needed - {FONT} if name)])


class Image(NamedTuple):
    png: bytes
    size: tuple[float, float]
    """In inches."""


def image_of(figure: Figure, dpi: int = 200) -> Image:
    figure.savefig(
        stream := io.BytesIO(),
        format="png",
        facecolor="white",
        dpi=min(dpi, int(_MOST_PIXELS / figure.get_figwidth())),
        pil_kwargs={"compress_level": 3},
        metadata={"Software": SOFTWARE},
    )
    return Image(stream.getvalue(), tuple(figure.get_size_inches()))


@cache
def _font_with(letter: str) -> str | None:
    installed = {
        font.name
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400)
        and not font.name.startswith(("Last Resort", ".", "cm", "STIXNonUnicode"))
        and "Emoji" not in font.name
    }
    candidates = [FONT, *sorted(installed)]
    return next((name for name in candidates if ord(letter) in _letters_of(name)), None)


@cache
def _letters_of(family: str) -> frozenset[int]:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return frozenset(font_manager.get_font(path).get_charmap())
