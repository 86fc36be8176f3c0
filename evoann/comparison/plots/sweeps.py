"""A result against one swept setting, or as a heat map against two."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.comparison.contests import Contest, value_text
from evoann.comparison.measures import text_of
from evoann.comparison.plots.looks import MOST_LINES, line_looks
from evoann.errors import InputError
from evoann.plotting import panels
from evoann.plotting.style import label_axes, linear_ticks, log_scale, plain_text
from evoann.plotting.text import capitalised
from evoann.training.description import Scale, is_reference

Shown = Literal["score", "error", "seconds"]

_SCALES = {
    "error": Scale("final_train_loss", "final training loss", False, "ratio"),
    "seconds": Scale("seconds", "seconds", False, "ratio"),
}
_MOST_TICKS = 8
_LEAST_SECONDS = 1e-5


def draw_sweep(
    contests: Sequence[Contest],
    *,
    ax: Axes | None = None,
    setting: str | tuple[str, str] | None = None,
    show: Shown = "score",
    method: str | None = None,
) -> Figure:
    """The mean "score", or the median training "error" or "seconds", against a swept setting.

    Two settings give a heat map of one `method`. Other swept settings are pooled, unless
    `where` fixes them.
    """
    if not (varied := contests[0].record.varied):
        raise InputError("This study sweeps no setting. Give a setting several values first.")
    panels.chosen("result to show", show, ["score", *_SCALES])
    asked = [setting] if isinstance(setting, str) else setting or [None]
    names = [panels.chosen("swept setting", name, varied) for name in asked]
    methods = methods_with(contests, names)
    if not methods or len(set(names)) != len(names) or len(names) > 2:
        raise InputError(f"No learner was swept over {' and '.join(names)}. Name one or two.")
    method = panels.chosen("swept method", method, methods)
    if len(names) == 1:
        figure, ax = panels.line_panel(_legend(contests, names[0]), ax)
        _draw_lines(ax, contests, names[0], show)
        return figure
    return _draw_heat_map(contests, names, method, show, ax)


def draw_score_and_seconds(contests: Sequence[Contest], name: str) -> Figure:
    """The score and the seconds against the swept setting `name`, side by side."""
    figure, (left, right) = panels.panel_grid(_legend(contests, name), 2, 2)
    _draw_lines(left, contests, name, "score")
    _draw_lines(right, contests, name, "seconds")
    right.sharex(left)
    return figure


def methods_with(contests: Sequence[Contest], names: Sequence[str]) -> list[str]:
    """The methods whose finished trials take several values of each of the settings `names`."""
    trials = _swept(_pooled(contests), names)
    trials = trials[~is_reference(trials)]
    counts = trials.groupby("method", sort=False)[list(dict.fromkeys(names))].nunique()
    return list(counts.index[(counts > 1).all(axis=1)])


def _legend(contests: Sequence[Contest], name: str) -> panels.Legend:
    looks, lines = line_looks(contests[0].record), _lines(_pooled(contests), name)
    return {line: looks[lines[line]["learner"].iloc[0]] for line in list(lines)[:MOST_LINES]}


def _draw_lines(ax: Axes, contests: Sequence[Contest], name: str, show: Shown) -> None:
    """A learner that does not have the setting is drawn as a level line."""
    scale, trials = _results(contests, show)
    values = _values(_swept(_pooled(contests), [name])[name])
    numeric = all(isinstance(value, float) for value in values)
    places = np.array(values if numeric else range(len(values)), float)
    legend = _legend(contests, name)
    lines = {line: group for line, group in _lines(trials, name).items() if line in legend}
    for line, group in lines.items():
        results = _swept(group, [name]).groupby(name)[scale.column]
        if not results.ngroups:
            level = group[scale.column].agg(_centre(scale))
            ax.plot(places[[0, -1]], [level] * 2, **legend[line])
            continue
        centres = results.agg(_centre(scale)).reindex(values)
        ax.plot(places, centres, marker="o", markersize=4, **legend[line])
        if len(lines) <= 6 and scale.column != "solved":
            low, high = (results.quantile(share).reindex(values) for share in (0.25, 0.75))
            ax.fill_between(places, low, high, color=legend[line]["color"], alpha=0.12, linewidth=0)
    if numeric and places[0] > 0 and places[-1] / places[0] >= 16:
        log_scale(ax, "x")
    if not numeric or len(values) <= _MOST_TICKS:
        ax.set_xticks(
            places, [plain_text(value_text(one), 56 // len(values) + 2) for one in values]
        )
    if scale.form == "ratio":
        log_scale(ax, "y")
    else:
        linear_ticks(ax.yaxis, share=scale.form == "share")
    label_axes(ax, _title(scale, contests), name)


def _draw_heat_map(
    contests: Sequence[Contest], names: Sequence[str], method: str, show: Shown, ax: Axes | None
) -> Figure:
    (scale, trials), (across, down) = _results(contests, show), names
    cells = (
        _swept(trials, names).groupby(["method", down, across])[scale.column].agg(_centre(scale))
    )
    planned = _swept(_pooled(contests), names)
    table = cells[method].unstack()
    table = table.reindex(index=_values(planned[down]), columns=_values(planned[across]))

    def merits(results: pd.Series | pd.DataFrame) -> np.ndarray:
        values = (np.log(results) if scale.form == "ratio" else results).to_numpy(float)
        return np.where(np.isfinite(values), values if scale.higher_is_better else -values, np.nan)

    # The maps of all methods share one range of shades.
    merit, worst, best = merits(table), np.fmin.reduce(merits(cells)), np.fmax.reduce(merits(cells))
    texts = table.map(lambda value: text_of(scale, value)).rename(
        index=value_text, columns=value_text
    )
    figure, ax = panels.draw_cells(
        (merit - worst) / (best - worst or 1), texts, ax, size=(4.8, 3.2)
    )
    label_axes(ax, f"{_title(scale, contests)}: {method}", across, down)
    return figure


def _pooled(contests: Sequence[Contest]) -> pd.DataFrame:
    trials = pd.concat([contest.finished for contest in contests])
    numbers = [name for name in contests[0].record.varied if trials[name].dtype.kind in "iu"]
    return trials.astype(dict.fromkeys([*numbers, "solved"], float))


def _results(contests: Sequence[Contest], show: Shown) -> tuple[Scale, pd.DataFrame]:
    trials = _pooled(contests)
    if show == "score":
        scale = contests[0].score
        is_positive = (trials[scale.column] > 0).all()
        return (scale if is_positive else contests[0].info.score), trials
    scale = _SCALES[show]
    trials = contests[0].timed(trials) if show == "seconds" else trials
    if show == "error" and (trials[scale.column] <= 0).any() and not contests[0].info.least_loss:
        scale = replace(scale, form="plain")
    least = contests[0].info.least_loss if show == "error" else _LEAST_SECONDS
    trials = trials[~is_reference(trials)]
    return scale, trials.assign(**{scale.column: trials[scale.column].clip(least)})


def _swept(trials: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    settings = trials[list(names)]
    return trials[(settings.notna() & (settings != "")).all(axis=1)]


def _values(column: pd.Series) -> list:
    """Numbers in rising order, and anything else in the order given."""
    values = column.drop_duplicates().tolist()
    return sorted(values) if all(isinstance(value, float) for value in values) else values


def _lines(trials: pd.DataFrame, name: str) -> dict[str, pd.DataFrame]:
    """The trials of each line. A learner's variants in the setting `name` form one line."""
    is_variant = trials[name].notna() & (trials[name] != "") & ("." in name)
    variants, others = trials[is_variant], trials[~is_variant]
    return dict([*variants.groupby("method", sort=False), *others.groupby("learner", sort=False)])


def _centre(scale: Scale) -> str:
    return "median" if scale.form == "ratio" else "mean"


def _title(scale: Scale, contests: Sequence[Contest]) -> str:
    on = f" on {contests[0].dataset}" if len(contests[0].record.datasets) > 1 else ""
    return capitalised(f"{_centre(scale)} {scale.name}{on}")
