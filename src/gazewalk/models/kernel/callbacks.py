"""Compiles a mechanism's Python function into the kernel's signature."""

# The templates' arguments are fixed by `context.SIGNATURE`, and `callback` supplies their free names.
# mypy: allow-untyped-defs
import inspect
import math
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from numba import carray, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from gazewalk.models.kernel.caching import can_cache, keyed_on_sources, with_constants
from gazewalk.models.kernel.checking import checked, checking_indices
from gazewalk.models.kernel.context import SIGNATURE, context_at
from gazewalk.models.kernel.hooks import OUT_OF_RANGE
from gazewalk.models.kernel.named import Reads, maps_at_cells, reads_of
from gazewalk.models.kernel.rescaling import NOTHING, is_in_range, unscaled
from gazewalk.models.kernel.vector.exponentials import weight_and_power
from gazewalk.models.kernel.vector.lanes import (
    WIDTH,
    VectorType,
    counting_from,
    fma,
    is_logical,
    is_number,
    largest,
    load,
    maximum,
    minimum,
    spread,
    store,
    total,
    where_positive,
)
from gazewalk.models.kernel.views import CANDIDATES_TYPE, STEP_TYPE, inlined, step_at, target_at

mechanism: Any = None
Parameters: Any = None
PARAMETER_COUNT = 0
IS_OURS = GIVES_MASK = False


class WrongReturn(Exception):
    """A mechanism compiles, but does not return what its kind must."""


@intrinsic
def returned(_: Any, value: Any) -> Any:
    """What a mechanism returned, where one of its branches might have returned nothing."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = values[0]
        if isinstance(value, types.Optional):
            optional = context.make_helper(builder, value, result)
            with builder.if_then(builder.not_(optional.valid), likely=False):
                context.call_conv.return_user_exc(builder, ValueError, ("it came to its end without a return",))
            result = optional.data
        if context.enable_nrt:
            context.nrt.incref(builder, signature.return_type, result)
        return result

    return _unless_none(value)(value), lower


def _unless_none(kind: Any) -> Any:
    return kind.type if isinstance(kind, types.Optional) else kind


@intrinsic
def _pointer(_: Any, array: Any, offset: Any) -> Any:
    """To a flat position in an array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])

    return types.CPointer(array.dtype)(array, types.intp), lower


