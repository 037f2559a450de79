"""The fixated cells of each image, and their kernel sums."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Key

Bandwidth = float | list[float]  # in degrees: one, or across and down
UNIFORM_SHARE = 0.01


@dataclass(frozen=True)
class Cloud:
    """The fixated cells of one image in one condition."""

    rows: Ints
    columns: Ints
    observer: Ints  # positions in `subjects`
    subjects: list[str]
    size: tuple[float, float]
    cells: int

    @property
    def diagonal(self) -> float:
        return float(np.hypot(*self.size))

    @property
    def others(self) -> Ints:
        """For each fixation, how many the other observers made."""
        return len(self.observer) - np.bincount(self.observer)[self.observer]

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

    def _weights(self, down: Floats, across: Floats, shape: Floats | None) -> Floats:
        """What makes each fixation's kernel sum to 1 again, once it is multiplied by `shape`."""
        return np.ones(len(self.rows)) if shape is None else 1 / (down.T @ shape @ across)[self.rows, self.columns]

    def _summed(self, chosen: Bools | slice, down: Floats, across: Floats, weights: Floats) -> Floats:
        counts = np.bincount(self.rows[chosen] * self.cells + self.columns[chosen], weights[chosen], self.cells**2)
        return down @ counts.reshape(self.cells, self.cells) @ across.T

    def smoothed(self, chosen: Bools | slice, down: Floats, across: Floats, shape: Floats | None = None) -> Floats:
        """The sum of the chosen fixations' kernels. With a `shape`, each spreads further where that is high."""
        summed = self._summed(chosen, down, across, self._weights(down, across, shape))
        return summed if shape is None else summed * shape

    def held_out(self, bandwidth: Bandwidth, shape: Floats | None = None) -> Floats:
        """Each fixation's probability under the map of the other observers."""
        down, across = self.kernels(bandwidth)
        weights = self._weights(down, across, shape)
        summed = self._summed(slice(None), down, across, weights)[self.rows, self.columns]
        counts = np.bincount(self.observer)
        for end, count in zip(np.cumsum(counts), counts, strict=True):
            own = slice(end - count, end)
            rows, columns = self.rows[own], self.columns[own]
            if count <= 2 * self.cells:
                summed[own] -= (down[rows[:, None], rows] * across[columns[:, None], columns]) @ weights[own]
            else:
                summed[own] -= self._summed(own, down, across, weights)[rows, columns]
        summed *= 1 if shape is None else shape[self.rows, self.columns]
        return with_uniform_share(summed / self.others, self.cells)


def with_uniform_share(density: Floats, cells: int) -> Floats:
    return (1 - UNIFORM_SHARE) * density + UNIFORM_SHARE / cells**2


def clouds_of(data: Scanpaths, by: Sequence[str], cells: int) -> dict[Key, Cloud]:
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
