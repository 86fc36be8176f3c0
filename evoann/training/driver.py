"""The one training loop, for every learner and every problem."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from evoann.errors import InputError
from evoann.storage.folders import holding
from evoann.training.checkpoint import Checkpoint
from evoann.training.encoding import Encoding, Layered
from evoann.training.history import Fit
from evoann.training.learner import Learner
from evoann.training.monitor import Callback, Monitor, StopError
from evoann.training.problem import BudgetSpentError, Problem
from evoann.training.progress import FIRST_STEPS, Watcher, active_watchers, watching
from evoann.training.protocols import (
    CaseProblem,
    ContinuousEpisodeProblem,
    DifferentiableProblem,
    EpisodeProblem,
    offers,
)
from evoann.training.search import DivergedError
from evoann.training.stopping import Stopping

MEMORY_LIMIT = 8 * 2**30
"""The most bytes that the genomes of one run may take."""

_USES: dict[type[Problem], str] = {
    DifferentiableProblem: "follows gradients",
    CaseProblem: "samples rows",
    EpisodeProblem: "learns from the steps of episodes",
    ContinuousEpisodeProblem: "needs continuous actions",
}


def check_match(problem: Problem, learner: Learner) -> None:
    """Raise InputError unless `problem` offers what `learner` needs, and the run fits in memory."""
    if not isinstance(getattr(problem, "encoding", None), Encoding):
        raise InputError(
            f"{type(problem).__name__} needs an `encoding`: evoann.Vector(x0), or an instance of "
            "your own subclass of evoann.training.encoding.Encoding."
        )
    advice = "Use a learner that needs only losses, such as ga, es or cma."
    for protocol in learner.needs:
        if not offers(problem, protocol):
            reason = problem.traits.withheld.get(protocol, f"{problem.name} offers none")
            raise InputError(f"{learner.name} {_USES[protocol]}, and {reason}. {advice}")
    if learner.encoding is not Layered and not isinstance(problem.encoding, learner.encoding):
        raise InputError(
            f"{learner.name} evolves a network's links, and {problem.name} offers none. {advice}"
        )
    genes = problem.encoding.n_genes
    if (needed := 4 * genes * learner.genomes_held(genes)) > MEMORY_LIMIT:
        raise InputError(
            f"{learner.name} would need {needed / 2**30:,.0f} GB for genomes of {genes:,} "
            f"genes, and the limit is {MEMORY_LIMIT // 2**30} GB. Use fewer hidden units or "
            "inputs, or a smaller population."
        )


def seed_of(random_state: Any, name: str = "random_state") -> int:
    """An integer seed for `random_state`. None gives a fresh one, without using `numpy.random`."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**32))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    raise InputError(
        f"{name} must be an integer of 0 or more, a numpy generator or None, not {random_state!r}."
    )


def solve(
    problem: Problem,
    learner: Learner,
    stopping: Stopping | None = None,
    *,
    seed: int | None = 0,
    callbacks: Sequence[Callback] = (),
    checkpoint: str | Path | None = None,
) -> Fit:
    """Run `learner` on `problem` until a stopping rule is met. It resumes from a `checkpoint`."""
    check_match(problem, learner)
    stopping = stopping or Stopping()
    budget = problem.traits.budget if stopping.budget == "auto" else stopping.budget
    problem.budget.limit = inf if budget is None else budget
    watchers, rng = active_watchers.get(), np.random.default_rng(seed)
    with ExitStack() as stack:
        # Our watchers must not follow a nested run, which the user's code may start.
        stack.enter_context(watching())
        if checkpoint is not None:
            path, unused = Path(checkpoint).resolve(), problem.for_run(seed or 0)
            stack.enter_context(holding(path.parent, path.name))

        def restart(budget: float | None) -> None:
            limits = replace(stopping, budget=budget, max_steps=sys.maxsize)
            solve(unused.for_run(seed or 0), learner, limits, seed=seed)

        monitor = Monitor(learner.search(learner, problem, rng), stopping, callbacks)
        saving = None if checkpoint is None else Checkpoint(Path(checkpoint), monitor, restart)
        for watcher in watchers:
            watcher.begin(monitor)
        fit = monitor.finish(_run(monitor, saving, watchers))
        for watcher in watchers:
            watcher.end(monitor, fit.genome)
    return fit


def _run(monitor: Monitor, checkpoint: Checkpoint | None, watchers: Sequence[Watcher]) -> str:
    """Take steps until the search ends, and return the reason."""

    def after_steps(count: int) -> int:
        allowed = monitor.after_steps(count)
        if monitor.steps < FIRST_STEPS:
            allowed = 1
        for watcher in watchers:
            watcher.after_steps(monitor)
        if checkpoint:
            checkpoint.after_steps(allowed)
        monitor.restart_clock()
        return allowed

    if checkpoint and checkpoint.stop_reason:
        return checkpoint.stop_reason
    try:
        monitor.restart_clock()
        monitor.search.run(after_steps)
    except BudgetSpentError:
        return "budget"
    except DivergedError:
        return "diverged"
    except StopError as rule:
        if checkpoint and not monitor.problem.budget.was_cut_short:
            checkpoint.save("" if str(rule) == "callback" else str(rule))
        return str(rule)
    except BaseException:
        if checkpoint:
            checkpoint.save_after_error()
        raise
    return "converged"
