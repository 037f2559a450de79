"""NumPy's functions on vectors, so that a mechanism reads like array code and gives what that would."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gazewalk.models.kernel.vector.angles import any_angle, cosine, sine
from gazewalk.models.kernel.vector.exponentials import chosen, exponential, exponential_type
from gazewalk.models.kernel.vector.lanes import (
    Lanes,
    are_operands,
    compiled,
    is_logical,
    magnitude,
    maximum,
    minimum,
    spread,
    square_root,
)
from gazewalk.models.kernel.vector.logarithms import any_log, expm1, log1p, tanh
from gazewalk.models.kernel.vector.masks import below, both, choose, either, equal, unequal
from gazewalk.models.kernel.vector.overloading import on_vectors

# For messages. docs/mechanisms.md has the same list.
NAMES = (
    *("where", "minimum", "maximum", "clip", "abs", "sqrt", "square", "power", "hypot", "exp", "exp2", "expm1"),
    *("log", "log2", "log10", "log1p", "tanh", "cos", "sin", "arctan2", "isnan"),
    *("logical_and", "logical_or", "logical_not"),
)


@compiled
def _hypotenuse(x: Lanes, y: Lanes) -> Lanes:
    longer = maximum(magnitude(x), magnitude(y))
    is_long, is_short = below(2.0**50, longer), below(longer, 2.0**-50)
    scale = choose(is_long, 2.0**-80, choose(is_short, 2.0**90, 1.0))  # keeps the squares in range
    run, rise = x * scale, y * scale
    length = square_root(run * run + rise * rise) * choose(is_long, 2.0**80, choose(is_short, 2.0**-90, 1.0))
    return choose(either(equal(magnitude(x), math.inf), equal(magnitude(y), math.inf)), math.inf, length)


@compiled
def _larger(x: Lanes, y: Lanes) -> Lanes:
    return choose(unequal(y, y), y, maximum(y, x))


@compiled
def _smaller(x: Lanes, y: Lanes) -> Lanes:
    return choose(unequal(y, y), y, minimum(y, x))


@on_vectors(np.maximum, max)
def _maximum(x: Any, y: Any) -> Any:
    return (lambda x, y: either(x, y)) if is_logical(x, y) else lambda x, y: _larger(spread(x), spread(y))


@on_vectors(np.minimum, min)
def _minimum(x: Any, y: Any) -> Any:
    return (lambda x, y: both(x, y)) if is_logical(x, y) else lambda x, y: _smaller(spread(x), spread(y))


@overload(np.clip, jit_options={"forceinline": True}, strict=False)
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    limits = [each for each in (a_min, a_max) if each != types.none]
    if not limits or not are_operands(a, *limits):
        return None
    if a_min == types.none:
        return lambda a, a_min, a_max: np.minimum(a, a_max)
    if a_max == types.none:
        return lambda a, a_min, a_max: np.maximum(a, a_min)
    return lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max)


@on_vectors(np.where)
def _where(x: Any, y: Any, z: Any) -> Any:
    if is_logical(y, z):
        return lambda x, y, z: unequal(choose(x, y, z), 0.0)
    if exponential_type in (y, z):
        return lambda x, y, z: chosen(spread(x), y, z)
    return lambda x, y, z: choose(x, y, z)


on_vectors(np.abs, abs)(lambda x: (lambda x: x) if is_logical(x) else lambda x: magnitude(x))
on_vectors(np.fabs, math.fabs)(lambda x: lambda x: magnitude(x))
on_vectors(np.sqrt, math.sqrt)(lambda x: lambda x: square_root(x))
on_vectors(np.square)(lambda x: lambda x: x**2)
on_vectors(np.hypot, math.hypot)(lambda x, y: lambda x, y: _hypotenuse(spread(x), spread(y)))

on_vectors(np.exp, math.exp)(lambda x: lambda x: exponential(1.0, spread(x) * (1 / math.log(2))))
on_vectors(np.exp2)(lambda x: lambda x: exponential(1.0, x))
on_vectors(np.expm1, math.expm1)(lambda x: lambda x: expm1(spread(x)))
on_vectors(np.log, math.log)(lambda x: lambda x: any_log(spread(x), math.log(2)))
on_vectors(np.log2, math.log2)(lambda x: lambda x: any_log(spread(x), 1.0))
on_vectors(np.log10, math.log10)(lambda x: lambda x: any_log(spread(x), math.log10(2)))
on_vectors(np.log1p, math.log1p)(lambda x: lambda x: log1p(spread(x)))
on_vectors(np.tanh, math.tanh)(lambda x: lambda x: tanh(spread(x)))

on_vectors(np.cos, math.cos)(lambda x: lambda x: cosine(spread(x)))
on_vectors(np.sin, math.sin)(lambda x: lambda x: sine(spread(x)))
on_vectors(np.arctan2, math.atan2)(lambda x, y: lambda x, y: any_angle(spread(x), spread(y)))

on_vectors(np.isnan, math.isnan)(lambda x: lambda x: unequal(x, x))
on_vectors(np.logical_and)(lambda x, y: lambda x, y: both(x, y))
on_vectors(np.logical_or)(lambda x, y: lambda x, y: either(x, y))
on_vectors(np.logical_not)(lambda x: lambda x: equal(x, 0.0))
