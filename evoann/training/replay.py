"""Checking that a user's code still does what it did when a stored run was made.

A run that involves such code leaves evidence: a few candidates with their losses, and a summary of
its first steps. Before the run is reused, the candidates are scored again and the steps are
replayed. None of that is billed. If the code is noisy, a replay shows only a change that is far
larger than the noise, so its source text and the values that it holds are compared too.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from evoann.compute.compiling import working_seconds
from evoann.compute.user_code import is_users, is_users_function, reachable
from evoann.storage.archive import Archive
from evoann.training.fingerprint import agree, captured_values, holds_code, source_hash
from evoann.training.monitor import Monitor
from evoann.training.problem import Problem
from evoann.training.progress import FIRST_STEPS, StopWatchedRun, Watcher, watching
from evoann.training.protocols import DifferentiableProblem
from evoann.training.search import State, restore_numbers

REPLAY_SECONDS = 0.25
"""Steps are replayed, and scores repeated, for about this long. Slow code gets only a few calls."""
_FEWEST_CANDIDATES = 3
_FEWEST_REPLAYS, _MOST_REPLAYS = 8, 20

Start = Callable[[], object]
"""Starts a stored run again from its beginning."""


@dataclass(frozen=True)
class Evidence:
    """What the user's code did in one run."""

    source: str = ""
    handlers: str = ""
    """In a study, the trial's `Recipe.handlers`."""
    captured: dict[str, str] = field(default_factory=dict)
    """Hashes of the variables that the code holds, less those that changed during the run."""
    covers_learner: bool = True
    """False if the learner has code of the user's, and the run was too slow to replay it."""
    steps: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    """A summary of the search after each of its first steps."""
    candidates: np.ndarray = field(default_factory=lambda: np.empty(0))
    losses: np.ndarray = field(default_factory=lambda: np.empty(0))
    state: State = field(default_factory=dict)
    """The problem's state when the candidates were scored."""

    def shortened(self) -> "Evidence":
        """The same with only its last three candidates: the run's first two, and its result."""
        if len(self.candidates) <= _FEWEST_CANDIDATES:
            return self
        few = slice(-_FEWEST_CANDIDATES, None)
        return replace(self, candidates=self.candidates[few], losses=self.losses[few])

    def to_archive(self) -> Archive:
        names = "source", "handlers", "captured", "covers_learner"
        meta = {name: getattr(self, name) for name in names}
        arrays = {name: getattr(self, name) for name in ("steps", "candidates", "losses")}
        return Archive("evidence", meta, arrays | {f"state.{k}": x for k, x in self.state.items()})

    @classmethod
    def from_archive(cls, archive: Archive) -> "Evidence":
        arrays: dict[str, Any] = dict(archive.arrays)
        names = [name for name in arrays if name.startswith("state.")]
        state = {name.removeprefix("state."): arrays.pop(name) for name in names}
        return cls(**archive.meta, **arrays, state=state)


class Recorder(Watcher):
    """Collects the evidence of the run that it watches."""

    def __init__(self) -> None:
        self.evidence = Evidence()

    def begin(self, monitor: Monitor) -> None:
        search, problem = monitor.search, monitor.problem
        self.monitor, identity = monitor, problem.identity()
        lent = {id(x): x for x in reachable(search.copies)}
        of_learner = [x for x in reachable(search, without=problem) if id(x) not in lent]
        self.objects = [*of_learner, *reachable(identity)]
        self.problem_has_code = holds_code(identity)
        self.learner_has_code = holds_code(search.learner) or any(
            map(is_users_function, of_learner)
        )
        follows_gradient = DifferentiableProblem in search.learner.needs
        self.records_steps = self.learner_has_code or (self.problem_has_code and follows_gradient)
        self.first = problem.encoding.decode(search.best[None].copy())[0]
        if self.has_code:
            self.evidence = Evidence(
                source_hash(self.objects), captured=captured_values(self.objects)
            )

    @property
    def has_code(self) -> bool:
        return self.problem_has_code or self.learner_has_code

    def after_steps(self, monitor: Monitor) -> None:
        steps = self.evidence.steps
        is_next = len(steps) + 1 == monitor.steps <= FIRST_STEPS
        if self.records_steps and is_next and monitor.seconds <= REPLAY_SECONDS:
            self.evidence = replace(self.evidence, steps=np.vstack([steps, _summary(monitor)]))

    def end(self, monitor: Monitor, result: np.ndarray) -> None:
        self.update(result)

    def update(self, result: np.ndarray | None) -> None:
        """Bring the evidence up to date. Without a `result`, none of the user's code is called."""
        if not self.has_code:
            return
        evidence, problem = self.evidence, self.monitor.problem
        now = captured_values(self.objects)
        constant = {name: x for name, x in evidence.captured.items() if now.get(name) == x}
        # A first step only scores a population. Operators act from the second step on.
        covers_learner = not self.learner_has_code or len(evidence.steps) >= 2
        evidence = replace(evidence, captured=constant, covers_learner=covers_learner)
        if self.problem_has_code and (scored := problem.status.scored) is not None:
            pairs = list(scored)
            candidates, losses = (np.array([pair[side] for pair in pairs]) for side in (0, 1))
            evidence = replace(evidence, candidates=candidates, losses=losses)
        elif self.problem_has_code and result is not None:
            state = {name: np.array(x) for name, x in problem.state().items()}
            evidence = replace(evidence, candidates=np.stack([self.first, result]), state=state)
            evidence = replace(evidence, losses=_scores(problem, evidence))
        self.evidence = evidence


