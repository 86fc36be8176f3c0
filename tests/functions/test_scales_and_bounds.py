"""A search takes its scales from the start and the bounds, and does not bend a box."""

from functools import partial

import numpy as np
import pytest
from deap import tools
from scipy.optimize import approx_fprime, lsq_linear, rosen

from evoann import InputError, Vector, minimize
from evoann.learners import CMA, GA, ClassicGA
from evoann.learners.evolution.cma_strategies import ScaledCMA

KINDS_OF_BOUNDS = [
    (-5, 5),
    (1e-6, 10),
    (-1e4, -1),
    (0, None),
    (None, 7),
    (0, 1e20),
    (2, 2),
    (None, None),
]
STARTS = [4.0, 1e-3, -30, 0.5, -2e-6, 0, 2, 2300]


def bowl(x):
    return ((x - 3) ** 2).sum()


def slope(x):
    return 2 * (x - 3)


def test_any_genes_stand_for_a_legal_point_and_slopes_are_its_derivative():
    vector, rng = Vector(STARTS, KINDS_OF_BOUNDS), np.random.default_rng(0)
    assert vector.decode(vector.initial_genomes(rng, 1))[0].tolist() == STARTS
    genomes = rng.normal(0, 6, (200, len(STARTS)))
    points = vector.decode(genomes)
    assert np.all((vector.low <= points) & (points <= vector.high))
    np.testing.assert_allclose(vector.decode(vector.encode(points)), points, rtol=1e-9)
    free = vector.low < vector.high
    for genome in genomes[:10]:
        numeric = np.diag(approx_fprime(genome, lambda g: vector.decode(g[None])[0]))
        np.testing.assert_allclose(vector.slopes(genome)[free], numeric[free], rtol=1e-4)


def test_a_box_is_linear_up_to_its_bounds_and_many_decades_are_logarithmic():
    vector = Vector([1, 1e-3], [(-5, 5), (1e-9, 1)])
    points = vector.decode(np.linspace(vector.ranges.low, vector.ranges.high, 10))
    np.testing.assert_allclose(points, np.c_[np.linspace(-5, 5, 10), np.logspace(-9, 0, 10)])


