"""What a study found, as tables, verdicts, plots and models."""

import io
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from evoann.comparison.answers import answer_table
from evoann.comparison.folder import REPORT_FILES, write_report
from evoann.comparison.measures import difference_table
from evoann.comparison.plots.methods import Plots
from evoann.comparison.report import Report
from evoann.comparison.summary import summary_table
from evoann.comparison.tables import combined, to_latex, to_markdown
from evoann.comparison.targets import target_table
from evoann.comparison.verdicts import Verdict
from evoann.errors import InputError
from evoann.storage.folders import check_file, check_folder, holding
from evoann.storage.loading import load
from evoann.storage.writing import atomic_path
from evoann.study.record import choose_trial, read_record
from evoann.study.store import FILE_NAME, Store

Location = str | os.PathLike[str]


class Results(Plots):
    """What a study found. `Results(folder)` opens the study that was last run in a folder.

    Every plot takes `ax`, and picks its trials with `dataset` and `where={"hidden": 16}`.
    """

    def __init__(self, source: Location | Store) -> None:
        self._store = source if isinstance(source, Store) else Store(Path(source))
        self.folder = self._store.folder
        super().__init__(read_record(self._store))
        self._plan = self._store.read_plan()

    @property
    def trials(self) -> pd.DataFrame:
        """One row a trial, as in trials.csv."""
        return self.record.trials

    @property
    def curves(self) -> pd.DataFrame:
        """Each trial's errors at the costs that all learners share, as in curves.csv."""
        return self.record.curves

    @cached_property
    def _report(self) -> Report:
        return Report(self.record)

    def answers(self) -> pd.DataFrame:
        """Which family scores better and spends less, with 95% intervals, as in answers.csv."""
        return answer_table(self._report.answers)

    def summary(self) -> pd.DataFrame:
        """One row for each learner on each data set."""
        return summary_table(self._report.contests)

    def verdicts(self) -> list[Verdict]:
        """Which learners are ahead: over all data sets, then on each. Each prints as prose."""
        report = self._report
        return [one for one, _ in report.overall] + [
            x for part in report.parts for x in part.verdicts
        ]

    def differences(self) -> pd.DataFrame:
        """Every pair of learners: the lead, its interval and its corrected p-value."""
        return difference_table(self._report.measures)

    def cost_to_target(self, target: float | None = None) -> pd.DataFrame:
        """How often, and at what cost, each learner reached the shared target or a given loss."""
        return target_table(self._report.contests, target)

    def to_markdown(self) -> str:
        return to_markdown(self._report.contests)

    def to_latex(self) -> str:
        return to_latex(self._report.contests)

    def show(self) -> None:
        """Print what the commands print."""
        from evoann.comparison.printing import print_report

        print_report(self._report)

    def trial(self, learner: str | None = None, **where: object) -> pd.Series:
        """The best-validated trial with these values: `trial("es", repeat=3)`, `trial(key=...)`."""
        return choose_trial(self.trials, where | ({"learner": learner} if learner else {}))

    def model(self, learner: str | None = None, **where: object) -> Any:
        """That trial's model, as a fitted estimator."""
        return load(io.BytesIO(self._model_file(self.trial(learner, **where))))

    def save_model(self, path: Location, /, **where: object) -> pd.Series:
        """Write that trial's model file. Returns the trial."""
        check_file(Path(path), "model")
        content = self._model_file(trial := choose_trial(self.trials, where))
        with atomic_path(path) as draft:
            draft.write_bytes(content)
        return trial

    def predictions(self, learner: str | None = None, **where: object) -> pd.DataFrame:
        """That trial's test rows, with the truth and the prediction."""
        return self.record.predictions(self.trial(learner, **where)["key"])

    def write(self, folder: Location) -> list[Path]:
        """Write the store, tables, curves and page, as `out` would have. Returns their paths."""
        folder = Path(folder)
        check_folder(folder, (FILE_NAME, *REPORT_FILES))
        with holding(folder):
            store = Store(folder, create=True)
            store.copy_trials(self._store, self.trials["key"])
            store.begin(*self._plan)
            return [folder / FILE_NAME, *write_report(self._report, folder)]

    def _model_file(self, trial: pd.Series) -> bytes:
        if content := self.record.model_file(trial["key"]):
            return content
        reason = "it is a baseline, or its problem has none"
        raise InputError(f"{trial['learner']} leaves no model: {reason}.")

    def __repr__(self) -> str:
        report = self._report
        parts = [" ".join(report.answer), combined(report.contests).to_string(index=False)]
        return "\n\n".join(
            filter(None, [*parts, *map(str, report.main_verdicts), *report.cautions])
        )

    def _repr_html_(self) -> str:
        from evoann.comparison.page import notebook_html

        return notebook_html(self._report)
