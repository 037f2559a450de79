"""Which sections a study's report has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gazewalk.analysis.comparison import mean_gains
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import listing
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
)
from gazewalk.report.items import Section, Text
from gazewalk.runs import pooling
from gazewalk.runs.results import Results
from gazewalk.studyfile import design
from gazewalk.studyfile.study import Study


def headlines(results: Results) -> list[Text]:
    """What a user must know first. The command prints it too."""
    lines = []
    if results.failures:
        case, error = next(iter(results.failures.items()))
        lines.append(
            Text(f"{len(results.failures)} fit(s) failed, and are left out. The first is {case}: {error}", warning=True)
        )
    if results.unconverged:
        names = listing((f"({name})" for name in results.unconverged_names), most=3)
        lines.append(
            Text(
                f"{len(results.unconverged)} of {len(results.fitted)} fits did "
                f"not converge: {names}. Do not rely on them.",
                warning=True,
            )
        )
    elif results.fitted:
        lines.append(Text(f"All {len(results.fitted)} {'other ' if results.failures else ''}fits converged."))
    for (model, density), rows in mean_gains(results.scores).groupby(["model", "density"], sort=False):
        gains = " and ".join(
            f"{row.mean:.2f} in {'space' if row.measure == 'spatial' else 'time'}" for row in rows.itertuples()
        )
        lines.append(Text(f"Held out, {model} with the density “{density}” gains {gains} (bit a fixation)."))
    return lines


def summary_section(results: Results) -> Section:
    return Section("Summary", headlines(results))


def check(study: Study) -> None:
    """Raise now for whatever would stop the report after the fits."""
    for module in (design, pooling, statistics, search):
        module.check(study)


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
        summary_section(results),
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
