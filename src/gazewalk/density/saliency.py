"""Maps from the image alone."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Ints, Singles, fingerprint
from gazewalk.data.pictures import open_picture
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.stimulus_folder import Pictures, colours_of
from gazewalk.density.base import Densities, Key, describe
from gazewalk.density.gbvs import graph_saliency
from gazewalk.density.grid import DEFAULT_CELLS, checked_cells
from gazewalk.density.saliency_calibration import (
    CELLS,
    DEFAULT_CALIBRATION,
    Calibration,
    RawMap,
    calibrated,
    most_likely,
)
from gazewalk.errors import InputError

FOLDS = 5
_FEWEST_FIXATIONS = 50  # fewer cannot pin down four parameters


@lru_cache(maxsize=4096)  # 64 MB; a study's folds and levels share the slow step
def _raw_map_of(path: Path, _version: tuple[int, int]) -> RawMap:
    picture = open_picture(path)
    return RawMap.from_nodes(graph_saliency(colours_of(picture)), picture.width / picture.height)


def _raw_map(path: Path) -> RawMap:
    if not path.is_file():
        raise InputError(f"There is no picture {path}. Check its name and folder.")
    return _raw_map_of(path.resolve(), (path.stat().st_mtime_ns, path.stat().st_size))


def image_saliency(
    picture: str | PathLike[str], calibration: Calibration = DEFAULT_CALIBRATION, *, grid: int = DEFAULT_CELLS
) -> Singles:
    """The probability of a fixation in each cell of a picture file, indexed [y, x]."""
    return calibrated(_raw_map(Path(picture)), calibration, checked_cells(grid))


def _fixated(data: Scanpaths, pictures: Pictures) -> dict[str, tuple[RawMap, Floats]]:
    """Each image's raw map, and its number of fixations in each cell without each trial's first."""
    found = {}
    for (image,), trials in data.groups(["image"]).items():
        raw, viewed = _raw_map(pictures.path(image)), data.take(trials)
        pictures.require_shape(image, raw.aspect, viewed.size[0])
        rows, columns = viewed.cells(CELLS)
        used = viewed.on_image & (viewed.position_in_trial > 0)
        found[image] = raw, np.bincount(rows * CELLS + columns, used, CELLS**2).astype(float).reshape(CELLS, CELLS)
    return found


def _fitted(fixated: Sequence[tuple[RawMap, Floats]], which: str) -> Calibration:
    if (count := int(sum(counts.sum() for _, counts in fixated))) < _FEWEST_FIXATIONS:
        raise InputError(
            f"Calibrating the image saliency takes at least {_FEWEST_FIXATIONS} training fixations, but {which} have "
            f"{count}. Add trials on more images, or use the shipped calibration (calibrate = false in a study file)."
        )
    return most_likely(*zip(*fixated, strict=True))


def calibrate_saliency(training: Scanpaths, folder: str | PathLike[str]) -> Calibration:
    """The blur, exponent and centre bias that best predict these fixations, for use on other pictures."""
    return _fitted(list(_fixated(training.recorded, Pictures(folder)).values()), "these trials")


def image_densities(
    folder: str | PathLike[str],
    *,
    training: Scanpaths | None = None,
    calibration: Calibration | None = None,
    by: Sequence[str] = (),
    grid: int = DEFAULT_CELLS,
    stretched: bool = False,
) -> "ImageDensities":
    """A graph-based saliency map for each picture in `folder`.

    With `training`, an image's map is calibrated on training fixations on other images only, apart for each level of
    the columns in `by`. Without, it takes the given `calibration` or the shipped one. Pictures that were `stretched`
    on the screen may have any shape.
    """
    by, pictures = [by] if isinstance(by, str) else list(by), Pictures(folder, stretched)
    if training is None:
        if by:
            raise InputError("by gives each level its own calibration, which needs training trials. Remove by.")
        return ImageDensities(pictures, by, {}, {(): calibration or DEFAULT_CALIBRATION}, grid)
    if calibration is not None:
        raise InputError("training and calibration each say how to calibrate the image saliency. Remove one.")
    training.require_columns(by, "The density's by")
    if "image" in by:
        raise InputError("The density's by names 'image', but each map is calibrated on other images. Remove it.")

    of_image: dict[Key, Calibration] = {}
    of_level = {}
    for level, trials in training.groups(by).items():
        fixated = _fixated(training.recorded.take(trials), pictures)
        where = f" for {describe(by, level)}" if by else ""
        of_level[level] = _fitted(list(fixated.values()), f"the trials{where}")
        shuffled = sorted(fixated, key=fingerprint)
        for fold in range(min(FOLDS, len(shuffled))):
            left_out = set(shuffled[fold::FOLDS])
            others = [each for image, each in fixated.items() if image not in left_out]
            fit = _fitted(others, f"the images that calibrate the map of '{shuffled[fold]}'{where}")
            of_image |= {(image, *level): fit for image in shuffled[fold::FOLDS]}
    return ImageDensities(pictures, by, of_image, of_level, grid)


class ImageDensities(Densities):
    """`of_image` calibrates the training images, and `of_level` all others."""

    def __init__(
        self,
        pictures: Pictures,
        by: Sequence[str],
        of_image: Mapping[Key, Calibration],
        of_level: Mapping[Key, Calibration],
        cells: int,
    ) -> None:
        super().__init__(["image", *by], cells)
        self._pictures, self._of_image, self._of_level = pictures, of_image, of_level
        self._aspects: dict[Key, float] = {}

    def _calibration(self, key: Key) -> Calibration:
        if key[1:] not in self._of_level:
            raise InputError(
                f"No training trial has {describe(self.columns[1:], key[1:])}, so its maps cannot be calibrated. "
                "Remove the density's by, or split the trials another way."
            )
        return self._of_image.get(key, self._of_level[key[1:]])

    def calibrations(self, data: Scanpaths) -> pd.DataFrame:
        """The calibration of each of these trials' maps."""
        keys = self._keys(data)[0]
        return pd.DataFrame(dict(zip(self.columns, key, strict=True)) | asdict(self._calibration(key)) for key in keys)

    def _make(self, key: Key) -> Singles:
        return calibrated(_raw_map(self._pictures.path(key[0])), self._calibration(key), self.cells)

    def _keys(self, data: Scanpaths) -> tuple[list[Key], Ints]:
        """Also refuses a picture of the wrong shape."""
        keys, index = super()._keys(data)
        for key, trial in zip(keys, np.unique(index, return_index=True)[1], strict=True):
            if key not in self._aspects:
                self._aspects[key] = _raw_map(self._pictures.path(key[0])).aspect
            self._pictures.require_shape(key[0], self._aspects[key], data.size[trial])
        return keys, index
