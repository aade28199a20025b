"""Vectors of 64 integers for kernels: lane r belongs to the chain in bit r of a word.

The vector types are LLVM's generic ones, so the same code compiles for AVX-512, AVX2 and NEON.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from lbmsolve.support.compile import intrinsic

LANES = 64
_MASK = ir.VectorType(ir.IntType(1), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


def _vector(element: Any) -> Any:
    return ir.VectorType(ir.IntType(element.bitwidth), LANES)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes.element))


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, ir.Constant(ir.IntType(32), 0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    return builder.shuffle_vector(first, empty, zeros)


def _window(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _vector(array_type.dtype).as_pointer())


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """`scalar` in every lane, at its own width."""
    return _Lanes(scalar)(scalar), lambda _, builder, __, args: _broadcast(builder, args[0])


@intrinsic
def zeros_like(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda _, __, ___, args: ir.Constant(args[0].type, None)


@intrinsic
def add(_: Any, lanes: Any, other: Any) -> Any:
    return lanes(lanes, lanes), lambda _, builder, __, args: builder.add(*args)


@intrinsic
def add_where(_: Any, lanes: Any, word: Any, amount: Any) -> Any:
    """Add `amount` in the lanes whose bit is set. Sums wrap, so only the last must be in range."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        total = builder.add(args[0], _broadcast(builder, args[2]))
        return builder.select(builder.bitcast(args[1], _MASK), total, args[0])

    return lanes(lanes, types.uint64, lanes.element), emit


@intrinsic
def negate_where(_: Any, lanes: Any, word: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.bitcast(args[1], _MASK), builder.neg(args[0]), args[0])

    return lanes(lanes, types.uint64), emit


@intrinsic
def at_most(_: Any, lanes: Any, bounds: Any, offset: Any) -> Any:
    """The word whose bit r says whether lane r is at most `bounds[offset + r]`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        row = builder.load(_window(context, builder, bounds, args[1], args[2]), align=1)
        return builder.bitcast(builder.icmp_signed("<=", args[0], row), ir.IntType(LANES))

    return types.uint64(lanes, bounds, types.uint64), emit


@intrinsic
def store(_: Any, lanes: Any, array: Any, offset: Any) -> Any:
    """Write the lanes to `array[offset:offset + 64]`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[0], _window(context, builder, array, args[1], args[2]), align=1)
        return context.get_dummy_value()

    return types.void(lanes, array, types.uint64), emit
