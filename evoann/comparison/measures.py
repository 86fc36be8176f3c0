"""The questions asked of a contest, and the paired differences that answer them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from evoann.comparison.contests import Contest, find_contests
from evoann.comparison.statistics import (
    LEVEL,
    Difference,
    Ranking,
    holm,
    paired_difference,
    rank_test,
    sign_test,
)
from evoann.comparison.traces import Against, bounded, values_at
from evoann.plotting.text import counted, number, percent
from evoann.study.record import StudyRecord

Question = Literal["score", "passes", "seconds"]
QUESTIONS: tuple[Question, ...] = ("score", "passes", "seconds")

# Trials that were cut off. Any other has finished, and its last error stands from then on.
_CUT_OFF = ("budget", "seconds", "steps", "callback")


@dataclass(frozen=True)
class Scale:
    column: str
    name: str
    higher_is_better: bool
    form: Literal["share", "plain", "ratio"]
    """Shares read as percentages. Ratios are compared as logarithms."""

    def text(self, value: float) -> str:
        return percent(value) if self.form == "share" else number(value)


ACCURACY = Scale("test_accuracy", "test accuracy", True, "share")
R_SQUARED = Scale("test_r2", "test R²", True, "plain")
RMSE = Scale("test_rmse", "test RMSE", False, "plain")
TRAINING_R_SQUARED = Scale("test_r2", "training R²", True, "plain")
SUCCESS = Scale("solved", "success rate", True, "share")
TRAINING_MSE = Scale("train_mse", "training MSE", False, "ratio")


@dataclass(frozen=True, eq=False)
class Measure:
    contest: Contest
    question: Question
    scale: Scale
    values: pd.DataFrame
    """(splits, learners), best learner first; logarithms if the scale is a ratio."""
    horizon: float = np.nan
    """The passes or seconds at which training errors were read."""

    @cached_property
    def centres(self) -> pd.Series:
        """Each learner's mean, which is geometric if the scale is a ratio."""
        means = self.values.mean()
        return np.exp(means) if self.scale.form == "ratio" else means

    @property
    def budget(self) -> str:
        if self.question == "seconds":
            return f"{number(self.horizon, 2)} s"
        return counted(self.horizon, "pass", "passes")

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Difference]:
        """The better learner's lead over the worse, for every pair, with Holm's p-values."""
        sign = 1 if self.scale.higher_is_better else -1
        columns = {label: sign * values.to_numpy() for label, values in self.values.items()}
        found = {
            (first, second): self._difference(columns[first] - columns[second])
            for first, second in combinations(columns, 2)
        }
        adjusted = holm(np.array([difference.p for difference in found.values()]))
        return {
            pair: difference._replace(p=float(p))
            for (pair, difference), p in zip(found.items(), adjusted, strict=True)
        }

    def beats(self, first: str, second: str) -> bool:
        lead = self.pairs.get((first, second))
        return lead is not None and lead.mean > 0 and lead.p < LEVEL

    def _difference(self, leads: np.ndarray) -> Difference:
        found = paired_difference(leads, self.contest.overlap)
        if self.scale is SUCCESS and found.pairs > 1:
            return found._replace(low=np.nan, high=np.nan, p=sign_test(leads))
        return found


def score_scale(contest: Contest) -> Scale:
    if contest.is_truth_table:
        return SUCCESS if contest.is_solvable else TRAINING_R_SQUARED
    if contest.info.task == "classification":
        return ACCURACY
    # R² depends on how much a period happens to vary, so forecasts are judged by their error.
    return RMSE if contest.info.scheme == "time" else R_SQUARED


