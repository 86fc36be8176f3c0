"""Which class a model gives to each point of a plane of two inputs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from evoann.data.kinds import all_numbers
from evoann.errors import InputError
from evoann.plotting.style import MUTED, colours, fit_fonts, label_axes, new_figure, plain_text

_MARKERS = "os^DvP<X>*"
_UNDECIDED = (0.88, 0.88, 0.88)
_MAX_POINTS = 5000


def plot_regions(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    title: str = "",
    resolution: int = 400,
    ax: Axes | None = None,
) -> Figure:
    """Shade the plane around the rows of `X` by `model.predict`, and draw the rows on it.

    Any fitted classifier of two numeric inputs serves, scikit-learn's too. Rows are coloured by
    `y`, or else by their prediction. A two-class perceptron's undecided band is grey.
    """
    points = _two_numbers(X)
    names = list(X.columns) if isinstance(X, pd.DataFrame) else ["input 1", "input 2"]
    across, up = (_around(values, resolution) for values in points.T)
    grid: Any = np.column_stack([part.ravel() for part in np.meshgrid(across, up)])
    if isinstance(X, pd.DataFrame):
        grid = pd.DataFrame(grid, columns=X.columns)
    predicted, truth = np.ravel(model.predict(grid)), np.ravel(model.predict(X) if y is None else y)
    codes, classes = pd.factorize(np.concatenate([predicted, truth], dtype=object), sort=True)
    if len(classes) > 50 or len(truth) != len(points):
        raise InputError("Decision regions need a classifier, and one label in y for each row.")

    figure, ax = new_figure((5.2, 3.8), ax)
    palette = colours(len(classes))
    shades = (0.75 + 0.25 * np.array([to_rgb(colour) for colour in palette]))[codes[: len(grid)]]
    undecided = _undecided(model, grid)
    shades[undecided] = _UNDECIDED
    extent = (across[0], across[-1], up[0], up[-1])
    ax.imshow(
        shades.reshape(resolution, resolution, 3), extent=extent, origin="lower", aspect="auto"
    )
    handles = _draw_rows(ax, points, codes[len(grid) :], classes, palette)
    if undecided.any():
        handles.append(Patch(color=_UNDECIDED, label="undecided"))
    ax.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=9,
        labelcolor=MUTED,
    )
    label_axes(ax, title or "Decision regions", *map(str, names))
    fit_fonts(ax)
    return figure


def _two_numbers(X: Any) -> np.ndarray:
    table = pd.DataFrame(X)
    if table.shape[1] != 2 or not all_numbers(table):
        raise InputError("Decision regions need exactly two numeric inputs. Fit on two columns.")
    return table.to_numpy(np.float64, na_value=np.nan)


def _around(values: np.ndarray, count: int) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = (high - low or 1) * (0.5 if len(np.unique(values)) <= 3 else 0.08)
    return np.linspace(low - margin, high + margin, count)


def _undecided(model: Any, grid: Any) -> np.ndarray:
    """Where a perceptron's only unit is within its band. Among several, the largest sum decides."""
    if hasattr(model, "respond") and len(model.classes_) == 2:
        return model.respond(grid) == 0
    return np.zeros(len(grid), bool)


def _draw_rows(
    ax: Axes, points: np.ndarray, codes: np.ndarray, classes: np.ndarray, palette: list[str]
) -> list[Any]:
    shown = np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]
    points, codes = points[shown], codes[shown]
    size = 60 if len(shown) <= 20 else 20 if len(shown) <= 400 else 9
    return [
        ax.scatter(
            points[codes == code, 0],
            points[codes == code, 1],
            s=size,
            color=palette[code],
            marker=_MARKERS[code % len(_MARKERS)],
            edgecolors="white",
            linewidths=0.4,
            label=plain_text(label, 20),
        )
        for code, label in enumerate(classes)
    ]
