"""One thread's part of each pass over the maps, which are [row, strip]. A pass returns its share of a sum or a peak."""

import numpy as np

from gazewalk.arrays import Singles
from gazewalk.models.kernel.choice import combined, log2_quotient
from gazewalk.models.kernel.cuda.layout import (
    ROWS,
    Batch,
    Place,
    Thread,
    column_of,
    is_on_grid,
    row_of,
    saliency_at,
    saliency_of,
)
from gazewalk.models.kernel.cuda.plans import CROSS, FIXATION, POST, TAG, TAGGING, ZONE
from gazewalk.models.kernel.dynamics import attended, tagged
from gazewalk.models.kernel.layout import UNIT
from gazewalk.models.kernel.sharpening import log2_raised
from gazewalk.models.kernel.vector.lanes import WIDTH, compiled, single, spread
from gazewalk.models.kernel.vector.powers import exp2
from gazewalk.models.kernel.walk import path_of
from gazewalk.models.kernel.windows import bell, bell_at, start_center

# Numba would turn any sum with a Python number into a float64.
ZERO, ONE, _UNIT, _LOWEST = map(np.float32, (0, 1, UNIT, -1e30))
Pair = tuple[np.float32, np.float32]


@compiled
def place_start(attention: Singles, thread: Thread, batch: Batch, row: int, trial: int) -> np.float32:
    p, path, whole = batch.settings[row], path_of(batch.trials, trial), ZERO
    x, y = start_center(path, p)
    across, down = bell(x, p.sigma_cb_x, path.width, thread.cells), bell(y, p.sigma_cb_y, path.height, thread.cells)
    for i in range(ROWS):
        along_y = bell_at(spread(row_of(thread, i) - down[0]), down[1], down[2])
        for j in range(thread.strips):
            along_x = bell_at(spread(column_of(thread, j) - across[0]), across[1], across[2])
            attention[i, j] = single(along_x * along_y) if is_on_grid(thread, i, j) else ZERO
            whole += attention[i, j]
    return whole


@compiled
def reset(attention: Singles, tagging: Singles, thread: Thread, scale: np.float32) -> None:
    for i in range(ROWS):
        for j in range(thread.strips):
            attention[i, j], tagging[i, j] = attention[i, j] * scale, ZERO


@compiled
def _window_sum(lines: Singles, kind: int, thread: Thread) -> np.float32:
    across = down = ZERO
    for j in range(thread.strips):
        across += lines[kind, 0, column_of(thread, j)]
    for i in range(ROWS):
        down += lines[kind, 1, row_of(thread, i)]
    return across * down


@compiled
def window_sums(lines: Singles, thread: Thread, saliency: Place) -> tuple[np.float32, ...]:
    """Of saliency × the fixation window, saliency × the post window, the tag and the cross."""
    fixation_mass = post_mass = ZERO
    for i in range(ROWS):
        fixation_sum = post_sum = ZERO
        for j in range(thread.strips):
            value = saliency_at(saliency, thread, i, j)
            fixation_sum += value * lines[FIXATION, 0, column_of(thread, j)]
            post_sum += value * lines[POST, 0, column_of(thread, j)]
        fixation_mass += fixation_sum * lines[FIXATION, 1, row_of(thread, i)]
        post_mass += post_sum * lines[POST, 1, row_of(thread, i)]
    return fixation_mass, post_mass, _window_sum(lines, TAG, thread), _window_sum(lines, CROSS, thread)


@compiled
def update_attention(
    attention: Singles, lines: Singles, terms: Singles, thread: Thread, saliency: Place, masses: Pair
) -> np.float32:
    fixation_scale, post_scale, peak = _UNIT / masses[0], _UNIT / masses[1], ZERO
    for i in range(ROWS):
        row = row_of(thread, i)
        down, post_down = lines[FIXATION, 1, row] * fixation_scale, lines[POST, 1, row] * post_scale
        zones = np.int32(lines[ZONE, 1, row]) & 3
        for j in range(thread.strips):
            column, here = column_of(thread, j), saliency_at(saliency, thread, i, j)
            kept, across, post_across = terms[zones, 0, column], terms[zones, 1, column], terms[zones, 2, column]
            attention[i, j] = single(attended(attention[i, j], kept, here, across, down, post_across, post_down))
            peak = max(peak, attention[i, j])
    return peak


