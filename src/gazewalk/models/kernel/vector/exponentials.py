"""Lanes held as weight · 2^power, which is what `np.exp` and `**` give.

Products, quotients, choices and sums of two keep that form, so a factor such as exp(−1000) · x keeps its shape, far
outside the range of a float32. Any other operation works the value out first.
"""

import math
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_cast, models, register_model

from gazewalk.models.kernel.vector.lanes import (
    FloatsType,
    Lanes,
    VectorType,
    compiled,
    lanes_type,
    llvm,
    lowering,
    magnitude,
    maximum,
    spread,
    square_root,
    with_sign_of,
)
from gazewalk.models.kernel.vector.logarithms import (
    OVERFLOWING_POWER,
    any_exp2,
    any_log,
    are_normal,
    normal_log2,
    whole_power,
)
from gazewalk.models.kernel.vector.masks import at_most, below, both, choose, either, equal, unequal

Exponential = Any  # the type exists in compiled code only
_LARGEST_SINGLE = 3e38
_LARGEST_MULTIPLIED = 4  # whole exponents up to here are worked out by multiplying, which is exact for small numbers


class _ExponentialType(VectorType):
    pass


exponential_type = _ExponentialType("Exponential", 2)
_PARTS = types.UniTuple(lanes_type, 2)


@register_model(_ExponentialType)
class _ExponentialModel(models.UniTupleModel):
    def __init__(self, manager: Any, _: Any) -> None:
        super().__init__(manager, _PARTS)


@intrinsic
def exponential(_: Any, weight: Any, power: Any) -> Any:
    return exponential_type(weight, power), lowering(lambda builder, *vectors: cgutils.pack_array(builder, vectors))


@intrinsic
def weight_and_power(_: Any, value: Any) -> Any:
    """Of any vector or number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.cast(builder, values[0], value, exponential_type)

    return _PARTS(value), lower


@lower_cast(FloatsType, _ExponentialType)
@lower_cast(types.Number, _ExponentialType)
@lower_cast(types.Boolean, _ExponentialType)
@lower_cast(types.Array, _ExponentialType)
def _as_weight(context: Any, builder: Any, source: Any, _target: Any, value: Any) -> Any:
    weight = context.cast(builder, value, source, lanes_type)
    return cgutils.pack_array(builder, [weight, weight.type(None)])


@compiled
def _value(x: Exponential) -> Lanes:
    weight, power = weight_and_power(x)
    return weight * any_exp2(power)


@lower_cast(_ExponentialType, FloatsType)
def _worked_out(context: Any, builder: Any, source: Any, _target: Any, value: Any) -> Any:
    function = context.typing_context.resolve_value_type(_value)
    signature = function.get_call_type(context.typing_context, (source,), {})
    return context.get_function(function, signature)(builder, [value])


@compiled
def _unless_lost(weight: Lanes, power: Lanes) -> Exponential:
    """exp(200) / (1 + exp(200)) has lost its weight to the sum's overflow. It is NaN, as in a float32, and not 0."""
    return exponential(choose(both(equal(weight, 0.0), at_most(OVERFLOWING_POWER, power)), math.nan, weight), power)


@compiled
def product(x: Exponential, y: Exponential) -> Exponential:
    (weight, power), (other_weight, other_power) = weight_and_power(x), weight_and_power(y)
    return _unless_lost(weight * other_weight, power + other_power)


@compiled
def quotient(x: Exponential, y: Exponential) -> Exponential:
    (weight, power), (other_weight, other_power) = weight_and_power(x), weight_and_power(y)
    return _unless_lost(weight / other_weight, power - other_power)


@compiled
def _on_scale(weight: Lanes, power: Lanes, scale: Lanes) -> Lanes:
    """The weight that gives the same value with the power `scale`, which is no smaller."""
    is_unchanged = either(equal(power, scale), equal(magnitude(weight), math.inf))
    return choose(is_unchanged, weight, weight * any_exp2(power - scale))


@compiled
def summed(x: Exponential, y: Exponential) -> Exponential:
    (weight, power), (other_weight, other_power) = weight_and_power(x), weight_and_power(y)
    power = choose(equal(weight, 0.0), other_power, power)  # a zero must not set the scale
    other_power = choose(equal(other_weight, 0.0), power, other_power)
    top = maximum(power, other_power)
    return exponential(_on_scale(weight, power, top) + _on_scale(other_weight, other_power, top), top)


@compiled
def chosen(condition: Lanes, x: Exponential, y: Exponential) -> Exponential:
    (weight, power), (other_weight, other_power) = weight_and_power(x), weight_and_power(y)
    return exponential(choose(condition, weight, other_weight), choose(condition, power, other_power))


@intrinsic
def _truncated(_: Any, value: Any) -> Any:
    return lanes_type(value), lowering(lambda builder, vector: llvm(builder, "trunc", vector))


@compiled
def raised(base: Exponential, exponent: Lanes) -> Exponential:
    weight, power = weight_and_power(base)
    log2 = any_log(magnitude(weight), 1.0) + power
    is_whole, has_half = equal(_truncated(exponent), exponent), unequal(_truncated(exponent * 0.5), exponent * 0.5)
    sign = choose(both(is_whole, has_half), with_sign_of(1.0, weight), 1.0)
    has_no_root = both(below(weight, 0.0), below(magnitude(log2), math.inf))
    is_one = either(equal(exponent, 0.0), both(equal(log2, 0.0), either(is_whole, below(0.0, weight))))
    return exponential(choose(is_whole, sign, choose(has_no_root, math.nan, 1.0)), choose(is_one, 0.0, log2 * exponent))


@compiled
def raised_to_number(base: Lanes, exponent: float) -> Exponential:
    if exponent == 0.5:
        return exponential(square_root(base), 0.0)
    if abs(exponent) <= _LARGEST_MULTIPLIED and exponent == int(exponent):
        return exponential(whole_power(base, int(exponent)), 0.0)
    if abs(exponent) < _LARGEST_SINGLE and are_normal(base):  # as a map is, which spares all the special cases
        return exponential(1.0, normal_log2(base, spread(0.0)) * exponent)
    return raised(base, spread(exponent))
