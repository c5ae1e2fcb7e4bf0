"""Eight float32 values as one numba value, so that a kernel's vector form does not rest on the optimiser.

Only LLVM's generic vector instructions are used: it lowers them to AVX, NEON or whatever the processor has.
Nothing here checks bounds, and arrays must be contiguous float32.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Lanes = Any  # in annotations: eight floats, with +, − and × against other lanes or a number

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT = ir.IntType(32)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("float32x8")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _pick(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, WIDTH), list(order)))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_VECTOR, None), single, _INT(0))
    return _pick(builder, first, first, [0] * WIDTH)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _LANES if _LANES in (left, right) else None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (
            _as_lanes(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True)
        )
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for kinds in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        lower_builtin(operation, *kinds)(lower)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(
        builder.gep(data, [arguments[1]]), ir.VectorType(ir.FloatType(), count).as_pointer()
    )


def loader(count: int) -> Any:
    """Make `load(array, index)`, which repeats the `count` floats from `index` on across the lanes."""

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = builder.load(_address(context, builder, signature, arguments, count), align=4)
            return _pick(builder, values, values, [lane % count for lane in range(WIDTH)])

        return _LANES(array, types.intp), lower

    return load


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write the lanes to `array` from `index` on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, WIDTH), align=4)

    return types.void(array, types.intp, _LANES), lower


def shuffler(*order: int) -> Any:
    """Make `shuffle(first, second)`, which picks lanes by number: 0 to 7 of `first`, 8 to 15 of `second`."""

    @intrinsic
    def shuffle(_: Any, first: Any, second: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, _, pair: _pick(builder, *pair, order)

    return shuffle


@intrinsic
def all_below(_: Any, values: Any, limit: Any) -> Any:
    """Whether every lane is under `limit`, which the optimiser is told to expect."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        under = builder.fcmp_ordered("<", arguments[0], _as_lanes(context, builder, arguments[1], limit))
        mask, bit = ir.IntType(WIDTH), ir.IntType(1)
        expect = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(bit, [bit, bit]), "llvm.expect.i1"
        )
        return builder.call(
            expect, [builder.icmp_unsigned("==", builder.bitcast(under, mask), mask(-1)), bit(1)]
        )

    return types.boolean(_LANES, limit), lower


def library_function(name: str) -> Any:
    """Make the function that applies LLVM's `name`, such as "sin", to each lane: exact, but slow."""

    @intrinsic
    def apply(_: Any, values: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, full_name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.{name}.v{WIDTH}f32"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), arguments)

        return _LANES(_LANES), lower

    return apply
