"""What a study found, in plain words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evoann.comparison.contests import Contest, find_contests, value_text
from evoann.comparison.measures import (
    QUESTIONS,
    Measure,
    Question,
    Scale,
    measure,
    rank_learners,
)
from evoann.comparison.statistics import LEVEL, Difference, Ranking
from evoann.comparison.targets import target_table
from evoann.plotting.text import counted, listed, number, one_line, p_text, short, whole
from evoann.study.record import StudyRecord

NO_DIFFERENCE = "No clear difference"
TOPICS = {
    "score": "Held-out score",
    "passes": "Training error at equal passes",
    "seconds": "Training error at equal time",
}
_LIMITS = {"seconds": "time", "steps": "steps"}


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


def verdicts(record: StudyRecord) -> list[Verdict]:
    """Three verdicts over all data sets, if there are several; then three for each contest."""
    contests = find_contests(record)
    measures = [measure(contest, question) for contest in contests for question in QUESTIONS]
    return [verdict for verdict, _ in overall_verdicts(measures)] + [
        contest_verdict(one) for one in measures if not one.values.empty
    ]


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
    return Verdict(
        dataset=contest.dataset,
        conditions=contest.conditions,
        question=measure.question,
        topic=topic(measure),
        winner=leaders[0] if len(behind) == len(labels) - 1 > 0 else None,
        leaders=leaders,
        headline=headline,
        detail=_standing(measure, leaders) + _trailing(behind, erratic) + _race(measure),
        basis=f"{_extent(measure)}; {_tuning(contest.record)}.",
    )


def overall_verdicts(measures: Sequence[Measure]) -> list[tuple[Verdict, Ranking]]:
    found = []
    for question in QUESTIONS:
        asked = [one for one in measures if one.question == question and not one.values.empty]
        if asked and (ranking := rank_learners(asked)):
            found.append((_overall_verdict(asked, ranking), ranking))
    return found


def topic(measure: Measure) -> str:
    if measure.question == "score" and measure.contest.is_truth_table:
        return "Success on the training rows"
    return TOPICS[measure.question]


def budget_and_tuning(contests: Sequence[Contest]) -> str:
    return f"{_budget(contests).capitalize()}; {_tuning(contests[0].record)}."


def lead_text(scale: Scale, lead: float) -> str:
    """A lead, or an end of its interval, without its unit."""
    if scale.form == "ratio":
        return number(math.exp(lead))
    return f"{100 * lead:z.1f}" if scale.form == "share" else number(round(lead, 12), 2)


def _overall_verdict(measures: Sequence[Measure], ranking: Ranking) -> Verdict:
    ranks, first = ranking.mean_ranks, measures[0]
    labels = list(ranks.index)
    leaders = [label for label in labels if not ranking.separated(labels[0], label)]
    topics = {topic(one) for one in measures}
    detail = (
        f"{labels[0]} has a mean rank of {ranks.iloc[0]:.2f}, "
        f"against {ranks.iloc[1]:.2f} for {labels[1]}. {_rank_evidence(ranking)}"
    )
    if first.question == "seconds":
        budget = f"read at {_span([one.horizon for one in measures], 2)} s"
    elif first.question == "passes":
        budget = f"read at {_span([one.horizon for one in measures])} passes"
    else:
        budget = _budget([one.contest for one in measures])
    return Verdict(
        dataset=None,
        question=first.question,
        topic=topics.pop() if len(topics) == 1 else "Held-out score, or success on truth tables",
        winner=leaders[0] if len(leaders) == 1 else None,
        leaders=leaders,
        headline=_headline(leaders, labels),
        detail=detail + _trailing(labels[len(leaders) :], []),
        basis=f"{counted(ranking.blocks, 'data set')}, {budget}; {_tuning(first.contest.record)}.",
    )


def _rank_evidence(ranking: Ranking) -> str:
    if max(ranking.p, ranking.head_to_head_p) < LEVEL:
        wins = ranking.fewest_wins
        share = "all" if wins == ranking.blocks else f"at least {wins} of"
        return (
            f"It beat each other learner on {share} {ranking.blocks} data sets "
            f"(adjusted {p_text(ranking.head_to_head_p)})."
        )
    return f"A clear gap needs {ranking.critical_difference:.2f} ({p_text(ranking.p)} for any gap)."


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


def _standing(measure: Measure, leaders: list[str]) -> str:
    labels, scale, least = list(measure.values), measure.scale, measure.contest.exact_fit
    exact = list(measure.centres.index[measure.centres < 1.001 * least])
    best = scale.text(measure.centres.iloc[0])
    opening = f"{labels[0]} has a {scale.name} of {best}"
    lost = _always_diverged(measure)
    if labels[0] in lost:
        return f"{labels[0]} diverged in every trial."
    if scale.form == "ratio" and len(exact) > 1:
        return f"{listed(exact)} fit the training rows to an MSE below {short(least)}."
    if scale.form == "ratio" and exact:
        opening = f"{labels[0]} has a {scale.name} below {short(least)}"
    level = list(measure.centres.index[(measure.centres - measure.centres.iloc[0]).abs() < 1e-12])
    if len(level) > 1:
        return f"{listed(level)} each have a {scale.name} of {best}."
    if len(labels) == 1:
        return f"{opening}."
    rival = (leaders if len(leaders) > 1 else labels)[1]
    if rival in lost:
        return f"{opening}, and {rival} diverged in every trial."
    gap = _gap(scale, measure.pairs[labels[0], rival], adjusted=len(labels) > 2)
    return f"{opening}, against {scale.text(measure.centres[rival])} for {rival}{gap}."


def _always_diverged(measure: Measure) -> set[str]:
    """Learners with no training error of their own to quote."""
    if measure.question == "score":
        return set()
    trials = measure.contest.traced
    return set(trials["learner"]) - set(trials["learner"][trials["stop_reason"] != "diverged"])


def _race(measure: Measure) -> str:
    """Who got to a useful error first. At the end of a long budget, all may look alike."""
    contest = measure.contest
    if measure.question != ("score" if contest.is_solvable else "passes") or contest.traced.empty:
        return ""
    costs = target_table([contest])
    costs = costs[costs["success_rate"] > 0.5].sort_values("median_cost", kind="stable")
    if costs["median_cost"].nunique() < 2:
        return ""
    first, last = costs.iloc[0], costs.iloc[-1]
    goal = (
        "Getting every row right"
        if contest.is_solvable
        else f"Reaching an MSE of {short(first.target)}"
    )
    return (
        f" {goal} typically took {first.learner} {counted(first.median_cost, 'pass', 'passes')}, "
        f"and {last.learner} {whole(last.median_cost)}."
    )


def _gap(scale: Scale, lead: Difference, adjusted: bool) -> str:
    if lead.pairs < 2:
        return ""
    p = f"adjusted {p_text(lead.p)}" if adjusted else p_text(lead.p)
    if math.isnan(lead.low):
        return f" ({p})"
    size, low, high = (lead_text(scale, value) for value in lead[:3])
    named = {"ratio": f"a factor of {size}", "share": f"a gap of {size} points"}
    return f": {named.get(scale.form, f'a gap of {size}')} (95% interval {low} to {high}; {p})"


def _extent(measure: Measure) -> str:
    contest, repeats = measure.contest, len(measure.values)
    sampled = {
        "hold-out": counted(repeats, "split"),
        "k-fold": counted(repeats, "fold"),
        "given": f"{counted(repeats, 'seed')} on the one given split",
        "training": counted(repeats, "seed"),
        "time": counted(repeats, "period"),
    }[contest.info.scheme]
    if measure.question == "score":
        return f"{'Mean of ' if repeats > 1 else ''}{sampled}, {_budget([contest])}"
    floored = (measure.values <= math.log(1.001 * contest.exact_fit)).any(axis=None)
    floor = f" (floored at {short(contest.exact_fit)})" if floored else ""
    diverged = (contest.traced["stop_reason"] == "diverged").any()
    untrained = "; diverged trials count as untrained" if diverged else ""
    average = "Geometric mean of " if repeats > 1 else ""
    return f"{average}{sampled}{floor}, after {measure.budget}{untrained}"


def _budget(contests: Sequence[Contest]) -> str:
    budgets = [budget for one in contests for budget in one.finished["budget"] if budget < math.inf]
    stops = {reason for one in contests for reason in one.finished["stop_reason"]}
    limits = [name for reason, name in _LIMITS.items() if reason in stops]
    cut_off = f", cut short by the limit on {listed(limits)}" if limits else ""
    return (f"budget {_span(budgets)} passes" if budgets else "no limit on passes") + cut_off


def _span(values: Sequence[float], digits: int = 1) -> str:
    return " to ".join(dict.fromkeys(number(end(values), digits) for end in (min, max)))


def _tuning(record: StudyRecord) -> str:
    if record.tuned:
        return f"each learner tuned over up to {counted(record.tuned, 'candidate')}"
    return "learners not tuned"
