"""A whole study, from its file to its report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypedDict, Unpack

import pandas as pd

from gazewalk.fitting.cluster import Cluster
from gazewalk.fitting.fit import serial_linear_algebra
from gazewalk.models.model import Model
from gazewalk.progress import Progress, no_progress
from gazewalk.report import contents
from gazewalk.report.items import Section
from gazewalk.runs.cases import Case, cases_of
from gazewalk.runs.correction import stored_or_made
from gazewalk.runs.effects import Correct, effect_tables
from gazewalk.runs.execution import fit_cases
from gazewalk.runs.fits import Fits
from gazewalk.runs.folder import ResultsFolder
from gazewalk.runs.gathering import results_of, with_comparisons
from gazewalk.runs.manifest import MANIFEST, POSTERIORS, command_of, manifest_bytes, read_manifest, require_no_results
from gazewalk.runs.results import Command, Results
from gazewalk.runs.saving import TABLES, save
from gazewalk.runs.stages import fit_in_stages
from gazewalk.runs.subreports import set_outdated_aside
from gazewalk.runs.timers import fit_timers, timer_tables
from gazewalk.study import preflight
from gazewalk.studyfile.study import Study

LAST_STAGE = "Scoring, analysing and writing the report"
# A run may take over the demo's folder, to go on from its fits.
_MAY_REPLACE: dict[Command, tuple[Command, ...]] = {"run": ("run", "demo"), "demo": ("demo",), "recover": ("recover",)}


class Resources(TypedDict, total=False):
    """Where fits run. A device changes results within their Monte Carlo error, and the rest not at all."""

    jobs: int | None  # threads; all cores by default
    scheduler: str | None  # a Dask scheduler's address
    device: str | None
    progress: Progress


@contextmanager
def checked_and_locked(
    study: Study, out: Path, models: Mapping[str, Model], resources: Resources
) -> Iterator[tuple[ResultsFolder, Sequence[Case], Callable[..., Fits]]]:
    """Once nothing would stop the fits or the report: the folder, the models' cases, and `fit_cases` for both."""
    progress, address = resources.get("progress", no_progress), resources.get("scheduler")
    with serial_linear_algebra():
        progress("Checking the study", 0, None)
        cases = cases_of(study, {name: each.on(resources.get("device")) for name, each in models.items()})
        preflight.check(study)
        with ResultsFolder(out) as folder, closing(Cluster(address, progress)) if address else nullcontext() as cluster:
            jobs = resources.get("jobs")
            yield folder, cases, partial(fit_cases, folder=folder, jobs=jobs, cluster=cluster, progress=progress)


def claim(folder: ResultsFolder, command: Command) -> None:
    """Refuse a folder in which this command would replace anything but its own results, and keep others out of it."""
    require_no_results(folder.path, but_of=_MAY_REPLACE[command])
    folder.require_free(["report.html", *(f"{name}.csv" for name in TABLES)])
    if not command_of(folder.path):
        folder.write({MANIFEST: manifest_bytes(command)})


def run_as(
    command: Command,
    study: Study,
    out: str | PathLike[str],
    more_tables: Callable[[Callable[..., Fits], Correct], Mapping[str, pd.DataFrame]] = lambda *_: {},
    sections: Callable[[Results], list[Section]] = contents.sections,
    **resources: Unpack[Resources],
) -> Results:
    """A run on behalf of a command. `more_tables` gets the means to fit and to correct in its folder."""
    progress = resources.get("progress", no_progress)
    with checked_and_locked(study, Path(out), study.models, resources) as (folder, cases, fit):
        claim(folder, command)
        fits = fit_in_stages(study, cases, partial(fit, place=POSTERIORS))
        correct = partial(stored_or_made, folder=folder, jobs=resources.get("jobs"), progress=progress)
        tables = dict(more_tables(fit, correct))
        if command != "recover":
            timers = fit_timers(study, fit)
            tables |= {**timer_tables(timers), **effect_tables(fits, timers, correct)}
        progress(LAST_STAGE, 0, None)
        results = results_of(fits, command, tables)
        results = results if command == "recover" else with_comparisons(results, fits)
        fit_files = {case.name: case.file_name for case in fits.fitted}
        earlier = (read_manifest(folder.path) or {}).get("title", study.title)
        if Path(earlier).name != study.path.name:
            folder.notes.append(f"These results replace those of {earlier}. Running that again would reuse its fits.")
        save(folder, results, fit_files, contents.files(results, sections))
        set_outdated_aside(folder, study)
    return replace(results, notes=folder.notes)


def run_study(
    study: Study,
    out: str | PathLike[str],
    *,
    sections: Callable[[Results], list[Section]] = contents.sections,
    **resources: Unpack[Resources],
) -> Results:
    """Fit, score, simulate and report a study, going on from any fits that are stored in its folder.

    Parameters
    ----------
    study : Study
        From `load_study`.
    out : path
        The results folder. An earlier run's tables and report there are replaced, and its fits are kept.
    sections : callable, optional
        Makes the report's sections from the results. With `lambda results: []` the report is empty, which saves its
        time until `write_report` is called.
    jobs : int, optional
        The number of threads. The default is all cores, and no result depends on it.
    scheduler : str, optional
        The address of a Dask scheduler that makes the fits.
    device : {"cpu", "cuda"}, optional
        "cuda" fits and scores on a GPU, and needs the extra `gpu`.
    progress : callable, optional
        Called with a stage's name, and how much of how much is done.

    Returns
    -------
    Results
        The same as `load_results(out)` gives from now on.
    """
    return run_as("run", study, out, sections=sections, **resources)
