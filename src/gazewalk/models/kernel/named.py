"""Values that a mechanism reads by a name of the user's: `step.trial.NAME`, `step.maps.NAME` and `target.maps.NAME`.

A name gets a slot when it is first compiled. It also leaves a mark in the compiled code, so that what a mechanism
reads is known exactly, whichever of its helpers does the reading.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model

from gazewalk.models.kernel.vector.lanes import floats, is_gpu, lanes_type

Named = Any  # the type exists in compiled code only
COLUMNS: dict[str, int] = {}
MAPS: dict[str, int] = {}


class NamedType(types.Type):
    """Where the first slot's value lies, and how far apart the slots are."""

    def __init__(self, name: str, kind: str, stored: Any, value: Any) -> None:
        super().__init__(name=name)
        self.kind, self.stored, self.value = kind, stored, value


class Reads(NamedTuple):
    """The slot of each name that a mechanism reads."""

    columns: Mapping[str, int] = {}
    maps: Mapping[str, int] = {}


_SLOTS = dict(zip(Reads._fields, (COLUMNS, MAPS), strict=True))
columns_type = NamedType("TrialColumns", "columns", types.float64, types.float64)
maps_here_type = NamedType("MapsHere", "maps", types.float64, types.float64)
maps_at_cells_type = NamedType("MapsAtCells", "maps", types.float32, lanes_type)


@register_model(NamedType)
class _NamedModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: NamedType) -> None:
        super().__init__(manager, numba_type, [("first", types.CPointer(numba_type.stored)), ("apart", types.intp)])


@infer_getattr
class _AnyName(AttributeTemplate):
    key = NamedType

    def generic_resolve(self, owner: NamedType, _: str) -> Any:
        return owner.value


@lower_getattr_generic(NamedType)
def _read(context: Any, builder: Any, owner: NamedType, value: Any, name: str) -> Any:
    slots = _SLOTS[owner.kind]
    slot = slots.setdefault(name, len(slots))
    if (mark := f"gazewalk_reads_{owner.kind}_{slot}") not in builder.module.globals and not is_gpu(builder):
        variable = cgutils.add_global_variable(builder.module, ir.IntType(8), mark)
        variable.linkage, variable.initializer = "weak_odr", ir.IntType(8)(0)  # the optimiser keeps a weak one
    named = context.make_helper(builder, owner, value)
    place = builder.gep(named.first, [builder.mul(named.apart, named.apart.type(slot))])
    if owner.value == lanes_type:
        return builder.load(builder.bitcast(place, floats(builder).as_pointer()), align=4)
    return builder.load(place)


def reads_of(library: Any) -> Reads:
    """From a compiled function's library."""
    marked = set(re.findall(r"gazewalk_reads_(\w+)_(\d+)", library.get_llvm_str()))
    return Reads(
        *(
            {name: slots[name] for name in sorted(slots) if (kind, str(slots[name])) in marked}
            for kind, slots in _SLOTS.items()
        )
    )


def _from_array(made: NamedType) -> Any:
    @intrinsic
    def slots_from(_: Any, array: Any, offset: Any, apart: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            named = context.make_helper(builder, made)
            named.first = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
            named.apart = values[2]
            return named._getvalue()

        return made(array, types.intp, types.intp), lower

    return slots_from


# Each takes an array, the flat position of its first slot, and the distance to the next.
trial_columns, maps_here, maps_at_cells = map(_from_array, (columns_type, maps_here_type, maps_at_cells_type))
