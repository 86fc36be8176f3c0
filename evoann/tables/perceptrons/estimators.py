"""The Hebb net and the perceptron as scikit-learn classifiers."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator
from evoann.tables.perceptrons.model import HebbMethod, LinearModel, PerceptronMethod, Polarity


class _LinearClassifier(ClassifierMixin, TableEstimator):
    """`weights_` has a row for each unit, and a column for each of `weight_names_`."""

    model_: LinearModel
    trace: bool

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().targets.classes

    @property
    def weights_(self) -> np.ndarray:
        """The weights on the coded inputs, bias last. Two classes have a single, flat row."""
        weights = self._fitted().weights
        return weights[0] if len(weights) == 1 else weights

    @property
    def weight_names_(self) -> list[str]:
        return [*self._fitted().coding.labels, "bias"]

    @property
    def coef_(self) -> np.ndarray:
        """The weights as scikit-learn has them: positive for the later of two classes."""
        return self._towards_last_class(self._fitted().weights[:, :-1])

    @property
    def intercept_(self) -> np.ndarray:
        return self._towards_last_class(self._fitted().weights[:, -1])

    def predict(self, X: Any) -> np.ndarray:
        return self._apply(self._fitted().predict, X)

    def decision_function(self, X: Any) -> np.ndarray:
        return _flat(self._towards_last_class(self._fitted().nets(self._inputs(X))))

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        return cls()._restore(LinearModel.from_archive(archive), archive)

    def _towards_last_class(self, values: np.ndarray) -> np.ndarray:
        return -values if self.model_.targets.width == 1 and not self.model_.positive else values

    def _train(self, rule: type[HebbMethod | PerceptronMethod], X: Any, y: Any, seed: int) -> None:
        values = self.get_params()
        method = rule(**{x: values[x] for x in values if x not in ("trace", "random_state")})
        dataset = self._dataset(X, y)
        self.model_ = method.fit(dataset, None, seed=seed, n_jobs=1).model
        self.trace_ = method.trace(dataset, seed) if self.trace else None


def _flat(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values


class HebbClassifier(_LinearClassifier):
    """One pass over the rows that adds target * input to the weights.

    The settings are those of `HebbMethod`. With `trace`, `trace_` is a table of the steps.
    """

    def __init__(
        self,
        *,
        coding: Polarity | None = None,
        target_coding: Polarity | None = None,
        learning_rate: float = 1.0,
        positive: Any = None,
        trace: bool = False,
    ) -> None:
        self.coding = coding
        self.target_coding = target_coding
        self.learning_rate = learning_rate
        self.positive = positive
        self.trace = trace

    def fit(self, X: Any, y: Any) -> Self:
        self._train(HebbMethod, X, y, seed=0)
        return self


class PerceptronClassifier(_LinearClassifier):
    """Adds target * input to the weights for each row that it gets wrong, until there is none.

    The settings are those of `PerceptronMethod`. With `trace`, `trace_` is a table of the
    steps. If it cannot converge it stops with a ConvergenceWarning, and `converged_` is False.
    """

    def __init__(
        self,
        *,
        coding: Polarity | None = None,
        band: float = 0.2,
        learning_rate: float = 1.0,
        max_epochs: int = 1000,
        keep: Literal["best", "last"] = "best",
        positive: Any = None,
        shuffle: bool = False,
        trace: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.coding = coding
        self.band = band
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.keep = keep
        self.positive = positive
        self.shuffle = shuffle
        self.trace = trace
        self.random_state = random_state

    @property
    def converged_(self) -> bool:
        return self.stop_reason_ == "converged"

    @property
    def stop_reason_(self) -> str:
        """One of "converged", "cycle" (the weights came round again) and "epochs"."""
        return self._fitted().stop_reason

    @property
    def n_epochs_(self) -> int:
        """The epochs that were run, with the last one in which nothing changed."""
        return self._fitted().epochs

    def fit(self, X: Any, y: Any) -> Self:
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
        """Each unit's own answer: 1, -1, or 0 where its sum is within the undecided band."""
        return _flat(self._fitted().responses(self._inputs(X)))
