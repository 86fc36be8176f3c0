"""What every learner must do on a user's own function."""

import os
import pickle
import random

import numpy as np
import pytest

import evoann
from evoann import Function, InputError, Optimizer, minimize

FREE = ["ga-classic", "ga", "es", "cma", "de", "anneal", "hill-climb", "random"]
GRADIENTS = ["backprop", "adam", "rprop", "lbfgs", "memetic"]
START = np.array([1.5, -2.0, 0.5])


def bowl(x):
    return float(((x - 0.3) ** 2).sum() - 1)


class Recorded:
    def __init__(self, function=bowl):
        self.function, self.points, self.values = function, [], []

    def __call__(self, x):
        self.points.append(x.copy())
        self.values.append(self.function(x))
        return self.values[-1]


@pytest.mark.parametrize("learner", FREE + GRADIENTS)
def test_the_result_is_the_best_call_within_the_budget(learner):
    states, calls = (random.getstate(), np.random.get_state()[1].tolist()), Recorded()  # noqa: NPY002
    options = {"gradient": lambda x: 2 * (x - 0.3)} if learner in GRADIENTS else {}
    result = minimize(calls, START, learner, budget=777, **options)
    best = np.argmin(calls.values)
    assert (result.fun, result.x.tolist()) == (calls.values[best], calls.points[best].tolist())
    assert result.nfev == len(calls.values) <= 777
    assert result.nfev == 777 or learner in GRADIENTS
    assert result.fun < bowl(START) / 3
    assert result.history["value"].dropna().is_monotonic_decreasing
    assert minimize(bowl, START, learner, budget=777, **options).fun == result.fun
    assert states == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize("learner", FREE)
@pytest.mark.parametrize("size", [1, 1000])
def test_bounds_of_unlike_scales_hold_and_the_search_improves(learner, size):
    high = np.resize([1e-3, 1e4], size)
    calls = Recorded(lambda x: float((1 - x / high).sum()))
    result = minimize(calls, high / 10, learner, budget=400, bounds=[(0, x) for x in high])
    assert np.all((np.array(calls.points) >= 0) & (np.array(calls.points) <= high))
    assert result.fun < calls.function(high / 10)


def test_the_gradient_follows_the_bounds():
    bounds = [(1, 2), (None, -1), (0, None)]
    result = minimize(bowl, START, "lbfgs", bounds=bounds, gradient=lambda x: 2 * (x - 0.3))
    assert result.x == pytest.approx([1, -1, 0.3], abs=1e-4)


@pytest.mark.parametrize("learner", FREE)
def test_values_that_are_not_finite_rank_last_and_are_counted(learner):
    calls = Recorded(lambda x: -np.inf if x[0] > 1.6 else np.nan if x[1] <= -2 else bowl(x))
    result = minimize(calls, START, learner, budget=500)
    assert result.invalid == np.sum(~np.isfinite(calls.values)) > 0
    assert -1 <= result.fun < np.inf
    hopeless = minimize(lambda x: np.nan, START, learner, budget=300)
    assert not hopeless.success and "No finite value" in hopeless.message


@pytest.mark.parametrize("learner", ["ga", "es", "cma", "de", "hill-climb"])
@pytest.mark.parametrize("function", [lambda x: 0.0, lambda x: float(x[0])])
def test_flat_and_unbounded_functions_leave_the_state_finite(learner, function):
    result = minimize(function, START, learner, budget=5000)
    assert np.isfinite(result.x).all() and result.message == "The budget is spent."


@pytest.mark.parametrize("learner", FREE)
def test_ask_and_tell_equal_the_one_call_in_any_order_and_across_a_pickle(learner):
    search, rng = Optimizer(START, learner), np.random.default_rng(0)
    for _ in range(6):
        candidates = rng.permutation(search.ask())
        search = pickle.loads(pickle.dumps(search))
        with pytest.raises(InputError, match="not asked for"):
            search.tell(candidates + 1, np.zeros(len(candidates)))
        for part in filter(len, np.array_split(candidates, 2)):
            search.tell(part, [bowl(x) for x in part])
    whole = minimize(bowl, START, learner, budget=search.result.nfev)
    assert (whole.fun, whole.x.tolist()) == (search.result.fun, search.result.x.tolist())


@pytest.mark.parametrize("learner", [*FREE, "adam"])
def test_a_resumed_search_equals_an_unbroken_one(learner, tmp_path):
    options = {"gradient": np.sign, "checkpoint": tmp_path / "run"}
    minimize(bowl, START, learner, budget=300, **options)
    resumed = minimize(bowl, START, learner, budget=700, **options)
    unbroken = minimize(bowl, START, learner, budget=700, gradient=np.sign)
    assert (resumed.fun, resumed.nfev) == (unbroken.fun, unbroken.nfev)


@pytest.mark.parametrize("learner", ["ga-classic", "ga", "es", "cma", "de", "hill-climb"])
def test_under_noise_no_lucky_value_is_reported(learner):
    rng = np.random.default_rng(0)
    results = [minimize(lambda x: rng.normal(), START, learner, 300, noisy=True) for _ in range(30)]
    assert sum(x.interval[0] < 0 < x.interval[1] for x in results) >= 25
    assert {x.nfev for x in results} == {300}
    found = minimize(lambda x: bowl(x) + rng.normal(0, 0.1), START, learner, 4000, noisy=True)
    assert bowl(found.x) < -0.5


def test_cma_learns_a_rotated_ellipsoid_and_restarts_out_of_a_local_minimum():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
    steep = minimize(lambda x: np.logspace(0, 6, 10) @ (turn @ x) ** 2, np.ones(10), target=1e-8)
    assert steep.success and steep.nfev < 5000  # pycma takes about 4,000.

    def rastrigin(x):
        return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)

    assert minimize(rastrigin, [3, 3, 3], budget=1e5, target=1e-6, vectorized=True).success


def test_workers_change_nothing_and_their_death_has_a_cause():
    results = [minimize(lambda x: bowl(x), START, budget=40, n_jobs=jobs) for jobs in (1, 2)]
    assert results[0].fun == results[1].fun
    with pytest.raises(InputError, match="worker process died"):
        minimize(lambda x: os._exit(1), START, n_jobs=2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"function": lambda x: None}, "no value for"),
        ({"function": lambda x: x}, "one number for each"),
        ({"bounds": [(1, 0)] * 3}, "reversed"),
        ({"learner": "adam"}, "no gradient"),
        ({"learner": "neat"}, "links"),
    ],
)
def test_mistakes_are_named(arguments, words):
    with pytest.raises(InputError, match=words):
        minimize(**{"function": bowl, "x0": START} | arguments)


def test_a_function_is_compared_like_a_table(tmp_path):
    problem = Function(bowl, START, gradient=lambda x: 2 * (x - 0.3))
    results = evoann.compare(
        problem, learners=["cma", "lbfgs"], budget=600, repeats=4, out=tmp_path
    )
    assert results.answers()["outcome"][0] == "equivalent"
    assert results.trials["test_value"].tolist() == pytest.approx([-1] * 8, abs=1e-5)
