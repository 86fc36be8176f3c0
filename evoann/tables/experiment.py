"""The experiment for a table: split its rows, train on one part, and score on another."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset, load_dataset
from evoann.data.reading.cells import numbered
from evoann.data.sources import as_pandas, is_built_in, is_table, source_name
from evoann.data.splits import (
    BLOCKS,
    Split,
    describe_test_rows,
    jackknife_blocks,
    settled,
    split_rows,
)
from evoann.data.table_options import DataOptions, Splitting
from evoann.data.targets import target_names
from evoann.errors import InputError
from evoann.learners.neat.genome import Graph
from evoann.network.architecture import Architecture
from evoann.network.options import NetworkOptions
from evoann.plotting.text import layers_text
from evoann.settings import changes, grouped
from evoann.tables.assessment import assess, split_once
from evoann.tables.description import Scoring, describe_table, score_for
from evoann.tables.model import NetworkModel
from evoann.tables.references import Autoregression, LastValue, SeasonalNaive, TableReference
from evoann.tables.scores import (
    MAIN_SCORE,
    mean_squared_error,
    row_weights,
    score_predictions,
    trivial_answers,
    weighted_scores,
)
from evoann.tables.train import NetworkSetup, check_voters, cost_table
from evoann.training.description import ProblemInfo
from evoann.training.experiment import (
    Assessment,
    Experiment,
    Prepared,
    Reference,
    Repeat,
    Run,
    Tested,
    Trained,
)
from evoann.training.history import Fit

MAX_PREDICTIONS = 5000


class Parts(NamedTuple):
    split: Split
    training: Dataset
    validation: Dataset | None
    test: Dataset
    """The same object as `training`, if no rows are held out for a test."""

    @classmethod
    def of(cls, dataset: Dataset, split: Split) -> Self:
        training = dataset.take(split.train)
        validation = dataset.take(split.validation) if split.validation.size else None
        holds_out = split.test.size and not np.array_equal(split.test, split.train)
        test = dataset.take(split.test) if holds_out else training
        return cls(split, training, validation, test)


# Learners take turns on each split, so the latest one is kept for as long as its data set lives.
_latest_parts: WeakKeyDictionary[Dataset, tuple[object, Parts]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class TableExperiment(Experiment):
    settings: ClassVar[tuple[type, ...]] = (DataOptions, Splitting, NetworkOptions, Scoring)

    dataset: Dataset
    splitting: Splitting
    network: NetworkOptions
    score: str = "auto"
    steps: int | None = field(default=None, kw_only=True)
    """How many time steps a row holds, if the data set has no time order that says so."""
    start: NetworkModel | None = field(default=None, kw_only=True)
    """A model that training goes on from."""

    @classmethod
    def accepts(cls, source: Any) -> bool:
        return is_table(source) or is_pair(source)

    @classmethod
    def is_built_in(cls, text: str) -> bool:
        return is_built_in(text)

    @classmethod
    def name_of(cls, source: Any) -> str:
        return source_name(source)

    @classmethod
    def load(
        cls, source: Any, name: str, settings: Mapping[str, Any], cache: dict[Any, Any]
    ) -> Self:
        options, splitting, network, scoring = grouped(settings, *cls.settings)
        key = name, source if isinstance(source, str | os.PathLike) else None, repr(options)
        if key not in cache:
            read = load_pair if is_pair(source) else load_dataset
            cache[key] = read(source, options, name=name)
        return cls(cache[key], splitting, network, scoring.score)

    @property
    def learners(self) -> Sequence[str]:
        return ("ga-classic", "ga", "es", "backprop", "adam")

    @cached_property
    def study_splitting(self) -> Splitting:
        if self.splitting.test_fraction == 0:
            raise InputError("A comparison needs test rows. Give a test fraction above 0.")
        return settled(self.splitting, self.dataset)

    @cached_property
    def info(self) -> ProblemInfo:
        dataset, scheme = self.dataset, self.study_splitting.split
        info = describe_table(
            None if self.network.costs else self.network.loss,
            score_for(self.network) if self.score == "auto" else self.score,
            task=dataset.task,
            rows=len(dataset),
            targets=list(dataset.targets.columns),
            classes=[str(label) for label in dataset.classes],
            scheme=scheme,
            folds=self.study_splitting.folds if scheme in ("k-fold", "time") else None,
            notes=[note for note in dataset.notes if note not in dataset.guesses],
            caveats=list(dataset.guesses),
            tested_on=describe_test_rows(dataset, scheme),
            fingerprint=dataset.fingerprint,
        )
        return replace(info, columns=info.columns | {"network": "str"})

    @property
    def baselines(self) -> Sequence[Reference]:
        """The naive forecasts that join a study of a time series."""
        if not (self.dataset.ordering and self.dataset.ordering.history):
            return []
        if self.dataset.task == "regression":
            return [LastValue(), SeasonalNaive(), Autoregression()]
        return [LastValue()]

    def identity(self, method: Any) -> object:
        dataset, network = self.dataset, None if isinstance(method, Reference) else self.network
        # These change no score, but stored predictions and models contain them.
        rows = dataset.inputs.index.to_numpy(), list(dataset.ids), dataset.table_columns
        return dataset.fingerprint, rows, dataset.reading, self.study_splitting, network

    def check(self, run: Run, is_tuned: bool = False) -> None:
        self._setup(run).check(self.dataset, run.learner)
        if run.repeat.is_compared:
            n_validation = self._fewest_validation_rows
        else:
            n_validation = self.parts(run.repeat).split.validation.size
        if is_tuned and not (n_validation or self.dataset.truth_table):
            raise InputError(
                "Settings are chosen on validation rows, and there are none. "
                "Raise the validation fraction, or give one value for each setting."
            )
        check_voters(self.network, n_validation)

    @cached_property
    def _fewest_validation_rows(self) -> int:
        """The fewest in any repeat. Working it out also refuses a split that cannot be made."""
        splitting = self.study_splitting
        periods = (splitting.folds or 1) if splitting.split == "time" else 1
        splits = (split_rows(self.dataset, splitting, at, 0) for at in range(periods))
        return min(split.validation.size for split in splits)

    def prepare(self, run: Run) -> Prepared:
        parts, setup = self.parts(run.repeat), self._setup(run)
        setup.check_options(self.dataset)
        prepared = setup.prepare(parts.training, parts.validation, run)

        def to_recorded_model(fit: Fit) -> NetworkModel:
            model = prepared.to_model(fit)
            settings = changes(setup.network) | changes(run.stopping) | self._other_settings(run)
            model = replace(model, settings=settings)
            test = None if parts.test is parts.training else parts.test
            return model.holding_out(test, parts.validation)

        return prepared._replace(to_model=to_recorded_model)

    def _other_settings(self, run: Run) -> dict[str, Any]:
        """The rest of the arguments with which an estimator would train as `run` does."""
        return {
            "learner": run.learner,
            "random_state": run.repeat.seed,
            "validation_fraction": self.splitting.validation_fraction,
            "data": changes(self.dataset.coding) or None,
        }

    def check_reference(self, reference: Reference) -> None:
        assert isinstance(reference, TableReference)
        reference.check(self.dataset)

    def train_reference(self, reference: Reference, repeat: Repeat) -> Trained:
        assert isinstance(reference, TableReference)
        parts = self.parts(repeat)
        if isinstance(reference, SeasonalNaive):
            return reference.fit_within(self.dataset, parts.training)
        return reference.fit(parts.training, parts.validation, seed=repeat.seed, n_jobs=1)

    def assess(self, trained: Trained, run: Run) -> Assessment:
        split, training, validation, test = self.parts(run.repeat)
        found = assess(trained.model, training, validation, test)
        stated = list(self.dataset.guesses)
        if split.test.size:
            stated.append(describe_test_rows(self.dataset, self.splitting.split))
        return found._replace(paragraphs=[*filter(None, stated), *found.paragraphs])

    def test(self, trained: Trained, repeat: Repeat) -> Tested:
        parts, model = self.parts(repeat), trained.model
        predicted = model.predict(parts.test.inputs)
        scores = _scores(trained, parts, predicted) | self._held_out(model, parts, predicted)
        if isinstance(model, NetworkModel):
            scores["n_genes"] = model.genome.size
            layers = layers_text(model.architecture.hidden)
            scores["network"] = "grown during training" if model.is_grown else layers
        return Tested(scores, model, prediction_text(parts.test, predicted))

    def _held_out(self, model: Any, parts: Parts, predicted: np.ndarray) -> dict[str, Any]:
        """Every score on the test rows, for the model and for a predictor that learns nothing."""
        test, costs, shares = parts.test, self.network.costs, None
        table = None if costs is None else cost_table(costs, test.classes)
        if test.task == "classification" and hasattr(model, "predict_proba"):
            shares = model.predict_proba(test.inputs)

        def columns(sets: list[np.ndarray], answers: Any, shares: Any) -> list[dict[str, Any]]:
            found = weighted_scores(test, np.array(sets), answers, shares, table)
            return [{f"test_{name}": value for name, value in own.items()} for own in found]

        weights, fewer = row_weights(test), []
        blocks = jackknife_blocks(self.dataset, parts.split.test, self.study_splitting.split)
        if blocks is not None and len(np.unique(blocks[weights > 0])) > 1:
            # All repeats use the same table, so their spread misses the variance that comes from
            # sampling that table. A jackknife over blocks of rows estimates it.
            fewer = [weights * (blocks != at) for at in range(BLOCKS)]
        scores, *left_out = columns([weights, *fewer], predicted, shares)
        (trivial,) = columns([weights], *trivial_answers(parts.training, len(test), table))
        scores |= {"baselines": trivial, "trivial_score": trivial[f"test_{MAIN_SCORE[test.task]}"]}
        if left_out:
            scores["left_out"] = {name: [x[name] for x in left_out] for name in left_out[0]}
        return scores

    def _setup(self, run: Run) -> NetworkSetup:
        network = self.network if run.hidden is None else replace(self.network, hidden=run.hidden)
        return NetworkSetup(network, self.steps, self.start)

    def parts(self, repeat: Repeat) -> Parts:
        """The training, validation and test rows of a repeat."""
        key = self.splitting, repeat
        held, parts = _latest_parts.get(self.dataset, (None, None))
        if parts is None or held != key:
            if repeat.number is None:
                split = split_once(self.dataset, self.splitting, repeat.seed)
            else:
                split = split_rows(
                    self.dataset, self.study_splitting, repeat.number, repeat.study_seed
                )
            parts = Parts.of(self.dataset, split)
            _latest_parts.clear()
            _latest_parts[self.dataset] = key, parts
        return parts


def _scores(trained: Trained, parts: Parts, predicted: np.ndarray) -> dict[str, Any]:
    """A trial's columns other than its test scores. `predicted` is for the test rows."""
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

    For a large test set they hold evenly spaced rows, or the latest rows of a forecast.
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


