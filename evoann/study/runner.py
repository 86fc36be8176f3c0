"""Run the trials that a store lacks, and commit each as it ends."""

import logging
from collections.abc import Callable
from typing import Any

from evoann.compute.threads import one_blas_thread
from evoann.compute.workers import cancelling
from evoann.study.parallel import run_trials
from evoann.study.plan import Plan
from evoann.study.store import Store
from evoann.study.trial import Trial
from evoann.training.learner import Learner
from evoann.training.progress import progress_bar
from evoann.training.warming import warm_up

log = logging.getLogger(__name__)


def run_plan(
    plan: Plan,
    store: Store,
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    progress: bool = False,
    command: str = "",
    meanwhile: Callable[[], object] | None = None,
) -> None:
    """Make `plan` the store's study, and complete it. Trials that failed before are tried again.

    `meanwhile` is called once, when the trials are under way.
    """
    places = [(trial.recipe.key, trial.place) for trial in plan.trials]
    store.begin(*_with_earlier_learners(store, plan.description | {"command": command}, places))
    total, pending = len(plan.pending(set())), plan.pending(store.finished_keys())
    done, failed = total - len(pending), 0
    if done:
        log.info("%d of %d trials are in the store already.", done, total)
    if not pending:
        return
    try:
        if not scheduler:  # Before the workers, which then find the kernels compiled.
            warm_up(_table_learners(pending))
        with (
            progress_bar("trials", progress) as show,
            one_blas_thread(),
            cancelling(run_trials(pending, jobs, scheduler)) as outcomes,
        ):
            for number, outcome in enumerate(outcomes):
                store.add(outcome)
                done, failed = done + 1, failed + (not outcome.ok)
                show(done, total, f", {failed:,} failed" if failed else "")
                if meanwhile and number == 0:
                    meanwhile()
    except KeyboardInterrupt:
        if store.path:
            log.warning(
                "Stopped, with %d of %d trials kept in %s. Run the study again to go on.",
                *(done - failed, total, store.path.parent),
            )
        raise


def _table_learners(trials: list[Trial]) -> list[Learner]:
    """Each built-in learner that meets a table, with its default settings."""
    kinds = dict.fromkeys(type(x.recipe.method) for x in trials if x.experiment.info.targets)
    return [kind() for kind in kinds if kind.__module__.startswith("evoann.learners.")]


def _with_earlier_learners(
    store: Store, description: dict[str, Any], places: list[tuple[str, dict]]
) -> tuple[dict[str, Any], list[tuple[str, dict]]]:
    """Learners that ran before under the very same terms stay in the study."""
    earlier, planned = store.read_plan()
    if not description["setup"] or earlier.get("setup") != description["setup"]:
        return description, places
    finished, repeats = store.finished_keys(), max(place["repeat"] for _, place in places)
    kept = [
        (key, place)
        for key, place in planned
        if place["learner"] not in description["learners"] and place["repeat"] <= repeats
        if key in finished
    ]
    if not kept:
        return description, places
    labels = list(dict.fromkeys(place["learner"] for _, place in kept))
    log.info("The report also shows %s, from an earlier run on the same terms.", ", ".join(labels))
    changes = {
        "learners": labels + description["learners"],
        "varied": list(dict.fromkeys(earlier["varied"] + description["varied"])),
        "planned": len(kept) + len(places),
        "command": f"{earlier['command']}\n{description['command']}".strip(),
    }
    return description | changes, kept + places
