"""Comparisons and studies from Python."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from evoann.comparison.folder import REPORT_FILES, prepare_to_draw, write_report
from evoann.comparison.results import Location, Results
from evoann.compute.workers import check_jobs
from evoann.docstrings import documented
from evoann.errors import InputError
from evoann.learners.plugins import load_plugins
from evoann.settings import check_names
from evoann.storage.folders import check_folder, default_folders, holding
from evoann.study.kinds import PROBLEM_SETTINGS
from evoann.study.plan import Plan, make_plan
from evoann.study.runner import estimate, run_plan
from evoann.study.specification import STUDY_KEYS, Design, parse_study, read_study
from evoann.study.store import FILE_NAME, Store
from evoann.training.stopping import Stopping

log = logging.getLogger(__name__)


@documented(Design, Stopping, *PROBLEM_SETTINGS)
def compare(
    data: Any,
    *,
    learners: Sequence[Any] | None = None,
    n_jobs: int | None = -1,
    out: Location | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    pdf: bool = False,
    **settings: Any,
) -> Results:
    """Run each learner on the same repeats of a problem.

    `data` is a DataFrame, a file, a built-in name or a `Problem`, or a list of them. `learners`
    are names or instances. `settings` are the keys of a study file, such as `target`, `hidden`,
    `budget`, `repeats`, `seed`, `tune` and `sweep={"ga.population": [50, 200]}`.

    With `out`, each trial is committed to that folder as it ends, only missing ones are run, and
    the report is written there. Without it, nothing is written. `pdf` adds the figures as PDFs.
    """
    check_names(settings, ["n_jobs", "out", *STUDY_KEYS])
    study = {"data": data, "learners": learners, **settings}
    return run(study, n_jobs=n_jobs, out=out, scheduler=scheduler, progress=progress, pdf=pdf)


def run(
    study: Location | Mapping[str, Any],
    *,
    n_jobs: int | None = -1,
    out: Location | bool | None = None,
    scheduler: str | None = None,
    plugins: Iterable[Location] = (),
    shard: str | None = None,
    progress: bool = True,
    pdf: bool = False,
    dry_run: bool = False,
    command: str = "",
) -> Any:
    """Run a study file, or a dict with its keys, and return its `Results`.

    `out=True` is the command's default folder. `scheduler` is the address of a Dask scheduler.
    `plugins` are Python files that register learners and operators. `shard="3/8"` runs the third
    of eight parts, for `report` to merge. `dry_run` returns an `Estimate`, and writes nothing.
    `command` is what the page shows to reproduce the study.
    """
    check_jobs(n_jobs)
    load_plugins(plugins)
    plan = make_plan(parse_study(study) if isinstance(study, Mapping) else read_study(Path(study)))
    plan = plan.shard(shard) if shard else plan
    folder = _default_folder(plan) if out is True else Path(out) if out else None
    if dry_run:
        begun = folder is not None and (folder / FILE_NAME).is_file()
        return estimate(plan, Store(folder).finished_keys() if begun else set(), n_jobs)
    if folder:
        check_folder(folder, (FILE_NAME, *REPORT_FILES), plan.files)
    with holding(folder) if folder else nullcontext():
        store = Store(folder, create=True)
        run_plan(
            plan,
            store,
            jobs=n_jobs,
            scheduler=scheduler,
            progress=progress,
            command=command,
            meanwhile=prepare_to_draw if folder and not shard else None,
        )
        results = Results(store)
        if folder:
            write_report(results._report, folder, tables_only=bool(shard), pdf=pdf)
    errors = results.trials["error"][results.trials["status"] == "failed"]
    if len(errors):
        log.warning("%d of %d trials failed: %s", len(errors), len(results.trials), errors.iloc[0])
    return results


def report(*folders: Location, out: Location | None = None, pdf: bool = False) -> Results:
    """Write a study's report again from its store. Several folders are shards, merged in `out`."""
    if not folders or (len(folders) > 1 and out is None):
        raise InputError(
            "Name one folder of results, or several shards and --out to merge them in."
        )
    if out is None:
        results = Results(folders[0])
        write_report(results._report, Path(folders[0]), pdf=pdf)
        return results
    Results(Store.merged([Store(Path(folder)) for folder in folders])).write(out, pdf=pdf)
    return Results(out)


def _default_folder(plan: Plan) -> Path:
    """The first of NAME, NAME-2, ... that holds no results of other data."""

    def is_free(folder: Path) -> bool:
        if not (folder / FILE_NAME).is_file():
            return not (folder.is_file() or (folder / "report.html").exists())
        earlier, now = Store(folder).description().get("datasets", {}), plan.description["datasets"]
        return all(
            x["fingerprint"] == now[name]["fingerprint"]
            for name, x in earlier.items()
            if name in now
        )

    return next(filter(is_free, default_folders(plan.name)))
