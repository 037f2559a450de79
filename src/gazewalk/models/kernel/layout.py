"""The arrays that the kernel reads and writes."""

import math
from typing import Any, NamedTuple

import numpy as np

from gazewalk.arrays import Bools, Floats, Ints, Singles
from gazewalk.models.kernel.vector.lanes import WIDTH, compiled

# A and F are stored times UNIT, so that window tails far below the model's floor still fit a float32.
UNIT = 2.0**60
FLOOR = 1e-30 * UNIT
# Sums of products start from TINY, far below the floor, and so never end on a denormal.
TINY = 2.0**-110

# One row of a batch: every setting of the model, by the names in docs/model.md.
PARAMETER_ROW = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("omega_a", "omega_f", "omega_for", "omega_cb", "tau_pre", "tau_post", "nu", "eta"),
            *("sigma_a", "sigma_f", "sigma_post", "sigma_cb_x", "sigma_cb_y", "center_x", "center_y"),
            *("lambda_a", "gamma", "c_f", "psi", "chi", "zeta", "zeta_floor", "dynamic", "central_start", "divisive"),
        )
    ],
    align=True,
)
ParameterRow = Any  # one record of that type


class Trials(NamedTuple):
    """Scanpaths end to end. A simulation writes into `x`, `y` and `duration`."""

    x: Floats
    y: Floats
    duration: Floats
    follows: Bools  # the fixation comes directly after the one before it
    wanted: Bools  # its probability is asked for
    bounds: Ints  # trial t is fixations bounds[t] to bounds[t + 1]
    size: Floats  # [trial, (width, height)] in degrees
    saliency: Singles  # [map, y, x]
    map_index: Ints
    skipped: Ints  # how many fixations came before a trial's first here, where it is only the end of a longer one
    columns: Floats  # [trial, slot], for the names that mechanisms read
    further: Singles  # [map, y, x], relative to a uniform map. They stay on the full grid in a guide
    further_index: Ints  # [trial, slot]


class Hooks(NamedTuple):
    """Compiled mechanisms: the factors on the target map and then, if `timed`, the timer."""

    addresses: Ints
    parameters: Floats  # [row, parameter], mechanism after mechanism
    parameter_bounds: Ints
    tables: Singles  # what the mechanisms learnt by counting, end to end
    table_bounds: Ints
    timed: bool


class Scanpath(NamedTuple):
    """One trial, as the step sees it."""

    x: Floats
    y: Floats
    duration: Floats
    follows: Bools
    width: float
    height: float
    cells: int
    saliency: Singles  # [y, x]
    skipped: int
    columns: Floats
    further: Singles
    further_index: Ints


class Cells(NamedTuple):
    """The cells of a workspace that a factor is applied to."""

    first_x: float  # the centre of the first
    first_y: float
    rows: int
    columns: int
    start: int  # its column in the workspace


class Workspace(NamedTuple):
    """One thread's maps and windows, padded to whole lanes.

    A map is [strip, row, lane], so that a pass down a strip of columns keeps the profiles along x in registers.
    """

    saliency: Singles
    attention: Singles
    tagging: Singles
    priority: Singles  # a, and then u
    inhibition: Singles  # f
    weights: Singles  # scratch for a user's factor
    powers: Singles
    further: Singles  # a map for each slot
    further_here: Floats  # their values at the current fixation
    lines: Singles  # one-dimensional profiles, named by the constants below
    by_zones: Floats  # the weights behind ATTENTION_TERMS
    row_sums: Floats
    returned: Floats  # a timer's scale and spread, or log₂ of what a factor divided the map by
    last_call: Ints  # which mechanism, parameter row and fixation number, for the message if it fails


# Rows of `Workspace.lines`. A two-dimensional window takes two: along x, then along y.
ON_GRID = 0  # 1 in real columns and 0 in the padding
FIXATION_WINDOW, POST_WINDOW, CROSS = 1, 3, 5
TAG_WINDOWS = 7  # this fixation's and the last one's, in turn
RETURN_ZONES = 11  # likewise
ATTENTION_TERMS = 15  # three terms for each of the four ways in which a row can meet the two return zones
POWER_TABLES = 27
LINE_COUNT = 28


@compiled
def in_turn(lines: int, n: int) -> tuple[int, int]:
    """Where fixation n's window lies, and the last fixation's."""
    return lines + 2 * (n % 2), lines + 2 * (1 - n % 2)


@compiled
def at(row: int, column: int) -> tuple[int, int, int]:
    """A cell's index in a workspace's map."""
    return column // WIDTH, row, column % WIDTH


def _aligned_zeros(shape: tuple[int, ...], stagger: int) -> Singles:
    """Zeros that start on a cache line. Staggering keeps maps from sharing the low bits of their addresses.

    Spare room follows, so that lanes may start at any column.
    """
    buffer = np.zeros(math.prod(shape) + 2048 + WIDTH, np.float32)
    start = (-buffer.ctypes.data % 4096 + stagger * 640) // 4
    return buffer[start : start + math.prod(shape)].reshape(shape)


def workspace(rows: int, cells: int, slots: int = 0) -> Workspace:
    padded = -(-cells // WIDTH) * WIDTH
    saliency, attention, tagging, priority, inhibition, weights, powers = (
        _aligned_zeros((padded // WIDTH, rows, WIDTH), k) for k in range(7)
    )
    further = _aligned_zeros((slots, *saliency.shape), 0)
    lines = _aligned_zeros((LINE_COUNT, padded), 5)
    lines[ON_GRID, :cells] = 1
    small = np.zeros((4, 3)), np.zeros(rows), np.zeros(2), np.zeros(3, np.int64)
    return Workspace(
        saliency, attention, tagging, priority, inhibition, weights, powers, further, np.zeros(slots), lines, *small
    )
