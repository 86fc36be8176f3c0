"""One trial: run one method on one repeat of an experiment, and score it."""

import io
import json
import math
import os
import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple
from zlib import crc32

import cloudpickle
import numpy as np

from evoann import __version__
from evoann.compute.threads import one_blas_thread
from evoann.compute.workers import reseed, why_not_portable
from evoann.errors import InputError
from evoann.learners import OPERATORS
from evoann.storage.archive import write_archive
from evoann.study.environment import processor_name, versions
from evoann.study.methods import cell
from evoann.study.store import TrialOutcome
from evoann.training.description import is_reference
from evoann.training.experiment import Experiment, Reference, Repeat, Run, Trained
from evoann.training.fingerprint import loaded_code
from evoann.training.history import Fit, cost_marks
from evoann.training.monitor import Monitor
from evoann.training.progress import Watcher, share_done, watching
from evoann.training.replay import Recorder
from evoann.training.stopping import Stopping
from evoann.training.tuning import Candidate, applied, tune

OnProgress = Callable[[str, float], None]
"""Takes a running trial's key, and the share of it that is done."""

_REPORT_SECONDS = 1


class Recipe(NamedTuple):
    """The method, limits and seed of a trial. Its key is a hash of these and of the experiment."""

    name: str
    method: Any
    candidates: Sequence[Candidate]
    """The settings to choose among. Empty if the method is not tuned."""
    stopping: Stopping
    operators: dict[str, Any]
    repeat: Repeat
    version: str = __version__
    key: str = ""
    has_code: bool = False
    """Whether the method or the experiment involves code that the key does not cover."""
    handlers: str = ""
    """A hash of that code's text with its `except` clauses, or empty if it has none. The key leaves
    them out, because a trial that ended without any cannot be changed by adding some."""

    def code(self, experiment: Experiment) -> list[object]:
        """The parts of the trial in which the user's code may lie, if there is any."""
        if not self.has_code or is_reference(self.method):
            return []
        return [self.method, self.candidates, self.operators, experiment.identity(self.method)]


class Trial(NamedTuple):
    place: dict[str, Any]
    """dataset, learner, repeat and the varied settings."""
    experiment: Experiment
    recipe: Recipe


class WorkerMismatchError(InputError):
    """A worker would not run the code that a trial's key stands for."""


@one_blas_thread()
def run_trial(
    recipe: Recipe, experiment: Experiment, report: OnProgress | None = None, *watchers: Watcher
) -> TrialOutcome:
    """Train and test. An error becomes a failed outcome, so that the other trials go on."""
    recorder = _FirstRunRecorder()
    if recipe.code(experiment):
        watchers = (*watchers, recorder)
    if report:
        watchers = (*watchers, _Reporter(recipe, report))
    try:
        with watching(*watchers):
            outcome = _train_and_test(recipe, experiment)
        evidence = replace(recorder.evidence, handlers=recipe.handlers)
        return outcome._replace(evidence=_saved(evidence) if recorder.is_over else None)
    except Exception as error:
        outcome = failure(recipe, f"{type(error).__name__}: {error}")
        outcome.provenance["traceback"] = traceback.format_exc()
        return outcome


def start_trial(trial: Trial) -> None:
    """Start a learner's trial as `run_trial` does, for a watcher to replay its first run."""
    recipe = trial.recipe
    with one_blas_thread():
        run = Run(recipe.method, recipe.stopping, recipe.repeat)
        trial.experiment.train(applied(run, recipe.candidates[0] if recipe.candidates else {}))


class _FirstRunRecorder(Recorder):
    """A tuned trial has a run for each candidate. The first stands for them all."""

    is_over = False

    def begin(self, monitor: Monitor) -> None:
        if not self.is_over:
            super().begin(monitor)

    def after_steps(self, monitor: Monitor) -> None:
        if not self.is_over:
            super().after_steps(monitor)

    def end(self, monitor: Monitor, result: np.ndarray) -> None:
        if not self.is_over:
            super().end(monitor, result)
        self.is_over = True


class _Reporter(Watcher):
    """Reports a trial's progress once a second. A shorter trial never reports."""

    def __init__(self, recipe: Recipe, report: OnProgress) -> None:
        self.key, self.report, self.reported_at = recipe.key, report, monotonic()
        self.runs, self.runs_ended = len(recipe.candidates) or 1, 0

    def after_steps(self, monitor: Monitor) -> None:
        if monotonic() - self.reported_at >= _REPORT_SECONDS:
            self.reported_at = monotonic()
            self.report(self.key, (self.runs_ended + share_done(monitor)) / self.runs)

    def end(self, monitor: Monitor, result: np.ndarray) -> None:
        self.runs_ended += 1


def failure(recipe: Recipe, cause: str) -> TrialOutcome:
    return TrialOutcome(
        recipe.key, _facts(recipe, "failed") | {"error": cause}, _provenance(recipe)
    )


def pack(trial: Trial) -> bytes:
    """The recipe, for a worker. Functions and classes of a script or a plugin are sent whole."""
    code = loaded_code(trial.recipe.code(trial.experiment))
    return cloudpickle.dumps((trial.recipe, code, os.getpid()))


def check_portable(trials: Sequence[Trial]) -> None:
    for trial in {(id(one.recipe.method), id(one.experiment)): one for one in trials}.values():
        if error := why_not_portable(
            (trial.recipe, trial.experiment.identity(trial.recipe.method))
        ):
            what = f"{trial.place['learner']} on {trial.place['dataset']}"
            raise InputError(f"{what} cannot be sent to another process ({error}).")


