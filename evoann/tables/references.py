"""Reference methods that networks are compared with: forecast baselines and scikit-learn models."""

from dataclasses import dataclass
from time import thread_time
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from evoann.data.coding import Coding
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.data.windows import Ordering
from evoann.errors import InputError
from evoann.settings import settings
from evoann.tables.scores import row_weights
from evoann.training.experiment import Reference, Trained

_LONGEST_SEASON = 400
RIDGE_PENALTIES = np.logspace(-9, 2, 23)
"""The ridge penalties to try. Each is multiplied by the number of training rows."""


class TableReference(Reference):
    """A method that is compared with the networks on the same rows, and spends no budget."""

    def check(self, dataset: Dataset) -> None:
        """Raise InputError if this method cannot learn from `dataset`. This trains nothing."""

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        """Train a model, whose `predict(inputs)` returns the user's labels or units."""
        raise NotImplementedError


def code_targets(training: Dataset) -> TargetCoding:
    """Code the targets as for a network with default outputs, so that the MSEs are comparable."""
    return TargetCoding.fit(
        training.targets, training.task, base=training.base, classes=training.classes
    )


@dataclass(frozen=True)
class LastValueModel:
    ordering: Ordering
    targets: TargetCoding

    def outputs(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.targets.encode(self.ordering.last_values(inputs), self.ordering.base(inputs))

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        last = self.ordering.last_values(inputs)
        if self.targets.task == "classification":
            return self.targets.classes[self.targets.class_numbers(last)]
        return last.to_numpy(np.float64)[:, 0] if last.shape[1] == 1 else last.to_numpy(np.float64)


@dataclass(frozen=True)
class AutoregressionModel:
    ordering: Ordering
    coding: Coding
    targets: TargetCoding
    weights: np.ndarray
    """(coded inputs, outputs)."""
    intercept: np.ndarray

    def outputs(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.coding.transform(inputs) @ self.weights + self.intercept

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.targets.decode(self.outputs(inputs), self.ordering.base(inputs))


@dataclass(frozen=True)
class LastValue(TableReference):
    """The naive forecast, which repeats the target's last known value."""

    label: ClassVar[str] = "last-value"

    def check(self, dataset: Dataset) -> None:
        if not (dataset.ordering and dataset.ordering.history):
            raise InputError(
                f"{self.label} is a forecast. It needs --order, --window and a horizon above 0."
            )

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        assert training.ordering is not None
        return Trained(LastValueModel(training.ordering, code_targets(training)), None, 0.0)


@dataclass(frozen=True)
class SeasonalModel:
    earlier: pd.DataFrame
    """For each row of the table, its targets one season earlier."""
    fallback: LastValueModel

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        last = self.fallback.predict(inputs)
        earlier = self.earlier.loc[inputs.index].to_numpy().reshape(last.shape)
        return np.where(np.isnan(earlier), last, earlier)


@dataclass(frozen=True)
class SeasonalNaive(LastValue):
    """Forecasts the value of one season earlier. The season's length is estimated in training."""

    label: ClassVar[str] = "seasonal-naive"

    def fit_within(self, whole: Dataset, training: Dataset) -> Trained:
        """Estimate the season on `training`, and look up earlier values in the `whole` table.

        Only values at least one horizon before a row are used, and those are known by then.
        """
        assert whole.ordering is not None
        past, horizon = _by_step(training), whole.ordering.horizon
        lags = np.arange(1, min(len(past) // 3, _LONGEST_SEASON) + 2)
        values = past.to_numpy()
        errors = np.array([np.nanmean(np.append((values[x:] - values[:-x]) ** 2, 0)) for x in lags])
        # In a smooth series the shortest lag always has a low error. So the season is the lowest
        # local minimum of the error at a longer lag.
        dips = 1 + np.flatnonzero((errors[1:-1] < errors[:-2]) & (errors[1:-1] <= errors[2:]))
        season = int(lags[dips[errors[dips].argmin()]]) if len(dips) else 1
        earlier = _by_step(whole, shift=season * -(-horizon // season))
        fallback = LastValueModel(whole.ordering, code_targets(training))
        return Trained(SeasonalModel(earlier, fallback), None, 0.0, {"season": season})


def _by_step(dataset: Dataset, shift: int = 0) -> pd.DataFrame:
    """The targets as a table of shape (time steps, series x targets).

    With a `shift`, it returns for each row of `dataset` the targets of that many steps earlier.
    """
    assert dataset.ordering is not None and dataset.moments is not None
    series = dataset.ordering.series
    numbers = pd.factorize(dataset.ids[series])[0] if series else np.zeros(len(dataset), int)
    targets = dataset.targets.astype(float).set_index([dataset.moments, numbers])
    if not shift:
        steps = range(dataset.moments.min(), dataset.moments.max() + 1)
        return targets.unstack().reindex(steps)
    before = pd.MultiIndex.from_arrays([dataset.moments - shift, numbers])
    return targets.reindex(before).set_axis(dataset.inputs.index)


@dataclass(frozen=True)
class Autoregression(TableReference):
    """Ridge regression on the network's inputs. The validation rows choose the penalty."""

    label: ClassVar[str] = "autoregression"

    def check(self, dataset: Dataset) -> None:
        if not dataset.ordering:
            raise InputError(f"{self.label} reads windows. It needs --order and --window.")

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        from sklearn.linear_model import Ridge

        assert training.ordering is not None
        coding = Coding.fit(training.inputs, training.coding, training.steps)
        targets = code_targets(training)

        def coded(rows: Dataset) -> tuple[np.ndarray, np.ndarray]:
            inputs = coding.transform(rows.inputs).astype(np.float64)
            return inputs, targets.encode(rows.targets, rows.base)

        (x, y), held = coded(training), coded(validation) if validation else None
        start = thread_time()
        penalties = RIDGE_PENALTIES if held else RIDGE_PENALTIES[:1]
        # Ridge takes a penalty for each target. With a copy of the targets for each penalty, one
        # fit tries them all, and computes the Gram matrix only once.
        alphas = np.repeat(penalties * row_weights(training).sum(), targets.width)
        ridge = Ridge(alphas, solver="cholesky")
        ridge.fit(x, np.tile(y, len(penalties)), sample_weight=training.weights)
        slopes = ridge.coef_.reshape(len(penalties), targets.width, -1).transpose(0, 2, 1)
        fits = list(zip(slopes, ridge.intercept_.reshape(len(penalties), -1), strict=True))
        errors = [np.mean((held[0] @ w + b - held[1]) ** 2) if held else 0 for w, b in fits]
        model = AutoregressionModel(training.ordering, coding, targets, *fits[np.argmin(errors)])
        return Trained(model, None, thread_time() - start)


@dataclass(frozen=True)
class ReferenceModel:
    estimator: Any
    coding: Coding
    targets: TargetCoding
    ordering: Ordering | None

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        answers = self.estimator.predict(self.coding.transform(inputs))
        if self.targets.task == "classification":
            return self.targets.classes[answers]
        base = self.ordering.base(inputs) if self.ordering else None
        return self.targets.decode(answers.reshape(len(inputs), -1), base)

    def predict_proba(self, inputs: pd.DataFrame) -> np.ndarray:
        """(rows, classes). It is all NaN if the estimator gives no probabilities."""
        shares = np.zeros((len(inputs), len(self.targets.classes)))
        if not hasattr(self.estimator, "predict_proba"):
            return shares + np.nan
        coded = self.coding.transform(inputs)
        shares[:, self.estimator.classes_] = self.estimator.predict_proba(coded)
        return shares


class _FromScikitLearn(TableReference):
    """A scikit-learn estimator, trained on the same rows and column coding as the networks.

    scikit-learn is slow to import, so the methods import it when they run.
    """

    def make(self, classifies: bool) -> Any:
        raise NotImplementedError

    def check(self, dataset: Dataset) -> None:
        from sklearn.base import is_classifier, is_regressor
        from sklearn.utils.validation import has_fit_parameter

        classifies = dataset.task == "classification"
        estimator = self.make(classifies)
        if (is_regressor if classifies else is_classifier)(estimator):
            raise InputError(
                f"{type(estimator).__name__} is not for {dataset.task}. Give an estimator that is."
            )
        if dataset.weights is not None and not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(
                f"{type(estimator).__name__} cannot weight rows. Give an estimator whose fit takes "
                "sample_weight."
            )

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        classifies = training.task == "classification"
        estimator, targets = self.make(classifies), code_targets(training)
        unseeded = [
            k for k, x in estimator.get_params().items() if k.endswith("random_state") and x is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, seed))
        coding = Coding.fit(training.inputs, training.coding, training.steps)
        if classifies:
            answers = targets.class_numbers(training.targets)
        else:
            answers = targets.encode(training.targets, training.base)
            answers = answers[:, 0] if targets.width == 1 else answers
        weights = {} if training.weights is None else {"sample_weight": training.weights}
        inputs, start = coding.transform(training.inputs), thread_time()
        estimator.fit(inputs, answers, **weights)
        model = ReferenceModel(estimator, coding, targets, training.ordering)
        return Trained(model, None, thread_time() - start)


@dataclass(frozen=True)
class Estimator(_FromScikitLearn):
    """The user's own scikit-learn estimator."""

    estimator: Any

    @property
    def label(self) -> str:
        return type(self.estimator).__name__

    def make(self, classifies: bool) -> Any:
        from sklearn.base import clone

        return clone(self.estimator)


@settings
class Linear(_FromScikitLearn):
    """Logistic regression for classes, and ridge regression for quantities."""

    label: ClassVar[str] = "linear"

    def make(self, classifies: bool) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge

        return LogisticRegression(max_iter=1000) if classifies else Ridge()


@settings
class Forest(_FromScikitLearn):
    """A random forest."""

    label: ClassVar[str] = "forest"

    trees: PositiveInt = 100
    """The number of trees."""

    def make(self, classifies: bool) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        return (RandomForestClassifier if classifies else RandomForestRegressor)(self.trees)
