"""Logarithms and powers of any lanes at all: zero, negative, infinite and NaN give what they give in NumPy."""

import math

import numpy as np

from gazewalk.models.kernel.vector.float_bits import mantissa_near_one, shifted_exponent
from gazewalk.models.kernel.vector.lanes import Lanes, compiled, magnitude, spread, with_sign_of
from gazewalk.models.kernel.vector.masks import anywhere, at_most, below, both, choose, equal
from gazewalk.models.kernel.vector.powers import exp2_in_range, polynomial, through_origin

SMALLEST_POWER, OVERFLOWING_POWER = -126.0, 128.0  # of two, in a float32 that is not denormal
_SMALLEST = 2.0**SMALLEST_POWER
_LOG2 = through_origin(lambda m: np.log2(1 + m), 2**-0.5 - 1, 2**0.5 - 1, 9)  # longer, for relative precision near 1
_TAYLOR = tuple(1 / math.factorial(k) for k in range(2, 9))


@compiled
def any_exp2(t: Lanes) -> Lanes:
    """Zero in place of a denormal."""
    beyond = choose(below(t, 0.0), 0.0, t + math.inf)
    is_within = both(at_most(SMALLEST_POWER, t), below(t, OVERFLOWING_POWER))
    return choose(is_within, exp2_in_range(choose(is_within, t, 0.0), 0.0), beyond)


@compiled
def are_normal(x: Lanes) -> bool:
    """Whether all lanes are positive, finite and not denormal."""
    return not anywhere(equal(both(at_most(_SMALLEST, x), below(x, math.inf)), 0.0))


@compiled
def normal_log2(x: Lanes, shift: Lanes) -> Lanes:
    """log₂ x − shift, where x is normal and the shift is whole."""
    return polynomial(mantissa_near_one(x) - 1.0, 0.0, _LOG2) + (shifted_exponent(x) * 2.0**-23 - shift)


@compiled
def any_log(x: Lanes, of_two: float) -> Lanes:
    """To the base in which the logarithm of 2 is `of_two`."""
    is_denormal = below(x, _SMALLEST)
    usual = normal_log2(x * choose(is_denormal, 2.0**24, 1.0), choose(is_denormal, 24.0, 0.0)) * of_two
    return choose(below(0.0, x), choose(below(x, math.inf), usual, x), choose(equal(x, 0.0), -math.inf, math.nan))


@compiled
def log1p(x: Lanes) -> Lanes:
    # Goldberg's quotient undoes the rounding of the sum.
    rounded = 1.0 + x
    correction = choose(below(x, 1.0), x / (rounded - 1.0), 1.0)
    return choose(equal(rounded, 1.0), x, any_log(rounded, math.log(2)) * correction)


@compiled
def expm1(x: Lanes) -> Lanes:
    return choose(below(magnitude(x), 0.5), x * polynomial(x, 1.0, _TAYLOR), any_exp2(x * (1 / math.log(2))) - 1.0)


@compiled
def tanh(x: Lanes) -> Lanes:
    shortfall = expm1(-2.0 * magnitude(x))
    return with_sign_of(shortfall / (shortfall + 2.0), x)


@compiled
def whole_power(base: Lanes, exponent: int) -> Lanes:
    if exponent == 2:  # the compiler does not unroll the loop below
        return base * base
    square, product, left = base if exponent >= 0 else 1.0 / base, spread(1.0), abs(exponent)
    while left > 0:
        if left & 1:
            product *= square
        square, left = square * square, left >> 1
    return product
