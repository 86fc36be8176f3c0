"""Splitting a study into contests, within which learners are compared.

A contest is one problem under one value of each swept setting that learners share. Its learners
ran on the same repeats, so their results are paired.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoann.comparison.statistics import Dependence
from evoann.errors import InputError, unknown_name
from evoann.study.record import StudyRecord
from evoann.training.description import ProblemInfo, Scale, is_reference

DEFAULT_MARGIN = 0.02
"""Scores are equivalent if they differ by less than this share of their range."""
CASES_SHARE_OF_COST = 0.25
"""The share of a cost's variance between splits that is put down to the cases in the sample.

Nadeau and Bengio's correction assumes all of it. But a hard validation case raises both families'
losses and the target alike, so most of the variance comes from seeds, and averages out. With real
learners on six kinds of generated table, the share was at most 0.14.
"""
FAMILIES = ("evolution", "gradient")
FAMILY_NAMES = {"evolution": "Evolution", "gradient": "Gradients"}

Trace = Mapping[str, np.ndarray]
"""One trial's curve: for each column of curves.csv, its value at each recorded cost."""
Where = Mapping[str, object]
"""Values of swept settings, such as {"hidden": 16}."""


@dataclass(frozen=True, eq=False)
class Contest:
    record: StudyRecord
    dataset: str
    conditions: dict[str, Any]
    trials: pd.DataFrame
    """All of its trials, including those that failed."""
    curves: Mapping[str, Trace]
    """The curves of the whole study, by trial key."""

    @cached_property
    def info(self) -> ProblemInfo:
        """The problem under these conditions. All conditions are judged by the same score."""
        usual = self.record.datasets[self.dataset]
        for place, info in self.record.variants:
            if place == {"dataset": self.dataset, **self.conditions}:
                return replace(info, score=usual.score)
        return usual

    @property
    def setting(self) -> str:
        return ", ".join(f"{name} = {value_text(value)}" for name, value in self.conditions.items())

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.setting}" if self.conditions else self.dataset

    @cached_property
    def finished(self) -> pd.DataFrame:
        return self.trials[self.trials["status"] == "ok"]

    @cached_property
    def trained(self) -> pd.DataFrame:
        """The finished trials that spent a budget and have a curve: all but the references."""
        trials = self.finished
        has_curve = np.array([key in self.curves for key in trials["key"]], bool)
        return trials[has_curve & ~is_reference(trials)]

    @cached_property
    def learners(self) -> list[str]:
        """The learners that have a finished trial, in the order in which they were given."""
        present = set(self.finished["learner"])
        return [label for label in self.record.learners if label in present]

    @cached_property
    def has_both_families(self) -> bool:
        return set(FAMILIES) <= set(self.trained["family"])

    @cached_property
    def validates(self) -> bool:
        return bool(self.trained["validation_loss"].notna().any())

    @property
    def judged_loss(self) -> str:
        """The column that picks a family's best learner and sets the target."""
        return "validation_loss" if self.validates else "train_loss"

    @property
    def judged_name(self) -> str:
        """The name of one level of that loss. A function's target is a value, not a best value."""
        if self.validates:
            return f"validation {self.info.loss}"
        return self.info.loss if self.info.training_loss else self.training_name

    @property
    def training_name(self) -> str:
        return self.info.training_loss or f"training {self.info.loss}"

    @cached_property
    def races_to_solve(self) -> bool:
        """Whether cost is measured up to solving the problem, instead of up to a target loss."""
        return self.info.is_solvable and bool(self.trained["solved"].any())

    @cached_property
    def baseline(self) -> float:
        """The score of learning nothing."""
        return float(self.finished["baseline_score"].mean())

    @cached_property
    def _finite_scores(self) -> np.ndarray:
        scores = self.finished[self.info.score.column].to_numpy(float)
        return scores[np.isfinite(scores)]

    @cached_property
    def score(self) -> Scale:
        """The problem's score, as a ratio if its values have fallen tenfold or more towards zero.

        Such values differ by orders of magnitude, so their mean would be the worst run's alone.
        A margin that the user gave is a difference, and keeps the score on its own scale.
        """
        info, scores = self.info, self._finite_scores
        if not (info.falls_by_factors and info.margin is None and scores.any()):
            return info.score
        has_fallen = 0 <= scores.min() < np.fmax(self.baseline, scores.max()) / 10
        return replace(info.score, form="ratio") if has_fallen else info.score

    def compared(self, scores: np.ndarray) -> np.ndarray:
        """Scores on the scale on which they are averaged: base-10 logarithms for a ratio."""
        if self.score.form != "ratio":
            return scores
        # Zero has no logarithm, so it counts as a tenth of the smallest positive score.
        smallest = self._finite_scores[self._finite_scores > 0].min()
        return np.log10(np.maximum(scores, smallest / 10))

    @cached_property
    def span(self) -> float:
        """The range of the score. It is 1 for a share or R², and else runs from the baseline's
        score to the best score (for a return or a value) or to zero (for an error)."""
        if self.score.form == "share" or self.score.is_unitless or not self._finite_scores.size:
            return 1.0
        scores = self.compared(self._finite_scores)
        best = scores.max() if self.score.higher_is_better else scores.min()
        is_error = not (self.score.higher_is_better or self.info.score_is_loss)
        span = abs(self.compared(np.array(self.baseline)) - (0 if is_error else best))
        return next(float(x) for x in (span, np.abs(scores).max(), 1) if 0 < x < np.inf)

    @property
    def margin(self) -> float:
        """The largest lead in score that counts as equivalent."""
        return DEFAULT_MARGIN * self.span if self.info.margin is None else self.info.margin

    @cached_property
    def processor(self) -> str:
        """The kind of processor that ran most trials of the problem. Only its seconds count."""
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
        """How many different cases a learner's mean score rests on. Without cases, its trials."""
        repeats, count = self.info.repeats, self.finished["repeat"].nunique()
        if repeats.dependence == "independent":
            return max(count, 1)
        tested = self._sizes["n_test"]
        return tested if repeats.dependence == "same split" else min(tested * count, repeats.cases)

    def dependence(self, is_score: bool) -> Dependence:
        """How the repeats of a score, or else of a cost, depend on each other."""
        repeats = self.info.repeats
        if repeats.dependence == "independent" or self.finished.empty:
            return Dependence()
        if repeats.dependence == "same split" and is_score:
            return Dependence()  # The jackknife alone allows for the choice of test cases.
        train, validation, test = self._sizes.values()
        scored = test if is_score else validation or train
        if repeats.dependence == "serial":
            return Dependence(scored / (train + validation + test - scored), is_serial=True)
        overlap = scored / max(repeats.cases - scored, 1)
        if repeats.dependence == "resampled" and not is_score:
            overlap *= CASES_SHARE_OF_COST
        return Dependence(overlap)

    @cached_property
    def _sizes(self) -> dict[str, float]:
        return {name: self.finished[name].mean() for name in ("n_train", "n_validation", "n_test")}


