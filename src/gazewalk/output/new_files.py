"""Single files, written whole or not at all."""

import os
from pathlib import Path

from gazewalk.errors import InputError


def write_whole(path: Path, content: bytes, partial: Path | None = None) -> None:
    """The content goes to `partial` first, so that a full disk or a kill never leaves half a file at `path`."""
    partial = partial or path.with_name(f".gazewalk-{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and gazewalk never overwrites your files. Move it, or choose another name.")


def write_new(path: Path, content: bytes) -> None:
    """Write a file that does not exist yet."""
    require_new(path)
    write_whole(path, content)
