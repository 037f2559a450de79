"""Which task, which observer? Each candidate's likelihood of each held-out scanpath."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from gazewalk.analysis.contrasts import levels_of
from gazewalk.arrays import Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError, choices
from gazewalk.models.likelihood import Likelihood
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits
from gazewalk.studyfile.study import Study

_DRAWS = 25


def _as_if(data: Scanpaths, column: str, level: str) -> Scanpaths:
    """The trials with a candidate's condition, for its maps. They keep their observer, whom every map leaves out."""
    return data if column == "subject" else replace(data, trials=data.trials.assign(**{column: level}))


def check(study: Study, column: str) -> None:
    if column not in study.by:
        raise InputError(
            f"Only a column of fit.by can be identified, and '{column}' is none. {choices(column, study.by)}"
        )
    levels = levels_of(study.data.trials[column])
    if len(levels) < 2:
        raise InputError(f"{column} has one level, so there is nothing to identify.")
    for name in study.density_names:
        if column == "subject" and column in study.density_settings[name].by:
            raise InputError(
                f"The density {name} has maps for each observer, which would give the answer away. Remove it."
            )
        with study.located(f"densities.{name}, which needs maps of every image for every {column}"):
            for level in levels:
                study.densities(name).check(_as_if(study.data, column, level))


def _candidates(case: Case, family: Sequence[Case], column: str) -> dict[str, list[Case]]:
    """For each level, the fits that stand for it."""
    alike = [
        each
        for each in family
        if all(each.labels[name] == case.labels[name] for name in case.study.conditions if name != column)
    ]
    levels = levels_of(each.labels[column] for each in family)
    if column != "subject" and "subject" in case.study.by:
        own = [each for each in alike if each.labels["subject"] == case.labels["subject"]]
        # Without fits of one's own in every condition, any of one's own would point to the observer and not the
        # condition.
        alike = own if len(own) == len(levels) else [each for each in alike if each not in own]
    return {level: [each for each in alike if each.labels[column] == level] for level in levels}


def equal_lengths(data: Scanpaths, trials: Ints, column: str) -> Ints:
    """How many fixations each of these trials keeps, so that lengths have the same distribution at every level.

    Any fit explains long trials better or worse than short ones, so their length alone would give the level away.
    """
    counts, kept = pd.Series(data.counts[trials]), data.counts.copy()
    by_level = counts.groupby(data.trials[column].to_numpy()[trials])
    quantiles = (by_level.rank(method="first") - 0.5) / by_level.transform("size")
    kept[trials] = np.min([np.quantile(own, quantiles, method="inverted_cdf") for _, own in by_level], axis=0)
    return kept


def _log_likelihoods(fits: Fits, candidate: Case, data: Scanpaths) -> Floats:
    """Of each trial, in space and time, averaged over the candidate's posterior."""
    draws, model = fits.posteriors[candidate].draws, candidate.fit.model
    values = model.values(draws.iloc[:: max(len(draws) // _DRAWS, 1)])
    likelihood = Likelihood.of(model, data, candidate.maps)
    parts = [likelihood.by_trial(likelihood.spatial(values))]
    parts += [likelihood.by_trial(likelihood.temporal(values), of_durations=True)] if model.timer else []
    return sum(special.logsumexp(part, axis=0) - np.log(len(part)) for part in parts)  # type: ignore[return-value]


def candidate_likelihoods(fits: Fits, model: str, density: str, column: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The held-out trials that have a fit for every level, and their log likelihoods as [trial, level]."""
    fitted = [
        case for case in fits.fitted if (case.model.name, case.density) == (model, density) and not case.is_shared
    ]

    data = fits.study.data
    shortened = data.first(equal_lengths(data, np.flatnonzero(fits.study.held_out.any(axis=0)), column))
    # Whether a trial's last duration is scored would show that it was cut.
    shortened = replace(shortened, went_on=np.zeros_like(data.went_on))

    def one(case: Case, _: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        test = shortened.take(case.test_trials)
        found = {}
        for level, cases in _candidates(case, [each for each in fitted if each.fold == case.fold], column).items():
            each_fit = [_log_likelihoods(fits, each, _as_if(test, column, level)) for each in cases]
            found[level] = (
                special.logsumexp(each_fit, axis=0) - np.log(len(cases)) if cases else np.full(len(test.trials), np.nan)
            )
        return test.trials, pd.DataFrame(found)

    parts = fits.each(one, [case for case in fitted if len(case.test_trials)])
    trials, table = (pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True))
    known = table.notna().all(axis="columns")
    if not known.any():
        raise InputError(f"No held-out trial has a fit for every {column} to be compared with.")
    return trials[known], table[known]
