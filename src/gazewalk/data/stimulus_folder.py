"""The pictures that a set of trials showed, as numbers."""

from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from gazewalk.arrays import Floats, Singles
from gazewalk.data.geometry import has_shape_of
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, as_seen, open_picture
from gazewalk.errors import InputError


def stored_levels(picture: Image.Image) -> tuple[np.ndarray, int]:
    """A picture's whole numbers as [y, x, channel], with one channel if it is grey, and the number that is white."""
    if picture.mode.startswith("I"):  # converting 16 bits to RGB would clip them at 255
        return np.clip(np.asarray(picture), 0, 65535)[..., None], 65535
    is_plain = picture.mode in ("L", "RGB") and not picture.has_transparency_data
    return np.atleast_3d(np.asarray(picture if is_plain else as_seen(picture))), 255


def colours_of(picture: Image.Image, longest: int = 1000) -> Singles:
    """[y, x, RGB] from 0 to 1, with at most `longest` pixels a side: enough for a figure or for saliency."""
    (levels, white), scale = stored_levels(picture), min(longest / max(picture.size), 1)
    width, height = (max(round(side * scale), 1) for side in picture.size)
    planes = [
        np.asarray(Image.fromarray(plane.astype(np.float32)).resize((width, height), Image.Resampling.BOX)) / white
        for plane in np.moveaxis(levels, -1, 0)
    ]
    return np.broadcast_to(np.clip(np.dstack(planes), 0, 1), (height, width, 3))


class Pictures:
    """A folder of stimuli, by image name."""

    def __init__(self, folder: str | PathLike[str], stretched: bool = False) -> None:
        self._index, self._stretched = FileIndex(Path(folder), PICTURE_SUFFIXES), stretched

    def path(self, image: str) -> Path:
        if path := self._index.find(image):
            return path
        raise InputError(f"{self._index.folder} has no picture for image '{image}'. Add it, as a PNG or JPEG file.")

    def require_shape(self, image: str, aspect: float, size: Floats) -> None:
        """Refuse a picture whose width over height is not that of the image in degrees."""
        if not self._stretched and not has_shape_of(aspect, *size):
            raise InputError(
                f"{self.path(image)} is {aspect:.2f} times as wide as high, but its image is {size[0]:.4g}° × "
                f"{size[1]:.4g}°. Correct the image's size, or set stretched = true under [image]."
            )

    def open(self, image: str, size: Floats) -> Image.Image:
        picture = open_picture(self.path(image))
        self.require_shape(image, picture.width / picture.height, size)
        return picture.resize((picture.width, round(picture.width * size[1] / size[0]))) if self._stretched else picture
