"""A file's bytes and text, unpacked, and never more of them than the limit."""

import gzip
import io
import zlib
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from charset_normalizer import from_bytes

from gazewalk.data import limits
from gazewalk.errors import InputError

_GZIP = b"\x1f\x8b"
_PROBE_BYTES = 32 << 20


def _check_unpacked_size(file: io.BufferedReader, packed_bytes: int, path: Path) -> None:
    """Gzip states a size, but modulo 4 GB and of its last part alone. The start's ratio shows what that hides."""
    # In sips, or gzip would read so far ahead that the position says nothing of the ratio.
    sips: Any = SimpleNamespace(read=lambda size: file.read(min(size, 4096)))
    with gzip.open(sips) as stream:
        if len(stream.read(_PROBE_BYTES)) < _PROBE_BYTES:
            return
        extrapolated = _PROBE_BYTES * packed_bytes / file.tell()
    file.seek(-4, io.SEEK_END)
    stated = int.from_bytes(file.read(4), "little")
    limits.check_file_size(stated if extrapolated < 2 * stated else extrapolated, path)


def read_bytes(path: Path) -> bytes:
    size = path.stat().st_size
    limits.check_file_size(size, path)
    with path.open("rb") as file:
        if not file.peek(2).startswith(_GZIP):
            return file.read()
        try:
            _check_unpacked_size(file, size, path)
            file.seek(0)
            content = io.BytesIO()
            with gzip.open(file) as stream:
                while block := stream.read(_PROBE_BYTES):
                    content.write(block)
                    limits.check_file_size(content.tell(), path)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a damaged or incomplete gzip file ({error}). Copy it again.") from None
    return content.getvalue()


def decoded(content: bytes, path: Path) -> str:
    """Text with one kind of line end."""
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Nearly all UTF-8 is valid Windows-1252 too, and the library may rank that first.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
