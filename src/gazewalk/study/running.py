"""A whole study, from its file to its report."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from gazewalk.data.delimited import to_csv
from gazewalk.study.execution import Progress, fit_cells, no_progress
from gazewalk.study.fitting import serial_linear_algebra
from gazewalk.study.folder import ResultsFolder
from gazewalk.study.plan import plan
from gazewalk.study.report import contents
from gazewalk.study.report.blocks import Section
from gazewalk.study.report.page import render
from gazewalk.study.results import Results
from gazewalk.study.study import Study

MAIN_FILES = ("report.html", "parameters.csv", "scores.csv")


def run_study(
    study: Study,
    out: str | PathLike[str],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    sections: Callable[[Results], list[Section]] = contents.study_sections,
) -> Results:
    """Fit, score, analyse and report a study in the folder `out`, going on from any fits that are stored there."""
    with serial_linear_algebra():
        progress("Checking the study", 0, None)
        cells = plan(study)
        contents.check(study)
        with ResultsFolder(Path(out)) as folder:
            folder.require_free(MAIN_FILES)
            results = fit_cells(study, cells, folder, jobs=jobs, scheduler=scheduler, progress=progress)
            progress("Scoring held-out trials", 0, None)
            tables = {"parameters.csv": results.parameters, "scores.csv": results.scores}
            progress("Analysing and writing the report", 0, None)
            files = render(f"gazewalk: {study.path.resolve().parent.name}/{study.path.name}", sections(results))
            folder.write_results({name: to_csv(table).encode() for name, table in tables.items()} | files)
            folder.keep_only_fits({cell.file_name for cell in results.fitted})
    return results
