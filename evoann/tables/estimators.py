"""Networks as scikit-learn estimators, trained by any learner."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score

from evoann.data.table_options import DataOptions, Splitting
from evoann.docstrings import documented, with_sections_of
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

if TYPE_CHECKING:
    from evoann import keywords

_ABOUT_TEST_ROWS = ("split", "folds", "test_fraction", "train_fraction")


@documented(NetworkOptions, Stopping, Splitting, without=_ABOUT_TEST_ROWS)
class NetworkEstimator(TableEstimator, FittedRun):
    """The base class of `NetworkClassifier` and `NetworkRegressor`.

    It takes arrays, or raw DataFrames with categories, dates and missing values, and encodes and
    scales the columns itself. The budget is counted in passes: one pass runs one network forward
    over all training rows.

    Parameters
    ----------
    learner : str or Learner, default "es"
        A name such as "es", "ga" or "adam", or an instance from `evoann.learners`.
    data : dict, optional
        How to encode the columns, or their time order, as `evoann.fit` takes it. For example,
        ``{"numbers": "0-1"}`` or ``{"order": "date", "window": 24}``.
    callbacks : callable or list of callables, default ()
        Called as ``callback(record, genome)`` after each generation or epoch. `record` maps the
        columns of `history_` to their current values. Return True to end training.
    progress : bool, default False
        Whether to show a progress bar.
    checkpoint : str or path, optional
        A file that training is saved to as it goes, and resumes from if it exists.
    warm_start : bool, default False
        Whether `fit` continues from the fitted weights and column coding, with a new budget.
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
        The number of passes that training spent.
    stop_reason_ : str
        Why training ended.
    n_hidden_, n_links_ : int
        The numbers of hidden units and of weights. For `neat`, only those that reach an output.
    nodes_, links_ : DataFrame
        The network as a list of nodes, and a list of links with their weights.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of str
        Their names, if `X` was a DataFrame with named columns.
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
        **settings: Unpack[keywords.NetworkEstimator],
    ) -> None:
        for name, value in with_defaults(settings, NetworkOptions, Stopping).items():
            setattr(self, name, value)
        self.hidden, self.activation, self.learner = hidden, activation, learner
        self.validation_fraction, self.data = validation_fraction, data
        self.callbacks, self.progress, self.checkpoint = callbacks, progress, checkpoint
        self.warm_start, self.n_jobs, self.random_state = warm_start, n_jobs, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs. Sequences may be given as an array of shape (rows, steps, features).
        y : array-like of shape (rows,)
            The labels or quantities. A regressor also takes the shape (rows, targets).
        sample_weight : array-like of shape (rows,), optional
            A weight of 0 or more for each row.
        groups : array-like of shape (rows,), optional
            A group, such as a patient, for each row. The validation split keeps groups whole.

        Returns
        -------
        self
            The fitted estimator.
        """
        start = self.__dict__.get("model_") if self.warm_start else None
        if start is None:
            self.__dict__.pop("model_", None)  # If this fit fails, the estimator is unfitted.
        else:
            self._inputs(X)  # Raises if the columns differ, before any state changes.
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
            message = (
                "Training diverged, so the best weights before that are kept. Lower the "
                "learner's learning rate or step size."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the label or the quantities of each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs. A DataFrame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
            Predictions in the labels or units of `y`. For data in time order, a row with too
            little history to fill a window gets NaN.
        """
        return self._apply(self._fitted().predict, X, self.n_jobs)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the network and its column coding as an ONNX file. See `evoann.export`.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        self._fitted().onnx_graph().write(path)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **params
            The new values. A learner's own settings are named like ``learner__population``, even
            if the learner was given by name.

        Returns
        -------
        self
            The estimator.
        """
        if any(name.startswith("learner__") for name in params):
            params["learner"] = resolve_learner(params.get("learner", self.learner))
        return super().set_params(**params)

    @property
    def architecture_(self) -> Any:
        """The layout of the weights: an `Architecture`, or the `Circuit` that `neat` grew."""
        return self._fitted().architecture

    @property
    def n_hidden_(self) -> int:
        """The number of hidden units. For `neat`, only those that reach an output count."""
        return sum(self.architecture_.hidden)

    @property
    def n_links_(self) -> int:
        """The number of nonzero weights, biases included."""
        return int(np.count_nonzero(self.genome_))

    @classmethod
    def from_archive(cls, archive: Archive) -> NetworkEstimator:
        """The fitted estimator for the contents of a model file. `evoann.load` calls this."""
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
        """`metric` of the predictions, without the rows that lack the history for a window."""
        predicted = self.predict(X)
        if self.model_.ordering is None:
            return metric(y, predicted, sample_weight=sample_weight)
        known = pd.DataFrame(predicted).notna().all(axis=1).to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return metric(np.asarray(y)[known], predicted[known].tolist(), sample_weight=weights)


@with_sections_of(NetworkEstimator)
class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    """A neural network classifier, trained by evolution or by backpropagation.

    Examples
    --------
    >>> import evoann
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 10, ["same", "differ", "differ", "same"] * 10
    >>> model = evoann.NetworkClassifier(hidden=8, learner="ga", budget=2000).fit(X, y)
    >>> model.predict([[0, 1], [1, 1]]).tolist()
    ['differ', 'same']
    >>> model.predict_proba(X).shape, model.score(X, y)
    ((40, 2), 1.0)
    """

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the order of the columns of `predict_proba`."""
        return self._fitted().targets.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class for each row.

        The estimates are not calibrated if the network was trained with class weights or costs,
        or on the error rate or F1.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs, as for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, in the order of `classes_`.
        """
        return self._apply(self._fitted().predict_proba, X, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs, as for `predict`. Rows with too little history for a window are left out.
        y : array-like of shape (rows,)
            The true labels.
        sample_weight : array-like of shape (rows,), optional
            A weight for each row.

        Returns
        -------
        float
            The share of rows that are classified correctly.
        """
        return self._score(accuracy_score, X, y, sample_weight)


@with_sections_of(NetworkEstimator)
class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """A neural network regressor for one or more targets, trained by evolution or backpropagation.

    Examples
    --------
    >>> import evoann, numpy as np
    >>> X = np.linspace(-2, 2, 100)[:, None]
    >>> y = X[:, 0] ** 2
    >>> model = evoann.NetworkRegressor(hidden=8, learner="es", budget=5000).fit(X, y)
    >>> model.score(X, y) > 0.95
    True
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R², of the predictions.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs, as for `predict`. Rows with too little history for a window are left out.
        y : array-like of shape (rows,) or (rows, targets)
            The true values.
        sample_weight : array-like of shape (rows,), optional
            A weight for each row.

        Returns
        -------
        float
            R², averaged over the targets.
        """
        return self._score(r2_score, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
