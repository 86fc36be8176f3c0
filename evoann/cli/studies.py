"""What `compare`, `run` and `report` share: their flags, and how they print a study."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import evoann
from evoann.cli.options import JobsFlag, JsonFlag
from evoann.cli.output import print_json, show_note
from evoann.settings import settings

if TYPE_CHECKING:
    from evoann.comparison.results import Results


@settings
class Running:
    out: Path | None = None
    """The folder for the results. Trials that it holds are not run again. Default:
    runs/results/NAME."""
    jobs: JobsFlag = -1
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers are to run the trials."""
    plugin: tuple[Path, ...] = ()
    """A Python file that registers your own learners and operators. May repeat."""
    shard: str | None = None
    """Run one part of the study, such as 3/8, as one job of a batch queue's array."""
    dry_run: Annotated[bool, Parameter(negative=())] = False
    """Check everything, print the number of trials and an estimated time, and write nothing."""
    pdf: Annotated[bool, Parameter(negative=())] = False
    """Save each figure as a PDF file too."""
    json: JsonFlag = False


RunningFlags = Annotated[Running | None, Parameter(name="*", group=Group("Running", sort_key=0))]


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
