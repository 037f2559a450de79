"""What every source of maps offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Ints, Singles, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.values import label
from gazewalk.density.grid import checked_cells, resampled
from gazewalk.errors import InputError, listing

Key = tuple[str, ...]
_CACHE_BYTES = 128 << 20


class Densities(ABC):
    """A map for each trial, made on demand and kept in a bounded cache.

    A map is indexed [y, x], is positive and sums to 1. Which one a trial gets depends on its values in `columns`.
    """

    further: Mapping[str, Densities] = MappingProxyType({})  # for mechanisms, by name
    prior_weight = 0.0  # in fixations, where the maps are kernel estimates with a prior
    prior_shaping = 0.0  # the power of that prior by which each kernel is multiplied

    def __init__(self, columns: Sequence[str], cells: int) -> None:
        self.columns, self.cells = list(columns), checked_cells(cells)
        self._cached = lru_cache(maxsize=_CACHE_BYTES // (4 * cells**2))(self._make)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_cached"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        Densities.__init__(self, self.columns, self.cells)

    @abstractmethod
    def _make(self, key: Key) -> Singles:
        """The map for these values of `columns`, or an InputError that says why there is none."""

    def with_maps(self, /, **further: Densities) -> Self:
        """Add further maps, which a mechanism reads as `target.maps.NAME` and `step.maps.NAME`.

        Parameters
        ----------
        **further : Densities
            By name. They may come from any source, and be on any grid.

        Returns
        -------
        Densities
            The same maps, carrying these too.
        """
        for name, each in further.items():
            if not isinstance(each, Densities):
                raise InputError(f"The map '{name}' should be densities, as gw.densities_from_arrays makes them.")
        if not further:
            return self
        extended = copy(self)
        extended.further, extended._cached = {**self.further, **further}, self._cached
        return extended

    def check(self, data: Scanpaths) -> None:
        """Raise an InputError unless every trial has a usable map."""
        for key in self._keys(data)[0]:
            self._cached(key)

    def _keys(self, data: Scanpaths) -> tuple[list[Key], Ints]:
        data.require_columns(self.columns, "The density's by")
        positions: dict[Key, int] = {}
        rows = (
            zip(*(data.trials[name].tolist() for name in self.columns), strict=True)
            if self.columns
            else [()] * len(data.trials)
        )
        index = np.array([positions.setdefault(key, len(positions)) for key in rows], np.int64)
        return list(positions), index

    def map(self, **levels: object) -> Singles:
        """One map, as in `map(image="3", subject="1")`."""
        if missing := [name for name in self.columns if name not in levels]:
            raise InputError(f"These maps depend on {listing(self.columns)}. Give {listing(missing)} too.")
        return self.at({name: label(levels[name]) for name in self.columns}).copy()

    def at(self, levels: Mapping[str, str]) -> Singles:
        return self._cached(tuple(levels[name] for name in self.columns))

    def stack(self, data: Scanpaths) -> tuple[Singles, Ints]:
        """The distinct maps of these trials, and which one each trial takes."""
        keys, index = self._keys(data)
        return np.array([self._cached(key) for key in keys], np.float32).reshape(-1, self.cells, self.cells), index

    def at_fixations(self, data: Scanpaths) -> Floats:
        """Each fixation's value on its trial's map."""
        keys, index = self._keys(data)
        rows, columns = data.cells(self.cells)
        spans = (slice(*data.bounds[trial : trial + 2]) for trial in range(len(index)))
        values = [self._cached(keys[k])[rows[span], columns[span]] for k, span in zip(index, spans, strict=True)]
        return np.concatenate(values, dtype=np.float64)

    def fingerprint(self, data: Scanpaths) -> str:
        keys, index = self._keys(data)
        return fingerprint([fingerprint(self._cached(key)) for key in keys], index)

    def restricted_to(self, data: Scanpaths) -> ReadyDensities:
        """Just these trials' maps, in a form that travels to a worker."""
        ready = ReadyDensities(self.columns, {key: self._cached(key) for key in self._keys(data)[0]}, self.cells)
        return ready.with_maps(**{name: each.restricted_to(data) for name, each in self.further.items()})

    def stored(self, data: Scanpaths) -> dict[str, Any]:
        """Arrays and plain values from which `storing.restored` makes at least these trials' maps again."""
        keys, maps = self._keys(data)[0], self.stack(data)[0]
        return {"kind": "ready", "columns": self.columns, "keys": keys, "maps": maps}

    @property
    def bandwidths(self) -> pd.Series | None:
        """Each image's bandwidth in degrees, where the maps are kernel estimates."""
        return None


class ReadyDensities(Densities):
    """Maps that are already on the grid."""

    def __init__(self, columns: Sequence[str], maps: Mapping[Key, Singles], cells: int) -> None:
        super().__init__(columns, cells)
        self._maps = maps

    @classmethod
    def from_stored(cls, columns: Sequence[str], keys: Sequence[Sequence[str]], maps: Singles) -> Self:
        return cls(columns, dict(zip(map(tuple, keys), maps, strict=True)), maps.shape[-1])

    def _make(self, key: Key) -> Singles:
        if key not in self._maps:
            raise InputError(f"There is no map for {describe(self.columns, key)}. Add one, or leave those trials out.")
        return self._maps[key]


class FirstAvailable(Densities):
    """Each trial takes its map from the first of these that has one, on the first one's grid."""

    def __init__(self, sources: Sequence[Densities]) -> None:
        super().__init__(list(dict.fromkeys(name for each in sources for name in each.columns)), sources[0].cells)
        self._sources = sources

    def _make(self, key: Key) -> Singles:
        levels = dict(zip(self.columns, key, strict=True))
        for source in self._sources[:-1]:
            with suppress(InputError):
                return source.at(levels)
        return resampled(self._sources[-1].at(levels), self.cells).astype(np.float32)


def describe(columns: Sequence[str], key: Key) -> str:
    return ", ".join(f"{name} '{level}'" for name, level in zip(columns, key, strict=True))


def uniform_densities(cells: int) -> Densities:
    return ReadyDensities([], {(): np.full((cells, cells), 1 / cells**2, np.float32)}, cells)
