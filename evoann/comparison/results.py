"""What a study found, as tables, verdicts, plots and models."""

import io
import os
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pandas as pd

from evoann.comparison.answers import answer_table
from evoann.comparison.measures import difference_table
from evoann.comparison.report import Report
from evoann.comparison.summary import summary_table
from evoann.comparison.tables import combined, to_latex, to_markdown
from evoann.comparison.targets import target_table
from evoann.comparison.verdicts import Verdict
from evoann.storage.folders import check_file, check_folder, holding
from evoann.storage.loading import load
from evoann.storage.writing import atomic_path
from evoann.study.choosing import choose_trial, stored_model
from evoann.study.record import read_record
from evoann.study.store import FILE_NAME, Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Location = str | os.PathLike[str]


class Results:
    """What a study found. `Results(folder)` opens the study that was last run in a folder.

    Every plot takes `ax`, and picks its trials with `dataset` and `where={"hidden": 16}`.
    """

    def __init__(self, source: Location | Store) -> None:
        self._store = source if isinstance(source, Store) else Store(Path(source))
        self.folder = self._store.folder
        self.record = read_record(self._store)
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
        return load(io.BytesIO(stored_model(self._store, self.trial(learner, **where))))

    def save_model(self, path: Location, /, **where: object) -> pd.Series:
        """Write that trial's model file. Returns the trial."""
        check_file(Path(path), "model")
        content = stored_model(self._store, trial := choose_trial(self.trials, where))
        with atomic_path(path) as draft:
            draft.write_bytes(content)
        return trial

    def predictions(self, learner: str | None = None, **where: object) -> pd.DataFrame:
        """That trial's test rows, with the truth and the prediction."""
        return self.record.predictions(self.trial(learner, **where)["key"])

    def write(self, folder: Location) -> list[Path]:
        """Write the store, tables, curves and page, as `out` would have. Returns their paths."""
        from evoann.comparison.folder import REPORT_FILES, write_report  # It imports matplotlib.

        folder = Path(folder)
        check_folder(folder, (FILE_NAME, *REPORT_FILES))
        with holding(folder):
            store = Store(folder, create=True)
            store.copy_trials(self._store, self.trials["key"])
            store.begin(*self._plan)
            return [folder / FILE_NAME, *write_report(self._report, folder)]

    def plot_answers(self, **options: Any) -> "Figure":
        """Each problem's answers with their intervals, in one figure."""
        return self._plot("overview:plot_answers", options)

    def plot_learning_curves(self, **options: Any) -> "Figure":
        """Training and validation score against rows, where `train_fraction` was swept."""
        return self._plot("sweeps:plot_learning_curves", options)

    def plot_curves(self, **options: Any) -> "Figure":
        """Training and validation loss or accuracy, against cost, seconds or steps."""
        return self._plot("curves:plot_curves", options)

    def plot_generations(self, **options: Any) -> "Figure":
        """A population's best, mean and worst fitness in each generation."""
        return self._plot("populations:plot_generations", options)

    def plot_diversity(self, **options: Any) -> "Figure":
        """How far apart each population's genomes are."""
        return self._plot("populations:plot_diversity", options)

    def plot_scores(self, **options: Any) -> "Figure":
        """Each repeat's test score."""
        return self._plot("scores:plot_scores", options)

    def plot_differences(self, **options: Any) -> "Figure":
        """The best learner's lead over each other one, with its interval."""
        return self._plot("scores:plot_differences", options)

    def plot_cost_to_target(self, **options: Any) -> "Figure":
        """The share of trials that have reached the target, against cost."""
        return self._plot("targets:plot_cost_to_target", options)

    def plot_sweep(self, **options: Any) -> "Figure":
        """Score or seconds against a swept `setting`; a heat map for two."""
        return self._plot("sweeps:plot_sweep", options)

    def plot_confusion(self, **options: Any) -> "Figure":
        """A `learner`'s test rows by true and predicted class."""
        return self._plot("predictions:plot_confusion", options)

    def plot_residuals(self, **options: Any) -> "Figure":
        """A `learner`'s errors against its predictions."""
        return self._plot("predictions:plot_residuals", options)

    def plot_forecast(self, **options: Any) -> "Figure":
        """Forecasts and the truth over time."""
        return self._plot("predictions:plot_forecast", options)

    def plot_ranks(self, **options: Any) -> "Figure":
        """Mean ranks over the data sets, with bars joining those not clearly apart."""
        return self._plot("ranks:plot_ranks", options)

    def plot_champion(self, **options: Any) -> "Figure":
        """The best network that NEAT grew."""
        return self._plot("growth:plot_champion", options)

    def plot_species(self, **options: Any) -> "Figure":
        """The size of each species of that run, by generation."""
        return self._plot("growth:plot_species", options)

    def plot_sizes(self, **options: Any) -> "Figure":
        """Each trial's loss against its number of links."""
        return self._plot("growth:plot_sizes", options)

    def _plot(self, name: str, options: dict[str, Any]) -> "Figure":
        return resolve_name(f"evoann.comparison.plots.{name}")(self.record, **options)

    def __repr__(self) -> str:
        report = self._report
        parts = [" ".join(report.answer), combined(report.contests).to_string(index=False)]
        return "\n\n".join(
            filter(None, [*parts, *map(str, report.main_verdicts), *report.cautions])
        )

    def _repr_html_(self) -> str:
        from evoann.comparison.page import notebook_html

        return notebook_html(self._report)
