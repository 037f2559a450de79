"""The peaks that a joint fit starts from: those of all units together, and each unit's own given what they share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Bools, Floats, Ints
from gazewalk.inference.diagnostics import CHAINS
from gazewalk.inference.mixture import Mixture
from gazewalk.inference.optimise import ROUGH, Peak, Surface, climb, completed, highest_first
from gazewalk.inference.peaks import NEGLIGIBLE, all_peaks, distinct, mixture_at, weighty
from gazewalk.inference.ridges import modes_of
from gazewalk.inference.target import Mapper, Search


class Start(NamedTuple):
    together: list[Peak]  # highest first, and none negligible
    own: list[list[Peak]]  # over each unit's own dimensions

    @property
    def modes(self) -> dict[int, Mixture]:
        heavy = {unit: weighty(peaks) for unit, peaks in enumerate(self.own) if len(peaks) > 1}
        return {unit: mixture_at(peaks, peaks[0].point.size) for unit, peaks in heavy.items() if len(peaks) > 1}


def joined(surfaces: Sequence[Surface], sizes: Ints, shared: Bools, mapper: Mapper) -> Surface:
    """Of units with this many observations each."""

    def terms(points: Floats) -> Floats:
        return np.hstack(list(mapper(lambda each, own: each.terms(own[:, None]), surfaces, points.swapaxes(0, 1))))

    return Surface(terms, shared, sizes.cumsum() - sizes, surfaces[0].log_prior)


def _given(search: Search, point: Floats, free: Bools) -> Search:
    """Over the free dimensions, with the others as in `point`."""

    def hints(best: Floats, rng: np.random.Generator) -> list[Floats]:
        return [some[:, free] for some in search.hints(completed(point, free, best), rng)]

    surveyed = search.surveyed * (int(free.sum()) + 1) // (len(free) + 1)
    return Search(search.surface.given(point, free), surveyed, search.climbs, hints)


def as_one(searches: Sequence[Search], rng: np.random.Generator, mapper: Mapper) -> Floats:
    """The peaks of units that had all their values in common, as [peak, dimension]."""

    def terms(points: Floats) -> Floats:
        return np.hstack([search.surface.terms(points) for search in searches])

    search = searches[0]._replace(surface=replace(searches[0].surface, terms=terms))
    return np.array([peak.point[0] for peak in weighty(all_peaks(search, rng, mapper))[:CHAINS]])


def find_start(
    searches: Sequence[Search],
    surface: Surface,
    guesses: Floats,
    rng: np.random.Generator,
    mapper: Mapper,
    known: Sequence[Floats] = (),
) -> Start:
    """From `guesses` as [guess, unit, dimension]. A unit whose peaks are `known` is not searched again."""
    free, tolerance = ~surface.shared, ROUGH * len(searches) / 2
    together = climb(surface, guesses, 4 * tolerance) if surface.shared.any() else []
    if not free.any():
        return Start(_competitive(together), [[] for _ in searches])
    best = together[0].point.copy() if together else guesses[0].copy()

    def own_peaks(unit: int, rng: np.random.Generator) -> list[Peak]:
        search = _given(searches[unit], best[unit], free)
        climbed = climb(search.surface, (known[unit] if known else best[[unit]])[:, None, free])
        return distinct(highest_first(climbed, [] if known else modes_of(search, rng)))

    own = list(mapper(own_peaks, range(len(searches)), rng.spawn(len(searches))))
    best[:, free] = [weighty(peaks)[0].point[0] for peaks in own]
    return Start(_competitive(highest_first(climb(surface, best[None], tolerance), together[1:])), own)


def _competitive(peaks: Sequence[Peak]) -> list[Peak]:
    return [peak for peak in peaks if peak.height > peaks[0].height - NEGLIGIBLE]
