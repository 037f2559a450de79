"""Kernel estimates from other observers' fixations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Floats, Ints, Singles, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities, Key, describe
from gazewalk.density.grid import DEFAULT_CELLS
from gazewalk.errors import InputError

Bandwidth = float | list[float]  # in degrees: one, or across and down
UNIFORM_SHARE = 0.01
# Candidate bandwidths as shares of the image's diagonal, about 12% apart.
_CANDIDATES = np.geomspace(0.004, 0.25, 37)
_COARSE_STEP = 4


def estimate_densities(
    data: Scanpaths,
    *,
    by: Sequence[str] = (),
    training: Scanpaths | None = None,
    bandwidth: float | Literal["scott"] | None = None,
    equal_observers: bool = True,
    grid: int = DEFAULT_CELLS,
    scored: Scanpaths | None = None,
) -> Densities:
    """A map for each image and observer, from all other observers' fixations in `data`.

    Without a `bandwidth` in degrees, each image's is cross-validated on `training` (default: all of `data`).
    With "scott", it comes from Scott's rule, across and down apart.
    The levels of the columns in `by` get maps of their own, from equally many observers unless that is turned off.
    `scored` is the data that the maps are for, where that is another table.
    """
    if bandwidth not in (None, "scott") and not (isinstance(bandwidth, Real) and 0 < bandwidth < np.inf):
        raise InputError(f'bandwidth is {bandwidth!r}, but should be a positive number of degrees, or "scott".')
    by = [by] if isinstance(by, str) else list(by)
    data.require_columns(by, "The density's by")
    if reserved := {"subject", "image"} & set(by):
        raise InputError(
            f"The density's by names '{reserved.pop()}'. Every map is for one image and leaves one observer out."
        )
    clouds = _clouds(data.recorded, by, grid)
    bandwidths: dict[str, Bandwidth]
    if bandwidth is None or bandwidth == "scott":
        known = clouds if training is None else _clouds(training.recorded, by, grid)
        bandwidths = _chosen(known, clouds, _by_scott if bandwidth else _best_bandwidth)
    else:
        bandwidths = {key[0]: bandwidth for key in clouds}
    subjects = set((data if scored is None else scored).trials["subject"])
    limits = _equal_observer_counts(clouds, subjects) if by and equal_observers else {}
    return EstimatedDensities(clouds, by, bandwidths, limits, grid)


@dataclass(frozen=True)
class Cloud:
    """The fixated cells of one image in one condition."""

    rows: Ints
    columns: Ints
    observer: Ints  # positions in `subjects`
    subjects: list[str]
    size: tuple[float, float]
    cells: int

    def kernels(self, bandwidth: Bandwidth) -> tuple[Floats, Floats]:
        """Down and across: [to, from]. Each fixation's kernel sums to 1 on the image, which corrects for the edges."""
        steps = np.arange(self.cells)
        distances = abs(steps[:, None] - steps)
        # The cap keeps the tails, and products of them, out of the slow denormal range.
        across, down = (
            np.exp(-np.minimum((steps * extent / self.cells / width) ** 2 / 2, 100))[distances]
            for extent, width in zip(self.size, np.broadcast_to(bandwidth, 2), strict=True)
        )
        return down / down.sum(axis=0), across / across.sum(axis=0)

    def smoothed(self, chosen: Bools | slice, down: Floats, across: Floats) -> Floats:
        """The sum of the chosen fixations' kernels."""
        counts = np.bincount(self.rows[chosen] * self.cells + self.columns[chosen], minlength=self.cells**2)
        return down @ counts.reshape(self.cells, self.cells) @ across.T

    def held_out_likelihood(self, bandwidth: float) -> float:
        """The log likelihood of each observer's fixations under the map of the others."""
        down, across = self.kernels(bandwidth)
        summed = self.smoothed(slice(None), down, across)[self.rows, self.columns]
        counts = np.bincount(self.observer)
        for end, count in zip(np.cumsum(counts), counts, strict=True):
            own = slice(end - count, end)
            rows, columns = self.rows[own], self.columns[own]
            if count <= 2 * self.cells:
                summed[own] -= (down[rows[:, None], rows] * across[columns[:, None], columns]).sum(axis=1)
            else:
                summed[own] -= self.smoothed(own, down, across)[rows, columns]
        return float(np.log(with_uniform_share(summed / (len(summed) - counts[self.observer]), self.cells)).sum())


