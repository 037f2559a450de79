"""Single files that a command writes outside a results folder."""

from pathlib import Path

from gazewalk.errors import InputError


def _exists(path: Path) -> InputError:
    return InputError(f"{path} exists, and gazewalk never overwrites your files. Move it, or choose another name.")


def require_new(path: Path) -> None:
    if path.exists():
        raise _exists(path)


def write_new(path: Path, content: bytes) -> None:
    """Write a file that does not exist yet."""
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise _exists(path) from None
