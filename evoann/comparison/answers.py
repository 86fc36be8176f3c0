"""The answer: does evolution or the gradient do better, and at what cost?"""

from collections.abc import Sequence
from math import exp, inf, isnan, nan
from typing import Any, Literal, NamedTuple

import pandas as pd

from evoann.comparison.contests import Contest
from evoann.comparison.measures import FAMILIES, QUESTIONS, Question, measure, merits
from evoann.comparison.statistics import Difference, fewest_problems, signed_rank_test
from evoann.comparison.targets import race
from evoann.plotting.text import counted, listed, number

Outcome = Literal["evolution", "gradient", "equivalent", "undecided"]

ALL = "all"
SAME_COST = 1.25
"""Costs within this factor of each other are equivalent."""
_NAMES = {"score": "score", "passes": "cost", "seconds": "seconds"}
_WHO = {"evolution": ("Evolution", "s"), "gradient": ("Gradients", "")}
_WHO |= {"equivalent": ("Both", ""), "undecided": ("Neither clearly", "s")}
"""Each outcome's subject, and the ending of its verb."""


class Answer(NamedTuple):
    dataset: str
    conditions: dict[str, Any]
    question: str
    outcome: Outcome
    estimate: float
    """Evolution's lead in score, or what it spends over what gradients spend."""
    low: float
    high: float


def contest_answers(contest: Contest) -> list[Answer]:
    """One for each question that both families have trials for."""
    answers = []
    for question in QUESTIONS:
        asked = measure(contest, question, "family")
        if asked.values.shape[1] == 2:
            place = contest.dataset, contest.conditions
            lead = asked.lead(*FAMILIES)
            answers.append(_answer(*place, question, lead, contest.margin, asked.never))
    return answers


def overall_answers(contests: Sequence[Contest]) -> list[Answer]:
    """Over several problems, by Wilcoxon's test. Leads are shares of each score's span."""
    answers = []
    for question in QUESTIONS:
        asked = [measure(contest, question, "family") for contest in contests]
        asked = [one for one in asked if one.values.shape[1] == 2 and len(one.never) < 2]
        if len({one.contest.dataset for one in asked}) > 1:
            table = merits(asked)
            lead = signed_rank_test((table["evolution"] - table["gradient"]).to_numpy())
            margin = min(one.contest.margin / one.contest.span for one in asked)
            answers.append(_answer(ALL, {}, question, lead, margin))
    return answers


def _answer(
    dataset: str,
    conditions: dict[str, Any],
    question: Question,
    lead: Difference,
    margin: float,
    never: frozenset[str] = frozenset(),
) -> Answer:
    """`lead` is evolution's, and for a cost it is a logarithm."""
    estimate, low, high = lead[:3]
    if question == "score":
        is_same, wins, loses = -margin <= low and high <= margin, low > 0, high < 0
    else:
        estimate, low, high = (exp(min(-x, 700)) for x in (estimate, high, low))
        if len(never) == 2:
            estimate = low = high = nan
        elif "evolution" in never:
            estimate = high = inf
        elif never:
            estimate = low = 0
        is_same, wins, loses = low >= 1 / SAME_COST and high <= SAME_COST, high < 1, low > 1
    outcome: Outcome = (
        "equivalent" if is_same else "evolution" if wins else "gradient" if loses else "undecided"
    )
    return Answer(dataset, conditions, _NAMES[question], outcome, estimate, low, high)


def answer_table(answers: Sequence[Answer]) -> pd.DataFrame:
    conditions = dict.fromkeys(name for one in answers for name in one.conditions)
    rows = [one._asdict() | one.conditions for one in answers]
    return pd.DataFrame(rows, columns=["dataset", *conditions, *Answer._fields[2:]])


