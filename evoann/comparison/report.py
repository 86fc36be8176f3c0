"""Everything that is said about a study in words and tables, worked out once."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from evoann.comparison.contests import Contest, find_contests
from evoann.comparison.measures import QUESTIONS, Measure, measure
from evoann.comparison.statistics import Ranking
from evoann.comparison.summary import cautions, summary_table
from evoann.comparison.tables import readable
from evoann.comparison.verdicts import (
    NO_DIFFERENCE,
    Verdict,
    budget_and_tuning,
    contest_verdict,
    overall_verdicts,
)
from evoann.plotting.text import MISSING, counted, listed
from evoann.study.record import StudyRecord

_SCHEMES = {
    "hold-out": "repeated hold-out",
    "k-fold": "cross-validation",
    "given": "the given split",
    "training": "a truth table, so all scores are training scores",
    "time": "split in time order",
}
_OVERVIEW = {"score": "Best score", "passes": "At equal passes", "seconds": "At equal time"}


@dataclass(frozen=True, eq=False)
class Section:
    contest: Contest

    @cached_property
    def measures(self) -> list[Measure]:
        """In the order of QUESTIONS."""
        return [measure(self.contest, question) for question in QUESTIONS]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return [contest_verdict(one) for one in self.measures if not one.values.empty]

    @property
    def table(self) -> pd.DataFrame:
        return readable(summary_table([self.contest]))

    @property
    def cautions(self) -> list[str]:
        return cautions(self.contest)

    @property
    def description(self) -> str:
        info, genes = self.contest.info, self.contest.traced["n_genes"].max()
        kind = counted(len(info.classes), "class", "classes") if info.classes else "regression"
        parts = [counted(info.rows, "row"), f"target {listed(info.targets, 3)} ({kind})"]
        if genes > 0 and not self.contest.conditions:
            parts.append(f"a network of {counted(genes, 'weight')}")
        return f"{', '.join(parts)}; {_SCHEMES[info.scheme]}."


class Report:
    def __init__(self, record: StudyRecord) -> None:
        self.record = record
        self.parts = [Section(contest) for contest in find_contests(record)]

    @property
    def measures(self) -> list[Measure]:
        return [one for part in self.parts for one in part.measures]

    @cached_property
    def overall(self) -> list[tuple[Verdict, Ranking]]:
        return overall_verdicts(self.measures)

    @property
    def main_verdicts(self) -> list[Verdict]:
        """Those over all data sets; or of a single one, those under its last condition."""
        if len(self.record.datasets) == 1 and self.parts:
            return self.parts[-1].verdicts
        return [verdict for verdict, _ in self.overall]

    @property
    def main_condition(self) -> str:
        """What limits `main_verdicts`, if anything does."""
        last = self.parts[-1].contest if len(self.record.datasets) == 1 and self.parts else None
        return f"Verdicts under {last.setting}" if last and last.conditions else ""

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_table([part.contest for part in self.parts])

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
    def scores(self) -> pd.DataFrame:
        """Each learner's mean score, with a row for each contest."""
        scores = [part.measures[0] for part in self.parts]
        rows = [
            [*self._place(one.contest).values(), one.scale.name]
            + [one.scale.text(value) for value in one.centres.reindex(self.record.learners)]
            for one in scores
        ]
        headings = [*self._place(self.parts[0].contest), "Score", *self.record.learners]
        return pd.DataFrame(rows, columns=headings)

    @property
    def overview(self) -> pd.DataFrame:
        """A row for each contest, naming the learners that no other is clearly ahead of."""
        rows = [
            self._place(part.contest)
            | dict.fromkeys(_OVERVIEW.values(), MISSING)
            | {_OVERVIEW[verdict.question]: _briefly(verdict, part) for verdict in part.verdicts}
            for part in self.parts
        ]
        return pd.DataFrame(rows)

    @property
    def overview_key(self) -> str:
        return (
            "One name is a clear winner; several are leaders that cannot be told apart. "
            "The last two columns judge the training error. "
            + budget_and_tuning([part.contest for part in self.parts])
        )

    def _place(self, contest: Contest) -> dict[str, str]:
        several = len(self.record.datasets) > 1
        return {"Data set": contest.title} if several else {"Condition": contest.setting}


def _briefly(verdict: Verdict, part: Section) -> str:
    if verdict.headline == NO_DIFFERENCE:
        return "none clearly"
    if verdict.winner or verdict.headline.startswith(f"{NO_DIFFERENCE} "):
        labels = list(part.measures[QUESTIONS.index(verdict.question)].values)
        return _name_leaders(verdict.leaders, labels[len(verdict.leaders) :])
    return (
        verdict.headline if verdict.headline.endswith("not clearly") else verdict.headline.lower()
    )


def _name_leaders(leaders: list[str], rest: list[str]) -> str:
    best, *others = leaders
    if len(leaders) > 3 and len(rest) == 1:
        return f"all but {rest[0]}"
    names = listed(leaders, 3)
    return f"{best} and {len(others)} more" if others and len(names) > 30 else names
