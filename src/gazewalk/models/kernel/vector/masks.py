"""Comparisons of lanes, and choices between them. Any comparison with NaN is false, apart from `unequal`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gazewalk.models.kernel.vector.lanes import WIDTH, is_gpu, lanes_type, lowering, mask_type


def _comparison(symbol: str) -> Any:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return builder.select(compare(symbol, left, right), left.type(1.0), left.type(0.0))

    return intrinsic(lambda _, left, right: (mask_type(left, right), lowering(emit)))


below, at_most, equal, unequal = map(_comparison, ("<", "<=", "==", "!="))


def _truth(builder: Any, vector: Any) -> Any:
    return builder.fcmp_unordered("!=", vector, vector.type(0.0))


def _connective(combine: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        holds = combine(builder, _truth(builder, left), _truth(builder, right))
        return builder.select(holds, left.type(1.0), left.type(0.0))

    return intrinsic(lambda _, left, right: (mask_type(left, right), lowering(emit)))


both, either = map(_connective, (ir.IRBuilder.and_, ir.IRBuilder.or_))


@intrinsic
def choose(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """Any number but 0 counts as true, NaN too."""
    return lanes_type(condition, then, otherwise), lowering(
        lambda builder, tested, *options: builder.select(_truth(builder, tested), *options)
    )


@intrinsic
def anywhere(_: Any, condition: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        bits = builder.bitcast(_truth(builder, vector), ir.IntType(1 if is_gpu(builder) else WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(condition), lowering(emit)
