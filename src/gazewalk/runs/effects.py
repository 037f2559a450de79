"""A study's tests of effects on parameters, and the estimates that they rest on."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from gazewalk.analysis.coupling import CENTERED
from gazewalk.analysis.effects import parameter_effects
from gazewalk.errors import InputError
from gazewalk.fitting.correction import NOISE_SHARE, Correction, with_comparable_timer
from gazewalk.inference.sensitivity import POWERS
from gazewalk.models.definition import NOISE
from gazewalk.models.model import Model
from gazewalk.runs.correction import correction_of, needs_correction
from gazewalk.runs.fits import Fits
from gazewalk.runs.labels import FitName
from gazewalk.studyfile import design
from gazewalk.studyfile.base import BaseStudy

MEAN_DURATION = "mean_duration"
_MEANS = ["mean", *(f"mean_{name}" for name in POWERS)]
Correct = Callable[[Correction, FitName], pd.DataFrame]


def tested_parameters(study: BaseStudy, model: Model) -> list[str]:
    """The mean duration stands for the Gamma timer's rate, which also changes with its shape."""
    if study.settings.analysis.correction == "none":
        return [name for name in model.priors if name not in model.shared]
    own = [name for name in with_comparable_timer(model).priors if name not in (*model.shared, "log_rate")]
    return [*own, MEAN_DURATION] if model.timer else own


def _mean_durations(study: BaseStudy) -> pd.DataFrame:
    training = study.data.take(study.trains)
    rows = training.labelled(training.fixations[["duration"]])[training.duration_scored]
    means = rows.groupby(study.by, sort=False)["duration"].agg(mean="mean", sd="sem").reset_index()
    return means.assign(**dict.fromkeys(_MEANS, means["mean"]), parameter=MEAN_DURATION, converged=True)


def _posterior_means(fits: Fits, model: str, density: str) -> pd.DataFrame:
    table = fits.sensitivity if fits.study.settings.fit.gives_draws else fits.parameters
    rows = table[(table["model"] == model) & (table["density"] == density)]
    means = rows.reindex(columns=[*fits.study.by, "parameter", *_MEANS, "sd", "converged"])
    return means.assign(**{name: means[name].fillna(means["mean"]) for name in _MEANS})


def with_durations(study: BaseStudy, model: Model, density: str, *estimates: pd.DataFrame) -> pd.DataFrame:
    """Of these estimates and the mean durations, those that are tested."""
    names, rows = tested_parameters(study, model), pd.concat([*estimates, _mean_durations(study)], ignore_index=True)
    if NOISE in names:
        names.insert(names.index(NOISE), NOISE_SHARE)
    rows = rows[rows["parameter"].isin(names)].sort_values(
        "parameter", key=lambda each: each.map(names.index), kind="stable"
    )
    return rows.assign(model=model.name, density=density)[["model", "density", *rows]]


def _estimates(fits: Fits, timers: Fits | None, correct: Correct, model: Model, density: str) -> pd.DataFrame:
    study, parts = fits.study, [_posterior_means(fits, model.name, density)]
    if needs_correction(study, model, density):
        typical = parts[0].groupby("parameter", sort=False)["mean"].median().to_dict()
        labels = FitName.of({"model": model.name, "density": density})
        parts = [correct(correction_of(study, model, density, typical), labels)]
    elif timers and "t_alpha" in model.timer_parameters and study.settings.analysis.correction != "none":
        spatial = parts[0][~parts[0]["parameter"].isin(model.timer_parameters)]
        parts = [spatial, _posterior_means(timers, CENTERED, density)]
    return with_durations(study, model, density, *parts)


def of_each_model(study: BaseStudy, estimates: pd.DataFrame, analysis: Callable[..., pd.DataFrame]) -> pd.DataFrame:
    """`analysis` takes one model's and density's estimates, the factors and the covariates."""
    joined, factors = design.with_group_columns(study, estimates), design.factors(study)
    parts = [
        analysis(rows, factors, design.covariates(study)).assign(
            model=model, density=density, converged=np.all(rows["converged"])
        )
        for (model, density), rows in joined.groupby(["model", "density"], sort=False)
    ]
    table = pd.concat(parts, ignore_index=True)
    return table[["model", "density", *table.columns.drop(["model", "density"])]]


def effects_of(study: BaseStudy, estimates: pd.DataFrame, value: str = "mean") -> pd.DataFrame:
    return of_each_model(study, estimates, partial(parameter_effects, value=value))


def effect_tables(fits: Fits, timers: Fits | None, correct: Correct) -> Mapping[str, pd.DataFrame]:
    """Pooled estimates borrow from each other, so tests start from the separate fits."""
    study, separate, parts, failures = fits.study, fits.separate or fits, [], []
    for name, density in separate.parameters[["model", "density"]].drop_duplicates().to_numpy().tolist():
        if design.has_tests(study) and tested_parameters(study, study.models[name]):
            try:
                parts.append(_estimates(separate, timers, correct, study.models[name], density))
            except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:  # it must not cost the other results
                failures.append({"model": name, "density": density, "error": str(error)})
    tables = {"untested": pd.DataFrame(failures)} if failures else {}
    if parts:
        estimates = pd.concat(parts, ignore_index=True)
        tables |= {"tested_estimates": estimates, "effects": effects_of(study, estimates)}
    return tables