class Check(NamedTuple):
    """How the user's code compares with the evidence of a stored run."""

    change: str = ""
    """What differs, as a clause. Empty if the run may be reused."""
    is_in_problem: bool = True
    """Whether the change may concern other learners too."""
    by_source: bool = False
    """Whether the code could not be replayed, so that only its text and variables were compared."""


def check(stored: Evidence, start: Start, compares_source: bool = True) -> Check:
    """Replay a stored run, and say whether the user's code has changed since.

    Only the last three candidates are scored, unless the code is quick enough for all of them.
    """
    began, others = working_seconds(), len(stored.candidates) - _FEWEST_CANDIDATES
    if others <= 0:
        return _check_all(stored, start, compares_source)
    found = _check_all(stored.shortened(), start, compares_source)
    seconds_each = (working_seconds() - began) / _FEWEST_CANDIDATES
    if found != Check() or others * seconds_each > REPLAY_SECONDS:
        return found
    rest = replace(stored, candidates=stored.candidates[:others], losses=stored.losses[:others])
    return _check_all(replace(rest, steps=rest.steps[:0]), start, compares_source)


def _check_all(stored: Evidence, start: Start, compares_source: bool) -> Check:
    began, now = working_seconds(), _replayed(stored, start)
    if not agree(stored.losses, now.losses):
        found = Check(_other_value(stored.losses, now.losses))
    elif not agree(stored.steps, now.steps):
        found = Check("the first steps of the search go differently now", is_in_problem=False)
    elif stored.covers_learner:
        return Check()
    else:
        return _by_source(stored, now, compares_source)
    # The code has changed, or else it is noisy. It takes many replays to tell, because a game
    # that is either won or lost often gives the same value twice.
    replays = [now, _replayed(stored, start)]
    while len(replays) < _MOST_REPLAYS and working_seconds() - began < REPLAY_SECONDS:
        replays.append(_replayed(stored, start))
    if all(agree(now.losses, x.losses) and agree(now.steps, x.steps) for x in replays):
        return found
    if _is_beyond_noise(stored.losses, np.array([x.losses for x in replays])):
        return found
    return _by_source(stored, now, compares_source)


def _is_beyond_noise(stored: np.ndarray, replayed: np.ndarray) -> bool:
    """Whether most `stored` losses lie far outside the range of their (replays, losses).

    Far means twice the width of that range, which for normal noise is about nine deviations from
    the mean.
    """
    if len(replayed) < _FEWEST_REPLAYS or replayed.shape[1:] != stored.shape:
        return False
    with np.errstate(invalid="ignore"):
        low, high = replayed.min(axis=0), replayed.max(axis=0)
        distance = np.maximum(low - stored, stored - high)
        is_far = np.isfinite(stored) & (high > low) & (distance > 2 * (high - low))
    return bool(2 * np.count_nonzero(is_far) > len(stored))


