"""Which sections a study's report has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.report import (
    comparison,
    coupling,
    data,
    effects,
    methods,
    parameters,
    population,
    predictive,
    search,
    statistics,
    summary,
)
from gazewalk.report.items import Section
from gazewalk.runs.results import Results
from gazewalk.studyfile.study import Study


def descriptive_sections(
    study: Study, sources: Mapping[str, Scanpaths], unconverged: Sequence[str] = ()
) -> list[Section]:
    """The statistics that the study file asks for, with any simulations drawn over the data."""
    described = [replace(section, unconverged=unconverged) for section in statistics.sections(study, sources)]
    return [*described, *search.sections(study, sources, unconverged)]


def study_sections(results: Results) -> list[Section]:
    # A later model's simulation replaces an earlier one's, so the pictures show the last.
    simulated = {density: {f"simulated by {model}": paths} for (model, density), paths in results.simulations.items()}
    return [
        summary.section(results),
        data.section(results.study, simulated, results.unconverged_names),
        parameters.section(results),
        parameters.convergence_section(results),
        comparison.section(results),
        predictive.section(results),
        *descriptive_sections(results.study, results.sources(), results.unconverged_names),
        population.section(results),
        effects.section(results.separate or results),
        coupling.section(results.study, results.jobs),
        methods.section(results),
    ]
