"""The report of a finished run, written again from its folder alone."""

from os import PathLike
from pathlib import Path

from gazewalk.fitting.fit import serial_linear_algebra
from gazewalk.report import contents
from gazewalk.runs.folder import ResultsFolder
from gazewalk.runs.loading import load_results
from gazewalk.runs.manifest import require_no_results
from gazewalk.runs.results import Results
from gazewalk.runs.saving import REPORT_FOLDERS


def write_report(results: str | PathLike[str], out: str | PathLike[str] | None = None) -> Results:
    """Write a run's report, figures and tables again. Nothing is fitted or simulated, and no study file is needed.

    Parameters
    ----------
    results : path
        The folder that `run`, `demo` or `recover` wrote.
    out : path, optional
        Another folder for the report, as where the results are read-only.

    Returns
    -------
    Results
        As `load_results` gives them.
    """
    source, destination = Path(results), Path(results if out is None else out)
    _ = load_results(source).study  # so that a folder which cannot give a report is left untouched
    with serial_linear_algebra(), ResultsFolder(destination) as folder:
        if not destination.samefile(source):
            require_no_results(destination)
        folder.require_free(["report.html"])
        loaded = load_results(source)  # again, now that no run can be changing them
        folder.write(contents.files(loaded), replacing=REPORT_FOLDERS)
    return loaded
