"""Networks as scikit-learn estimators, trained by any learner."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score

from evoann.data.columns import level_text
from evoann.data.dataset import Dataset
from evoann.data.splits import hold_out_rows
from evoann.data.table_options import DataOptions
from evoann.errors import InputError
from evoann.learners import resolve_learner
from evoann.network.options import NetworkOptions
from evoann.settings import picked
from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator
from evoann.tables.fitting import NetworkMethod
from evoann.tables.model import NetworkModel
from evoann.training.fitted import FittedRun
from evoann.training.progress import progress_callbacks
from evoann.training.stopping import Stopping


class NetworkEstimator(TableEstimator, FittedRun):
    """A network that codes and scales its own inputs. Use one of the two subclasses.

    Parameters
    ----------
    hidden, activation, output, bias, init, init_scale, penalty, recurrent
        The network: see `evoann.network.options.NetworkOptions`.
    learner
        A name such as "es", "ga" or "adam", or an instance from `evoann.learners`.
    loss
        "mse", "cross-entropy", "error-rate", "f1", or a function of outputs and coded targets.
    class_weight, costs, unit_per_class, neighbours
        For classes only: see `NetworkOptions`.
    budget, max_seconds, max_steps, target_error, target_rms, patience, pick
        When training ends: see `evoann.training.stopping.Stopping`. The budget is in passes.
    validation_fraction
        The share of rows that chooses which weights to keep. 0 trains on every row.
    data
        Fields of `evoann.data.table_options.DataOptions` that set the coding or the time order,
        such as {"numbers": "0-1"} or {"order": "date", "window": 24}.
    callbacks
        Functions of (record, genome), called after each step. One that returns True ends training.
    progress
        Whether to show a progress bar.
    checkpoint
        A file that training is saved to as it goes, and resumes from if it exists.
    warm_start
        Whether `fit` goes on from the fitted weights, with their coding and a new budget.
    n_jobs, random_state
        Threads, and the seed. A seed gives the same weights for any number of threads.

    Attributes
    ----------
    genome_, architecture_
        The flat weights, and their layout.
    history_
        A DataFrame of cost, seconds, train_mse, validation_mse and more.
    cost_, stop_reason_
        The passes spent, and why training ended.
    """

    model_: NetworkModel

    def __init__(
        self,
        hidden: int | Iterable[int] = (16,),
        activation: str = "tanh",
        learner: Any = "es",
        *,
        output: str = "auto",
        bias: bool = True,
        init: str = "glorot",
        init_scale: float = 1.0,
        penalty: float = 0.0,
        recurrent: str | None = None,
        loss: str | Callable[..., float] = "mse",
        class_weight: str | Mapping[Any, float] | None = None,
        costs: Any = None,
        unit_per_class: bool = False,
        neighbours: int | None = None,
        budget: float | str | None = "auto",
        max_seconds: float | None = None,
        max_steps: int | None = None,
        target_error: float | None = None,
        target_rms: float | None = None,
        patience: float | None = None,
        pick: str = "validation",
        validation_fraction: float = 0.2,
        data: Mapping[str, Any] | None = None,
        callbacks: Iterable[Callable[..., Any]] = (),
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.hidden, self.activation, self.learner = hidden, activation, learner
        self.output, self.bias, self.recurrent = output, bias, recurrent
        self.init, self.init_scale, self.penalty = init, init_scale, penalty
        self.loss, self.class_weight, self.costs = loss, class_weight, costs
        self.unit_per_class, self.neighbours = unit_per_class, neighbours
        self.budget, self.max_seconds, self.max_steps = budget, max_seconds, max_steps
        self.target_error, self.target_rms, self.patience = target_error, target_rms, patience
        self.pick, self.validation_fraction, self.data = pick, validation_fraction, data
        self.callbacks, self.progress, self.checkpoint = callbacks, progress, checkpoint
        self.warm_start, self.n_jobs, self.random_state = warm_start, n_jobs, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """X is a table, or sequences as an array (rows, steps, features).

        Rows that share a value of `groups` are all trained on, or all validated on.
        """
        start = self.__dict__.get("model_") if self.warm_start else None
        if start is None:
            self.__dict__.pop("model_", None)  # A failed fit must not leave half of an earlier one.
        else:
            self._inputs(X)  # Refuses other columns before anything is changed.
        fraction, seed = self.validation_fraction, self._seed()
        if not (isinstance(fraction, Real) and 0 <= float(fraction) < 1):
            raise InputError(f"validation_fraction must be from 0 to below 1, not {fraction!r}.")
        network, stopping = picked(NetworkOptions, vars(self)), picked(Stopping, vars(self))
        learner = resolve_learner(self.learner)
        options = DataOptions(**self.data or {})
        dataset = self._dataset(X, y, sample_weight, options, groups)
        with progress_callbacks("passes", self.progress) as shown:
            method = NetworkMethod(
                network,
                learner,
                stopping,
                callbacks=(*shown, *_listed(self.callbacks)),
                checkpoint=self.checkpoint,
                steps=X.shape[1] if getattr(X, "ndim", 2) == 3 else None,
                start=start,
            )
            method.check_options(dataset)
            self.model_ = _train(method, dataset, float(fraction), seed, self.n_jobs)
        if self.stop_reason_ == "diverged":
            message = "Training diverged, and kept the best weights until then. Take smaller steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Labels or quantities, as given. In time order, a row with too short a past gets NaN."""
        return self._apply(self._fitted().predict, X, self.n_jobs)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the network and its coding as ONNX."""
        from evoann.tables.export.graph import write_onnx

        write_onnx(self._fitted(), path)

    def set_params(self, **params: Any) -> Self:
        if any(name.startswith("learner__") for name in params):
            params["learner"] = resolve_learner(params.get("learner", self.learner))
        return super().set_params(**params)

    @property
    def architecture_(self) -> Any:
        return self._fitted().architecture

    @property
    def n_hidden_(self) -> int:
        """For `neat`, only the nodes that reach an output."""
        return sum(self.architecture_.hidden)

    @property
    def n_links_(self) -> int:
        """Likewise, with biases included."""
        return int(np.count_nonzero(self.genome_))

    @classmethod
    def from_archive(cls, archive: Archive) -> "NetworkEstimator":
        model = NetworkModel.from_archive(archive)
        kind = NetworkClassifier if model.targets.task == "classification" else NetworkRegressor
        shape = ("activation",) if model.is_grown else ("hidden", "activation", "bias", "recurrent")
        estimator = kind(**{name: getattr(model.architecture, name) for name in shape})
        estimator._restore(model, archive)
        if isinstance(stored := estimator.learner, dict):
            estimator.learner = resolve_learner(stored["name"], **stored["settings"])
        return estimator

    def _stored_params(self) -> dict[str, Any]:
        params = super()._stored_params() | {"costs": self.model_.training.get("costs")}
        if isinstance(self.class_weight, Mapping):
            params["class_weight"] = {level_text(k): x for k, x in self.class_weight.items()}
        learner = self.learner
        # Only a learner of ours is sure to exist wherever the file is loaded.
        if type(learner).__module__.startswith("evoann."):
            params["learner"] = {"name": learner.name, "settings": learner.changes()}
        return params

    def _array(self, X: Any, fewest_rows: int) -> np.ndarray:
        if isinstance(X, np.ndarray) and X.ndim == 3:
            X = X.reshape(len(X), X.shape[1] * X.shape[2])
        return super()._array(X, fewest_rows)

    def _score(self, metric: Callable[..., float], X: Any, y: Any, sample_weight: Any) -> float:
        """Rows in time order that have too short a past are left out."""
        predicted = self.predict(X)
        if self.model_.ordering is None:
            return metric(y, predicted, sample_weight=sample_weight)
        known = pd.DataFrame(predicted).notna().all(axis=1).to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return metric(np.asarray(y)[known], predicted[known].tolist(), sample_weight=weights)


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    __doc__ = (NetworkEstimator.__doc__ or "").replace(" Use one of the two subclasses.", "")

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().targets.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        return self._apply(self._fitted().predict_proba, X, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        return self._score(accuracy_score, X, y, sample_weight)


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    __doc__ = NetworkClassifier.__doc__

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        return self._score(r2_score, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _train(
    method: NetworkMethod, dataset: Dataset, fraction: float, seed: int, n_jobs: Any
) -> NetworkModel:
    if fraction == 0 or dataset.truth_table:
        return method.fit(dataset, None, seed=seed, n_jobs=n_jobs).model
    kept, held = map(dataset.take, hold_out_rows(dataset, fraction, seed))
    return method.fit(kept, held, seed=seed, n_jobs=n_jobs).model.holding_out(None, held)


def _listed(callbacks: Any) -> Iterable[Callable[..., Any]]:
    return (callbacks,) if callable(callbacks) else callbacks or ()
