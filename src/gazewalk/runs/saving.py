"""Writing results into their folder. docs/results.md describes the format."""

from collections.abc import Mapping

from gazewalk.data.delimited import to_csv
from gazewalk.output.archive import archived
from gazewalk.output.folder import digest
from gazewalk.runs.folder import ResultsFolder
from gazewalk.runs.labels import FitName
from gazewalk.runs.manifest import MANIFEST, manifest_bytes
from gazewalk.runs.results import Results
from gazewalk.runs.stored_study import stored_study

TABLES = ("parameters", "scores")
REPORT_FOLDERS = ("figures/", "tables/")  # whose files are all made again with each report
_STORED = "stored/"


def _archives(results: Results) -> dict[str, bytes]:
    return {
        "tables": archived(dict(results.tables)),
        "study": archived(stored_study(results.study)),
        "simulations": archived([(*key, paths.stored()) for key, paths in results.simulations.items()]),
        "spectra": archived([list(results.spectra.tables.items()), results.spectra.warnings]),
    }


def save(
    folder: ResultsFolder, results: Results, fit_files: Mapping[FitName, str], report: Mapping[str, bytes]
) -> None:
    """The manifest is written last, and archives are named by their content. So earlier results open until then."""
    archives = _archives(results)
    paths = {part: f"{_STORED}{part}-{digest(content)[:12]}.npz" for part, content in archives.items()}
    for path in paths.values():
        folder.set_aside_if_damaged(path)
    stored = {paths[part]: content for part, content in archives.items()}
    files = stored | {f"{name}.csv": to_csv(results.tables[name]).encode() for name in TABLES} | dict(report)
    folder.write(files, replacing=REPORT_FOLDERS)

    unconverged = set(results.unconverged)
    outcomes = {name: {"file": file, "converged": name not in unconverged} for name, file in fit_files.items()}
    outcomes |= {name: {"error": error} for name, error in results.failures.items()}
    manifest = manifest_bytes(
        results.command,
        title=results.title,
        fits=[{"labels": name.labels, "shared": name.is_shared} | outcome for name, outcome in outcomes.items()],
        archives=paths,
        files={name: digest(content) for name, content in files.items()} | folder.show_fits(fit_files.values()),
    )
    folder.write({MANIFEST: manifest})
    folder.remove(set(folder.ours_under(_STORED)) - stored.keys())
