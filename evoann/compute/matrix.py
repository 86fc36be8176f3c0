"""The one matrix product behind every layer, forward and backward, and the one transposition."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from evoann.compute.compiling import has_wide_registers, inlined, intrinsic, routine
from evoann.compute.memory import Floats, emit_call, floats_type
from evoann.compute.vector import (
    LANES,
    emit_broadcast,
    emit_load,
    emit_shuffle,
    emit_store,
)

# What a product's sums start from. Any other value names the column of `a` that holds a bias.
FROM_ZERO = -1
FROM_OUT = -2


def _panel(height: int, *widths: int) -> Any:
    """Code for `height` rows of a product, in tiles that stay in registers over the whole sum."""

    @intrinsic
    def panel(typing: Any, out: Any, a: Any, b: Any, sizes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            *addresses, packed = arguments
            sizes = cgutils.unpack_tuple(builder, packed)
            width = sizes[-1]
            index, first = width.type, width.type(0)
            for lanes in (*widths, LANES):
                stop = builder.and_(width, index(-lanes))
                with cgutils.for_range_slice(builder, first, stop, index(lanes)) as (column, _):
                    _emit_tile(builder, height, lanes, column, addresses, sizes)
                first = stop

        return types.void(out, a, b, types.UniTuple(types.intp, 5)), generate

    # A function of its own, or every product would begin by preparing for all shapes of tile.
    def rows(out: Floats, a: Floats, b: Floats, sizes: tuple[int, ...]) -> None:
        panel(out, a, b, sizes)

    rows.__qualname__ += str(height)  # Cached kernels share their routines by name.
    return routine(rows)


def _emit_tile(
    builder: Any, height: int, lanes: int, column: Any, addresses: Any, sizes: Any
) -> None:
    (out, a, b), (a_row, a_step, depth, start, width) = addresses, sizes
    index = column.type

    def at(base: Any, row: Any, stride: Any, offset: Any) -> Any:
        return builder.gep(base, [builder.add(builder.mul(row, stride), offset)])

    def a_in_lanes(row: int, k: Any) -> Any:
        scalar = builder.load(at(a, index(row), a_row, builder.mul(k, a_step)))
        return emit_broadcast(builder, scalar, lanes)

    vector = ir.VectorType(ir.FloatType(), lanes)
    sums = [cgutils.alloca_once(builder, vector) for _ in range(height)]
    targets = [at(out, index(row), width, column) for row in range(height)]
    for total in sums:
        builder.store(vector(None), total)
    with builder.if_then(builder.icmp_signed(">=", start, index(0))):
        for row, total in enumerate(sums):
            builder.store(a_in_lanes(row, start), total)
    with builder.if_then(builder.icmp_signed("==", start, index(FROM_OUT))):
        for target, total in zip(targets, sums, strict=True):
            builder.store(emit_load(builder, target, lanes), total)
    with cgutils.for_range(builder, depth) as loop:
        values = emit_load(builder, at(b, loop.index, width, column), lanes)
        for row, total in enumerate(sums):
            terms = a_in_lanes(row, loop.index), values, builder.load(total)
            builder.store(emit_call(builder, f"llvm.fmuladd.v{lanes}f32", vector, *terms), total)
    for target, total in zip(targets, sums, strict=True):
        emit_store(builder, target, builder.load(total))


# A tile's sums fill most of the vector registers. Its shape changes no sum's order.
_WIDEST = (64, 32, 16) if has_wide_registers() else (16,)
_six_rows, _four_rows, _three_rows = (_panel(height, *_WIDEST) for height in (6, 4, 3))
_two_rows = _panel(2, *(128,) * has_wide_registers(), 32, 16)
_one_row = _panel(1, *(128,) * has_wide_registers(), 64, 32, 16)


@inlined
def multiply(
    out: Floats, a: Floats, b: Floats, a_shape: tuple[int, ...], depth: int, start: int, width: int
) -> None:
    """out (rows, width) = start + a (rows, depth) @ b (depth, width).

    `a_shape` is (rows, a_row, a_step): `a[i, k]` lies at `i * a_row + k * a_step`, so `a` may be
    transposed. Lanes run along `width`, a multiple of 8.
    """
    rows, a_row, a_step = a_shape
    sizes = (a_row, a_step, depth, start, width)
    while rows > 0:
        if rows >= 6 and rows not in (7, 8):
            _six_rows(out, a, b, sizes)
            done = 6
        elif rows >= 4 and rows != 5:
            _four_rows(out, a, b, sizes)
            done = 4
        elif rows >= 3:
            _three_rows(out, a, b, sizes)
            done = 3
        elif rows == 2:
            _two_rows(out, a, b, sizes)
            done = 2
        else:
            _one_row(out, a, b, sizes)
            done = 1
        out, a, rows = out + done * width, a + done * a_row, rows - done


@intrinsic
def transpose_tile(
    typing: Any, target: Any, target_row: Any, source: Any, starts: Any, columns: Any
) -> Any:
    """Transpose 8 source rows, which begin at the offsets `starts`, into 8 target rows.

    Only the first `columns` values of each source row are read; the other target rows get zeros.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, target_row, source, starts, columns = arguments
        int32, vector = ir.IntType(32), ir.VectorType(ir.FloatType(), LANES)
        wanted = builder.icmp_signed(
            "<",
            ir.VectorType(int32, LANES)(list(range(LANES))),
            emit_broadcast(builder, builder.trunc(columns, int32), LANES),
        )
        rows = []
        for start in cgutils.unpack_tuple(builder, starts):
            row = builder.bitcast(builder.gep(source, [start]), vector.as_pointer())
            operands = row, int32(4), wanted, vector(None)
            rows.append(emit_call(builder, "llvm.masked.load.v8f32.p0", vector, *operands))
        for distance, low, high in TRANSPOSING_STAGES:
            for i in (i for i in range(LANES) if not i & distance):
                pair = rows[i], rows[i + distance]
                rows[i] = emit_shuffle(builder, *pair, low)
                rows[i + distance] = emit_shuffle(builder, *pair, high)
        for position, row in zip((0, 2, 1, 3, 4, 6, 5, 7), rows, strict=True):
            offset = builder.mul(target_row, target_row.type(position))
            emit_store(builder, builder.gep(target, [offset]), row)

    offsets = types.UniTuple(types.intp, LANES)
    return types.void(floats_type, types.intp, floats_type, offsets, types.intp), generate


