import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from evoann.compute.threads import one_blas_thread, run_chunks, thread_count
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.forward import outputs


def threaded_work(_=None):
    rng, network = np.random.default_rng(0), Architecture(20, (16,), 2)
    found = outputs(network, network.random_genomes(rng, 1)[0], rng.normal(size=(5000, 20)), 2)
    chunks = []
    run_chunks(chunks.append, 50, 2)
    return float(found.sum()), sorted(chunks)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_threads_work_after_a_fork():
    expected = threaded_work()
    reader, writer = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=lambda: writer.send(threaded_work()))
    child.start()
    assert reader.poll(60)
    assert reader.recv() == expected
    child.join()


def test_a_failed_chunk_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_chunks(lambda number: 1 / (number - 7), 20, 2)


def test_job_counts_are_read_as_joblib_reads_them():
    assert thread_count(None) == thread_count(1) == thread_count(-1000) == 1
    assert thread_count(-1) <= thread_count(1000) == joblib.cpu_count()
    with pytest.raises(InputError):
        thread_count(0)


def test_kernels_compile_where_nothing_is_writable(tmp_path):
    (tmp_path / "file").touch()
    program = (
        "import numpy as np; from evoann.learners.evolution.operators import tournament;"
        "print(tournament(np.array([2.0, 1.0]), 1, 50, np.zeros(1, np.uint64)))"
    )
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    ended = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert ended.stdout.strip() == b"[1]", ended.stderr


def test_the_blas_limit_is_lifted_by_whichever_thread_leaves_last():
    def counts():
        return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}

    with one_blas_thread():
        pass
    before, first, second = counts(), one_blas_thread(), one_blas_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert counts() == {1}
    with ThreadPoolExecutor(1) as other:
        other.submit(second.__exit__, None, None, None).result()
    assert counts() == before
