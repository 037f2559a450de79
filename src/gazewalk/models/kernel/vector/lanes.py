"""A Numba type for a run of float32 cells that the processor handles at once.

Numba's own vectoriser gives up on short rows and on sums that span loops. With an explicit vector
type every grid size runs at full width, and LLVM maps it to AVX-512, AVX2 or NEON alike.
A plain number may stand wherever lanes are expected. Nothing is reordered, and NaN stays NaN.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32
Lanes = Any  # the type exists in compiled code only

# Without reference counting, passing an array between compiled functions is free.
compiled: Callable[[Callable[..., Any]], Any] = njit(error_model="numpy", _nrt=False, forceinline=True)

FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_MAY_FUSE = ("contract",)  # a product and a sum may round once, as one instruction


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes_type = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def has_lanes(*numba_types: Any) -> bool:
    return lanes_type in numba_types


def integers(values: int | list[int]) -> Any:
    return ir.Constant(INTEGERS, values if isinstance(values, list) else [values] * WIDTH)


def _spread(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == lanes_type:
        return value
    single = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, integers(0))


def lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_spread(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return lower


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    function_type = ir.FunctionType(FLOATS, [FLOATS] * len(values))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{WIDTH}f32"), values
    )


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """Combine all lanes pairwise, which keeps a sum's rounding error small."""
    half = WIDTH // 2
    while half:
        vector = combine(
            builder, vector, builder.shuffle_vector(vector, vector, integers([k ^ half for k in range(WIDTH)]))
        )
        half //= 2
    return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())


def _define_operator(symbols: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return lanes_type if has_lanes(left, right) else None

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        for operands in (lanes_type, lanes_type), (lanes_type, types.Number), (types.Number, lanes_type):
            lower_builtin(symbol, *operands)(lowering(emit))


_define_operator((operator.add, operator.iadd), partial(ir.IRBuilder.fadd, flags=_MAY_FUSE))
_define_operator((operator.sub, operator.isub), partial(ir.IRBuilder.fsub, flags=_MAY_FUSE))
_define_operator((operator.mul, operator.imul), partial(ir.IRBuilder.fmul, flags=_MAY_FUSE))
# A divisor that stays the same through a loop may be inverted once, before it.
_define_operator((operator.truediv, operator.itruediv), partial(ir.IRBuilder.fdiv, flags=("arcp",)))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    indices = [context.cast(builder, values[k], signature.args[k], types.intp) for k in (1, 2)]
    indices += [context.get_constant(types.intp, 0)] * (signature.args[0].ndim - 2)
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, indices)
    return builder.bitcast(pointer, FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """The lanes of a float32 array from `[row, column]` on, or from `[row, column, 0]` if it has three axes."""
    return lanes_type(array, row, column), lambda c, builder, s, v: builder.load(_address(c, builder, s, v), align=4)


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(
            _spread(context, builder, values[3], value), _address(context, builder, signature, values), align=4
        )
        return context.get_dummy_value()

    return types.none(array, row, column, value), lower


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""
    return lanes_type(number), lowering(lambda builder, vector: vector)


@intrinsic
def counting_from(_: Any, first: Any) -> Any:
    """`first`, `first + 1`, and so on."""
    steps = ir.Constant(FLOATS, [float(k) for k in range(WIDTH)])
    return lanes_type(first), lowering(lambda builder, vector: builder.fadd(vector, steps))


@intrinsic
def fma(_: Any, factor: Any, other_factor: Any, addend: Any) -> Any:
    """`factor * other_factor + addend`, in one instruction where the processor has it."""
    return lanes_type(factor, other_factor, addend), lowering(
        lambda builder, *vectors: _llvm(builder, "fmuladd", *vectors)
    )


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return lanes_type(left, right), lowering(_larger)


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return lanes_type(left, right), lowering(
        lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@intrinsic
def magnitude(_: Any, value: Any) -> Any:
    return lanes_type(value), lowering(lambda builder, vector: _llvm(builder, "fabs", vector))


@intrinsic
def square_root(_: Any, value: Any) -> Any:
    return lanes_type(value), lowering(lambda builder, vector: _llvm(builder, "sqrt", vector))


@intrinsic
def lookup(_: Any, table: Any, position: Any) -> Any:
    """The entries of a 1-D float32 array at these positions, rounded down and kept within it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(table)(context, builder, values[0])
        last = _spread(context, builder, builder.sub(array.nitems, array.nitems.type(1)), types.intp)
        wanted = _larger(builder, _spread(context, builder, values[1], position), ir.Constant(FLOATS, None))
        indices = builder.fptosi(builder.select(builder.fcmp_ordered("<", wanted, last), wanted, last), INTEGERS)
        found = ir.Constant(FLOATS, ir.Undefined)
        for lane in map(ir.IntType(32), range(WIDTH)):
            entry = builder.load(builder.gep(array.data, [builder.extract_element(indices, lane)]))
            found = builder.insert_element(found, entry, lane)
        return found

    return lanes_type(table, position), lower


@intrinsic
def unchanging(_: Any, table: Any, position: Any) -> Any:
    """An entry of a 1-D array that nothing writes to, so that what depends on it can move out of a loop."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entry = builder.load(builder.gep(context.make_array(table)(context, builder, values[0]).data, [values[1]]))
        entry.set_metadata("invariant.load", builder.module.add_metadata([]))
        return entry

    return table.dtype(table, types.intp), lower


@intrinsic
def where_positive(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, tested: Any, *options: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", tested, ir.Constant(FLOATS, None)), *options)

    return lanes_type(test, then, otherwise), lowering(emit)


@intrinsic
def total(_: Any, value: Any) -> Any:
    return types.float64(value), lowering(lambda builder, vector: _fold(builder, vector, ir.IRBuilder.fadd))


@intrinsic
def largest(_: Any, value: Any) -> Any:
    return types.float64(value), lowering(lambda builder, vector: _fold(builder, vector, _larger))
