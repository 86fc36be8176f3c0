"""Real worker processes, of this machine and of a Dask cluster, give what one job gives."""

import importlib
import socket
import sys
import threading

import pandas as pd
import pytest

from evoann.errors import InputError
from evoann.learners import GA
from evoann.study import cluster, local
from evoann.study.plugins import load_plugin
from evoann.study.store import Store
from evoann.study.trial import pack, run_packed
from runs.benchmarks.disruptions import Cluster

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
    take = local._Crew._take
    monkeypatch.setattr(local, "WORKER_START_SECONDS", 0)
    monkeypatch.setattr(
        local._Crew,
        "_take",
        lambda crew: None if threading.current_thread() is threading.main_thread() else take(crew),
    )
    return monkeypatch


def assert_same(first, second):
    assert set(first.trials["status"]) == {"ok"}
    for name in ("trials", "curves"):
        tables = (getattr(record, name).drop(columns="seconds") for record in (first, second))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_worker_gives_what_one_job_gives(study, design, workers_only):
    parallel = study(jobs=2, **design)
    workers_only.undo()
    assert_same(parallel, study(**design))


def test_a_trial_that_kills_its_worker_fails_alone(study, design, workers_only):
    workers_only.setattr(local, "_ATTEMPTS", 1)
    trials = study(jobs=2, learners=[{"name": "jump", "deadly": True}, "adam"], repeats=1).trials
    assert list(trials["status"]) == ["failed", "ok"]
    assert "died" in trials["error"][0]


def test_a_worker_refuses_a_module_that_was_edited_after_its_import(plan, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "edited_operators.py").write_text("def mutate(one): return (one,)")
    module = importlib.import_module(path.stem)
    trial = plan(learners=[GA(mutate=module.mutate)]).trials[0]
    packed = pack(trial.recipe)
    assert run_packed(packed, trial.dataset).ok
    path.write_text("def mutate(one): return (one[::-1],)")
    del sys.modules[path.stem]
    with pytest.raises(InputError, match="another version"):
        run_packed(packed, trial.dataset)
    path.unlink()
    del sys.modules[path.stem]
    importlib.invalidate_caches()
    with pytest.raises(InputError, match="lacks your code"):
        run_packed(packed, trial.dataset)


def test_a_worker_gets_its_data_once_and_again_if_its_process_was_renewed(plan, monkeypatch):
    worker, calls = local._Worker(threading.Event()), []
    monkeypatch.setattr(local, "_held", [])
    worker._call = lambda function, *given: calls.append(len(given)) or function(*given)
    first, second, third, _ = plan().trials
    assert worker._send(first).ok and worker._send(second).ok
    local._held.clear()
    assert worker._send(third).ok
    assert calls == [2, 1, 1, 2]


def test_a_short_study_starts_no_worker(study, monkeypatch):
    monkeypatch.setattr(local, "WORKER_START_SECONDS", 1e6)
    monkeypatch.setattr(local, "ProcessPoolExecutor", None)
    assert set(study(jobs=2).trials["status"]) == {"ok"}


def test_dask_gives_what_one_job_gives_though_every_worker_is_replaced(study, design, tmp_path):
    pytest.importorskip("distributed")
    store, arrived = Store(), []
    with Cluster(tmp_path / "cluster") as dask:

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
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            study(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
