"""Applying a user's factor whose product with the map leaves the range of a float32. Only its shape matters."""

import math

from numba import njit

from gazewalk.arrays import Floats, Singles
from gazewalk.models.kernel.vector.lanes import (
    Lanes,
    compiled,
    largest,
    load,
    maximum,
    minimum,
    spread,
    store,
    total,
)
from gazewalk.models.kernel.vector.logarithms import OVERFLOWING_POWER, any_log
from gazewalk.models.kernel.vector.masks import anywhere, at_most, below, both, choose, equal, unequal
from gazewalk.models.kernel.vector.powers import LOWEST_POWER, exp2, exp2_in_range

NOTHING = 1e-300  # the sum that a factor returns for an empty map
_FAINTEST = 2.0**-100  # a weight below this has lost its neighbours, or its own last digits, to underflow


@compiled
def unscaled(weight: Lanes, power: Lanes) -> Lanes:
    """weight · 2^power. A floor on the power keeps far tails possible, and clear of denormals."""
    value = exp2_in_range(minimum(OVERFLOWING_POWER, maximum(LOWEST_POWER, power)), 0.0)
    return weight * choose(equal(power, -math.inf), 0.0, value)


@compiled
def is_in_range(whole: float, largest_weight: float) -> bool:
    """Whether `unscaled` served: no cell that matters under- or overflowed, or came from the floor."""
    return 2.0**-30 * max(largest_weight, 1.0) < whole < 2.0**60


@compiled
def checked_weight(weight: Lanes, power: Lanes) -> Lanes:
    """NaN where weight · 2^power is negative, infinite or NaN, and 0 where the power makes it so."""
    weight = choose(equal(power, -math.inf), weight * 0.0, weight)
    return choose(both(both(at_most(0.0, weight), below(weight, math.inf)), below(power, math.inf)), weight, math.nan)


@compiled
def has_vanished(strongest_left: float, strongest: float) -> bool:
    """From the largest weight on cells that the map has left, and on any."""
    return 0 < (strongest_left or strongest) < _FAINTEST


@compiled
def log2_product(u: Lanes, weight: Lanes, power: Lanes, shift: float) -> Lanes:
    """Of u · weight · 2^(power − shift). The powers may be vast, so they are brought near zero first."""
    return choose(equal(power, -math.inf), -math.inf, (power - shift) + any_log(weight, 1.0) + any_log(u, 1.0))


@compiled
def share_of_peak(log2: Lanes, peak: float) -> Lanes:
    return choose(equal(log2, -math.inf), 0.0, exp2(log2 - peak))


@njit(error_model="numpy", _nrt=False, forceinline=False)
def apply_rescaled(u: Singles, weights: Singles, powers: Singles, strips: int, log2_divisor: Floats) -> float:
    """Multiply u by weights · 2^powers, over a divisor that makes the largest cell 1. Returns what a factor does."""
    strongest = strongest_left = spread(0.0)
    top_power = top_rest = spread(-math.inf)
    for strip in range(strips):
        for i in range(u.shape[1]):
            power = load(powers, strip, i)
            weight = checked_weight(load(weights, strip, i), power)
            if anywhere(unequal(weight, weight)):
                return math.nan
            is_left = both(below(0.0, weight), below(0.0, load(u, strip, i)))
            strongest, strongest_left = (
                maximum(strongest, weight),
                maximum(strongest_left, choose(is_left, weight, 0.0)),
            )
            top_power = maximum(top_power, choose(is_left, power, -math.inf))
            store(powers, strip, i, choose(is_left, power, -math.inf))
    if has_vanished(largest(strongest_left), largest(strongest)):
        return 0.0
    if largest(strongest_left) == 0:
        for strip in range(strips):
            for i in range(u.shape[1]):
                store(u, strip, i, 0.0)
        return NOTHING

    shift = largest(top_power)
    for strip in range(strips):
        for i in range(u.shape[1]):
            rest = log2_product(load(u, strip, i), load(weights, strip, i), load(powers, strip, i), shift)
            store(powers, strip, i, rest)
            top_rest = maximum(top_rest, rest)
    peak, whole = largest(top_rest), 0.0
    for strip in range(strips):
        sums = spread(0.0)
        for i in range(u.shape[1]):
            values = share_of_peak(load(powers, strip, i), peak)
            store(u, strip, i, values)
            sums += values
        whole += total(sums)
    log2_divisor[0] += shift + peak
    return whole
