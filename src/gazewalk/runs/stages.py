"""The stages of a study's fits: each group's, tied only by shared parameters, and then partial pooling."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from gazewalk.fitting.joint import JointFit
from gazewalk.runs import pooling
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits
from gazewalk.runs.labels import EVERYONE
from gazewalk.studyfile.study import Study

FitCases = Callable[[Study, Sequence[Case], str], Fits]  # the last argument names the stage


def _families(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases of each model, density and fold."""
    return [list(group) for _, group in groupby(cases, lambda case: (case.model.name, case.density, case.fold))]


def _together(family: Sequence[Case], joint: JointFit) -> list[Case]:
    """A case for what the family has in common, and then its own."""
    trials = np.sort(np.concatenate([case.trials for case in family]))
    everyone = replace(family[0], levels=(EVERYONE,) * len(family[0].levels), trials=trials)
    return [replace(case, joint=joint, position=position) for position, case in enumerate([everyone, *family])]


def _sharing(study: Study, family: list[Case]) -> list[Case]:
    first = family[0]
    if len(family) == 1 or not first.model.free_and_shared:
        return family
    # A shared parameter means the same for everyone only if what the model learns by counting is the same too.
    model = first.model.completed_on(study.training(first.fold), first.maps)
    family = [replace(case, model=model) for case in family]
    return _together(family, JointFit([case.fit for case in family], study.settings.fit.shared_fixations))


def _pooled(separate: Fits, fit: FitCases) -> Fits:
    study = separate.study
    again: dict[Case, list[Case]] = {}
    for family in _families(separate.fitted):
        own = sorted((case for case in family if not case.is_shared), key=lambda case: case.labels["subject"])
        if own[0].reported and pooling.is_possible([case.labels["subject"] for case in own]):
            population = pooling.population_of(study, [case.levels for case in own])
            peaks = [each for case in own if len(each := separate.posteriors[case].peaks)]  # DREAM finds none
            joint = JointFit([case.fit for case in own], study.settings.fit.shared_fixations, population, peaks)
            common, *pooled = _together(own, joint)
            again |= {case: [] for case in family} | {case: [new] for case, new in zip(own, pooled, strict=True)}
            again[family[0]].insert(0, common)
    cases = [new for case in separate.cases for new in again.get(case, [case])]
    shrunken = fit(study, [new for each in again.values() for new in each], "Pooling")
    kept = {case: posterior for case, posterior in separate.posteriors.items() if case not in again}
    posteriors, failures = {**kept, **shrunken.posteriors}, {**separate.failures, **shrunken.failures}
    return replace(separate, cases=cases, posteriors=posteriors, failures=failures, separate=separate)


def fit_separately(study: Study, cases: Sequence[Case], fit: FitCases) -> Fits:
    return fit(study, [case for family in _families(cases) for case in _sharing(study, family)], "Fitting")


def fit_in_stages(study: Study, cases: Sequence[Case], fit: FitCases) -> Fits:
    separate = fit_separately(study, cases, fit)
    return _pooled(separate, fit) if study.settings.fit.pooling == "partial" else separate
