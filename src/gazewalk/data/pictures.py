"""Finding and opening the files that belong to an image."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import ExifTags, Image, ImageOps

from gazewalk.data import limits
from gazewalk.data.values import label, natural_order
from gazewalk.errors import InputError, listing

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm")
_TURNED_ON_ITS_SIDE = (5, 6, 7, 8)  # EXIF orientations


def bare_name(image: str) -> str:
    """An image's name without its folder and extension."""
    name = PureWindowsPath(image)  # which takes either slash
    return name.stem if name.suffix.lower() in PICTURE_SUFFIXES else name.name


class FileIndex:
    """A folder's files by image name, with or without an extension. A name from a table never becomes a path."""

    def __init__(self, folder: Path, suffixes: Collection[str]) -> None:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Create it, or correct its name.")
        self.folder = folder
        self._by_stem = defaultdict(list)
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in suffixes:
                self._by_stem[label(path.stem)].append(path)

    def find(self, image: str) -> Path | None:
        name = PureWindowsPath(image).name
        matches = self._by_stem.get(name) or self._by_stem.get(bare_name(image), [])
        matches = [path for path in matches if path.name == name] or matches
        if len(matches) > 1:
            raise InputError(
                f"{self.folder}: {listing(path.name for path in matches)} all match image '{image}'. Keep one."
            )
        return matches[0] if matches else None


def picture_files(places: Sequence[str | PathLike[str]]) -> dict[str, Path]:
    """These pictures, and those in these folders, by name."""
    files = []
    for path in map(Path, places):
        inside = [each for each in path.glob("*") if each.suffix.lower() in PICTURE_SUFFIXES]
        if not inside and not path.is_file():
            raise InputError(f"{path} is neither a picture nor a folder of pictures. Check its name.")
        files += sorted(inside, key=lambda each: natural_order(each.name)) or [path]
    if not files:
        raise InputError("There are no pictures. Name at least one, or a folder.")
    name, count = Counter(path.stem.casefold() for path in files).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} pictures are named '{name}', so their results would share files. Rename them.")
    return {path.stem: path for path in files}


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """A picture whose pixels are counted, but not yet read."""
    try:
        # Given a name, Pillow maps a plain TIFF into memory, and then turns it wrongly.
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                picture = Image.open(file)
            limits.check_pixels(picture.width * picture.height, path)
            yield picture
    except Image.DecompressionBombError:
        limits.check_pixels(limits.MOST_PIXELS + 1, path)
    except OSError as error:
        raise InputError(f"{path} cannot be read as a picture: {error}") from None


def open_picture(path: Path) -> Image.Image:
    """A picture, turned as its EXIF data say."""
    with _opened(path) as picture:
        return ImageOps.exif_transpose(picture)


def picture_size(path: Path) -> tuple[int, int]:
    """The width and height of `open_picture(path)`."""
    with _opened(path) as picture:
        # Pillow gives a TIFF's size as it is once turned.
        turned = picture.format != "TIFF" and picture.getexif().get(ExifTags.Base.Orientation) in _TURNED_ON_ITS_SIDE
        return (picture.height, picture.width) if turned else picture.size


def as_seen(picture: Image.Image) -> Image.Image:
    """In 8-bit RGB, with middle grey behind whatever is transparent."""
    if picture.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        picture = Image.fromarray((np.asarray(picture) // 257).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", picture.size, "grey"), picture.convert("RGBA")).convert("RGB")
