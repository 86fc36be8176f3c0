"""One fit's scores on its training, validation and test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset
from evoann.data.splits import Split, choose_scheme, hold_out_rows, make_split
from evoann.tables.model import NetworkModel
from evoann.tables.scores import (
    MAIN_SCORE,
    class_scores,
    confusion,
    score,
    score_predictions,
    target_scores,
    trivial_score,
)


@dataclass(frozen=True)
class Assessment:
    model: NetworkModel
    facts: dict[str, Any]
    """The task, the network and the course of training."""
    scores: pd.DataFrame
    """A row for each part of the split."""
    judged_on: str
    """The part that the rest describes: test if there is one, else validation, else training."""
    baselines: dict[str, float]
    """The accuracy or R² of predictors that learn nothing."""
    details: pd.DataFrame
    """A row for each class, or for each target."""
    confusion: pd.DataFrame | None
    search: pd.DataFrame

    @property
    def estimator(self) -> Any:
        """The model as a fitted scikit-learn estimator."""
        from evoann.tables.estimators import NetworkEstimator

        return NetworkEstimator.from_archive(self.model.to_archive())

    def show(self) -> None:
        """Print the scores."""
        from evoann.tables.printing import print_assessment

        print_assessment(self)

    def to_dict(self) -> dict[str, Any]:
        document = self.facts | {
            "scores": self.scores.to_dict("index"),
            "judged_on": self.judged_on,
            "baselines": self.baselines,
            "search": self.search.to_dict("records"),
        }
        details = self.details.to_dict("records")
        if self.confusion is None:
            return document | {"targets": details}
        return document | {"classes": details, "confusion": self.confusion.to_numpy()}


def split_once(
    dataset: Dataset, test_fraction: float, validation_fraction: float, seed: int
) -> Split:
    """The split for a single fit. It follows time, or the data's own split, if there is one."""
    scheme = choose_scheme(dataset)
    if test_fraction == 0 and scheme != "training":
        train, validation = hold_out_rows(dataset, validation_fraction, seed)
        return Split(train, validation, train[:0])
    return make_split(
        dataset,
        seed=seed,
        scheme="hold-out" if scheme == "k-fold" else scheme,
        test_fraction=test_fraction,
        validation_fraction=validation_fraction,
    )


def assess(model: NetworkModel, dataset: Dataset, split: Split, search: pd.DataFrame) -> Assessment:
    parts = {"training": split.train, "validation": split.validation, "test": split.test}
    if np.array_equal(split.train, split.test):
        del parts["test"]
    taken = {name: dataset.take(rows) for name, rows in parts.items() if rows.size}
    scores = {name: {"rows": len(part), **score(model, part)} for name, part in taken.items()}
    judged_on, judged = list(taken.items())[-1]
    classifies = dataset.task == "classification"
    shape = model.architecture
    return Assessment(
        model,
        {"task": dataset.task, "hidden": shape.hidden, "weights": shape.n_genes, **model.training},
        pd.DataFrame.from_dict(scores, "index"),
        judged_on,
        _baselines(taken["training"], judged),
        class_scores(model, judged) if classifies else target_scores(model, judged),
        confusion(judged, model.predict(judged.inputs)) if classifies else None,
        search,
    )


def _baselines(training: Dataset, judged: Dataset) -> dict[str, float]:
    name = "the commonest class" if judged.task == "classification" else "the mean"
    baselines = {name: trivial_score(training, judged)}
    if judged.ordering and judged.ordering.history:
        last = judged.ordering.last_values(judged.inputs).to_numpy()
        guesses = last[:, 0] if last.shape[1] == 1 else last
        baselines["the last value"] = score_predictions(judged, guesses)[MAIN_SCORE[judged.task]]
    return baselines