def measure(contest: Contest, question: Question) -> Measure:
    horizon = np.nan
    if question == "score":
        scale, trials = score_scale(contest), contest.finished
        values = _scores(trials, scale)
    else:
        scale = TRAINING_MSE
        trials = contest.traced if question == "passes" else contest.timed(contest.traced)
        against: Against = "cost" if question == "passes" else "seconds"
        horizon = _horizon(contest, trials, against)
        values = np.log(_training_errors(contest, trials, against, horizon))
    table = trials[["repeat", "learner"]].assign(value=values)
    table = table.pivot(index="repeat", columns="learner", values="value")
    if contest.info.scheme == "time" and contest.info.folds:
        # Later repeats meet the same test periods again, so they are no new evidence.
        table = table.groupby(table.index % contest.info.folds).mean()
    table = table.reindex(columns=contest.learners).dropna(axis=1, how="all")
    order = table.mean().round(12).sort_values(ascending=not scale.higher_is_better, kind="stable")
    return Measure(contest, question, scale, table[order.index], horizon)


def rank_learners(measures: Sequence[Measure]) -> Ranking | None:
    """Ranks over data sets, if there are several. Each counts once, whatever was swept on it."""
    entrants = [set(one.contest.trials["learner"]) for one in measures]
    scored = {label for one in measures for label in one.values}
    labels = measures[0].contest.record.learners
    labels = [label for label in labels if label in scored.intersection(*entrants)]
    datasets = [one.contest.dataset for one in measures]
    if len(labels) < 2 or len(set(datasets)) < 2:
        return None
    ranks = pd.DataFrame(
        one.values.mean()
        .round(12)
        .reindex(labels)
        .rank(ascending=not one.scale.higher_is_better, na_option="bottom")
        for one in measures
    )
    return rank_test(ranks.groupby(np.array(datasets)).mean().rank(axis=1))


def differences(record: StudyRecord) -> pd.DataFrame:
    """One row for each pair of learners on each question: the better one's lead over the worse.

    For training errors, `lead`, `low` and `high` say how many times lower the better one's is.
    """
    return difference_table(
        [measure(contest, question) for contest in find_contests(record) for question in QUESTIONS]
    )


def difference_table(measures: Sequence[Measure]) -> pd.DataFrame:
    rows = []
    for one in measures:
        for (better, worse), lead in one.pairs.items():
            sizes = np.exp(lead[:3]) if one.scale.form == "ratio" else lead[:3]
            rows.append(
                {"dataset": one.contest.dataset, **one.contest.conditions}
                | {"question": one.question, "measure": one.scale.name, "at": one.horizon}
                | {"better": better, "worse": worse, "pairs": lead.pairs}
                | dict(zip(("lead", "low", "high"), sizes, strict=True))
                | {"p_holm": lead.p, "clear": one.beats(better, worse)}
            )
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["dataset", "better", "worse"])


def _horizon(contest: Contest, trials: pd.DataFrame, against: Against) -> float:
    """The furthest point that no trial was cut off before."""
    if against == "cost":  # A step that would overrun the budget is not taken.
        reach = trials["budget"].where(trials["stop_reason"] == "budget", trials["cost"])
    else:  # The curve's seconds: a trial's own include any tuning.
        ends = [trace["seconds"][-1] for trace in contest.traces(trials)]
        reach = pd.Series(ends, trials.index, float)
    cut_off = reach[trials["stop_reason"].isin(_CUT_OFF)]
    return float(cut_off.min() if len(cut_off) else reach.max())


def _training_errors(
    contest: Contest, trials: pd.DataFrame, against: Against, horizon: float
) -> np.ndarray:
    """Once it has diverged, a trial counts as untrained: infinity cannot be averaged."""
    errors = values_at(contest.traces(trials), "train_mse", against, np.array([horizon]))[:, 0]
    capped = np.fmin(errors, contest.untrained_error)
    return bounded(np.where(trials["stop_reason"] == "diverged", capped, errors), contest.exact_fit)


def _scores(trials: pd.DataFrame, scale: Scale) -> np.ndarray:
    """Leaving out a trial that blew up would flatter its learner, so it takes the worst value."""
    values = trials[scale.column].to_numpy(float)
    finite = np.isfinite(values)
    if not finite.any():
        return np.full(len(values), np.nan)
    lost = np.isinf(values) | (~finite & (trials["stop_reason"] == "diverged").to_numpy())
    worst = values[finite].min() if scale.higher_is_better else values[finite].max()
    return np.where(lost, worst, values)
