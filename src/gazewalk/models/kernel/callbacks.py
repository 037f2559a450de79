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
from typing import Any

from numba import carray, cfunc
from numba.np.unsafe.ndarray import to_fixed_tuple

from gazewalk.models.kernel.caching import can_cache, keyed_on_sources
from gazewalk.models.kernel.hooks import NOTHING, SIGNATURE
from gazewalk.models.kernel.layout import UNIT
from gazewalk.models.kernel.vector.lanes import (
    WIDTH,
    counting_from,
    fma,
    largest,
    load,
    maximum,
    minimum,
    spread,
    store,
    total,
    where_positive,
)
from gazewalk.models.kernel.views import inlined, step_at, target_at

mechanism: Any = None
Parameters: Any = None
PARAMETER_COUNT = 0


def _factor(
    values, table, table_size, x, y, duration, follows, n, number, width, height, here, peak_share,
    cells, first_x, first_y, rows, columns, saliency, attention, tagging, priority, _timing,
):  # fmt: skip
    p = Parameters(*to_fixed_tuple(carray(values, PARAMETER_COUNT), PARAMETER_COUNT))
    local, learnt = (here, peak_share), carray(table, table_size)
    step = step_at(n, number, (x, y, duration, follows), (width, height), local, learnt, True)
    shape, scale = (-(-columns // WIDTH), rows, WIDTH), cells**2 / UNIT
    s, a, f, u = carray(saliency, shape), carray(attention, shape), carray(tagging, shape), carray(priority, shape)
    whole = lowest = spread(0.0)
    for strip in range(shape[0]):
        sums, column = spread(0.0), counting_from(strip * WIDTH)
        across = fma(column, width / cells, first_x)
        for i in range(rows):
            # Clear of the floor, so that scaling leaves no denormal.
            attended, tagged = maximum(load(a, strip, i), 1e-18) * scale, maximum(load(f, strip, i), 1e-18) * scale
            down = first_y + i * (height / cells)
            target = target_at(step, across, down, load(s, strip, i) * cells**2, attended, tagged)
            factor = where_positive(columns - column, mechanism(target, step, p), 0.0)
            product = load(u, strip, i) * factor
            store(u, strip, i, product)
            sums, lowest = sums + product, minimum(lowest, factor)
        whole += sums
    return math.nan if largest(0.0 - lowest) > 0 else total(whole) + NOTHING


def _timer(
    values, table, table_size, x, y, duration, follows, n, number, width, height, here, peak_share,
    _cells, _first_x, _first_y, _rows, _columns, _saliency, _attention, _tagging, _priority, timing,
):  # fmt: skip
    p = Parameters(*to_fixed_tuple(carray(values, PARAMETER_COUNT), PARAMETER_COUNT))
    local, learnt = (here, peak_share), carray(table, table_size)
    step = step_at(n, number, (x, y, duration, follows), (width, height), local, learnt, False)
    timing[0], timing[1] = mechanism(step, p)
    return timing[0] + timing[1] if timing[0] > 0 and timing[1] > 0 else math.nan


@cache
def callback(function: Callable[..., Any], parameter_names: tuple[str, ...], is_timer: bool) -> Any:
    """The compiled function, whose `address` the kernel calls.

    The mechanism goes in as a global of a copy of the template: a closure would miss the disk cache on every start.
    """
    names = parameter_names or ("none",)
    scope = {
        "mechanism": inlined(function),
        "Parameters": namedtuple("Parameters", names),
        "PARAMETER_COUNT": len(names),
    }
    bound = FunctionType((_timer if is_timer else _factor).__code__, globals() | scope)
    # A user's function may call into files that we cannot watch, so only our own are cached.
    is_ours = function.__module__.startswith("gazewalk.")
    if is_ours:
        keyed_on_sources(bound, function.__name__, names, Path(inspect.getfile(function)).read_text("utf-8"))
    return cfunc(SIGNATURE, cache=is_ours and can_cache(), error_model="numpy")(bound)
