"""One trial: split the rows, train one contestant, and score it."""

import io
import pickle
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle
import numpy as np

from evoann import __version__
from evoann.data.dataset import Dataset
from evoann.data.options import Scheme
from evoann.data.splits import Split, make_split
from evoann.errors import InputError
from evoann.learners import OPERATORS
from evoann.storage.archive import write_archive
from evoann.study.environment import processor_name, versions
from evoann.study.scoring import Parts, common_curve, prediction_text, trial_scores
from evoann.study.store import Outcome
from evoann.tables.method import Method
from evoann.tables.model import NetworkModel
from evoann.training.fingerprint import fingerprint

# Learners take turns on each split, so the latest one is kept for as long as its data set lives.
_latest_parts: WeakKeyDictionary[Dataset, tuple[object, Parts]] = WeakKeyDictionary()


class Splitting(NamedTuple):
    scheme: Scheme
    folds: int
    test_fraction: float | None
    validation_fraction: float
    train_fraction: float

    def rows(self, dataset: Dataset, repeat: int, seed: int) -> Split:
        return make_split(dataset, repeat, seed, **self._asdict())


class Recipe(NamedTuple):
    """All that decides a trial's result. Its key is a hash of the rest."""

    method: str
    contestant: Method
    operators: dict[str, Any]
    splitting: Splitting
    data_fingerprint: str
    seed: int
    version: str = __version__
    repeat: int = 0
    key: str = ""


class Trial(NamedTuple):
    place: dict[str, Any]
    """dataset, learner, repeat and the varied settings."""
    dataset: Dataset
    recipe: Recipe


def run_trial(recipe: Recipe, dataset: Dataset) -> Outcome:
    """A contestant's error is an outcome too, so that the other trials go on."""
    try:
        return _train_and_score(recipe, dataset)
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
    for recipe in {id(trial.recipe.contestant): trial.recipe for trial in trials}.values():
        try:
            pack(recipe)
        except (TypeError, pickle.PicklingError) as error:
            label = recipe.contestant.label
            raise InputError(f"{label} cannot be sent to another process ({error}).") from None


def run_packed(packed: bytes, dataset: Dataset) -> Outcome:
    """In a worker. Raises InputError if it would not run the code that the key stands for."""
    try:
        recipe, code = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise InputError(f"A worker lacks your code ({error}). Install it there.") from None
    if code != _code_of(recipe):
        raise InputError(
            f"A worker has another version of evoann, or of the code in {recipe.contestant.label}. "
            "Install the same there, or restart Python if you have edited a module."
        )
    OPERATORS.update(recipe.operators)
    return run_trial(recipe, dataset)


def _code_of(recipe: Recipe) -> tuple[str, str | None]:
    return __version__, fingerprint([recipe.contestant, recipe.operators], code_only=True)


def _train_and_score(recipe: Recipe, dataset: Dataset) -> Outcome:
    parts = _parts(recipe, dataset)
    # Like the split, it depends on the repeat alone, so that learners are paired.
    seed = int(np.random.SeedSequence([recipe.seed, recipe.repeat]).generate_state(1)[0])
    trained = recipe.contestant.fit(parts.training, parts.validation, seed=seed, n_jobs=1)
    model = trained.model
    predicted = model.predict(parts.test.inputs)
    if isinstance(model, NetworkModel) and recipe.splitting.scheme != "training":
        model = model.holding_out(dataset, parts.split.test, parts.split.validation)
    return Outcome(
        recipe.key,
        _facts(recipe, "ok") | trial_scores(trained, parts, predicted),
        _provenance(recipe),
        common_curve(trained.fit) if trained.fit else None,
        prediction_text(parts.test, predicted),
        _saved(model),
    )


def _parts(recipe: Recipe, dataset: Dataset) -> Parts:
    wanted = (recipe.splitting, recipe.repeat, recipe.seed)
    held, parts = _latest_parts.get(dataset, (None, None))
    if parts is None or held != wanted:
        parts = Parts.of(dataset, recipe.splitting.rows(dataset, recipe.repeat, recipe.seed))
        _latest_parts.clear()
        _latest_parts[dataset] = wanted, parts
    return parts


def _saved(model: Any) -> bytes | None:
    if not hasattr(model, "to_archive"):  # a forecast's baseline
        return None
    stream = io.BytesIO()
    write_archive(model.to_archive(), stream)
    return stream.getvalue()


def _facts(recipe: Recipe, status: str) -> dict[str, Any]:
    return {
        "method": recipe.method,
        "family": recipe.contestant.family,
        "status": status,
        "processor": processor_name(),
    }


def _provenance(recipe: Recipe) -> dict[str, Any]:
    return {
        "versions": versions(),
        "data": recipe.data_fingerprint,
        "split": recipe.splitting._asdict() | {"seed": recipe.seed, "repeat": recipe.repeat},
        "settings": repr(recipe.contestant),
    }
