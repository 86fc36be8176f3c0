"""Comparisons and studies from Python."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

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

if TYPE_CHECKING:
    from evoann import keywords

log = logging.getLogger(__name__)


@documented(Design, Stopping, *PROBLEM_SETTINGS)
def compare(
    data: Any,
    *,
    learners: Sequence[Any] | None = None,
    name: str = "",
    seed: int = 0,
    sweep: Mapping[str, Any] | None = None,
    space: Mapping[str, Any] | None = None,
    n_jobs: int | None = -1,
    out: Location | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    pdf: bool = False,
    **settings: Unpack["keywords.Compare"],
) -> Results:
    """Run several learners on the same problem, and say whether evolution or gradients did better.

    Every learner gets the same repeats, the same splits and the same budget. Each kind of problem
    takes some of the settings below. A setting that none of the given problems uses is refused.

    Parameters
    ----------
    data : object or list of objects
        A table (a DataFrame, a file, a built-in name such as "wine", or a pair ``(X, y)``), a
        control task (a name such as "CartPole-v1", or a function that makes an environment), a
        `Function`, a `TorchProblem`, or a `Problem` of your own.
    learners : list, optional
        Names such as "ga" and "adam", or instances from `evoann.learners`. On a table they may
        include references, which are shown for scale: "linear", "forest", "som", "hebb",
        "perceptron", or any scikit-learn estimator. By default, several learners of each family
        that suit the problem.
    name : str, optional
        The title of the report. The default is the name of the data.
    seed : int, default 0
        Decides the splits and the seeds of all repeats.
    sweep : dict of lists, optional
        Settings to vary, with a result for each value: ``{"activation": ["tanh", "relu"]}``, or a
        learner's own, as in ``{"ga.population": [50, 200]}``.
    space : dict of lists, optional
        Values that each trial chooses among by their validation loss: of "hidden" or, together
        with `tune`, of a learner's own settings.
    n_jobs : int, default -1
        How many trials run at once. -1 uses all cores. It does not change the results.
    out : str or path, optional
        A folder for the results and the report. Each trial is stored there as it ends, so an
        interrupted comparison goes on where it stopped. Without it, nothing is written.
    scheduler : str, optional
        The address of a Dask scheduler whose workers run the trials.
    progress : bool, default True
        Whether to show progress.
    pdf : bool, default False
        Whether to write each figure as a PDF file too.

    Returns
    -------
    Results
        The answer, tables, plots and models.

    Examples
    --------
    >>> import evoann
    >>> results = evoann.compare("iris", learners=["es", "adam"], budget=200, repeats=3, n_jobs=1)
    >>> results.summary()["learner"].tolist()
    ['es', 'adam']
    """
    check_names(settings, ["n_jobs", "out", *STUDY_KEYS])
    study = {"data": data, "learners": learners, "name": name, "seed": seed}
    study |= {"sweep": sweep or {}, "space": space or {}, **settings}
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
    """Run a study: a comparison that is written down in a TOML file.

    Parameters
    ----------
    study : str, path or dict
        The study file, or a dict with its keys. They are the arguments of `compare`.
    n_jobs : int, default -1
        How many trials run at once. -1 uses all cores.
    out : str, path or True, optional
        A folder for the results and the report. Trials already stored there are not run again.
        True stands for runs/results/NAME, as in the command. Without it, nothing is written.
    scheduler : str, optional
        The address of a Dask scheduler whose workers run the trials.
    plugins : list of paths, default ()
        Python files to run first, which register learners or operators.
    shard : str, optional
        Run only a part of the trials: "3/8" is the third of eight. `report` merges the parts.
    progress : bool, default True
        Whether to show progress.
    pdf : bool, default False
        Whether to write each figure as a PDF file too.
    dry_run : bool, default False
        Check the study and estimate its time, without running it or writing anything.
    command : str, default ""
        The command that the report gives for reproducing the study.

    Returns
    -------
    Results
        With `dry_run`, an estimate instead, with the numbers of `trials` and of `seconds`.

    Examples
    --------
    >>> import evoann
    >>> study = {"data": "iris", "learners": ["es", "adam"], "budget": 100, "repeats": 2}
    >>> len(evoann.run(study, n_jobs=1).trials)
    4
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
    """Write a study's tables, figures and page again from its stored trials. This trains nothing.

    Parameters
    ----------
    *folders : str or path
        The folder that `compare` or `run` wrote. The study may be unfinished. Several folders are
        the shards of one study.
    out : str or path, optional
        The folder to merge shards in. By default the report is written beside its trials.
    pdf : bool, default False
        Whether to write each figure as a PDF file too.

    Returns
    -------
    Results

    Examples
    --------
    >>> import evoann
    >>> study = {"data": "iris", "learners": ["adam"], "budget": 50, "repeats": 2}
    >>> for part in "12":
    ...     _ = evoann.run(study, shard=f"{part}/2", out=f"part-{part}", n_jobs=1)
    >>> len(evoann.report("part-1", "part-2", out="whole").trials)
    2
    """
    if not folders or (len(folders) > 1 and out is None):
        raise InputError(
            "Name one folder of results. To merge several shards, name them all, and give the "
            "merged folder with --out."
        )
    if out is None:
        results = Results(folders[0])
        write_report(results._report, Path(folders[0]), pdf=pdf)
        return results
    Results(Store.merged([Store(Path(folder)) for folder in folders])).write(out, pdf=pdf)
    return Results(out)


def _default_folder(plan: Plan) -> Path:
    """The first of NAME, NAME-2, ... that does not hold results for different data."""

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
