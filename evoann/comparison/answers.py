"""The answer: does evolution or the gradient do better, and at what cost?"""

from collections.abc import Callable, Sequence
from math import inf, isnan, nan
from typing import Any, Literal, NamedTuple, get_args

import pandas as pd

from evoann.comparison.contests import FAMILIES, FAMILY_NAMES, Contest
from evoann.comparison.measures import (
    QUESTIONS,
    Question,
    champions,
    factor,
    lacks_score,
    measure,
    merits,
    text_of,
)
from evoann.comparison.statistics import Difference, fewest_problems, signed_rank_test
from evoann.comparison.targets import (
    OTHER_PROGRESS,
    Target,
    level_text,
    progress_is_logarithmic,
    race,
    target_level,
    target_text,
)
from evoann.plotting.text import capitalised, counted, listed, number, short

Outcome = Literal["evolution", "gradient", "equivalent", "undecided"]

ALL = "all"
SAME_COST = 1.25
"""Costs within this factor of each other are equivalent."""
_NAMES = {"score": "score", "passes": "cost", "seconds": "seconds"}
_UNKNOWN = Difference(nan, nan, nan, nan, 0)


class Answer(NamedTuple):
    dataset: str
    conditions: dict[str, Any]
    question: str
    outcome: Outcome
    estimate: float
    """Evolution's lead in score, or evolution's cost divided by the gradients' cost."""
    low: float
    high: float


def contest_answers(contest: Contest) -> list[Answer]:
    """An answer to each question, if both families have trials."""
    place = contest.dataset, contest.conditions
    if scores_are_broken(contest):
        return [_answer(*place, question, _UNKNOWN) for question in QUESTIONS]
    found = (_contest_answer(contest, question) for question in QUESTIONS)
    return [answer for answer in found if answer]


def _contest_answer(
    contest: Contest, question: Question, target: Target | None = None
) -> Answer | None:
    asked = measure(contest, question, "family", target)
    if asked.values.shape[1] < 2:
        return None
    place, lead = (contest.dataset, contest.conditions), asked.lead(*FAMILIES)
    return _answer(*place, question, lead, contest.margin, asked.never)


def scores_are_broken(contest: Contest) -> bool:
    """Whether even the best trials of both families have scores that are NaN or infinite.

    The problem is then at fault, and not a learner, so no answer can be trusted.
    """
    best = champions(contest)
    return set(best["family"][lacks_score(contest, best)]) == set(FAMILIES)


def overall_answers(contests: Sequence[Contest]) -> list[Answer]:
    """Answers over several problems, by Wilcoxon's test. Leads are shares of the score's range."""
    answers, contests = [], [one for one in contests if not scores_are_broken(one)]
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
    margin: float = 0.0,
    never: frozenset[str] = frozenset(),
) -> Answer:
    """`lead` is evolution's. For a cost it is a base-10 logarithm."""
    estimate, low, high = lead[:3]
    if question == "score":
        is_same, wins, loses = -margin <= low and high <= margin, low > 0, high < 0
    else:
        estimate, low, high = (factor(-x) for x in (estimate, high, low))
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


def cost_ratios(contest: Contest) -> list[dict[str, Any]]:
    """The answer on cost for each of several targets, from the easiest to the hardest."""
    if not contest.has_both_families or scores_are_broken(contest):
        return []
    rows = []
    for progress in OTHER_PROGRESS:
        target = Target(progress=progress)
        answer, level = _contest_answer(contest, "passes", target), target_level(contest, target)
        if answer and not isnan(level):
            rows.append(
                {"dataset": contest.dataset, **contest.conditions}
                | {"progress": progress, "target": level}
                | {name: getattr(answer, name) for name in Answer._fields[3:]}
            )
    return rows


