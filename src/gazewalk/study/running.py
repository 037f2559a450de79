"""A whole study, from its file to its report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypedDict, Unpack

from gazewalk.data.delimited import to_csv
from gazewalk.fitting.fit import serial_linear_algebra
from gazewalk.models.model import Model
from gazewalk.output.folder import OutputFolder
from gazewalk.progress import Progress, no_progress
from gazewalk.report import contents, statistics
from gazewalk.report.items import Section
from gazewalk.report.page import render
from gazewalk.runs.cases import cases_of
from gazewalk.runs.execution import fit_cases
from gazewalk.runs.results import Results
from gazewalk.runs.stages import fit_in_stages
from gazewalk.study import preflight
from gazewalk.studyfile.study import Study

MAIN_FILES = ("report.html", "parameters.csv", "scores.csv")


class Resources(TypedDict, total=False):
    """Where fits run. None of it changes a result."""

    jobs: int | None  # threads; all cores by default
    scheduler: str | None  # a Dask scheduler's address
    progress: Progress


@contextmanager
def fitted_in(
    study: Study,
    folder: OutputFolder,
    files: Sequence[str],
    models: Mapping[str, Model],
    **resources: Unpack[Resources],
) -> Iterator[tuple[OutputFolder, Results]]:
    """Check everything, lock the folder, and fit the models. The caller goes on to write `files`."""
    progress = resources.get("progress", no_progress)
    with serial_linear_algebra():
        progress("Checking the study", 0, None)
        cases = cases_of(study, models)
        preflight.check(study)
        with folder:
            folder.require_free(files)
            results = fit_in_stages(study, cases, partial(fit_cases, study, folder=folder, **resources), progress)
            progress("Scoring, analysing and writing the report", 0, None)
            yield folder, results


def run_study(
    study: Study,
    out: str | PathLike[str],
    *,
    sections: Callable[[Results], list[Section]] = contents.study_sections,
    **resources: Unpack[Resources],
) -> Results:
    """Fit, score, analyse and report a study in the folder `out`, going on from any fits that are stored there."""
    with fitted_in(study, OutputFolder(Path(out)), MAIN_FILES, study.models, **resources) as (folder, results):
        tables = {"parameters.csv": results.parameters, "scores.csv": results.scores}
        files = render(f"gazewalk: {study.path.resolve().parent.name}/{study.path.name}", sections(results))
        folder.write_results(
            {name: to_csv(table).encode() for name, table in tables.items()} | files | statistics.movies(study)
        )
        folder.keep_only_fits({case.file_name for case in results.fitted})
    return results
