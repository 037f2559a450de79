"""From a study's fits to its results."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from gazewalk.analysis.similarity.baseline import mean_similarities
from gazewalk.runs.fits import Fits
from gazewalk.runs.metrics import trial_metrics
from gazewalk.runs.modes import divided_parameters
from gazewalk.runs.places import place_tables
from gazewalk.runs.population import population_table
from gazewalk.runs.predictions import prediction_tables
from gazewalk.runs.reliability import reliability
from gazewalk.runs.results import Command, OnDemand, Results
from gazewalk.runs.scoring import scores
from gazewalk.runs.simulations import simulations, sources
from gazewalk.runs.spectra import Spectra, fixated_spectra


def with_comparisons(results: Results, fits: Fits) -> Results:
    """With the tables that set the models beside the data, which only a run's report shows."""
    study, tables = fits.study, prediction_tables(fits) | {"metrics": trial_metrics(fits)}
    tables |= place_tables(study, sources(study, results.simulations))
    if fits.held_out_cases:
        tables["similarity"] = mean_similarities(results.sources(), study.conditions, fits.jobs)
    return replace(results, tables={**results.tables, **tables})


def results_of(fits: Fits, command: Command = "run", more_tables: Mapping[str, pd.DataFrame] | None = None) -> Results:
    """The held-out trials are scored now. Simulations wait until they are asked for."""
    study, tables = fits.study, {"parameters": fits.parameters, "scores": scores(fits), **(more_tables or {})}
    tables["divided_parameters"] = divided_parameters(fits)
    if study.settings.fit.gives_draws:
        tables["sensitivity"] = (fits.separate or fits).sensitivity
        tables["reliability"] = reliability(fits.separate or fits)
    if fits.separate:
        tables["separate_parameters"] = fits.separate.parameters
    if (population := population_table(fits, tables.get("tested_estimates"))) is not None:
        tables["population"] = population

    def spectra() -> Spectra:
        return fixated_spectra(study, sources(study, results.simulations))

    results = Results(
        study.title,
        command,
        tables,
        {case.name: fits.posteriors[case] for case in fits.fitted},
        {case.name: error for case, error in fits.failures.items()},
        [case.name for case in fits.fitted if not fits.posteriors[case].converged],
        OnDemand({"study": lambda: study, "simulations": lambda: simulations(fits), "spectra": spectra}),
    )
    return results
