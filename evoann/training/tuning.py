"""Tuning: train under several settings, and choose among them by validation loss alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from evoann.training.experiment import Run, Trained
from evoann.training.learner import Learner

Candidate = dict[str, Any]
"""Changes to a learner's settings, and perhaps to the network's `hidden`."""
SearchSpace = Mapping[str, Sequence[Any]]
"""The values to try for each setting."""


def tune(
    train: Callable[[Run], Trained], run: Run, candidates: Sequence[Candidate]
) -> tuple[Trained, pd.DataFrame]:
    """Train `run` under each candidate, and keep the one with the lowest validation loss.

    The table has a row for each candidate: its settings, loss, cost and seconds. Where a problem
    has no validation data, the training loss decides.
    """
    rows, best, lowest = [], None, math.inf
    for candidate in candidates:
        trained = train(applied(run, candidate))
        assert trained.fit is not None
        picked = trained.fit.history.iloc[trained.fit.picked]
        column = "train_loss" if math.isnan(picked["validation_loss"]) else "validation_loss"
        loss = picked[column]
        rows.append(candidate | {column: loss, "cost": trained.fit.cost})
        rows[-1]["seconds"] = trained.seconds
        if best is None or loss < lowest:
            best, lowest = trained._replace(chosen=candidate), np.fmin(loss, math.inf)
    assert best is not None
    return best, pd.DataFrame(rows, dtype=object).infer_objects()


def applied(run: Run, candidate: Candidate) -> Run:
    """`run` with the candidate's settings."""
    settings = dict(candidate)
    hidden = settings.pop("hidden", None)
    return run._replace(learner=run.learner.with_settings(**settings), hidden=hidden)


def every_candidate(space: SearchSpace) -> list[Candidate]:
    """Each combination of the listed values."""
    return [dict(zip(space, values, strict=True)) for values in product(*space.values())]


def open_space(learner: Learner, usual: SearchSpace | None = None) -> SearchSpace:
    """`usual`, or else the learner's `tuning_space`, without the settings that were changed."""
    space = usual or learner.tuning_space
    return {name: values for name, values in space.items() if name not in learner.changes()}


def draw_candidates(
    learner: Learner, count: int, seed: int = 0, space: SearchSpace | None = None
) -> list[Candidate]:
    """Up to `count` candidates: the learner's present settings, then random ones from `space`."""
    space = open_space(learner) if space is None else space
    current = learner.get_params()
    first = {name: current[name] for name in space if name in current}
    others = [candidate for candidate in every_candidate(space) if candidate != first]
    drawn = np.random.default_rng(seed).permutation(len(others))[: count - 1]
    return [first, *(others[at] for at in drawn)]


def fit_candidates(
    learner: Learner, space: SearchSpace, tries: int, seed: int, usual: SearchSpace | None = None
) -> list[Candidate]:
    """Every combination of the values in `space`, each with `tries` draws of other settings."""
    free = {
        name: values for name, values in open_space(learner, usual).items() if name not in space
    }
    drawn = draw_candidates(learner, tries, seed, free) if tries > 1 else [{}]
    return [point | other for point in every_candidate(space) for other in drawn]
