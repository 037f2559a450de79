"""From attention and tagging to the probability of each cell being fixated next (Eqs. 8–10)."""

import math
from typing import NamedTuple

from numba.extending import register_jitable

from gazewalk.arrays import Floats
from gazewalk.models.kernel.dynamics import Choice
from gazewalk.models.kernel.layout import CROSS, FLOOR, ON_GRID, UNIT, ParameterRow, Workspace, at
from gazewalk.models.kernel.sharpening import log2_raised, raise_map
from gazewalk.models.kernel.vector.lanes import (
    WIDTH,
    Lanes,
    compiled,
    fma,
    largest,
    load,
    magnitude,
    maximum,
    spread,
    store,
    total,
    where_positive,
)
from gazewalk.models.kernel.vector.powers import exp2, scaled_log2


class Weights(NamedTuple):
    """u = gain · a − loss · f."""

    gain: float
    loss: float
    top: float


@register_jitable
def with_noise(probability: Floats | float, zeta: Floats | float, cell_count: int) -> Floats | float:
    """Eq. 10. Fits call this on arrays, outside the kernel, since ζ never touches the maps."""
    return (1 - zeta) * probability + zeta / cell_count


@compiled
def log2_constant(p: ParameterRow, cells: int, tagging_scale: float) -> float:
    """Of divisive inhibition's (c_f / M)^γ, on the scale of f."""
    return p.gamma * math.log2(p.c_f / cells**2 * UNIT * tagging_scale) if p.c_f else -1e30


@compiled
def log2_quotient(a: Lanes, f: Lanes, constant: float) -> Lanes:
    """Of a / (constant + f), up to a factor. All are logarithms, because both powers can leave a float32's range."""
    shift = max(constant, 0.0)
    return a - maximum(f - shift, constant - shift) - scaled_log2(1.0 + exp2(0.0 - magnitude(f - constant)), 1.0)


@compiled
def combined(a: Lanes, gain: float, f: Lanes, loss: float, cross: float, off_cross_x: Lanes, cross_y: float) -> Lanes:
    """u = max(gain · a − loss · f + cross · (1 − P / max P), 0). `off_cross_x` is P's profile along x times −cross."""
    return maximum(fma(f, -loss, fma(a, gain, fma(off_cross_x, cross_y, cross))), 0.0)


@compiled
def _log_quotient(work: Workspace, p: ParameterRow, choice: Choice, cells: int) -> float:
    """Write it into the priority map, and return the largest."""
    attention_scale, tagging_scale = 1 / (choice.attention_peak + FLOOR), 1 / (choice.tagging_peak + FLOOR)
    constant, peak = log2_constant(p, cells, tagging_scale), spread(-1e30)
    for strip in range(len(work.priority)):
        for i in range(work.priority.shape[1]):
            a = log2_raised(load(work.attention, strip, i), attention_scale, p.lambda_a)
            f = log2_raised(load(work.tagging, strip, i), tagging_scale, p.gamma)
            quotient = where_positive(load(work.lines, ON_GRID, strip * WIDTH), log2_quotient(a, f, constant), -1e30)
            store(work.priority, strip, i, quotient)
            peak = maximum(peak, quotient)
    return largest(peak)


@compiled
def _exponentiate(work: Workspace, top: float) -> float:
    whole = spread(0.0)
    for i in range(work.priority.shape[1]):
        row = spread(0.0)
        for strip in range(len(work.priority)):
            values = exp2(load(work.priority, strip, i) - top)
            store(work.priority, strip, i, values)
            row += values
        whole += row
    return total(whole)


@compiled
def sharpen(work: Workspace, p: ParameterRow, choice: Choice, cells: int, top: float) -> Weights:
    """Steps 1 and 2: fill a and f, at any scale, and return the weights that combine them.

    Divisive inhibition scales by `top`, or by its own largest cell if that is NaN.
    """
    if p.divisive:
        own_top = _log_quotient(work, p, choice, cells)
        top = own_top if math.isnan(top) else top
        return Weights(1 / _exponentiate(work, top), 0.0, top)
    gain = 1 / raise_map(work.attention, work.priority, work.lines, choice.attention_peak, p.lambda_a)
    return Weights(
        gain, p.c_f / raise_map(work.tagging, work.inhibition, work.lines, choice.tagging_peak, p.gamma), top
    )


@compiled
def combine(work: Workspace, weights: Weights, cross: float) -> float:
    """Steps 2 to 4: write u, without its negative values, into the priority map, and return the sum."""
    lines, whole = work.lines, spread(0.0)
    for strip in range(len(work.priority)):
        sums, off_cross = spread(0.0), load(lines, CROSS, strip * WIDTH) * -cross
        for i in range(work.priority.shape[1]):
            a, f = load(work.priority, strip, i), load(work.inhibition, strip, i)
            values = combined(a, weights.gain, f, weights.loss, cross, off_cross, lines[CROSS + 1, i])
            store(work.priority, strip, i, values)
            sums += values
        whole = fma(sums, load(lines, ON_GRID, strip * WIDTH), whole)
    return total(whole)


@compiled
def start_from_saliency(work: Workspace) -> float:
    """u = S, for the models without dynamics. Returns the sum."""
    for strip in range(len(work.priority)):
        for i in range(work.priority.shape[1]):
            store(work.priority, strip, i, load(work.saliency, strip, i))
    return 1.0


@compiled
def raise_to(work: Workspace, least: float) -> float:
    """Lift the priority map to at least `least`, note each row's sum, and return the whole sum."""
    whole = 0.0
    for i in range(work.priority.shape[1]):
        row = spread(0.0)
        for strip in range(len(work.priority)):
            values = where_positive(
                load(work.lines, ON_GRID, strip * WIDTH), maximum(least, load(work.priority, strip, i)), 0.0
            )
            store(work.priority, strip, i, values)
            row += values
        work.row_sums[i] = total(row)
        whole += work.row_sums[i]
    return whole


@compiled
def draw_cell(work: Workspace, zeta: float, cells: int, quantile: float) -> tuple[int, int]:
    """The row and column at which the cumulative probability passes `quantile`."""
    whole = raise_to(work, 0.0)
    for row in range(cells):
        share = with_noise(work.row_sums[row] / whole, zeta, cells)
        if quantile < share or row == cells - 1:
            break
        quantile -= share
    for column in range(cells):
        quantile -= with_noise(work.priority[at(row, column)] / whole, zeta, cells**2)
        if quantile < 0:
            break
    return row, column
