"""The GPU's entry point: each scored fixation's probability, for a batch of pairs."""

# `kernel_for` supplies the template's free names.
# mypy: allow-untyped-defs
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import cuda

from gazewalk.models.kernel.caching import with_constants
from gazewalk.models.kernel.choice import log2_constant, with_noise
from gazewalk.models.kernel.cuda import block, factors, numbers, passes  # noqa: F401 (numbers extends the compiler)
from gazewalk.models.kernel.cuda.block import block_largest, block_sum, note_largest, note_sum, noted_largest, noted_sum
from gazewalk.models.kernel.cuda.layout import ROWS, Thread, saliency_of, warps_and_strips
from gazewalk.models.kernel.cuda.passes import ONE, ZERO
from gazewalk.models.kernel.cuda.plans import (
    KINDS,
    PLAN_ROWS,
    PLANNED,
    clear_profiles,
    following_cell,
    make_plans,
    place_profiles,
)
from gazewalk.models.kernel.layout import FLOOR, UNIT
from gazewalk.models.kernel.vector.lanes import WIDTH
from gazewalk.models.kernel.windows import cross_weight

_FLOOR, _UNIT = np.float32(FLOOR), np.float32(UNIT)
_TALLIES, _FACTOR_MAPS = block.TALLIES, factors.MAPS  # an array's shape must be made of plain global names

apply_factors: Any = None
CELLS = PADDED = WARPS = STRIPS = SLOTS = 0
IS_DYNAMIC = IS_DIVISIVE = HAS_FACTORS = False


