"""The one C signature through which factors and timers enter the kernel.

A function pointer keeps the kernel's disk cache valid, whichever mechanisms a model has.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gazewalk.models.kernel.layout import Cells, Hooks, Scanpath, Workspace, at
from gazewalk.models.kernel.vector.lanes import compiled
from gazewalk.models.kernel.windows import cell_of

ALL_WELL = -1  # any other status is the number of the mechanism that failed
NOTHING = 1e-300  # the sum that a factor returns for an empty map
_doubles, _singles = types.CPointer(types.float64), types.CPointer(types.float32)

# A factor multiplies `priority` in place and returns its sum. A timer fills `timing`.
# Any result that is not positive is a failure: Numba returns 0 after an exception.
SIGNATURE = types.float64(
    *(_doubles, _singles, types.int64),  # parameters, table, table size
    *(_doubles, _doubles, _doubles, types.CPointer(types.uint8), types.int64),  # x, y, duration, follows, n
    types.int64,  # the fixation's number
    *(types.float64, types.float64, types.float64, types.float64),  # width, height, and `Local`
    *(types.int64, types.float64, types.float64),  # the grid's cells on a side, and the first cell's centre
    *(types.int64, types.int64),  # rows and columns
    *(_singles, _singles, _singles, _singles, _doubles),  # saliency, attention, tagging, priority, timing
)


class Local(NamedTuple):
    """The saliency map at a fixation."""

    saliency: float  # as it would be on a 128² grid, and at most 1 (Eq. 12)
    peak_share: float  # over the largest value of the 3 × 3 places, 1° apart, around it


@intrinsic
def _call(_: Any, address: Any, arguments: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = [context.get_value_type(argument) for argument in SIGNATURE.args]
        given = [builder.extract_value(values[1], k) for k in range(len(wanted))]
        passed = [
            value if value.type == kind else builder.inttoptr(value, kind)
            for value, kind in zip(given, wanted, strict=True)
        ]
        return builder.call(builder.inttoptr(values[0], ir.FunctionType(ir.DoubleType(), wanted).as_pointer()), passed)

    return types.float64(address, arguments), lower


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
def whole_grid(path: Scanpath) -> Cells:
    return Cells(path.width / path.cells / 2, path.height / path.cells / 2, path.cells, path.cells, 0)


@compiled
def run_hook(
    hooks: Hooks, k: int, row: int, work: Workspace, path: Scanpath, n: int, local: Local, cells: Cells
) -> float:
    table = hooks.tables[hooks.table_bounds[k] : hooks.table_bounds[k + 1]]
    strip, _, lane = at(0, cells.start)
    result = _call(
        hooks.addresses[k],
        (
            hooks.parameters[row, hooks.parameter_bounds[k] :].ctypes.data,
            table.ctypes.data,
            len(table),
            path.x.ctypes.data,
            path.y.ctypes.data,
            path.duration.ctypes.data,
            path.follows.ctypes.data,
            n,
            path.skipped + n + 1,
            path.width,
            path.height,
            local.saliency,
            local.peak_share,
            path.cells,
            cells.first_x,
            cells.first_y,
            cells.rows,
            cells.columns,
            work.saliency[strip, 0, lane:].ctypes.data,
            work.attention[strip, 0, lane:].ctypes.data,
            work.tagging[strip, 0, lane:].ctypes.data,
            work.priority[strip, 0, lane:].ctypes.data,
            work.timing.ctypes.data,
        ),
    )
    return result if result < math.inf else math.nan


@compiled
def apply_factors(
    hooks: Hooks, row: int, work: Workspace, path: Scanpath, n: int, local: Local, cells: Cells, whole: float
) -> tuple[float, int]:
    """Multiply the priority map, whose sum is `whole`, by each factor. Returns its new sum, and the status."""
    for k in range(len(hooks.addresses) - hooks.timed):
        whole = run_hook(hooks, k, row, work, path, n, local, cells)
        if not whole > 0:
            return whole, k
    return whole, ALL_WELL
