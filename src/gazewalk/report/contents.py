"""Which sections a study's report has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.report import (
    comparison,
    coupling,
    data,
    effects,
    methods,
    parameters,
    places,
    population,
    predictive,
    recovery,
    search,
    sensitivity,
    statistics,
    summary,
)
from gazewalk.report.items import Section
from gazewalk.report.page import render
from gazewalk.runs.results import Results
from gazewalk.runs.simulations import sources
from gazewalk.runs.spectra import Spectra
from gazewalk.studyfile.base import BaseStudy


def descriptive_sections(
    study: BaseStudy,
    scanpaths: Mapping[str, Scanpaths],
    spectra: Spectra,
    tables: Mapping[str, pd.DataFrame],
    unconverged: Sequence[str] = (),
) -> list[Section]:
    """The statistics that the study file asks for, with any simulations drawn over the data."""
    described = [replace(section, unconverged=unconverged) for section in statistics.sections(study, scanpaths)]
    return [*described, *places.sections(study, tables, unconverged), *search.sections(study, spectra, unconverged)]


def sections(results: Results) -> list[Section]:
    opening = [summary.section(results), recovery.section(results)]
    if results.command == "recover":
        return [*opening, parameters.convergence_section(results)]
    study, unconverged = results.study, results.unconverged_names
    # A later model's simulation replaces an earlier one's, so the pictures show the last.
    simulated = {density: {f"simulated by {model}": paths} for (model, density), paths in results.simulations.items()}
    return [
        *opening,
        data.section(study, simulated, unconverged),
        parameters.section(results),
        parameters.convergence_section(results),
        comparison.section(results),
        predictive.section(results),
        *descriptive_sections(study, sources(study, results.simulations), results.spectra, results.tables, unconverged),
        population.section(results),
        effects.section(results),
        sensitivity.section(results),
        coupling.section(results),
        methods.section(results),
    ]


def files(results: Results, chosen: Callable[[Results], list[Section]] = sections) -> dict[str, bytes]:
    """The page with its figures, tables and movies, by their paths in the results folder."""
    return render(f"gazewalk: {results.title}", chosen(results)) | statistics.movies(results.study)
