"""Real worker processes, of this machine and of a Dask cluster, give what one job gives."""

import importlib
import os
import socket
import sys
import threading
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import psutil
import pytest
from joblib import parallel_config

import evoann
from evoann.compute.workers import in_parts, in_workers, worker_count
from evoann.errors import InputError
from evoann.learners import GA
from evoann.learners.plugins import load_plugin
from evoann.study import runner
from evoann.study.store import Store
from evoann.study.trial import pack, run_packed
from runs.benchmarks.disruptions import Cluster, wait_until

PLUGIN = """
import os
from evoann.learners import Learner, Search, register, register_operator, settings

def shrink(individual):
    individual[0] *= 0.5
    return (individual,)

register_operator("shrink", shrink)

class Jumps(Search):
    def step(self):
        if self.learner.deadly:
            os._exit(1)
        self.evaluate(self.best + self.learner.size * self.rng.normal(size=(4, len(self.best))))

@register
@settings
class Jumping(Learner):
    name = "jump"
    search = Jumps
    size: float = 0.1
    deadly: bool = False
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
LEARNERS = [{"name": "ga", "mutate": "shrink"}, "jump", "es", "backprop"]


@pytest.fixture
def design(tmp_path, table):
    (path := tmp_path / "plugin.py").write_text(PLUGIN)
    load_plugin(path)
    path.unlink()
    return {"data": [table, "xor"], "learners": LEARNERS, "repeats": 3}


@pytest.fixture
def workers_only(monkeypatch):
    """Start a worker at once, and leave it every trial, however short the study."""
    monkeypatch.setattr(runner, "is_backend_configured", lambda: True)
    return monkeypatch


def assert_same(first, second):
    assert set(first.trials["status"]) == {"ok"}
    for name in ("trials", "curves"):
        tables = (getattr(record, name).drop(columns="seconds") for record in (first, second))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.fixture(params=["loky", "fork"])
def either_worker(request, workers_only):
    if request.param == "fork" and sys.platform != "linux":
        pytest.skip("only Linux forks")
    workers_only.setattr(runner, "may_fork", lambda: request.param == "fork")
    return workers_only


def test_a_worker_gives_what_one_job_gives(study, design, either_worker):
    parallel = study(jobs=2, **design)
    either_worker.undo()
    assert_same(parallel, study(**design))


def test_a_trial_that_kills_its_worker_fails_alone(study, design, either_worker):
    trials = study(jobs=2, learners=[{"name": "jump", "deadly": True}, "adam"], repeats=1).trials
    assert list(trials["status"]) == ["failed", "ok"]
    assert "died" in trials["error"][0]


def test_the_trials_after_a_workers_death_still_run(study, design, either_worker):
    learners = [{"name": "jump", "deadly": True}, "adam", "es", "ga", "de", "rprop"]
    trials = study(jobs=2, learners=learners, repeats=1).trials
    assert list(trials["status"]) == ["failed", *["ok"] * 5]


def test_a_worker_refuses_a_module_that_was_edited_after_its_import(plan, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "edited_operators.py").write_text("def mutate(one): return (one,)")
    module = importlib.import_module(path.stem)
    trial = plan(learners=[GA(mutate=module.mutate)]).trials[0]
    packed = pack(trial)
    assert run_packed(packed, [], trial.experiment).ok
    path.write_text("def mutate(one): return (one[::-1],)")
    del sys.modules[path.stem]
    with pytest.raises(InputError, match="another version"):
        run_packed(packed, [], trial.experiment)
    path.unlink()
    del sys.modules[path.stem]
    importlib.invalidate_caches()
    with pytest.raises(InputError, match="lacks your code"):
        run_packed(packed, [], trial.experiment)


def test_a_short_study_starts_no_worker_and_a_long_one_does(study, monkeypatch):
    jobs = []
    monkeypatch.setattr(runner, "in_workers", lambda x, n: jobs.append(n) or in_workers(x, n))
    monkeypatch.setattr(runner, "WORKER_START_SECONDS", 1e6)
    alone = study(jobs=2)
    assert not jobs
    monkeypatch.setattr(runner, "WORKER_START_SECONDS", 0)
    assert_same(study(jobs=2), alone)
    assert jobs == [2]


def test_trials_in_workers_do_not_repeat_a_captured_generators_draws(workers_only):
    rng = np.random.default_rng(0)
    function = evoann.Function(lambda x: rng.random(), [0.0])
    results = evoann.compare(function, learners=["de"], budget=50, repeats=4, n_jobs=2)
    assert results.trials["test_value"].nunique() == 4


@pytest.mark.parametrize("backend", ["threading", "loky", "sequential"])
def test_a_users_parallel_config_decides_where_trials_run(study, backend, tmp_path):
    def mutate(individual):
        (tmp_path / f"{os.getpid()} {threading.current_thread().name}").touch()
        return (individual,)

    with parallel_config(backend=backend, n_jobs=2):
        configured = study(jobs=-1, learners=[GA(mutate=mutate)])
    places = [path.name.split(" ", 1) for path in tmp_path.iterdir()]
    assert {pid == str(os.getpid()) for pid, _ in places} == {backend != "loky"}
    assert {name == "MainThread" for _, name in places} == {backend != "threading"}
    assert_same(configured, study(learners=[GA(mutate=mutate)]))


@pytest.mark.parametrize("config", ["joblib.parallel_config('loky')", "pass"])
def test_workers_end_with_a_parent_that_is_killed(tmp_path, config):
    study = [
        "iris",
        "--learners",
        "ga",
        "--budget",
        "1e9",
        "--repeats",
        "2",
        "--jobs",
        "2",
        "--out",
        tmp_path,
    ]
    script = f"import joblib, evoann.cli.app as app; {config}; app.main()"
    parent = psutil.Popen([sys.executable, "-c", script, "compare", *study], stderr=DEVNULL)
    try:
        wait_until(lambda: sum(x.cpu_times().user > 1 for x in parent.children()) == 2)
        workers = parent.children()
    finally:
        parent.kill()
        parent.wait()
    wait_until(lambda: all(not x.is_running() or x.status() == "zombie" for x in workers))


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    pytest.importorskip("distributed")
    with Cluster(tmp_path_factory.mktemp("dask") / "cluster") as cluster:
        yield cluster


def test_one_run_spreads_its_calls_over_dask_with_the_same_result(dask):
    import distributed

    def on_a_worker(x):
        distributed.get_worker()  # It raises anywhere else.
        return x @ x

    with distributed.Client(dask.address) as client, parallel_config("dask"):
        client.wait_for_workers(2)
        assert worker_count(-1) == 2 and worker_count(64) == 64
        parts = in_parts(lambda rows: [on_a_worker(x) for x in rows], [np.eye(7)], 5)
        spread = evoann.minimize(lambda x: x @ x, [1, 2], budget=30, n_jobs=-1)
    assert len(parts) == 5 and np.concatenate(parts).tolist() == [1] * 7
    assert np.array_equal(spread.x, evoann.minimize(lambda x: x @ x, [1, 2], budget=30).x)


def test_dask_gives_what_one_job_gives_though_every_worker_is_replaced(study, design, dask):
    store, arrived = Store(), []

    def add(outcome):
        Store.add(store, outcome)
        arrived.append(outcome.key)
        if len(arrived) == 3:
            dask.replace_workers()

    store.add = add
    record = study(store, scheduler=dask.address, **design)
    assert len(arrived) == len(set(arrived)) == 24
    assert_same(record, study(**design))


def test_an_absent_scheduler_is_explained(study, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(runner, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            study(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
