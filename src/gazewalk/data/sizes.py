"""How large each image was on the screen."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats
from gazewalk.data import columns
from gazewalk.data.geometry import Extents, in_degrees, shown_size
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, bare_name, picture_size
from gazewalk.data.rows import read_rows
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.errors import InputError

_ASPECT_TOLERANCE = 0.05
_WIDEST_IMAGE_DEG = 360


def _listed(image: ImageSettings, folder: Path) -> dict[str, tuple[float, float]]:
    if not isinstance(image.sizes_px, str):
        return {bare_name(name): size for name, size in (image.sizes_px or {}).items()}
    plain = TableSettings(position_unit="px", duration_unit="ms")
    rows = read_rows(image.sizes_px, plain, columns.SIZES, folder)
    sizes: dict[str, tuple[float, float]] = {}
    for row, name, width, height in rows.table[["image", "width", "height"]].itertuples():
        if not (width > 0 and height > 0) or sizes.setdefault(bare_name(name), (width, height)) != (width, height):
            raise InputError(f"{rows.place(row)}: give image '{name}' one positive width and height, in pixels.")
    return sizes


def _same_shape(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return bool(abs(np.log(one[0] / one[1] * other[1] / other[0])) <= _ASPECT_TOLERANCE)


def _pixels(names: Sequence[str], image: ImageSettings, folder: Path, check_shapes: bool) -> Floats:
    """An image's own entry holds, else size_px, else its picture's size."""
    listed = _listed(image, folder)
    wants_pictures = image.folder is not None and (check_shapes or not image.size_px)
    pictures = FileIndex(folder / str(image.folder), PICTURE_SUFFIXES) if wants_pictures else None
    sizes = []
    for name in names:
        declared = listed.get(bare_name(name), image.size_px)
        path = pictures.find(name) if pictures else None
        own = picture_size(path) if path else None
        if declared and own and check_shapes and not _same_shape(declared, own):
            raise InputError(
                f"{path} is {own[0]} × {own[1]} px, which is another shape than the declared {declared[0]:g} × "
                f"{declared[1]:g} px. Remove size_px to take each picture's own size or, if the pictures were "
                "stretched on the screen, set stretched = true under [image]."
            )
        if not (size := declared or own):
            raise InputError(f"Image '{name}' has no size. Add it to sizes_px, or its picture to the image folder.")
        sizes.append(size)
    return np.array(sizes, np.float64).T


def image_extents(images: pd.Series, table: TableSettings, image: ImageSettings, folder: Path, source: str) -> Extents:
    """The extents of the image in each row."""
    codes, names = pd.factorize(images)
    in_pixels = table.position_unit in ("px", "screen-fraction")
    if image.size_deg and not image.size_px:
        if in_pixels:
            raise InputError(
                f"{source}: positions are in pixels, so size_px is needed: the image's [width, height] in pixels."
            )
        pixels, degrees = None, np.array(image.size_deg)[:, None]
    else:
        pixels = shown_size(
            _pixels(list(names), image, folder, in_pixels and table.check_geometry and not image.stretched), image
        )
        pixels = pixels[:, :1] if (pixels == pixels[:, :1]).all() else pixels[:, codes]
        degrees = in_degrees(pixels, image)
    if degrees.max() > _WIDEST_IMAGE_DEG:
        width, height = degrees.max(axis=1)
        raise InputError(
            f"{source}: the image would be {width:.0f}° × {height:.0f}°. If those are pixels, give them as size_px."
        )
    return Extents(degrees, pixels, image.screen_size_px)