def in_words(answers: Sequence[Answer], contests: Sequence[Contest]) -> list[str]:
    """Two sentences from the `answers` of one contest, or from those over all `contests`."""
    if not answers:
        return []
    problems = len({contest.dataset for contest in contests})
    if 1 < problems < fewest_problems():
        return [
            f"{problems} problems are too few to tell which family is better in general: "
            f"that takes {fewest_problems()}. Each has its own answer."
        ]
    where = f"over these {problems} problems" if problems > 1 else "here"
    units = {contest.info.unit.many for contest in contests}
    names = {"cost": units.pop() if len(units) == 1 else "units of cost", "seconds": "CPU seconds"}
    scores = [_score_sentence(x, contests, where) for x in answers if x.question == "score"]
    costs = [(x, names[x.question]) for x in answers if x.question != "score"]
    goal = (
        "solve{s} it" if all(x.races_to_solve for x in contests) else "reach{es} the shared target"
    )
    return scores + ([_cost_sentence(costs, goal)] if costs else [])


def _score_sentence(answer: Answer, contests: Sequence[Contest], where: str) -> str:
    scales = {contest.info.score for contest in contests}
    scale = contests[0].info.score
    name = scale.name if len(scales) == 1 else "score"
    is_share_of_span = len(contests) > 1 and contests[0].span != 1
    in_points = scale.form == "share" or len(scales) > 1 or is_share_of_span

    def size(lead: float) -> str:
        return f"{100 * abs(lead):.1f}" if in_points else number(abs(lead), 2)

    unit = f"points of {name}" if in_points else f"in {name}"
    _, _, _, outcome, estimate, low, high = answer
    if isnan(low):
        return f"One repeat is too few to tell which family scores better {where}."
    if outcome == "equivalent":
        bound = size(max(-low, high))
        return f"Evolution and gradients score the same {where}, within {bound} {unit}."
    if outcome == "undecided":
        return (
            f"Neither family clearly scores better {where}: evolution is between {size(low)} "
            f"behind and {size(high)} ahead, {'in ' * in_points}{unit}."
        )
    (who, s), ends = _WHO[outcome], " to ".join(map(size, sorted([low, high], key=abs)))
    return f"{who} score{s} better {where}, by {size(estimate)} {unit} ({ends})."


def _cost_sentence(costs: list[tuple[Answer, str]], goal: str) -> str:
    clauses: dict[Outcome, list[str]] = {}
    for (*_, outcome, estimate, low, high), unit in costs:
        if outcome == "evolution":
            estimate, low, high = (1 / x if x else inf for x in (estimate, high, low))
        if outcome == "equivalent":
            clause = f"as many {unit}, within a factor of {_times(max(1 / low, high))}"
        elif outcome == "undecided":
            span = f" (evolution spends {_times(low)} to {_times(high)} times as many)"
            clause = unit if isnan(low) else unit + span
        elif estimate == inf:
            clause = f"at least {_times(low)} times fewer {unit}"
        else:
            clause = f"{_times(estimate)} times fewer {unit} ({_times(low)} to {_times(high)})"
        clauses.setdefault(outcome, []).append(clause)
    sentences: list[str] = []
    for outcome, parts in clauses.items():
        who, s = _WHO[outcome]
        does = goal.format(s=s, es="es" * len(s)) if not sentences else f"do{'es' * len(s)} so"
        amount = f"fewer {' or '.join(parts)}" if outcome == "undecided" else " and ".join(parts)
        sentences.append(f"{who} {does} on {amount}.")
    return " ".join(sentences)


def _times(factor: float) -> str:
    return "any number of" if factor == inf else number(factor, 2)


def basis(contest: Contest) -> str:
    """Who stood for each family, and what the target was."""
    trials, info = contest.traced, contest.info
    sides = [listed(list(trials["learner"][trials["family"] == x].unique())) for x in FAMILIES]
    text = f"Evolution is {sides[0]}; gradients are {sides[1]}."
    if trials["learner"].nunique() > 2:
        text += f" Each repeat's best of a family is chosen by its {contest.judged_name}."
    if not contest.races_to_solve:
        target = info.loss_sign * race(contest)["target"].median()
        text += f" The target is a {contest.judged_name} near {number(target, 2)}."
    reached = race(contest).groupby(["family", "repeat"])["reached"].any()
    for family in FAMILIES:
        if missed := int((~reached[family]).sum()):
            text += f" {_WHO[family][0]} missed in {counted(missed, 'repeat')}."
    return f"{text} Ranges are 95% intervals."
