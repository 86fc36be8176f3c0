"""Each repeat's score, cost and seconds, and the paired differences between learners in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations
from math import inf, log10
from typing import Literal

import numpy as np
import pandas as pd

from evoann.comparison.contests import FAMILIES, Contest
from evoann.comparison.statistics import (
    LEVEL,
    Difference,
    fewest_problems,
    holm,
    paired_difference,
    signed_rank_test,
)
from evoann.comparison.targets import Target, race, with_restarts
from evoann.plotting.text import number, percent, whole
from evoann.training.description import Scale, is_reference

Question = Literal["score", "passes", "seconds"]
"""The score, and the cost of reaching the target in the problem's unit and in CPU seconds."""
QUESTIONS: tuple[Question, ...] = ("score", "passes", "seconds")
Side = Literal["learner", "family"]

_ROUNDING = log10(2) / 6 / 12**0.5
"""Curves are recorded six times for each doubling of cost. This is the standard deviation that
rounding up to those costs adds to a logarithm."""


def text_of(scale: Scale, value: float) -> str:
    if scale.column == "cost":
        return "never" if value == inf else whole(value) if value >= 10 else number(value, 2)
    if scale.column == "seconds":
        return "never" if value == inf else number(value, 2)
    if scale.is_unitless and scale.form == "plain" and abs(value) < 1:
        return f"{value:z.3f}"
    return percent(value) if scale.form == "share" else number(value)


def factor(logarithm: float) -> float:
    """10 to this power, without overflow."""
    return float(10 ** min(logarithm, 300.0))


@dataclass(frozen=True, eq=False)
class Measure:
    """The values of one question in one contest."""

    contest: Contest
    question: Question
    scale: Scale
    values: pd.DataFrame
    """(repeats, learners or families), best first. For a ratio they are base-10 logarithms."""
    never: frozenset[str] = frozenset()
    """Those that never reached the target. Their costs are only lower bounds."""
    left_out: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each one's scores (repeats, blocks), computed without each block of test cases in turn."""

    @cached_property
    def centres(self) -> pd.Series:
        """Each one's mean, which is geometric if the scale is a ratio."""
        means = self.values.mean()
        if self.scale.form == "ratio":
            zero = self.contest.compared(np.array(0.0)) if self.question == "score" else -inf
            means = (10**means).mask(self.values.max() <= zero, 0)
        return means.mask(means.index.isin(self.never), inf)

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Difference]:
        """The better one's lead over the worse, for every pair, with Holm's p-values."""
        return holm({pair: self.lead(*pair) for pair in combinations(self.values, 2)})

    def beats(self, first: str, second: str) -> bool:
        lead = self.pairs.get((first, second))
        return lead is not None and lead.mean > 0 and lead.p < LEVEL and first not in self.never

    @cached_property
    def behind(self) -> list[str]:
        """Those that some other one clearly beats."""
        return [x for x in self.values if any(self.beats(other, x) for other in self.values)]

    def lead(self, first: str, second: str) -> Difference:
        """How much better `first` is than `second`."""
        sign, contest = 1 if self.scale.higher_is_better else -1, self.contest
        leads = sign * (self.values[first].to_numpy() - self.values[second].to_numpy())
        if self.question != "score":
            return paired_difference(leads, contest.dependence(is_score=False), _ROUNDING)
        # Near a minimum that is not zero, values are as skewed as ever but logarithms do not help.
        is_skewed = contest.info.falls_by_factors and self.scale.form != "ratio"
        if is_skewed and np.isfinite(leads).sum() >= fewest_problems():
            return signed_rank_test(leads)
        left_out = None
        if first in self.left_out and second in self.left_out:
            blocks = self.left_out[first] - self.left_out[second]
            left_out = blocks.reindex(self.values.index).to_numpy()
        step = 1 / contest.scored_cases if self.scale.form == "share" else 0
        return paired_difference(leads, contest.dependence(is_score=True), step, left_out)


def measure(
    contest: Contest, question: Question, by: Side = "learner", target: Target | None = None
) -> Measure:
    """The values of each learner or family. In each repeat, a family's score is that of its
    learner with the lowest validation loss, and its cost is that of its first to the target."""
    if question == "score":
        return _scores(contest, by)
    return _costs(contest, question, by, target)


@lru_cache(maxsize=256)
def champions(contest: Contest) -> pd.DataFrame:
    """The trial that stands for each family in each repeat."""
    trials = contest.finished.assign(unsolved=~contest.finished["solved"])
    # Where tests decide what is solved, they may only break a tie in the validation loss.
    keys = [contest.judged_loss, "unsolved"]
    trials = trials.sort_values(keys if contest.info.is_held_out else keys[::-1], kind="stable")
    return trials[trials["family"].isin(FAMILIES)].drop_duplicates(["repeat", "family"])


