"""A study's scanpath statistics, without fitting anything."""

from copy import copy
from os import PathLike
from pathlib import Path

from gazewalk.errors import InputError
from gazewalk.fitting.fit import serial_linear_algebra
from gazewalk.output.folder import OutputFolder
from gazewalk.plots.style import OBSERVED
from gazewalk.report import contents, statistics
from gazewalk.report.data import description
from gazewalk.report.items import Section, Text
from gazewalk.report.page import render
from gazewalk.runs.manifest import require_no_results
from gazewalk.runs.places import place_tables
from gazewalk.runs.saving import REPORT_FOLDERS
from gazewalk.runs.spectra import fixated_spectra
from gazewalk.study import preflight
from gazewalk.studyfile.study import Study


def describe_study(study: Study, out: str | PathLike[str]) -> list[Section]:
    """Write the report, figures and tables of the statistics of all recorded fixations into the folder `out`."""
    require_no_results(Path(out))
    study = copy(study)
    study.data = study.data.recorded
    # This counts as asking for the default statistics, where the file has no such section.
    study.settings = study.settings.model_copy(update={"statistics": study.settings.statistics})
    with serial_linear_algebra():
        preflight.check(study)
        with OutputFolder(Path(out)) as folder:
            folder.require_free(["report.html"])
            observed = {OBSERVED: study.data}
            tables = place_tables(study, observed)
            sections = contents.descriptive_sections(study, observed, fixated_spectra(study, observed), tables)
            if not sections:
                raise InputError(f"{study.path}: statistics.show is empty, so there is nothing to show. Remove it.")
            title = f"Scanpath statistics: {study.title}"
            page = render(title, [Section("Data", [Text(description(study))]), *sections])
            folder.write(page | statistics.movies(study), replacing=REPORT_FOLDERS)
    return sections
