"""A contest is the part of a study within which learners are paired: one data set, under one
value of each shared condition."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from evoann.comparison.traces import Trace
from evoann.errors import InputError, unknown_name
from evoann.plotting.text import exact_fit
from evoann.study.record import StudyRecord
from evoann.training.description import ProblemInfo

Where = Mapping[str, object]


class Choice(TypedDict, total=False):
    """How a plot is told which trials to show."""

    dataset: str | None
    """By default the first."""
    where: Where | None
    """Values of shared conditions, such as {"hidden": 16}. By default the last of each."""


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

    @property
    def is_truth_table(self) -> bool:
        return self.info.scheme == "training"

    @property
    def is_solvable(self) -> bool:
        """Whether success means getting every training row's class right."""
        return self.is_truth_table and self.info.task == "classification"

    @property
    def exact_fit(self) -> float:
        return exact_fit(self.info.task == "classification")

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

    @cached_property
    def untrained_error(self) -> float:
        """The typical training MSE that trials start from."""
        firsts = np.array([trace["train_mse"][0] for trace in self.traces(self.traced)])
        finite = firsts[np.isfinite(firsts)]
        return float(np.median(finite)) if len(finite) else 1.0  # that of scaled targets' mean

    def timed(self, trials: pd.DataFrame) -> pd.DataFrame:
        return trials[trials["processor"] == self.processor]

    def traces(self, trials: pd.DataFrame) -> list[Trace]:
        return [self.curves[key] for key in trials["key"]]

    def by_learner(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        groups = dict(iter(trials.groupby("learner")))
        return {label: groups[label] for label in self.record.learners if label in groups}

    @cached_property
    def overlap(self) -> float:
        """Test rows over the other rows: how far the repeats' splits are from independent."""
        if self.info.scheme in ("training", "given") or self.finished.empty:
            return 0.0  # Only the seed changes between repeats.
        train, validation, test = self.finished[["n_train", "n_validation", "n_test"]].mean()
        return float(test / (train / self.conditions.get("train_fraction", 1) + validation))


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


def pick_contest(record: StudyRecord, **choice: Unpack[Choice]) -> Contest:
    return featured(matching_contests(record, **choice))[0]


def _traces(curves: pd.DataFrame) -> dict[str, Trace]:
    # A reference is one trial, with one key, however many conditions it is listed under.
    curves = curves.drop_duplicates(["key", "cost"])
    columns = {name: values.to_numpy() for name, values in curves.loc[:, "cost":].items()}
    return {
        key: {name: values[rows] for name, values in columns.items()}
        for key, rows in curves.groupby("key").indices.items()
    }
