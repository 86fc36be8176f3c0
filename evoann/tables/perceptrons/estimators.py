"""The Hebb net and the perceptron as scikit-learn classifiers."""

import warnings
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from evoann.docstrings import documented, with_sections_of
from evoann.settings import picked, with_defaults
from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator
from evoann.tables.perceptrons.model import HebbMethod, LinearModel, PerceptronMethod

if TYPE_CHECKING:
    from evoann import keywords


class _LinearClassifier(ClassifierMixin, TableEstimator):
    """One layer of threshold units: one unit for two classes, and else one for each class.

    Parameters
    ----------
    trace : bool, default False
        Whether to record every step of training in `trace_`.

    Attributes
    ----------
    weights_ : ndarray
        The weights on the coded inputs, with the bias last. Two classes share one unit, and the
        shape is (inputs + 1,). With more, there is a row for each class.
    weight_names_ : list of str
        The name of each weight's input, and then "bias".
    coef_, intercept_ : ndarray
        The same weights in scikit-learn's layout.
    classes_ : ndarray
        The class labels.
    trace_ : DataFrame or None
        With `trace`, a row for each step: the inputs, the target, the change and the new weights.
    """

    model_: LinearModel
    trace: bool

    @property
    def classes_(self) -> np.ndarray:
        """The class labels."""
        return self._fitted().targets.classes

    @property
    def weights_(self) -> np.ndarray:
        """The weights on the coded inputs, bias last. For two classes the array is 1-D."""
        weights = self._fitted().weights
        return weights[0] if len(weights) == 1 else weights

    @property
    def weight_names_(self) -> list[str]:
        """The name of each weight's input, and then "bias"."""
        return [*self._fitted().coding.labels, "bias"]

    @property
    def coef_(self) -> np.ndarray:
        """The weights, (units, inputs). With two classes, a positive sum means `classes_[1]`."""
        return self._towards_last_class(self._fitted().weights[:, :-1])

    @property
    def intercept_(self) -> np.ndarray:
        """The biases, (units,), with the same sign as `coef_`."""
        return self._towards_last_class(self._fitted().weights[:, -1])

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row, by the largest weighted sum or by a single unit's sign.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs.

        Returns
        -------
        ndarray of shape (rows,)
            The predicted labels.
        """
        return self._apply(self._fitted().predict, X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute each unit's weighted sum.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            With two classes, one sum for each row, which is positive for `classes_[1]`.
        """
        return _flat(self._towards_last_class(self._fitted().nets(self._inputs(X))))

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        """The fitted estimator for the contents of a model file. `evoann.load` calls this."""
        return cls()._restore(LinearModel.from_archive(archive), archive)

    def _towards_last_class(self, values: np.ndarray) -> np.ndarray:
        return -values if self.model_.targets.width == 1 and not self.model_.positive else values

    def _train(self, rule: type[HebbMethod | PerceptronMethod], X: Any, y: Any, seed: int) -> None:
        method = picked(rule, vars(self))
        dataset = self._dataset(X, y)
        self.model_ = method.fit(dataset, None, seed=seed, n_jobs=1).model
        self.trace_ = method.trace(dataset, seed) if self.trace else None


def _flat(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values


@documented(HebbMethod)
@with_sections_of(_LinearClassifier)
class HebbClassifier(_LinearClassifier):
    """The Hebb net: a linear classifier trained in one pass over the rows.

    The weights start at zero, and each row adds ``learning_rate * target * input`` to them.

    Examples
    --------
    Logical AND, with bipolar inputs and targets:

    >>> import evoann
    >>> X, y = [[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, -1, -1, -1]
    >>> evoann.HebbClassifier().fit(X, y).weights_.tolist()
    [2.0, 2.0, -2.0]
    """

    def __init__(
        self, *, trace: bool = False, **settings: Unpack["keywords.HebbClassifier"]
    ) -> None:
        self.__dict__.update(with_defaults(settings, HebbMethod))
        self.trace = trace

    def fit(self, X: Any, y: Any) -> Self:
        """Apply the Hebb rule to each row once, starting from zero weights.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs.
        y : array-like of shape (rows,)
            The class labels.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._train(HebbMethod, X, y, seed=0)
        return self


@documented(PerceptronMethod)
@with_sections_of(_LinearClassifier)
class PerceptronClassifier(_LinearClassifier):
    """The perceptron: a linear classifier that learns from its mistakes.

    The weights start at zero. Each row that a unit gets wrong, or is undecided about, adds
    ``learning_rate * target * input`` to that unit's weights. Training ends after an epoch with no
    change. If the weights cycle or `max_epochs` is reached, it ends with a ConvergenceWarning.

    Parameters
    ----------
    shuffle : bool, default False
        Whether to shuffle the rows once before training. By default they keep their order.
    random_state : int, Generator or None, default 0
        The seed for `shuffle`.

    Attributes
    ----------
    converged_ : bool
        Whether training reached an epoch with no change.
    stop_reason_ : {"converged", "cycle", "epochs"}
        Why training ended.
    n_epochs_ : int
        The number of epochs that were run.

    Examples
    --------
    Logical AND, with binary inputs and bipolar targets:

    >>> import evoann
    >>> X, y = [[1, 1], [1, 0], [0, 1], [0, 0]], [1, -1, -1, -1]
    >>> model = evoann.PerceptronClassifier().fit(X, y)
    >>> model.weights_.tolist(), model.n_epochs_
    ([2.0, 3.0, -4.0], 10)
    """

    def __init__(
        self,
        *,
        shuffle: bool = False,
        trace: bool = False,
        random_state: Any = 0,
        **settings: Unpack["keywords.PerceptronClassifier"],
    ) -> None:
        self.__dict__.update(with_defaults(settings, PerceptronMethod))
        self.shuffle, self.trace, self.random_state = shuffle, trace, random_state

    @property
    def converged_(self) -> bool:
        """Whether training reached an epoch in which no weight changed."""
        return self.stop_reason_ == "converged"

    @property
    def stop_reason_(self) -> str:
        """Why training ended: "converged", "cycle" (the weights repeated) or "epochs"."""
        return self._fitted().stop_reason

    @property
    def n_epochs_(self) -> int:
        """The number of epochs that were run, including a final one in which nothing changed."""
        return self._fitted().epochs

    def fit(self, X: Any, y: Any) -> Self:
        """Apply the perceptron rule, starting from zero weights, until they converge or cannot.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs.
        y : array-like of shape (rows,)
            The class labels.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._train(PerceptronMethod, X, y, self._seed())
        if not self.converged_:
            why = {
                "cycle": "its weights repeat, so no line separates the classes",
                "epochs": "perhaps no line separates the classes; a higher max_epochs would tell",
            }[self.stop_reason_]
            message = f"The perceptron did not converge by epoch {self.n_epochs_}: {why}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def respond(self, X: Any) -> np.ndarray:
        """Compute each unit's threshold output, which unlike `predict` may be undecided.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
            The inputs.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            1 where the weighted sum is above `band`, -1 where it is below ``-band``, and else 0.
        """
        return _flat(self._fitted().responses(self._inputs(X)))
