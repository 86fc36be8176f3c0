"""Comparisons and studies from Python, and their results."""

import io
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pandas as pd

from evoann.comparison.measures import differences
from evoann.comparison.report import Report
from evoann.comparison.summary import summarise
from evoann.comparison.tables import readable, to_latex, to_markdown
from evoann.comparison.targets import cost_to_target
from evoann.comparison.verdicts import Verdict, verdicts
from evoann.compute.threads import thread_count
from evoann.errors import InputError
from evoann.storage.writing import refuse_overwrite
from evoann.study.choosing import choose_trial, stored_model
from evoann.study.design import DEFAULT_LEARNERS
from evoann.study.estimate import Estimate, estimate
from evoann.study.locking import LOCK_NAME, holding
from evoann.study.plan import Plan, make_plan
from evoann.study.plugins import load_plugin
from evoann.study.record import StudyRecord, read_record
from evoann.study.runner import run_plan
from evoann.study.specification import STUDY_KEYS, check_names, parse_study, read_study
from evoann.study.store import FILE_NAME, Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]


class Results:
    """What a study found. `Results(folder)` opens the study that was last run in a folder.

    Every plot takes `ax`, and picks its trials with `dataset` and `where={"hidden": 16}`.
    """

    def __init__(self, source: Location | Store) -> None:
        self._store = source if isinstance(source, Store) else Store(Path(source))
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

    def summary(self) -> pd.DataFrame:
        """One row for each learner on each data set."""
        return summarise(self.record)

    def verdicts(self) -> list[Verdict]:
        """Who won on held-out rows, at equal passes and in equal time. Each prints as prose."""
        return verdicts(self.record)

    def differences(self) -> pd.DataFrame:
        """Every pair of learners: the lead, its interval and its corrected p-value."""
        return differences(self.record)

    def cost_to_target(self, target: float | None = None) -> pd.DataFrame:
        """How often, and after how many passes, each learner reached a training MSE."""
        return cost_to_target(self.record, target)

    def to_markdown(self) -> str:
        return to_markdown(self.summary())

    def to_latex(self) -> str:
        return to_latex(self.summary())

    def trial(self, learner: str | None = None, **where: object) -> pd.Series:
        """The best-validated trial with these values: `trial("es", repeat=3)`, `trial(key=...)`."""
        return choose_trial(self.trials, where | ({"learner": learner} if learner else {}))

    def model(self, learner: str | None = None, **where: object) -> Any:
        """That trial's model, as a fitted estimator."""
        from evoann.storage.loading import load

        return load(io.BytesIO(stored_model(self._store, self.trial(learner, **where))))

    def predictions(self, learner: str | None = None, **where: object) -> pd.DataFrame:
        """That trial's test rows, with the truth and the prediction."""
        return self.record.predictions(self.trial(learner, **where)["key"])

    def write(self, folder: Location) -> list[Path]:
        """Write the store, tables, curves and page, as `out` would have. Returns their paths."""
        folder = Path(folder)
        with _claiming(folder, []):
            store = Store(folder, create=True)
            store.copy_trials(self._store, self.trials["key"])
            store.begin(*self._plan)
            return [folder / FILE_NAME, *_write_report(self.record, folder)]

    def plot_curves(self, **options: Any) -> "Figure":
        """Training and validation error against passes and seconds."""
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
        """The share of trials that have reached a `target` error, against passes."""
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
        """Mean ranks over the data sets, as a critical-difference diagram."""
        return self._plot("ranks:plot_ranks", options)

    def _plot(self, name: str, options: dict[str, Any]) -> "Figure":
        return resolve_name(f"evoann.comparison.plots.{name}")(self.record, **options)

    def __repr__(self) -> str:
        report = Report(self.record)
        table = readable(report.summary).to_string(index=False)
        return "\n\n".join([table, *map(str, report.main_verdicts), *report.cautions])

    def _repr_html_(self) -> str:
        from evoann.comparison.page import notebook_html

        return notebook_html(self.record)


def compare(
    data: Any,
    *,
    learners: Sequence[Any] = DEFAULT_LEARNERS,
    n_jobs: int | None = -1,
    out: Location | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Train one network with each learner, on the same repeated splits.

    `data` is a DataFrame, a file or a built-in name, or a list of them. `learners` are names or
    instances. `settings` are the keys of a study file, such as `target`, `hidden`, `budget`,
    `repeats`, `seed`, `tune` and `sweep={"ga.population": [50, 200]}`.

    With `out`, each trial is committed to that folder as it ends, only missing ones are run, and
    the report is written there. Without it, nothing is written.
    """
    check_names(settings, ["n_jobs", "out", *STUDY_KEYS])
    study = {"data": data, "learners": learners, **settings}
    return run(study, n_jobs=n_jobs, out=out, scheduler=scheduler, progress=progress)


def run(
    study: Location | Mapping[str, Any],
    *,
    n_jobs: int | None = -1,
    out: Location | None = None,
    scheduler: str | None = None,
    plugins: Iterable[Location] = (),
    progress: bool = True,
    dry_run: bool = False,
) -> Any:
    """Run a study file, or a dict with its keys, and return its `Results`.

    `scheduler` is the address of a Dask scheduler. `plugins` are Python files that register
    learners and operators. `dry_run` returns an `Estimate` instead, and writes nothing.
    """
    plan = plan_study(study, plugins)
    folder = None if out is None else Path(out)
    if dry_run:
        return estimate_plan(plan, folder, n_jobs)
    results = conduct(plan, folder, n_jobs, scheduler=scheduler, progress=progress)
    errors = results.trials["error"][results.trials["status"] == "failed"]
    if len(errors):
        log.warning("%d of %d trials failed: %s", len(errors), len(results.trials), errors.iloc[0])
    return results


def plan_study(study: Location | Mapping[str, Any], plugins: Iterable[Location] = ()) -> Plan:
    for plugin in [plugins] if isinstance(plugins, str | os.PathLike) else plugins:
        load_plugin(Path(plugin))
    return make_plan(parse_study(study) if isinstance(study, Mapping) else read_study(Path(study)))


def estimate_plan(plan: Plan, folder: Path | None, n_jobs: int | None) -> Estimate:
    begun = folder is not None and (folder / FILE_NAME).is_file()
    return estimate(plan, Store(folder).finished_keys() if begun else set(), thread_count(n_jobs))


def conduct(plan: Plan, folder: Path | None, n_jobs: int | None, **running: Any) -> Results:
    """Complete `plan` in `folder`, or in memory. `running` are the options of `run_plan`."""
    jobs = thread_count(n_jobs)
    with _claiming(folder, plan.files) if folder else nullcontext():
        store = Store(folder, create=True)
        run_plan(plan, store, jobs=jobs, **running)
        results = Results(store)
        if folder:
            _write_report(results.record, folder)
    return results


def _claiming(folder: Path, inputs: list[Path]) -> AbstractContextManager[None]:
    """Hold `folder`, unless a report would overwrite files there that no study wrote."""
    from evoann.comparison.folder import REPORT_FILES

    outputs = [folder / name for name in REPORT_FILES]
    refuse_overwrite(outputs, inputs)
    if not any((folder / name).exists() for name in (FILE_NAME, LOCK_NAME)):
        for path in filter(Path.exists, outputs):
            raise InputError(f"The report would overwrite {path}. Choose another folder.")
    return holding(folder)


def _write_report(record: StudyRecord, folder: Path) -> list[Path]:
    from evoann.comparison.folder import write_report  # which imports matplotlib

    return write_report(record, folder)
