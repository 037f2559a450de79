"""Compiles a model's factors into the GPU's kernel."""

# `chained` supplies the templates' free names.
# mypy: allow-untyped-defs
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gazewalk.models.kernel.caching import with_constants
from gazewalk.models.kernel.callbacks import is_ours, parameter_tuple, parameters_of, returned
from gazewalk.models.kernel.cuda import block
from gazewalk.models.kernel.cuda.block import block_largest, note_largest, noted_largest, on_device
from gazewalk.models.kernel.cuda.layout import ROWS, column_of, is_on_grid, row_of, saliency_at, saliency_of
from gazewalk.models.kernel.cuda.passes import ZERO
from gazewalk.models.kernel.hooks import local_saliency, note_further
from gazewalk.models.kernel.named import maps_at_cells
from gazewalk.models.kernel.rescaling import checked_weight, has_vanished, log2_product, share_of_peak, unscaled
from gazewalk.models.kernel.vector.exponentials import weight_and_power
from gazewalk.models.kernel.vector.lanes import compiled, single, spread
from gazewalk.models.kernel.views import step_at, target_at
from gazewalk.models.kernel.walk import path_of

Factor = tuple[Callable[..., Any], tuple[str, ...]]  # a mechanism's function, and the names of its parameters
# A factor's loop is too long to unroll, so it has maps of its own, in memory.
PRIORITY, ATTENTION, TAGGING, WEIGHTS, POWERS, MAPS = range(6)
_NAN, _NO_POWER = np.float32(math.nan), np.float32(-math.inf)

mechanism: Any = None
Parameters: Any = None
earlier: Any = None
weigh: Any = None
POSITION, COUNT, IS_OURS = 0, 0, False


@compiled
def copy_map(source, target, thread):
    for i in range(ROWS):
        for j in range(thread.strips):
            target[i, j] = source[i, j]


def _weigh(maps, further, thread, batch, row, trial, n):
    """Multiply the priority map by one of our factors, which keep within a float32, or note a user's. Returns a sum."""
    path, saliency, whole = path_of(batch.trials, trial), saliency_of(batch, trial, thread), ZERO
    here, at_cell = further
    note_further(here, path, n)
    step = step_at(path, n, batch.hooks, POSITION, local_saliency(path, n), here, True)
    p = Parameters(*parameters_of(batch.hooks, POSITION, row, COUNT))
    for i in range(ROWS):
        down = (row_of(thread, i) + 0.5) * (path.height / thread.cells)
        for j in range(thread.strips):
            place = min(row_of(thread, i), thread.cells - 1), min(column_of(thread, j), thread.cells - 1)
            for slot in range(0 if IS_OURS else len(path.further_index)):
                at_cell[slot] = path.further[path.further_index[slot]][place]
            across = (spread(np.int32(column_of(thread, j))) + 0.5) * (path.width / thread.cells)
            own = (
                spread(saliency_at(saliency, thread, i, j)),
                spread(maps[ATTENTION, i, j]),
                spread(maps[TAGGING, i, j]),
            )
            target = target_at(step, across, down, own[0], own[1], own[2], maps_at_cells(at_cell, 0, 1), thread.cells)
            weight, power = weight_and_power(returned(mechanism(target, step, p)))
            if not is_on_grid(thread, i, j):
                maps[WEIGHTS, i, j] = maps[POWERS, i, j] = ZERO
            elif IS_OURS:
                maps[PRIORITY, i, j] *= single(unscaled(weight, power))
                whole += maps[PRIORITY, i, j]
            else:
                maps[WEIGHTS, i, j], maps[POWERS, i, j] = single(checked_weight(weight, power)), single(power)
                whole += maps[WEIGHTS, i, j] * ZERO
    return whole


@compiled
def _strongest(maps, thread):
    """The largest weight, and the largest weight and power on the cells that the map has left."""
    strongest, strongest_left, top_power = ZERO, ZERO, _NO_POWER
    for i in range(ROWS):
        for j in range(thread.strips):
            weight = maps[WEIGHTS, i, j]
            strongest = max(strongest, weight)
            if weight > ZERO and maps[PRIORITY, i, j] > ZERO:
                strongest_left, top_power = max(strongest_left, weight), max(top_power, maps[POWERS, i, j])
            else:
                maps[POWERS, i, j] = _NO_POWER
    return strongest, strongest_left, top_power


@compiled
def _note_logarithms(maps, thread, shift):
    peak = _NO_POWER
    for i in range(ROWS):
        for j in range(thread.strips):
            u, weight, power = spread(maps[PRIORITY, i, j]), spread(maps[WEIGHTS, i, j]), spread(maps[POWERS, i, j])
            maps[POWERS, i, j] = single(log2_product(u, weight, power, shift))
            peak = max(peak, maps[POWERS, i, j])
    return peak


@compiled
def _rescale(maps, thread, peak):
    whole = ZERO
    for i in range(ROWS):
        for j in range(thread.strips):
            maps[PRIORITY, i, j] = single(share_of_peak(spread(maps[POWERS, i, j]), peak))
            whole += maps[PRIORITY, i, j]
    return whole


def _apply(maps, further, tally, thread, batch, row, trial, n):
    """This factor after the earlier ones. Returns the thread's share of the sum, or NaN if a factor is invalid."""
    if_valid = earlier(maps, further, tally, thread, batch, row, trial, n) * ZERO
    whole = if_valid + weigh(maps, further, thread, batch, row, trial, n)
    if IS_OURS:
        return whole
    own = _strongest(maps, thread)
    note_largest(tally, block.STRONGEST, thread, own[0])
    note_largest(tally, block.STRONGEST_LEFT, thread, own[1])
    shift = block_largest(tally, block.TOP_POWER, thread, own[2])
    if has_vanished(noted_largest(tally, block.STRONGEST_LEFT, thread), noted_largest(tally, block.STRONGEST, thread)):
        whole = _NAN
    peak = block_largest(tally, block.TOP_PRODUCT, thread, _note_logarithms(maps, thread, shift))
    return whole + _rescale(maps, thread, peak)


@compiled
def _no_factor(maps, further, tally, thread, batch, row, trial, n):
    return ZERO


def chained(factors: Sequence[Factor]) -> Any:
    """One function for the device that applies them all."""
    chain = _no_factor
    for position, (function, names) in enumerate(factors):
        parameters = parameter_tuple(names)
        constants = {"IS_OURS": is_ours(function), "POSITION": position, "COUNT": len(parameters._fields)}
        own = compiled(with_constants(_weigh, mechanism=compiled(function), Parameters=parameters, **constants))
        chain = on_device(with_constants(_apply, earlier=chain, weigh=own, **constants))
    return chain
