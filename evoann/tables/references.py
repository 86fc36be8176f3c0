"""scikit-learn's estimators as reference rows, on the same rows and coding as the networks."""

from dataclasses import dataclass
from time import thread_time
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from sklearn import ensemble, linear_model
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from evoann.data.coding import Coding
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.data.windows import Ordering
from evoann.errors import InputError
from evoann.settings import settings
from evoann.tables.baselines import TableReference, code_targets
from evoann.training.experiment import Trained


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
        """NaN for an estimator that has none."""
        shares = np.zeros((len(inputs), len(self.targets.classes)))
        if not hasattr(self.estimator, "predict_proba"):
            return shares + np.nan
        coded = self.coding.transform(inputs)
        shares[:, self.estimator.classes_] = self.estimator.predict_proba(coded)
        return shares


class _FromScikitLearn(TableReference):
    def make(self, classifies: bool) -> Any:
        raise NotImplementedError

    def check(self, dataset: Dataset) -> None:
        classifies = dataset.task == "classification"
        estimator = self.make(classifies)
        if (is_regressor if classifies else is_classifier)(estimator):
            raise InputError(f"{type(estimator).__name__} is not for {dataset.task}. Give another.")
        if dataset.weights is not None and not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(f"{type(estimator).__name__} cannot weight rows. Give another.")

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
    estimator: Any

    @property
    def label(self) -> str:
        return type(self.estimator).__name__

    def make(self, classifies: bool) -> Any:
        return clone(self.estimator)


@settings
class Linear(_FromScikitLearn):
    """Logistic or ridge regression."""

    label: ClassVar[str] = "linear"

    def make(self, classifies: bool) -> Any:
        return (
            linear_model.LogisticRegression(max_iter=1000) if classifies else linear_model.Ridge()
        )


@settings
class Forest(_FromScikitLearn):
    label: ClassVar[str] = "forest"

    trees: PositiveInt = 100

    def make(self, classifies: bool) -> Any:
        forest = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
        return forest(self.trees)
