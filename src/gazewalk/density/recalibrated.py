"""Maps with the smoothing undone, as far as the data ask for it.

A kernel estimate flattens peaked maps more than broad ones, and has holes where few people looked. A map S, relative
to a uniform one, is therefore raised to a power that may differ between its valleys and its peaks, and sharpened or
blurred in each. With B for S blurred, the new map is proportional to

    S · exp(c₁ log S + c₂ log(1 + S) + 2 c₃ log(S / B) + 2 c₄ log((1 + S) / (1 + B)) + c₅ log T)

where T is a second map, if there is one.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from gazewalk.arrays import Floats, Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities, ReadyDensities
from gazewalk.density.grid import resampled

_BLUR = 0.053  # of each side of the image


@cache
def _blurring(cells: int) -> Singles:
    steps = np.arange(cells) / (_BLUR * cells)
    kernel = np.exp(-np.minimum((steps[:, None] - steps) ** 2 / 2, 30))
    return (kernel / kernel.sum(axis=0)).astype(np.float32)


class Recalibration:
    """Of one or two maps for each of some trials. The coefficients are near standard normal."""

    def __init__(self, data: Scanpaths, sources: Sequence[Densities], cells: int) -> None:
        self._columns = list(dict.fromkeys(name for each in sources for name in each.columns))
        self._further = sources[0].further
        levels = data.trials[self._columns].drop_duplicates().to_dict("records")
        self._keys = [tuple(each.values()) for each in levels]
        own, *second = (
            np.array([resampled(maps.at(each), cells) * cells**2 for each in levels], np.float32) for maps in sources
        )
        blurred = _blurring(cells) @ own @ _blurring(cells).T
        logs = [np.log(own), np.log1p(own), 2 * np.log(own / blurred), 2 * (np.log1p(own) - np.log1p(blurred))]
        self._terms = np.array([*logs, *map(np.log, second)])

    def __len__(self) -> int:
        return len(self._terms)

    def stack(self, coefficients: Floats) -> Singles:
        """In the order in which `densities` stacks the trials' maps. Coefficients that are left out are zero."""
        weights = np.pad(coefficients, (0, len(self) - len(coefficients))) + np.eye(len(self))[0]
        logs = np.tensordot(weights.astype(np.float32), self._terms, 1)
        maps = np.exp(np.maximum(logs - logs.max(axis=(1, 2), keepdims=True), -25, out=logs), out=logs)
        return np.divide(maps, maps.sum(axis=(1, 2), keepdims=True), out=maps)

    def densities(self, coefficients: Floats) -> Densities:
        return ReadyDensities.from_stored(self._columns, self._keys, self.stack(coefficients)).with_maps(
            **self._further
        )
