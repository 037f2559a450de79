"""Logarithms and powers of lanes as polynomials, good to about the last bit of a float32."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gazewalk.arrays import Floats
from gazewalk.models.kernel.vector.float_bits import add_to_exponent, mantissa_near_one, not_below, shifted_exponent
from gazewalk.models.kernel.vector.lanes import Lanes, compiled, fma, is_gpu, lanes_type, lowering, on_gpu, spread

LOWEST_POWER = -120.0  # results stay clear of denormals, which some processors handle a hundred times slower
ROUNDER = 1.5 * 2**23  # adding this to a float32 leaves the nearest integer in its lowest bits


def through_origin(function: Callable[[Floats], Floats], low: float, high: float, degree: int) -> tuple[float, ...]:
    """Coefficients of x¹ … x^degree for a function with f(0) = 0, by least squares at Chebyshev nodes."""
    x = (low + high) / 2 + (high - low) / 2 * np.polynomial.chebyshev.chebpts1(256)
    # Rounding keeps the last bits of a linear-algebra library out of the kernel.
    return tuple(np.polynomial.polynomial.polyfit(x, function(x), list(range(1, degree + 1)))[1:].round(10).tolist())


_LOG2 = through_origin(lambda m: np.log2(1 + m), 2**-0.5 - 1, 2**0.5 - 1, 7)
_ROUGH_LOG = through_origin(np.log1p, 2**-0.5 - 1, 2**0.5 - 1, 5)
_EXP2 = through_origin(lambda r: np.exp2(r) - 1, -0.5, 0.5, 5)


def _instruction(name: str) -> Any:
    """A GPU has one for each of these, as precise as the polynomials. It flushes denormals to zero."""

    def emit(builder: Any, x: Any) -> Any:
        if not is_gpu(builder):
            return x.type(ir.Undefined)
        return builder.asm(ir.FunctionType(x.type, [x.type]), f"{name}.approx.ftz.f32 $0, $1;", "=f,f", [x], False)

    return intrinsic(lambda _, x: (lanes_type(x), lowering(emit)))


_gpu_log2, _gpu_exp2 = _instruction("lg2"), _instruction("ex2")


@compiled
def polynomial(x: Lanes, constant: float, coefficients: tuple[float, ...]) -> Lanes:
    """With the coefficients of x¹ and up."""
    series = spread(coefficients[-1])
    for k in range(len(coefficients) - 2, -1, -1):
        series = fma(series, x, coefficients[k])
    return fma(series, x, constant)


@compiled
def scaled_log2(x: Lanes, scale: float) -> Lanes:
    """`scale` · log₂ x. The scale goes into the coefficients, outside the loop over cells."""
    if on_gpu():
        return _gpu_log2(x) * scale
    m = mantissa_near_one(x) - 1.0
    series = fma(m, scale * _LOG2[6], scale * _LOG2[5])
    series = fma(m, fma(m, series, scale * _LOG2[4]), scale * _LOG2[3])
    series = fma(m, fma(m, series, scale * _LOG2[2]), scale * _LOG2[1])
    series = fma(m, series, scale * _LOG2[0])
    return fma(m, series, shifted_exponent(x) * (scale * 2.0**-23))


@compiled
def rough_log(x: Lanes) -> Lanes:
    """ln x for a positive x, to 1e-5. That serves a factor, from which nothing is subtracted."""
    if on_gpu():
        return _gpu_log2(x) * math.log(2)
    m = mantissa_near_one(x) - 1.0
    series = fma(m, fma(m, fma(m, fma(m, _ROUGH_LOG[4], _ROUGH_LOG[3]), _ROUGH_LOG[2]), _ROUGH_LOG[1]), _ROUGH_LOG[0])
    return fma(m, series, shifted_exponent(x) * (math.log(2) * 2.0**-23))


@compiled
def exp2_in_range(t: Lanes, lift: float) -> Lanes:
    """2^(t + lift) for a whole number `lift`, which costs t no precision. The result must fit a float32."""
    rounded = t + (ROUNDER + lift)
    r = t - (rounded - (ROUNDER + lift))
    series = fma(r, fma(r, fma(r, fma(r, _EXP2[4], _EXP2[3]), _EXP2[2]), _EXP2[1]), _EXP2[0])
    return add_to_exponent(fma(r, series, 1.0), rounded)


@compiled
def lifted_exp2(t: Lanes, lift: float) -> Lanes:
    return exp2_in_range(not_below(t, LOWEST_POWER - lift), lift)


@compiled
def exp2(t: Lanes) -> Lanes:
    return _gpu_exp2(t) if on_gpu() else lifted_exp2(t, 0.0)


@compiled
def power(x: Lanes, exponent: float) -> Lanes:
    """x^exponent for 0 < x ≤ 1."""
    return exp2(scaled_log2(x, exponent))
