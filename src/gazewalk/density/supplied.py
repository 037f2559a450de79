"""Maps that the user supplies, as arrays or files."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gazewalk.arrays import Singles
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, open_picture
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.values import label
from gazewalk.density.base import Densities, Key, ReadyDensities
from gazewalk.density.grid import DEFAULT_CELLS, checked_cells, prepared
from gazewalk.errors import InputError

_ASPECT_TOLERANCE = 0.1  # an image's aspect in degrees differs a little from its aspect in pixels


def densities_from_arrays(
    maps: Mapping[Any, ArrayLike], *, by: Sequence[str] = (), log: bool = False, grid: int = DEFAULT_CELLS
) -> Densities:
    """Maps indexed [y, x], keyed by image, or by (image, level, ...) for the columns in `by`."""
    ready = {
        tuple(map(label, key if by else [key])): prepared(values, checked_cells(grid), log, f"The map for {key!r}")
        for key, values in maps.items()
    }
    return ReadyDensities(["image", *by], ready, grid)


def read_densities(
    folder: str | PathLike[str], *, by: Sequence[str] = (), log: bool = False, grid: int = DEFAULT_CELLS
) -> Densities:
    """Maps from `<folder>/<image>.npy` or a grey picture, with a subfolder for each level of the columns in `by`."""
    return FileDensities(Path(folder), by, log, grid)


def _read_map(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        try:
            return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        except (ValueError, EOFError):
            raise InputError(f"{path} is not a whole NumPy array of numbers. Save it again with numpy.save.") from None
    picture = open_picture(path)
    if picture.mode in ("1", "L", "I", "F") or picture.mode.startswith("I;"):
        return np.asarray(picture)
    channels = np.asarray(picture.convert("RGBA"))
    if np.ptp(channels[..., :3], axis=-1).max() > 2 or channels[..., 3].min() < 255:
        raise InputError(
            f"{path} has colour or transparency, whose meaning is unknown. Save the map in grey levels or as .npy."
        )
    return channels[..., 1]


class FileDensities(Densities):
    def __init__(self, folder: Path, by: Sequence[str], log: bool, cells: int) -> None:
        super().__init__(["image", *by], cells)
        self._log = log
        self._folders: dict[Key, FileIndex] = {(): FileIndex(folder, (".npy", *PICTURE_SUFFIXES))}
        self._shapes: dict[Key, tuple[int, ...]] = {}

    def _folder(self, levels: Key) -> FileIndex:
        if levels not in self._folders:
            parent = self._folder(levels[:-1]).folder
            if levels[-1] not in {path.name for path in parent.iterdir()}:
                raise InputError(f"{parent} has no folder '{levels[-1]}'. Each level of by needs a folder of maps.")
            self._folders[levels] = FileIndex(parent / levels[-1], (".npy", *PICTURE_SUFFIXES))
        return self._folders[levels]

    def _path(self, key: Key) -> Path:
        index = self._folder(key[1:])
        if path := index.find(key[0]):
            return path
        raise InputError(f"{index.folder} has no map for image '{key[0]}'. Add {key[0]}.npy or {key[0]}.png.")

    def _make(self, key: Key) -> Singles:
        path = self._path(key)
        values = _read_map(path)
        ready = prepared(values, self.cells, self._log, str(path))
        self._shapes[key] = np.squeeze(values).shape
        return ready

    def _keys(self, data: Scanpaths) -> tuple[list[Key], np.ndarray]:
        """Also refuses a map of the wrong shape. A square one is taken to be on a grid like the model's."""
        keys, index = super()._keys(data)
        for key, (width, height) in zip(keys, data.size[np.unique(index, return_index=True)[1]], strict=True):
            if key not in self._shapes:
                self._cached(key)
            rows, columns = self._shapes[key]
            if rows != columns and abs(np.log(columns / rows * height / width)) > _ASPECT_TOLERANCE:
                raise InputError(
                    f"{self._path(key)} has {rows} rows and {columns} columns, but its image is {width:.4g}° wide and "
                    f"{height:.4g}° high. A map is indexed [y, x] and covers just the image: transpose or crop it."
                )
        return keys, index
