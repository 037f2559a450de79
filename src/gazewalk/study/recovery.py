"""Simulating a design from known parameters, and fitting it again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Unpack

import numpy as np
import pandas as pd

from gazewalk.arrays import generator
from gazewalk.data.scanpaths import Scanpaths, concatenate
from gazewalk.density.base import Densities
from gazewalk.models.model import Model
from gazewalk.models.simulation import simulate
from gazewalk.progress import no_progress
from gazewalk.report import recovery
from gazewalk.runs.cases import cases_of
from gazewalk.runs.correction import condition_maps, correction_of, needs_correction
from gazewalk.runs.effects import Correct, effect_tables, effects_of, tested_parameters, with_durations
from gazewalk.runs.fits import Fits
from gazewalk.runs.labels import FitName
from gazewalk.runs.results import Results
from gazewalk.runs.stages import fit_separately
from gazewalk.runs.timers import fit_timers
from gazewalk.study.running import Resources, run_as
from gazewalk.studyfile import design
from gazewalk.studyfile.study import Study

NULL_STUDIES = 10


def simulate_groups(
    model: Model,
    template: Scanpaths,
    maps: Densities,
    truths: pd.DataFrame,
    by: Sequence[str],
    rng: np.random.Generator,
) -> Scanpaths:
    """Each group's trials from its own row of `truths`, which has the `by` columns and parameters."""
    per_trial = template.trials[list(by)].merge(truths, how="left", on=list(by)).drop(columns=list(by))
    return simulate(model.completed_on(template, maps), template, maps, model.values(per_trial), rng, None)


def long_truths(truths: pd.DataFrame, by: Sequence[str], model: str, density: str) -> pd.DataFrame:
    """With a row for each group and parameter, to be joined to a run's parameters."""
    return truths.melt(list(by), var_name="parameter", value_name="truth").assign(model=model, density=density)


def _simulated_study(study: Study, model: Model, data: Scanpaths, by: Sequence[str]) -> Study:
    """The study with this one model and its first density, which is estimated again if it is from its fixations."""
    name, settings = study.density_names[0], study.settings
    density, further = study.density_settings[name], [each for each in by if each not in study.by]
    sampler = settings.fit.sampler if settings.fit.gives_draws else "importance"
    fit = settings.fit.model_copy(update={"models": (model.name,), "by": tuple(by), "sampler": sampler})
    if density.is_from_own_fixations:
        density = density.model_copy(update={"by": (*density.by, *further)})
    changed = settings.model_copy(update={"fit": fit, "densities": {name: density}})
    return Study(study.path, changed, data, None if density.is_from_own_fixations else {name: study.densities()})


def _true_maps(study: Study) -> Densities:
    """Where maps are estimated, each condition has its own, whether or not the study's density tells them apart."""
    name = study.density_names[0]
    if study.density_settings[name].is_from_own_fixations:
        return condition_maps(study, name, study.data, study.settings.fit.grid)[0]
    return study.densities()


def _null_effects(null: Study, truth: Mapping[str, float], fit: Callable[..., Fits], correct: Correct) -> pd.DataFrame:
    """A correction needs no fit of any single observer, since it can start from the truth."""
    [model], [density] = null.models.values(), null.density_names
    if needs_correction(null, model, density):
        correction = correction_of(null, model, density, truth)
        estimates = correct(correction, FitName.of({"model": model.name, "density": density}))
        return effects_of(null, with_durations(null, model, density, estimates))
    return effect_tables(fit_separately(null, cases_of(null), fit), fit_timers(null, fit), correct)["effects"]


def recover(
    study: Study,
    out: str | PathLike[str],
    *,
    model: str | None = None,
    values: Mapping[str, float] | None = None,
    from_prior: bool = False,
    repeats: int = 1,
    nulls: int = NULL_STUDIES,
    **resources: Unpack[Resources],
) -> tuple[Results, pd.DataFrame]:
    """Simulate the study from known parameters, and analyse it as the real data are: maps, fits and tests.

    Parameters
    ----------
    study : Study
        Its trials are simulated on its first density.
    out : path
    model : str, optional
        The default is the study's last with free parameters.
    values : dict, optional
        True values. The other parameters take their defaults or, with `from_prior`, a draw for each fit.
    from_prior : bool, optional
    repeats : int, optional
        How many times the whole design is simulated and fitted.
    nulls : int, optional
        How many further studies without any effect are simulated and tested, if the study has effects to test.
    **resources
        As for `run_study`.

    Returns
    -------
    Results
        Its `tables["null_effects"]` has the null studies' tests.
    pandas.DataFrame
        Each parameter's bias, coverage and contraction.
    """
    chosen, values = study.model_to_fit(model), dict(values or {})
    chosen.values(values)
    typical = {name: chosen.parameters[name].default for name in chosen.priors} | values
    recorded, by, density = study.data.recorded, [*study.by, "repeat"], study.density_names[0]
    copies = [replace(recorded, trials=recorded.trials.copy()) for _ in range(repeats)]
    for number, copy in enumerate(copies, 1):
        copy.trials.insert(1, "repeat", str(number))
    template, maps, rng = concatenate(copies), _true_maps(study), generator("recovery", study.settings.fit.seed)
    truths = template.trials[by].drop_duplicates().assign(**typical)
    for name, prior in chosen.priors.items():
        if from_prior and name not in values:
            truths[name] = prior.from_normal(
                np.asarray(rng.standard_normal(() if name in chosen.shared else len(truths)))
            )
    again = _simulated_study(study, chosen, simulate_groups(chosen, template, maps, truths, by, rng), by)

    def more_tables(fit: Callable[..., Fits], correct: Correct) -> dict[str, pd.DataFrame]:
        tables, found = {"truth": long_truths(truths, by, chosen.name, density)}, []
        for number in range(nulls if design.has_tests(study) and tested_parameters(study, chosen) else 0):
            resources.get("progress", no_progress)("Testing studies without an effect", number, nulls)
            seed = generator("null", study.settings.fit.seed, number)
            null = _simulated_study(study, chosen, chosen.simulate(recorded, maps, typical, seed=seed), study.by)
            found.append(_null_effects(null, typical, fit, correct).assign(study=number + 1))
        return tables | ({"null_effects": pd.concat(found, ignore_index=True)} if found else {})

    results = run_as("recover", again, out, more_tables, **resources)
    return results, recovery.recovered(results)[1]
