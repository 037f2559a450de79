"""Maps that the user supplies, as arrays or files."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazewalk.arrays import Floats, Singles
from gazewalk.data import limits
from gazewalk.data.geometry import has_shape_of
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, open_picture
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.values import label
from gazewalk.density.base import Densities, Key, ReadyDensities
from gazewalk.density.grid import DEFAULT_CELLS, checked_cells, prepared
from gazewalk.errors import InputError

_TURNS: dict[str, Callable[[Singles], Singles]] = {
    "upside down, as when y points up in one and down in the other": np.flipud,
    "transposed, as when x and y are swapped in one": np.transpose,
}
_FEWEST_MAPS, _CLEARLY_BITS, _CLEARLY_ERRORS = 10, 0.2, 5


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
    folder: str | PathLike[str],
    *,
    by: Sequence[str] = (),
    log: bool = False,
    grid: int = DEFAULT_CELLS,
    stretched: bool = False,
) -> Densities:
    """Maps from `<folder>/<image>.npy` or a grey picture, with a subfolder for each level of the columns in `by`.

    Maps of pictures that were `stretched` on the screen may have any shape.
    """
    return FileDensities(Path(folder), by, log, grid, stretched)


def _read_map(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        try:
            values = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        except ValueError, EOFError:
            raise InputError(f"{path} is not a whole NumPy array of numbers. Save it again with numpy.save.") from None
        limits.check_pixels(values.size, path)
        return values
    picture = open_picture(path)
    if picture.mode in ("1", "L", "I", "F") or picture.mode.startswith("I;"):
        return np.asarray(picture)
    channels = np.asarray(picture.convert("RGBA"))
    if np.ptp(channels[..., :3], axis=-1).max() > 2 or channels[..., 3].min() < 255:
        raise InputError(
            f"{path} has colour or transparency, whose meaning is unknown. Save the map in grey levels or as .npy."
        )
    return channels[..., 1]


def _require_shape(path: Path, shape: tuple[int, ...], size: Floats) -> None:
    """A square map is taken to be on a grid like the model's."""
    (rows, columns), (width, height) = shape, size
    if rows != columns and not has_shape_of(columns / rows, width, height):
        raise InputError(
            f"{path} has {rows} rows and {columns} columns, but its image is {width:.4g}° wide and "
            f"{height:.4g}° high. A map is indexed [y, x] and covers just the image: transpose or crop it."
        )


def map_in_file(path: Path, size: Floats) -> Singles:
    """For an image of this width and height."""
    values = _read_map(path)
    ready = prepared(values, DEFAULT_CELLS, False, str(path))
    _require_shape(path, np.squeeze(values).shape, size)
    return ready


class FileDensities(Densities):
    def __init__(self, folder: Path, by: Sequence[str], log: bool, cells: int, stretched: bool) -> None:
        super().__init__(["image", *by], cells)
        self._log, self._stretched = log, stretched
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

    def check(self, data: Scanpaths) -> None:
        """Also refuses maps that the fixations of many images fit clearly better when they are turned."""
        keys, index = self._keys(data)
        rows, columns = data.cells(self.cells)
        scored = pd.Series(index[data.trial_of]).where(data.position_scored)
        gains = []
        for k, own in scored.groupby(scored).indices.items():
            bits = np.log2(self._cached(keys[int(k)]))
            gains.append([(turn(bits) - bits)[rows[own], columns[own]].mean() for turn in _TURNS.values()])
        if len(gains) < _FEWEST_MAPS:
            return
        mean, error = np.mean(gains, axis=0), np.std(gains, axis=0, ddof=1) / np.sqrt(len(gains))
        if mean[best := mean.argmax()] > max(_CLEARLY_BITS, _CLEARLY_ERRORS * error[best]):
            raise InputError(
                f"The fixations fit the maps in {self._folders[()].folder} better, by {mean[best]:.2f} bit each, with "
                f"the maps {list(_TURNS)[best]}. Correct origin or columns, or index the maps [y, x] with y down."
            )

    def _keys(self, data: Scanpaths) -> tuple[list[Key], np.ndarray]:
        """Also refuses a map of the wrong shape."""
        keys, index = super()._keys(data)
        for key, size in zip(keys, data.size[np.unique(index, return_index=True)[1]], strict=True):
            if key not in self._shapes:
                self._cached(key)
            if not self._stretched:
                _require_shape(self._path(key), self._shapes[key], size)
        return keys, index
