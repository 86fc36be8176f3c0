"""The matrix routines behind every layer: `multiply` (a @ b), `dots` (a @ b.T) and `transpose`."""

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

# A product's `start`: its sums begin at zero, or at the present contents of `out`. A `start` of 0
# or more is the column of `a` that holds a bias, and the sums begin at that.
FROM_ZERO = -1
FROM_OUT = -2


def _panel(height: int, *widths: int) -> Any:
    """A routine for `height` rows of a product, in tiles whose sums stay in registers."""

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

    # Not inlined: every product would then pay the setup of all the tile shapes.
    def rows(out: Floats, a: Floats, b: Floats, sizes: tuple[int, ...]) -> None:
        panel(out, a, b, sizes)

    rows.__qualname__ += str(height)  # numba's cache tells routines apart by name.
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


# Tiles are sized to fill most of the vector registers. Each sum adds its terms in the same order
# whatever the tile, so results do not depend on the register width.
_WIDEST = (64, 32, 16) if has_wide_registers() else (16,)
_six_rows, _four_rows, _three_rows = (_panel(height, *_WIDEST) for height in (6, 4, 3))
_EXTRA_WIDE = (128,) if has_wide_registers() else ()
_two_rows = _panel(2, *_EXTRA_WIDE, 32, 16)
_one_row = _panel(1, *_EXTRA_WIDE, 64, 32, 16)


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
    """`order[position]`, or `position` itself if `order` is None or empty."""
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
    """target[c, r] = source[order[first + r], c], for a target padded to multiples of 8.

    The target's padding columns repeat the last source row, and its padding rows are zero.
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


def _dot_tile(height: int) -> Any:
    """An intrinsic for `height` rows of `dots`. One vector holds 8 partial sums for each row."""
    vector = ir.VectorType(ir.FloatType(), height * LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, a = arguments[:2]
        b, (out_row, start, width) = (cgutils.unpack_tuple(builder, x) for x in arguments[2:])
        index, fused = width.type, f"llvm.fmuladd.v{vector.count}f32"

        def rows_of(first: Any, stride: Any) -> list[Any]:
            return [builder.gep(first, [builder.mul(stride, index(i))]) for i in range(height)]

        def side_by_side(rows: list[Any], column: Any) -> Any:
            parts = [emit_load(builder, builder.gep(row, [column]), LANES) for row in rows]
            while len(parts) > 1:
                both = list(range(2 * parts[0].type.count))
                parts = [emit_shuffle(builder, low, high, both) for low, high in _pairs(parts)]
            return parts[0]

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in b]
        with cgutils.for_range_slice(builder, index(0), width, index(LANES)) as (column, _):
            left = side_by_side(rows_of(a, width), column)
            for row, total in zip(b, sums, strict=True):
                terms = left, side_by_side([row] * height, column), builder.load(total)
                builder.store(emit_call(builder, fused, vector, *terms), total)
        totals = _emit_totals(builder, [builder.load(total) for total in sums])
        targets = rows_of(out, out_row)
        results = [
            emit_shuffle(builder, totals, totals, list(range(first, first + LANES)))
            for first in range(0, vector.count, LANES)
        ]
        with builder.if_else(builder.icmp_signed("==", start, index(FROM_OUT))) as (add, write):
            with add:
                for target, own in zip(targets, results, strict=True):
                    earlier = emit_load(builder, target, LANES)
                    emit_store(builder, target, builder.fadd(own, earlier))
            with write:
                for target, own in zip(targets, results, strict=True):
                    emit_store(builder, target, own)

    @intrinsic
    def tile(typing: Any, out: Any, a: Any, b: Any, sizes: Any) -> Any:
        return types.void(floats_type, floats_type, b, types.UniTuple(types.intp, 3)), generate

    return tile


def _emit_totals(builder: Any, sums: list[Any]) -> Any:
    """Reduce 8 vectors to one: lane i of each group of 8 is the total of that group in sums[i]."""
    lanes = sums[0].type.count
    for _, *stage in TRANSPOSING_STAGES:
        halves = [
            [at + i % LANES + i // LANES * lanes for at in range(0, lanes, LANES) for i in picks]
            for picks in stage
        ]
        sums = [
            builder.fadd(*(emit_shuffle(builder, left, right, picks) for picks in halves))
            for left, right in _pairs(sums)
        ]
    return sums[0]


def _pairs(values: list[Any]) -> Any:
    return zip(values[::2], values[1::2], strict=True)


# These tiles fill half of the vector registers. Their height does not change the results either.
_TALL, _SHORT = (4, 2) if has_wide_registers() else (1, 1)
_tall_tile, _short_tile = _dot_tile(_TALL), _dot_tile(_SHORT)


@inlined
def dots(
    out: Floats, a: Floats, b: tuple[Floats, ...], rows: int, out_row: int, start: int, width: int
) -> None:
    """out (rows, 8) = start + a (rows, width) @ b.T, where `b` lists 8 rows of that width.

    The rows of `out` lie `out_row` apart. With an odd `rows`, one more row may be computed.
    """
    for row in range(0, rows & -_TALL, _TALL):
        _tall_tile(out + row * out_row, a + row * width, b, (out_row, start, width))
    for row in range(rows & -_TALL, rows, _SHORT):
        _short_tile(out + row * out_row, a + row * width, b, (out_row, start, width))
