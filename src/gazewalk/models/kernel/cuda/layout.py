"""What the GPU is given, and which cells each thread has."""

from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats, Ints, Singles
from gazewalk.models.kernel.layout import Hooks, Trials
from gazewalk.models.kernel.vector.lanes import WIDTH, compiled

ROWS = 8  # of a thread. It has one column in each strip
MOST_CELLS = 128  # on a side. Attention and tagging then fill half of a multiprocessor's registers
Place = tuple[Singles, int]  # an array, and where a map starts in it


class Batch(NamedTuple):
    """The arguments of the processor's `walk`."""

    trials: Trials
    saliency: Singles  # the trials' maps, flat
    settings: np.ndarray
    hooks: Hooks
    pairs: Ints
    probability: Floats


class Thread(NamedTuple):
    """The last three are constants when the kernel compiles, so that loops over a thread's cells unroll."""

    lane: int
    warp: int
    warps: int
    strips: int
    cells: int


def warps_and_strips(cells: int) -> tuple[int, int]:
    return -(-cells // ROWS), -(-cells // WIDTH)


@compiled
def row_of(thread: Thread, i: int) -> int:
    """The warps take rows in turn, and so share the return zones, whose rows are more work."""
    return thread.warp + thread.warps * i


@compiled
def column_of(thread: Thread, j: int) -> int:
    return thread.lane + WIDTH * j


@compiled
def is_on_grid(thread: Thread, i: int, j: int) -> bool:
    return thread.cells % WIDTH == 0 or (row_of(thread, i) < thread.cells and column_of(thread, j) < thread.cells)


@compiled
def saliency_of(batch: Batch, trial: int, thread: Thread) -> Place:
    return batch.saliency, batch.trials.map_index[trial] * thread.cells**2


@compiled
def saliency_at(saliency: Place, thread: Thread, i: int, j: int) -> np.float32:
    place = np.uint64(saliency[1] + row_of(thread, i) * thread.cells + column_of(thread, j))
    return saliency[0][place] if is_on_grid(thread, i, j) else np.float32(0)
