"""Predictions on the test rows: confusion matrices, residuals and forecasts."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest, is_rival
from evoann.comparison.measures import Measure, measure
from evoann.comparison.plots import panels
from evoann.comparison.plots.cells import draw_cells
from evoann.comparison.plots.looks import learner_colours, line_looks
from evoann.errors import InputError
from evoann.plotting.style import INK, MUTED, label_axes

MOST_REPEATS = 20  # pooled in one plot
FEW_CLASSES = 5
_MOST_DOTS = 1500
_MOST_STEPS = 120
_SMALL = (2.9, 2.7)


def is_forecast(contest: Contest) -> bool:
    is_timed = contest.info.scheme == "time" and contest.info.task == "regression"
    return is_timed and "time" in contest.record.predictions(contest.finished["key"].iloc[0])


def best_first(score: Measure) -> list[str]:
    """The learners by their held-out score, with the references after all the others."""
    trials = score.contest.finished
    rivals = set(trials["learner"][is_rival(trials)])
    labels = dict.fromkeys([*score.values, *score.contest.learners])
    return sorted(labels, key=lambda label: label not in rivals)


def plot_confusion(
    contest: Contest, *, ax: Axes | None = None, learner: str | None = None
) -> Figure:
    """Test rows by true and predicted class, summed over repeats; by default the best learner's."""
    if contest.info.task != "classification":
        raise InputError(f"{contest.dataset} has no classes. A regression has residuals to plot.")
    rows = _predictions(contest, learner := _learner(contest, learner))
    seen = [*contest.info.classes, *rows["truth"].unique(), *rows["prediction"].unique()]
    classes = pd.Index(dict.fromkeys(seen))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(classes.get_indexer(rows[name]) for name in ("truth", "prediction")), 1)
    texts = pd.DataFrame(np.where(counts, counts.astype(str), ""), classes, classes)
    colour = learner_colours(contest.record)[learner]
    shading = LinearSegmentedColormap.from_list("", ["#f5f7f9", colour])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    size = _SMALL if len(classes) <= FEW_CLASSES else (4.8, 4.4)
    figure, ax = draw_cells(shares, texts, ax, size, shading)
    label_axes(ax, learner, "Predicted", "True")
    return figure


def plot_residuals(
    contest: Contest,
    *,
    ax: Axes | None = None,
    learner: str | None = None,
    target: str | None = None,
) -> Figure:
    """Truth less prediction, against prediction; by default the best learner's."""
    target, learner = _target(contest, target), _learner(contest, learner)
    rows = _predictions(contest, learner)
    rows = rows[rows["target"] == target]
    rows = rows.iloc[:: len(rows) // _MOST_DOTS + 1]
    truth, predicted = (rows[name].to_numpy(float) for name in ("truth", "prediction"))
    figure, ax = panels.line_panel({}, ax, _SMALL)
    colour = learner_colours(contest.record)[learner]
    ax.plot(predicted, truth - predicted, "o", color=colour, markersize=2.6, alpha=0.4, mew=0)
    ax.lines[-1].set_rasterized(True)
    ax.axhline(0, color=MUTED, linewidth=0.9)
    ax.locator_params(axis="x", nbins=3)
    label_axes(ax, learner, f"Predicted {target}", "Residual")
    return figure


def plot_forecast(
    contest: Contest,
    *,
    ax: Axes | None = None,
    learner: str | None = None,
    target: str | None = None,
) -> Figure:
    """The latest test rows: the truth, a learner's forecast and the baselines'."""
    if not is_forecast(contest):
        raise InputError(f"{contest.dataset} is no forecast. Give --order and --window for one.")
    target, learner = _target(contest, target), _learner(contest, learner)
    trials, looks = contest.finished, line_looks(contest.record)
    shown = contest.by_learner(trials[(trials["learner"] == learner) | ~is_rival(trials)])
    legend = {
        "truth": {"color": INK, "linewidth": 0.6, "marker": "o", "markersize": 2.5, "zorder": 4}
    } | {
        label: looks[label] | ({"zorder": 3} if label == learner else {"linewidth": 0.9})
        for label in shown
    }
    figure, ax = panels.line_panel(legend, ax, (9.6, 3.2))
    for label, own in shown.items():
        rows = _last_stretch(contest, own, target)
        ax.plot(rows["time"], rows["prediction"].to_numpy(float), **legend[label])
        if label == learner:
            ax.plot(rows["time"], rows["truth"].to_numpy(float), **legend["truth"])
            if rows["time"].dtype.kind == "M":
                ax.xaxis.set_major_locator(dates := AutoDateLocator(minticks=3))
                ax.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    panels.name_panel(ax, contest, "Forecast and truth", "Time", target)
    return figure


def _last_stretch(contest: Contest, trials: pd.DataFrame, target: str) -> pd.DataFrame:
    """One learner's latest forecasts, from as many test periods as it takes to fill the plot."""
    periods: list[pd.DataFrame] = []
    for key in trials.drop_duplicates("n_train").sort_values("n_train")["key"][::-1]:
        rows = contest.record.predictions(key)
        rows = rows[rows["target"] == target]
        times = rows["time"].to_numpy()
        if len(restarts := np.flatnonzero(times[1:] <= times[:-1])):  # Another series begins.
            periods = periods or [rows.iloc[restarts[-1] + 1 :]]
            break
        periods.append(rows)
        if sum(map(len, periods)) >= _MOST_STEPS:
            break
    return pd.concat(periods).drop_duplicates("time").sort_values("time").tail(_MOST_STEPS)


def _predictions(contest: Contest, learner: str) -> pd.DataFrame:
    keys = contest.finished["key"][contest.finished["learner"] == learner]
    return pd.concat(map(contest.record.predictions, keys.iloc[:MOST_REPEATS]))


def _learner(contest: Contest, learner: str | None) -> str:
    if not contest.learners:
        raise InputError(f"Every trial on {contest.title} failed.")
    return panels.chosen("learner", learner, best_first(measure(contest, "score")))


def _target(contest: Contest, target: str | None) -> str:
    if contest.info.task != "regression":
        raise InputError(f"{contest.dataset} is no regression. Classes have a confusion matrix.")
    return panels.chosen("target", target, contest.info.targets)
