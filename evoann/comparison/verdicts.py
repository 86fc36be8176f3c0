"""Which single learners are ahead, on one problem and over several."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, takewhile
from typing import Any, NamedTuple

import pandas as pd

from evoann.comparison.contests import value_text
from evoann.comparison.measures import QUESTIONS, Measure, Question, merits
from evoann.comparison.statistics import LEVEL, Difference, fewest_problems, holm, signed_rank_test
from evoann.plotting.text import capitalised, listed, one_line


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Which learners are ahead on one question. `str` gives it as a sentence."""

    dataset: str | None
    """None for a verdict over all data sets."""
    conditions: dict[str, Any] = field(default_factory=dict)
    question: Question
    topic: str
    winner: str | None
    """The best learner, if every other one is clearly behind."""
    leaders: list[str]
    """The learners that rank above every learner that is clearly behind, best first."""
    headline: str

    def __str__(self) -> str:
        settings = (f"{name} = {value_text(value)}" for name, value in self.conditions.items())
        place = ", ".join([self.dataset or "all data sets", *settings])
        return one_line(f"{self.topic} ({place}): {self.headline}.")


class Ranking(NamedTuple):
    mean_ranks: pd.Series
    """By learner, best first."""
    pairs: dict[tuple[str, str], Difference]
    """Wilcoxon's test of each pair, with Holm's p-values."""
    problems: int

    def separated(self, first: str, second: str) -> bool:
        lead = self.pairs.get((first, second))
        return lead is not None and lead.mean > 0 and lead.p < LEVEL


def topic(measure: Measure) -> str:
    return capitalised(measure.scale.name)


def contest_verdict(measure: Measure) -> Verdict:
    found = _standing(list(measure.values), measure.behind)
    if not measure.pairs:
        found["headline"] = "there is nothing to compare with"
    elif measure.never == set(measure.values):
        found["headline"] = "no learner reached the target"
    elif all(lead.pairs < 2 for lead in measure.pairs.values()):
        found["headline"] = "one repeat is too few to tell"
    place: dict[str, Any] = {
        "dataset": measure.contest.dataset,
        "conditions": measure.contest.conditions,
    }
    return Verdict(question=measure.question, topic=topic(measure), **place | found)


def overall_verdicts(measures: Sequence[Measure]) -> list[tuple[Verdict, Ranking]]:
    verdicts = []
    for question in QUESTIONS:
        asked = [one for one in measures if one.question == question and not one.values.empty]
        if not asked or not (ranking := rank_learners(asked)):
            continue
        labels, topics = list(ranking.mean_ranks.index), {topic(one) for one in asked}
        found = _standing(labels, [x for x in labels if ranking.separated(labels[0], x)])
        if ranking.problems < (needed := fewest_problems(len(ranking.pairs))):
            found["headline"] = f"telling {len(labels)} learners apart takes {needed} problems"
        general = "Score" if question == "score" else "Cost to the target"
        name = topics.pop() if len(topics) == 1 else general
        verdicts.append((Verdict(dataset=None, question=question, topic=name, **found), ranking))
    return verdicts


def rank_learners(measures: Sequence[Measure]) -> Ranking | None:
    """Rank learners over several problems. One that always failed on a problem is last there."""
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


def _standing(labels: list[str], behind: list[str]) -> dict[str, Any]:
    """A verdict's winner, leaders and headline. `labels` come best first."""
    leaders = list(takewhile(lambda label: label not in behind, labels))
    winner = labels[0] if behind and behind == labels[1:] else None
    if winner:
        headline = f"{winner} is clearly best"
    elif behind:
        verb = "leads" if len(leaders) == 1 else "lead"
        headline = f"{listed(leaders)} {verb}, with {listed(behind)} clearly behind"
    else:
        headline = "no learner is clearly behind another"
    return {"winner": winner, "leaders": leaders, "headline": headline}
