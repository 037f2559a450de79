"""Operations on the bits of lanes, from which logarithms and powers are built."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from gazewalk.models.kernel.vector.lanes import WIDTH, floats, integers, lanes_type, lowering

_SQRT_HALF_BITS = 0x3F3504F3
_SIGN_AND_EXPONENT = -(1 << 23)


@intrinsic
def not_below(_: Any, value: Any, negative_limit: Any) -> Any:
    """Like `maximum`, but on the integer units, which the powers leave idle. It does not keep a NaN."""

    def emit(builder: Any, *vectors: Any) -> Any:
        bits, limit = (builder.bitcast(each, integers(builder)) for each in vectors)
        return builder.bitcast(builder.select(builder.icmp_unsigned("<", bits, limit), bits, limit), floats(builder))

    return lanes_type(value, negative_limit), lowering(emit)


def _exponent_bits(builder: Any, vector: Any) -> Any:
    above_sqrt_half = builder.sub(builder.bitcast(vector, integers(builder)), integers(builder)(_SQRT_HALF_BITS))
    return builder.and_(above_sqrt_half, integers(builder)(_SIGN_AND_EXPONENT))


@intrinsic
def mantissa_near_one(_: Any, value: Any) -> Any:
    """The m in [√½, √2) for which a positive value is m · 2^e."""

    def emit(builder: Any, vector: Any) -> Any:
        return builder.bitcast(
            builder.sub(builder.bitcast(vector, integers(builder)), _exponent_bits(builder, vector)), floats(builder)
        )

    return lanes_type(value), lowering(emit)


@intrinsic
def shifted_exponent(_: Any, value: Any) -> Any:
    """e · 2²³, for the e that goes with `mantissa_near_one`."""
    return lanes_type(value), lowering(
        lambda builder, vector: builder.sitofp(_exponent_bits(builder, vector), floats(builder))
    )


@intrinsic
def add_to_exponent(_: Any, value: Any, holder: Any) -> Any:
    """`value` · 2^k, where the integer k fills the lowest bits of `holder`."""

    def emit(builder: Any, vector: Any, holding: Any) -> Any:
        exponent = builder.shl(builder.bitcast(holding, integers(builder)), integers(builder)(23))
        return builder.bitcast(builder.add(builder.bitcast(vector, integers(builder)), exponent), floats(builder))

    return lanes_type(value, holder), lowering(emit)


@intrinsic
def mantissa(_: Any, value: Any) -> Any:
    """The m in [1, 2) for which a positive value is m · 2^e."""

    def emit(builder: Any, vector: Any) -> Any:
        fraction = builder.and_(builder.bitcast(vector, integers(builder)), integers(builder)(~_SIGN_AND_EXPONENT))
        return builder.bitcast(builder.or_(fraction, integers(builder)(127 << 23)), floats(builder))

    return lanes_type(value), lowering(emit)


@intrinsic
def by_exponent(_: Any, tables: Any, value: Any) -> Any:
    """tables[low] · tables[16 + high], for the two hexadecimal digits of a positive value's biased exponent."""

    def emit(builder: Any, both: Any, vector: Any) -> Any:
        def halves(lanes: Any) -> list[Any]:
            masks = (ir.Constant(ir.VectorType(ir.IntType(32), 16), list(range(k, k + 16))) for k in (0, 16))
            return [builder.shuffle_vector(lanes, lanes, mask) for mask in masks]

        def picked(table: Any, digits: Any) -> Any:
            # LLVM turns this into one permutation, if the processor has registers of 16 lanes.
            found = ir.Constant(table.type, ir.Undefined)
            for lane in map(ir.IntType(32), range(16)):
                entry = builder.extract_element(table, builder.extract_element(digits, lane))
                found = builder.insert_element(found, entry, lane)
            return found

        factors = []
        for table, shift in zip(halves(both), (23, 27), strict=True):
            digits = builder.and_(
                builder.lshr(builder.bitcast(vector, integers(builder)), integers(builder)(shift)),
                integers(builder)(15),
            )
            factors.append(
                builder.shuffle_vector(
                    *(picked(table, half) for half in halves(digits)), integers(builder)(list(range(WIDTH)))
                )
            )
        return builder.fmul(*factors)

    return lanes_type(tables, value), lowering(emit)
