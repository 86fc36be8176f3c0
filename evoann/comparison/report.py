"""What a report says about a study, in words and tables. The terminal and the page both show it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evoann.comparison import answers as answering
from evoann.comparison.answers import Answer
from evoann.comparison.contests import FAMILY_NAMES, Contest, find_contests
from evoann.comparison.measures import QUESTIONS, Measure, factor, measure
from evoann.comparison.pooling import NORMALISATION, pooled_table
from evoann.comparison.statistics import fewest_problems
from evoann.comparison.summary import cautions
from evoann.comparison.tables import family_table, learner_table
from evoann.comparison.verdicts import Ranking, Verdict, contest_verdict, overall_verdicts
from evoann.plotting.text import counted, listed, number
from evoann.study.record import StudyRecord
from evoann.training.description import Scale

OVERVIEW_KEY = (
    "Each cell names the better family and gives an estimate with its 95% interval. Score: "
    "evolution's lead, which is negative if it is behind. Cost and Seconds: what evolution spends "
    "to reach the target, divided by what gradients spend. If one family never reached it, only a "
    "bound is known."
)
POOLED_KEY = (
    "IQM: the interquartile mean, which is the mean of the middle half of the normalised returns "
    f"of all runs on all tasks. {NORMALISATION} The 95% interval is a bootstrap of the runs within "
    "each task, so it describes these tasks and no others."
)
_LIMITS = {"seconds": "time", "steps": "steps"}


@dataclass(frozen=True, eq=False)
class Section:
    """What is said about one contest."""

    contest: Contest

    @cached_property
    def measures(self) -> list[Measure]:
        """In the order of QUESTIONS."""
        return [measure(self.contest, question) for question in QUESTIONS]

    @cached_property
    def answers(self) -> list[Answer]:
        return answering.contest_answers(self.contest)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return [contest_verdict(one) for one in self.measures if not one.values.empty]

    @cached_property
    def answer(self) -> list[str]:
        """The sentences that open it. Without both families, they compare single learners."""
        sentences = answering.contest_sentences(self.contest, self.answers)
        if not self.answers and self.contest.trained["learner"].nunique() > 1:
            sentences += [f"{verdict.topic}: {verdict.headline}." for verdict in self.verdicts[:2]]
        return sentences

    @cached_property
    def basis(self) -> list[str]:
        """The terms on which the answer holds: repeats, budget, tuning, networks and target."""
        contest = self.contest
        if contest.trained.empty:
            return []
        sentences = [_terms(contest), contest.info.tested_on, _networks(contest)]
        if contest.trained["learner"].nunique() > 1 and not answering.scores_are_broken(contest):
            sentences += answering.target_sentences(contest)
        if any(not np.isnan(one.low) for one in self.answers):
            sentences.append("Ranges in brackets are 95% intervals.")
        return [text for text in sentences if text]

    @cached_property
    def families(self) -> pd.DataFrame:
        return family_table(self.contest)

    @property
    def learners(self) -> pd.DataFrame:
        return learner_table(self.contest)

    @cached_property
    def cautions(self) -> list[str]:
        return cautions(self.contest)

    @property
    def description(self) -> str:
        info = self.contest.info
        return "; ".join(text for text in (info.summary, info.repeats.summary) if text) + "."


class Report:
    def __init__(self, record: StudyRecord) -> None:
        self.record, self.contests = record, find_contests(record)
        self.parts = [Section(contest) for contest in self.contests]

    @property
    def measures(self) -> list[Measure]:
        return [one for part in self.parts for one in part.measures]

    @cached_property
    def overall_answers(self) -> list[Answer]:
        return answering.overall_answers(self.contests)

    @property
    def answers(self) -> list[Answer]:
        return [*(one for part in self.parts for one in part.answers), *self.overall_answers]

    @cached_property
    def answer(self) -> list[str]:
        """The sentences that open the report. Those of several contests cover every one."""
        if len(self.parts) == 1:
            return self.parts[0].answer
        general = answering.overall_sentences(self.overall_answers, self.contests)
        if len(self.record.datasets) >= fewest_problems():
            general = general or [f"{x.topic}: {x.headline}." for x, _ in self.rankings[:2]]
            return [*general, *self._pooled_sentences(), *self._unsolved_sentences()]
        placed = [(part.contest, answer) for part in self.parts for answer in part.answers]
        tally = answering.tally_sentences(placed, self._where)
        return [*self._unsolved_sentences(), *tally, *self._pooled_sentences(), *general]

    def _where(self, contests: list[Contest]) -> str:
        """For example "on iris and wine", "with hidden = 4" or "under 3 of the 6 conditions"."""
        count, total, swept = len(contests), len(self.contests), len(self.contests[0].conditions)
        if count == total > 2 or swept > 1:
            share = f"all {total}" if count == total else f"{count} of the {total}"
            return f"under {share} conditions" if swept else f"on {share} problems"
        if len(self.record.datasets) == 1:
            return f"with {listed([x.setting for x in contests], most=6)}"
        names = [f"{x.dataset} ({x.setting})" if swept else x.dataset for x in contests]
        return f"on {listed(names, most=6)}"

    def _unsolved_sentences(self) -> list[str]:
        solvable = [one for one in self.contests if one.info.is_solvable and len(one.trained)]
        unsolved = [one for one in solvable if not one.races_to_solve]
        return [f"No trial found a solution {self._where(unsolved)}."] if unsolved else []

    def _pooled_sentences(self) -> list[str]:
        families = self.pooled[self.pooled["side"] == "family"]
        if families.empty or not families["name"].is_unique:  # The table has each swept value.
            return []
        means = [
            f"{_with_interval(row.iqm, row.low, row.high)} for {FAMILY_NAMES[row.name].lower()}"
            for row in families.itertuples()
        ]
        return [
            f"Over {families['tasks'].max()} tasks, the interquartile mean of the normalised "
            f"return is {listed(means)}."
        ]

    @cached_property
    def pooled(self) -> pd.DataFrame:
        return pooled_table(self.contests)

    @property
    def pooled_rows(self) -> pd.DataFrame:
        """`pooled` as people read it."""
        table = self.pooled
        is_family = table["side"] == "family"
        names = table["name"].mask(is_family, table["name"].map(FAMILY_NAMES))
        means = [_with_interval(row.iqm, row.low, row.high) for row in table.itertuples()]
        conditions = table.iloc[:, : table.columns.get_loc("side")]
        return conditions.assign(**{"Family or learner": names, "IQM": means})

    @cached_property
    def rankings(self) -> list[tuple[Verdict, Ranking]]:
        return overall_verdicts(self.measures)

    @property
    def cautions(self) -> list[str]:
        """Those that concern the whole study."""
        missing, failed = self.record.missing, (self.record.trials["status"] == "failed").sum()
        found = []
        if missing:
            found.append(f"Unfinished: {counted(missing, 'trial')} still to run. Run it again.")
        if failed and len(self.parts) > 1:
            found.append(f"{counted(failed, 'trial')} failed; trials.csv gives each one's error.")
        return found

    @property
    def title(self) -> str:
        """The study's name. A study that was named after its data sets lists them instead."""
        names = list(self.record.datasets)
        is_unnamed = len(names) > 1 and self.record.name.startswith(f"{names[0]}+")
        return listed(names) if is_unnamed else self.record.name

    @property
    def overview(self) -> pd.DataFrame:
        """A row of answers for each contest that has both families."""
        rows = []
        for part in (part for part in self.parts if part.answers):
            contest = part.contest
            place = {"Data set": contest.title}
            if len(self.record.datasets) == 1:
                place = {"Condition": contest.setting}
            rows.append(place | {x.question.title(): _briefly(x, contest) for x in part.answers})
        return pd.DataFrame(rows, dtype=object).fillna("")


