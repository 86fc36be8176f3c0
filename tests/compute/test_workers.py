import importlib
import os
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest
from joblib import Parallel, cpu_count, delayed, parallel_config

from evoann.compute.workers import in_parts, worker_count
from evoann.errors import InputError
from runs.benchmarks.disruptions import wait_until

SIMULATOR = """
import random
import numpy as np

np.random.seed(0)
rng, old, plain = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)

class Simulator:
    def __init__(self):
        self.rng = np.random.default_rng(1)

    def run(self):
        return self.rng.random()

simulator = Simulator()

def draws(rows):
    return [
        (rng.random(), old.rand(), plain.random(), simulator.run(), np.random.rand()) for _ in rows
    ]
"""


def drawn(function):
    return np.concatenate([np.concatenate(in_parts(function, [np.arange(6)], 2)) for _ in range(4)])


def test_a_generator_may_be_held_by_one_of_its_methods():
    draw = np.random.RandomState(0).rand
    assert len(set(drawn(lambda rows: draw(len(rows))))) == 24


def test_workers_do_not_repeat_the_draws_of_a_captured_generator():
    def captured():
        rng = np.random.default_rng(0)
        return lambda rows: rng.random(len(rows))

    draws = drawn(captured())
    assert len(set(draws)) == 24
    assert np.array_equal(draws, drawn(captured()))
    given = partial(lambda rows, rng: rng.random(len(rows)), rng=np.random.default_rng(0))
    assert len(set(drawn(given))) == 24


def test_workers_do_not_repeat_the_draws_of_a_modules_generators(tmp_path, monkeypatch):
    (tmp_path / "seeded_simulator.py").write_text(SIMULATOR)
    monkeypatch.syspath_prepend(tmp_path)

    def add_path():
        sys.path.insert(0, str(tmp_path))

    class ImportsFirst:
        """The workers may have started before the module's folder was on the path."""

        def __reduce__(self):
            return add_path, ()

    state = np.random.get_state()  # noqa: NPY002
    draws = importlib.import_module("seeded_simulator").draws
    np.random.set_state(state)  # noqa: NPY002
    function = partial(lambda _, draws, rows: draws(rows), ImportsFirst(), draws)
    assert len(np.unique(drawn(function))) == 24 * 5


def test_a_generator_made_inside_the_function_gives_its_own_draws():
    draws = drawn(lambda rows: [np.random.default_rng(0).random() for _ in rows])
    assert set(draws) == {np.random.default_rng(0).random()}


def test_a_limit_on_threads_is_no_limit_on_workers(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert worker_count(-1) == cpu_count() and worker_count(1000) == 1000
    assert os.getpid() not in in_parts(lambda _: os.getpid(), [np.arange(2)], 2)


def test_a_parallel_config_decides_unless_a_number_is_given():
    assert worker_count(None) == 1
    with parallel_config("loky", n_jobs=5):
        assert [worker_count(n_jobs) for n_jobs in (None, -1, 1, 3)] == [5, 5, 1, 3]
    assert Parallel(2, backend="threading")([delayed(worker_count)(2)]) == [1]
    with pytest.raises(InputError, match="n_jobs"):
        worker_count(0)


def test_workers_end_with_a_caller_that_is_killed(tmp_path):
    script = f"""
import os, pathlib, time, numpy as np
from evoann.compute.workers import in_parts
def wait(_):
    pathlib.Path({str(tmp_path)!r}, str(os.getpid())).touch()
    time.sleep(600)
in_parts(wait, [np.arange(2)], 2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
            workers = [psutil.Process(int(path.name)) for path in tmp_path.iterdir()]
        finally:
            parent.kill()
    wait_until(lambda: all(not x.is_running() or x.status() == "zombie" for x in workers))
