"""A Numba type for a run of float32 cells that the processor handles at once.

Numba's own vectoriser gives up on short rows and on sums that span loops. With an explicit vector
type every grid size runs at full width, and LLVM maps it to AVX-512, AVX2 or NEON alike.
A plain number may stand wherever lanes are expected. Nothing is reordered, and NaN stays NaN.
On a GPU each thread is a lane, so there the same type holds a single cell.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

WIDTH = 32
Lanes = Any  # the type exists in compiled code only

# Without reference counting, passing an array between compiled functions is free.
compiled: Callable[[Callable[..., Any]], Any] = njit(error_model="numpy", _nrt=False, forceinline=True)

FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_MAY_FUSE = ("contract",)  # a product and a sum may round once, as one instruction


class VectorType(types.Type):
    """Where branches give a variable two kinds of value, it takes the more general, and a number fills all lanes."""

    def __init__(self, name: str, generality: int) -> None:
        super().__init__(name=name)
        self.generality = generality

    def unify(self, _: Any, other: Any) -> Any:
        if isinstance(other, VectorType):
            return max(self, other, key=lambda each: each.generality)
        if is_number(other):
            return self if is_logical(other) else self.unify(_, lanes_type)
        return None


class FloatsType(VectorType):
    """One that is held as a vector of float32."""


mask_type = FloatsType("Mask", 0)  # 1 for true and 0 for false
lanes_type = FloatsType("Lanes", 1)


@register_model(FloatsType)
class _FloatsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)

    # In a list, lanes are packed, since its memory is not aligned as the processor's vector moves require.
    def get_data_type(self) -> Any:
        return ir.LiteralStructType([FLOATS], packed=True)

    def as_data(self, builder: Any, value: Any) -> Any:
        return builder.insert_value(self.get_data_type()(ir.Undefined), value, 0)

    def from_data(self, builder: Any, value: Any) -> Any:
        return builder.extract_value(value, 0)


def _scalar(numba_type: Any) -> Any:
    """Numba's `np.where` of three numbers gives an array without axes."""
    return numba_type.dtype if isinstance(numba_type, types.Array) and not numba_type.ndim else numba_type


def is_number(numba_type: Any) -> bool:
    return isinstance(_scalar(numba_type), types.Boolean | types.Integer | types.Float)


def is_logical(*numba_types: Any) -> bool:
    return all(each == mask_type or isinstance(_scalar(each), types.Boolean) for each in numba_types)


def are_operands(*numba_types: Any) -> bool:
    """Whether these are vectors, or vectors and numbers."""
    others = [each for each in numba_types if not is_number(each)]
    return bool(others) and all(isinstance(each, VectorType) for each in others)


def are_plain(*numba_types: Any) -> bool:
    return lanes_type in numba_types and all(
        each == lanes_type or isinstance(each, types.Integer | types.Float) for each in numba_types
    )


def is_gpu(builder: Any) -> bool:
    return bool(builder.module.triple.startswith("nvptx"))


def floats(builder: Any) -> Any:
    """LLVM's type for lanes. Called with a number, it gives that number in each."""
    return FLOATS.element if is_gpu(builder) else FLOATS


def integers(builder: Any) -> Any:
    return ir.IntType(32) if is_gpu(builder) else ir.VectorType(ir.IntType(32), WIDTH)


@lower_cast(FloatsType, FloatsType)
def _unchanged(_context: Any, _builder: Any, _source: Any, _target: Any, value: Any) -> Any:
    return value


@lower_cast(types.Number, FloatsType)
@lower_cast(types.Boolean, FloatsType)
@lower_cast(types.Array, FloatsType)
def _in_every_lane(context: Any, builder: Any, source: Any, _target: Any, value: Any) -> Any:
    if isinstance(source, types.Array):
        value = context.unpack_value(builder, source.dtype, context.make_array(source)(context, builder, value).data)
    single = context.cast(builder, value, types.unliteral(_scalar(source)), types.float32)
    if is_gpu(builder):
        return single
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, integers(builder)(0))


def _spread(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    return context.cast(builder, value, numba_type, lanes_type)


def lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_spread(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return lower


def llvm(builder: Any, name: str, *values: Any) -> Any:
    kind = floats(builder)
    symbol = f"__nv_{name.replace('fmuladd', 'fma')}f" if is_gpu(builder) else f"llvm.{name}.v{WIDTH}f32"
    function_type = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, symbol), values)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """Combine all lanes pairwise, which keeps a sum's rounding error small."""
    half = WIDTH // 2
    while half:
        vector = combine(
            builder, vector, builder.shuffle_vector(vector, vector, integers(builder)([k ^ half for k in range(WIDTH)]))
        )
        half //= 2
    return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())


