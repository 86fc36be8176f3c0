"""The three questions asked of a contest, and the paired differences that answer them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations
from math import inf, log
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from evoann.comparison.contests import Contest
from evoann.comparison.statistics import (
    LEVEL,
    Difference,
    holm,
    paired_difference,
    signed_rank_test,
)
from evoann.comparison.targets import race, with_restarts
from evoann.plotting.text import number, percent, whole
from evoann.training.description import Scale

Question = Literal["score", "passes", "seconds"]
"""The held-out score, and the cost to the target: in the problem's unit, and in CPU seconds."""
QUESTIONS: tuple[Question, ...] = ("score", "passes", "seconds")
FAMILIES = ("evolution", "gradient")

_MARK_ERROR = log(2) / 6 / 12**0.5
"""Costs are read at marks. This is the deviation of that rounding, which repeats may share."""


def text_of(scale: Scale, value: float) -> str:
    if value == inf and scale.form == "ratio":
        return "never"
    if scale.column == "cost":
        return whole(value) if value >= 10 else number(value, 2)
    if scale.form == "share":
        return percent(value)
    return number(value, 2 if scale.column == "seconds" else 3)


@dataclass(frozen=True, eq=False)
class Measure:
    contest: Contest
    question: Question
    scale: Scale
    values: pd.DataFrame
    """(repeats, learners or families), best first; logarithms if the scale is a ratio."""
    never: frozenset[str] = frozenset()
    """Those that never reached the target, whose costs are only lower bounds."""
    left_out: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each one's scores (repeats, blocks) without each block of the table's rows."""

    @cached_property
    def centres(self) -> pd.Series:
        """Each one's mean, which is geometric if the scale is a ratio."""
        means = self.values.mean()
        means = np.exp(means) if self.scale.form == "ratio" else means
        return means.mask(means.index.isin(self.never), inf)

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Difference]:
        """The better one's lead over the worse, for every pair, with Holm's p-values."""
        return holm({pair: self.lead(*pair) for pair in combinations(self.values, 2)})

    def beats(self, first: str, second: str) -> bool:
        lead = self.pairs.get((first, second))
        return lead is not None and lead.mean > 0 and lead.p < LEVEL and first not in self.never

    def lead(self, first: str, second: str) -> Difference:
        """How much better `first` is than `second`."""
        sign, contest = 1 if self.scale.higher_is_better else -1, self.contest
        leads = sign * (self.values[first].to_numpy() - self.values[second].to_numpy())
        steps = {"share": 1 / contest.scored_cases, "ratio": _MARK_ERROR, "plain": 0}
        blocks = None
        if first in self.left_out and second in self.left_out:
            blocks = (self.left_out[first] - self.left_out[second]).reindex(self.values.index)
        dependence = contest.dependence(self.question == "score")
        left_out = None if blocks is None else blocks.to_numpy()
        return paired_difference(leads, dependence, steps[self.scale.form], left_out)


@lru_cache(maxsize=256)
def measure(contest: Contest, question: Question, by: str = "learner") -> Measure:
    """`by` is "learner" or "family". In each repeat a family is its best learner on validation
    data: the one with the lowest loss, or the first to reach the target."""
    never, left_out = frozenset[str](), {}
    if question == "score":
        scale, trials = contest.info.score, contest.finished
        trials = trials.assign(value=_scores(trials, scale))
        if by == "family":
            order = trials.assign(first=~trials["solved"]).sort_values(
                ["first", contest.judged_loss], kind="stable"
            )
            trials = order.drop_duplicates(["repeat", "family"])
        for label, own in trials.groupby(by):
            if set(own["key"]) <= contest.record.left_out.keys():
                blocks = [contest.record.left_out[key] for key in own["key"]]
                left_out[label] = pd.DataFrame(np.array(blocks), own["repeat"])
    else:
        column, name = (
            ("cost", contest.info.unit.many) if question == "passes" else ("seconds", "CPU seconds")
        )
        scale = Scale(column, f"{name} to the target", False, "ratio")
        trials = race(contest) if question == "passes" else contest.timed(race(contest))
        if by == "family":
            order = trials.sort_values(["reached", column], ascending=[False, True], kind="stable")
            trials = order.drop_duplicates(["repeat", "family"])
        groups = dict(iter(trials.groupby(by)))
        costs = [with_restarts(own[column], own["reached"]) for own in groups.values()]
        trials = trials.assign(value=np.log(pd.concat(costs)) if costs else np.nan)
        never = frozenset(label for label, own in groups.items() if not own["reached"].any())
    table = trials.pivot(index="repeat", columns=by, values="value")
    if contest.info.scheme == "time" and contest.info.folds:
        # Later repeats meet the same test periods again, so they are no new evidence.
        table = table.groupby(table.index % contest.info.folds).mean()
    labels = contest.learners if by == "learner" else FAMILIES
    table = table.reindex(columns=labels).dropna(axis=1, how="all")
    means = table.mean().round(12) + 1e3 * table.columns.isin(never)
    order = means.sort_values(ascending=not scale.higher_is_better, kind="stable")
    return Measure(contest, question, scale, table[order.index], never, left_out)


