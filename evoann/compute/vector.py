"""An explicit SIMD type for compiled code. LLVM maps it to the registers of any processor.

`load` reads 8 lanes and `load_wide` 32. Vectors take `+ - * /` with each other and with numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from evoann.compute.compiling import inlined, intrinsic
from evoann.compute.memory import emit_call, floats_type

LANES = 8
WIDE = 32

Vector = Any
"""In compiled code, a fixed number of float32 lanes."""

_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def emit_shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INT32, len(picks))(picks))


def emit_broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT32(0))
    return emit_shuffle(builder, first, first, [0] * lanes)


def emit_load(builder: Any, source: Any, lanes: int) -> Any:
    vector = ir.VectorType(ir.FloatType(), lanes)
    return builder.load(builder.bitcast(source, vector.as_pointer()), align=4)


def emit_store(builder: Any, target: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(target, vector.type.as_pointer()), align=4)


def _lanewise(function: Callable[..., Any], arity: int, emit: Callable[..., Any]) -> None:
    """Define `function` on vectors for numba. An argument that is a number is broadcast."""

    def result(*arguments: Any) -> VectorType | None:
        vectors = {argument for argument in arguments if not isinstance(argument, types.Number)}
        only = vectors.pop() if len(vectors) == 1 else None
        return only if isinstance(only, VectorType) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            emit_broadcast(
                builder,
                context.cast(builder, value, kind, types.float32),
                signature.return_type.lanes,
            )
            if isinstance(kind, types.Number)
            else value
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    typers: dict[int, Any] = {
        1: lambda a: result(a),
        2: lambda a, b: result(a, b),
        4: lambda a, b, c, d: result(a, b, c, d),
    }
    type_callable(function)(lambda context: typers[arity])
    others = [types.Any] * (arity - 1)
    lower_builtin(function, VectorType, *others)(lower)
    if others:
        lower_builtin(function, types.Number, VectorType, *others[1:])(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets a product and a sum fuse. No other fast-math flag: NaN must survive.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


for _plain, _in_place, _instruction in [
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
]:
    _lanewise(_plain, 2, _arithmetic(_instruction))
    _lanewise(_in_place, 2, _arithmetic(_instruction))


def lane_function(emit: Callable[..., Any]) -> Any:
    """Turn `emit(builder, *vectors)` into a function of vectors for compiled code."""
    _lanewise(emit, emit.__code__.co_argcount - 1, emit)
    return emit


@lane_function
def if_above(builder: Any, value: Vector, limit: Vector, then: Vector, otherwise: Vector) -> Vector:
    return builder.select(builder.fcmp_ordered(">", value, limit), then, otherwise)


@lane_function
def at_least(builder: Any, value: Vector, low: Vector) -> Vector:
    """The larger of the two. A NaN `value` stays NaN."""
    return builder.select(builder.fcmp_ordered(">", low, value), low, value)


@lane_function
def at_most(builder: Any, value: Vector, high: Vector) -> Vector:
    """The smaller of the two. A NaN `value` stays NaN."""
    return builder.select(builder.fcmp_ordered("<", high, value), high, value)


@lane_function
def magnitude(builder: Any, value: Vector) -> Vector:
    return emit_call(builder, f"llvm.fabs.v{value.type.count}f32", value.type, value)


@lane_function
def square_root(builder: Any, value: Vector) -> Vector:
    return emit_call(builder, f"llvm.sqrt.v{value.type.count}f32", value.type, value)


ROUNDER = 1.5 * 2**23 + 127
"""Adding this to a small float32 rounds it to an integer n, and leaves n + 127 in the low bits."""


@lane_function
def power_of_two(builder: Any, rounded: Vector) -> Vector:
    """2**n, where `rounded` is n + ROUNDER."""
    integers = ir.VectorType(_INT32, rounded.type.count)
    exponent = builder.shl(builder.bitcast(rounded, integers), integers(23))
    return builder.bitcast(exponent, rounded.type)


@lane_function
def binary_exponent(builder: Any, value: Vector) -> Vector:
    """floor(log2(value)) of a positive value."""
    integers = ir.VectorType(_INT32, value.type.count)
    biased = builder.lshr(builder.bitcast(value, integers), integers(23))
    return builder.sitofp(builder.sub(biased, integers(127)), value.type)


def loader(lanes: int) -> Any:
    @intrinsic
    def load(typing: Any, source: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit_load(builder, arguments[0], lanes)

        return VectorType(lanes)(floats_type), generate

    return load


load = loader(LANES)
load_wide = loader(WIDE)


@intrinsic
def store(typing: Any, target: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_store(builder, *arguments)

    return types.void(floats_type, vector), generate


@inlined
def for_vectors(body: Any, size: int, arguments: Any) -> None:
    """Call `body(read, i, arguments)` over `size` values. `read` is the widest load that fits."""
    for i in range(0, size & -WIDE, WIDE):
        body(load_wide, i, arguments)
    for i in range(size & -WIDE, size, LANES):
        body(load, i, arguments)


def filler(lanes: int) -> Any:
    @intrinsic
    def filled(typing: Any, number: Any) -> Any:
        """Lanes that all hold `number`."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit_broadcast(builder, arguments[0], lanes)

        return VectorType(lanes)(types.float32), generate

    return filled


filled = filler(LANES)
filled_wide = filler(WIDE)


def _reducer(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        """The lanes combined pairwise, in a fixed order."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = arguments[0]
            while (half := value.type.count // 2) > 0:
                low = emit_shuffle(builder, value, value, list(range(half)))
                high = emit_shuffle(builder, value, value, list(range(half, 2 * half)))
                value = combine(builder, low, high)
            return builder.extract_element(value, _INT32(0))

        return types.float32(vector), generate

    return reduce


@intrinsic
def are_equal(typing: Any, first: Any, second: Any) -> Any:
    """Whether the two vectors are equal in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.bitcast(builder.fcmp_unordered("!=", *arguments), ir.IntType(first.lanes))
        return builder.icmp_unsigned("==", lanes, lanes.type(0))

    return types.boolean(first, second), generate


lane_sum = _reducer(ir.IRBuilder.fadd)
lane_min = _reducer(at_most)


@lane_function
def lane_numbers(builder: Any, like: Vector) -> Vector:
    """0, 1, 2 and so on, in a vector as wide as `like`."""
    return like.type(list(map(float, range(like.type.count))))
