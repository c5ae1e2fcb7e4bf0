"""Sixteen float32 values that compiled loops handle as one, with +, −, *, / and abs.

Numba vectorises only plain loops, and the trellis's are not. LLVM maps these vectors to whatever
registers the processor has. Indices are tuples, neither wrapped nor checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic from a function of the IR builder and one or two values, with scalars broadcast."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        typers: dict[int, Any] = {
            2: lambda _, a: (result(a), generate),
            3: lambda _, a, b: (result(a, b), generate),
            5: lambda _, a, b, c, d: (result(a, b, c, d), generate),
        }
        return intrinsic(typers[emit.__code__.co_argcount])

    return decorate


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES([0] * WIDTH))


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, index, wraparound=False)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The sixteen values of a float32 array from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature, values)
        return builder.load(builder.bitcast(pointer, _VECTOR.as_pointer()), align=4)

    return (_LANES(array, index), generate) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write sixteen values of a float32 array from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(pointer, _VECTOR.as_pointer()), align=4)

    return (types.void(array, index, _LANES), generate) if array.dtype == types.float32 else None


@_operation(_LANES)
def splat(builder: Any, value: Any) -> Any:
    """`value` in every lane."""
    return value


@_operation(_LANES)
def if_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(a > b, then, otherwise)`."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


maximum = _operation(_LANES)(_larger)


@_operation(types.int64)
def at_least(builder: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i tells whether a ≥ b in lane i."""
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (8, 4, 2, 1):
        index = ir.VectorType(ir.IntType(32), half)
        parts = (index(list(range(start, start + half))) for start in (0, half))
        lanes = combine(*[builder.shuffle_vector(lanes, lanes, part) for part in parts])
    return builder.extract_element(lanes, ir.IntType(32)(0))


@_operation(types.float32)
def total(builder: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    return _fold(builder, lanes, builder.fadd)


@_operation(types.float32)
def largest(builder: Any, lanes: Any) -> Any:
    """The largest lane."""
    return _fold(builder, lanes, lambda a, b: _larger(builder, a, b))


@_operation(_LANES)
def _magnitude(builder: Any, lanes: Any) -> Any:
    bits = builder.and_(builder.bitcast(lanes, _INDICES), _INDICES([0x7FFFFFFF] * WIDTH))
    return builder.bitcast(bits, _VECTOR)


def _define(function: Any, instruction: str) -> None:
    apply = _operation(_LANES)(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
overload(abs)(lambda a: (lambda a: _magnitude(a)) if a == _LANES else None)
