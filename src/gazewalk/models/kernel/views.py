"""What a mechanism sees: the current fixation, and the candidate cells for the next."""

import math
from typing import Any, NamedTuple

from numba import njit, types
from numba.extending import intrinsic

from gazewalk.arrays import Floats, Singles
from gazewalk.models.kernel import named
from gazewalk.models.kernel.context import Local
from gazewalk.models.kernel.layout import UNIT, Hooks, Scanpath
from gazewalk.models.kernel.vector import functions, operators  # noqa: F401 (they let mechanisms read like NumPy)
from gazewalk.models.kernel.vector.lanes import Lanes, fma, lanes_type, maximum, minimum, spread, square_root

inlined = njit(error_model="numpy", forceinline=True)
RECENT = 16  # how many earlier fixations the summaries of a trial's history look at
_NO_LENGTH = 1e-12  # stands in for a saccade's length of zero in a divisor
_FAR = 1e3
_FAINTEST = 1e-18  # clear of the floor, so that scaling leaves no denormal


class Step(NamedTuple):
    """The current fixation. Degrees and seconds, with y down."""

    number: int  # 1 for a trial's first fixation
    x: float
    y: float
    duration: float  # NaN for a timer, which has yet to give it
    saliency: float  # the map's value here, as on a 128² grid
    peak_share: float  # 1 on a local peak of the map, and less where a place 1° away is more salient
    last_dx: float  # the saccade that led here: zero for the first fixation and after a gap
    last_dy: float
    last_amplitude: float
    last_cos_turn: float  # its turn from the one before: 1 straight on, −1 back, and 0 without one
    last_duration: float  # of the fixation before: zero for the first
    recent_amplitude: float  # the mean of the recent saccades, and zero if there are none
    recent_duration: float
    width: float
    height: float
    xs: Floats  # all fixations so far, this one last
    ys: Floats
    durations: Floats  # all before this one
    table: Singles  # what the mechanism learnt from the training data
    trial: named.Named  # the trial's columns
    maps: named.Named  # further maps here, relative to a uniform one


class Candidates(NamedTuple):
    """Candidate cells for the next fixation. Each field behaves like a NumPy array."""

    x: Lanes
    y: Lanes
    dx: Lanes  # from the current fixation
    dy: Lanes
    amplitude: Lanes
    cos_direction: Lanes  # 1 to the right and −1 to the left
    sin_direction: Lanes  # 1 upwards and −1 downwards
    cos_turn: Lanes  # 1 straight on and −1 back; both are 0 without a last saccade
    sin_turn: Lanes  # positive for a turn that is anticlockwise on the screen
    revisit_distance: Lanes  # to the nearest recent fixation before the current one, and 1000 if there is none
    saliency: Lanes  # these three are relative to the uniform map
    attention: Lanes
    tagging: Lanes
    maps: named.Named  # further maps, likewise


_HISTORY = types.Array(types.float64, 1, "C", readonly=True)
_NOT_DOUBLES = {
    "number": types.int64,
    **dict.fromkeys(("xs", "ys", "durations"), _HISTORY),
    "table": _HISTORY.copy(dtype=types.float32),
    "trial": named.columns_type,
    "maps": named.maps_here_type,
}
STEP_TYPE = types.NamedTuple([_NOT_DOUBLES.get(name, types.float64) for name in Step._fields], Step)
CANDIDATES_TYPE = types.NamedTuple(
    [lanes_type] * (len(Candidates._fields) - 1) + [named.maps_at_cells_type], Candidates
)


@intrinsic
def _read_only(_: Any, array: Any) -> Any:
    """For an array that owns no memory, and so has no references to count."""
    return array.copy(readonly=True)(array), lambda context, builder, signature, values: values[0]


@inlined
def step_at(
    path: Scanpath, n: int, hooks: Hooks, k: int, local: Local, further_here: Floats, duration_is_known: bool
) -> Step:
    """For the mechanism at position k."""
    x, y, duration, follows = path.x, path.y, path.duration, path.follows
    dx, dy = (x[n] - x[n - 1], y[n] - y[n - 1]) if follows[n] else (0.0, 0.0)
    turn = 0.0
    if follows[n] and follows[n - 1]:
        earlier_dx, earlier_dy = x[n - 1] - x[n - 2], y[n - 1] - y[n - 2]
        lengths = math.sqrt((dx * dx + dy * dy) * (earlier_dx**2 + earlier_dy**2))
        turn = (dx * earlier_dx + dy * earlier_dy) / max(lengths, _NO_LENGTH)
    amplitudes = saccades = seconds = 0.0
    for m in range(max(n - RECENT, 0), n):
        amplitudes += follows[m + 1] * math.sqrt((x[m + 1] - x[m]) ** 2 + (y[m + 1] - y[m]) ** 2)
        saccades, seconds = saccades + follows[m + 1], seconds + duration[m]
    return Step(
        path.skipped + n + 1,
        x[n],
        y[n],
        duration[n] if duration_is_known else math.nan,
        local.saliency,
        local.peak_share,
        dx,
        dy,
        math.sqrt(dx * dx + dy * dy),
        turn,
        duration[n - 1] if n else 0.0,
        amplitudes / max(saccades, 1.0),
        seconds / max(min(n, RECENT), 1),
        path.width,
        path.height,
        _read_only(x[: n + 1]),
        _read_only(y[: n + 1]),
        _read_only(duration[:n]),
        _read_only(hooks.tables[hooks.table_bounds[k] : hooks.table_bounds[k + 1]]),
        named.trial_columns(path.columns, 0, 1),
        named.maps_here(further_here, 0, 1),
    )


@inlined
def target_at(
    step: Step, x: Lanes, y: float, saliency: Lanes, attention: Lanes, tagging: Lanes, maps: named.Named, cells: int
) -> Candidates:
    """From the maps as the kernel holds them. The compiler drops whatever a mechanism does not use."""
    dx, dy = x - step.x, spread(y - step.y)
    squared = dx * dx + dy * dy
    amplitude = square_root(squared)
    inverse = amplitude * (1.0 / maximum(squared, _NO_LENGTH**2))  # this division need not wait for the root
    right, up = dx * inverse, (step.y - y) * inverse
    length = max(step.last_amplitude, _NO_LENGTH)
    last_right, last_up = step.last_dx / length, -step.last_dy / length
    cos_turn = (dx * last_right + (step.y - y) * last_up) * inverse
    sin_turn = (dx * -last_up + (step.y - y) * last_right) * inverse
    nearest = spread(_FAR**2)
    for k in range(max(len(step.xs) - 1 - RECENT, 0), len(step.xs) - 1):
        across = x - step.xs[k]
        nearest = minimum(nearest, fma(across, across, (y - step.ys[k]) ** 2))
    return Candidates(
        x,
        spread(y),
        dx,
        dy,
        amplitude,
        right,
        up,
        cos_turn,
        sin_turn,
        square_root(nearest),
        saliency * cells**2,
        maximum(attention, _FAINTEST) * (cells**2 / UNIT),
        maximum(tagging, _FAINTEST) * (cells**2 / UNIT),
        maps,
    )
