"""Kernel estimates from other observers' fixations."""

from collections.abc import Sequence
from itertools import cycle
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Singles, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.bandwidths import (
    PRIOR_SHAPINGS,
    PriorChoice,
    by_cross_validation,
    by_scott,
    for_each_image,
    with_prior,
)
from gazewalk.density.base import Densities, Key, ReadyDensities, describe
from gazewalk.density.clouds import Bandwidth, Cloud, clouds_of, with_uniform_share
from gazewalk.density.grid import DEFAULT_CELLS, resampled
from gazewalk.errors import InputError, listing


def estimate_densities(
    data: Scanpaths,
    *,
    by: Sequence[str] = (),
    training: Scanpaths | None = None,
    bandwidth: float | Literal["scott"] | None = None,
    equal_observers: bool = True,
    grid: int = DEFAULT_CELLS,
    scored: Scanpaths | None = None,
    prior: Densities | None = None,
) -> Densities:
    """Estimate a map for each image and observer, from all other observers' fixations.

    Parameters
    ----------
    data : Scanpaths
    by : list of str
        Columns whose levels get maps of their own.
    training : Scanpaths, optional
        The trials on which bandwidths and a prior's weight are chosen. The default is all of `data`.
    bandwidth : float or "scott", optional
        In degrees, or by Scott's rule across and down apart. The default is cross-validation.
    equal_observers : bool
        Whether the levels of `by` get their maps from equally many observers.
    grid : int
        The number of cells on a side.
    scored : Scanpaths, optional
        The data that the maps are for, where that is another table.
    prior : Densities, optional
        Maps from the pictures, such as `image_densities` gives. They fill in where few observers saw an image.

    Returns
    -------
    Densities
    """
    if bandwidth not in (None, "scott") and not (isinstance(bandwidth, Real) and 0 < bandwidth < np.inf):
        raise InputError(f'bandwidth is {bandwidth!r}, but should be a positive number of degrees, or "scott".')
    by = [by] if isinstance(by, str) else list(by)
    data.require_columns(by, "The density's by")
    if reserved := {"subject", "image"} & set(by):
        raise InputError(
            f"The density's by names '{reserved.pop()}'. Every map is for one image and leaves one observer out."
        )
    if prior and (unknown := set(prior.columns) - {"image", *by}):
        raise InputError(f"The prior depends on {listing(unknown)}, but may depend only on the image and on by.")
    clouds, scored = clouds_of(data.recorded, by, grid), data if scored is None else scored
    is_learnt = prior or bandwidth in (None, "scott")
    known = clouds_of(training.recorded, by, grid) if is_learnt and training is not None else clouds
    candidates = _prior_choices(prior, known, by, scored) if prior else []
    widths: list[dict[str, Bandwidth]]
    if candidates and bandwidth is None:
        widths = [each.bandwidths(clouds | known) for each in candidates]
    elif bandwidth is None or bandwidth == "scott":
        widths = [for_each_image(known, clouds | known, by_scott if bandwidth else by_cross_validation)]
    else:
        widths = [{key[0]: bandwidth for key in clouds | known}]
    tried = [(*each.weight(own), each.shaping, own) for each, own in zip(candidates, cycle(widths))]
    weight, _, shaping, bandwidths = max(tried, key=lambda each: each[1], default=(0.0, 0.0, 0.0, widths[0]))
    subjects = set(scored.trials["subject"])
    limits = _equal_observer_counts(clouds, subjects) if by and equal_observers else {}
    chosen = {key[0]: bandwidths[key[0]] for key in clouds}
    return EstimatedDensities(clouds, by, chosen, limits, grid, prior, weight, shaping)


def _prior_map(prior: Densities, by: Sequence[str], key: Key, cells: int) -> Floats:
    return resampled(prior.at(dict(zip(["image", *by], key, strict=True))), cells)


def _prior_choices(
    prior: Densities, known: dict[Key, Cloud], by: Sequence[str], scored: Scanpaths
) -> list[PriorChoice]:
    prior.check(scored)
    wanted = scored.groups(["image", *by])
    usable = {key: cloud for key, cloud in known.items() if len(cloud.subjects) > 1 and key in wanted}
    maps = [_prior_map(prior, by, key, each.cells) for key, each in usable.items()]
    return [PriorChoice(usable, maps, shaping) for shaping in PRIOR_SHAPINGS]