def sample(start: Start) -> dict[str, Any]:
    """By name, a few values that a run's code gives or, if they vary, its variables' hashes."""
    run_watched(start, sampler := _Sampler())
    first = sampler.evidence
    again = _replayed(first, start)
    if agree(first.losses, again.losses) and agree(first.steps, again.steps):
        return {"first losses": first.losses.tolist(), "first steps": first.steps.tolist()}
    return {name: x for name, x in first.captured.items() if again.captured.get(name) == x}


def run_watched(start: Start, watcher: Watcher) -> None:
    """Run `start` until it ends, or `watcher` stops it."""
    with watching(watcher), suppress(StopWatchedRun):
        start()


class _Replayer(Recorder):
    """Scores the stored candidates, and stops the run after the stored steps."""

    def __init__(self, stored: Evidence) -> None:
        super().__init__()
        self.stored = stored

    def begin(self, monitor: Monitor) -> None:
        super().begin(monitor)
        if self.stored.candidates.shape[1:] == self.first.shape and len(self.stored.candidates):
            self.evidence = replace(self.evidence, losses=_scores(monitor.problem, self.stored))
        if not len(self.stored.steps):
            raise StopWatchedRun

    def after_steps(self, monitor: Monitor) -> None:
        steps = np.vstack([self.evidence.steps, _summary(monitor)])
        self.evidence = replace(self.evidence, steps=steps)
        if len(steps) == len(self.stored.steps):
            raise StopWatchedRun

    def end(self, monitor: Monitor, result: np.ndarray) -> None:
        raise StopWatchedRun


class _Sampler(Recorder):
    """Scores two random candidates. If the learner has code of the user's, also takes two steps."""

    def begin(self, monitor: Monitor) -> None:
        super().begin(monitor)
        if self.problem_has_code:
            encoding = monitor.problem.encoding
            candidates = encoding.decode(encoding.initial_genomes(np.random.default_rng(0), 2))
            evidence = replace(self.evidence, candidates=candidates)
            self.evidence = replace(evidence, losses=_scores(monitor.problem, evidence))
        if not self.learner_has_code:
            raise StopWatchedRun

    def after_steps(self, monitor: Monitor) -> None:
        steps = np.vstack([self.evidence.steps, _summary(monitor)])
        self.evidence = replace(self.evidence, steps=steps)
        if len(steps) == 2:
            raise StopWatchedRun

    def end(self, monitor: Monitor, result: np.ndarray) -> None:
        raise StopWatchedRun


def _replayed(stored: Evidence, start: Start) -> Evidence:
    run_watched(start, replayer := _Replayer(stored))
    return replayer.evidence


def _by_source(stored: Evidence, now: Evidence, compares_source: bool) -> Check:
    if compares_source and stored.source != now.source:
        return Check("the source text of your code has changed", by_source=True)
    changed = [name for name, x in stored.captured.items() if now.captured.get(name, x) != x]
    if changed:
        return Check(f"the value of {', '.join(changed)} in your code has changed", by_source=True)
    return Check(by_source=True)


def _other_value(stored: np.ndarray, now: np.ndarray) -> str:
    if stored.shape != now.shape:
        return "the candidates have another size now"
    with np.errstate(invalid="ignore"):
        changes = np.abs(now - stored) / (np.abs(now) + np.abs(stored))
    at = np.where(stored == now, 0, np.nan_to_num(changes, nan=1)).argmax()
    digits = 6 if changes[at] > 1e-4 else 16
    return (
        f"a stored candidate had the loss {stored[at]:.{digits}g}, and now has {now[at]:.{digits}g}"
    )


def _scores(problem: Problem, evidence: Evidence) -> np.ndarray:
    """The losses of the evidence's candidates, on a copy of `problem` in the evidence's state."""
    problem = problem.for_run(0)
    problem.budget.limit = inf
    restore_numbers(problem, evidence.state)
    losses = list(np.asarray(problem.losses(evidence.candidates.copy()), float))
    if is_users(type(problem).test.__module__) and problem.status.scored is None:
        losses.append(problem.test(evidence.candidates[-1].copy())[problem.score.column])
    return np.where(np.isfinite(losses), losses, inf)


def _summary(monitor: Monitor) -> list[float]:
    """Four numbers that change with almost any change to the course of a search."""
    search, sizes = monitor.search, []
    for values in (search.best, search.population, search.losses):
        flat = np.asarray([] if values is None else values, float).ravel()
        sizes.append(float(np.abs(flat[np.isfinite(flat)]).sum()))
    return [float(search.best_loss), *sizes]
