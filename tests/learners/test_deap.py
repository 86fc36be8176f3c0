import random
from functools import partial

import numpy as np
import pytest
from deap import algorithms, tools

from evoann.compute.random import new_stream
from evoann.errors import InputError
from evoann.learners import CMA, ES, GA, OPERATORS, register_operator
from evoann.learners.evolution import operators
from evoann.learners.evolution.stock import STOCK, mate_with, resolve_operator, select_with
from evoann.learners.toolbox import make_toolbox
from evoann.training.driver import train
from evoann.training.objective import Objective
from evoann.training.stopping import Stopping
from tests import reference

STOCK_OPERATORS = [(slot, name) for slot, names in STOCK.items() for name in names]


def evolve(problem, **operators):
    return train(*problem[:2], GA(**operators), stopping=Stopping(budget=600))


@pytest.mark.parametrize(("slot", "name"), STOCK_OPERATORS)
def test_a_stock_operator_runs_in_its_slot(problem, slot, name):
    by_name = evolve(problem, **{slot: name})
    assert by_name.history.train_mse.iloc[-1] < by_name.history.train_mse[0]
    assert (
        by_name.genome.tolist() == evolve(problem, **{slot: getattr(tools, name)}).genome.tolist()
    )


def test_every_other_operator_of_deap_is_refused_by_name():
    prefixes = {"sel": "select", "cx": "mate", "mut": "mutate"}
    for prefix, slot in prefixes.items():
        for name in dir(tools):
            is_operator = name.startswith(prefix) and name[len(prefix)].isupper()
            if is_operator and name not in STOCK[slot]:
                with pytest.raises(InputError, match=name):
                    GA(**{slot: getattr(tools, name)})


@pytest.mark.parametrize("name", [name for name in STOCK["select"] if name != "selRandom"])
@pytest.mark.parametrize("shift", [0.0, -5.0])
def test_selection_favours_lower_error(name, shift):
    losses = np.append(np.linspace(0.05, 1, 39) + shift, np.inf)
    select, rng = resolve_operator("select", name), np.random.default_rng(0)
    assert select_with(select, rng, np.zeros((40, 2)), losses, 400).mean() < 18.5


def test_our_tournament_picks_ranks_as_theory_says():
    stream = new_stream(np.random.default_rng(0))
    winners = operators.tournament(np.arange(10.0), 100_000, 3, stream)
    expected = -np.diff((1 - np.arange(11) / 10) ** 3)
    np.testing.assert_allclose(np.bincount(winners) / 100_000, expected, atol=0.005)


@pytest.mark.parametrize("name", ["cxOnePoint", "cxTwoPoint", "cxUniform"])
def test_swapping_crossovers_lose_no_gene(name):
    parents, children = np.arange(20, dtype=np.float32).reshape(2, 10), np.empty((2, 10))
    mate = resolve_operator("mate", name)
    mate_with(mate, np.random.default_rng(1), 1.0, children, parents, [0], [1])
    assert np.sort(children, axis=0).tolist() == parents.tolist() != children.tolist()


def test_operators_take_arguments_and_registered_names(problem):
    def nudge(individual, size):
        individual[random.randrange(len(individual))] += random.gauss(0, size)
        return (individual,)

    register_operator("nudge", nudge)
    try:
        named = evolve(problem, mutate={"name": "nudge", "size": 0.5})
        with pytest.raises(InputError, match="size"):
            GA(mutate="nudge")
    finally:
        del OPERATORS["nudge"]
    assert named.genome.tolist() == evolve(problem, mutate=partial(nudge, size=0.5)).genome.tolist()


def test_an_operator_that_breaks_the_convention_is_named(problem):
    with pytest.raises(InputError, match="mutate operator must return"):
        evolve(problem, mutate=lambda individual: (individual[1:],))
    with pytest.raises(InputError, match="select operator must return"):
        evolve(problem, select=lambda individuals, k: [list(one) for one in individuals[:k]])


LOOPS = {
    "eaSimple": lambda box, **rest: algorithms.eaSimple(
        box.population(n=30), box, 0.7, 0.5, 20, **rest
    ),
    "eaMuPlusLambda": lambda box, **rest: algorithms.eaMuPlusLambda(
        box.population(n=15), box, 15, 30, 0.5, 0.5, 20, **rest
    ),
    "eaGenerateUpdate": lambda box, **rest: algorithms.eaGenerateUpdate(box, 20, **rest),
}


@pytest.mark.parametrize(
    ("loop", "strategy"),
    [
        ("eaSimple", None),
        ("eaMuPlusLambda", None),
        ("eaGenerateUpdate", ES()),
        ("eaGenerateUpdate", CMA()),
        ("eaGenerateUpdate", CMA(covariance="diagonal")),
    ],
)
def test_deaps_own_loops_run_on_the_kernel(problem, loop, strategy):
    network, rows, _ = problem
    objective, fame = Objective(network, rows), tools.HallOfFame(3)
    statistics = tools.Statistics(lambda individual: individual.fitness.values[0])
    statistics.register("mean", np.mean)
    random.seed(0)
    toolbox = make_toolbox(objective, strategy)
    _, logbook = LOOPS[loop](toolbox, stats=statistics, halloffame=fame, verbose=False)
    assert objective.cost == sum(logbook.select("nevals"))
    assert logbook[-1]["mean"] < 0.8 * logbook[0]["mean"]
    assert fame[0].fitness.values == toolbox.evaluate(fame[0])
    assert fame[0].fitness.values[0] == pytest.approx(reference.loss(network, fame[0], rows), 1e-5)
