"""What `compare`, `run` and `report` share: their flags, and how they print a study."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from evoann.cli.options import JobsFlag, JsonFlag
from evoann.cli.output import print_json, show_note
from evoann.settings import settings
from evoann.storage.folders import default_folder

if TYPE_CHECKING:
    from evoann.api import Results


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
    dry_run: Annotated[bool, Parameter(negative=())] = False
    """Check everything, print the number of trials and an estimated time, and write nothing."""
    json: JsonFlag = False


RunningFlags = Annotated[Running | None, Parameter(name="*", group=Group("Running", sort_key=0))]


def run_study(study: Path | Mapping[str, Any], running: Running) -> None:
    from evoann.api import conduct, estimate_plan, plan_study

    plan = plan_study(study, running.plugin)
    folder = running.out or default_folder(plan.name)
    if running.dry_run:
        estimate = estimate_plan(plan, folder, running.jobs)
        print_json(asdict(estimate)) if running.json else print(estimate)
        return
    results = conduct(
        plan, folder, running.jobs, scheduler=running.scheduler, progress=True, command=_command()
    )
    show_results(results, folder, running.json)
    if (results.trials["status"] == "failed").all():
        sys.exit(1)


def show_results(results: "Results", folder: Path, as_json: bool) -> None:
    from evoann.comparison.printing import print_summary

    if as_json:
        print_json(
            {
                "name": results.record.name,
                "folder": folder,
                "missing": results.record.missing,
                "summary": results.summary().to_dict("records"),
                "verdicts": [asdict(verdict) for verdict in results.verdicts()],
                "trials": results.trials.to_dict("records"),
            }
        )
    else:
        print_summary(results.record)
    show_note(f"The report is {folder / 'report.html'}, beside trials.csv and curves.png.")


def _command() -> str:
    return shlex.join(["evoann", *sys.argv[1:]])
