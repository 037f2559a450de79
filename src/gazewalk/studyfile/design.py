"""The factors and covariates whose effects a study tests."""

import pandas as pd

from gazewalk.analysis.contrasts import Contrasts, contrast_matrix, levels_of
from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError
from gazewalk.studyfile.base import BaseStudy

_FEWEST_TRIALS_A_FIT = 3


def _is_constant_in_fits(study: BaseStudy, name: str) -> bool:
    return len(study.data.groups(list(dict.fromkeys([*study.by, name])))) == len(study.data.groups(study.by))


def factors(study: BaseStudy) -> dict[str, Contrasts | None]:
    """The conditions that tell fits apart and the columns with contrasts, where they have several levels."""
    names = dict.fromkeys([*study.conditions, *study.settings.contrasts])
    varied = [
        name
        for name in names
        if study.data.trials[name].nunique() > 1 and name not in (*study.settings.analysis.covariates, "image", "trial")
    ]
    return {name: study.settings.contrasts.get(name) for name in varied}


def covariates(study: BaseStudy) -> list[str]:
    """Those that have one value in each fit. The others bear on amplitudes and durations alone."""
    return [name for name in study.settings.analysis.covariates if _is_constant_in_fits(study, name)]


def compared_columns(study: BaseStudy) -> list[str]:
    """Those whose levels may each have maps of their own."""
    return [*factors(study), *(name for name in covariates(study) if name in study.by)]


def has_tests(study: BaseStudy) -> bool:
    return "subject" in study.by and bool(factors(study) or covariates(study))


def _group_columns(study: BaseStudy) -> pd.DataFrame:
    """A row for each fit's group, with its factors and covariates."""
    columns = list(dict.fromkeys([*study.by, *study.settings.contrasts, *covariates(study)]))
    return study.data.trials[columns].drop_duplicates()


def with_group_columns(study: BaseStudy, table: pd.DataFrame) -> pd.DataFrame:
    """A table with the study's `by` columns, joined to the factors and to the covariates as numbers."""
    joined = table.merge(_group_columns(study), on=study.by)
    return joined.assign(**as_numbers(joined[covariates(study)], "A covariate, row"))


def _require_constant_in_fits(study: BaseStudy, name: str) -> None:
    if _is_constant_in_fits(study, name):
        return
    fits = len(study.data.groups([*study.by, name]))
    if len(study.data.trials) >= _FEWEST_TRIALS_A_FIT * fits:
        raise InputError(
            f"'{name}' changes within a fit. Add it to fit.by, which makes {fits:,} fits, or remove it here."
        )
    raise InputError(
        f"'{name}' changes from trial to trial, and a fit needs several trials. To test it on amplitudes and "
        "durations, give it as numbers and name it in analysis.covariates."
    )


def check(study: BaseStudy) -> None:
    """Raise now for whatever would stop the analyses after the fits."""
    trials, numeric = study.data.trials, list(study.settings.analysis.covariates)
    for key, names in ("contrasts", study.settings.contrasts), ("analysis.covariates", numeric):
        with study.located():
            study.data.require_columns(list(names), key)
            if "subject" in names:
                raise InputError(f"{key} names 'subject', but effects are tested across observers. Remove it.")
    for name, contrasts in study.settings.contrasts.items():
        with study.located(f"contrasts.{name}"):
            _require_constant_in_fits(study, name)
            contrast_matrix(name, levels_of(trials[name]), contrasts)
    with study.located("analysis.covariates"):
        numbers = as_numbers(trials[numeric].set_axis(trials["subject"]), "subject")
        for name in numbers:
            if numbers[name].isna().any():
                raise InputError(f"{name} is missing for subject {numbers[name].isna().idxmax()}. Fill it in.")
            if name in study.settings.contrasts:
                raise InputError(f"{name} also has contrasts. Make it a factor or a covariate, not both.")
