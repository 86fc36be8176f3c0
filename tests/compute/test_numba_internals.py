"""What evoann assumes about numba beyond its public interface. A failure here names the change."""

import numba
import numpy as np
import pytest
from numba.core import codegen, compiler

from evoann.compute import compiling
from evoann.compute.memory import address, keep_alive
from evoann.compute.threads import job, share, task_board


@pytest.mark.parametrize("name", ["_optimize_final_module", "_finalize_final_module"])
def test_numba_still_calls_the_private_method_that_routines_override(name, monkeypatch):
    assert hasattr(codegen.JITCodeLibrary, name), f"numba dropped {name}: compiling is now slower"
    calls, override = [], getattr(compiling._LinkedOnly, name)
    monkeypatch.setattr(compiling._LinkedOnly, name, lambda self: calls.append(override(self)))
    double = compiling.routine(lambda x: 2 * x)
    assert numba.njit(lambda x: double(x) + 1)(3) == 7
    assert calls, f"numba no longer calls {name}: compiling is now slower"


def test_routines_compile_without_numbas_private_methods(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(codegen.CPUCodeLibrary, "_optimize_final_module")
        assert compiling.routine_compiler() is compiler.Compiler

        @compiling.routine
        def square(index, thread, arguments):
            arguments[0][index] = index * index

    squares = np.zeros(4, np.float32)
    run = numba.njit(lambda board, out: share(board, 1, job(square, (address(out),)), 4))
    run(task_board(1), squares)
    assert squares.tolist() == [0, 1, 4, 9]


def test_numba_frees_no_array_before_keep_alive():
    def remember_address(out):
        scratch = np.ones(64, np.float32)
        first = address(scratch)
        other = np.zeros(64, np.float32)  # It would take the place of a freed `scratch`.
        out[0], out[1] = first[40], other[40]
        keep_alive(scratch)

    numba.njit(remember_address)(out := np.full(2, np.nan))
    assert out.tolist() == [1, 0]
