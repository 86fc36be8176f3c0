"""A checkpoint resumes when the user's code does what it did, and is refused when it does not."""

import os
import threading
import time
from collections import deque
from functools import partial

import numpy as np
import pytest

import evoann
from evoann.errors import InputError
from evoann.learners import (
    GA,
    OPERATORS,
    Adam,
    DifferentialEvolution,
    Learner,
    Search,
    register_operator,
    settings,
)
from evoann.training.driver import solve
from evoann.training.stopping import Stopping
from evoann.training.vector import Vector
from runs.benchmarks.disruptions import wait_until


def bowl(x, centre=3, floor=0):
    return max(((x - centre) ** 2).sum(), floor)


@pytest.fixture
def run(tmp_path):
    def minimize(function, budget=200, **options):
        options = {"x0": [0.0, 1.0], "checkpoint": tmp_path / "run"} | options
        return evoann.minimize(function, budget=budget, **options)

    return minimize


def guarded(centre):
    @np.errstate(all="ignore")
    def function(x):
        return bowl(x, centre)

    return function


def imports_lazily(centre):
    def function(x):
        import colorsys  # noqa: F401

        return bowl(x, centre)

    return function


EDITS = {
    "under a decorator": (guarded(3), guarded(9)),
    "with an import inside": (imports_lazily(3), imports_lazily(9)),
    "a partial's argument": (partial(bowl, floor=0), partial(bowl, floor=100)),
    "only near the minimum": (partial(bowl, floor=0), partial(bowl, floor=0.01)),
    "only far from the minimum": (bowl, lambda x: bowl(x) + (bowl(x) > 1)),
    "neither at the start nor at the end": (bowl, lambda x: bowl(x) + (0.01 < bowl(x) < 3)),
    "on top of a large constant": (lambda x: 1e8 + bowl(x), lambda x: 1e8 + bowl(x, 5)),
}


@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_a_function_with_other_values_is_refused(run, before, after):
    run(before)
    with pytest.raises(InputError, match=r"had the loss \S+, and now has .* Undo the change"):
        run(after, 400)
    assert run(before, 400).fun == run(before, 400, checkpoint=None).fun


def test_an_environment_variable_counts_only_if_it_changes_a_value(run, monkeypatch):
    def function(x):
        return bowl(x, float(os.environ["CENTRE"]))

    monkeypatch.setenv("CENTRE", "3")
    run(function)
    monkeypatch.setenv("UNRELATED", "1")
    run(function, 300)
    monkeypatch.setenv("CENTRE", "4")
    with pytest.raises(InputError, match="had the loss"):
        run(function, 400)


def test_an_edit_that_changes_no_value_resumes_after_a_few_unbilled_calls(run, tmp_path):
    calls = []
    with (tmp_path / "log").open("w") as log:

        def rewritten(x):
            calls.append(x)
            try:
                print(x, file=log)
            finally:
                value = bowl(x)
            return value

        assert run(rewritten, checkpoint=tmp_path / "other").nfev == len(calls) == 200
        run(bowl)
        calls.clear()
        resumed = run(rewritten, 400)
    whole = run(bowl, 400, checkpoint=None)
    assert (resumed.fun, resumed.nfev) == (whole.fun, 400)
    assert len(calls) < 220


def test_a_slow_function_gets_few_calls_before_it_is_refused(run):
    calls = []

    def slow(x):
        calls.append(time.sleep(0.1))
        return bowl(x, 9)

    run(bowl)
    with pytest.raises(InputError, match="had the loss"):
        run(slow, 400)
    assert len(calls) <= 8


def test_an_edited_gradient_is_refused(run):
    run(bowl, learner="adam", gradient=lambda x: 2 * (x - 3))
    run(bowl, 300, learner="adam", gradient=lambda x: 2 * x - 6)
    with pytest.raises(InputError, match="first steps"):
        run(bowl, 400, learner="adam", gradient=lambda x: 2 * (x + 3))


@pytest.mark.parametrize("by_name", [False, True])
def test_an_edited_operator_is_refused(run, by_name, monkeypatch):
    def learner(factor):
        def mutate(individual):
            individual[0] *= factor
            return (individual,)

        monkeypatch.setitem(OPERATORS, "mine", None)
        del OPERATORS["mine"]
        register_operator("mine", mutate)
        return GA(population=10, mutate="mine" if by_name else mutate)

    run(bowl, learner=learner(0.5))
    run(bowl, 300, learner=learner(0.5))
    with pytest.raises(InputError, match="first steps"):
        run(bowl, 400, learner=learner(0.9))


def noisy(centre):
    rng, calls = np.random.default_rng(), []
    return lambda x: calls.append(1) or bowl(x, centre) + rng.normal()


