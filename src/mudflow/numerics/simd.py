"""A vector of 16 float32 values for Numba kernels.

LLVM will not keep a tile of sums in registers by itself, and that is most of the speed of a small
matrix product. It splits these vectors to fit any processor. Arrays must be contiguous float32,
an index counts elements from the array's start, and nothing checks bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

_FLOAT = ir.FloatType()
_FLOATS = ir.VectorType(_FLOAT, LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _VectorType()
_BUFFER = types.Array(types.float32, 1, "C")


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM instructions callable from a kernel."""

    def declare(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if kind is _BUFFER else value
                for kind, value in zip(parameters, arguments, strict=True)
            ]
            return emit(builder, *values)

        typed = result(*parameters), generate
        # Numba reads the number of arguments from the typing function's signature.
        by_arity = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return intrinsic(by_arity[len(parameters) - 1])

    return declare


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    name = f"llvm.{name}.v{LANES}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, order)


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.IntType(32)(0))
    return _pick(builder, first, [0] * LANES)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _folded(builder: Any, vector: Any, join: Callable[..., Any]) -> Any:
    width = LANES
    while width := width // 2:
        lower, upper = list(range(width)), list(range(width, 2 * width))
        vector = join(builder, _pick(builder, vector, lower), _pick(builder, vector, upper))
    return builder.extract_element(vector, ir.IntType(32)(0))


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


splat = _operation(_VECTOR, types.float32)(_splat)
add = _operation(_VECTOR, _VECTOR, _VECTOR)(ir.IRBuilder.fadd)
subtract = _operation(_VECTOR, _VECTOR, _VECTOR)(ir.IRBuilder.fsub)
multiply = _operation(_VECTOR, _VECTOR, _VECTOR)(ir.IRBuilder.fmul)
divide = _operation(_VECTOR, _VECTOR, _VECTOR)(ir.IRBuilder.fdiv)


@_operation(_VECTOR, _BUFFER, types.intp)
def load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_address(builder, data, index), align=4)


@_operation(_VECTOR, _BUFFER, types.intp)
def broadcast(builder: Any, data: Any, index: Any) -> Any:
    """One element, in every lane."""
    return _splat(builder, builder.load(builder.gep(data, [index])))


@_operation(types.void, _BUFFER, types.intp, _VECTOR)
def store(builder: Any, data: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, data, index), align=4)


@_operation(_VECTOR, _VECTOR, _VECTOR, _VECTOR)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd", a, b, c)


@_operation(_VECTOR, _VECTOR, _VECTOR)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_operation(_VECTOR, _VECTOR, _VECTOR)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return _lesser(builder, a, b)


@_operation(_VECTOR, _VECTOR)
def root(builder: Any, vector: Any) -> Any:
    return _call(builder, "sqrt", vector)


@_operation(_VECTOR, _VECTOR, _VECTOR)
def where_positive(builder: Any, test: Any, vector: Any) -> Any:
    """`vector` in the lanes where `test` is above zero, and zero in the others."""
    zero = ir.Constant(_FLOATS, None)
    return builder.select(builder.fcmp_ordered(">", test, zero), vector, zero)


@_operation(types.int64, _VECTOR, _VECTOR)
def lanes_below(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which `a` is less than `b`, the first lane's lowest."""
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_operation(types.float32, _VECTOR)
def total(builder: Any, vector: Any) -> Any:
    return _folded(builder, vector, ir.IRBuilder.fadd)


@_operation(types.float32, _VECTOR)
def least(builder: Any, vector: Any) -> Any:
    return _folded(builder, vector, _lesser)


@_operation(_VECTOR, _VECTOR)
def exp(builder: Any, vector: Any) -> Any:
    """Relative error under 1e-5, for values from -87 to 87."""

    def constant(value: float) -> Any:
        return _splat(builder, _FLOAT(value))

    twos = _call(builder, "rint", builder.fmul(vector, constant(1.442695041)))
    rest = _call(builder, "fmuladd", twos, constant(-0.693147181), vector)
    series = constant(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = _call(builder, "fmuladd", series, rest, constant(coefficient))
    exponent = builder.add(builder.fptosi(twos, _INTEGERS), ir.Constant(_INTEGERS, [127] * LANES))
    power = builder.shl(exponent, ir.Constant(_INTEGERS, [23] * LANES))
    return builder.fmul(series, builder.bitcast(power, _FLOATS))
