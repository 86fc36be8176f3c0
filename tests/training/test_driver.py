"""Runs with users' own losses, searches and checkpoints."""

from functools import partial

import numpy as np
import pytest

from evoann.errors import InputError
from evoann.learners import ES, GA, Learner, Memetic, Search, settings
from evoann.network.architecture import Architecture
from evoann.tables.train import train
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping

INPUTS = np.random.default_rng(0).normal(size=(200, 6))
ROWS = Rows(INPUTS, np.sin(INPUTS[:, :1]) + INPUTS[:, 1:2] * INPUTS[:, 2:3] / 2)
NETWORK = Architecture(6, (8,), 1)


def fit(learner, budget=3000, **options):
    return train(NETWORK, ROWS, learner, stopping=Stopping(budget=budget), **options)


def last_error(result):
    return result.history.train_mse.iloc[-1]


def power_error(outputs, targets, power=2):
    return np.mean(np.abs(outputs - targets) ** power)


@pytest.mark.parametrize("learner", [GA(), ES(batch_size="full")], ids=lambda x: x.name)
def test_a_users_smooth_loss_trains_as_well_as_the_built_in_one(learner):
    assert last_error(fit(learner, loss=power_error)) < 1.5 * last_error(fit(learner))


@pytest.mark.parametrize("learner", [GA(), ES()], ids=lambda x: x.name)
def test_a_users_stepped_loss_is_lowered_too(learner):
    def misses(outputs, targets):
        return np.mean(np.abs(outputs - targets) > 0.5)

    losses = fit(learner, loss=misses).history.train_loss
    assert losses.iloc[-1] < 0.5 * losses[0]


def test_a_checkpoint_tells_functions_of_one_name_apart(tmp_path):
    path = tmp_path / "run.checkpoint"
    fit(GA(), 100, loss=partial(power_error, power=1), checkpoint=path)
    fit(GA(), 100, loss=partial(power_error, power=1), checkpoint=path)
    with pytest.raises(InputError, match="not a checkpoint of this run"):
        fit(GA(), 100, loss=partial(power_error, power=3), checkpoint=path)


def test_a_search_that_stops_evaluating_ends_as_converged():
    class Tiring(Search):
        def step(self):
            candidates = [list(self.best * 0.9)] if self.objective.budget.cost < 5 else []
            self.losses = list(self.evaluate(candidates))

    @settings
    class Tired(Learner):
        name, search = "tired", Tiring

    result = fit(Tired())
    assert (result.stop_reason, result.cost) == ("converged", 5)


def test_memetic_trains_the_masked_network():
    mask = np.arange(NETWORK.n_genes) % 2 == 0
    hybrid, plain = (fit(learner, 1000, mask=mask) for learner in (Memetic(), GA()))
    assert last_error(hybrid) < last_error(plain)


def test_es_spends_a_budget_smaller_than_a_generation():
    assert fit(ES(), 4).cost == 4


def test_settings_of_a_replaced_operator_are_refused_and_not_tuned():
    with pytest.raises(InputError, match="mutation_step is a setting of evoann's own mutate"):
        GA(mutate="mutGaussian", mutation_step=5)
    learner = GA(select="selRoulette")
    assert "tournament" not in learner.tuning_space
    assert "tournament" in learner.set_params(select=None).tuning_space


def test_a_stock_operators_bad_argument_is_named():
    with pytest.raises(InputError, match=r"selTournament failed with \{'tournsize': 0\}"):
        fit(GA(select={"name": "selTournament", "tournsize": 0}))


def test_a_roulette_presses_hard_enough_for_our_crossover():
    assert last_error(fit(GA(select="selRoulette"))) < 2 * last_error(fit(GA()))
