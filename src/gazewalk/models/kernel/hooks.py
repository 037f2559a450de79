"""The one signature through which factors and timers enter the kernel.

A function pointer keeps the kernel's disk cache valid, whichever mechanisms a model has.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from gazewalk.models.kernel.layout import Cells, Hooks, Scanpath, Workspace, at
from gazewalk.models.kernel.rescaling import apply_rescaled
from gazewalk.models.kernel.vector.lanes import WIDTH, compiled
from gazewalk.models.kernel.windows import cell_of

ALL_WELL, INVALID, VANISHED = range(3)  # statuses
OUT_OF_RANGE = -1.0  # from a factor that has left `priority` as it was, and its own value in `weights` and `powers`
_doubles, _singles = types.CPointer(types.float64), types.CPointer(types.float32)

# A factor multiplies `priority` in place and returns its sum, or 0 if it is too small to give a map.
# A timer returns a positive number. Both return NaN for an invalid value, and an exception passes up to Python.
SIGNATURE = types.float64(
    *(_doubles, _singles, types.int64),  # parameters, table, table size
    *(_doubles, _doubles, _doubles, types.CPointer(types.uint8), types.int64),  # x, y, duration, follows, n
    types.int64,  # the fixation's number
    *(types.float64, types.float64, types.float64, types.float64),  # width, height, and `Local`
    *(types.int64, types.float64, types.float64),  # the grid's cells on a side, and the first cell's centre
    *(types.int64, types.int64),  # rows and columns
    *(_singles, _singles, _singles, _singles),  # saliency, attention, tagging, priority
    *(_singles, _singles, _doubles),  # weights, powers, returned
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
        convention, returned = context.call_conv, SIGNATURE.return_type
        function = builder.inttoptr(values[0], convention.get_function_type(returned, SIGNATURE.args).as_pointer())
        status, result = convention.call_function(builder, function, returned, SIGNATURE.args, passed)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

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
    work.last_call[0], work.last_call[1], work.last_call[2] = k, row, path.skipped + n + 1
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
            work.weights[strip, 0, lane:].ctypes.data,
            work.powers[strip, 0, lane:].ctypes.data,
            work.returned.ctypes.data,
        ),
    )
    return result if result < math.inf else math.nan


@compiled
def apply_factors(
    hooks: Hooks, row: int, work: Workspace, path: Scanpath, n: int, local: Local, cells: Cells, whole: float
) -> tuple[float, int]:
    """Multiply the priority map, whose sum is `whole`, by each factor. Returns its new sum, and the status.

    The map may also have been divided by 2^`work.returned[0]`, to keep it within a float32.
    """
    work.returned[0] = 0.0
    for k in range(len(hooks.addresses) - hooks.timed):
        whole = run_hook(hooks, k, row, work, path, n, local, cells)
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
