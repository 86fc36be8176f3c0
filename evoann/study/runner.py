"""Run the trials that a store lacks, and commit each as it ends."""

import logging

from evoann.study.cluster import run_on_cluster
from evoann.study.local import run_locally
from evoann.study.plan import Plan
from evoann.study.progress import Progress
from evoann.study.store import Outcome, Store
from evoann.training.warming import warm_up

log = logging.getLogger(__name__)


def run_plan(
    plan: Plan,
    store: Store,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
    command: str = "",
) -> None:
    """Make `plan` the store's study, and complete it. Trials that failed before are tried again."""
    places = ((trial.recipe.key, trial.place) for trial in plan.trials)
    store.begin(plan.description | {"command": command}, places)
    total, pending = len(plan.pending(set())), plan.pending(store.finished_keys())
    if len(pending) < total:
        log.info("%d of %d trials are in the store already.", total - len(pending), total)
    if not pending:
        return
    try:
        if not scheduler:
            warm_up()  # Before the bar, which would break its note and count its time.
        with Progress(total - len(pending), total, progress) as bar:

            def keep(outcome: Outcome) -> None:
                store.add(outcome)
                bar.advance(outcome.ok)

            if scheduler:
                run_on_cluster(pending, scheduler, keep)
            else:
                run_locally(pending, jobs, keep)
    except KeyboardInterrupt:
        if store.path:
            kept = total - len(plan.pending(store.finished_keys()))
            log.warning(
                "Stopped, with %d of %d trials kept in %s. Run the study again to go on.",
                *(kept, total, store.path.parent),
            )
        raise
