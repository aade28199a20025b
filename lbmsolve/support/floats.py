"""Vectors of 32 floats for kernels, one lane a chain, with + - * / and a few functions.

A plain number in an operation stands for itself in every lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import inlined, intrinsic

WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_WHOLE = ir.VectorType(ir.IntType(32), WIDTH)
_FUSABLE = ("contract",)


def aligned_zeros(*shape: int) -> Array:
    """Floats that start a cache line, so that no vector straddles more lines than it must."""
    room = np.zeros(math.prod(shape) + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


class _Floats(types.Type):  # type: ignore[misc]
    pass


_floats = _Floats("Floats")


@register_model(_Floats)
class _FloatsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Floats) -> None:
        super().__init__(manager, kind, _VECTOR)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _floats:
        return value
    number = context.cast(builder, value, kind, types.float32)
    lone = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(lone, lone, _WHOLE(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return lower


def _define(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _floats if _floats in (a, b) else None)
    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSABLE))
    for kinds in ((_Floats, _Floats), (_Floats, types.Number), (types.Number, _Floats)):
        lower_builtin(function, *kinds)(lower)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _binary(emit: Callable[..., Any], result: Any = _floats) -> Callable[..., Any]:
    return intrinsic(lambda _, a, b: (result(a, b), _lowering(emit)))


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered(">", a, b)


def _shifted(builder: Any, number: Any, power: Any) -> Any:
    exponent = builder.shl(builder.fptosi(power, _WHOLE), _WHOLE([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(number, _WHOLE), exponent), _VECTOR)


def _greater_bits(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(_greater(builder, a, b), ir.IntType(WIDTH)), ir.IntType(64))


larger = _binary(lambda builder, a, b: builder.select(_greater(builder, a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(_greater(builder, a, b), b, a))
# 1 in the lanes where the first is greater, else 0; and the same as the low bits of a word.
exceeds = _binary(lambda builder, a, b: builder.uitofp(_greater(builder, a, b), _VECTOR))
exceeds_bits = _binary(_greater_bits, types.uint64)
_times_power_of_two = _binary(_shifted)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    if kind.ndim == 2:
        return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """A row of a float32 matrix that is WIDTH wide, or a window into a flat array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _floats(array, types.uint64), emit


@intrinsic
def save(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        builder.store(_as_vector(context, builder, lanes, values[2]), address, align=4)
        return context.get_dummy_value()

    return types.void(array, types.uint64, lanes), emit


@inlined
def _exp(x: Any) -> Any:
    """Good to 5 digits from -40 to 40, and flat beyond."""
    power = smaller(larger(x, -40.0), 40.0) * 1.442695041
    whole = (power + 12582912.0) - 12582912.0  # float32 has no fractions at this size
    part = power - whole
    near_one = 1.0 + part * (0.6931210 + part * (0.2402235 + part * (0.0559220 + part * 0.0096664)))
    return _times_power_of_two(near_one, whole)


@inlined
def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + _exp(0.0 - x))


@inlined
def softplus(x: Any) -> Any:
    small = _exp(smaller(x, 0.0 - x))
    ratio = small / (2.0 + small)
    square = ratio * ratio
    return larger(x, 0.0) + ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * 0.312)))
