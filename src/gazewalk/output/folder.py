"""A folder that commands write to: one writer at a time, whole files or none, and never a file that is not ours."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from gazewalk.errors import InputError, listing
from gazewalk.output.new_files import write_whole

HIDDEN = ".gazewalk"
_JOURNAL = f"{HIDDEN}/written.jsonl"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def journal_of(folder: Path) -> dict[str, set[str]]:
    """For each file that gazewalk has written there, the digest of every content that it gave it."""
    journal = folder / _JOURNAL
    written: dict[str, set[str]] = {}
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        try:
            name, own = json.loads(line)
        except ValueError:  # a kill or a full disk can cut a line short
            continue
        written.setdefault(name, set()).add(own)
    return written


class OutputFolder:
    """A journal notes the hash of each file before it is written, so a file that the user made or edited is known."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / HIDDEN / "lock", blocking=False)
        self._written: dict[str, set[str]] = {}

    def __enter__(self) -> Self:
        (self.path / HIDDEN).mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Wait for it, or choose another --out.") from None
        self._written = journal_of(self.path)
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def is_ours(self, name: str) -> bool:
        """Whether the file is there, just as gazewalk wrote it."""
        path = self.path / name
        return path.is_file() and not path.is_symlink() and digest(path.read_bytes()) in self._written.get(name, ())

    def ours_under(self, *prefixes: str) -> list[str]:
        named = (name for name in self._written if name.startswith(prefixes) and ".." not in name)
        return sorted(filter(self.is_ours, named))

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if any of these would overwrite something that gazewalk did not write."""
        if foreign := [name for name in names if os.path.lexists(self.path / name) and not self.is_ours(name)]:
            raise InputError(
                f"{self.path} has {listing(foreign)}, which gazewalk did not write or which changed since. "
                "It never overwrites such files. Move them, or choose another --out."
            )

    def note(self, digests: Mapping[str, str]) -> None:
        """Count files with these digests as ours."""
        if new := [pair for pair in digests.items() if pair[1] not in self._written.get(pair[0], ())]:
            with (self.path / _JOURNAL).open("a", encoding="utf-8") as journal:
                journal.writelines(f"\n{json.dumps(pair)}" for pair in new)
                journal.flush()
                os.fsync(journal.fileno())
        for name, own in new:
            self._written.setdefault(name, set()).add(own)

    def write(self, files: Mapping[str, bytes], replacing: Iterable[str] = ()) -> None:
        """Also removes our other files whose names start with one of `replacing`."""
        self.require_free(files)
        self.note({name: digest(content) for name, content in files.items()})
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.path / name, content, self.path / HIDDEN / "partial")
        self.remove(name for name in self.ours_under(*replacing) if name not in files)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink()

    def move(self, name: str, destination: str) -> None:
        """A file that was ours stays ours."""
        if self.is_ours(name):
            self.note({destination: digest((self.path / name).read_bytes())})
        (self.path / destination).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).replace(self.path / destination)

    def has_written(self, name: str) -> bool:
        """Whether gazewalk ever wrote a file of this name, whatever has become of it."""
        return name in self._written
