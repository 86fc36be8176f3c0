"""`args`, `integrality`, `constraints`, `status` and callbacks mean what they do in scipy."""

import itertools

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import evoann
from evoann import Function, InputError, Optimizer, minimize


def bowl(x, centre=3):
    return ((x - centre) ** 2).sum()


@pytest.mark.parametrize("args", [(2,), [2], 2])
def test_args_reach_the_function_and_its_gradient(args):
    result = minimize(bowl, [0, 0], "lbfgs", args=args, gradient=lambda x, centre: 2 * (x - centre))
    assert result.x == pytest.approx([2, 2])


@pytest.mark.parametrize("learner", ["cma", "de", "ga", "ga-classic", "es", "hill-climb"])
def test_whole_numbers_are_whole_in_every_call(learner):
    centre, whole = np.array([2.4, -3.6, 7.9, 0.25]), [True, True, True, False]
    result = minimize(
        bowl, [0.3, 0, 0, 0], learner, 3000, (-5.5, 5.5), args=(centre,), integrality=whole,
        keep_points=True,
    )  # fmt: skip
    assert np.all(result.points[:, :3] % 1 == 0) and np.abs(result.points).max() <= 5.5
    assert result.x == pytest.approx([2, -4, 5, 0.25], abs=0.1)


def test_a_knapsack_agrees_with_trying_every_choice():
    rng = np.random.default_rng(0)
    worth, weight = rng.integers(1, 20, (2, 10))
    choices = np.array(list(itertools.product([0, 1], repeat=10)))
    result = minimize(
        lambda x: -(worth @ x),
        np.zeros(10),
        budget=3000,
        bounds=(0, 1),
        integrality=True,
        constraints=LinearConstraint(weight, ub=35),
    )
    assert -result.fun == (choices @ worth)[choices @ weight <= 35].max()


CONSTRAINTS = {
    "half plane": LinearConstraint([[1, 1, 1]], ub=2),
    "ball": NonlinearConstraint(lambda x: x @ x, 0, 2),
    "box": Bounds([-1, -1, 2], [0.5, 5, 4]),
    "dicts": [
        {"type": "ineq", "fun": lambda x, top: top - x[0], "args": (0.5,)},
        {"type": "eq", "fun": lambda x: x[1] - 2 * x[2]},
    ],
    "simplex": LinearConstraint([[1, 1, 1]], 1, 1),
    "sphere": NonlinearConstraint(lambda x: x @ x, 2, 2),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_constrained_minimum_agrees_with_slsqp(name):
    constraints, centre = CONSTRAINTS[name], np.array([3, 2.5, -1])
    same = (
        LinearConstraint(np.eye(3), constraints.lb, constraints.ub)
        if name == "box"
        else constraints
    )
    start, bounds = np.full(3, 4.0), [(0, 5)] * 3
    exact = optimize.minimize(
        bowl, start, (centre,), "SLSQP", bounds=bounds, constraints=same, tol=1e-12
    )
    result = minimize(
        bowl, start, bounds=bounds, target=exact.fun + 1e-6, args=(centre,),
        constraints=constraints, keep_points=True,
    )  # fmt: skip
    assert result.success and result.maxcv == 0 and result.x == pytest.approx(exact.x, abs=5e-3)
    assert result.point_values.min() > exact.fun - 1e-7  # No call was outside the constraints.


def test_weights_that_sum_to_one_do_not_stick_at_zero():
    centre, total = np.random.default_rng(3).normal(0, 0.3, 10), LinearConstraint(np.ones(10), 1, 1)
    options = {"args": (centre,), "bounds": [(0, 1)] * 10, "constraints": total}
    exact = optimize.minimize(bowl, np.full(10, 0.1), tol=1e-12, **options)
    assert minimize(bowl, np.full(10, 0.1), target=exact.fun + 1e-5, **options).success


@pytest.mark.parametrize("learner", ["de", "ga", "ga-classic", "es", "anneal"])
def test_other_learners_find_their_way_into_the_constraints(learner):
    result = minimize(bowl, [4, 4], learner, 3000, constraints=LinearConstraint([[1, 1]], ub=2))
    assert result.x.sum() <= 2 and result.fun < 9 and result.nfev < 3000
    assert not (result.history["population_worst"] > 1e9).any()


def test_impossible_constraints_give_the_nearest_point_and_no_success():
    constraints = [LinearConstraint([[1]], lb=2), LinearConstraint([[1]], ub=1)]
    result = minimize(bowl, [0], budget=300, constraints=constraints)
    assert (result.status, result.fun, result.nfev) == (5, np.inf, 0)
    assert sum(result.constr) == pytest.approx([1])


def test_an_optimizer_asks_for_the_points_that_minimize_scores():
    options = {"integrality": [True, False], "constraints": LinearConstraint([[1, 1]], ub=4.5)}
    search = Optimizer([0, 0], keep_points=True, **options)
    for _ in range(40):
        points = search.ask()
        search.tell(points, [bowl(x) for x in points])
    told, whole = search.result, minimize(bowl, [0, 0], budget=500, keep_points=True, **options)
    assert told.points.tolist() == whole.points[: told.nfev].tolist()
    assert told.points[0].tolist() == [0, 0] and told.x == pytest.approx([2, 2.5], abs=0.01)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, 0),
        ({"x0": [3, 3]}, 0),
        ({"target": 1}, 0),
        ({"learner": "lbfgs", "x0": [3, 3], "gradient": lambda x: 2 * (x - 3)}, 0),
        ({"budget": 30}, 1),
        ({"target": -1}, 1),
        ({"function": lambda x: 1.0}, 1),
        ({"function": lambda x: x[0]}, 1),
        ({"max_seconds": 1e-9}, 2),
        ({"learner": "adam", "gradient": lambda x: x * np.nan}, 3),
        ({"function": lambda x: np.nan}, 4),
        ({"callback": lambda record, x: True}, 99),
    ],
)
def test_status_says_how_the_search_ended(options, status):
    result = minimize(**{"function": bowl, "x0": [0, 0], "budget": 1000} | options)
    assert (result.status, result.success) == (status, status == 0)


