"""Each model's simulation of a study's trials, and these beside the observed ones."""

from collections.abc import Mapping

import pandas as pd

from gazewalk.arrays import Ints, generator
from gazewalk.data.scanpaths import Scanpaths, concatenate
from gazewalk.plots.style import OBSERVED
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits
from gazewalk.studyfile.base import BaseStudy

Simulations = Mapping[tuple[str, str], Scanpaths]


def _mirrored_trials(case: Case) -> Ints:
    """Each trial once: with folds, in the fold that holds it out."""
    return case.trials[case.study.held_out[:, case.trials].argmax(axis=0) == case.fold]


def simulations(fits: Fits) -> Simulations:
    """For each (model, density), the observed trials simulated once, each with a draw from its fit's posterior."""

    def simulated(case: Case, jobs: int) -> Scanpaths:
        rng = generator("simulation", fits.study.settings.fit.seed, case.labels)
        template = fits.study.data.take(_mirrored_trials(case))
        return case.model.simulate(template, case.maps, fits.posteriors.get(case), seed=rng, jobs=jobs)

    cases = [case for case in fits.comparable if len(_mirrored_trials(case))]
    parts: dict[tuple[str, str], list[Scanpaths]] = {}
    for case, paths in zip(cases, fits.each(simulated, cases), strict=True):
        parts.setdefault((case.model.name, case.density), []).append(paths)
    return {key: concatenate(each) for key, each in parts.items()}


def source_label(study: BaseStudy, model: str, density: str) -> str:
    return f"{model} ({density})" if len(study.density_names) > 1 or model == OBSERVED else model


def _among(data: Scanpaths, trials: pd.DataFrame) -> Scanpaths:
    return data.take(pd.MultiIndex.from_frame(data.trials).isin(pd.MultiIndex.from_frame(trials)))


def sources(study: BaseStudy, simulated: Simulations) -> dict[str, Scanpaths]:
    """The observed scanpaths, and then each model's simulated ones, by their names in a legend.

    Trials that a failed fit left without a simulation are left out of the observed ones too.
    """
    observed = study.data
    mirrored = next(iter(simulated.values()), observed).trials
    if len(mirrored) < len(observed.trials):
        observed = _among(observed, mirrored)
    return {OBSERVED: observed} | {source_label(study, *key): paths for key, paths in simulated.items()}


def held_out_sources(study: BaseStudy, simulated: Simulations) -> dict[str, Scanpaths]:
    held_out = study.data.trials[study.held_out.any(axis=0)]
    return {name: _among(paths, held_out) for name, paths in sources(study, simulated).items()}
