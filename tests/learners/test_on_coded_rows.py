"""What holds for every learner of a layered network on coded rows, checked against references."""

import gc
import pickle
import random
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

from evoann.errors import InputError
from evoann.learners import GA, resolve_learner
from evoann.network.architecture import Architecture
from evoann.network.forward import CostMatrix
from evoann.network.kernels import epochs
from evoann.tables.train import train
from evoann.training import checkpoint, objective
from evoann.training.encoding import Layered
from evoann.training.rows import Rows, Scorer
from evoann.training.stopping import Stopping
from tests import reference
from tests.all_learners import ALL_LEARNERS, ON_ROWS

VARIANTS = [x for x in ALL_LEARNERS if set(x.needs) <= ON_ROWS and x.encoding is Layered]


@pytest.fixture(params=VARIANTS, ids=lambda learner: learner.label)
def learner(request):
    return request.param


def fit(problem, learner, budget=400, stopping=None, **options):
    network, rows, validation = problem
    stopping = Stopping(budget=budget, **stopping or {})
    return train(network, rows, learner, validation=validation, stopping=stopping, **options)


def outcome(result):
    return result.final_genome.tolist(), result.history.drop(columns="seconds").to_csv()


def test_one_seed_gives_one_result_on_any_number_of_threads(learner):
    rng = np.random.default_rng(0)
    rows = Rows(rng.normal(size=(1500, 20)), rng.normal(size=(1500, 2)))
    large = Architecture(20, (12,), 2), rows, None
    first = outcome(fit(large, learner, 150, seed=0, n_jobs=1))
    assert outcome(fit(large, learner, 150, seed=0, n_jobs=2)) == first
    assert outcome(fit(large, learner, 150, seed=1)) != first


def test_every_learner_starts_from_the_same_weights(problem, learner):
    assert (
        fit(problem, learner, 3).history.train_mse[0] == fit(problem, GA(), 3).history.train_mse[0]
    )


def test_global_state_is_untouched_and_concurrent_fits_agree(problem, learner):
    def state():
        return pickle.dumps((random.getstate(), np.random.get_state(), np.geterr()))  # noqa: NPY002

    alone = outcome(fit(problem, learner))
    before, filters = state(), list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda _: outcome(fit(problem, learner, n_jobs=2)), range(3)))
    assert together == [alone] * 3
    assert (state(), warnings.filters) == (before, filters)


def test_reported_errors_belong_to_the_returned_weights(problem, learner):
    network, rows, validation = problem
    result = fit(problem, learner, 900)
    picked, final = result.history.iloc[result.picked], result.history.iloc[-1]
    assert picked.validation_mse == result.history.validation_mse.min()
    for reported, genome, part in [
        (picked.train_mse, result.genome, rows),
        (picked.validation_mse, result.genome, validation),
        (final.train_mse, result.final_genome, rows),
    ]:
        assert reported == pytest.approx(reference.loss(network, genome, part), rel=1e-5)
    if learner.family != "gradient" and learner.name != "es":
        assert result.history.train_mse.is_monotonic_decreasing


@pytest.mark.parametrize("budget", [3, 77.5, 400])
def test_cost_equals_an_independent_count_and_keeps_to_the_budget(
    problem, learner, budget, monkeypatch
):
    rows_run = []
    losses, outputs, descend = Scorer.losses, objective.population_outputs, epochs.descend

    def count_losses(self, genomes, loss, *batches):
        if batches:  # The history's own scoring passes none.
            size = self.n_rows if batches[0] is None else len(batches[0])
            rows_run.append(len(genomes) * size)
        return losses(self, genomes, loss, *batches)

    def count_outputs(network, genomes, inputs, threads):
        rows_run.append(len(genomes) * len(inputs))
        return outputs(network, genomes, inputs, threads)

    def count_gradients(*arguments):
        rows_run.append(3 * arguments[10] * arguments[11])
        return descend(*arguments)

    monkeypatch.setattr(Scorer, "losses", count_losses)
    monkeypatch.setattr(objective, "population_outputs", count_outputs)
    monkeypatch.setattr(epochs, "descend", count_gradients)
    result = fit(problem, learner, budget)
    assert result.cost == sum(rows_run) / 250 == result.history.cost.iloc[-1]
    assert budget - 10 < result.cost <= budget or result.stop_reason == "converged"


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({"max_steps": 4}, "steps"),
        ({"max_seconds": 1e-9}, "seconds"),
        ({"target_error": 0.22}, "target"),
        ({"target_rms": 0.22**0.5}, "target"),
        ({"patience": 3}, "patience"),
    ],
)
def test_each_stopping_rule_ends_the_run(problem, learner, rule, reason):
    result = fit(problem, learner, None, rule)
    assert result.stop_reason == reason
    assert reason != "steps" or result.steps == 4
    assert reason != "target" or result.history.train_mse.iloc[-1] <= 0.22
    assert reason != "patience" or result.history.step[result.picked] >= result.steps - 3


def test_watching_a_run_does_not_change_it(problem, learner):
    seen = []
    read_at_once = []
    watched = fit(problem, learner, callbacks=[lambda record, _: seen.append(record) or 7])
    fit(problem, learner, callbacks=[lambda record, _: read_at_once.append(record["diversity"])])
    np.testing.assert_array_equal([record["diversity"] for record in seen], read_at_once)
    assert outcome(watched) == outcome(fit(problem, learner))
    assert [record["step"] for record in seen] == list(range(1, watched.steps + 1))


