"""The one search over settings. Candidates are told apart on validation rows alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset
from evoann.errors import InputError
from evoann.tables.fitting import NetworkMethod
from evoann.tables.method import Trained
from evoann.training.learner import Learner

Candidate = dict[str, Any]
"""Changes to a contestant: settings of its learner, and perhaps `hidden`."""
Space = Mapping[str, Sequence[Any]]
"""The values to try for each setting."""


class Search(NamedTuple):
    best: Trained
    table: pd.DataFrame
    """A row for each candidate: its settings, validation_loss, cost and seconds."""


@dataclass(frozen=True)
class TunedMethod:
    """Trains every candidate from the same seed, and keeps the one that validates best."""

    base: NetworkMethod
    candidates: Sequence[Candidate]

    @property
    def label(self) -> str:
        return self.base.label

    @property
    def family(self) -> str:
        return self.base.family

    def check(self, dataset: Dataset) -> None:
        for candidate in self.candidates:
            self._changed(candidate).check(dataset)

    def fit(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Trained:
        return self.search(training, validation, seed=seed, n_jobs=n_jobs).best

    def search(
        self, training: Dataset, validation: Dataset | None, *, seed: int, n_jobs: int
    ) -> Search:
        """A truth table has no other rows, so there the training rows decide."""
        if len(self.candidates) > 1 and not validation and not training.truth_table:
            raise InputError(
                "Settings are chosen on validation rows, and there are none. "
                "Raise the validation fraction, or give one value for each setting."
            )
        column = "validation_loss" if validation else "train_loss"
        rows, best, lowest = [], None, math.inf
        for candidate in self.candidates:
            trained = self._changed(candidate).fit(training, validation, seed=seed, n_jobs=n_jobs)
            assert trained.fit is not None
            loss = trained.fit.history[column].iloc[trained.fit.picked]
            rows.append(candidate | {column: loss, "cost": trained.fit.cost})
            rows[-1]["seconds"] = trained.seconds
            if best is None or loss < lowest:
                best, lowest = trained._replace(chosen=candidate), np.fmin(loss, math.inf)
        assert best is not None
        return Search(best, pd.DataFrame(rows, dtype=object).infer_objects())

    def _changed(self, candidate: Candidate) -> NetworkMethod:
        settings = dict(candidate)
        hidden = settings.pop("hidden", self.base.network.hidden)
        return replace(
            self.base,
            network=replace(self.base.network, hidden=hidden),
            learner=self.base.learner.with_settings(**settings),
        )


def every_candidate(space: Space) -> list[Candidate]:
    """Each combination of the listed values."""
    return [dict(zip(space, values, strict=True)) for values in product(*space.values())]


def open_space(learner: Learner) -> Space:
    """The learner's own `tuning_space`, less the settings that were changed from their defaults."""
    return {name: x for name, x in learner.tuning_space.items() if name not in learner.changes()}


def draw_candidates(
    learner: Learner, count: int, seed: int = 0, space: Space | None = None
) -> list[Candidate]:
    """The learner as it is, then others from `space`: `count` in all, or all there are."""
    space = open_space(learner) if space is None else space
    current = learner.get_params()
    first = {name: current[name] for name in space}
    others = [candidate for candidate in every_candidate(space) if candidate != first]
    drawn = np.random.default_rng(seed).permutation(len(others))[: count - 1]
    return [first, *(others[at] for at in drawn)]
