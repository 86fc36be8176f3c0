"""The commands `compare`, `run` and `report`."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import evoann
from evoann.cli.options import MAIN, JobsFlag, JsonFlag, SeedFlag, flags, parse_settings
from evoann.cli.output import print_json, show_note
from evoann.errors import InputError
from evoann.settings import settings
from evoann.study.kinds import setting_panels
from evoann.study.specification import Design
from evoann.training.stopping import Stopping

if TYPE_CHECKING:
    from evoann.comparison.results import Results


@settings
class Running:
    out: Annotated[Path | None, Parameter(group=MAIN)] = None
    """The folder for the results. Trials already stored there are not run again. Default:
    runs/results/NAME."""
    jobs: JobsFlag = -1
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers are to run the trials."""
    plugin: tuple[Path, ...] = ()
    """A Python file that registers your own learners and operators. May be repeated."""
    shard: str | None = None
    """Run only one part of the study: 3/8 is the third of eight. `evoann report` merges them."""
    dry_run: Annotated[bool, Parameter(negative=())] = False
    """Check everything, print the number of trials and an estimated time, and write nothing."""
    pdf: Annotated[bool, Parameter(negative=())] = False
    """Save each figure as a PDF file too."""
    json: JsonFlag = False


_RUNNING = Group("Running", sort_key=1)
_SETTINGS = Group("Sweeps and tuning", sort_key=1.5)
RunningFlags = Annotated[Running | None, Parameter(name="*", group=_RUNNING)]


def run_study(study: Path | Mapping[str, Any], running: Running) -> None:
    from evoann.compute.workers import allowing_forks

    with allowing_forks(not running.plugin):  # A plugin may load any library.
        results = evoann.run(
            study,
            n_jobs=running.jobs,
            out=running.out or True,
            scheduler=running.scheduler,
            plugins=running.plugin,
            shard=running.shard,
            pdf=running.pdf,
            dry_run=running.dry_run,
            command=shlex.join(["evoann", *sys.argv[1:]]),
        )
    if running.dry_run:
        print_json(asdict(results)) if running.json else print(results)
        return
    if running.shard and not running.json:
        show_note(f"Shard {running.shard} is in {results.folder}. `evoann report` merges shards.")
    else:
        show_results(results, running.json)
    if len(results.trials) and (results.trials["status"] == "failed").all():
        sys.exit(1)


def show_results(results: "Results", as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "name": results.record.name,
                "folder": results.folder,
                "missing": results.record.missing,
                "answers": results.answers().to_dict("records"),
                "summary": results.summary().to_dict("records"),
                "verdicts": [asdict(verdict) for verdict in results.verdicts()],
                "trials": results.trials.to_dict("records"),
            }
        )
    else:
        results.show()
    show_note(f"The report is {results.folder / 'report.html'}, beside the tables and the figures.")


@flags(
    {"Design": [Design], "Stopping": [Stopping], **setting_panels()},
    main=["target", "hidden", "budget", "repeats"],
)
def compare(
    *data: Annotated[str, Parameter(group=MAIN)],
    learners: Annotated[tuple[str, ...], Parameter(group=MAIN)] = (),
    sweep: Annotated[tuple[str, ...], Parameter(name="--set", group=_SETTINGS)] = (),
    space: Annotated[tuple[str, ...], Parameter(group=_SETTINGS)] = (),
    seed: Annotated[SeedFlag, Parameter(group=_RUNNING)] = 0,
    running: RunningFlags = None,
    **settings: Any,
) -> None:
    """Train one network with several learners on the same splits, and say which did better.

    Parameters
    ----------
    data
        A file, a built-in table such as iris or xor, or a control task such as CartPole-v1 or any
        other Gymnasium id. Several may be given.
    learners
        The learners to compare, such as ga,es,adam. By default, several of each family that suit
        the problem. Evolution: ga, ga-classic, es, cma, de, neat. Gradients: backprop, adam,
        rprop, lbfgs, ppo, sac. Others: anneal, hill-climb, random, memetic. References, for scale:
        linear, forest, som, hebb, perceptron.
    sweep
        Change a setting, as in ga.population=50. With a list, every value is compared:
        ga.population=50,200, or activation=tanh,relu, or train_fraction=0.25,0.5,1 for a learning
        curve. May be repeated.
    space
        Values that each trial chooses among by their validation loss: hidden=4,16,64, or with
        --tune a learner's own setting, such as ga.population=20,50,200.
    """
    if not data:
        raise InputError("Name a table to learn from, as in: evoann compare breast-cancer")
    if networks := settings.get("hidden"):
        settings["hidden"] = networks if len(networks) > 1 else networks[0]
    study = {
        "data": list(data),
        "learners": ",".join(learners).replace(",", " ").split() or None,
        "sweep": parse_settings(sweep),
        "space": parse_settings(space),
        "seed": seed,
    }
    run_study(study | settings, running or Running())


def run(study: Path, /, *, running: RunningFlags = None) -> None:
    """Run the study that a TOML file describes, or what is missing of it.

    Parameters
    ----------
    study
        The study file. Paths in it start from its own folder.
    """
    run_study(study, running or Running())


def report(
    *folders: Path,
    out: Path | None = None,
    model: Path | None = None,
    where: tuple[str, ...] = (),
    pdf: bool = False,
    json: JsonFlag = False,
) -> None:
    """Write a study's tables, plots and page again from its store, or take a model out of it.

    Parameters
    ----------
    folders
        The folder that compare or run wrote. The study may be unfinished, or still running.
        Several are the shards of one study.
    out
        The folder to merge shards in.
    model
        Save a trial's model as this file, instead of writing the report.
    where
        Which trial, by a column of trials.csv, such as learner=es or repeat=3. May be repeated. If
        several trials match, the one with the lowest validation error is taken.
    pdf
        Save each figure as a PDF file too.
    """
    if not model:
        if where:
            raise InputError("--where picks the trial for --model. Give --model FILE too.")
        show_results(evoann.report(*folders, out=out, pdf=pdf), json)
        return
    if len(folders) != 1:
        raise InputError("--model takes a trial from one folder. Merge shards first.")
    if unnamed := [text for text in where if "=" not in text]:
        raise InputError(f"--where takes COLUMN=VALUE, such as learner=es, not {unnamed[0]!r}.")
    chosen = dict(text.split("=", 1) for text in where)
    trial = evoann.Results(folders[0]).save_model(model, **chosen)
    if json:
        print_json({"model": model, "trial": trial.to_dict()})
    show_note(f"Saved {model}: {trial['learner']} on {trial['dataset']}, repeat {trial['repeat']}.")