# Interleave single values, then pairs, then halves: each is one instruction on x86 and Arm.
TRANSPOSING_STAGES = [
    (1, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
    (2, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
    (4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
]


@inlined
def row_at(order: np.ndarray | None, position: int) -> int:
    """The row at `position` in `order`. No order, or an empty one, means the rows as they stand."""
    if order is None:
        return position
    return order[position] if len(order) else position


@routine
def transpose(
    target: Floats,
    target_row: int,
    source: Floats,
    columns: int,
    order: np.ndarray | None,
    first: int,
    count: int,
) -> None:
    """target[c, r] = source[order[first + r], c], with both of its sides rounded up to 8.

    Spare columns of the target repeat the last row, and its spare rows are zero.
    """
    last = first + count - 1
    for r in range(first, first + count, LANES):
        starts = (
            columns * row_at(order, r),
            columns * row_at(order, min(r + 1, last)),
            columns * row_at(order, min(r + 2, last)),
            columns * row_at(order, min(r + 3, last)),
            columns * row_at(order, min(r + 4, last)),
            columns * row_at(order, min(r + 5, last)),
            columns * row_at(order, min(r + 6, last)),
            columns * row_at(order, min(r + 7, last)),
        )
        for c in range(0, columns, LANES):
            corner = target + (c * target_row + r - first)
            transpose_tile(corner, target_row, source + c, starts, columns - c)
