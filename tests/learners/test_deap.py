import copy
import pickle
import random
import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest
from deap import algorithms, tools
from scipy import stats

from evoann.compute.random import new_stream
from evoann.errors import InputError
from evoann.learners import CMA, ES, GA, OPERATORS, Adam, ClassicGA, register_operator
from evoann.learners.evolution import operators
from evoann.learners.evolution.seeding import own_random_from
from evoann.learners.evolution.stock import STOCK, Slots
from evoann.learners.toolbox import Individual, make_toolbox, mutate_gaussian
from evoann.network.architecture import Architecture
from evoann.tables.train import train
from evoann.training.objective import Objective
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping
from tests import reference

ANY_PROBLEM = Objective(Architecture(1, (), 1), Rows(np.ones((1, 1)), np.ones((1, 1))))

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


@pytest.mark.parametrize(
    "name", [name for name in STOCK["select"] if name != "selRandom" and "Lexi" not in name]
)
@pytest.mark.parametrize("shift", [0.0, -5.0])
def test_selection_favours_lower_error(name, shift):
    losses = np.append(np.linspace(0.05, 1, 39) + shift, np.inf)
    slots = Slots(GA(select=name), ANY_PROBLEM, np.random.default_rng(0))
    assert slots.select(np.zeros((40, 2)), losses, 400).mean() < 18.5


@pytest.mark.parametrize("name", [name for name in STOCK["select"] if "Lexi" in name])
def test_lexicase_keeps_specialists_that_a_mean_would_drop(name):
    rows = Rows(np.eye(2), np.zeros((2, 1)))
    objective = Objective(Architecture(2, (), 1, bias=False), rows)
    population = np.float32([[0, 9], [9, 0], [5, 5], [5, 5], [6, 6]])
    slots = Slots(GA(select=name), objective, np.random.default_rng(0))
    assert (
        {0, 1} <= set(slots.select(population, objective.evaluate(population), 60)) <= {0, 1, 2, 3}
    )
    assert objective.budget.cost == 10


@pytest.mark.parametrize("form", [list, np.array, lambda genes: Individual.of(np.float32(genes))])
def test_the_compiled_mutation_draws_as_deaps_does(form):
    def changes(mutate):
        random.seed(0)
        genes = np.array([mutate(form([0.0] * 50), 1, 2, 0.2)[0] for _ in range(2000)])
        return (genes != 0).mean(axis=0), genes[genes != 0]

    (rates, ours), (_, theirs) = changes(mutate_gaussian), changes(tools.mutGaussian)
    np.testing.assert_allclose(rates, 0.2, atol=0.035)
    assert stats.ks_2samp(ours, theirs).pvalue > 0.01
    assert changes(mutate_gaussian)[1].tolist() == ours.tolist()
    assert list(mutate_gaussian(form([0.0] * 3), 1, 0, 1)[0]) == [1, 1, 1]
    assert not any(mutate_gaussian(form([0.0] * 3), 1, 1, 0)[0])


def test_an_individual_behaves_as_a_list_where_operators_need_it(problem):
    toolbox = make_toolbox(Objective(*problem[:2]))
    one = toolbox.individual()
    one[:2] = [1, 2]
    one.fitness.values = toolbox.evaluate(one)
    for twin in (toolbox.clone(one), copy.deepcopy(one), pickle.loads(pickle.dumps(one))):
        assert (twin, twin.fitness.values) == (one, one.fitness.values)
        twin[0] += 1
        del twin.fitness.values
        assert one[0] == 1 and one.fitness.valid


def test_the_classic_ga_calls_deaps_operators(problem, monkeypatch):
    called = Counter()

    def counted(owner, name):
        function = getattr(owner, name)
        return lambda *given, **rest: called.update([name]) or function(*given, **rest)

    for owner, name in [(tools, "selTournament"), (tools, "cxTwoPoint"), (algorithms, "varAnd")]:
        monkeypatch.setattr(owner, name, counted(owner, name))
    train(*problem[:2], ClassicGA(), stopping=Stopping(max_steps=5))
    assert called["selTournament"] == called["varAnd"] == 4 < called["cxTwoPoint"]


def test_a_strategy_that_needs_more_than_losses_is_refused(problem):
    with pytest.raises(InputError, match=r"adam cannot run by generate.*ES\(\), CMA\(\)"):
        make_toolbox(Objective(*problem[:2]), strategy=Adam())


def test_our_tournament_picks_ranks_as_theory_says():
    stream = new_stream(np.random.default_rng(0))
    winners = operators.tournament(np.arange(10.0), 100_000, 3, stream)
    expected = -np.diff((1 - np.arange(11) / 10) ** 3)
    np.testing.assert_allclose(np.bincount(winners) / 100_000, expected, atol=0.005)


@pytest.mark.parametrize("name", ["cxOnePoint", "cxTwoPoint", "cxUniform"])
def test_swapping_crossovers_lose_no_gene(name):
    parents, children = np.arange(20, dtype=np.float32).reshape(2, 10), np.empty((2, 10))
    Slots(GA(mate=name), ANY_PROBLEM, np.random.default_rng(1)).mate_all(
        children, parents[:1], parents[1:]
    )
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
        ("eaGenerateUpdate", GA()),
        ("eaGenerateUpdate", ClassicGA()),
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
    assert objective.budget.cost == sum(logbook.select("nevals"))
    assert logbook[-1]["mean"] < 0.8 * logbook[0]["mean"]
    assert fame[0].fitness.values == toolbox.evaluate(fame[0])
    assert fame[0].fitness.values[0] == pytest.approx(reference.loss(network, fame[0], rows), 1e-5)


@pytest.mark.parametrize(
    "learner",
    [ClassicGA(), ClassicGA(select="selRoulette", mate="cxBlend"), GA(mutate="mutGaussian")],
)
def test_draws_from_the_global_generator_meanwhile_change_no_result(problem, learner):
    def run():
        return train(*problem[:2], learner, stopping=Stopping(budget=300)).genome.tolist()

    expected, earlier = run(), sys.getprofile()
    sys.setprofile(lambda *_: random.random())  # As another thread might, between any two calls.
    try:
        assert run() == expected
    finally:
        sys.setprofile(earlier)
    assert tools.selection.random is random


@pytest.mark.parametrize("name", [name for slot in STOCK.values() for name in slot] + ["varAnd"])
def test_deap_still_draws_through_the_name_random_that_seeding_replaces(name):
    """`own_random_from` leans on this. If it fails, a new DEAP has changed how operators draw."""
    function = getattr(tools, name, None) or getattr(algorithms, name)
    drawn = {x for x in function.__code__.co_names if x in dir(random) and x != "random"}
    before = function.__globals__["random"]
    with own_random_from(np.random.default_rng(0)):
        assert function.__globals__["random"] is not before
    assert before is random
    # A function imported by its own name, as in `from random import gauss`, would escape.
    assert not any(
        getattr(function.__globals__.get(x), "__self__", None) is random.random.__self__
        for x in drawn
    )
