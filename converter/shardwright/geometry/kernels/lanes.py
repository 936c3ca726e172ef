"""Sixteen float32 values that kernels treat as one number.

LLVM maps them onto whatever vector registers the CPU has. Every operation rounds as its scalar form does, so
the results are the same on all CPUs. Arithmetic takes lanes or scalars. A comparison gives an integer with
one bit for each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 16
Lanes = Any

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_BITS = ir.IntType(WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values, with each scalar repeated in all lanes."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != _LANES:
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _INDICES(None))
        vectors.append(value)
    return vectors


def _define(function: Any, result: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Teach Numba a function of two arguments, of which at least one is lanes."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, _: Any) -> Any:
            return result(*arguments) if _LANES in arguments else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature.args, values))

    infer_global(function)(Typing)
    for kinds in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
        lower_builtin(function, *kinds)(lower)


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.zext(
        builder.bitcast(builder.fcmp_ordered(sign, a, b), _BITS), ir.IntType(64)
    )


def _choice(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def lesser(a: Lanes, b: Lanes) -> Lanes:
    """The minimum, lane by lane."""


def greater(a: Lanes, b: Lanes) -> Lanes:
    """The maximum, lane by lane."""


_define(operator.add, _LANES, ir.IRBuilder.fadd)
_define(operator.sub, _LANES, ir.IRBuilder.fsub)
_define(operator.mul, _LANES, ir.IRBuilder.fmul)
_define(operator.lt, types.int64, _comparison("<"))
_define(operator.le, types.int64, _comparison("<="))
_define(operator.ge, types.int64, _comparison(">="))
_define(lesser, _LANES, _choice("<"))
_define(greater, _LANES, _choice(">"))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [values[1]], source_etype=_VECTOR)


def _load(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_VECTOR)

    return _LANES(array, types.int64), emit


def _store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.int64, lanes), emit


def _where(_: Any, bits: Any, chosen: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.trunc(values[0], _BITS), ir.VectorType(ir.IntType(1), WIDTH))
        return builder.select(mask, *_as_vectors(context, builder, signature.args[1:], values[1:]))

    return _LANES(types.int64, chosen, other), emit


def _least(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        (vector,) = values
        for step in 8, 4, 2, 1:
            partners = _INDICES([lane ^ step for lane in range(WIDTH)])
            vector = _choice("<")(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(lanes), emit


def _item(_: Any, lanes: Any, lane: Any) -> Any:
    return types.float32(lanes, types.int64), lambda _, builder, __, values: builder.extract_element(*values)


def _first_lane(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)


# `load(array, row)` and `store(array, row, lanes)` see a flat array as rows of WIDTH values.
load: Callable[[Any, Any], Lanes] = intrinsic(_load)
store: Callable[[Any, Any, Lanes], None] = intrinsic(_store)
# `where(bits, chosen, other)` takes `chosen` in the lanes whose bit is set.
where: Callable[[Any, Lanes, Lanes], Lanes] = intrinsic(_where)
# `least(lanes)` is the smallest value, and `first_lane(bits)` the position of the lowest bit that is set.
least: Callable[[Lanes], Any] = intrinsic(_least)
first_lane: Callable[[Any], int] = intrinsic(_first_lane)
# `item(lanes, lane)` is the value in one lane.
item: Callable[[Lanes, Any], Any] = intrinsic(_item)
