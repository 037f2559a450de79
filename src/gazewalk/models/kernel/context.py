"""The one record through which a mechanism sees the kernel's state, and how it crosses to the mechanism's code.

It is passed by its address to a function pointer, which keeps the kernel's disk cache valid for any mechanisms.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from gazewalk.models.kernel.layout import Cells, Hooks, Scanpath, Workspace, workspace


class Local(NamedTuple):
    """The saliency map at a fixation."""

    saliency: float  # as it would be on a 128² grid, and at most 1 (Eq. 12)
    peak_share: float  # over the largest value of the 3 × 3 places, 1° apart, around it


class Context(NamedTuple):
    hooks: Hooks
    work: Workspace
    path: Scanpath
    n: int  # the current fixation
    local: Local
    cells: Cells


def _example() -> Context:
    ints, floats, singles = np.zeros(1, np.int64), np.zeros(1), np.zeros((1, 1, 1), np.float32)
    hooks = Hooks(ints, floats[None], ints, singles[0, 0], ints, False)
    path = Scanpath(floats, floats, floats, floats > 0, 0.0, 0.0, 0, singles[0], 0, floats, singles, ints)
    return Context(hooks, workspace(1, 1), path, 0, Local(0.0, 0.0), Cells(0.0, 0.0, 0, 0, 0))


_CONTEXT_TYPE = typeof(_example())
# From the context, the mechanism's position among the hooks, and the row of parameters.
# A factor multiplies `priority` in place and returns its sum, or 0 if it is too small to give a map.
# A timer returns a positive number. Both return NaN for an invalid value, and an exception passes up to Python.
SIGNATURE = types.float64(types.voidptr, types.int64, types.int64)


@intrinsic
def address_of(_: Any, given: Any) -> Any:
    """Of a copy of a context, which lasts until the calling function returns."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def write(place: Any, wanted: Any, kind: Any, value: Any) -> None:
            if not isinstance(wanted, types.BaseTuple):
                builder.store(context.cast(builder, value, kind, wanted), place)
                return
            for k, part in enumerate(cgutils.unpack_tuple(builder, value, len(wanted))):
                write(cgutils.gep_inbounds(builder, place, 0, k), wanted[k], kind[k], part)

        with builder.goto_entry_block():
            whole = builder.alloca(context.get_value_type(_CONTEXT_TYPE))
        write(whole, _CONTEXT_TYPE, given, values[0])
        return builder.bitcast(whole, cgutils.voidptr_t)

    return types.voidptr(given), lower


@intrinsic
def context_at(_: Any, address: Any) -> Any:
    """Its arrays own no memory, and so have no references to count. The compiler drops whatever is not used."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def read(place: Any, kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                parts = [read(cgutils.gep_inbounds(builder, place, 0, k), each) for k, each in enumerate(kind)]
                return context.make_tuple(builder, kind, parts)
            if not isinstance(kind, types.Array):
                return builder.load(place)
            array = context.make_array(kind)(context, builder, builder.load(place))
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()

        return read(builder.bitcast(values[0], context.get_value_type(_CONTEXT_TYPE).as_pointer()), _CONTEXT_TYPE)

    return _CONTEXT_TYPE(address), lower


@intrinsic
def call(_: Any, function: Any, address: Any, position: Any, row: Any) -> Any:
    """The compiled mechanism at the address `function`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, returned = context.call_conv, SIGNATURE.return_type
        pointer = builder.inttoptr(values[0], convention.get_function_type(returned, SIGNATURE.args).as_pointer())
        status, result = convention.call_function(builder, pointer, returned, SIGNATURE.args, values[1:])
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return types.float64(types.int64, *SIGNATURE.args), lower
