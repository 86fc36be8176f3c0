"""Raw float32 pointers for compiled code, which spare inner loops the counting of references."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from evoann.compute.compiling import intrinsic

Floats = Any
"""In compiled code, an address of float32 values. It can be indexed, and moved with `+`."""


class FloatsType(types.CPointer):
    def __init__(self) -> None:
        super().__init__(types.float32)
        self.name = "Floats"


register_model(FloatsType)(models.PointerModel)
floats_type = FloatsType()


def emit_call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@type_callable(operator.add)
def _type_offset(context: Any) -> Any:
    def typer(address: Any, offset: Any) -> Any:
        return address if address == floats_type and isinstance(offset, types.Integer) else None

    return typer


@lower_builtin(operator.add, FloatsType, types.Integer)
def _offset(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(arguments[0], [offset])


@intrinsic
def address(typing: Any, array: Any) -> Any:
    """A pointer to the first element of a C-ordered float32 array. See `keep_alive`."""
    if array.dtype != types.float32 or array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return floats_type(array), generate


@intrinsic
def keep_alive(typing: Any, array: Any) -> Any:
    """Keep `array` allocated up to this line. It compiles to nothing.

    numba frees an array after the last line that names it, even if an `address` or a `borrowed`
    view of it is still in use. Arrays that Python passed in stay alive without this.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_dummy_value()

    return types.none(array), generate


@intrinsic
def aligned(typing: Any, start: Any) -> Any:
    """The first address from `start` on that begins a cache line: at most 15 floats further."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.intp)
        padded = builder.add(builder.ptrtoint(arguments[0], integer), integer(63))
        return builder.inttoptr(builder.and_(padded, integer(-64)), arguments[0].type)

    return floats_type(floats_type), generate


@intrinsic
def borrowed(typing: Any, array: Any) -> Any:
    """A view that is not reference-counted, so that threads do not contend for the count."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate


@intrinsic
def prefetch(typing: Any, place: Any) -> Any:
    """Ask the processor to load the cache line at `place`, which will soon be read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        int32 = ir.IntType(32)
        operands = arguments[0], int32(0), int32(2), int32(1)
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), *operands)

    return types.void(floats_type), generate