def contest_sentences(contest: Contest, answers: Sequence[Answer]) -> list[str]:
    """The answer of one contest in words, with what was solved."""
    if scores_are_broken(contest):
        lost, total = lacks_score(contest, contest.trained).sum(), len(contest.trained)
        return [
            f"There is no answer. In {lost} of {total} trials, of both families, the "
            f"{contest.score.name} is NaN or infinite. Find where the problem gives such values."
        ]
    sentences = _solved_sentences(contest)
    if not answers:
        return sentences
    scores, sign = measure(contest, "score", "family"), 1 if contest.score.higher_is_better else -1
    if contest.info.score_is_loss and (sign * (scores.centres - contest.baseline) <= 0).all():
        baseline = text_of(contest.score, contest.baseline)
        sentences.append(f"Neither family did better than {contest.info.baseline} ({baseline}).")
    sentences += [_score_sentence(x, [contest]) for x in answers if x.question == "score"]
    if contest.races_to_solve:
        goal = "To solve it"
    elif isnan(target_level(contest)):
        return [*sentences, "There is no progress whose cost could be compared."]
    else:
        name = "a lower level" if contest.info.is_solvable else "the shared target"
        goal = f"To reach {name}, {target_text(contest)}"
    return sentences + _cost_sentences(answers, goal, contest.info.unit.many)


def overall_sentences(answers: Sequence[Answer], contests: Sequence[Contest]) -> list[str]:
    """The answer over several problems in words."""
    problems = len({contest.dataset for contest in contests})
    if not answers:
        return []
    if problems < fewest_problems():
        return [
            f"{problems} problems are too few to tell which family is better in general: "
            f"that takes {fewest_problems()}."
        ]
    units = {contest.info.unit.many for contest in contests}
    sentences = [_score_sentence(x, contests) for x in answers if x.question == "score"]
    unit = units.pop() if len(units) == 1 else "units of cost"
    return sentences + _cost_sentences(answers, "To reach each problem's target", unit)


def tally_sentences(
    answers: Sequence[tuple[Contest, Answer]], where: Callable[[list[Contest]], str]
) -> list[str]:
    """The outcomes of score and cost in several contests. `where` names some of them."""
    claims = {
        "score": ("evolution scores better", "gradients score better", "both score the same"),
        "cost": ("evolution spends less", "gradients spend less", "both spend the same"),
    }
    unclear = {
        "score": "it is unclear which family scores better",
        "cost": "it is unclear which family spends less",
    }
    sentences = []
    for question, decided in claims.items():
        clauses = []
        for outcome, claim in zip(get_args(Outcome), [*decided, unclear[question]], strict=True):
            places = [at for at, x in answers if (x.question, x.outcome) == (question, outcome)]
            if places:
                clauses.append(f"{claim} {where(places)}")
        if clauses:
            opening = "To reach the target, " if question == "cost" else ""
            sentences.append(capitalised(opening + "; ".join(clauses)) + ".")
    return sentences


def _solved_sentences(contest: Contest) -> list[str]:
    info, trials = contest.info, contest.trained
    if not info.is_solvable or trials.empty:
        return []
    level = "" if info.solved_at is None else f" (a {info.score.name} of {short(info.solved_at)})"
    if contest.races_to_solve:
        groups = {f"{x} trials": trials[trials["family"] == x] for x in FAMILIES}
        groups = groups if contest.has_both_families else {"trials": trials}
        counts = [f"{own['solved'].sum()} of {len(own)} {name}" for name, own in groups.items()]
        return [f"{listed(counts)} solved it{level}."]
    sentences = [f"No trial solved it{level}."]
    if (trials["stop_reason"] == "budget").any():
        budget = counted(trials["budget"].max(), info.unit.one, info.unit.many)
        sentences.append(f"The budget of {budget} was too small for these learners.")
    return sentences


def _score_sentence(answer: Answer, contests: Sequence[Contest]) -> str:
    problems, scale = len({contest.dataset for contest in contests}), contests[0].score
    where = f"over these {problems} problems" if problems > 1 else "here"
    names = {contest.score.name for contest in contests}
    name = names.pop() if len(names) == 1 else "score"

    def size(lead: float) -> str:
        if problems > 1:
            return f"{100 * abs(lead):.1f}"
        if scale.form == "share":  # With few repeats, a t-interval can pass what is possible.
            return f"{100 * min(abs(lead), 1):.1f}"
        return number(factor(abs(lead)) if scale.form == "ratio" else abs(lead), 2)

    if problems > 1 and any(contest.span != 1 for contest in contests):
        amount = "{}% of the range of the " + name
    elif problems > 1 or scale.form == "share":
        amount = "{} points of " + name
    else:
        amount = ("a factor of {} in " if scale.form == "ratio" else "{} in ") + name

    def by(lead: float) -> str:
        return amount.replace("{}", size(lead), 1)

    *_, outcome, estimate, low, high = answer
    if isnan(low):
        return f"There are too few results to tell which family scores better {where}."
    if outcome == "equivalent":
        return f"Evolution and gradients score the same {where}, within {by(max(-low, high))}."
    if outcome == "undecided":
        return (
            f"Neither family clearly scores better {where}: evolution may be behind by "
            f"{by(low)}, or ahead by {size(high)}."
        )
    claim = "Evolution scores" if outcome == "evolution" else "Gradients score"
    ends = " to ".join(size(end) for end in sorted([low, high], key=abs))
    return f"{claim} better {where}, by {by(estimate)} ({ends})."


