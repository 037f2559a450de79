"""Maps on the model's grid."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import interpolate

from gazewalk.arrays import Floats, Singles
from gazewalk.errors import InputError

DEFAULT_CELLS = 128
FEWEST_CELLS, MOST_CELLS = 4, 1024
_FLOOR = 1e-4


def checked_cells(cells: int) -> int:
    if not isinstance(cells, int) or not FEWEST_CELLS <= cells <= MOST_CELLS:
        raise InputError(f"grid is {cells!r}, but should be a whole number from {FEWEST_CELLS} to {MOST_CELLS}.")
    return cells


@lru_cache(maxsize=16)
def _overlaps(old: int, new: int) -> Floats:
    """The share of each old cell that lies in each new one."""
    edges = np.linspace(0, old, new + 1)[:, None]
    return np.diff(np.clip(edges - np.arange(old), 0, 1), axis=0)


def resampled(maps: Floats | Singles, cells: int, across: int | None = None) -> Floats:
    """One map or a stack on another grid, by area, so that each region keeps its probability."""
    rows, columns = maps.shape[-2:]
    if (rows, columns) == (cells, across or cells):
        return maps.astype(np.float64)
    return _overlaps(rows, cells) @ maps @ _overlaps(columns, across or cells).T


def sampled(values: Singles, cells: int) -> Floats:
    """A map at the centres of a coarser grid's cells, per coarse cell. Unlike averaging, this keeps its peaks sharp."""
    ratio = len(values) / cells
    weights = _interpolation(len(values), cells)
    return np.maximum(weights @ values @ weights.T, values.min()) * ratio**2


@cache
def _interpolation(old: int, new: int) -> Floats:
    return interpolate.CubicSpline(np.arange(old) + 0.5, np.eye(old))((np.arange(new) + 0.5) * old / new)


def prepared(values: ArrayLike, cells: int, log: bool, source: str) -> Singles:
    """A supplied map, checked, resampled, floored and normalised."""
    array = np.squeeze(np.asarray(values))
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{source} holds {array.dtype} values in the shape {array.shape}. A map is numbers indexed [y, x]."
        )
    array = array.astype(np.float64)
    if (missing := np.isnan(array) | (array == np.inf)).any():
        row, column = np.argwhere(missing)[0]
        raise InputError(
            f"{source} has a missing or infinite value at row {row}, column {column}. Give every cell a number."
        )
    if log and array.min() >= 0 and np.isclose(array.sum(), 1, rtol=1e-3):
        raise InputError(f"{source} is positive and sums to 1, so it holds probabilities. Remove log = true.")
    if not log and array.min() < 0:
        raise InputError(
            f"{source} has negative values, down to {array.min():.4g}. If it is a log density, set log = true."
        )
    if array.max() == (-np.inf if log else 0):
        raise InputError(f"{source} gives every cell a probability of zero. Replace it.")
    on_grid = resampled(np.exp(array - array.max()) if log else array / array.max(), cells)
    floored = np.maximum(on_grid / on_grid.sum(), _FLOOR / cells**2)
    return (floored / floored.sum()).astype(np.float32)
