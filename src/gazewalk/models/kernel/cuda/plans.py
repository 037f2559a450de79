"""What all of a block's threads need of a fixation: the weights of its phases, and its windows' profiles.

The weights take float64, which is slow on a GPU. They do not depend on the maps, so many fixations' are worked out
side by side.
"""

import numpy as np

from gazewalk.arrays import Singles
from gazewalk.models.kernel.cuda.layout import Batch, Thread
from gazewalk.models.kernel.dynamics import phases, relax
from gazewalk.models.kernel.vector.lanes import WIDTH, compiled, single, spread
from gazewalk.models.kernel.walk import path_of
from gazewalk.models.kernel.windows import bell, bell_at, cell_of, cross_at, cross_scale, zone_and_ahead

PLANNED = 32  # fixations at once
# The kinds of profile. A plan has three numbers for each kind along x, the same along y, and then the weights.
FIXATION, POST, TAG, CROSS, ZONE, KINDS = range(6)
BY_ZONES, TAGGING, PLAN_ROWS = 2 * KINDS, 2 * KINDS + 4, 2 * KINDS + 5


@compiled
def _write(plan: Singles, row: int, numbers: tuple[float, float, float]) -> None:
    plan[row, 0], plan[row, 1], plan[row, 2] = numbers


@compiled
def make_plans(plans: Singles, thread: Thread, batch: Batch, row: int, trial: int, first: int) -> None:
    """For the fixations from `first` on. A warp takes one axis of them all, or their weights."""
    p, path, n, plan = batch.settings[row], path_of(batch.trials, trial), first + thread.lane, plans[thread.lane]
    for part in range(thread.warp, 3 if n + 1 < len(path.x) else 0, thread.warps):
        if part == 2:
            last_pre = phases(path, p, n - 1, path.follows[n])[2] if n else 0.0
            weights = relax(plan[BY_ZONES:], path, p, n, last_pre, path.follows[n + 1])
            _write(plan, TAGGING, (weights.tagging_kept, weights.tag, weights.last_tag))
            continue
        positions, extent, rows = path.y if part else path.x, path.height if part else path.width, part * KINDS
        zone_first, zone_end, ahead = zone_and_ahead(positions, path, p, n, extent)
        fixated, following = cell_of(positions[n], extent, path.cells), cell_of(positions[n + 1], extent, path.cells)
        _write(plan, rows + FIXATION, bell(positions[n], p.sigma_a, extent, path.cells))
        _write(plan, rows + POST, bell(ahead, p.sigma_post, extent, path.cells))
        _write(plan, rows + TAG, bell(positions[n], p.sigma_f, extent, path.cells))
        _write(plan, rows + CROSS, (fixated, cross_scale(fixated, path.cells), 2 * p.chi))
        _write(plan, rows + ZONE, (zone_first, zone_end, following))


@compiled
def following_cell(plan: Singles) -> tuple[np.int32, np.int32]:
    """The next fixation's row and column."""
    return np.int32(plan[KINDS + ZONE, 2]), np.int32(plan[ZONE, 2])


@compiled
def _bell_at(plan: Singles, row: int, k: int, thread: Thread) -> np.float32:
    value = bell_at(spread(np.int32(k)) - plan[row, 0], plan[row, 1], plan[row, 2])
    return single(value) if k < thread.cells else np.float32(0)


@compiled
def place_profiles(lines: Singles, last: Singles, terms: Singles, plan: Singles, thread: Thread) -> None:
    """Fill `lines[kind, axis]`, with zeros beyond the grid. The zones' line is 2 · in the last zone + in this one.

    `terms[a row's zones]` gets, along x, the share of old attention that is kept and its two weighted windows.
    """
    padded = thread.strips * WIDTH
    for task in range(thread.warp * WIDTH + thread.lane, 4 * padded, thread.warps * WIDTH):
        part, k = np.uint32(task) // np.uint32(padded) & 3, np.uint32(task) % np.uint32(padded)
        axis, rows, place = part & 1, (part & 1) * KINDS, np.float32(k)
        if part > 1:
            lines[TAG, axis, k] = _bell_at(plan, rows + TAG, k, thread)
            value = cross_at(spread(place - plan[rows + CROSS, 0]), plan[rows + CROSS, 1], plan[rows + CROSS, 2])
            lines[CROSS, axis, k] = single(value) if k < thread.cells else np.float32(0)
            continue
        fixation, post = _bell_at(plan, rows + FIXATION, k, thread), _bell_at(plan, rows + POST, k, thread)
        is_in_zone = (plan[rows + ZONE, 0] <= place) & (place < plan[rows + ZONE, 1])
        zones = 2 * (np.int32(last[ZONE, axis, k]) & 1) + is_in_zone
        lines[FIXATION, axis, k], lines[POST, axis, k], lines[ZONE, axis, k] = fixation, post, np.int32(zones)
        if axis == 0:
            for of_row in range(4):
                weights = BY_ZONES + (zones & of_row)
                terms[of_row, 0, k] = plan[weights, 0]
                terms[of_row, 1, k], terms[of_row, 2, k] = plan[weights, 1] * fixation, plan[weights, 2] * post


@compiled
def clear_profiles(lines: Singles, thread: Thread) -> None:
    for kind in range(KINDS):
        for k in range(thread.warp * WIDTH + thread.lane, thread.strips * WIDTH, thread.warps * WIDTH):
            lines[kind, 0, k] = lines[kind, 1, k] = 0.0
