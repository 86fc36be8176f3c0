"""What every learner must do on a user's own function."""

import os
import pickle
import random

import numpy as np
import pytest
from scipy.optimize import rosen

import evoann
from evoann import Function, InputError, Optimizer, minimize
from evoann.functions import function as function_module
from evoann.storage.archive import read_archive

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
    assert np.isfinite(result.x).all() and result.message.startswith("The budget is spent.")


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


@pytest.mark.parametrize("learner", ["ga-classic", "ga", "es", "cma", "de", "hill-climb"])
def test_under_noise_no_lucky_value_is_reported(learner):
    rng = np.random.default_rng(0)
    results = [minimize(lambda x: rng.normal(), START, learner, 300, noisy=True) for _ in range(30)]
    assert sum(x.interval[0] < 0 < x.interval[1] for x in results) >= 25
    assert {x.nfev for x in results} == {300}
    found = minimize(lambda x: bowl(x) + rng.normal(0, 0.1), START, learner, 4000, noisy=True)
    assert bowl(found.x) < -0.5


def test_under_noise_failed_calls_are_left_out_of_the_mean():
    rng = np.random.default_rng(0)

    def flaky(x):
        return np.nan if rng.random() < 0.1 else bowl(x) + rng.normal(0, 0.1)

    result = minimize(flaky, START, budget=2000, noisy=True)
    assert result.success and result.fun == pytest.approx(-1, abs=0.1) and result.invalid > 100


@pytest.mark.parametrize("learner", ["hill-climb", "ga", "cma"])
@pytest.mark.parametrize(("target", "is_reachable"), [(-3, False), (-1.3, False), (2, True)])
def test_under_noise_a_target_is_believed_only_after_new_values(learner, target, is_reachable):
    rng = np.random.default_rng(0)
    calls = Recorded(lambda x: bowl(x) + rng.normal(0, 2))
    result = minimize(calls, START, learner, 1500, target=target, noisy=True)
    assert (
        result.success == is_reachable == (result.nfev < 1500) == ("was reached" in result.message)
    )
    assert result.nfev == len(calls.values) <= 1500


def test_under_noise_a_start_that_is_clearly_better_is_returned():
    rng = np.random.default_rng(0)
    result = minimize(lambda x: rosen(x) + rng.normal(0, 0.01), np.ones(20), budget=300, noisy=True)
    assert result.x.tolist() == [1] * 20 and abs(result.fun) < 0.01


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_reused_array_and_masked_values_do_not_mislead(vectorized):
    buffer = np.zeros(100)

    def reusing(x):
        count = len(np.atleast_2d(x))
        buffer[:count] = ((x - 3) ** 2).sum(axis=-1)
        return buffer[:count]

    def masking(x):
        return np.ma.masked_array(
            ((x - 3) ** 2).sum(axis=-1) + 5 - 1e9 * (x[..., 0] < 1), x[..., 0] < 1
        )

    for function, lowest in ((reusing, 0), (masking, 5)):
        result = minimize(function, [1, 1], budget=800, vectorized=vectorized)
        assert result.fun == pytest.approx(lowest, abs=1e-6)
        assert result.x == pytest.approx([3, 3], abs=1e-3)


@pytest.mark.parametrize("function", [rosen, lambda x: x[0] ** 2 + x[1] ** 2])
def test_a_function_that_wants_points_in_columns_is_refused(function):
    with pytest.raises((InputError, IndexError), match=r"function\(X\.T\)"):
        minimize(function, np.zeros(10), vectorized=True)


@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_the_best_point_survives_an_exception(fault, tmp_path):
    def failing(x):
        if len(calls.points) == 250:
            raise fault
        return bowl(x)

    calls, path = Recorded(failing), tmp_path / "run"
    with pytest.raises(fault) as caught:
        minimize(calls, START, budget=300, checkpoint=path)
    best, result = np.argmin(calls.values), caught.value.result
    assert (result.fun, result.x.tolist()) == (calls.values[best], calls.points[best].tolist())
    assert str(result.x[0]) in caught.value.__notes__[-1]
    assert read_archive(path).arrays["objective.lowest_point"].tolist() == result.x.tolist()


@pytest.mark.parametrize("noisy", [False, True])
def test_max_seconds_holds_between_slow_calls(noisy, monkeypatch):
    calls = Recorded()  # By this clock, each call takes a second.
    monkeypatch.setattr(function_module, "perf_counter", lambda: len(calls.values))
    result = minimize(calls, START, "de", max_seconds=19.5, noisy=noisy)
    assert result.nfev == len(calls.values) == 20 and "time is up" in result.message
    assert noisy or (result.fun, result.history["cost"].iloc[-1]) == (min(calls.values), 20)


def test_ga_classic_does_not_score_unchanged_children_again():
    points = minimize(bowl, START, "ga-classic", 1000, keep_points=True).points
    assert len(np.unique(points, axis=0)) > 980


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
