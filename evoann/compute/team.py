"""Sharing one kernel's tasks among threads without leaving compiled code.

Waking a Python thread costs more than a small generation does. So helpers wait inside `serve`,
watching a board in memory, and go to sleep only when no job has come for a while. The caller
takes tasks too, and never waits for a helper that has not started one.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from evoann.compute.compiling import inlined, intrinsic, kernel, routine

# Cells of the board. Those that are written during a job have a cache line each.
IN_USE, YIELD_FUNCTION, TASK_FUNCTION, ARGUMENTS, N_TASKS = range(5)
UNCLAIMED, FINISHED, BOARD_SIZE = 16, 32, 48

_IDLE_LOOKS = 2000
_INT64 = ir.IntType(64)
_TASK = ir.FunctionType(ir.VoidType(), [_INT64, _INT64, _INT64])


def _cell(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    board = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(board.data, [arguments[1]])


@intrinsic
def _read(typing: Any, board: Any, cell: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_cell(context, builder, signature, arguments), "acquire", 8)

    return types.int64(board, types.intp), generate


@intrinsic
def _replace(typing: Any, board: Any, cell: Any, old: Any, new: Any) -> Any:
    """Set the cell to `new` if it still holds `old`, and say whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = _cell(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(cell, *arguments[2:], "seq_cst"), 1)

    return types.boolean(board, types.intp, types.int64, types.int64), generate


@intrinsic
def _add(typing: Any, board: Any, cell: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = _cell(context, builder, signature, arguments)
        builder.atomic_rmw("add", cell, arguments[2], "seq_cst")

    return types.void(board, types.intp, types.int64), generate


@intrinsic
def _call(typing: Any, function: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        integers = cgutils.unpack_tuple(builder, values[1], len(arguments))
        prototype = ir.FunctionType(ir.VoidType(), [_INT64] * len(integers))
        builder.call(builder.inttoptr(values[0], prototype.as_pointer()), integers)

    return types.void(types.int64, types.UniTuple(types.int64, len(arguments))), generate


@intrinsic
def job(typing: Any, task: Any, arguments: Any) -> Any:
    """Bind `task(index, thread, arguments)` for `share`. It lasts until the caller returns."""
    task_signature = typing.resolve_function_type(task, (types.int64, types.int64, arguments), {})
    result = types.UniTuple(types.int64, 2)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = cgutils.alloca_once_value(builder, values[1])
        entry = ir.Function(builder.module, _TASK, builder.module.get_unique_name("task"))
        entry.linkage = "internal"
        # A task is called through a function of numba's own convention, which may report errors.
        inner = ir.Function(
            builder.module,
            context.call_conv.get_function_type(types.none, (types.int64,) * 3),
            builder.module.get_unique_name("unpack"),
        )
        inner.linkage = "internal"
        body = ir.IRBuilder(inner.append_basic_block())
        index, thread, place = context.call_conv.get_arguments(inner)
        unpacked = body.load(body.inttoptr(place, stored.type))
        context.get_function(task, task_signature)(body, (index, thread, unpacked))
        context.call_conv.return_native_none(body)
        body = ir.IRBuilder(entry.append_basic_block())
        context.call_conv.call_function(body, inner, types.none, (types.int64,) * 3, entry.args)
        body.ret_void()
        addresses = [builder.ptrtoint(value, _INT64) for value in (entry, stored)]
        return context.make_tuple(builder, result, addresses)

    return result(task, arguments), generate


@inlined
def part(index: int, parts: int, count: int) -> tuple[int, int]:
    """The bounds of one of `parts` nearly equal parts of `count` things."""
    return index * count // parts, (index + 1) * count // parts


@inlined
def _take_task(board: np.ndarray, thread: int) -> bool:
    """Run one task of the posted job, if any is left for this thread."""
    unclaimed = _read(board, UNCLAIMED)
    # The cell holds the job's thread limit above its count, so one exchange checks both.
    left, threads = unclaimed & 0xFFFFFFFF, unclaimed >> 32
    if left == 0 or thread >= threads:
        return False
    if _replace(board, UNCLAIMED, unclaimed, unclaimed - 1):
        _call(board[TASK_FUNCTION], (board[N_TASKS] - left, thread, board[ARGUMENTS]))
        _add(board, FINISHED, 1)
    return True


@routine
def share(board: np.ndarray, threads: int, work: tuple[int, int], n_tasks: int) -> None:
    """Run every task of a `job`. While another caller has the helpers, this one works alone."""
    function, arguments = work
    if threads == 1 or n_tasks == 1 or not _replace(board, IN_USE, 0, 1):
        for index in range(n_tasks):
            _call(function, (index, 0, arguments))
        return
    board[TASK_FUNCTION], board[ARGUMENTS], board[N_TASKS] = function, arguments, n_tasks
    board[FINISHED] = 0
    _replace(board, UNCLAIMED, board[UNCLAIMED], threads << 32 | n_tasks)
    while _read(board, FINISHED) < n_tasks:
        if not _take_task(board, 0):
            _call(board[YIELD_FUNCTION], (0,))
    _add(board, IN_USE, -1)


@kernel
def serve(board: np.ndarray, thread: int) -> None:
    """Take tasks until none has come for a while, giving way to other threads between looks."""
    idle = 0
    while idle < _IDLE_LOOKS:
        if _take_task(board, thread):
            idle = 0
        else:
            idle += 1
            _call(board[YIELD_FUNCTION], (0,))