def _cost_sentences(answers: Sequence[Answer], goal: str, unit: str) -> list[str]:
    """One sentence for the cost and the seconds. Those with the same outcome share a subject."""
    amounts: dict[Outcome, list[str]] = {}
    for answer in answers:
        if answer.question != "score":
            name = unit if answer.question == "cost" else "CPU seconds"
            amounts.setdefault(answer.outcome, []).append(_cost_amount(answer, name))
    subjects = {
        "evolution": "evolution needs",
        "gradient": "gradients need",
        "equivalent": "both families need",
        "undecided": "neither family clearly needs",
    }
    clauses = [
        f"{subjects[outcome]} {(' or ' if outcome == 'undecided' else ' and ').join(parts)}"
        for outcome, parts in amounts.items()
    ]
    return [f"{goal}, {', but '.join(clauses)}."] if clauses else []


def _cost_amount(answer: Answer, unit: str) -> str:
    *_, outcome, estimate, low, high = answer
    if outcome == "equivalent":
        return f"as many {unit} (within a factor of {number(max(1 / low, high), 3)})"
    if outcome == "undecided":
        if isnan(low) or 0 < 1e6 * low < high < inf:  # So wide an interval says nothing.
            return f"fewer {unit}"
        ends = f"{number(low, 2)} to {number(high, 2)}"
        ends = f"at least {number(low, 2)}" if high == inf else ends
        ends = f"at most {number(high, 2)}" if low == 0 else ends
        return f"fewer {unit} (evolution spends {ends} times as many)"
    if outcome == "evolution":
        estimate, low, high = (1 / x if x else inf for x in (estimate, high, low))
    if estimate == inf:
        return f"at least {number(low, 2)} times fewer {unit}"
    return f"{number(estimate, 2)} times fewer {unit} ({number(low, 2)} to {number(high, 2)})"


def target_sentences(contest: Contest) -> list[str]:
    """How the target was set, who missed it, and how the answer on cost depends on it."""
    trials, sentences = race(contest), []
    if not contest.races_to_solve:
        if isnan(target_level(contest)):
            return []
        side = "weaker family" if contest.has_both_families else "weakest learner"
        best = "better family" if contest.has_both_families else "best learner"
        scale = ", on a log scale" if progress_is_logarithmic(contest) else ""
        sentences.append(
            f"Each repeat has its own target: 95% of the way from the start to the {side}'s best "
            f"{contest.judged_name}, but at least halfway to the {best}'s{scale}. The median "
            f"target is {level_text(contest, target_level(contest))}."
        )
    if not contest.has_both_families:
        return sentences
    reached = trials["reached"].groupby([trials["family"], trials["repeat"]]).any()
    for family in FAMILIES:
        if missed := int((~reached[family]).sum()):
            of_all = counted(len(reached[family]), "repeat")
            sentences.append(f"{FAMILY_NAMES[family]} missed the target in {missed} of {of_all}.")
    ratios = [row for row in cost_ratios(contest) if 0 < row["estimate"] < inf]
    # The hardest targets often have intervals so wide that their estimates say nothing.
    ratios = [row for row in ratios if row["outcome"] != "undecided"]
    if len({number(row["estimate"], 2) for row in ratios}) > 1:
        lowest, *_, highest = sorted(ratios, key=lambda row: row["estimate"])
        easier, harder = sorted([lowest, highest], key=lambda row: row["progress"])
        first, second = (level_text(contest, row["target"]) for row in (easier, harder))
        sentences.append(
            f"The ratio of costs depends on the target: evolution spends "
            f"{number(easier['estimate'], 2)} times as many {contest.info.unit.many} as gradients "
            f"to reach {first}, and {number(harder['estimate'], 2)} times to reach {second}."
        )
    return sentences
