"""How large an input may be. Each limit lies far above real use; docs/data.md lists them."""

from pathlib import Path

from gazewalk.errors import InputError

MOST_FILE_BYTES = 2_000_000_000
MOST_PIXELS = 80_000_000
MOST_FIXATIONS_IN_A_TRIAL = 100_000


def check_file_size(unpacked_bytes: float, path: Path) -> None:
    if unpacked_bytes > MOST_FILE_BYTES:
        raise InputError(
            f"{path} holds more than the limit of {MOST_FILE_BYTES / 1e9:g} GB, unpacked. "
            "Split it, into a file for each observer for example, and name the parts with a pattern."
        )


def check_pixels(pixels: int, path: Path | str) -> None:
    if pixels > MOST_PIXELS:
        raise InputError(f"{path} has more than the limit of {MOST_PIXELS / 1e6:g} million pixels. Scale it down.")
