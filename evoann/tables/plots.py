"""Plots of a table's models: predictions, learning curves and decision regions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from evoann.data.kinds import all_numbers
from evoann.errors import InputError
from evoann.plotting.panels import Legend, draw_cells, line_panel
from evoann.plotting.style import (
    INK,
    MUTED,
    colours,
    fit_fonts,
    label_axes,
    linear_ticks,
    new_figure,
    plain_text,
)

_MOST_REPEATS = 20  # How many repeats one plot pools.
_FEW_CLASSES = 5
_MOST_DOTS = 1500
_MOST_STEPS = 120


class Predictions(NamedTuple):
    """The stored test predictions of one learner, and of the references that it is drawn with."""

    learner: str
    target: str
    classes: Sequence[str]
    trials: Mapping[str, pd.DataFrame]
    """The finished trials of the learner and of each reference."""
    read: Callable[[str], pd.DataFrame]
    """Reads the test predictions of the trial with this key."""
    looks: Legend

    def pooled(self) -> pd.DataFrame:
        """The learner's test rows from its first 20 repeats."""
        return pd.concat(map(self.read, self.trials[self.learner]["key"].iloc[:_MOST_REPEATS]))


def draw_confusion(predictions: Predictions, ax: Axes | None = None) -> Figure:
    rows, learner = predictions.pooled(), predictions.learner
    seen = [*predictions.classes, *rows["truth"].unique(), *rows["prediction"].unique()]
    classes = pd.Index(dict.fromkeys(seen))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(classes.get_indexer(rows[name]) for name in ("truth", "prediction")), 1)
    texts = pd.DataFrame(np.where(counts, counts.astype(str), ""), classes, classes)
    colour = predictions.looks[learner]["color"]
    shading = LinearSegmentedColormap.from_list("", ["#f5f7f9", colour])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    size = (3.4, 2.9) if len(classes) <= _FEW_CLASSES else (4.8, 4.4)
    figure, ax = draw_cells(shares, texts, ax, size, shading)
    label_axes(ax, f"Predictions of {learner}", "Predicted", "True")
    return figure


