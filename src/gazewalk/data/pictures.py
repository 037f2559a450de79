"""Finding and opening the files that belong to an image."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path, PureWindowsPath

from PIL import Image, ImageOps

from gazewalk.errors import InputError, listing

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm")


class FileIndex:
    """A folder's files by image name, with or without an extension. A name from a table never becomes a path."""

    def __init__(self, folder: Path, suffixes: Collection[str]) -> None:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Create it, or correct its name.")
        self.folder = folder
        self._by_stem = defaultdict(list)
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in suffixes:
                self._by_stem[path.stem].append(path)

    def find(self, image: str) -> Path | None:
        name = PureWindowsPath(image)  # which takes either slash
        stem = name.stem if name.suffix.lower() in PICTURE_SUFFIXES else name.name
        matches = self._by_stem.get(name.name) or self._by_stem.get(stem, [])
        if len(matches) > 1:
            raise InputError(
                f"{self.folder}: {listing(path.name for path in matches)} all match image '{image}'. Keep one."
            )
        return matches[0] if matches else None


def open_picture(path: Path) -> Image.Image:
    """A picture, turned as its EXIF data say."""
    try:
        with Image.open(path) as picture:
            return ImageOps.exif_transpose(picture)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture: {error}") from None
