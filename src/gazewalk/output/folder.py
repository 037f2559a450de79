"""The folder of results: one writer at a time, whole files or none, and never a file that is not ours."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from gazewalk.errors import InputError, listing

_OWN = ".gazewalk"
POSTERIORS = "posteriors"
_SUPERSEDED = f"{_OWN}/superseded"
_REMADE_EACH_RUN = ("figures/", "tables/")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class OutputFolder:
    """A journal notes the hash of each file before it is written, so a file that the user made or edited is known."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._journal = path / _OWN / "written.jsonl"
        self._lock = FileLock(path / _OWN / "lock", blocking=False)
        self._written: dict[str, set[str]] = {}

    def __enter__(self) -> Self:
        (self.path / _OWN).mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Wait for it, or choose another --out.") from None
        for line in self._journal.read_text("utf-8").splitlines() if self._journal.exists() else ():
            if line.endswith('"]'):  # a kill or a full disk can cut a line short
                name, digest = json.loads(line)
                self._written.setdefault(name, set()).add(digest)
        self.fits_at_start = {path.name for path in (self.path / POSTERIORS).glob("*.nc")}
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        return path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) in self._written.get(name, ())

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if any of these would overwrite something that a run did not write."""
        if foreign := [name for name in names if os.path.lexists(self.path / name) and not self._is_ours(name)]:
            raise InputError(
                f"{self.path} has {listing(foreign)}, which gazewalk did not write or which changed since. "
                "It never overwrites such files. Move them, or choose another --out."
            )

    def _write(self, name: str, content: bytes) -> None:
        digest = _digest(content)
        if digest not in self._written.setdefault(name, set()):
            with self._journal.open("a", encoding="utf-8") as journal:
                journal.write(f"\n{json.dumps([name, digest])}")
                journal.flush()
                os.fsync(journal.fileno())
            self._written[name].add(digest)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        partial = self.path / _OWN / "partial"
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)

    def write(self, files: Mapping[str, bytes]) -> None:
        self.require_free(files)
        for name, content in files.items():
            self._write(name, content)

    def write_results(self, files: Mapping[str, bytes]) -> None:
        """Write a run's tables and figures, and remove an earlier run's that it no longer makes."""
        self.write(files)
        for name in self._written.keys() - files.keys():
            if name.startswith(_REMADE_EACH_RUN) and ".." not in name and self._is_ours(name):
                (self.path / name).unlink()

    def stored_fit(self, file_name: str) -> Path | None:
        """The file of a fit that an earlier run finished, brought back if later settings had superseded it."""
        path, superseded = self.path / POSTERIORS / file_name, self.path / _SUPERSEDED / file_name
        if not path.exists() and superseded.exists():
            path.parent.mkdir(exist_ok=True)
            superseded.replace(path)
        return path if path.exists() else None

    def store_fit(self, file_name: str, content: bytes) -> None:
        self.write({f"{POSTERIORS}/{file_name}": content})

    def set_aside(self, file_name: str, suffix: str = "") -> None:
        (self.path / _SUPERSEDED).mkdir(exist_ok=True)
        (self.path / POSTERIORS / file_name).replace(self.path / _SUPERSEDED / f"{file_name}{suffix}")

    def keep_only_fits(self, file_names: Collection[str]) -> None:
        """Set our other fits aside. They cost too much to delete."""
        for path in sorted((self.path / POSTERIORS).glob("*.nc")):
            if path.name not in file_names and f"{POSTERIORS}/{path.name}" in self._written:
                self.set_aside(path.name)
