"""The stages of a study's fits: shared parameters, then each group's own, then partial pooling."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from gazewalk.arrays import generator
from gazewalk.fitting.fit import holding_shared
from gazewalk.progress import Progress
from gazewalk.runs import pooling
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits
from gazewalk.runs.labels import EVERYONE
from gazewalk.studyfile.study import Study

FitCases = Callable[[Sequence[Case], str], Fits]  # the second argument names the stage


def _families(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases of each model, density and fold."""
    return [list(group) for _, group in groupby(cases, lambda case: (case.model.name, case.density, case.fold))]


def _shared_cell(study: Study, family: Sequence[Case]) -> Case | None:
    """One fit to a random sample of everyone's training trials. More fixations would add time and little else."""
    first = family[0]
    if not first.model.free_and_shared:
        return None
    trials = generator("shared", first.method.seed).permutation(np.flatnonzero(~study.held_out[first.fold]))
    scored = study.data.per_trial(study.data.position_scored)[trials]
    sample = trials[scored.cumsum() - scored < study.settings.fit.shared_fixations]
    return replace(
        first,
        levels=(EVERYONE,) * len(study.by),
        trials=np.sort(sample),
        is_shared=True,
        method=first.method.for_shared,
    )


def _separately(study: Study, cases: Sequence[Case], fit: FitCases) -> Fits:
    families = [(_shared_cell(study, family), family) for family in _families(cases)]
    first = fit([shared for shared, _ in families if shared], "Fitting shared parameters")
    failures, listed = dict(first.failures), []
    for shared, family in families:
        if shared and shared in first.posteriors:
            model = holding_shared(shared.model, first.posteriors[shared])
            is_doubtful = not first.posteriors[shared].converged
            family = [replace(case, model=model, rests_on_unconverged=is_doubtful) for case in family]
        elif shared:
            failures |= dict.fromkeys(family, "The fit of the shared parameters failed.")
        listed += [shared, *family] if shared else family
    own = fit([case for case in listed if not case.is_shared and case not in failures], "Fitting")
    return replace(
        own,
        cases=listed,
        posteriors={**first.posteriors, **own.posteriors},
        failures=failures | dict(own.failures),
    )


def _pooled(separate: Fits, fit: FitCases, progress: Progress) -> Fits:
    families = _families([case for case in separate.fitted if not case.is_shared])
    again: dict[Case, Case] = {}
    tables = []
    for done, family in enumerate(families):
        progress("Pooling", done, len(families))
        cases, table = pooling.pool(separate.study, {case: separate.posteriors[case] for case in family}, separate.jobs)
        if not table["converged"].all():
            cases = [replace(case, rests_on_unconverged=True) for case in cases]
        again |= dict(zip(family, cases, strict=True))
        tables.append(table)
    shrunken = fit(list(again.values()), "Fitting under the population")
    kept = {case: posterior for case, posterior in separate.posteriors.items() if case not in again}
    return replace(
        separate,
        cases=[again.get(case, case) for case in separate.cases],
        posteriors={**kept, **shrunken.posteriors},
        failures={**separate.failures, **shrunken.failures},
        separate=separate,
        population=pd.concat(tables, ignore_index=True),
    )


def fit_in_stages(study: Study, cases: Sequence[Case], fit: FitCases, progress: Progress) -> Fits:
    separate = _separately(study, cases, fit)
    has_own_fits = any(not case.is_shared for case in separate.fitted)
    return _pooled(separate, fit, progress) if study.settings.fit.pooling == "partial" and has_own_fits else separate
