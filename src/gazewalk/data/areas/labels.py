"""Areas that are already labelled: pixel by pixel in a picture, or fixation by fixation by the tracker."""

import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Ints
from gazewalk.data.areas.base import Areas
from gazewalk.data.geometry import has_shape_of
from gazewalk.data.pictures import FileIndex, open_picture
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.values import label, natural_order
from gazewalk.errors import InputError, choices, listing

_LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".pgm")


def _labels_in(path: Path) -> tuple[Ints, str]:
    """Each pixel's number, which is 0 outside every area, and the format of a number as a name."""
    if (picture := open_picture(path)).mode in ("1", "L", "P") or picture.mode.startswith("I"):
        return np.asarray(picture).astype(np.int64), "{}"
    channels = np.asarray(picture.convert("RGBA")).astype(np.int64)
    return channels[..., :3] @ np.array([1 << 16, 1 << 8, 1]) * (channels[..., 3] > 0), "#{:06x}"


class _PictureAreas(Areas):
    def __init__(self, folder: Path, names: Mapping[Any, str], stretched: bool) -> None:
        self._files, self._stretched = FileIndex(folder, _LOSSLESS), stretched
        self._names = {label(value).casefold(): name for value, name in names.items()}

    def on(self, image: str, data: Scanpaths) -> Iterator[tuple[str, Bools]]:
        if not (path := self._files.find(image)):
            raise InputError(f"{self._files.folder} has no label picture for image '{image}'. Add {image}.png.")
        (values, style), (width, height) = _labels_in(path), data.size[0]
        if not self._stretched and not has_shape_of(values.shape[1] / values.shape[0], width, height):
            raise InputError(f"{path} has another shape than its image of {width:.4g}° × {height:.4g}°.")
        found = {style.format(value): value for value in pd.unique(values.ravel()).tolist() if value}
        if self._names and (unknown := found.keys() - self._names.keys()):
            raise InputError(
                f"{path} has the labels {listing(sorted(unknown), most=4)}, which names lacks. Name them or, if they "
                "come from smoothed edges, draw the areas without smoothing."
            )
        fixated = values[data.cells(values.shape[0])[0], data.cells(values.shape[1])[1]] * data.on_image
        areas: dict[str, list[int]] = {}
        for text in sorted(found, key=natural_order):
            areas.setdefault(self._names.get(text, text), []).append(found[text])
        yield from ((name, np.isin(fixated, own)) for name, own in areas.items())


class _ColumnAreas(Areas):
    def __init__(self, column: str) -> None:
        self._column = column

    def on(self, image: str, data: Scanpaths) -> Iterator[tuple[str, Bools]]:
        if self._column not in data.fixations and self._column not in data.trials:
            raise InputError(
                f"These scanpaths have no column '{self._column}', as simulated ones never do. "
                f"{choices(self._column, data.fixations.columns)}"
            )
        codes, cells = pd.factorize(data.table[self._column].astype(str))
        lists = [{each.strip() for each in re.split("[,;]", cell.strip("[]"))} - {""} for cell in cells]
        for name in sorted(set[str]().union(*lists), key=natural_order):
            yield name, np.array([name in each for each in lists])[codes]


def label_areas(
    folder: str | PathLike[str], names: Mapping[Any, str] | None = None, *, stretched: bool = False
) -> Areas:
    """Take areas of interest from a label picture for each image.

    Parameters
    ----------
    folder : path
        With `<image>.png`. Each grey level, palette index or colour is an area, except 0, black and transparent.
    names : dict, optional
        From a label, such as 1 or "#ff0000", to its area's name.
    stretched : bool
        Whether the pictures were stretched on the screen, and so may have any shape.

    Returns
    -------
    Areas
    """
    return _PictureAreas(Path(folder), names or {}, stretched)


def column_areas(column: str) -> Areas:
    """Take areas of interest from a column that the tracker wrote.

    Parameters
    ----------
    column : str
        It names each fixation's area, or several as in "[1, 2]" or "eyes; face". It is empty outside all areas.
        An image is taken to have the areas that anyone fixated on it.

    Returns
    -------
    Areas
    """
    return _ColumnAreas(column)
