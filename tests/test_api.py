import multiprocessing
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from threadpoolctl import threadpool_info

import evoann
from evoann.data.generated import spirals
from evoann.learners import GA

SMALL = {"learners": ["ga", "ga-classic", "adam"], "hidden": 3, "budget": 150, "repeats": 2}


def scores(results):
    return results.trials.drop(columns="seconds")


@pytest.fixture(scope="module")
def table():
    return spirals(80)


@pytest.fixture(scope="module")
def results(table):
    learners = [GA(population=12), "adam"]
    return evoann.compare(table, learners=learners, hidden=[[2], [4]], budget=200, repeats=3)


def test_without_out_nothing_is_written_or_changed(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = table.copy(), random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert len(evoann.compare(table, **SMALL).trials) == 6
    assert not list(tmp_path.iterdir())
    assert table.equals(before[0]) and random.getstate() == before[1]
    assert np.array_equal(np.random.get_state()[1], before[2])  # noqa: NPY002


def test_results_have_their_tables_and_displays(results):
    assert list(results.summary()["learner"]) == ["ga(population=12)", "adam"] * 2
    assert set(results.curves["key"]) == set(results.trials["key"])
    assert len(results.verdicts()) == len(results.differences()) == 6
    assert len(results.cost_to_target(1.0)) == 4
    for text in (repr(results), results._repr_html_(), results.to_markdown(), results.to_latex()):
        assert "adam" in text


@pytest.mark.parametrize(
    "name",
    "curves generations diversity scores differences cost_to_target sweep confusion".split(),  # noqa: SIM905
)
def test_a_plot_draws_on_given_axes(results, name):
    ax = Figure().subplots()
    assert getattr(results, f"plot_{name}")(ax=ax) is ax.figure
    assert ax.has_data()


def test_the_plots_of_forecasts_and_of_several_tables():
    results = evoann.compare(["mackey-glass", "xor"], **SMALL | {"learners": ["es", "adam"]})
    assert results.plot_forecast().axes[0].has_data()
    assert results.plot_residuals().axes[0].has_data()
    assert results.plot_ranks().axes[0].has_data()
    with pytest.raises(evoann.InputError, match="Name one data set of: mackey-glass, xor"):
        results.model("es")
    with pytest.raises(evoann.InputError, match="has no stored model"):
        results.model("last-value")


def test_a_trials_model_is_an_estimator_chosen_on_validation_rows(results, table):
    adam = results.trials.query("learner == 'adam' and hidden == '4'")
    assert results.trial("adam", hidden=(4,))["validation_mse"] == adam["validation_mse"].min()
    tested = results.predictions("adam", hidden=4, repeat=1)
    model = results.model("adam", hidden=4, repeat=1)
    inputs = table.iloc[tested["row"]].drop(columns=tested["target"][0])
    assert list(map(str, model.predict(inputs))) == list(tested["prediction"])
    with pytest.raises(evoann.InputError, match="no trial with the repeat 3"):
        results.model(repeat=3)


def test_written_results_open_again_and_count_as_done(table, tmp_path):
    results = evoann.compare("xor", learners="adam", budget=30, repeats=1)
    assert all(path.stat().st_size for path in results.write(tmp_path / "new"))
    pd.testing.assert_frame_equal(evoann.Results(tmp_path / "new").trials, results.trials)
    study = {"data": "xor", "learners": ["adam"], "budget": 30, "repeats": 3}
    assert evoann.run(study, out=tmp_path / "new", dry_run=True).to_run == 2


def test_threads_do_not_disturb_each_other(table):
    def compare(seed):
        return scores(evoann.compare(table, seed=seed, **SMALL))

    def blas_threads():
        return {info["filepath"]: info["num_threads"] for info in threadpool_info()}

    before = blas_threads()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(compare, [0, 1, 0, 1]))
    assert before.items() <= blas_threads().items()
    assert not together[0].equals(together[1])
    for seed, trials in enumerate(together):
        pd.testing.assert_frame_equal(trials, compare(seed % 2), check_exact=True)


# Pools are started from a script: forking the test runner would copy its threads' locks.
POOLS = f"""
import functools, multiprocessing, sys
import random
state = random.getstate()
import evoann
from evoann.study import runner
runner.WORKER_START_SECONDS = 0
compare = functools.partial(evoann.compare, **{SMALL})
alone = compare("stock", n_jobs=1).trials.drop(columns="seconds")
assert random.getstate() == state, "even the imports must leave it alone"
for method in sys.argv[1:]:
    with multiprocessing.get_context(method).Pool(1) as pool:
        pooled = pool.apply(compare, ["stock"])
    print(pooled.trials.drop(columns="seconds").equals(alone), len(pooled.predictions("ga")) > 0)
"""


def test_it_runs_in_forked_and_spawned_pools():
    methods = [x for x in ("fork", "spawn") if x in multiprocessing.get_all_start_methods()]
    printed = subprocess.check_output([sys.executable, "-c", POOLS, *methods], timeout=300)
    assert printed.split() == [b"True"] * 2 * len(methods)