def _walk(batch):
    """Leaves a probability as it was, or makes it NaN, where a factor fails."""
    plans = cuda.shared.array((PLANNED, PLAN_ROWS, 3), np.float32)
    profiles = cuda.shared.array((2, KINDS, 2, PADDED), np.float32)  # this fixation's and the last one's, in turn
    terms = cuda.shared.array((4, 3, PADDED), np.float32)
    tally = cuda.shared.array((_TALLIES, WARPS), np.float32)
    attention, tagging = cuda.local.array((ROWS, STRIPS), np.float32), cuda.local.array((ROWS, STRIPS), np.float32)
    priority, inhibition = cuda.local.array((ROWS, STRIPS), np.float32), cuda.local.array((ROWS, STRIPS), np.float32)
    maps = cuda.local.array((_FACTOR_MAPS, ROWS, STRIPS), np.float32)
    further = cuda.local.array(SLOTS, np.float64), cuda.local.array(SLOTS, np.float32)

    # The masks tell the compiler that no index counts from the end.
    thread = Thread(cuda.threadIdx.x & WIDTH - 1, cuda.threadIdx.y & WIDTH - 1, WARPS, STRIPS, CELLS)
    row, trial = batch.pairs[cuda.blockIdx.x, 0], batch.pairs[cuda.blockIdx.x, 1]
    p, first = batch.settings[row], batch.trials.bounds[trial]
    saliency, last_tag_sum = saliency_of(batch, trial, thread), ONE
    if IS_DYNAMIC:
        clear_profiles(profiles[1], thread)
        start_sum = block_sum(tally, block.START_SUM, thread, passes.place_start(attention, thread, batch, row, trial))
        passes.reset(attention, tagging, thread, np.float32(p["central_start"]) * (_UNIT / start_sum))

    for n in range(batch.trials.bounds[trial + 1] - first - 1):
        if n & PLANNED - 1 == 0:
            cuda.syncthreads()
            make_plans(plans, thread, batch, row, trial, n)
            cuda.syncthreads()
        plan, lines, last = plans[n & PLANNED - 1], profiles[n & 1], profiles[~n & 1]
        if IS_DYNAMIC:
            place_profiles(lines, last, terms, plan, thread)
            cuda.syncthreads()
            sums = passes.window_sums(lines, thread, saliency)
            note_sum(tally, block.FIXATION_MASS, thread, sums[0])
            note_sum(tally, block.POST_MASS, thread, sums[1])
            note_sum(tally, block.CROSS_SUM, thread, sums[3])
            tag_sum = block_sum(tally, block.TAG_SUM, thread, sums[2])
            masses = noted_sum(tally, block.FIXATION_MASS, thread), noted_sum(tally, block.POST_MASS, thread)
            own_peak = passes.update_attention(attention, lines, terms, thread, saliency, masses)
            note_largest(tally, block.ATTENTION_PEAK, thread, own_peak)
            own_peak = passes.update_tagging(tagging, lines, last, plan, thread, (tag_sum, last_tag_sum))
            tagging_peak, last_tag_sum = block_largest(tally, block.TAGGING_PEAK, thread, own_peak), tag_sum
        if not batch.trials.wanted[first + n + 1]:
            continue

        if IS_DYNAMIC:
            scales = ONE / (noted_largest(tally, block.ATTENTION_PEAK, thread) + _FLOOR), ONE / (tagging_peak + _FLOOR)
            exponents = np.float32(p["lambda_a"]), np.float32(p["gamma"])
            cross = np.float32(cross_weight(p, CELLS, noted_sum(tally, block.CROSS_SUM, thread)))
            if IS_DIVISIVE:
                constant = log2_constant(p, CELLS, scales[1])
                top = passes.note_quotient(attention, tagging, priority, thread, scales, exponents, constant)
                own_sum = passes.exponentiate(
                    priority, inhibition, thread, block_largest(tally, block.TOP, thread, top)
                )
                weights = ONE / block_sum(tally, block.ATTENTION_SUM, thread, own_sum), ZERO
            else:
                own_sum = passes.raise_map(attention, priority, thread, scales[0], exponents[0])
                note_sum(tally, block.ATTENTION_SUM, thread, own_sum)
                own_sum = passes.raise_map(tagging, inhibition, thread, scales[1], exponents[1])
                loss = np.float32(p["c_f"]) / block_sum(tally, block.TAGGING_SUM, thread, own_sum)
                weights = ONE / noted_sum(tally, block.ATTENTION_SUM, thread), loss
            own_sum = passes.combine(priority, inhibition, lines, thread, weights, cross)
        else:
            own_sum = passes.start_from_saliency(priority, attention, tagging, thread, batch, trial)
            cuda.syncthreads()
        if HAS_FACTORS:
            factors.copy_map(priority, maps[factors.PRIORITY], thread)
            factors.copy_map(attention, maps[factors.ATTENTION], thread)
            factors.copy_map(tagging, maps[factors.TAGGING], thread)
            own_sum = apply_factors(maps, further, tally, thread, batch, row, trial, n)
            factors.copy_map(maps[factors.PRIORITY], priority, thread)

        whole = block_sum(tally, block.WHOLE, thread, own_sum)
        if whole == ZERO or (p["zeta_floor"] and whole > ZERO):
            least = np.float32(whole * p["zeta_floor"] / CELLS**2) if whole else ONE
            whole = block_sum(tally, block.LIFTED, thread, passes.raise_to(priority, thread, least))
        cell = following_cell(plan)
        if passes.holds(thread, cell):
            share = passes.value_at(priority, thread, cell) / whole
            batch.probability[batch.pairs[cuda.blockIdx.x, 2] + n + 1] = with_noise(share, p["zeta"], CELLS**2)


def kernel_for(cells: int, inhibition: str | None, own_factors: Sequence[factors.Factor], slots: int) -> Any:
    """The function to compile for a grid and a model. Without an inhibition there are no dynamics."""
    warps, strips = warps_and_strips(cells)
    return with_constants(
        _walk,
        CELLS=cells,
        PADDED=strips * WIDTH,
        WARPS=warps,
        STRIPS=strips,
        SLOTS=slots + WIDTH,  # the simulator reads whole lanes
        IS_DYNAMIC=inhibition is not None,
        IS_DIVISIVE=inhibition == "divisive",
        HAS_FACTORS=bool(own_factors),
        apply_factors=factors.chained(own_factors),
    )
