"""One trial: run one method on one repeat of an experiment, and score it."""

import io
import json
import math
import pickle
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from evoann import __version__
from evoann.compute.threads import one_blas_thread
from evoann.compute.workers import why_not_portable
from evoann.errors import InputError
from evoann.learners import OPERATORS
from evoann.storage.archive import write_archive
from evoann.study.environment import processor_name, versions
from evoann.study.methods import cell
from evoann.study.store import Outcome
from evoann.training.experiment import Experiment, Repeat, Trained
from evoann.training.fingerprint import fingerprint
from evoann.training.history import Fit, cost_marks
from evoann.training.stopping import Stopping
from evoann.training.tuning import Candidate, tune


class Recipe(NamedTuple):
    """With the experiment, all that decides a trial's result. Its key is a hash of the rest."""

    name: str
    method: Any
    candidates: Sequence[Candidate]
    """The settings to choose among. Empty if the method is not tuned."""
    stopping: Stopping
    operators: dict[str, Any]
    repeat: Repeat
    version: str = __version__
    key: str = ""


class Trial(NamedTuple):
    place: dict[str, Any]
    """dataset, learner, repeat and the varied settings."""
    experiment: Experiment
    recipe: Recipe


class WorkerMismatchError(InputError):
    """A worker would not run the code that a trial's key stands for."""


@one_blas_thread()
def run_trial(recipe: Recipe, experiment: Experiment) -> Outcome:
    """A method's error is an outcome too, so that the other trials go on."""
    try:
        return _train_and_test(recipe, experiment)
    except Exception as error:
        outcome = failure(recipe, f"{type(error).__name__}: {error}")
        outcome.provenance["traceback"] = traceback.format_exc()
        return outcome


def failure(recipe: Recipe, cause: str) -> Outcome:
    return Outcome(recipe.key, _facts(recipe, "failed") | {"error": cause}, _provenance(recipe))


def pack(recipe: Recipe) -> bytes:
    """For a worker. A script's or a plugin's functions and classes go along by value."""
    return cloudpickle.dumps((recipe, _code_of(recipe)))


def check_portable(trials: Sequence[Trial]) -> None:
    for trial in {(id(one.recipe.method), id(one.experiment)): one for one in trials}.values():
        if error := why_not_portable(
            (trial.recipe, trial.experiment.identity(trial.recipe.method))
        ):
            what = f"{trial.place['learner']} on {trial.place['dataset']}"
            raise InputError(f"{what} cannot be sent to another process ({error}).")


def run_packed(packed: bytes, experiment: Experiment) -> Outcome:
    """`run_trial` in a worker."""
    try:
        recipe, code = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise WorkerMismatchError(
            f"A worker lacks your code ({error}). Install it there."
        ) from None
    if code != _code_of(recipe):
        raise WorkerMismatchError(
            f"A worker has another version of evoann, or of the code in {recipe.method.label}. "
            "Install the same there, or restart Python if you have edited a module."
        )
    OPERATORS.update(recipe.operators)
    return run_trial(recipe, experiment)


def _code_of(recipe: Recipe) -> tuple[str, str | None]:
    return __version__, fingerprint([recipe.method, recipe.operators], code_only=True)


def _train_and_test(recipe: Recipe, experiment: Experiment) -> Outcome:
    def fit(method: Any, hidden: Any = None) -> Trained:
        return experiment.fit(method, hidden, recipe.stopping, recipe.repeat)

    method, candidates = recipe.method, recipe.candidates
    trained = tune(fit, method, candidates)[0] if candidates else fit(method)
    tested = experiment.test(trained, recipe.repeat)
    scores = _facts(recipe, "ok") | {"seconds": trained.seconds}
    if trained.chosen:
        scores["tuned_settings"] = json.dumps(trained.chosen, default=cell)
    if trained.fit:
        scores |= _run_scores(trained.fit)
    return Outcome(
        recipe.key,
        scores | tested.scores,
        _provenance(recipe) | {"data": experiment.info.fingerprint},
        _common_curve(trained.fit) if trained.fit else None,
        tested.predictions,
        _saved(tested.model),
    )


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


def _common_curve(fit: Fit) -> dict[str, np.ndarray]:
    """The history at the costs that all learners share.

    A trial that stopped early carries its last values on to the budget.
    """
    history = dict(fit.columns)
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
