"""The frames that a study's plots are drawn in: margins, legends and scales."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from evoann.comparison.contests import Contest
from evoann.errors import unknown_name
from evoann.plotting.style import (
    INK,
    MUTED,
    PANEL,
    axes_size,
    label_axes,
    label_rows,
    linear_ticks,
    log_scale,
    new_figure,
    plain_text,
)

Legend = Mapping[str, Mapping[str, Any]]

LEFT, BOTTOM, RIGHT, TOP = 0.72, 0.52, 0.2, 0.36  # margins in inches
LEGEND_ROW = 0.19
_LEGEND_SIZE = 8.5


def error_scale(ax: Axes, least: float, most: float = math.inf) -> None:
    """A logarithmic y axis around what is drawn, reaching no further than `least` and `most`."""
    low = max(least, ax.dataLim.y0)
    high = max(min(ax.dataLim.y1, most), low)
    spare = 1.02 * (high / low) ** 0.03
    ax.set_ylim(low / spare, high * spare)
    log_scale(ax, "y")


def loss_scale(ax: Axes, contest: Contest, lowest: float, most: float = math.inf) -> None:
    """Logarithmic if no loss is negative. An exact fit then leaves by the bottom."""
    if lowest < 0 or contest.info.loss_sign < 0:
        linear_ticks(ax.yaxis)
    else:
        error_scale(ax, max(lowest / 3, contest.info.least_loss or 1e-16), most)


def text_width(texts: Sequence[str], size: float = 9) -> float:
    """About the inches that the widest of `texts` takes."""
    font = FontProperties(size=size)
    # Letters beyond ASCII may come from another font, so they count as a wide one.
    stand_ins = (text.encode("ascii", "replace").decode().replace("?", "M") for text in texts)
    widths = (text_to_path.get_text_width_height_descent(t, font, False)[0] for t in stand_ins)
    return max(widths, default=0) / 72


def legend_shape(legend: Legend, width: float) -> tuple[int, float]:
    """The columns of a legend that fits in `width`, and its height, both in inches."""
    if not legend:
        return 1, 0
    entry = text_width([plain_text(label, 48) for label in legend], _LEGEND_SIZE) + 0.45
    rows = math.ceil(len(legend) / max(1, int(width / entry)))
    return math.ceil(len(legend) / rows), rows * LEGEND_ROW + 0.08


def add_legend(owner: Figure | SubFigure | Axes, legend: Legend, **placing: Any) -> None:
    owner.legend(
        [Line2D([], [], **look) for look in legend.values()],
        [plain_text(label, 48) for label in legend],
        frameon=False,
        fontsize=_LEGEND_SIZE,
        labelcolor=INK,
        handlelength=1.7,
        handletextpad=0.5,
        columnspacing=1.3,
        **placing,
    )


def line_panel(
    legend: Legend, ax: Axes | None, size: tuple[float, float] = PANEL
) -> tuple[Figure, Axes]:
    """Axes with `legend` below them, where it hides nothing; or inside the caller's `ax`."""
    (width, height), own = size, ax is None
    columns, room = legend_shape(legend, width - 0.2)
    figure, ax = new_figure((width, height + room), ax, (LEFT, BOTTOM + room, RIGHT, TOP))
    if legend and own:
        add_legend(figure, legend, loc="lower center", ncols=columns, borderaxespad=0.1)
    elif legend:
        add_legend(ax, legend)
    ax.grid(axis="y")
    for axis in (ax.xaxis, ax.yaxis):
        linear_ticks(axis)
    return figure, ax


def row_panel(labels: Sequence[str], ax: Axes | None) -> tuple[Figure, Axes]:
    """Axes with one labelled row for each of `labels`, at heights 0, 1, ... from the top."""
    texts = [plain_text(label, 38) for label in labels]
    height = BOTTOM + TOP + len(labels) * (0.36 if len(labels) <= 6 else 0.24) + 0.1
    left = max(LEFT, text_width(texts) + 0.2)
    figure, ax = new_figure((max(PANEL[0], left + 2.7), height), ax, (left, BOTTOM, RIGHT, TOP))
    label_rows(ax, texts)
    ax.tick_params(axis="y", pad=6)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")
    return figure, ax


def name_panel(ax: Axes, contest: Contest, title: str, x: str = "", y: str = "") -> None:
    """Label the axes, and say which contest they show if the study has several."""
    label_axes(ax, title, x, y)
    if len(contest.record.datasets) > 1 or contest.conditions:
        letters = int((axes_size(ax)[0] - text_width([title], 10.5) - 0.15) * 14)
        name = contest.title if len(contest.record.datasets) > 1 else contest.setting
        if letters >= 8:
            ax.set_title(plain_text(name, letters), loc="right", color=MUTED, size=8.5, pad=8, y=1)


def chosen(what: str, name: Any, known: Collection[str]) -> Any:
    """An option's value: `name` if it is among the `known`, or the first of those for None."""
    if name not in (None, *known):
        raise unknown_name(what, name, known)
    return name or next(iter(known))
