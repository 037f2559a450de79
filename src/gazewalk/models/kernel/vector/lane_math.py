"""NumPy's functions and Python's operators on lanes, so that a mechanism reads like array code.

A comparison gives 1 or 0 in each lane, which `np.where`, `&`, `|`, `~` and arithmetic all take.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gazewalk.models.kernel.vector.lanes import (
    Lanes,
    compiled,
    fma,
    has_lanes,
    magnitude,
    maximum,
    minimum,
    spread,
    square_root,
    where_positive,
)
from gazewalk.models.kernel.vector.powers import LOWEST_POWER, ROUNDER, exp2_in_range, scaled_log2, through_origin

_COSINE = through_origin(lambda square: np.cos(2 * np.pi * np.sqrt(square)) - 1, 0, 0.25, 6)  # of turns, squared
_ARCTANGENT = through_origin(lambda square: np.arctan(np.sqrt(square)) / np.sqrt(square) - 1, 0, 1, 7)


def _as(*functions: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Let compiled code call these functions on lanes."""

    def register(implementation: Callable[..., Any]) -> Any:
        inner = compiled(implementation)

        # Numba wants the two signatures of an overload to match, and operators take no *args.
        select = (
            lambda x: (lambda x: inner(x)) if has_lanes(x) else None,
            lambda x, y: (lambda x, y: inner(x, y)) if has_lanes(x, y) else None,
            lambda x, y, z: (lambda x, y, z: inner(x, y, z)) if has_lanes(x, y, z) else None,
        )[implementation.__code__.co_argcount - 1]
        for function in functions:
            overload(function, jit_options={"forceinline": True})(select)
        return inner

    return register


@compiled
def _one_plus_series(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    series = spread(coefficients[-1])
    for k in range(len(coefficients) - 2, -1, -1):
        series = fma(series, x, coefficients[k])
    return fma(series, x, 1.0)


@_as(operator.neg)
def _negative(x: Lanes) -> Lanes:
    return 0.0 - x


@_as(np.maximum, max, operator.or_)
def _maximum(x: Lanes, y: Lanes) -> Lanes:
    return maximum(y, x)


@_as(np.minimum, min, operator.and_)
def _minimum(x: Lanes, y: Lanes) -> Lanes:
    return minimum(y, x)


@_as(np.abs, abs)
def _absolute(x: Lanes) -> Lanes:
    return magnitude(x)


@_as(np.sqrt, math.sqrt)
def _square_root(x: Lanes) -> Lanes:
    return square_root(x)


@_as(np.hypot, math.hypot)
def _hypotenuse(x: Lanes, y: Lanes) -> Lanes:
    return square_root(x * x + y * y)


@_as(np.exp2)
def _exp2(x: Lanes) -> Lanes:
    return where_positive(x - 127.0, math.inf, exp2_in_range(maximum(LOWEST_POWER, x), 0.0))


@_as(np.exp, math.exp)
def _exp(x: Lanes) -> Lanes:
    return _exp2(x * (1 / math.log(2)))


@compiled
def _logarithm(x: Lanes, of_two: float) -> Lanes:
    # Zero reads as 2^-127, which serves any factor as well as minus infinity would.
    return where_positive(0.0 - x, math.nan, scaled_log2(x, of_two))


@_as(np.log2, math.log2)
def _log2(x: Lanes) -> Lanes:
    return _logarithm(x, 1.0)


@_as(np.log, math.log)
def _log(x: Lanes) -> Lanes:
    return _logarithm(x, math.log(2))


@_as(np.tanh, math.tanh)
def _tanh(x: Lanes) -> Lanes:
    return 1.0 - 2.0 / (_exp(2.0 * x) + 1.0)


@_as(np.cos, math.cos)
def _cosine(x: Lanes) -> Lanes:
    turns = x * (0.5 / math.pi)
    part = turns - ((turns + ROUNDER) - ROUNDER)
    return _one_plus_series(part * part, _COSINE)


@_as(np.sin, math.sin)
def _sine(x: Lanes) -> Lanes:
    return _cosine(x - math.pi / 2)


@_as(np.arctan2, math.atan2)
def _angle(y: Lanes, x: Lanes) -> Lanes:
    rise, run = magnitude(y), magnitude(x)
    ratio = _minimum(rise, run) / maximum(maximum(rise, run), 1e-37)
    angle = ratio * _one_plus_series(ratio * ratio, _ARCTANGENT)
    angle = where_positive(rise - run, math.pi / 2 - angle, angle)
    angle = where_positive(0.0 - x, math.pi - angle, angle)
    return where_positive(0.0 - y, 0.0 - angle, angle)


@_as(operator.gt)
def _greater(x: Lanes, y: Lanes) -> Lanes:
    return where_positive(x - y, 1.0, 0.0)


@_as(operator.lt)
def _less(x: Lanes, y: Lanes) -> Lanes:
    return _greater(y, x)


@_as(operator.ge)
def _at_least(x: Lanes, y: Lanes) -> Lanes:
    return 1.0 - _greater(y, x)


@_as(operator.le)
def _at_most(x: Lanes, y: Lanes) -> Lanes:
    return 1.0 - _greater(x, y)


@_as(operator.invert)
def _not(x: Lanes) -> Lanes:
    return 1.0 - x


@_as(np.where)
def _where(condition: Lanes, x: Lanes, y: Lanes) -> Lanes:
    return where_positive(condition, x, y)


@_as(np.clip)
def _clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return _minimum(maximum(low, x), high)


@overload(operator.pow, jit_options={"forceinline": True})
def _power(base: Any, exponent: Any) -> Any:
    def whole(base: Any, exponent: Any) -> Any:
        if exponent == 2:  # the compiler does not unroll the loop below
            return base * base
        product = spread(1.0)
        for _ in range(abs(exponent)):
            product *= base
        return product if exponent >= 0 else 1.0 / product

    def fractional(base: Any, exponent: Any) -> Any:
        return _exp2(where_positive(magnitude(base), _log2(spread(base)), -1e30) * exponent)

    if has_lanes(base, exponent):
        return whole if isinstance(exponent, types.Integer) else fractional
    return None