def run_packed(
    packed: bytes, entropy: list[int], experiment: Experiment, report: OnProgress | None = None
) -> TrialOutcome:
    """`run_trial` in a worker. `entropy` reseeds the random generators of the user's code."""
    try:
        recipe, code, parent = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise WorkerMismatchError(
            f"A worker lacks your code ({error}). Install it there."
        ) from None
    own = loaded_code(recipe.code(experiment))
    if recipe.version != __version__ or any(own[x] != code[x] for x in own.keys() & code.keys()):
        raise WorkerMismatchError(
            f"A worker has another version of evoann, or of your code for {recipe.name}. "
            "Install the same there, or restart Python if you have edited a module."
        )
    OPERATORS.update(recipe.operators)
    reseed(recipe.code(experiment), [*entropy, crc32(recipe.key.encode())], parent)
    return run_trial(recipe, experiment, report)


def _train_and_test(recipe: Recipe, experiment: Experiment) -> TrialOutcome:
    run = Run(recipe.method, recipe.stopping, recipe.repeat)
    tuned_curve: dict[str, np.ndarray] = {}
    tuned_scores: dict[str, float] = {}
    if isinstance(recipe.method, Reference):
        trained = experiment.train_reference(recipe.method, recipe.repeat)
    elif recipe.candidates:
        trained, tuned_curve, tuned_scores = _tuned(experiment, run, recipe.candidates)
    else:
        trained = experiment.train(run)
    tested = experiment.test(trained, recipe.repeat)
    scores = _facts(recipe, "ok") | {"seconds": trained.seconds}
    if trained.chosen:
        scores["tuned_settings"] = json.dumps(trained.chosen, default=cell)
    if trained.fit:
        scores |= _run_scores(trained.fit)
    return TrialOutcome(
        recipe.key,
        scores | tested.scores | tuned_scores,
        _provenance(recipe) | {"data": experiment.info.fingerprint},
        _common_curve(trained.fit) | tuned_curve if trained.fit else None,
        tested.predictions,
        _saved(tested.model),
    )


def _tuned(
    experiment: Experiment, run: Run, candidates: Sequence[Candidate]
) -> tuple[Trained, dict[str, np.ndarray], dict[str, float]]:
    """The candidate with the lowest loss, and the curve and scores of the fastest candidates.

    The lowest loss often belongs to a slow candidate. So that this does not bias the answer on
    cost, the curve holds the lowest loss that any candidate had at each cost.
    """
    fits: list[Fit] = []
    costs_to_solve = [math.nan]

    def train(candidate: Run) -> Trained:
        trained = experiment.train(candidate)
        assert trained.fit is not None
        fits.append(trained.fit)
        if experiment.info.is_solvable:
            scores = experiment.test(trained, run.repeat).scores
            costs_to_solve.append(scores.get("cost_to_solve", math.nan))
        return trained

    chosen = tune(train, run, candidates)[0]
    assert chosen.fit is not None
    costs = _common_curve(chosen.fit)["cost"]
    curves = [_common_curve(fit, costs) for fit in fits]
    losses = {x: np.array([one[x] for one in curves]) for x in ("train_loss", "validation_loss")}
    judged = losses["validation_loss"]
    judged = losses["train_loss"] if np.isnan(judged).all() else judged
    rates = np.array([fit.seconds * fit.cpu_share / max(fit.cost, 1) for fit in fits])
    curve = {f"tuned_{name}": np.fmin.reduce(values) for name, values in losses.items()}
    curve["tuned_seconds"] = costs * rates[np.fmin(judged, np.inf).argmin(axis=0)]
    if not experiment.info.is_solvable:
        return chosen, curve, {}
    return chosen, curve, {"tuned_cost_to_solve": float(np.fmin.reduce(costs_to_solve))}


def _run_scores(fit: Fit) -> dict[str, Any]:
    history = dict(fit.columns)
    scores = {
        "cost": fit.cost,
        "picked_cost": history["cost"][fit.picked],
        "budget": fit.budget,
        "seconds": fit.seconds * fit.cpu_share,
        "steps": fit.steps,
        "stop_reason": fit.stop_reason,
        "n_genes": fit.genome.size,
    }
    for name in ("train_loss", "validation_loss"):
        scores |= {name: history[name][fit.picked], f"final_{name}": history[name][-1]}
    return scores


def _common_curve(fit: Fit, marks: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """The history at the costs that all learners share.

    A trial that stopped early carries its last values on to the budget.
    """
    history = dict(fit.columns)
    if marks is None:
        marks = cost_marks(fit.budget if math.isfinite(fit.budget) else fit.cost)
    rows = np.maximum(np.searchsorted(history.pop("cost"), marks, side="right") - 1, 0)
    history["seconds"] = history["seconds"] * fit.cpu_share
    return {"cost": marks} | {name: values[rows] for name, values in history.items()}


def _saved(model: Any) -> bytes | None:
    if not hasattr(model, "to_archive"):
        return None
    stream = io.BytesIO()
    write_archive(model.to_archive(), stream)
    return stream.getvalue()


def _facts(recipe: Recipe, status: str) -> dict[str, Any]:
    return {
        "method": recipe.name,
        "family": recipe.method.family,
        "status": status,
        "processor": processor_name(),
    }


def _provenance(recipe: Recipe) -> dict[str, Any]:
    settings = repr((recipe.method, recipe.stopping))
    return {"versions": versions(), "repeat": recipe.repeat._asdict(), "settings": settings}
