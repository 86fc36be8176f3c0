"""Every registered learner, on every kind of problem, through the one `fit`.

A pair either trains or is refused by name. `accepts` says which, so a new learner or a new kind of
problem is tested against all the others without being listed here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.training.protocols import (
    ContinuousEpisodeProblem,
    DifferentiableProblem,
    EpisodeProblem,
)
from tests.all_learners import ALL_LEARNERS, ON_ROWS

CENTRE = np.array([1.5, -0.5, 1.0])


def rows():
    X = np.random.default_rng(0).normal(size=(160, 2)).astype(np.float32)
    return X, np.tanh(X[:, 0] - X[:, 1])


def bowl(x):
    return float(((x - CENTRE) ** 2).sum())


def function():
    return evoann.Function(bowl, np.zeros(3), gradient=lambda x: 2 * (x - CENTRE))


class Bowl(evoann.Problem):
    encoding = evoann.Vector(np.zeros(3))

    def losses(self, candidates):
        return ((candidates - CENTRE) ** 2).sum(axis=1)


def copy_the_input(network):
    wanted = np.linspace(-1, 1, 5)[:, None]
    return -float(((network(wanted) - wanted) ** 2).mean())


def game():
    return evoann.NetworkFitness(copy_the_input, inputs=1, outputs=1, noisy=False)


def module():
    nn = pytest.importorskip("torch").nn
    return evoann.TorchProblem(
        lambda: nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)), *rows()
    )


class Kind(NamedTuple):
    make: Callable
    offers: set
    has_links: bool
    budget: int
    gain: Callable
    """From the test scores to the share of the way from no learning to a perfect result."""
    settings: dict = {}  # noqa: RUF012
    suits: Callable = lambda learner: True


KINDS = {
    "table": Kind(rows, ON_ROWS, True, 3000, lambda x: x["r2"], {"hidden": 3}),
    "module": Kind(module, ON_ROWS, False, 1500, lambda x: x["r2"]),
    "function": Kind(
        function, {DifferentiableProblem}, False, 3000, lambda x: 1 - x["test_value"] / 3.5
    ),
    "own problem": Kind(Bowl, set(), False, 3000, lambda x: 1 - x["test_value"] / 3.5),
    "game": Kind(game, set(), True, 1500, lambda x: 1 + x["test_return"] / 0.5, {"hidden": 2}),
    "choices": Kind(
        lambda: "CartPole-v1", {EpisodeProblem}, True, 400_000, lambda x: x["test_return"] / 500
    ),
    # Continuous actions have two tasks, since each family has one that misleads it: on Pendulum,
    # several kinds of evolution settle for spinning, and on MountainCar gradients for standing.
    "numbers by episodes": Kind(
        lambda: "MountainCarContinuous-v0",
        {EpisodeProblem, ContinuousEpisodeProblem},
        True,
        5_000_000,
        lambda x: x["test_return"] / 95,
        suits=lambda learner: EpisodeProblem not in learner.needs,
    ),
    "numbers by steps": Kind(
        lambda: "Pendulum-v1",
        {EpisodeProblem, ContinuousEpisodeProblem},
        True,
        300_000,
        lambda x: (x["test_return"] + 1200) / 1050,
        suits=lambda learner: EpisodeProblem in learner.needs,
    ),
}


def accepts(kind, learner):
    return set(learner.needs) <= kind.offers and (kind.has_links or learner.name != "neat")


def pairs(accepted):
    return [
        pytest.param(kind, learner, id=f"{name}-{learner.label}")
        for name, kind in KINDS.items()
        for learner in ALL_LEARNERS
        if accepts(kind, learner) == accepted and kind.suits(learner)
    ]


def fit(kind, learner, budget, **options):
    return evoann.fit(kind.make(), learner=learner, budget=budget, **kind.settings, **options)


def outcome(result):
    return result.history.drop(columns="seconds"), result.scores


@pytest.mark.parametrize(("kind", "learner"), pairs(accepted=True))
def test_it_gains_much_within_its_budget(kind, learner):
    budget = kind.budget
    result = fit(kind, learner, budget, n_jobs=1)
    assert 0 < result.model.training["cost"] <= budget
    assert kind.gain(result.scores.loc["test"]) > (0.4 if learner.name == "random" else 0.7)


@pytest.mark.parametrize(("kind", "learner"), pairs(accepted=True))
def test_a_resumed_run_equals_an_unbroken_one_with_other_jobs(kind, learner, tmp_path):
    budget, path = min(kind.budget // 4, 200_000), tmp_path / "run.checkpoint"
    if not learner.search.can_resume:
        with pytest.raises(evoann.InputError, match=learner.name):
            fit(kind, learner, budget, checkpoint=path)
        return
    fit(kind, learner, budget, checkpoint=path, max_steps=2, n_jobs=1)
    resumed = fit(kind, learner, budget, checkpoint=path, max_steps=4, n_jobs=1)
    unbroken = fit(kind, learner, budget, max_steps=4, n_jobs=2)
    for own, other in zip(outcome(resumed), outcome(unbroken), strict=True):
        pd.testing.assert_frame_equal(own, other, check_exact=True)


@pytest.mark.parametrize(("kind", "learner"), pairs(accepted=False))
def test_what_it_cannot_train_is_refused_by_name(kind, learner):
    with pytest.raises(evoann.InputError, match=f"^{learner.name} .*needs only losses"):
        fit(kind, learner, kind.budget)


def test_es_leaves_a_dead_end_under_a_given_budget_too():
    assert evoann.Policy(budget=20_000_000).fit("Pendulum-v1").score() > -250
