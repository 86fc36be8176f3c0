"""A contest is the part of a study within which learners are paired: one data set, under one
value of each shared condition."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoann.comparison.statistics import Dependence
from evoann.comparison.traces import Trace
from evoann.errors import InputError, unknown_name
from evoann.study.record import StudyRecord
from evoann.training.description import ProblemInfo

DEFAULT_MARGIN = 0.02

Where = Mapping[str, object]
"""Values of shared conditions, such as {"hidden": 16}."""


@dataclass(frozen=True, eq=False)
class Contest:
    record: StudyRecord
    dataset: str
    conditions: dict[str, Any]
    trials: pd.DataFrame
    """Failed ones too."""
    curves: Mapping[str, Trace]
    """By trial key, for the whole study."""

    @cached_property
    def info(self) -> ProblemInfo:
        """The data set's, with the splits of this contest if they were swept."""
        info, swept = self.record.datasets[self.dataset], self.conditions
        scheme = info.scheme if swept.get("split", "auto") == "auto" else swept["split"]
        return replace(info, scheme=scheme, folds=swept.get("folds", info.folds))

    @property
    def setting(self) -> str:
        return ", ".join(f"{name} = {value_text(value)}" for name, value in self.conditions.items())

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.setting}" if self.conditions else self.dataset

    @cached_property
    def validates(self) -> bool:
        return bool(self.traced["validation_loss"].notna().any())

    @property
    def judged_loss(self) -> str:
        """The column that picks among learners and sets the target. Test data play no part."""
        return "validation_loss" if self.validates else "train_loss"

    @property
    def judged_name(self) -> str:
        part = "validation " if self.validates else "training " * bool(self.info.task)
        return part + self.info.loss

    @property
    def training_name(self) -> str:
        """A function is not trained on, and its curve is the best value so far."""
        return "Best value" if self.info.loss == "value" else f"Training {self.info.loss}"

    @cached_property
    def races_to_solve(self) -> bool:
        return self.info.is_solvable and bool(self.traced["solved"].any())

    @cached_property
    def baseline(self) -> float:
        """The score of learning nothing."""
        return float(self.finished["baseline_score"].mean())

    @cached_property
    def span(self) -> float:
        """The range of the score: 1, or from the baseline to the best where it has a unit."""
        if self.info.score.form == "share" or self.info.score.is_unitless:
            return 1.0
        scores = self.finished[self.info.score.column].replace([np.inf, -np.inf], np.nan)
        best = scores.max() if self.info.score.higher_is_better else scores.min()
        span = abs(self.baseline - (0 if self.info.task else best))
        return next(float(x) for x in (span, scores.abs().max(), 1) if 0 < x < np.inf)

    @property
    def margin(self) -> float:
        """The largest lead in score that counts as equivalent."""
        return DEFAULT_MARGIN * self.span if self.info.margin is None else self.info.margin

    @cached_property
    def finished(self) -> pd.DataFrame:
        return self.trials[self.trials["status"] == "ok"]

    @cached_property
    def learners(self) -> list[str]:
        """Those with a finished trial, in the order given."""
        present = set(self.finished["learner"])
        return [label for label in self.record.learners if label in present]

    @cached_property
    def traced(self) -> pd.DataFrame:
        """The finished trials that have an error curve. A reference has none."""
        trials = self.finished
        return trials[trials["key"].map(self.curves.__contains__).astype(bool) & is_rival(trials)]

    @cached_property
    def processor(self) -> str:
        """The kind that ran most of the data set's trials. Only its seconds are reported."""
        trials = self.record.trials
        ran = trials["processor"][(trials["dataset"] == self.dataset) & (trials["status"] == "ok")]
        return str(ran.mode().iloc[0]) if len(ran) else ""

    def timed(self, trials: pd.DataFrame) -> pd.DataFrame:
        return trials[trials["processor"] == self.processor]

    def traces(self, trials: pd.DataFrame) -> list[Trace]:
        return [self.curves[key] for key in trials["key"]]

    def by_learner(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        groups = dict(iter(trials.groupby("learner")))
        return {label: groups[label] for label in self.record.learners if label in groups}

    @cached_property
    def scored_cases(self) -> float:
        """How many different rows, or else trials, a learner's mean score rests on."""
        repeats = self.finished["repeat"].nunique()
        if self.info.scheme in ("training", "seeds"):
            return max(repeats, 1)
        tested = self.finished["n_test"].mean()
        return tested if self.info.scheme == "given" else min(tested * repeats, self.info.rows)

    def dependence(self, is_test_score: bool) -> Dependence:
        """That of a test score or, if not, of a figure from the validation or training rows."""
        # A given split's rows are allowed for by a jackknife in a score, and as overlap in a cost.
        is_fixed = self.info.scheme in ("training", "seeds", *["given"] * is_test_score)
        if is_fixed or self.finished.empty:
            return Dependence()
        train, validation, test = self._sizes
        used = test if is_test_score else validation or train
        others = train / self.conditions.get("train_fraction", 1) + validation + test - used
        return Dependence(used / others, self.info.scheme == "time")

    @cached_property
    def _sizes(self) -> list[float]:
        return self.finished[["n_train", "n_validation", "n_test"]].mean().tolist()


def is_rival(trials: pd.DataFrame) -> pd.Series:
    """Whether each trial trained the network, and is no mere reference for the others."""
    return trials["family"] != "reference"


def shared_conditions(record: StudyRecord) -> list[str]:
    return [name for name in record.varied if "." not in name]


def value_text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def find_contests(record: StudyRecord) -> list[Contest]:
    """Every contest, by data set and then in the order in which conditions were given."""
    names, curves = shared_conditions(record), _traces(record.curves)
    found = [
        Contest(record, dataset, dict(zip(names, values, strict=True)), trials, curves)
        for (dataset, *values), trials in record.trials.groupby(
            ["dataset", *names], sort=False, dropna=False
        )
    ]
    places = {name: place for place, name in enumerate(record.datasets)}
    return sorted(found, key=lambda contest: places[contest.dataset])


def matching_contests(
    record: StudyRecord, dataset: str | None = None, where: Where | None = None
) -> list[Contest]:
    found = find_contests(record)
    if not found:
        raise InputError("No trial of this study has finished yet. Run it first.")
    if dataset is not None:
        names = [contest.dataset for contest in found]
        if dataset not in names:
            raise unknown_name("data set", dataset, names)
        found = [contest for contest in found if contest.dataset == dataset]
    for name, value in (where or {}).items():
        if name not in shared_conditions(record):
            raise unknown_name("shared condition", name, shared_conditions(record))
        values = [value_text(contest.conditions[name]) for contest in found]
        if value_text(value) not in values:
            raise unknown_name(f"{name} of", value, values)
        found = [one for one, text in zip(found, values, strict=True) if text == value_text(value)]
    return found


def featured(contests: list[Contest]) -> list[Contest]:
    """One contest for each data set: the one under the last value of every condition."""
    return list({contest.dataset: contest for contest in contests}.values())


def _traces(curves: pd.DataFrame) -> dict[str, Trace]:
    # A reference is one trial, with one key, however many conditions it is listed under.
    curves = curves.drop_duplicates(["key", "cost"])
    columns = {name: values.to_numpy() for name, values in curves.loc[:, "cost":].items()}
    return {
        key: {name: values[rows] for name, values in columns.items()}
        for key, rows in curves.groupby("key").indices.items()
    }
