"""Networks as scikit-learn estimators, trained by any learner."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score

from evoann.data.table_options import DataOptions, Splitting
from evoann.docstrings import documented
from evoann.learners import LEARNERS, Learner, resolve_learner
from evoann.network.options import NetworkOptions
from evoann.settings import picked, with_defaults
from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator
from evoann.tables.experiment import TableExperiment
from evoann.tables.model import NetworkModel
from evoann.training.experiment import Repeat, Run
from evoann.training.history import FittedRun
from evoann.training.monitor import Callback
from evoann.training.stopping import Stopping

_ABOUT_TEST_ROWS = ("split", "folds", "test_fraction", "train_fraction")


@documented(NetworkOptions, Stopping, Splitting, without=_ABOUT_TEST_ROWS)
class NetworkEstimator(TableEstimator, FittedRun):
    """What `NetworkClassifier` and `NetworkRegressor` share.

    It takes arrays, or raw DataFrames with categories, dates and missing values, and does its own
    coding and scaling. The budget is counted in passes over the training rows.

    Parameters
    ----------
    learner : str or Learner, default "es"
        A name such as "es", "ga" or "adam", or an instance from `evoann.learners`.
    data : dict, optional
        Settings of the coding or the time order, as `evoann.fit` takes them. For example,
        ``{"numbers": "0-1"}`` or ``{"order": "date", "window": 24}``.
    callbacks : callable or list of callables, default ()
        Called as ``callback(record, genome)`` after each generation or epoch. `record` maps the
        columns of `history_` to their present values. Return True to end training.
    progress : bool, default False
        Whether to show a progress bar.
    checkpoint : str or path, optional
        A file that training is saved to as it goes, and resumes from if it exists.
    warm_start : bool, default False
        Whether `fit` goes on from the fitted weights, with their coding and a new budget.
    n_jobs : int, default -1
        How many threads to use. -1 uses all cores. It does not change the weights.
    random_state : int, Generator or None, default 0
        The seed. None draws a new one for each fit.

    Attributes
    ----------
    genome_ : ndarray
        All weights, as one vector.
    architecture_ : Architecture or Circuit
        The layout of those weights. `neat` grows a `Circuit`.
    history_ : DataFrame
        The learning curves: cost, seconds, train_mse, validation_mse and more.
    cost_ : float
        The passes spent.
    stop_reason_ : str
        Why training ended.
    n_hidden_, n_links_ : int
        The numbers of hidden units and of weights. For `neat`, only those that reach an output.
    nodes_, links_ : DataFrame
        The network as a list of nodes, and a list of links with their weights.
    """

    model_: NetworkModel

    def __init__(
        self,
        hidden: int | Iterable[int] = NetworkOptions.hidden,
        activation: str = NetworkOptions.activation,
        learner: str | Learner = "es",
        *,
        validation_fraction: float = Splitting.validation_fraction,
        data: Mapping[str, Any] | None = None,
        callbacks: Callback | Iterable[Callback] = (),
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        **settings: Any,
    ) -> None:
        for name, value in with_defaults(settings, NetworkOptions, Stopping).items():
            setattr(self, name, value)
        self.hidden, self.activation, self.learner = hidden, activation, learner
        self.validation_fraction, self.data = validation_fraction, data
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
        splitting = Splitting(test_fraction=0, validation_fraction=self.validation_fraction)
        network, stopping = picked(NetworkOptions, vars(self)), picked(Stopping, vars(self))
        learner, repeat = resolve_learner(self.learner), Repeat.single(self._seed())
        options = DataOptions(**self.data or {})
        dataset = self._dataset(X, y, sample_weight, options, groups)
        steps = X.shape[1] if getattr(X, "ndim", 2) == 3 else None
        experiment = TableExperiment(dataset, splitting, network, steps=steps, start=start)
        run = Run(learner, stopping, repeat, n_jobs=self.n_jobs)
        self.model_ = experiment.train(run, self.callbacks, self.progress, self.checkpoint).model
        if self.stop_reason_ == "diverged":
            message = "Training diverged, and kept the best weights until then. Take smaller steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Labels or quantities, as given. In time order, a row with too short a past gets NaN."""
        return self._apply(self._fitted().predict, X, self.n_jobs)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the network and its coding as ONNX."""
        self._fitted().onnx_graph().write(path)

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
        if model.training.get("learner") in LEARNERS:  # Files of format 1 and 2 hold no settings.
            estimator.learner = model.training["learner"]
        estimator._restore(model, archive)
        if isinstance(stored := estimator.learner, dict):
            estimator.learner = resolve_learner(stored["name"], **stored["settings"])
        return estimator

    def _stored_params(self) -> dict[str, Any]:
        return super()._stored_params() | {"costs": self.model_.training.get("costs")}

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
