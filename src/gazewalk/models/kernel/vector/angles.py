"""Sines, cosines and arctangents of lanes."""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from gazewalk.models.kernel.vector.lanes import (
    Lanes,
    compiled,
    fma,
    lanes_type,
    llvm,
    lowering,
    magnitude,
    maximum,
    minimum,
    where_positive,
    with_sign_of,
)
from gazewalk.models.kernel.vector.masks import anywhere, below, choose, either, equal, unequal
from gazewalk.models.kernel.vector.powers import ROUNDER, polynomial, through_origin

_SINE = through_origin(lambda square: np.sinc(np.sqrt(square) / np.pi) - 1, 0, 2.5, 4)
_ARCTANGENT = through_origin(lambda square: np.arctan(np.sqrt(square)) / np.sqrt(square) - 1, 0, 1, 7)
# π in parts so short that their multiples are exact in a float32, for angles up to _LARGEST_REDUCED.
_PI_PARTS = tuple(np.diff([0, *(round(math.pi * 2**bits) / 2**bits for bits in (9, 20, 31)), math.pi]).tolist())
_LARGEST_REDUCED = 1e4


def _lane_by_lane(name: str) -> Any:
    return intrinsic(lambda _, x: (lanes_type(x), lowering(lambda builder, vector: llvm(builder, name, vector))))


_slow_sine, _slow_cosine = _lane_by_lane("sin"), _lane_by_lane("cos")


@compiled
def _shifted_sine(x: Lanes, half_turns: float) -> Lanes:
    """sin(x + π · half_turns), which keeps its relative precision near every zero."""
    nearest = (fma(x, 1 / math.pi, half_turns) + ROUNDER) - ROUNDER
    rest = x
    for part in _PI_PARTS:
        rest -= (nearest - half_turns) * part
    sign = choose(equal(nearest * 0.5, (nearest * 0.5 + ROUNDER) - ROUNDER), 1.0, -1.0)
    return sign * choose(equal(nearest, half_turns), x, rest) * polynomial(rest * rest, 1.0, _SINE)


@compiled
def sine(x: Lanes) -> Lanes:
    return _slow_sine(x) if anywhere(below(_LARGEST_REDUCED, magnitude(x))) else _shifted_sine(x, 0.0)


@compiled
def cosine(x: Lanes) -> Lanes:
    if anywhere(below(_LARGEST_REDUCED, magnitude(x))):
        return _slow_cosine(x)
    return choose(below(magnitude(x), 1e-4), 1.0, _shifted_sine(x, 0.5))


@compiled
def finite_angle(y: Lanes, x: Lanes) -> Lanes:
    """arctan2 for finite numbers, blind to the sign of a zero."""
    rise, run = magnitude(y), magnitude(x)
    ratio = minimum(run, rise) / maximum(maximum(rise, run), 1e-37)
    angle = ratio * polynomial(ratio * ratio, 1.0, _ARCTANGENT)
    angle = where_positive(rise - run, math.pi / 2 - angle, angle)
    angle = where_positive(0.0 - x, math.pi - angle, angle)
    return where_positive(0.0 - y, 0.0 - angle, angle)


@compiled
def any_angle(y: Lanes, x: Lanes) -> Lanes:
    rise, run = magnitude(y), magnitude(x)
    longer = maximum(rise, run)
    is_infinite, scale = equal(longer, math.inf), choose(below(longer, 1e-30), 2.0**60, 1.0)
    rise = choose(is_infinite, equal(rise, math.inf), rise * scale)
    run = choose(is_infinite, equal(run, math.inf), choose(equal(longer, 0.0), 1.0, run * scale))
    angle = with_sign_of(finite_angle(rise, with_sign_of(run, x)), y)
    return choose(either(unequal(x, x), unequal(y, y)), math.nan, angle)
