"""Where people look whatever the image."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from gazewalk.arrays import Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities, Key
from gazewalk.density.estimated import EstimatedDensities, estimate_densities
from gazewalk.errors import InputError


class CenterBias(Densities):
    def __init__(self, estimate: Densities) -> None:
        super().__init__(["image"], estimate.cells)
        self._estimate = estimate

    def _make(self, key: Key) -> Singles:
        return self._estimate.map(image="all", subject=key[0])

    def stored(self, data: Scanpaths) -> dict[str, Any]:
        estimate = self._estimate.stored(data)
        del estimate["kind"]
        return {"kind": "center_bias", **estimate}

    @classmethod
    def from_stored(cls, **estimate: Any) -> Self:
        return cls(EstimatedDensities.from_stored(**estimate))


def center_bias(training: Scanpaths, cells: int) -> Densities:
    """For each image, the density of the training fixations on all others, in fractions of width and height."""
    data = training.recorded
    if data.trials["image"].nunique() < 2:
        raise InputError("center_bias is learnt from the other images, so it needs training trials on at least two.")
    width, height = data.size[data.trial_of].T
    # With images in the observers' place, the estimate leaves out an image as it would an observer.
    as_one_image = replace(
        data,
        trials=data.trials.assign(subject=data.trials["image"], image="all"),
        size=np.ones_like(data.size),
        fixations=data.fixations.assign(x=data.column("x") / width, y=data.column("y") / height),
    )
    return CenterBias(estimate_densities(as_one_image, grid=cells))
