"""A results folder while a command writes to it."""

from collections.abc import Collection
from pathlib import Path
from typing import Self

from gazewalk.fitting.posterior import Posterior, load_posterior
from gazewalk.output.folder import OutputFolder, digest
from gazewalk.runs.manifest import MANIFEST, POSTERIORS, SPARE_FITS, read_manifest


class ResultsFolder(OutputFolder):
    """It keeps every fit that was ever finished here, and gives back only those whose bytes are as it wrote them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.notes: list[str] = []
        self._vacated: dict[str, str] = {}

    def __enter__(self) -> Self:
        manifest = read_manifest(self.path)
        super().__enter__()
        if manifest:  # a copy of the folder may have lost the hidden journal
            self.note({MANIFEST: digest((self.path / MANIFEST).read_bytes()), **manifest.get("files", {})})
        return self

    def set_aside_if_damaged(self, name: str) -> bool:
        if is_damaged := (self.path / name).exists() and not self.is_ours(name):
            self.move(name, destination := f"{SPARE_FITS}/{Path(name).name}.damaged")
            self.notes.append(f"{name} had changed since it was written. It was made again, and kept as {destination}")
        return is_damaged

    def _places(self, file_name: str) -> list[str]:
        return [f"{place}/{file_name}" for place in (POSTERIORS, SPARE_FITS)]

    def stored_fit(self, file_name: str) -> Posterior | None:
        for name in self._places(file_name):
            if self.is_ours(name):
                return load_posterior(self.path / name)
            if self.set_aside_if_damaged(name):
                self._vacated[file_name] = name
        return None

    def store_fit(self, file_name: str, posterior: Posterior, place: str) -> None:
        self.write({self._vacated.get(file_name, f"{place}/{file_name}"): posterior.to_netcdf()})

    def show_fits(self, file_names: Collection[str]) -> dict[str, str]:
        """Leave just these of our fits in `posteriors`. Returns their digests by path."""
        for path in sorted((self.path / POSTERIORS).glob("*.nc")):
            shown, spare = self._places(path.name)
            if path.name not in file_names and self.has_written(shown):
                self.move(shown, spare)
        digests = {}
        for shown, spare in map(self._places, file_names):
            if not (self.path / shown).exists():
                self.move(spare, shown)
            digests[shown] = digest((self.path / shown).read_bytes())
        return digests