def shared_conditions(record: StudyRecord) -> list[str]:
    """The swept settings that apply to all learners. A learner's own have a dot in their name."""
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
    contests: Sequence[Contest], dataset: str | None = None, where: Where | None = None
) -> list[Contest]:
    if not (found := list(contests)):
        raise InputError("No trial of this study has finished yet. Run it first.")
    if dataset is not None:
        names = [contest.dataset for contest in found]
        if dataset not in names:
            raise unknown_name("data set", dataset, names)
        found = [contest for contest in found if contest.dataset == dataset]
    for name, value in (where or {}).items():
        if name not in found[0].conditions:
            raise unknown_name("shared condition", name, found[0].conditions)
        values = [value_text(contest.conditions[name]) for contest in found]
        if value_text(value) not in values:
            raise unknown_name(f"{name} of", value, values)
        found = [one for one, text in zip(found, values, strict=True) if text == value_text(value)]
    return found


def featured(contests: Sequence[Contest]) -> list[Contest]:
    """One contest for each data set: the one under the last value of every condition."""
    return list({contest.dataset: contest for contest in contests}.values())


def _traces(curves: pd.DataFrame) -> dict[str, Trace]:
    # A trial that several conditions share is listed under each of them, with the same key.
    curves = curves.drop_duplicates(["key", "cost"])
    columns = {name: values.to_numpy() for name, values in curves.loc[:, "cost":].items()}
    return {
        key: {name: values[rows] for name, values in columns.items()}
        for key, rows in curves.groupby("key").indices.items()
    }
