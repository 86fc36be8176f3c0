"""Returns pooled over several tasks, as Agarwal and others (2021) recommend."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from evoann.comparison.contests import FAMILY_NAMES, Contest
from evoann.comparison.measures import Side, measure
from evoann.comparison.statistics import interquartile_mean, stratified_interval

Runs = list[np.ndarray]
"""For each task, the normalised scores of its repeats."""

NORMALISATION = (
    "A return is normalised so that a random policy has 0 and the solved level has 1. If a task "
    "has no solved level, the best trial on it has 1."
)


def normalised_scores(contests: Sequence[Contest], by: Side) -> dict[str, Runs]:
    """The runs of each learner or family that has scores on all of at least two tasks."""
    tables = [_normalised(one, by) for one in contests if one.info.pools_scores]
    if len(tables) < 2:
        return {}
    labels = contests[0].record.learners if by == "learner" else FAMILY_NAMES
    return {
        label: [table[label].dropna().to_numpy() for table in tables]
        for label in labels
        if all(label in table for table in tables)
    }


def _normalised(contest: Contest, by: Side) -> pd.DataFrame:
    # A task that only scores whole episodes has no random policy, and starts from zero.
    low, high = np.nan_to_num(contest.baseline, posinf=0, neginf=0), contest.info.solved_at
    if high is None or high <= low:
        high = measure(contest, "score").values.max(axis=None)
    return (measure(contest, "score", by).values - low) / (high - low if high > low else 1)


def pooled_table(contests: Sequence[Contest]) -> pd.DataFrame:
    """The interquartile mean of each family and learner, under each value of swept settings."""
    rows, settings = [], list(dict.fromkeys(one.setting for one in contests))
    ordered = sorted(contests, key=lambda one: settings.index(one.setting))
    sides: tuple[Side, ...] = ("family", "learner")
    for _, group in groupby(ordered, lambda one: one.setting):
        tasks = list(group)
        for side in sides:
            for name, runs in normalised_scores(tasks, side).items():
                low, high = stratified_interval(runs, interquartile_mean)
                rows.append(
                    tasks[0].conditions
                    | {"side": side, "name": name, "tasks": len(runs), "runs": sum(map(len, runs))}
                    | {"iqm": interquartile_mean(np.concatenate(runs)), "low": low, "high": high}
                )
    columns = ["side", "name", "tasks", "runs", "iqm", "low", "high"]
    return pd.DataFrame(rows, columns=None if rows else columns)