def test_a_callback_of_any_form_stops_the_search_with_stop_iteration():
    seen = []

    def stop(x):
        seen.append(x)
        raise StopIteration

    for callback in (
        stop,
        lambda record, x: stop(x),
        lambda intermediate_result: stop(intermediate_result.x),
        lambda xk, convergence: stop(xk),
    ):
        result = minimize(bowl, [0, 0], callback=callback)
        assert (result.status, result.nit, result.x.tolist()) == (99, 1, seen.pop().tolist())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"integrality": [True] * 3}, "True or False for each of the 2"),
        ({"integrality": True, "bounds": (0.2, 0.8)}, "contain none"),
        ({"constraints": lambda x: x}, "NonlinearConstraint"),
        ({"constraints": LinearConstraint([[1, 1, 1]], 0, 1)}, "3 columns"),
        ({"constraints": NonlinearConstraint(sum, [0, 0], 1)}, "one limit for each"),
        ({"integrality": True, "learner": "adam", "gradient": np.sign}, "whole numbers"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(InputError, match=words):
        minimize(bowl, [0.5, 0.5], **options)


def test_a_comparison_stores_each_trials_best_point(tmp_path):
    ball = NonlinearConstraint(lambda x: x @ x, 0, 8)
    problem = Function(bowl, [0, 0], args=(4,), constraints=ball)
    evoann.compare(problem, learners=["cma"], budget=1000, repeats=2, out=tmp_path, n_jobs=1)
    results = evoann.Results(tmp_path)
    point, trial = results.model("cma", repeat=1).x, results.trial("cma", repeat=1)
    assert point == pytest.approx([2, 2], abs=0.01)
    assert (trial["test_value"], trial["baseline_score"]) == (bowl(point, 4), 32)


@pytest.mark.parametrize("collect", [set, iter])
def test_constraints_may_come_in_any_collection(collect):
    constraints = collect([LinearConstraint([[1, 1]], ub=2)])
    result = minimize(bowl, [0, 0], constraints=constraints, budget=800)
    assert result.x == pytest.approx([1, 1], abs=0.05)


def test_a_callback_that_names_x_first_gets_it_first():
    seen = []
    minimize(bowl, [0, 0], budget=30, callback=lambda xk, val: seen.append((xk.shape, float(val))))
    assert {shape for shape, _ in seen} == {(2,)}


def test_a_search_that_a_bound_pushes_back_onto_x0_has_not_converged():
    result = minimize(bowl, [0, 0], "es", bounds=(0, 1e7), budget=3000)
    assert result.success == (result.fun < 1e-3)