def with_uniform_share(density: Floats, cells: int) -> Floats:
    return (1 - UNIFORM_SHARE) * density + UNIFORM_SHARE / cells**2


def _clouds(data: Scanpaths, by: Sequence[str], cells: int) -> dict[Key, Cloud]:
    rows, columns = data.cells(cells)
    used = data.on_image & (data.position_in_trial > 0)
    subject_of, subjects = pd.factorize(data.trials["subject"], sort=True)
    clouds = {}
    for key, trials in data.groups(["image", *by]).items():
        trials = trials[np.argsort(subject_of[trials], kind="stable")]
        members = np.concatenate([np.arange(data.bounds[trial], data.bounds[trial + 1]) for trial in trials])
        members = members[used[members]]
        present, observer = np.unique(subject_of[data.trial_of[members]], return_inverse=True)
        width, height = data.size[trials[0]]
        clouds[key] = Cloud(rows[members], columns[members], observer, list(subjects[present]), (width, height), cells)
    return clouds


def _best_bandwidth(clouds: Sequence[Cloud]) -> float:
    candidates = _CANDIDATES * np.hypot(*clouds[0].size)

    def likelihood(k: int) -> float:
        return sum(cloud.held_out_likelihood(candidates[k]) for cloud in clouds)

    scores = {k: likelihood(k) for k in range(0, len(candidates), _COARSE_STEP)}
    for step in (_COARSE_STEP // 2, 1):
        best = max(scores, key=scores.__getitem__)
        scores |= {k: likelihood(k) for k in (best - step, best + step) if 0 <= k < len(candidates)}
    return float(candidates[max(scores, key=scores.__getitem__)])


def _by_scott(clouds: Sequence[Cloud]) -> list[float]:
    """Each axis's SD times n^(−1/6), for the levels' mean n. A position is known to within its cell."""
    cell, count = np.array(clouds[0].size) / clouds[0].cells, np.mean([len(cloud.rows) for cloud in clouds])
    variances = np.mean([[cloud.columns.var(ddof=1), cloud.rows.var(ddof=1)] for cloud in clouds], axis=0)
    return list((cell * np.sqrt(np.maximum(variances, 1 / 12)) * count ** (-1 / 6)).tolist())


def _chosen(
    training: dict[Key, Cloud], wanted: dict[Key, Cloud], rule: Callable[[Sequence[Cloud]], Bandwidth]
) -> dict[str, Bandwidth]:
    by_image: dict[str, list[Cloud]] = {}
    for key, cloud in training.items():
        if len(cloud.subjects) > 1:
            by_image.setdefault(key[0], []).append(cloud)
    if not by_image:
        raise InputError(
            "No image has training trials from two observers, so no bandwidth can be chosen. "
            "Give the density a bandwidth in degrees, or supply maps as files."
        )
    chosen = {image: rule(clouds) for image, clouds in by_image.items()}
    median = np.median(np.array(list(chosen.values())), axis=0).tolist()
    return {key[0]: chosen.get(key[0], median) for key in wanted}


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
    ) -> None:
        super().__init__(["image", *by, "subject"], cells)
        self._clouds, self._bandwidths, self._limits = clouds, bandwidths, limits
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
        }

    @classmethod
    def from_stored(cls, clouds: Any, by: Sequence[str], bandwidths: Any, limits: Any, cells: int) -> Self:
        by_key = {tuple(key): Cloud(**cloud) for key, cloud in clouds}
        return cls(by_key, by, dict(bandwidths), dict(limits), cells)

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
        if cloud is None or not others:
            raise InputError(
                f"There is no map for {describe(self.columns, key)}: no other observer has fixations there, and a map "
                "never holds the scored observer's own. Leave such images out with min_observers = 2 (5 or more give "
                'better maps) under [data.cleaning], or use a density with source = "files" or "image".'
            )
        if image in self._limits:
            others.sort(key=self._ranks[key[:-1]].__getitem__)
        return others[: self._limits.get(image)]

    def check(self, data: Scanpaths) -> None:
        for key in self._keys(data)[0]:
            self._observers(key)

    def _make(self, key: Key) -> Singles:
        observers = self._observers(key)
        cloud = self._clouds[key[:-1]]
        summed = cloud.smoothed(np.isin(cloud.observer, observers), *cloud.kernels(self._bandwidths[key[0]]))
        return with_uniform_share(summed / summed.sum(), self.cells).astype(np.float32)
