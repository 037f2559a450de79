"""Compiles a mechanism's Python function into the kernel's C signature."""

# The templates' arguments are fixed by `hooks.SIGNATURE`, and `callback` supplies their free names.
# mypy: allow-untyped-defs
import inspect
import math
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from numba import carray, cfunc, njit
from numba.np.unsafe.ndarray import to_fixed_tuple

from gazewalk.arrays import Floats, Singles
from gazewalk.models.kernel import lane_math  # noqa: F401 (it lets mechanisms use NumPy's functions)
from gazewalk.models.kernel.caching import keyed_on_sources
from gazewalk.models.kernel.hooks import SIGNATURE
from gazewalk.models.kernel.lanes import (
    WIDTH,
    Lanes,
    counting_from,
    largest,
    load,
    maximum,
    spread,
    square_root,
    store,
    total,
    where_positive,
)

_inlined = njit(error_model="numpy", forceinline=True)
mechanism: Any = None
Parameters: Any = None
PARAMETER_COUNT = 0
_NO_LENGTH = 1e-12  # stands in for a saccade's length of zero in a divisor


class Step(NamedTuple):
    """The current fixation, as a mechanism sees it. Degrees and seconds, with y down."""

    number: int  # 1 for a trial's first fixation
    x: float
    y: float
    duration: float  # NaN for a timer, which has yet to give it
    saliency: float  # the map's value here, as on a 128² grid
    last_dx: float  # the saccade that led here: zero for the first fixation and after a gap
    last_dy: float
    last_amplitude: float
    last_duration: float  # of the fixation before: zero for the first
    width: float
    height: float
    xs: Floats  # all fixations so far, this one last
    ys: Floats
    durations: Floats  # all before this one
    table: Singles  # what the mechanism learnt from the training data


class Target(NamedTuple):
    """Candidate cells for the next fixation. Each field behaves like a NumPy array."""

    x: Lanes
    y: Lanes
    dx: Lanes  # from the current fixation
    dy: Lanes
    amplitude: Lanes
    cos_turn: Lanes  # 1 straight on and −1 back; both are 0 without a last saccade
    sin_turn: Lanes  # positive for a turn that is anticlockwise on the screen
    saliency: Lanes  # relative to the uniform map


@_inlined
def _step(table, table_size, x, y, duration, follows, n, width, height, saliency, duration_is_known):
    dx, dy = (x[n] - x[n - 1], y[n] - y[n - 1]) if follows[n] else (0.0, 0.0)
    return Step(
        n + 1,
        x[n],
        y[n],
        duration[n] if duration_is_known else math.nan,
        saliency,
        dx,
        dy,
        math.sqrt(dx * dx + dy * dy),
        duration[n - 1] if n else 0.0,
        width,
        height,
        carray(x, n + 1),
        carray(y, n + 1),
        carray(duration, n),
        carray(table, table_size),
    )


@_inlined
def _target(step: Step, cells: int, x: Lanes, y: float, saliency: Lanes) -> Target:
    dx, dy = x - step.x, spread(y - step.y)
    amplitude = square_root(dx * dx + dy * dy)
    length = max(step.last_amplitude, _NO_LENGTH)
    onward_x, onward_y = step.last_dx / length, step.last_dy / length
    inverse = 1.0 / maximum(amplitude, _NO_LENGTH)
    cos_turn, sin_turn = (dx * onward_x + dy * onward_y) * inverse, (dx * onward_y - dy * onward_x) * inverse
    return Target(x, spread(y), dx, dy, amplitude, cos_turn, sin_turn, saliency * cells**2)


def _factor(
    values,
    table,
    table_size,
    x,
    y,
    duration,
    follows,
    n,
    width,
    height,
    local,
    cells,
    first_x,
    first_y,
    rows,
    columns,
    padded,
    saliency,
    priority,
    _,
):
    p = Parameters(*to_fixed_tuple(carray(values, PARAMETER_COUNT), PARAMETER_COUNT))
    step = _step(table, table_size, x, y, duration, follows, n, width, height, local, True)
    saliency_map, priority_map = carray(saliency, (rows, padded)), carray(priority, (rows, padded))
    whole = most_negative = spread(0.0)
    for j in range(0, columns, WIDTH):
        column, on_grid, across = spread(0.0), columns - counting_from(j), first_x + counting_from(j) * (width / cells)
        for i in range(rows):
            target = _target(step, cells, across, first_y + i * (height / cells), load(saliency_map, i, j))
            factor = where_positive(on_grid, mechanism(target, step, p), 0.0)
            product = load(priority_map, i, j) * factor
            store(priority_map, i, j, product)
            column, most_negative = column + product, maximum(most_negative, 0.0 - factor)
        whole += column
    return math.nan if largest(most_negative) > 0 else total(whole)


def _timer(
    values, table, table_size, x, y, duration, follows, n, width, height, local, _c, _x, _y, _r, _k, _p, _s, _u, timing
):
    p = Parameters(*to_fixed_tuple(carray(values, PARAMETER_COUNT), PARAMETER_COUNT))
    timing[0], timing[1] = mechanism(
        _step(table, table_size, x, y, duration, follows, n, width, height, local, False), p
    )
    return timing[0] + timing[1] if timing[0] > 0 and timing[1] > 0 else math.nan


@cache
def callback(function: Callable[..., Any], parameter_names: tuple[str, ...], is_timer: bool) -> Any:
    """The compiled function, whose `address` the kernel calls.

    The mechanism goes in as a global of a copy of the template: a closure would miss the disk cache on every start.
    """
    names = parameter_names or ("none",)
    scope = {
        "mechanism": _inlined(function),
        "Parameters": namedtuple("Parameters", names),
        "PARAMETER_COUNT": len(names),
    }
    bound = FunctionType((_timer if is_timer else _factor).__code__, globals() | scope)
    # A user's function may call into files that we cannot watch, so only our own are cached.
    is_ours = function.__module__.startswith("gazewalk.")
    if is_ours:
        keyed_on_sources(bound, function.__name__, names, Path(inspect.getfile(function)).read_text("utf-8"))
    return cfunc(SIGNATURE, cache=is_ours, error_model="numpy")(bound)
