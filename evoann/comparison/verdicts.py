"""Which single learners are ahead, in plain words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evoann.comparison.contests import Contest, value_text
from evoann.comparison.measures import QUESTIONS, Measure, Question, Ranking, rank_learners, text_of
from evoann.comparison.statistics import Difference, fewest_problems
from evoann.plotting.text import capitalised, counted, listed, number, one_line, p_text
from evoann.training.description import Scale

NO_DIFFERENCE = "No clear difference"
_LIMITS = {"seconds": "time", "steps": "steps"}
_REPEATS = {
    "hold-out": ("split", ""),
    "k-fold": ("fold", ""),
    "given": ("seed", " on the one given split"),
    "time": ("period", ""),
}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    dataset: str | None
    """None for a verdict over all data sets."""
    conditions: dict[str, Any] = field(default_factory=dict)
    question: Question
    topic: str
    winner: str | None = None
    """The best learner, if every other is clearly behind."""
    leaders: list[str] = field(default_factory=list)
    """The learners ahead of the first one that is clearly behind another, best first."""
    headline: str
    detail: str
    basis: str
    """The budget, the repeats, and whether learners were tuned."""

    def __str__(self) -> str:
        settings = (f"{name} = {value_text(value)}" for name, value in self.conditions.items())
        place = ", ".join([self.dataset or "all data sets", *settings])
        return one_line(f"{self.topic} ({place}): {self.headline}. {self.detail} {self.basis}")


def contest_verdict(measure: Measure) -> Verdict:
    contest, labels = measure.contest, list(measure.values)
    behind = [label for label in labels if any(measure.beats(one, label) for one in labels)]
    leaders = labels[: labels.index(behind[0])] if behind else labels
    # Worse on average than a learner that is clearly behind, yet not clearly behind itself.
    erratic = [label for label in labels[len(leaders) :] if label not in behind]
    if not any(lead.pairs > 1 for lead in measure.pairs.values()):
        headline = "Too few repeats to tell" if len(labels) > 1 else "Nothing to compare with"
    elif erratic and len(leaders) == 1:
        headline = f"{leaders[0]} leads, but not clearly"
    else:
        headline = _headline(leaders, labels)
    noun, rest = _REPEATS.get(contest.info.scheme, ("seed", ""))
    return Verdict(
        dataset=contest.dataset,
        conditions=contest.conditions,
        question=measure.question,
        topic=topic(measure),
        winner=leaders[0] if len(behind) == len(labels) - 1 > 0 else None,
        leaders=leaders,
        headline=headline,
        detail=_standing(measure) + _trailing(behind, erratic),
        basis=f"{counted(len(measure.values), noun)}{rest}, {terms([contest])}",
    )


def overall_verdicts(measures: Sequence[Measure]) -> list[tuple[Verdict, Ranking]]:
    found = []
    for question in QUESTIONS:
        asked = [one for one in measures if one.question == question and not one.values.empty]
        if asked and (ranking := rank_learners(asked)):
            found.append((_overall_verdict(asked, ranking), ranking))
    return found


def topic(measure: Measure) -> str:
    if measure.question == "score":
        is_training = measure.contest.info.scheme == "training"
        return "Success on the training rows" if is_training else "Held-out score"
    return capitalised(measure.scale.name)


def terms(contests: Sequence[Contest]) -> str:
    """The budget and the tuning that all learners had."""
    budgets = [budget for one in contests for budget in one.finished["budget"] if budget < math.inf]
    unit = listed(list(dict.fromkeys(one.info.unit.many for one in contests)))
    span = " to ".join(dict.fromkeys(number(end(budgets), 1) for end in (min, max) if budgets))
    stops = {reason for one in contests for reason in one.finished["stop_reason"]}
    limits = [name for reason, name in _LIMITS.items() if reason in stops]
    cut_off = f", cut short by the limit on {listed(limits)}" if limits else ""
    tuned = contests[0].record.tuned
    tuning = f"each learner tuned over up to {counted(tuned, 'candidate')}"
    budget = f"budget {span} {unit}" if budgets else f"no limit on {unit}"
    return f"{budget}{cut_off}; {tuning if tuned else 'learners not tuned'}."


def lead_text(scale: Scale, lead: float) -> str:
    """A lead, or an end of its interval, without its unit."""
    if scale.form == "ratio":
        return number(math.exp(min(lead, 700)), 2)
    return f"{100 * lead:z.1f}" if scale.form == "share" else number(round(lead, 12), 2)


def _overall_verdict(measures: Sequence[Measure], ranking: Ranking) -> Verdict:
    ranks, topics = ranking.mean_ranks, {topic(one) for one in measures}
    first, second, *_ = labels = list(ranks.index)
    leaders = [label for label in labels if not ranking.separated(first, label)]
    detail = (
        f"{first} has a mean rank of {ranks[first]:.2f}, against {ranks[second]:.2f} for {second}"
    )
    if ranking.problems < (needed := fewest_problems(len(ranking.pairs))):
        headline = "Too few problems to tell"
        detail += f". Telling {len(labels)} learners apart takes at least {needed} problems."
    else:
        headline = _headline(leaders, labels)
        detail += f" (adjusted {p_text(ranking.pairs[first, second].p)})."
    general = "Score" if measures[0].question == "score" else "Cost to the target"
    return Verdict(
        dataset=None,
        question=measures[0].question,
        topic=topics.pop() if len(topics) == 1 else general,
        winner=leaders[0] if len(leaders) == 1 else None,
        leaders=leaders,
        headline=headline,
        detail=detail + _trailing([label for label in labels if label not in leaders], []),
        basis=f"{counted(ranking.problems, 'data set')}, {terms([x.contest for x in measures])}",
    )


def _headline(leaders: list[str], labels: list[str]) -> str:
    if len(leaders) == 1:
        return f"{leaders[0]} is clearly best"
    if len(leaders) == len(labels):
        return NO_DIFFERENCE
    if len(leaders) > 3 or len(listed(leaders)) > 36:
        return f"{NO_DIFFERENCE} among {len(leaders)} leaders"
    return f"{NO_DIFFERENCE} between {listed(leaders)}"


def _trailing(behind: list[str], erratic: list[str]) -> str:
    groups = {"Clearly behind": behind, "Behind, but too variable to be sure": erratic}
    return "".join(f" {words}: {listed(labels)}." for words, labels in groups.items() if labels)


def _standing(measure: Measure) -> str:
    (best, *others), scale, centres = list(measure.values), measure.scale, measure.centres
    if best in measure.never:
        return "No learner reached the target."
    value = text_of(scale, centres[best])
    has = f"a {scale.name} of {value}" if measure.question == "score" else value
    verb = "has" if measure.question == "score" else "needs"
    if len(level := list(centres.index[(centres - centres[best]).abs() < 1e-12])) > 1:
        return f"{listed(level)} each {'have' if verb == 'has' else 'need'} {has}."
    if not others or (rival := others[0]) in measure.never:
        return f"{best} {verb} {has}{', and no other reached the target' * bool(others)}."
    gap = _gap(scale, measure.pairs[best, rival], adjusted=len(others) > 1)
    return f"{best} {verb} {has}, against {text_of(scale, centres[rival])} for {rival}{gap}."


def _gap(scale: Scale, lead: Difference, adjusted: bool) -> str:
    if lead.pairs < 2:
        return ""
    size, low, high = (lead_text(scale, value) for value in lead[:3])
    named = {"ratio": f"a factor of {size}", "share": f"a gap of {size} points"}
    p = "adjusted " * adjusted + p_text(lead.p)
    return f": {named.get(scale.form, f'a gap of {size}')} (95% interval {low} to {high}; {p})"