def lacks_score(contest: Contest, trials: pd.DataFrame) -> pd.Series:
    """Whether each trial's score is infinite, or NaN for a reason other than not being defined.

    An AUC, for one, is not defined on test cases of a single class.
    """
    scores = trials[contest.score.column].astype(float)
    is_fault = (trials["stop_reason"] == "diverged") | contest.info.score_is_loss
    return np.isinf(scores) | (scores.isna() & is_fault)


@lru_cache(maxsize=256)
def _scores(contest: Contest, by: Side) -> Measure:
    scale, finished = contest.score, contest.finished
    scores, is_lost = finished[scale.column].astype(float), lacks_score(contest, finished)
    # Leaving out a trial that blew up would flatter its learner, so it takes the worst score seen.
    # If no learner has a score at all, a reference's must not stand in for theirs.
    seen = scores[~is_lost] if (~is_lost & ~is_reference(finished)).any() else scores[:0]
    scores = scores.mask(is_lost, seen.min() if scale.higher_is_better else seen.max())
    trials = champions(contest) if by == "family" else finished
    left_out, blocks = {}, contest.record.left_out
    for label, own in trials[["key", "repeat", by]].groupby(by):
        if set(own["key"]) <= blocks.keys():
            left_out[label] = pd.DataFrame(np.array([blocks[x] for x in own["key"]]), own["repeat"])
    values = contest.compared(scores[trials.index].to_numpy())
    table = _by_repeat(contest, scale, trials, by, values)
    return Measure(contest, "score", scale, table, left_out=left_out)


@lru_cache(maxsize=512)
def _costs(contest: Contest, question: Question, by: Side, target: Target | None) -> Measure:
    trials, column, unit = race(contest, target), "cost", contest.info.unit.many
    if question == "seconds":
        trials, column, unit = contest.timed(trials), "seconds", "CPU seconds"
    if by == "family":
        order = np.lexsort((trials[column], ~trials["reached"]))
        trials = trials.iloc[order].drop_duplicates(["repeat", "family"])
    sides, reached = trials[by].to_numpy(), trials["reached"].to_numpy()
    costs = trials[column].to_numpy(float, copy=True)
    for label in set(sides):
        costs[sides == label] = with_restarts(costs[sides == label], reached[sides == label])
    never = frozenset(sides) - frozenset(sides[reached])
    scale = Scale(column, f"{unit} to the target", False, "ratio")
    table = _by_repeat(contest, scale, trials, by, np.log10(costs), never)
    return Measure(contest, question, scale, table, never.intersection(table))


def _by_repeat(
    contest: Contest,
    scale: Scale,
    trials: pd.DataFrame,
    by: Side,
    values: np.ndarray,
    last: frozenset[str] = frozenset(),
) -> pd.DataFrame:
    """The trials' `values` as (repeats, sides), with the best side first and `last` at the end."""
    labels = pd.Index(contest.learners if by == "learner" else FAMILIES)
    repeats, rows = np.unique(trials["repeat"], return_inverse=True)
    columns = labels.get_indexer(trials[by])
    cells = np.full((len(repeats), len(labels)), np.nan)
    cells[rows[columns >= 0], columns[columns >= 0]] = values[columns >= 0]
    table = pd.DataFrame(cells, repeats, labels)
    if periods := contest.info.repeats.periods:
        # Later repeats are tested on the same periods again, so they are not new evidence.
        table = table.groupby(repeats % periods).mean()
    means = table.mean().dropna().round(12) * (-1 if scale.higher_is_better else 1)
    return table[sorted(means.index, key=lambda label: (label in last, means[label]))]


def merits(measures: Sequence[Measure]) -> pd.DataFrame:
    """(problems, learners or families): mean values on a common scale, where higher is better.

    A problem counts once, whatever was swept on it.
    """
    rows = []
    for one in measures:
        means = one.values.mean() * (1 if one.scale.higher_is_better else -1)
        rows.append(means / one.contest.span if one.question == "score" else means)
    names = np.array([one.contest.dataset for one in measures])
    return pd.DataFrame(rows).groupby(names, sort=False).mean()


def difference_table(measures: Sequence[Measure]) -> pd.DataFrame:
    """One row for each pair of learners on each question: the better one's lead over the worse.

    On a ratio scale, `lead`, `low` and `high` say how many times lower the better one is.
    """
    rows = []
    for one in measures:
        targets = race(one.contest)["target"].dropna()
        target = np.nan if one.question == "score" else targets.median()
        for (better, worse), lead in one.pairs.items():
            sizes = [factor(x) if one.scale.form == "ratio" else x for x in lead[:3]]
            rows.append(
                {"dataset": one.contest.dataset, **one.contest.conditions}
                | {"question": one.question, "measure": one.scale.name, "at": target}
                | {"better": better, "worse": worse, "pairs": lead.pairs}
                | dict(zip(("lead", "low", "high"), sizes, strict=True))
                | {"p_holm": lead.p, "clear": one.beats(better, worse)}
            )
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["dataset", "better", "worse"])