def is_pair(source: Any) -> bool:
    """Whether `source` is (X, y). Two frames that share a column are two tables instead."""
    if not (isinstance(source, tuple) and len(source) == 2):
        return False
    X, y = map(as_pandas, source)
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.DataFrame):
        return len(X) == len(y) and X.columns.intersection(y.columns).empty
    return all(isinstance(x, pd.DataFrame | pd.Series | np.ndarray | list) for x in (X, y))


def load_pair(pair: tuple[Any, Any], options: DataOptions, *, name: str) -> Dataset:
    """A frame is read like a file. Every column of an array of numbers is an input."""
    if options.target:
        raise InputError("In a pair (X, y), y is the target. Leave the setting target out.")
    X, y = map(as_pandas, pair)
    if np.ndim(X) != 2:
        raise InputError(
            f"X has the shape {np.shape(X)}. Give it a row for each case and a column for each "
            "input, or use TorchProblem for images and sequences."
        )
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows and y has {len(y)}. Give one target for each row.")
    inputs = pd.DataFrame(X).infer_objects()
    if not isinstance(X, pd.DataFrame):
        inputs.columns = [numbered(at) for at in range(inputs.shape[1])]
        if not (options.forced or options.ignore):
            options = replace(options, numeric=tuple(inputs.select_dtypes("number")))
    y = y if isinstance(y, pd.DataFrame | pd.Series) else np.asarray(y)
    names = [f"{x} (target)" if x in inputs else x for x in target_names(y)]
    # Rows are matched by position, as in scikit-learn, and not by their index.
    targets = pd.DataFrame(y).set_axis(names, axis=1).set_axis(inputs.index)
    table = pd.concat([inputs, targets], axis=1)
    return load_dataset(table, replace(options, target=tuple(names)), name=name)