def test_a_resumed_run_equals_an_unbroken_one(problem, learner, tmp_path, monkeypatch):
    problem = replace(problem[0], hidden=(4,)), *problem[1:]
    path = tmp_path / "run.checkpoint"
    if learner.name == "lbfgs":
        with pytest.raises(InputError, match="lbfgs"):
            fit(problem, learner, checkpoint=path)
        return

    def power_cut(record, genome):
        if record["cost"] > 500:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0.002)
        fit(problem, learner, 700, checkpoint=path, callbacks=[power_cut])
    assert outcome(fit(problem, learner, 700, checkpoint=path)) == outcome(
        fit(problem, learner, 700)
    )
    with pytest.raises(InputError, match="not a checkpoint of this run"):
        fit(problem, learner, 700, checkpoint=path, seed=1)


def test_a_larger_budget_goes_on_from_the_checkpoint(problem, learner, tmp_path):
    if not learner.search.can_resume:
        return
    path, costs = tmp_path / "run.checkpoint", []
    fit(problem, learner, 333, checkpoint=path)
    watch = [lambda record, _: costs.append(record["cost"])]
    longer = fit(problem, learner, 700, checkpoint=path, callbacks=watch)
    assert outcome(longer) == outcome(fit(problem, learner, 700)) and costs[0] > 250
    with pytest.raises(InputError, match="more than the budget"):
        fit(problem, learner, 100, checkpoint=path)


def test_masked_genes_stay_zero_and_a_start_is_kept(problem, learner):
    mask = np.arange(problem[0].n_genes) % 3 > 0
    start = fit(problem, resolve_learner("adam"), mask=mask).genome
    result = fit(problem, learner, mask=mask, start=start)
    assert not result.genome[~mask].any()
    assert result.history.train_mse[0] == pytest.approx(
        reference.loss(*problem[:1], start, problem[1])
    )


def test_huge_weights_in_a_deep_network_stay_finite_or_are_reported(problem, learner):
    deep = Architecture(4, (5,) * 12, 1, "relu", "linear"), *problem[1:]
    for scale in (1.0, 30.0, 1e6):
        result = fit(deep, learner, 200, init="uniform", init_scale=scale)
        assert np.isfinite(result.genome).all()
        assert np.isfinite(result.history.train_mse.iloc[-1]) or result.stop_reason == "diverged"


@pytest.mark.parametrize("recurrent", ["elman", "jordan"])
def test_it_trains_a_recurrent_network(problem, learner, recurrent):
    network, inputs = replace(problem[0], recurrent=recurrent, steps=2), problem[1].inputs
    # An Elman network must recall the first step. A Jordan network could do so only through its
    # one output, which takes the slower learners far longer, so it is asked about the last step.
    deciding = inputs[:, 0 if recurrent == "elman" else 2]
    rows = Rows(inputs, (deciding[:, None] > 0).astype(np.float32))
    history = fit((network, rows, None), learner, 1500).history
    assert history.train_mse.iloc[-1] < (0.22 if learner.name == "random" else 0.125)


def test_the_smallest_problem_runs(learner):
    smallest = Architecture(1, (), 1, bias=False), Rows(np.ones((1, 1)), np.full((1, 1), 0.5)), None
    assert fit(smallest, learner, 2000).history.train_mse.iloc[-1] < 0.01


def mean_absolute_error(outputs, targets):
    return np.abs(outputs - targets).mean()


@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        ("threshold", "mse"),
        ("tanh", "error-rate"),
        ("tanh", "f1"),
        ("tanh", CostMatrix([[0, 1], [3, 0]])),
        ("tanh", mean_absolute_error),
    ],
)
def test_what_has_no_gradient_is_evolved_or_refused_by_name(problem, learner, activation, loss):
    problem = replace(problem[0], activation=activation), *problem[1:]
    if learner.family in ("gradient", "hybrid"):
        with pytest.raises(InputError, match=f"{learner.name} follows gradients"):
            fit(problem, learner, loss=loss)
    else:
        history = fit(problem, learner, 600, loss=loss).history
        assert history.train_loss.iloc[-1] < 0.9 * history.train_loss[0]


def test_memory_is_flat_over_a_run_a_hundred_times_as_long(problem, learner):
    if hasattr(learner, "population"):
        learner = learner.with_settings(population=4)  # Tracing makes lists of floats very slow.

    def peak(steps):
        tracemalloc.start()
        fit(problem, learner, None, {"max_steps": steps})
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(2)
    assert peak(200) < peak(2) + 50_000


def test_a_finished_run_frees_its_rows_at_once(problem, learner):
    inputs = problem[1].inputs.copy()
    held = weakref.ref(inputs)
    gc.disable()
    try:
        fit((problem[0], Rows(inputs, problem[1].targets), None), learner, 100)
        del inputs
        assert held() is None
    finally:
        gc.enable()


def test_settings_are_declared_once(learner):
    assert clone(learner) == pickle.loads(pickle.dumps(learner)) == learner
    for name, values in learner.tuning_space.items():
        labels = {clone(learner).set_params(**{name: value}).label for value in values}
        assert len(labels) == len(values)
    assert learner.with_settings(label="mine").label == "mine"
    with pytest.raises(InputError, match="no_such"):
        learner.with_settings(no_such=1)
