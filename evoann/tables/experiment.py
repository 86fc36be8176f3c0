"""A table as a study's problem: split it, train on one part, and score on another."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset
from evoann.data.splits import BLOCKS, Split, describe_test_rows, jackknife_blocks, split_rows
from evoann.data.table_options import Splitting
from evoann.errors import InputError
from evoann.learners.neat.genome import Graph
from evoann.network.architecture import Architecture
from evoann.network.options import NetworkOptions
from evoann.tables.baselines import Autoregression, LastValue, SeasonalNaive
from evoann.tables.description import describe_table, score_for
from evoann.tables.fitting import NetworkMethod, check_voters
from evoann.tables.method import Method
from evoann.tables.model import NetworkModel
from evoann.tables.scores import (
    MAIN_SCORE,
    mean_squared_error,
    row_weights,
    score_predictions,
    trivial_answers,
    weighted_scores,
)
from evoann.tables.weighting import cost_table
from evoann.training.description import ProblemInfo
from evoann.training.experiment import Repeat, Tested, Trained
from evoann.training.history import Fit
from evoann.training.stopping import Stopping

MAX_PREDICTIONS = 5000


class Parts(NamedTuple):
    split: Split
    training: Dataset
    validation: Dataset | None
    test: Dataset

    @classmethod
    def of(cls, dataset: Dataset, split: Split) -> Self:
        training = dataset.take(split.train)
        validation = dataset.take(split.validation) if split.validation.size else None
        test = training if np.array_equal(split.test, split.train) else dataset.take(split.test)
        return cls(split, training, validation, test)


# Learners take turns on each split, so the latest one is kept for as long as its data set lives.
_latest_parts: WeakKeyDictionary[Dataset, tuple[object, Parts]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class TableExperiment:
    dataset: Dataset
    splitting: Splitting
    network: NetworkOptions
    score: str = "auto"
    learners: Sequence[str] = ("ga-classic", "ga", "es", "backprop", "adam")

    @cached_property
    def info(self) -> ProblemInfo:
        dataset, scheme = self.dataset, self.splitting.split
        return describe_table(
            None if self.network.costs else self.network.loss,
            score_for(self.network) if self.score == "auto" else self.score,
            task=dataset.task,
            rows=len(dataset),
            targets=list(dataset.targets.columns),
            classes=[str(label) for label in dataset.classes],
            scheme=scheme,
            folds=self.splitting.folds if scheme in ("k-fold", "time") else None,
            notes=[note for note in dataset.notes if note not in dataset.guesses],
            caveats=list(dataset.guesses),
            tested_on=describe_test_rows(dataset, scheme),
            fingerprint=dataset.fingerprint,
        )

    @property
    def baselines(self) -> Sequence[Method]:
        """What a forecast must beat."""
        if not (self.dataset.ordering and self.dataset.ordering.history):
            return []
        if self.dataset.task == "regression":
            return [LastValue(), SeasonalNaive(), Autoregression()]
        return [LastValue()]

    def identity(self, method: Any) -> object:
        dataset, network = self.dataset, None if method.family == "reference" else self.network
        # These change no score, but stored predictions and models hold them.
        rows = dataset.inputs.index.to_numpy(), list(dataset.ids), dataset.table_columns
        return dataset.fingerprint, rows, dataset.reading, self.splitting, network

    def check(self, method: Any, hidden: Any = None, is_tuned: bool = False) -> None:
        self._method(method, hidden, Stopping()).check(self.dataset)
        if is_tuned and not (self._validation_rows or self.dataset.truth_table):
            raise InputError("Tuning chooses on validation rows. Raise the validation fraction.")
        if method.family != "reference":
            check_voters(self.network, self._validation_rows)

    @cached_property
    def _validation_rows(self) -> int:
        """The fewest in any repeat. Working it out refuses a split that cannot be made."""
        origins = self.splitting.folds or 1 if self.splitting.split == "time" else 1
        splits = (split_rows(self.dataset, self.splitting, at, 0) for at in range(origins))
        return min(split.validation.size for split in splits)

    def fit(self, method: Any, hidden: Any, stopping: Stopping, repeat: Repeat) -> Trained:
        parts, method = self._parts(repeat), self._method(method, hidden, stopping)
        if isinstance(method, SeasonalNaive):
            return method.fit_within(self.dataset, parts.training)
        return method.fit(parts.training, parts.validation, seed=repeat.seed, n_jobs=1)

    def test(self, trained: Trained, repeat: Repeat) -> Tested:
        parts, model = self._parts(repeat), trained.model
        predicted = model.predict(parts.test.inputs)
        scores = _scores(trained, parts, predicted) | self._held_out(model, parts, predicted)
        if isinstance(model, NetworkModel):
            scores["n_genes"] = model.genome.size
        if isinstance(model, NetworkModel) and self.splitting.split != "training":
            model = model.holding_out(parts.test, parts.validation)
        return Tested(scores, model, prediction_text(parts.test, predicted))

    def _held_out(self, model: Any, parts: Parts, predicted: np.ndarray) -> dict[str, Any]:
        """Every score on the test rows: the model's, and that of learning nothing."""
        test, costs, shares = parts.test, self.network.costs, None
        table = None if costs is None else cost_table(costs, test.classes)
        if test.task == "classification" and hasattr(model, "predict_proba"):
            shares = model.predict_proba(test.inputs)

        def columns(sets: list[np.ndarray], answers: Any, shares: Any) -> list[dict[str, Any]]:
            found = weighted_scores(test, np.array(sets), answers, shares, table)
            return [{f"test_{name}": value for name, value in own.items()} for own in found]

        weights, fewer = row_weights(test), []
        blocks = jackknife_blocks(self.dataset, parts.split.test, self.splitting.split)
        if blocks is not None and len(np.unique(blocks[weights > 0])) > 1:
            # Repeats cannot show how much these very rows matter. A jackknife can.
            fewer = [weights * (blocks != at) for at in range(BLOCKS)]
        scores, *left_out = columns([weights, *fewer], predicted, shares)
        (trivial,) = columns([weights], *trivial_answers(parts.training, len(test), table))
        scores |= {"baselines": trivial, "trivial_score": trivial[f"test_{MAIN_SCORE[test.task]}"]}
        if left_out:
            scores["left_out"] = {name: [x[name] for x in left_out] for name in left_out[0]}
        return scores

    def _method(self, method: Any, hidden: Any, stopping: Stopping) -> Method:
        if method.family == "reference":
            return method
        network = self.network if hidden is None else replace(self.network, hidden=hidden)
        return NetworkMethod(network, method, stopping, is_compared=True)

    def _parts(self, repeat: Repeat) -> Parts:
        held, parts = _latest_parts.get(self.dataset, (None, None))
        if parts is None or held != (self.splitting, repeat):
            parts = Parts.of(self.dataset, split_rows(self.dataset, self.splitting, *repeat))
            _latest_parts.clear()
            _latest_parts[self.dataset] = (self.splitting, repeat), parts
        return parts