def _define_operator(symbols: tuple[Any, ...], emit: Callable[..., Any], by_number: Any = None) -> None:
    """For lanes and numbers. `operators.py` extends it to the other kinds of vector."""

    def typer(left: Any, right: Any) -> Any:
        return lanes_type if are_plain(left, right) else None

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        lower_builtin(symbol, FloatsType, FloatsType)(lowering(emit))
        lower_builtin(symbol, types.Number, FloatsType)(lowering(emit))
        lower_builtin(symbol, FloatsType, types.Number)(lowering(by_number or emit))


def _times_inverse(builder: Any, vector: Any, divisor: Any) -> Any:
    """A number is inverted once, before a loop. LLVM's flag for that would also make 1 / √0 NaN."""
    return builder.fmul(vector, builder.fdiv(divisor.type(1.0), divisor))


_define_operator((operator.add, operator.iadd), partial(ir.IRBuilder.fadd, flags=_MAY_FUSE))
_define_operator((operator.sub, operator.isub), partial(ir.IRBuilder.fsub, flags=_MAY_FUSE))
_define_operator((operator.mul, operator.imul), partial(ir.IRBuilder.fmul, flags=_MAY_FUSE))
_define_operator((operator.truediv, operator.itruediv), ir.IRBuilder.fdiv, _times_inverse)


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


def _first(builder: Any, vector: Any) -> Any:
    return vector if is_gpu(builder) else builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def single(_: Any, value: Any) -> Any:
    """The first lane, which on a GPU is the only one."""
    return types.float32(value), lowering(_first)


@intrinsic
def on_gpu(_: Any) -> Any:
    """Known when compiling, so only one side of a branch on it is kept."""
    return types.boolean(), lambda context, builder, signature, values: ir.IntType(1)(is_gpu(builder))


@intrinsic
def counting_from(_: Any, first: Any) -> Any:
    """`first`, `first + 1`, and so on."""
    steps = ir.Constant(FLOATS, [float(k) for k in range(WIDTH)])
    return lanes_type(first), lowering(lambda builder, vector: builder.fadd(vector, steps))


@intrinsic
def fma(_: Any, factor: Any, other_factor: Any, addend: Any) -> Any:
    """`factor * other_factor + addend`, in one instruction where the processor has it."""
    return lanes_type(factor, other_factor, addend), lowering(
        lambda builder, *vectors: llvm(builder, "fmuladd", *vectors)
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
    return lanes_type(value), lowering(lambda builder, vector: llvm(builder, "fabs", vector))


@intrinsic
def square_root(_: Any, value: Any) -> Any:
    return lanes_type(value), lowering(lambda builder, vector: llvm(builder, "sqrt", vector))


@intrinsic
def with_sign_of(_: Any, value: Any, signed: Any) -> Any:
    return lanes_type(value, signed), lowering(lambda builder, *vectors: llvm(builder, "copysign", *vectors))


@intrinsic
def lookup(_: Any, table: Any, position: Any) -> Any:
    """The entries of a 1-D float32 array at these positions, rounded down and kept within it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(table)(context, builder, values[0])
        last = _spread(context, builder, builder.sub(array.nitems, array.nitems.type(1)), types.intp)
        wanted = _larger(builder, _spread(context, builder, values[1], position), last.type(0.0))
        within = builder.select(builder.fcmp_ordered("<", wanted, last), wanted, last)
        indices = builder.fptosi(within, integers(builder))
        if is_gpu(builder):
            return builder.load(builder.gep(array.data, [indices]))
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
        return builder.select(builder.fcmp_ordered(">", tested, tested.type(0.0)), *options)

    return lanes_type(test, then, otherwise), lowering(emit)


@intrinsic
def total(_: Any, value: Any) -> Any:
    return types.float64(value), lowering(lambda builder, vector: _fold(builder, vector, ir.IRBuilder.fadd))


@intrinsic
def largest(_: Any, value: Any) -> Any:
    return types.float64(value), lowering(lambda builder, vector: _fold(builder, vector, _larger))
