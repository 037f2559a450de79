"""The kernel's entry points: the one step, applied along a batch of trials."""

import math

import numpy as np

from gazewalk.arrays import Floats, Ints, Singles
from gazewalk.models.kernel.caching import entry_point
from gazewalk.models.kernel.choice import combine, draw_cell, raise_to, sharpen, start_from_saliency, with_noise
from gazewalk.models.kernel.context import address_of
from gazewalk.models.kernel.dynamics import Pending, advance, begin, commit
from gazewalk.models.kernel.hooks import ALL_WELL, INVALID, apply_factors, context_of, run_hook
from gazewalk.models.kernel.layout import UNIT, Hooks, ParameterRow, Scanpath, Trials, Workspace, at
from gazewalk.models.kernel.rescaling import NOTHING
from gazewalk.models.kernel.vector.lanes import WIDTH, compiled, fma, load, store
from gazewalk.models.kernel.windows import cell_of, place_cross

_SHORTEST_DURATION = 1e-300  # a Gamma draw with a tiny shape can underflow


@compiled
def path_of(trials: Trials, trial: int) -> Scanpath:
    first, end = trials.bounds[trial], trials.bounds[trial + 1]
    return Scanpath(
        trials.x[first:end],
        trials.y[first:end],
        trials.duration[first:end],
        trials.follows[first:end],
        trials.size[trial, 0],
        trials.size[trial, 1],
        trials.saliency.shape[1],
        trials.saliency[trials.map_index[trial]],
        trials.skipped[trial],
        trials.columns[trial],
        trials.further,
        trials.further_index[trial],
    )


@compiled
def _load_map(target: Singles, source: Singles) -> None:
    cells = len(source)
    for i in range(cells):
        for strip in range(cells // WIDTH):
            store(target, strip, i, load(source, i, strip * WIDTH))
        for j in range(cells - cells % WIDTH, cells):
            target[at(i, j)] = source[i, j]


@compiled
def load_maps(work: Workspace, path: Scanpath, further: Singles) -> None:
    _load_map(work.saliency, path.saliency)
    for slot in range(len(path.further_index)):
        _load_map(work.further[slot], further[path.further_index[slot]])


@compiled
def finish_map(
    work: Workspace, path: Scanpath, p: ParameterRow, hooks: Hooks, row: int, n: int, whole: float
) -> tuple[float, int]:
    """Step 4, and step 5's floor. Leaves the map before ζ in `work.priority`. Returns its sum and the status."""
    whole, status = apply_factors(context_of(hooks, work, path, n), row, whole)
    if whole <= NOTHING:
        whole = raise_to(work, 1.0)
    if p.zeta_floor:
        whole = raise_to(work, whole * p.zeta_floor / path.cells**2)
    return whole, status


@compiled
def _add_map(source: Singles, target: Singles, scale: float, constant: float) -> None:
    cells = len(target)
    for i in range(cells):
        for strip in range(cells // WIDTH):
            j = strip * WIDTH
            store(target, i, j, load(target, i, j) + fma(load(source, strip, i), scale, constant))
        for j in range(cells - cells % WIDTH, cells):
            target[i, j] += source[at(i, j)] * scale + constant


@compiled
def _add_maps(work: Workspace, p: ParameterRow, whole: float, layers: Singles) -> None:
    noise = with_noise(0.0, p.zeta, layers.shape[1] ** 2)
    _add_map(work.priority, layers[0], (1 - p.zeta) / whole, noise)
    if len(layers) > 1:
        _add_map(work.attention, layers[1], 1 / UNIT, 0.0)
        _add_map(work.tagging, layers[2], 1 / UNIT, 0.0)


@compiled
def _draw_fixation(
    work: Workspace, path: Scanpath, p: ParameterRow, hooks: Hooks, row: int, n: int, noise: Floats
) -> int:
    """Place fixation n from three uniform numbers, and time it from a draw of the timer's family."""
    i, j = draw_cell(work, p.zeta, path.cells, noise[0])
    path.x[n], path.y[n] = (j + noise[1]) / path.cells * path.width, (i + noise[2]) / path.cells * path.height
    if hooks.timed:
        context = context_of(hooks, work, path, n)
        if not run_hook(context, address_of(context), len(hooks.addresses) - 1, row) > 0:
            return INVALID
        path.duration[n] = max(work.returned[0] * math.exp(work.returned[1] * noise[3]), _SHORTEST_DURATION)
    return ALL_WELL


@entry_point
def walk(
    work: Workspace,
    trials: Trials,
    settings: np.ndarray,
    hooks: Hooks,
    pairs: Ints,
    probability: Floats,
    maps: Singles,
    noise: Floats,
) -> int:
    """Run each (row, trial, offset) of `pairs`. Outputs that are not wanted have length zero.

    For a trial's fixation n, `probability[offset + n]` gets its cell's probability, and the maps at its end are added
    to `maps[offset + n]`. With `noise`, every fixation but the first is drawn.
    """
    loaded = -1
    for pair in range(len(pairs)):
        row, trial, offset = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
        p, path = settings[row], path_of(trials, trial)
        if trial != loaded:
            loaded = trial
            load_maps(work, path, trials.further)

        count, pending = len(path.x), begin(work, path, p) if p.dynamic else Pending(0.0, 1.0)
        for n in range(count if len(maps) else count - 1):
            is_wanted = len(maps) > 0 or trials.wanted[trials.bounds[trial] + n + 1]
            if p.dynamic:
                choice = advance(work, path, p, n, pending, n + 1 == count or path.follows[n + 1])
                whole = (
                    combine(work, sharpen(work, p, choice, path.cells, math.nan), place_cross(work.lines, path, p, n))
                    if is_wanted
                    else 0.0
                )
                pending = commit(choice)
            else:
                whole = start_from_saliency(work)
            if is_wanted:
                whole, status = finish_map(work, path, p, hooks, row, n, whole)
                if status == ALL_WELL and len(noise):
                    status = _draw_fixation(work, path, p, hooks, row, n + 1, noise[offset + n + 1])
                if status != ALL_WELL:
                    return status
                if len(maps):
                    _add_maps(work, p, whole, maps[offset + n])
                if len(probability):
                    i, j = (
                        cell_of(path.y[n + 1], path.height, path.cells),
                        cell_of(path.x[n + 1], path.width, path.cells),
                    )
                    probability[offset + n + 1] = with_noise(work.priority[at(i, j)] / whole, p.zeta, path.cells**2)
    return ALL_WELL


@entry_point
def time_fixations(
    work: Workspace, trials: Trials, hooks: Hooks, fixations: Ints, timing: Floats, must_be_valid: bool
) -> int:
    """Fill `timing[(scale, spread), row, k]` for each (trial, n) of `fixations`, wherever the timer's are valid."""
    for k in range(len(fixations)):
        trial, n = fixations[k, 0], fixations[k, 1]
        context = context_of(hooks, work, path_of(trials, trial), n)
        address = address_of(context)
        for row in range(timing.shape[1]):
            if run_hook(context, address, len(hooks.addresses) - 1, row) > 0:
                timing[0, row, k], timing[1, row, k] = work.returned[0], work.returned[1]
            elif must_be_valid:
                return INVALID
    return ALL_WELL