def draw_residuals(predictions: Predictions, ax: Axes | None = None) -> Figure:
    rows, learner, target = predictions.pooled(), predictions.learner, predictions.target
    rows = rows[rows["target"] == target]
    rows = rows.iloc[:: len(rows) // _MOST_DOTS + 1]
    truth, predicted = (rows[name].to_numpy(float) for name in ("truth", "prediction"))
    figure, ax = line_panel({}, ax)
    colour = predictions.looks[learner]["color"]
    ax.plot(predicted, truth - predicted, "o", color=colour, markersize=2.6, alpha=0.4, mew=0)
    ax.lines[-1].set_rasterized(True)
    ax.axhline(0, color=MUTED, linewidth=0.9)
    label_axes(ax, f"Residuals of {learner}", f"Predicted {target}", "Residual")
    return figure


def draw_forecast(predictions: Predictions, ax: Axes | None = None) -> Figure:
    learner, target = predictions.learner, predictions.target
    truth = {"color": INK, "linewidth": 0.6, "marker": "o", "ms": 2.5, "zorder": 4}
    legend: dict[str, Any] = {"truth": truth}
    for label in predictions.trials:
        emphasis = {"zorder": 3} if label == learner else {"linewidth": 0.9}
        legend[label] = {**predictions.looks[label], **emphasis}
    figure, ax = line_panel(legend, ax, (9.6, 3.2))
    for label, own in predictions.trials.items():
        rows = _last_stretch(predictions, own)
        ax.plot(rows["time"], rows["prediction"].to_numpy(float), **legend[label])
        if label == learner:
            ax.plot(rows["time"], rows["truth"].to_numpy(float), **legend["truth"])
            if rows["time"].dtype.kind == "M":
                ax.xaxis.set_major_locator(dates := AutoDateLocator(minticks=3))
                ax.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    label_axes(ax, "Forecast and truth", "Time", target)
    return figure


def _last_stretch(predictions: Predictions, trials: pd.DataFrame) -> pd.DataFrame:
    """One learner's latest forecasts, from as many test periods as are needed to fill the plot."""
    periods: list[pd.DataFrame] = []
    for key in trials.drop_duplicates("n_train").sort_values("n_train")["key"][::-1]:
        rows = predictions.read(key)
        rows = rows[rows["target"] == predictions.target]
        rows = rows.assign(time=rows.get("time", rows["row"]))
        times = rows["time"].to_numpy()
        if len(restarts := np.flatnonzero(times[1:] <= times[:-1])):  # Another series begins.
            periods = periods or [rows.iloc[restarts[-1] + 1 :]]
            break
        periods.append(rows)
        if sum(map(len, periods)) >= _MOST_STEPS:
            break
    return pd.concat(periods).drop_duplicates("time").sort_values("time").tail(_MOST_STEPS)


class PredictionPlot(NamedTuple):
    draw: Callable[[Predictions, Axes | None], Figure]
    caption: str
    needs: str
    """The error message if this plot is requested for a problem that does not have it."""


PREDICTION_PLOTS = {
    "confusion": PredictionPlot(
        draw_confusion,
        "The best learner's scored rows, summed over at most 20 repeats of at most 5,000 rows. "
        "Shading is the share of the true class.",
        "A confusion matrix needs classes. A regression has residuals instead.",
    ),
    "residuals": PredictionPlot(
        draw_residuals,
        "A sample of the best learner's scored rows. A residual is the truth minus the prediction.",
        "Residuals need a regression. Classes have a confusion matrix instead.",
    ),
    "forecast": PredictionPlot(
        draw_forecast,
        "The best learner and the baselines on the latest test rows. If there are several series, "
        "this is the last.",
        "Give --order and --window to make a forecast.",
    ),
}
"""The keys are the names that `ProblemInfo.plots` lists."""


def draw_learning_curves(trials: pd.DataFrame, looks: Legend, ax: Axes | None = None) -> Figure:
    """The mean training and validation score against the number of training rows."""
    if "train_fraction" not in trials:
        raise InputError("Learning curves need a sweep, such as --set train_fraction=0.25,0.5,1.")
    classifies = "train_accuracy" in trials and trials["train_accuracy"].notna().any()
    name, words = ("accuracy", "Accuracy") if classifies else ("r2", "R²")
    parts: dict[str, dict] = {
        "validation": {},
        "train": {"linestyle": (0, (1, 1.2)), "mfc": "white"},
    }
    legend = {label: {**look, "linestyle": "-"} for label, look in looks.items()}
    keys = {"validation": {"color": MUTED}, "training": {"color": MUTED} | parts["train"]}
    figure, ax = line_panel(legend | keys, ax)
    for label, look in legend.items():
        means = trials[trials["learner"] == label].groupby("train_fraction").mean(numeric_only=True)
        for part, style in parts.items():
            if (column := f"{part}_{name}") in means:
                (line,) = ax.plot(means["n_train"], means[column], marker="o", markersize=4)
                line.set(**look | style)
    linear_ticks(ax.yaxis, share=classifies)
    label_axes(ax, "Learning curves", "Training rows", words)
    return figure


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
    """Plot a classifier's decision regions over two numeric inputs, with the rows drawn on top.

    A two-class perceptron's undecided band is grey. At most 5,000 rows are drawn.

    Parameters
    ----------
    model : estimator
        Any fitted classifier of two numeric inputs, including scikit-learn's.
    X : array-like or DataFrame of shape (rows, 2)
        The rows to draw. They also set the limits of the axes.
    y : array-like of shape (rows,), optional
        The labels by which to colour the rows. By default, the model's predictions.
    title : str, optional
        The title. By default, "Decision regions".
    resolution : int, default 400
        The number of grid points along each axis at which the model predicts.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. Save it with its `savefig`.

    Examples
    --------
    >>> import evoann
    >>> X, y = [[1, 1], [1, 0], [0, 1], [0, 0]], [1, -1, -1, -1]
    >>> model = evoann.PerceptronClassifier().fit(X, y)
    >>> figure = evoann.plot_regions(model, X, y, resolution=50)
    >>> figure.axes[0].get_xlabel()
    'input 1'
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
    """Which grid points are in a two-class perceptron's undecided band.

    With more classes nothing is undecided, because the unit with the largest sum wins.
    """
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
