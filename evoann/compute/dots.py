"""Dot products of rows with rows: a @ b.T, with neither of them transposed in memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from evoann.compute.compiling import has_wide_registers, inlined, intrinsic
from evoann.compute.matrix import FROM_OUT, TRANSPOSING_STAGES
from evoann.compute.memory import Floats, emit_call, floats_type
from evoann.compute.vector import LANES, emit_load, emit_shuffle, emit_store


def _tile(height: int) -> Any:
    """Code for `height` rows of `a`. A vector holds 8 running sums for each of them."""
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
    """Transposing while adding leaves, in each 8 lanes, the totals of those lanes of all `sums`."""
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


# A tile's sums fill half of the vector registers. Its height changes no sum's order.
_TALL, _SHORT = (4, 2) if has_wide_registers() else (1, 1)
_tall_tile, _short_tile = _tile(_TALL), _tile(_SHORT)


@inlined
def dots(
    out: Floats, a: Floats, b: tuple[Floats, ...], rows: int, out_row: int, start: int, width: int
) -> None:
    """out (rows, 8) = start + a (rows, width) @ b.T, where `b` lists 8 rows of that width.

    The rows of `out` lie `out_row` apart. An odd number of rows may be rounded up.
    """
    for row in range(0, rows & -_TALL, _TALL):
        _tall_tile(out + row * out_row, a + row * width, b, (out_row, start, width))
    for row in range(rows & -_TALL, rows, _SHORT):
        _short_tile(out + row * out_row, a + row * width, b, (out_row, start, width))
