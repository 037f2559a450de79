"""Calling a model's factors and its timer from the kernel."""

import math
from typing import Any

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.models.kernel.context import Context, Local, address_of, call
from gazewalk.models.kernel.layout import Cells, Hooks, Scanpath, Workspace, at
from gazewalk.models.kernel.rescaling import apply_rescaled
from gazewalk.models.kernel.vector.lanes import WIDTH, compiled
from gazewalk.models.kernel.windows import cell_of

ALL_WELL, INVALID, VANISHED = range(3)  # statuses
OUT_OF_RANGE = -1.0  # from a factor that has left `priority` as it was, and its own value in `weights` and `powers`


@compiled
def local_saliency(path: Scanpath, n: int) -> Local:
    saliency, x, y = path.saliency, path.x[n], path.y[n]
    here = peak = saliency[cell_of(y, path.height, path.cells), cell_of(x, path.width, path.cells)]
    for down in range(-1, 2):
        row = cell_of(y + down, path.height, path.cells)
        for across in range(-1, 2):
            peak = max(peak, saliency[row, cell_of(x + across, path.width, path.cells)])
    return Local(min(here * (path.cells / 128) ** 2, 1.0), np.float64(here) / peak)


@compiled
def note_further(here: Floats, path: Scanpath, n: int) -> None:
    """Each further map's value at fixation n."""
    for slot in range(len(path.further_index)):
        further = path.further[path.further_index[slot]]
        here[slot] = further[
            cell_of(path.y[n], path.height, len(further)), cell_of(path.x[n], path.width, len(further))
        ]


@compiled
def context_of(hooks: Hooks, work: Workspace, path: Scanpath, n: int) -> Context:
    """For fixation n and the whole grid."""
    note_further(work.further_here, path, n)
    grid = Cells(path.width / path.cells / 2, path.height / path.cells / 2, path.cells, path.cells, 0)
    return Context(hooks, work, path, n, local_saliency(path, n), grid)


@compiled
def run_hook(context: Context, address: Any, k: int, row: int) -> float:
    """`address` is the context's."""
    noted = context.work.last_call
    noted[0], noted[1], noted[2] = k, row, context.path.skipped + context.n + 1
    result = call(context.hooks.addresses[k], address, k, row)
    return result if result < math.inf else math.nan


@compiled
def apply_factors(context: Context, row: int, whole: float) -> tuple[float, int]:
    """Multiply the priority map, whose sum is `whole`, by each factor. Returns its new sum, and the status.

    The map may also have been divided by 2^`work.returned[0]`, to keep it within a float32.
    """
    work, cells = context.work, context.cells
    work.returned[0] = 0.0
    for k in range(len(context.hooks.addresses) - context.hooks.timed):
        whole = run_hook(context, address_of(context), k, row)
        if whole == OUT_OF_RANGE:
            strip, _, lane = at(0, cells.start)
            window = slice(strip, None), slice(None), slice(lane, None)
            strips = -(-cells.columns // WIDTH)
            whole = apply_rescaled(
                work.priority[window], work.weights[window], work.powers[window], strips, work.returned
            )
        if not whole > 0:
            return whole, VANISHED if whole == 0 else INVALID
    return whole, ALL_WELL
