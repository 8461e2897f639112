"""SIMD intrinsics on vectors of eight float64 values, so that partial sums stay in registers.

Numba vectorises one loop at a time, which stores every partial sum to memory. The vector type here
maps to LLVM's portable one instead, and supports `+`, `-`, `*`, `abs`, `minimum` and `maximum`.

Each intrinsic receives the types of its arguments, and returns its signature and a function that
emits its LLVM instructions. Only this module and `jit` import Numba and llvmlite.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic, models, overload, register_model

LANES = 8

#: The index of the lowest set bit. Numba exposes this intrinsic only in a private module.
trailing_zeros = numbers.trailing_zeros

_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT32 = ir.IntType(32)
_FLOAT_BYTES = 8  # the only alignment that an array guarantees

# The arguments of `llvm.prefetch`.
_PREFETCH_READ = _INT32(0)
_PREFETCH_MAX_LOCALITY = _INT32(3)
_PREFETCH_DATA_CACHE = _INT32(1)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Float64Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


_vector = _VectorType()


def _emit_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit a vector's address. The first two of `args` are an array and a flat index."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    first_value = builder.gep(array.data, [args[1]])
    return builder.bitcast(first_value, _LLVM_VECTOR.as_pointer())


def _call_llvm(builder: Any, name: str, return_type: Any, args: Any) -> Any:
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, args)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read a vector from a flat `index` of a contiguous `array`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, args), align=_FLOAT_BYTES)

    return _vector(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector at a flat `index` of a contiguous `array`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _emit_address(context, builder, signature, args), align=_FLOAT_BYTES)

    return types.void(array, types.int64, _vector), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch the vector at a flat `index` of `array` into the CPU cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _emit_address(context, builder, signature, args)
        arguments = [address, _PREFETCH_READ, _PREFETCH_MAX_LOCALITY, _PREFETCH_DATA_CACHE]
        _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    return types.void(array, types.int64), emit


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        in_first_lane = builder.insert_element(_LLVM_VECTOR(None), args[0], _INT32(0))
        all_zero_indices = ir.VectorType(_INT32, LANES)(None)
        return builder.shuffle_vector(in_first_lane, in_first_lane, all_zero_indices)

    return _vector(types.float64), emit


def _make_strided_load(first: int) -> Any:
    """Return an intrinsic that reads sixteen values with stride 2, from the offset `first`."""
    indices = ir.VectorType(_INT32, LANES)(list(range(first, 2 * LANES, 2)))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _emit_address(context, builder, signature, args)
        low = builder.load(address, align=_FLOAT_BYTES)
        high = builder.load(builder.gep(address, [_INT32(1)]), align=_FLOAT_BYTES)
        return builder.shuffle_vector(low, high, indices)

    @intrinsic
    def load_strided(_: Any, array: Any, index: Any) -> Any:
        return _vector(array, types.int64), emit

    return load_strided


load_even = _make_strided_load(0)
load_odd = _make_strided_load(1)


@intrinsic
def sum_lanes(_: Any, value: Any) -> Any:
    """Sum the lanes pairwise, in the same order on every processor."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = [builder.extract_element(args[0], _INT32(lane)) for lane in range(LANES)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = list(map(builder.fadd, terms[:half], terms[half:], strict=True))
        return terms[0]

    return types.float64(_vector), emit


@intrinsic
def mask_less_than(_: Any, a: Any, b: Any) -> Any:
    """Return a bit mask of the lanes in which `a < b`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_vector, _vector), emit


@intrinsic
def exact_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return `a * b + c`, as a fused multiply-add if the processor has one.

    The product must be exact, or the result would depend on the processor.
    """
    operation = "llvm.fmuladd.v8f64" if a == _vector else "llvm.fmuladd.f64"

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, operation, args[0].type, args)

    return a(a, a, a), emit


@intrinsic
def _take_absolute_value(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, "llvm.fabs.v8f64", _LLVM_VECTOR, args)

    return _vector(_vector), emit


@overload(abs, strict=False)  # strict mode would require the lambda to have the same annotations
def _overload_abs(value: Any) -> Any:
    if value != _vector:
        return None
    return lambda value: _take_absolute_value(value)


def _overload_operator(function: Callable[..., Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _vector(_vector, _vector), emit

    @overload(function, strict=False)
    def implement_for_vectors(a: Any, b: Any) -> Any:
        if a != _vector or b != _vector:
            return None
        return lambda a, b: apply(a, b)


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")


def _make_select(relation: str) -> Any:
    """Return an intrinsic that selects `a` if `a relation b` holds, and otherwise `b`."""

    def emit_for_integers(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        condition = builder.icmp_signed(relation, *args)
        return builder.select(condition, *args)

    def emit_for_floats(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = ("nnan", "nsz")
        condition = builder.fcmp_ordered(relation, *args, flags=flags)
        return builder.select(condition, *args, flags=flags)

    @intrinsic
    def select(_: Any, a: Any, b: Any) -> Any:
        if isinstance(a, types.Integer):
            return types.int64(types.int64, types.int64), emit_for_integers
        value_type = _vector if a == _vector else types.float64
        return value_type(value_type, value_type), emit_for_floats

    return select


# For two values of one type. Numba's `min` and `max` do not vectorise in a reduction.
minimum = _make_select("<")
maximum = _make_select(">")
