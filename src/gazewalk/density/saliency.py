"""Maps from the image alone."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Ints, Singles, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.stimulus_folder import Pictures
from gazewalk.density.base import Densities, Key, describe
from gazewalk.density.grid import DEFAULT_CELLS, checked_cells
from gazewalk.density.raw_maps import Method, Saliency
from gazewalk.density.saliency_calibration import CELLS, Calibration, RawMap, calibrated, most_likely
from gazewalk.errors import InputError

FOLDS = 5
_FEWEST_FIXATIONS = 50  # fewer cannot pin down four parameters
_FEWEST_TUNING_IMAGES = 4
Folder = str | PathLike[str]


def image_saliency(
    picture: str | PathLike[str],
    calibration: Calibration | None = None,
    *,
    grid: int = DEFAULT_CELLS,
    method: Method | None = None,
    backbone: Folder | None = None,
) -> Singles:
    """Predict where people look in a picture, from the picture alone.

    Parameters
    ----------
    picture : path
    calibration : Calibration, optional
        From `calibrate_saliency`. The default is the shipped one.
    grid : int
        The number of cells on a side.
    method : {"graph", "learned"}, optional
        The default is the one that `calibration` is for, and otherwise "graph". "learned" needs the extra `learned`.
    backbone : path, optional
        A folder with the learned saliency's backbone, in place of Hugging Face.

    Returns
    -------
    numpy.ndarray
        The probability of a fixation in each cell, indexed [y, x].
    """
    saliency = Saliency.of(method, backbone, calibration)
    return calibrated(saliency.raw_map(Path(picture)), calibration or saliency.shipped, checked_cells(grid))


def _fixated(data: Scanpaths, pictures: Pictures, saliency: Saliency) -> dict[str, tuple[RawMap, Floats]]:
    """Each image's raw map, and its number of fixations in each cell without each trial's first."""
    found, images = {}, data.groups(["image"])
    raws = saliency.raw_maps([pictures.path(image) for (image,) in images])
    for ((image,), trials), raw in zip(images.items(), raws, strict=True):
        viewed = data.take(trials)
        pictures.require_shape(image, raw.aspect, viewed.size[0])
        rows, columns = viewed.cells(CELLS)
        used = viewed.on_image & (viewed.position_in_trial > 0)
        found[image] = raw, np.bincount(rows * CELLS + columns, used, CELLS**2).astype(float).reshape(CELLS, CELLS)
    return found


def _fitted(fixated: Sequence[tuple[RawMap, Floats]], saliency: Saliency, which: str) -> Calibration:
    if (count := int(sum(counts.sum() for _, counts in fixated))) < _FEWEST_FIXATIONS:
        raise InputError(
            f"Calibrating the image saliency takes at least {_FEWEST_FIXATIONS} training fixations, but {which} have "
            f"{count}. Add trials on more images, or use the shipped calibration (calibrate = false in a study file)."
        )
    if saliency.fine_tune and len(fixated) < _FEWEST_TUNING_IMAGES:
        raise InputError(
            f"Fine-tuning takes at least {_FEWEST_TUNING_IMAGES} training images, but {which} have {len(fixated)}. "
            "Add images, or remove fine_tune."
        )
    raws, counts = zip(*fixated, strict=True)
    return most_likely(raws, counts, type(saliency.shipped))


def calibrate_saliency(
    training: Scanpaths,
    folder: Folder,
    *,
    method: Method = "graph",
    fine_tune: bool = False,
    backbone: Folder | None = None,
) -> Calibration:
    """Find the blur, exponent and centre bias that best predict some fixations, for use on other pictures.

    Parameters
    ----------
    training : Scanpaths
    folder : path
        The pictures, named after the images.
    method, fine_tune, backbone
        As for `image_densities`.

    Returns
    -------
    Calibration
    """
    saliency = Saliency.of(method, backbone, fine_tune=fine_tune)
    return _fitted(list(_fixated(training.recorded, Pictures(folder), saliency).values()), saliency, "these trials")


def image_densities(
    folder: Folder,
    *,
    training: Scanpaths | None = None,
    calibration: Calibration | None = None,
    by: Sequence[str] = (),
    grid: int = DEFAULT_CELLS,
    stretched: bool = False,
    method: Method | None = None,
    fine_tune: bool = False,
    backbone: Folder | None = None,
) -> ImageDensities:
    """Make a saliency map for each picture in a folder.

    Parameters
    ----------
    folder : path
        The pictures, named after the images.
    training : Scanpaths, optional
        Each image's map is calibrated on these fixations, but only on those on other images.
    calibration : Calibration, optional
        In place of `training`. Without either, the maps take the shipped calibration.
    by : list of str
        Columns whose levels are calibrated apart.
    grid : int
        The number of cells on a side.
    stretched : bool
        Whether the pictures were stretched on the screen, and so may have any shape.
    method : {"graph", "learned"}, optional
        The default is the one that `calibration` is for, and otherwise "graph". "learned" needs the extra `learned`.
    fine_tune : bool
        Whether the learned saliency also learns from `training` what kinds of thing draw the eyes.
    backbone : path, optional
        A folder with the learned saliency's backbone, in place of Hugging Face.

    Returns
    -------
    Densities
    """
    by, pictures = [by] if isinstance(by, str) else list(by), Pictures(folder, stretched)
    saliency = Saliency.of(method, backbone, calibration, fine_tune)
    if training is None:
        if by:
            raise InputError("by gives each level its own calibration, which needs training trials. Remove by.")
        if fine_tune:
            raise InputError("fine_tune needs training trials. Give some, or remove it.")
        return ImageDensities(pictures, saliency, by, {}, {(): calibration or saliency.shipped}, grid)
    if calibration is not None:
        raise InputError("training and calibration each say how to calibrate the image saliency. Remove one.")
    training.require_columns(by, "The density's by")
    if "image" in by:
        raise InputError("The density's by names 'image', but each map is calibrated on other images. Remove it.")
    return cross_calibrated(pictures, saliency, training, by, grid)


def cross_calibrated(
    pictures: Pictures, saliency: Saliency, training: Scanpaths, by: Sequence[str], cells: int
) -> ImageDensities:
    of_image: dict[Key, Calibration] = {}
    of_level = {}
    for level, trials in training.groups(by).items():
        fixated = _fixated(training.recorded.take(trials), pictures, saliency)
        where = f" for {describe(by, level)}" if by else ""
        of_level[level] = _fitted(list(fixated.values()), saliency, f"the trials{where}")
        shuffled = sorted(fixated, key=fingerprint)
        for fold in range(min(FOLDS, len(shuffled))):
            left_out = set(shuffled[fold::FOLDS])
            others = [each for image, each in fixated.items() if image not in left_out]
            fit = _fitted(others, saliency, f"the images that calibrate the map of '{shuffled[fold]}'{where}")
            of_image |= {(image, *level): fit for image in shuffled[fold::FOLDS]}
    return ImageDensities(pictures, saliency, by, of_image, of_level, cells)


class ImageDensities(Densities):
    """`of_image` calibrates the training images, and `of_level` all others."""

    def __init__(
        self,
        pictures: Pictures,
        saliency: Saliency,
        by: Sequence[str],
        of_image: Mapping[Key, Calibration],
        of_level: Mapping[Key, Calibration],
        cells: int,
    ) -> None:
        super().__init__(["image", *by], cells)
        self._pictures, self._saliency, self._of_image, self._of_level = pictures, saliency, of_image, of_level
        self._aspects: dict[str, float] = {}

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
        return calibrated(self._saliency.raw_map(self._pictures.path(key[0])), self._calibration(key), self.cells)

    def _keys(self, data: Scanpaths) -> tuple[list[Key], Ints]:
        """Also refuses a picture of the wrong shape."""
        keys, index = super()._keys(data)
        new = list(dict.fromkeys(key[0] for key in keys if key[0] not in self._aspects))
        raws = self._saliency.raw_maps(list(map(self._pictures.path, new)))
        self._aspects |= {image: raw.aspect for image, raw in zip(new, raws, strict=True)}
        for key, trial in zip(keys, np.unique(index, return_index=True)[1], strict=True):
            self._pictures.require_shape(key[0], self._aspects[key[0]], data.size[trial])
        return keys, index
