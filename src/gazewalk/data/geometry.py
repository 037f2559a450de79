"""From a table's own coordinates and units to degrees and seconds."""

from dataclasses import dataclass, replace

import numpy as np

from gazewalk.arrays import Bools, Floats, Ints
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.errors import InputError

PER_SECOND = {"ms": 1e3, "s": 1.0, "us": 1e6, "ns": 1e9}
_ROUNDING_DEG = 1e-9
_OUT_OF_SIGHT_DEG = 90


@dataclass(frozen=True)
class Extents:
    """Images as they were shown: widths above heights, with a column for each row of a table or one for all."""

    deg: Floats
    px: Floats | None
    screen_px: tuple[float, float] | None

    def take(self, rows: Bools | Ints | slice) -> Extents:
        if self.deg.shape[1] == 1:
            return self
        return replace(self, deg=self.deg[:, rows], px=None if self.px is None else self.px[:, rows])


def shown_size(pixels: Floats, image: ImageSettings) -> Floats:
    if image.scale == "fit":
        return pixels * (np.array(image.screen_size_px)[:, None] / pixels).min(axis=0)
    return pixels * image.scale


def in_degrees(shown_px: Floats, image: ImageSettings) -> Floats:
    if image.size_deg:
        return np.array(image.size_deg)[:, None]
    if image.pixels_per_degree:
        return shown_px / image.pixels_per_degree
    assert image.distance_cm
    centimetres = shown_px / np.array(image.screen_size_px)[:, None] * np.array(image.screen_size_cm)[:, None]
    return 2 * np.degrees(np.arctan(centimetres / 2 / image.distance_cm))


def on_image(x: Floats, y: Floats, width: Floats | float, height: Floats | float) -> Bools:
    """The far edges belong to the image."""
    return (x >= 0) & (x <= width) & (y >= 0) & (y <= height)


def _screen(extents: Extents, key: str) -> Floats:
    if extents.screen_px is None or extents.px is None:
        raise InputError(f"{key} needs screen_size_px and the image's size in pixels. Add them under [image].")
    return np.array(extents.screen_px)[:, None]


def _offset(table: TableSettings, extents: Extents) -> Floats:
    """In pixels where positions are in fractions of the screen, and otherwise in the positions' unit."""
    if table.offset != "centered":
        return np.array(table.offset)[:, None]
    if table.origin == "center" or table.position_unit == "image-fraction":
        return np.zeros((2, 1))
    if table.position_unit == "deg":
        raise InputError('offset = "centered" is for positions in pixels. Give the offset in degrees, as [x, y].')
    return (_screen(extents, 'offset = "centered"') - np.asarray(extents.px)) / 2


def to_degrees(positions: Floats, table: TableSettings, extents: Extents) -> Floats:
    """x above y, in degrees from the image's top-left corner with y down."""
    size = extents.deg
    with np.errstate(over="ignore"):
        if table.position_unit == "screen-fraction":
            positions = positions * _screen(extents, 'position_unit = "screen-fraction"')
        positions = positions - _offset(table, extents)
        if table.position_unit != "deg":
            positions /= 1 if table.position_unit == "image-fraction" else np.asarray(extents.px)
            positions *= size
    if table.y_points_up:
        positions[1] *= -1
    positions += size * np.array({"top-left": [[0], [0]], "bottom-left": [[0], [1]], "center": 0.5}[table.origin])
    # Rounding must not push a position on an edge off the image.
    for edge in (0.0, size):
        np.copyto(positions, edge, where=abs(positions - edge) < _ROUNDING_DEG)
    return positions


def is_placeholder(positions: Floats, degrees: Floats, extents: Extents) -> Bools:
    """Trackers write one whole number for both x and y when they lose the eye: 0, or one like −1 or 9999."""
    x, y = positions
    return (x == y) & ((x == 0) | ((x == np.round(x)) & ~on_image(*degrees, *extents.deg)))


def is_out_of_sight(degrees: Floats, extents: Extents) -> Bools:
    """So far from the image that no eye that faces it can point there."""
    return np.asarray(((degrees < -_OUT_OF_SIGHT_DEG) | (degrees > extents.deg + _OUT_OF_SIGHT_DEG)).any(axis=0))


def has_shape_of(aspect: float, width_deg: float, height_deg: float) -> bool:
    """Within 10%, since an image's aspect in degrees differs a little from its aspect in pixels."""
    return bool(abs(np.log(aspect * height_deg / width_deg)) <= 0.1)