@pytest.mark.parametrize("declared", [False, True])
def test_a_noisy_function_is_judged_by_its_source_and_says_so(run, declared, caplog):
    run(function := noisy(3), noisy=declared)
    assert run(function, 300, noisy=declared).nfev == 300
    assert "without a replay" in caplog.text
    with pytest.raises(InputError, match="the value of centre"):
        run(noisy(3.1), 400, noisy=declared)
    with pytest.raises(InputError, match="source text"):
        run(lambda x: function(x) + 0.1, 400, noisy=declared)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learner": Adam(learning_rate=0.2)}, "adam's learning_rate was 0.1, and is now 0.2"),
        ({"learner": DifferentialEvolution()}, "the learner was 'adam', and is now 'de'"),
        ({"random_state": 1}, "a change in the seed"),
        ({"x0": [1.0, 1.0]}, "a change in x0"),
        ({"bounds": [(-9, 9)] * 2}, "a change in the bounds"),
    ],
)
def test_a_refusal_names_what_differs_and_the_remedy(run, changes, message):
    options = {"learner": Adam(learning_rate=0.1), "gradient": lambda x: 2 * (x - 3)}
    run(bowl, **options)
    with pytest.raises(InputError, match=f"{message}. .* name another file"):
        run(bowl, **options | changes)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_keeps_the_best_point_and_most_steps(run, error):
    values = []

    def fragile(x):
        if len(values) == 250:
            raise error
        values.append(bowl(x))
        return values[-1]

    with pytest.raises(error):
        run(fragile, 300)
    costs = []
    resumed = run(bowl, 300, callback=lambda record, _: costs.append(record["cost"]) or True)
    assert resumed.fun <= min(values[:-10]) and costs[0] > 6


class Remembering(Search):
    def __init__(self, learner, objective, rng):
        super().__init__(learner, objective, rng)
        self.memory = learner.memory()

    def generate(self):
        return self.best + self.rng.normal(size=(5, 2)) / (1 + len(self.memory["steps"]))

    def update(self, genomes, losses):
        self.memory["steps"].append((losses.min(), genomes[0], "text"))


@settings
class Remembers(Learner):
    name, search = "remembers", Remembering
    memory: object = None


def test_a_searchs_lists_are_saved_and_what_cannot_be_is_refused(run, tmp_path):
    learner = Remembers(memory=lambda: {"steps": [], "recent": deque([1.0], 3)})
    run(bowl, learner=learner)
    resumed, whole = (run(bowl, 400, learner=learner, **x) for x in ({}, {"checkpoint": None}))
    assert resumed.fun == whole.fun
    own_rng = Remembers(memory=lambda: {"steps": [], "rng": np.random.default_rng()})
    with pytest.raises(InputError, match=r"cannot save Remembering.memory, which holds a Gen"):
        run(bowl, learner=own_rng, checkpoint=tmp_path / "other")


def test_state_that_hides_in_a_function_is_refused(run):
    class Shrinking(Search):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            steps = []
            self.constant = lambda: 1
            self.next_size = lambda: steps.append(1) or 1 / len(steps)

        def generate(self):
            return self.best + self.rng.normal(0, self.next_size(), (5, len(self.best)))

        def update(self, genomes, losses):
            self.population, self.losses = genomes, losses

    @settings
    class Shrinker(Learner):
        name, search = "shrinker", Shrinking

    with pytest.raises(InputError, match=r"cannot save Shrinking\.next_size"):
        run(bowl, learner=Shrinker())


def test_a_users_problem_is_checked_by_its_losses(tmp_path):
    class Bowl(evoann.Problem):
        encoding = Vector([0.0, 0.0])

        def __init__(self, centre):
            self.centre = centre

        def losses(self, candidates):
            return ((candidates - self.centre) ** 2).sum(axis=1)

    def solved(centre, budget):
        return solve(
            Bowl(centre),
            DifferentialEvolution(),
            Stopping(budget=budget),
            checkpoint=tmp_path / "run",
        )

    solved(3, 200)
    assert solved(3.0, 400).cost == 400
    with pytest.raises(InputError, match="had the loss"):
        solved(4, 600)


def test_a_second_run_waits_for_the_first(run, caplog):
    costs = []
    later = threading.Thread(
        target=lambda: run(bowl, 400, callback=lambda record, _: costs.append(record["cost"]))
    )

    def start_the_second(record, _):
        if record["step"] == 1:
            later.start()
            wait_until(lambda: "Waiting" in caplog.text)

    run(bowl, 300, callback=start_the_second)
    later.join()
    assert costs[0] > 280