def _scores(trained: Trained, parts: Parts, predicted: np.ndarray) -> dict[str, Any]:
    """`predicted` is the model's answer on the test rows."""
    (_, training, validation, test), model = parts, trained.model
    scores: dict[str, Any] = {
        "n_train": len(training),
        "n_validation": len(validation or ()),
        "n_test": len(test),
    }
    if hasattr(model, "outputs"):
        scores["test_mse"] = mean_squared_error(model, test)
    if test.task == "classification":
        truth = test.targets.to_numpy()[:, 0]
        scores["one_class"] = len(pd.unique(predicted)) == 1 < len(pd.unique(truth))
        scores["solved"] = test is training and bool((predicted == truth).all())
    if fit := trained.fit:
        shape, genome = model.architecture, fit.final_genome
        if model.is_grown:
            ends = Architecture(shape.n_inputs, (), shape.n_outputs, shape.activation, shape.output)
            shape, genome = Graph(ends).champion(genome)
        final = replace(model, architecture=shape, genome=genome)
        is_picked = np.array_equal(fit.final_genome, fit.genome)
        scores["final_test_mse"] = (
            scores["test_mse"] if is_picked else mean_squared_error(final, test)
        )
        scores |= _errors(fit, scores.get("solved", False))
        for name, rows in {"train": training, "validation": validation}.items():
            if rows and test.task == "regression":
                scores[f"{name}_r2"] = score_predictions(rows, model.predict(rows.inputs))["r2"]
            elif rows:
                scores[f"{name}_accuracy"] = fit.columns[f"{name}_accuracy"][fit.picked]
    return scores


def _errors(fit: Fit, solved: bool) -> dict[str, float]:
    history, errors = fit.columns, dict[str, float]()
    for name in ("train_mse", "validation_mse"):
        errors |= {name: history[name][fit.picked], f"final_{name}": history[name][-1]}
    if solved:
        perfect = history["cost"][history["train_accuracy"] == 1]
        errors["cost_to_solve"] = perfect[0] if perfect.size else history["cost"][fit.picked]
    return errors


def prediction_text(test: Dataset, predicted: np.ndarray) -> str:
    """JSON columns with a row for each test row and target.

    Of a large test set they hold an even sample, or a forecast's latest rows.
    """
    names = list(test.targets.columns)
    count = min(len(test), max(MAX_PREDICTIONS // len(names), 1))
    columns: dict[str, list[Any]] = {}
    if test.times is None:
        kept = np.linspace(0, len(test) - 1, count).round().astype(int)
    else:
        kept = _by_series(test, np.arange(len(test) - count, len(test)))
        times = test.times.take(kept)
        times = times if times.dtype.kind in "iuf" else times.astype(str)
        columns["time"] = times.tolist() * len(names)
    columns["target"] = [name for name in names for _ in kept]
    for title, values in (("truth", test.targets.to_numpy()), ("prediction", predicted)):
        flat = np.reshape(values, (len(test), -1))[kept].T.ravel()
        labelled = test.task == "classification"
        columns[title] = list(map(str, flat)) if labelled else flat.astype(float).tolist()
    return json.dumps({"row": test.targets.index.to_numpy()[kept].tolist() * len(names)} | columns)


def _by_series(test: Dataset, rows: np.ndarray) -> np.ndarray:
    if not (test.ordering and test.ordering.series):
        return rows
    series = pd.factorize(test.ids[test.ordering.series].take(rows))[0]
    return rows[np.argsort(series, kind="stable")]
