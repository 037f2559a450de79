"""Reopening a results folder. Nothing is written, and the larger libraries load only with the parts that need them."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazewalk.errors import InputError
from gazewalk.output.archive import unarchived
from gazewalk.output.folder import digest
from gazewalk.runs.format_1 import results_of_format_1
from gazewalk.runs.labels import FitName
from gazewalk.runs.manifest import POSTERIORS, SPARE_FITS, command_of, read_manifest
from gazewalk.runs.results import OnDemand, Results

if TYPE_CHECKING:
    from gazewalk.data.scanpaths import Scanpaths
    from gazewalk.fitting.posterior import Posterior
    from gazewalk.runs.spectra import Spectra
    from gazewalk.studyfile.base import BaseStudy


class _Reader:
    def __init__(self, folder: Path, manifest: Mapping[str, Any]) -> None:
        self._folder, self._manifest = folder, manifest

    def _unchanged(self, name: str, *elsewhere: str) -> Path:
        for path in (self._folder / each for each in (name, *elsewhere)):
            if path.is_file() and digest(path.read_bytes()) == self._manifest["files"][name]:
                return path
        raise InputError(
            f"{self._folder / name} is missing, or has changed since it was written. If the study was run again "
            "meanwhile, open its results again. Otherwise `gazewalk run` makes that file anew."
        )

    def archive(self, part: str) -> Any:
        return unarchived(self._unchanged(self._manifest["archives"][part]).read_bytes())

    def posterior(self, file_name: str) -> Posterior:
        from gazewalk.fitting.posterior import load_posterior

        # A later run, finished or not, may have set it aside.
        return load_posterior(self._unchanged(f"{POSTERIORS}/{file_name}", f"{SPARE_FITS}/{file_name}"))

    def study(self) -> BaseStudy:
        from gazewalk.runs.stored_study import StoredStudy

        return StoredStudy(self.archive("study"))

    def simulations(self) -> dict[tuple[str, str], Scanpaths]:
        from gazewalk.data.scanpaths import Scanpaths

        return {(model, density): Scanpaths.from_stored(each) for model, density, each in self.archive("simulations")}

    def spectra(self) -> Spectra:
        from gazewalk.runs.spectra import Spectra

        tables, warnings = self.archive("spectra")
        return Spectra(dict(tables), warnings)


def load_results(folder: str | PathLike[str]) -> Results:
    """Reopen the results of `run`, `demo` or `recover`, without fitting anything.

    The folder is only read. It may have been moved, and the study's own files need not exist any more.

    Parameters
    ----------
    folder : path
        The command's `--out`.

    Returns
    -------
    Results
        The tables are read at once, and each posterior when it is first asked for. A folder from gazewalk 0.1.0
        gives its tables and posteriors, and names the rest in `lacks`.

    Raises
    ------
    InputError
        If the folder holds no finished run, or a file in it has changed since it was written.

    Examples
    --------
    >>> results = gw.load_results("results")  # doctest: +SKIP
    >>> results.posterior(subject=3).summary()  # doctest: +SKIP
    """
    folder = Path(folder).absolute()
    if not (command := command_of(folder)):
        raise InputError(f"{folder} is not a folder of results. Name the --out of `gazewalk run`.")
    if not (manifest := read_manifest(folder)):
        return results_of_format_1(folder, command)
    if "fits" not in manifest:
        raise InputError(f"`gazewalk {command}` has not finished in {folder}. The same command goes on from its fits.")
    reader = _Reader(folder, manifest)
    fits = {FitName.of(each["labels"], each["shared"]): each for each in manifest["fits"]}
    return Results(
        manifest["title"],
        command,
        reader.archive("tables"),
        OnDemand({name: partial(reader.posterior, each["file"]) for name, each in fits.items() if "file" in each}),
        {name: each["error"] for name, each in fits.items() if "error" in each},
        [name for name, each in fits.items() if each.get("converged") is False],
        OnDemand({"study": reader.study, "simulations": reader.simulations, "spectra": reader.spectra}),
    )
