"""Everything that is said about a study in words and tables, worked out once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evoann.comparison.answers import Answer, basis, contest_answers, in_words, overall_answers
from evoann.comparison.contests import Contest, find_contests
from evoann.comparison.measures import QUESTIONS, Measure, Ranking, measure
from evoann.comparison.summary import cautions
from evoann.comparison.tables import readable
from evoann.comparison.verdicts import Verdict, contest_verdict, lead_text, overall_verdicts
from evoann.plotting.text import counted, listed, number
from evoann.study.record import StudyRecord

_SCHEMES = {
    "hold-out": "; repeated hold-out",
    "k-fold": "; cross-validation",
    "given": "; the given split",
    "training": "; a truth table, so all scores are training scores",
    "time": "; split in time order",
}
_HEADINGS = {"score": "Score", "cost": "Cost", "seconds": "Seconds"}
OVERVIEW_KEY = (
    "Which family is better, with evolution's lead in score, and what it spends to reach a shared "
    "target over what gradients spend. Ranges are 95% intervals."
)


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
        return contest_answers(self.contest)

    @property
    def answer(self) -> list[str]:
        return in_words(self.answers, [self.contest])

    @property
    def basis(self) -> str:
        return basis(self.contest) if len(self.answers) > 1 else ""

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return [contest_verdict(one) for one in self.measures if not one.values.empty]

    @property
    def table(self) -> pd.DataFrame:
        return readable(self.contest)

    @property
    def cautions(self) -> list[str]:
        return cautions(self.contest)

    @property
    def description(self) -> str:
        info, genes = self.contest.info, self.contest.traced["n_genes"]
        is_one_network = info.task and genes.nunique() == 1 and not self.contest.conditions
        network = f", a network of {counted(genes.max(), 'weight')}" if is_one_network else ""
        return f"{info.summary}{network}{_SCHEMES.get(info.scheme, '')}."


class Report:
    def __init__(self, record: StudyRecord) -> None:
        self.record, self.contests = record, find_contests(record)
        self.parts = [Section(contest) for contest in self.contests]
        is_one_problem = len(record.datasets) == 1 and self.parts
        self.main = self.parts[-1] if is_one_problem else None
        """The section that leads the report: a single problem's, under its last condition."""

    @property
    def measures(self) -> list[Measure]:
        return [one for part in self.parts for one in part.measures]

    @cached_property
    def overall_answers(self) -> list[Answer]:
        return overall_answers(self.contests)

    @property
    def answers(self) -> list[Answer]:
        return [*(one for part in self.parts for one in part.answers), *self.overall_answers]

    @property
    def answer(self) -> list[str]:
        """The sentences that open the report. There are none without both families."""
        if not self.main:
            return in_words(self.overall_answers, self.contests)
        sentences, setting = self.main.answer, self.main.contest.setting
        return [f"With {setting}:", *sentences] if sentences and setting else sentences

    @cached_property
    def overall(self) -> list[tuple[Verdict, Ranking]]:
        return overall_verdicts(self.measures)

    @property
    def main_verdicts(self) -> list[Verdict]:
        return self.main.verdicts if self.main else [verdict for verdict, _ in self.overall]

    @property
    def main_condition(self) -> str:
        """What limits `main_verdicts`, if anything does."""
        setting = self.main and self.main.contest.setting
        return f"Single learners, with {setting}" if setting else "Single learners"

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
        """The study's name, or its data sets if it is only named after them."""
        names = list(self.record.datasets)
        is_unnamed = len(names) > 1 and self.record.name.startswith(f"{names[0]}+")
        return listed(names) if is_unnamed else self.record.name

    @property
    def overview(self) -> pd.DataFrame:
        """A row of answers for each contest that has both families."""
        rows = [
            ({"Condition": part.contest.setting} if self.main else {"Data set": part.contest.title})
            | {_HEADINGS[one.question]: _briefly(one, part.contest) for one in part.answers}
            for part in self.parts
            if part.answers
        ]
        return pd.DataFrame(rows, dtype=object).fillna("")


def _briefly(answer: Answer, contest: Contest) -> str:
    scale, sizes = contest.info.score, answer[-3:]
    if answer.question == "score":
        estimate, low, high = (lead_text(scale, size) for size in sizes)
        estimate += " points" * (scale.form == "share")
    else:
        estimate, low, high = (number(size, 2) for size in sizes)
        estimate += "\N{MULTIPLICATION SIGN}"
    return f"{answer.outcome}: {estimate}" + ("" if np.isnan(answer.low) else f" ({low} to {high})")
