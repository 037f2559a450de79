"""Sums and maxima over a block's threads: each notes its own, all wait, and then each reads the whole."""

from numba import cuda

from gazewalk.arrays import Singles
from gazewalk.models.kernel.cuda.layout import Thread
from gazewalk.models.kernel.vector.lanes import compiled

on_device = cuda.jit(device=True, forceinline=True)

# Rows of the shared tally. Two uses of a row must have a further barrier between them.
FIXATION_MASS, POST_MASS, TAG_SUM, CROSS_SUM, ATTENTION_PEAK, TAGGING_PEAK, ATTENTION_SUM, TAGGING_SUM = range(8)
START_SUM, TOP, WHOLE, LIFTED, STRONGEST, STRONGEST_LEFT, TOP_POWER, TOP_PRODUCT, TALLIES = range(8, 17)
_EVERY_LANE = 0xFFFFFFFF


@on_device
def note_sum(tally: Singles, row: int, thread: Thread, value: float) -> None:
    for step in range(5):
        value += cuda.shfl_xor_sync(_EVERY_LANE, value, 1 << step)
    tally[row, thread.warp] = value


@on_device
def note_largest(tally: Singles, row: int, thread: Thread, value: float) -> None:
    for step in range(5):
        value = max(value, cuda.shfl_xor_sync(_EVERY_LANE, value, 1 << step))
    tally[row, thread.warp] = value


@compiled
def noted_sum(tally: Singles, row: int, thread: Thread) -> float:
    whole = tally[row, 0]
    for warp in range(1, thread.warps):
        whole += tally[row, warp]
    return whole


@compiled
def noted_largest(tally: Singles, row: int, thread: Thread) -> float:
    top = tally[row, 0]
    for warp in range(1, thread.warps):
        top = max(top, tally[row, warp])
    return top


@on_device
def block_sum(tally: Singles, row: int, thread: Thread, value: float) -> float:
    note_sum(tally, row, thread, value)
    cuda.syncthreads()
    return noted_sum(tally, row, thread)


@on_device
def block_largest(tally: Singles, row: int, thread: Thread, value: float) -> float:
    note_largest(tally, row, thread, value)
    cuda.syncthreads()
    return noted_largest(tally, row, thread)
