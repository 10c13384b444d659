"""Vectors of 32 integers for Numba kernels.

The rows that a spike adds are too short for LLVM's loop vectoriser, whose alias checks and
remainder loops cost more than the additions. These are plain LLVM vectors, which compile to
whatever width the processor has. Arithmetic wraps at the element's width, as NumPy's does, and
an integer on the right of an operator stands for that integer in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import inner

LANES = 32
_CACHE_LINE = 64


def padded(size: int) -> int:
    """Round up to whole vectors."""
    return -(-size // LANES) * LANES


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    """The Numba type of a vector. Comparisons give a vector of one-bit lanes: a mask."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.llvm = ir.VectorType(ir.IntType(bits), LANES)
        super().__init__(name=f"Vector{bits}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _spread(builder: Any, value: Any, vector: Vector) -> Any:
    """`value` as a vector, repeated if it is a scalar."""
    if isinstance(value.type, ir.VectorType):
        return value
    resize = builder.trunc if value.type.width > vector.bits else builder.sext
    empty = ir.Constant(vector.llvm, ir.Undefined)
    first = builder.insert_element(empty, resize(value, vector.llvm.element), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(Vector(32).llvm, None))


def _define(function: Any, emit: Callable[[Any, Any, Any], Any], compares: bool = False) -> None:
    @type_callable(function)
    def _type(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Vector | None:
            if isinstance(left, Vector) and (right == left or isinstance(right, types.Integer)):
                return Vector(1) if compares else left
            return None

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Integer)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, args[0], _spread(builder, args[1], signature.args[0]))


_define(operator.add, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.mul, ir.IRBuilder.mul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(operator.xor, ir.IRBuilder.xor)
_define(operator.ne, lambda builder, a, b: builder.icmp_signed("!=", a, b), compares=True)
_define(operator.gt, lambda builder, a, b: builder.icmp_signed(">", a, b), compares=True)
_define(operator.lt, lambda builder, a, b: builder.icmp_signed("<", a, b), compares=True)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A pointer to the vector at flat position `args[1]` of the array `args[0]`."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    position = context.cast(builder, args[1], signature.args[1], types.intp)
    pointer = Vector(array.dtype.bitwidth).llvm.as_pointer()
    return builder.bitcast(builder.gep(data, [position]), pointer)


@intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    """The 32 elements from `position` of a contiguous array. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return Vector(array.dtype.bitwidth)(array, position), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, value: Any) -> Any:
    """Write a vector, or an integer 32 times."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _spread(builder, args[2], Vector(array.dtype.bitwidth))
        builder.store(vector, _address(context, builder, signature, args), align=1)

    return types.void(array, position, value), emit


@intrinsic
def widen(typing: Any, vector: Any) -> Any:
    """Double the width of each lane, keeping its sign."""
    wide = Vector(2 * vector.bits)
    return wide(vector), lambda context, builder, signature, args: builder.sext(args[0], wide.llvm)


@intrinsic
def load_short(typing: Any, array: Any, position: Any) -> Any:
    """Like `load`, as 16-bit lanes, from an array of 8 or 16 bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, signature, args), align=1)
        return (builder.sext if array.dtype.signed else builder.zext)(vector, Vector(16).llvm)

    return Vector(16)(array, position), emit


@intrinsic
def counting(typing: Any) -> Any:
    """The 32-bit lanes 0, 1, 2 and so on."""
    lanes = ir.Constant(Vector(32).llvm, list(range(LANES)))
    return Vector(32)(), lambda context, builder, signature, args: lanes


@intrinsic
def add_saturating(typing: Any, first: Any, second: Any) -> Any:
    """A sum that stops at the ends of the lanes' range."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(first.llvm, [first.llvm] * 2)
        name = f"llvm.sadd.sat.v{LANES}i{first.bits}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return first(first, second), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` (a vector or an integer) in the lanes of `mask`, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], _spread(builder, args[1], other), args[2])

    return other(mask, chosen, other), emit


@intrinsic
def push(typing: Any, vector: Any, first: Any) -> Any:
    """Move each lane up by one, with the integer `first` in lane 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = ir.Constant(Vector(32).llvm, [LANES, *range(LANES - 1)])
        return builder.shuffle_vector(args[0], _spread(builder, args[1], vector), order)

    return vector(vector, first), emit


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer whose bit k is lane k."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def as_mask(typing: Any, number: Any) -> Any:
    """The reverse of `bits`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], ir.IntType(LANES)), Vector(1).llvm)

    return Vector(1)(number), emit


@intrinsic
def lowest_bit(typing: Any, number: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return number(number), emit


@intrinsic
def count_bits(typing: Any, number: Any) -> Any:
    """How many bits of an integer are set."""
    return number(number), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _compress(typing: Any, array: Any, position: Any, vector: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _address(context, builder, signature, args)
        given = [args[2], builder.bitcast(start, vector.llvm.element.as_pointer()), args[3]]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        name = f"llvm.masked.compressstore.v{LANES}i{vector.bits}"
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    return types.void(array, position, vector, mask), emit


@intrinsic
def _shuffle_down(typing: Any, array: Any, position: Any, vector: Any, mask: Any) -> Any:
    """`_compress` without its instruction: eight lanes at a time, in an order from a table."""
    i8, i32, i64 = (ir.IntType(width) for width in (8, 32, 64))
    lit = np.arange(256)[:, None] >> np.arange(8) & 1
    orders = np.argsort(1 - lit, kind="stable").astype(np.uint8).tobytes()

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = context.insert_const_bytes(builder.module, orders, "lane_orders")
        table = builder.bitcast(table, ir.VectorType(i8, 8).as_pointer())
        out = builder.bitcast(_address(context, builder, signature, args), i32.as_pointer())
        for first in range(0, LANES, 8):
            own = ir.Constant(ir.VectorType(i32, 8), list(range(first, first + 8)))
            lanes = moved = builder.shuffle_vector(args[2], args[2], own)
            chosen = builder.and_(builder.lshr(args[3], i64(first)), i64(255))
            order = builder.zext(builder.load(builder.gep(table, [chosen]), align=1), own.type)
            for lane in map(i32, range(8)):
                value = builder.extract_element(lanes, builder.extract_element(order, lane))
                moved = builder.insert_element(moved, value, lane)
            builder.store(moved, builder.bitcast(out, own.type.as_pointer()), align=1)
            out = builder.gep(out, [builder.ctpop(chosen)])

    return types.void(array, position, vector, mask), emit


# Zen 4 has the instruction, but runs it slower than a table.
_COMPRESSES = (
    binding.get_host_cpu_features().get("avx512f", False)
    and binding.get_host_cpu_name() != "znver4"
)


@inner
def append(array: Array, end: int, vector: Any, mask: int) -> int:
    """Write the 32-bit lanes in `mask` one after another from `end`, and return the new end.

    It may scribble past that, so the array needs `LANES` to spare.
    """
    if _COMPRESSES:
        _compress(array, end, vector, as_mask(mask))
    else:
        _shuffle_down(array, end, vector, mask)
    return end + count_bits(mask)