@pytest.mark.parametrize("bounds", [None, (0, None), (1e-12, 1e6), (0, 1e9)])
@pytest.mark.parametrize("learner", ["cma", "de", "ga", "hill-climb"])
def test_steps_follow_the_size_of_each_start(learner, bounds):
    truth = np.array([3e-6, 3, 2000, 1e-6])
    start = [2e-6, 4, 2300, 1.5e-6]
    result = minimize(lambda x: ((x / truth - 1) ** 2).sum(), start, learner, 3000, bounds)
    assert result.x == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize(
    ("start", "bounds"),
    [
        ([0, 0], (0, 1e20)),
        ([1, 1], (-1e15, 1e15)),
        ([0, 0], (-1.7e308, 1.7e308)),
        ([0, 0], (0, 1e7)),
        ([1e-9, 1e-9], None),
        ([1e-17, 1], None),
        ([1e-10, 1e-10], (1e-10, 1e20)),
        ([1e6, -1e6], None),
    ],
)
def test_a_misleading_start_or_box_does_not_hide_the_minimum(start, bounds):
    assert minimize(bowl, start, bounds=bounds, target=1e-10).x == pytest.approx([3, 3], abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_bounds_do_not_slow_the_way_along_a_narrow_valley(seed):
    rng = np.random.default_rng(seed)
    turn, centre = np.linalg.qr(rng.normal(size=(10, 10)))[0], rng.uniform(-4.9, 4.9, 10)

    def ellipsoid(points):
        return ((points - centre) @ turn) ** 2 @ np.logspace(0, 6, 10)

    result = minimize(ellipsoid, np.zeros(10), bounds=(-5, 5), target=1e-8, vectorized=True)
    assert result.success and result.nfev < 5500  # pycma takes about 4,000 with no bounds.


@pytest.mark.parametrize("learner", ["cma", CMA(covariance="diagonal"), "lbfgs"])
def test_a_minimum_on_several_bounds_agrees_with_bounded_least_squares(learner):
    rng = np.random.default_rng(1)
    matrix, values = rng.normal(size=(20, 8)), 6 * rng.normal(size=20)
    exact = lsq_linear(matrix, values, (0, 1), method="bvls")
    assert 3 <= np.count_nonzero(exact.active_mask) < 8
    result = minimize(
        lambda x: ((matrix @ x - values) ** 2).sum(),
        np.full(8, 0.5),
        learner,
        4000,
        (0, 1),
        gradient=lambda x: 2 * matrix.T @ (matrix @ x - values),
    )
    assert result.x == pytest.approx(exact.x, abs=1e-5)


@pytest.mark.parametrize("learner", ["backprop", "adam", "rprop", "lbfgs", "memetic"])
@pytest.mark.parametrize(("start", "bounds"), [([0, 10], (0, 10)), ([1, 1], (1, None))])
def test_gradient_learners_leave_a_bound(learner, start, bounds):
    result = minimize(bowl, start, learner, 6000, bounds, gradient=slope)
    assert result.x == pytest.approx([3, 3], abs=0.02)


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("size", [1e-15, 1, 1e15])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_lbfgs_steps_back_from_where_the_function_is_undefined(bounds, size):
    result = minimize(
        lambda x: size * (x - np.log(x)).sum(),
        [5.0],
        "lbfgs",
        bounds=bounds,
        gradient=lambda x: size * (1 - 1 / x),
    )
    assert result.success and result.x == pytest.approx([1], abs=1e-6)


@pytest.mark.parametrize(
    ("learner", "start", "bounds", "budget"),
    [
        ("backprop", [100, 100], (1e-3, 1e3), 500),
        ("backprop", [5e4, 5e4], (0, 1e5), 500),
        ("cma", [5e5, 5e5], (0, 1e6), 500),
        ("cma", [5e5] * 5, (0, 1e6), 500),
        ("es", [5e4] * 3, (0, 1e5), 10_000),
    ],
)
def test_values_that_agree_far_from_the_minimum_are_no_success(learner, start, bounds, budget):
    result = minimize(bowl, start, learner, budget, bounds, gradient=slope)
    assert result.success == (result.fun < 1e-3)


@pytest.mark.parametrize("learner", ["cma", "rprop", "lbfgs"])
@pytest.mark.parametrize("bounds", [(0, 2), (1e-4, 2)])
def test_a_true_minimum_on_a_bound_is_a_success(learner, bounds):
    result = minimize(bowl, [1, 1], learner, 1000, bounds, gradient=slope)
    assert result.success and result.x == pytest.approx([2, 2])


def test_lbfgs_with_a_wrong_gradient_is_no_success():
    assert not minimize(bowl, [1, 1], "lbfgs", gradient=lambda x: -slope(x)).success


@pytest.mark.parametrize("learner", ["cma", "es", "ga", "de", "ga-classic", "random", "anneal"])
def test_the_result_is_never_worse_than_the_start(learner):
    start = np.ones(50) + 0.001
    result = minimize(rosen, start, learner, 300)
    assert result.fun <= rosen(start) and not result.success


@pytest.mark.parametrize("kind", [GA, ClassicGA])
@pytest.mark.parametrize("bounds", [None, (-100, 100)])
def test_deaps_bounded_operators_bound_x(kind, bounds):
    learner = kind(
        mate=partial(tools.cxSimulatedBinaryBounded, eta=5, low=2, up=10),
        mutate={"name": "mutPolynomialBounded", "low": 2, "up": 10, "indpb": 0.5},
    )
    result = minimize(lambda x: x[0] - x[1], [6, 6], learner, 1000, bounds, keep_points=True)
    assert result.points.min() >= 2 - 1e-12 and result.points.max() <= 10 + 1e-12
    assert result.x == pytest.approx([2, 10], abs=0.1)


def test_a_users_operator_sees_x():
    seen = []
    learner = ClassicGA(mutate=lambda one: (seen.append(list(one)) or one,))
    minimize(bowl, [500, 500], learner, 100, (400, 600))
    assert 400 <= np.min(seen) <= np.max(seen) <= 600


def test_bounds_may_come_from_zip_and_a_start_may_miss_them_by_rounding():
    result = minimize(
        bowl, [-1e-15, 5 + 1e-15], "cma", "auto", zip([0, 0], [5, 5], strict=True), 1e-9
    )
    assert result.x == pytest.approx([3, 3], abs=1e-4)
    with pytest.raises(InputError, match="outside its bounds"):
        minimize(bowl, [-1e-15], bounds=(0, 1e-14))


@pytest.mark.parametrize("population", [8, 9])
def test_cma_draws_mirrored_pairs_and_never_selects_both_of_one(population):
    start = np.zeros(6)
    strategy = ScaledCMA(
        start, 1.0, population, np.random.default_rng(0), Vector(start).ranges, np.ones(6)
    )
    samples = strategy.generate()
    np.testing.assert_array_equal(samples[:4], -samples[-4:])
    products = samples[:4] @ samples[:4].T
    np.testing.assert_allclose(products, np.diag(products.diagonal()), atol=1e-12)

    # Both samples of the first pair beat all others, but only the better one may move the mean.
    losses = np.arange(population) + 1.0
    losses[0], losses[-4] = 0.5, 0.0
    strategy.update(losses)
    weights = np.log((population + 1) / 2) - np.log([1, 2, 3, 4])
    expected = weights @ samples[[-4, 1, 2, 3]] / weights.sum()
    np.testing.assert_allclose(strategy.centroid, expected)