@compiled
def update_tagging(
    tagging: Singles, lines: Singles, last: Singles, plan: Singles, thread: Thread, sums: Pair
) -> np.float32:
    weight, last_weight, peak = plan[TAGGING, 1] * (_UNIT / sums[0]), plan[TAGGING, 2] * (_UNIT / sums[1]), ZERO
    for i in range(ROWS):
        down, last_down = lines[TAG, 1, row_of(thread, i)] * weight, last[TAG, 1, row_of(thread, i)] * last_weight
        for j in range(thread.strips):
            across, last_across = lines[TAG, 0, column_of(thread, j)], last[TAG, 0, column_of(thread, j)]
            tagging[i, j] = single(tagged(tagging[i, j], plan[TAGGING, 0], across, down, last_across, last_down))
            peak = max(peak, tagging[i, j])
    return peak


@compiled
def raise_map(source: Singles, target: Singles, thread: Thread, scale: np.float32, exponent: np.float32) -> np.float32:
    whole = ZERO
    for i in range(ROWS):
        for j in range(thread.strips):
            value = single(exp2(log2_raised(source[i, j], scale, exponent)))
            target[i, j] = value if is_on_grid(thread, i, j) else ZERO
            whole += target[i, j]
    return whole


@compiled
def note_quotient(
    attention: Singles,
    tagging: Singles,
    target: Singles,
    thread: Thread,
    scales: Pair,
    exponents: Pair,
    constant: float,
) -> np.float32:
    top = _LOWEST
    for i in range(ROWS):
        for j in range(thread.strips):
            a, f = (
                log2_raised(attention[i, j], scales[0], exponents[0]),
                log2_raised(tagging[i, j], scales[1], exponents[1]),
            )
            target[i, j] = single(log2_quotient(a, f, constant)) if is_on_grid(thread, i, j) else _LOWEST
            top = max(top, target[i, j])
    return top


@compiled
def exponentiate(priority: Singles, inhibition: Singles, thread: Thread, top: np.float32) -> np.float32:
    whole = ZERO
    for i in range(ROWS):
        for j in range(thread.strips):
            priority[i, j], inhibition[i, j] = single(exp2(spread(priority[i, j] - top))), ZERO
            whole += priority[i, j]
    return whole


@compiled
def combine(
    priority: Singles, inhibition: Singles, lines: Singles, thread: Thread, weights: Pair, cross: np.float32
) -> np.float32:
    whole = ZERO
    for i in range(ROWS):
        for j in range(thread.strips):
            off_cross, down = lines[CROSS, 0, column_of(thread, j)] * -cross, lines[CROSS, 1, row_of(thread, i)]
            value = combined(priority[i, j], weights[0], inhibition[i, j], weights[1], cross, off_cross, down)
            priority[i, j] = single(value) if is_on_grid(thread, i, j) else ZERO
            whole += priority[i, j]
    return whole


@compiled
def start_from_saliency(
    priority: Singles, attention: Singles, tagging: Singles, thread: Thread, batch: Batch, trial: int
) -> np.float32:
    """For the models without dynamics."""
    saliency, whole = saliency_of(batch, trial, thread), ZERO
    for i in range(ROWS):
        for j in range(thread.strips):
            priority[i, j], attention[i, j], tagging[i, j] = saliency_at(saliency, thread, i, j), ZERO, ZERO
            whole += priority[i, j]
    return whole


@compiled
def raise_to(priority: Singles, thread: Thread, least: np.float32) -> np.float32:
    whole = ZERO
    for i in range(ROWS):
        for j in range(thread.strips):
            priority[i, j] = max(priority[i, j], least) if is_on_grid(thread, i, j) else ZERO
            whole += priority[i, j]
    return whole


@compiled
def holds(thread: Thread, cell: tuple[int, int]) -> bool:
    return np.uint32(cell[0]) % thread.warps == thread.warp and np.uint32(cell[1]) % WIDTH == thread.lane


@compiled
def value_at(priority: Singles, thread: Thread, cell: tuple[int, int]) -> np.float32:
    """A sum, because an index that is not known when compiling would take the map out of the registers."""
    value = ZERO
    for i in range(ROWS):
        in_row = ZERO
        for j in range(thread.strips):
            in_row += priority[i, j] * (ONE if column_of(thread, j) == cell[1] else ZERO)
        value += in_row * (ONE if row_of(thread, i) == cell[0] else ZERO)
    return value