def _scores(trials: pd.DataFrame, scale: Scale) -> np.ndarray:
    """Leaving out a trial that blew up would flatter its learner, so it takes the worst value."""
    values = trials[scale.column].to_numpy(float)
    finite = np.isfinite(values)
    if not finite.any():
        return np.full(len(values), np.nan)
    lost = np.isinf(values) | (~finite & (trials["stop_reason"] == "diverged").to_numpy())
    worst = values[finite].min() if scale.higher_is_better else values[finite].max()
    return np.where(lost, worst, values)


def merits(measures: Sequence[Measure]) -> pd.DataFrame:
    """(problems, learners or families): means on one scale, on which higher is better.

    A problem counts once, whatever was swept on it.
    """
    rows = []
    for one in measures:
        means = one.values.mean() * (1 if one.scale.higher_is_better else -1)
        rows.append(means / one.contest.span if one.question == "score" else means)
    names = np.array([one.contest.dataset for one in measures])
    return pd.DataFrame(rows).groupby(names, sort=False).mean()


class Ranking(NamedTuple):
    mean_ranks: pd.Series
    """By learner, best first."""
    pairs: dict[tuple[str, str], Difference]
    """Wilcoxon's test of each pair, with Holm's p-values."""
    problems: int

    def separated(self, first: str, second: str) -> bool:
        lead = self.pairs.get((first, second))
        return lead is not None and lead.mean > 0 and lead.p < LEVEL


def rank_learners(measures: Sequence[Measure]) -> Ranking | None:
    """Over several problems. A learner that always failed on one is last there."""
    entered = set.intersection(*(set(one.contest.trials["learner"]) for one in measures))
    table = merits(measures)
    table = table[[x for x in measures[0].contest.record.learners if x in entered and x in table]]
    if min(table.shape) < 2:
        return None
    table = table.T.fillna(table.min(axis=1) - 1e-6).T.round(12)
    ranks = table.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    tests = {
        (first, second): signed_rank_test((table[first] - table[second]).to_numpy())
        for first, second in combinations(ranks.index, 2)
    }
    return Ranking(ranks, holm(tests), len(table))


def difference_table(measures: Sequence[Measure]) -> pd.DataFrame:
    """One row for each pair of learners on each question: the better one's lead over the worse.

    For costs, `lead`, `low` and `high` say how many times less the better one spends.
    """
    rows = []
    for one in measures:
        for (better, worse), lead in one.pairs.items():
            sizes = np.exp(lead[:3]) if one.scale.form == "ratio" else lead[:3]
            at = (
                np.nan if one.question == "score" else race(one.contest)["target"].dropna().median()
            )
            rows.append(
                {"dataset": one.contest.dataset, **one.contest.conditions}
                | {"question": one.question, "measure": one.scale.name, "at": at}
                | {"better": better, "worse": worse, "pairs": lead.pairs}
                | dict(zip(("lead", "low", "high"), sizes, strict=True))
                | {"p_holm": lead.p, "clear": one.beats(better, worse)}
            )
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["dataset", "better", "worse"])