def lead_text(scale: Scale, lead: float) -> str:
    """A lead, or an end of its interval, without its unit."""
    if scale.form == "ratio":
        return number(factor(lead), 2)
    return f"{100 * lead:z.1f}" if scale.form == "share" else number(round(lead, 12), 2)


def _briefly(answer: Answer, contest: Contest) -> str:
    if np.isnan(answer.estimate):
        return answer.outcome
    if answer.question == "score":
        estimate, low, high = (lead_text(contest.score, size) for size in answer[-3:])
        estimate += {"share": " points", "ratio": " times lower", "plain": ""}[contest.score.form]
    else:
        estimate, low, high = (number(size, 2) for size in answer[-3:])
        if answer.estimate in (0, np.inf) and not np.isnan(answer.low):
            bound = f"at least {low}" if answer.estimate else f"at most {high}"
            return f"{answer.outcome}: {bound}\N{MULTIPLICATION SIGN}"
        estimate += "\N{MULTIPLICATION SIGN}"
    return f"{answer.outcome}: {estimate}" + ("" if np.isnan(answer.low) else f" ({low} to {high})")


def _with_interval(value: float, low: float, high: float) -> str:
    return f"{value:z.2f}" if np.isnan(low) else f"{value:z.2f} ({low:z.2f} to {high:z.2f})"


def _terms(contest: Contest) -> str:
    """The repeats, the budget and the tuning that every learner had."""
    trials, unit = contest.trained, contest.info.unit.many
    repeats = counted(len(measure(contest, "score").values), contest.info.repeats.noun)
    budget = f"no limit on {unit}"
    if budgets := sorted(set(trials["budget"]) - {np.inf}):
        ends = dict.fromkeys(number(end, 1) for end in (budgets[0], budgets[-1]))
        budget = f"a budget of {' to '.join(ends)} {unit}"
    if limits := [name for reason, name in _LIMITS.items() if reason in set(trials["stop_reason"])]:
        budget += f" (cut short by the limit on {listed(limits)})"
    tuning = "was not tuned"
    if contest.record.tuned:
        tuning = f"was tuned over up to {counted(contest.record.tuned, 'candidate')}"
    return f"Each learner ran on {repeats} with {budget}, and {tuning}."


def _networks(contest: Contest) -> str:
    """Which network each learner had, if its trials say."""
    trials = contest.trained
    if "network" not in trials or not any(trials["network"]):
        return ""
    groups: dict[str, list[str]] = {}
    for label, own in contest.by_learner(trials).items():
        groups.setdefault(" or ".join(own["network"].unique()), []).append(label)
    if len(groups) > 1:
        networks = (f"{listed(labels)}: {network}" for network, labels in groups.items())
        return f"The networks differ ({'; '.join(networks)})."
    weights = trials["n_genes"].unique()
    size = f" ({counted(weights[0], 'weight')})" if len(weights) == 1 else ""
    return f"Network: {next(iter(groups))}{size}."
