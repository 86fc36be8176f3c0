"""How long a study will take, from a brief try of each kind of trial."""

import math
import time
from dataclasses import dataclass, replace
from datetime import timedelta

from evoann.study.parallel import WORKER_START_SECONDS
from evoann.study.plan import Plan
from evoann.study.trial import Trial, run_trial

_TRY_SECONDS = 0.05
_MOST_TRIES = 100


@dataclass(frozen=True)
class Estimate:
    trials: int
    to_run: int
    jobs: int
    seconds: float
    """For the trials to run. Trials that meet a target or converge early make it shorter."""
    open_ended: bool
    """Whether some trials have no limit on passes, steps or seconds, and are not counted."""

    def __str__(self) -> str:
        counted = f"{self.trials:,} trials, {self.to_run:,} to run"
        if not self.to_run:
            return f"{counted}."
        length = timedelta(seconds=math.ceil(self.seconds))
        beyond = " Trials without a budget come on top of that." * self.open_ended
        return f"{counted}: about {length} on {self.jobs} job{'s' * (self.jobs > 1)}.{beyond}"


def estimate(plan: Plan, finished: set[str], jobs: int) -> Estimate:
    pending = plan.pending(finished)
    kinds: dict[tuple[int, int], list[Trial]] = {}
    for trial in pending:
        kinds.setdefault((id(trial.recipe.method), id(trial.experiment)), []).append(trial)
    # A stride that is prime to the number of learners meets every one of them.
    stride = math.ceil(len(kinds) / _MOST_TRIES) or 1
    while math.gcd(stride, len(plan.description["learners"])) > 1:
        stride += 1
    tried = list(kinds.values())[::stride]
    for first in {alike[0].recipe.name: alike[0] for alike in reversed(tried)}.values():
        _seconds(first)  # A method's first trial pays for imports and compiling.
    times = [_seconds(alike[0]) * len(alike) for alike in tried]
    total = sum(filter(math.isfinite, times)) * len(pending) / max(sum(map(len, tried)), 1)
    jobs = max(min(jobs, len(pending)), 1)
    seconds = min(total, WORKER_START_SECONDS + total / jobs)
    return Estimate(len(plan.pending(set())), len(pending), jobs, seconds, math.inf in times)


def _seconds(trial: Trial) -> float:
    recipe, stopping = trial.recipe, trial.recipe.stopping
    brief = replace(stopping, max_seconds=min(stopping.max_seconds or math.inf, _TRY_SECONDS))
    fits, start = len(recipe.candidates) or 1, time.perf_counter()
    scores = run_trial(recipe._replace(stopping=brief, candidates=[]), trial.experiment).scores
    took = time.perf_counter() - start
    if scores.get("stop_reason") != "seconds":
        return took * fits
    limits = {
        "cost": scores["budget"],
        "steps": stopping.max_steps,
        "seconds": stopping.max_seconds,
    }
    longer = min((limit or math.inf) / max(scores[name], 1e-9) for name, limit in limits.items())
    return (took + scores["seconds"] * (longer - 1)) * fits
