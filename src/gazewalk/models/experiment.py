"""What a model's mechanisms read of the experiment: columns of the trials, and further maps."""

from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats, Ints, Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.grid import resampled
from gazewalk.errors import InputError, choices
from gazewalk.models.definition import Definition


class Experiment(NamedTuple):
    """By the names' slots, as the kernel takes it."""

    columns: Floats  # [trial, slot]
    further: Singles  # [map, y, x], relative to a uniform map
    further_index: Ints  # [trial, slot]


def columns_read(model: Definition, data: Scanpaths) -> dict[str, Floats]:
    return {
        name: data.numbers(name, f"The mechanism '{mechanism.name}'")
        for mechanism, reads in model.reads
        for name in reads.columns
    }


def maps_read(model: Definition, maps: Densities) -> dict[str, Densities]:
    for mechanism, reads in model.reads:
        for name in sorted(reads.maps.keys() - maps.further.keys()):
            raise InputError(
                f"The mechanism '{mechanism.name}' reads the map '{name}', which is not given. Add [maps.{name}] to "
                f"the study file, or in Python use maps.with_maps({name}=...). {choices(name, maps.further)}"
            )
    return {name: maps.further[name] for _, reads in model.reads for name in reads.maps}


def experiment_of(model: Definition, data: Scanpaths, maps: Densities) -> Experiment:
    column_slots = {name: slot for _, reads in model.reads for name, slot in reads.columns.items()}
    columns = np.zeros((len(data.trials), max(column_slots.values(), default=-1) + 1))
    for name, values in columns_read(model, data).items():
        columns[:, column_slots[name]] = values

    map_slots = {name: slot for _, reads in model.reads for name, slot in reads.maps.items()}
    index = np.zeros((len(data.trials), max(map_slots.values(), default=-1) + 1), np.int64)
    stacks = [np.zeros((0, maps.cells, maps.cells), np.float32)]
    for name, further in maps_read(model, maps).items():
        stack, own = further.stack(data)
        index[:, map_slots[name]] = own + sum(map(len, stacks))
        stacks.append(
            (stack if further.cells == maps.cells else resampled(stack, maps.cells).astype(np.float32)) * maps.cells**2
        )
    return Experiment(columns, np.concatenate(stacks), index)


def experiment_identity(model: Definition, data: Scanpaths, maps: Densities) -> list[object]:
    """Its part in a fit's identity. What no mechanism reads has none."""
    further = [each.fingerprint(data) for each in maps_read(model, maps).values()]
    return [*columns_read(model, data).values(), *further]