def _equal_observer_counts(clouds: dict[Key, Cloud], scored_subjects: set[str]) -> dict[str, int]:
    """For each image, the most observers that every level can give to every map."""
    available = {
        key: len(cloud.subjects) - bool(scored_subjects & set(cloud.subjects)) for key, cloud in clouds.items()
    }
    level_best: dict[Key, int] = {}
    for key, count in available.items():
        level_best[key[1:]] = max(level_best.get(key[1:], 0), count)
    # A level with far fewer observers, such as practice trials, would ruin the others' maps.
    most = max(level_best.values())
    fewest = max(most / 4, min(most, 2))
    # Levels that share no image are still compared, so the smallest level caps them all.
    limits = dict.fromkeys((key[0] for key in clouds), min(each for each in level_best.values() if each >= fewest))
    for key, count in available.items():
        if count >= fewest:
            limits[key[0]] = min(limits[key[0]], count)
    return {image: max(limit, 1) for image, limit in limits.items()}


class EstimatedDensities(Densities):
    def __init__(
        self,
        clouds: dict[Key, Cloud],
        by: Sequence[str],
        bandwidths: dict[str, Bandwidth],
        limits: dict[str, int],
        cells: int,
        prior: Densities | None = None,
        prior_weight: float = 0.0,
        prior_shaping: float = 0.0,
    ) -> None:
        super().__init__(["image", *by, "subject"], cells)
        self._clouds, self._bandwidths, self._limits = clouds, bandwidths, limits
        self._prior, self.prior_weight, self.prior_shaping = prior, prior_weight, prior_shaping
        # An order by hash favours no observer, and does not depend on anyone's fixations.
        self._ranks = {
            key: [fingerprint(key[0], name) for name in cloud.subjects] for key, cloud in clouds.items() if limits
        }

    def stored(self, data: Scanpaths) -> dict[str, Any]:
        """The fixated cells, which take far less room than a map for each observer and image."""
        return {
            "kind": "estimated",
            "clouds": [(key, vars(cloud)) for key, cloud in self._clouds.items()],
            "by": self.columns[1:-1],
            "bandwidths": list(self._bandwidths.items()),
            "limits": list(self._limits.items()),
            "cells": self.cells,
            "prior": self._prior and self._prior.stored(data),
            "prior_weight": self.prior_weight,
            "prior_shaping": self.prior_shaping,
        }

    @classmethod
    def from_stored(
        cls,
        clouds: Any,
        by: Sequence[str],
        bandwidths: Any,
        limits: Any,
        cells: int,
        prior: Any = None,
        prior_weight: float = 0.0,
        prior_shaping: float = 0.0,
    ) -> Self:
        by_key = {tuple(key): Cloud(**cloud) for key, cloud in clouds}
        maps = prior and ReadyDensities.from_stored(prior["columns"], prior["keys"], prior["maps"])
        return cls(by_key, by, dict(bandwidths), dict(limits), cells, maps, prior_weight, prior_shaping)

    @property
    def bandwidths(self) -> pd.Series:
        return (
            pd.Series(self._bandwidths, name="bandwidth")
            .map(lambda each: np.sqrt(np.broadcast_to(each, 2).prod()))
            .rename_axis("image")
        )

    def _observers(self, key: Key) -> list[int]:
        """Who enters a map."""
        cloud, image, subject = self._clouds.get(key[:-1]), key[0], key[-1]
        others = [k for k, name in enumerate(cloud.subjects) if name != subject] if cloud else []
        if not others and not self._prior:
            raise InputError(
                f"There is no map for {describe(self.columns, key)}: no other observer has fixations there, and a map "
                "never holds the scored observer's own. Leave such images out with min_observers = 2 (5 or more give "
                'better maps) under [data.cleaning], give the density prior = "learned", or use one with source = '
                '"files" or "image".'
            )
        if others and image in self._limits:
            others.sort(key=self._ranks[key[:-1]].__getitem__)
        return others[: self._limits.get(image)]

    def check(self, data: Scanpaths) -> None:
        for key in self._keys(data)[0]:
            self._observers(key)

    def _make(self, key: Key) -> Singles:
        observers = self._observers(key)
        prior = _prior_map(self._prior, self.columns[1:-1], key[:-1], self.cells) if self._prior else None
        if not observers:
            return np.asarray(prior, np.float32)
        cloud = self._clouds[key[:-1]]
        entering = np.isin(cloud.observer, observers)
        shape = None if prior is None else prior**self.prior_shaping
        summed = cloud.smoothed(entering, *cloud.kernels(self._bandwidths[key[0]]), shape)
        estimate = with_uniform_share(summed / summed.sum(), self.cells)
        joined = estimate if prior is None else with_prior(prior, self.prior_weight, estimate, int(entering.sum()))
        return joined.astype(np.float32)