@intrinsic(prefer_literal=True)
def parameters_of(_: Any, hooks: Any, k: Any, row: Any, count: Any) -> Any:
    """A row's values for the mechanism at position k, as a tuple."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.UniTuple(types.float64, count.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table, bounds = (
            context.make_array(hooks[place])(context, builder, builder.extract_value(values[0], place))
            for place in map(hooks.fields.index, ("parameters", "parameter_bounds"))
        )
        first = builder.mul(values[2], builder.extract_value(table.shape, 1))
        first = builder.gep(table.data, [builder.add(first, builder.load(builder.gep(bounds.data, [values[1]])))])
        return context.make_tuple(
            builder, kind, [builder.load(cgutils.gep(builder, first, m)) for m in range(len(kind))]
        )

    return kind(hooks, types.intp, types.intp, count), lower


@inlined
def _step(context, k, duration_is_known):
    return step_at(
        context.path, context.n, context.hooks, k, context.local, context.work.further_here, duration_is_known
    )


def _factor(address, k, row):
    context = context_at(address)
    p = Parameters(*parameters_of(context.hooks, k, row, PARAMETER_COUNT))
    step, work, cells = _step(context, k, True), context.work, context.path.cells
    first_x, first_y, rows, columns, start = context.cells  # a start other than 0 is in a map of one row
    width, height = step.width, step.height
    shape = (-(-columns // WIDTH), rows, WIDTH)
    s, a = carray(_pointer(work.saliency, start), shape), carray(_pointer(work.attention, start), shape)
    f, u = carray(_pointer(work.tagging, start), shape), carray(_pointer(work.priority, start), shape)
    noted_weights, noted_powers = (
        carray(_pointer(work.weights, start), shape),
        carray(_pointer(work.powers, start), shape),
    )
    # Our factors keep within a float32. If a user's does not, a second pass restores the map and notes the factor.
    for attempt in range(1 if IS_OURS else 2):
        whole = lowest = highest = spread(0.0)
        for strip in range(shape[0]):
            sums, column = spread(0.0), counting_from(strip * WIDTH)
            across, on_grid = fma(column, width / cells, first_x), columns - column
            for i in range(rows):
                down = first_y + i * (height / cells)
                further = maps_at_cells(work.further, start + (strip * rows + i) * WIDTH, work.saliency.size)
                saliency, attention, tagging = load(s, strip, i), load(a, strip, i), load(f, strip, i)
                target = target_at(step, across, down, saliency, attention, tagging, further, cells)
                weight, power = weight_and_power(returned(mechanism(target, step, p)))
                weight = where_positive(on_grid, weight, 0.0)
                if attempt:
                    store(u, strip, i, load(noted_weights, strip, i))
                    store(noted_weights, strip, i, weight)
                    store(noted_powers, strip, i, where_positive(on_grid, power, 0.0))
                    continue
                before = load(u, strip, i)
                if not IS_OURS:
                    store(noted_weights, strip, i, before)
                product = before * unscaled(weight, power)
                store(u, strip, i, product)
                sums, lowest, highest = sums + product, minimum(lowest, weight), maximum(highest, weight)
            whole += sums
        is_negative = largest(0.0 - lowest) > 0
        if IS_OURS:
            return math.nan if is_negative else total(whole) + NOTHING
        if attempt == 0 and not is_negative and (GIVES_MASK or is_in_range(total(whole), largest(highest))):
            return total(whole) + NOTHING
    return OUT_OF_RANGE


def _timer(address, k, row):
    context = context_at(address)
    p = Parameters(*parameters_of(context.hooks, k, row, PARAMETER_COUNT))
    typical, variation = returned(mechanism(_step(context, k, False), p))
    timing = context.work.returned
    timing[0], timing[1] = typical.item(), variation.item()
    return timing[0] + timing[1] if timing[0] > 0 and timing[1] > 0 else math.nan


def _is_pair(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return len(kind) == 2 and all(map(is_number, kind))
    return isinstance(kind, types.List | types.Array) and getattr(kind, "ndim", 1) == 1 and is_number(kind.dtype)


def _users_scope(function: Callable[..., Any], parameters: Any, is_timer: bool) -> dict[str, Any]:
    """Compile a user's function before the template, so that the checks on its indices do not slow ours."""
    compiled = checked(getattr(function, "py_func", function), error_model="numpy", forceinline=True)
    p = types.BaseTuple.from_types([types.float64] * len(parameters._fields), parameters)
    with checking_indices():
        compiled.compile((STEP_TYPE, p) if is_timer else (CANDIDATES_TYPE, STEP_TYPE, p))
    compiled.disable_compile()
    kind = _unless_none(compiled.nopython_signatures[0].return_type)
    if kind == types.none:
        raise WrongReturn("It returns nothing.")
    if not (_is_pair(kind) if is_timer else is_number(kind) or isinstance(kind, VectorType)):
        raise WrongReturn("It returns the wrong kind of value.")
    return {"mechanism": compiled, "GIVES_MASK": is_logical(kind)}


def is_ours(function: Callable[..., Any]) -> bool:
    return (function.__module__ or "").startswith("gazewalk.")


def parameter_tuple(names: tuple[str, ...]) -> Any:
    return namedtuple("Parameters", names or ("none",))


class Callback(NamedTuple):
    address: int  # which the kernel calls
    reads: Reads
    compiled: Any  # keeps the address alive


@cache
def callback(function: Callable[..., Any], parameter_names: tuple[str, ...], is_timer: bool) -> Callback:
    parameters, ours = parameter_tuple(parameter_names), is_ours(function)
    scope = {"mechanism": inlined(function)} if ours else _users_scope(function, parameters, is_timer)
    scope |= {"Parameters": parameters, "PARAMETER_COUNT": len(parameters._fields), "IS_OURS": ours}
    bound = with_constants(_timer if is_timer else _factor, **scope)
    # A user's function may call into files that we cannot watch, so only our own are cached.
    if ours:
        keyed_on_sources(bound, function.__name__, parameter_names, Path(inspect.getfile(function)).read_text("utf-8"))
    compiled = njit(SIGNATURE, cache=ours and can_cache(), error_model="numpy")(bound)
    (result,) = compiled.overloads.values()
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return Callback(address, Reads() if ours else reads_of(result.library), compiled)
