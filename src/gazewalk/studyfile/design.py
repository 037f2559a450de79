"""The factors and covariates whose effects a study tests."""

import pandas as pd

from gazewalk.analysis.contrasts import Contrasts, contrast_matrix, levels_of
from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError
from gazewalk.studyfile.base import BaseStudy


def factors(study: BaseStudy) -> dict[str, Contrasts | None]:
    """The conditions that tell fits apart and the columns with contrasts, where they have several levels."""
    names = dict.fromkeys([*study.conditions, *study.settings.contrasts])
    varied = [
        name
        for name in names
        if study.data.trials[name].nunique() > 1 and name not in (*covariates(study), "image", "trial")
    ]
    return {name: study.settings.contrasts.get(name) for name in varied}


def covariates(study: BaseStudy) -> list[str]:
    return list(study.settings.analysis.covariates)


def _group_columns(study: BaseStudy) -> pd.DataFrame:
    """A row for each fit's group, with its factors and covariates."""
    columns = list(dict.fromkeys([*study.by, *study.settings.contrasts, *covariates(study)]))
    return study.data.trials[columns].drop_duplicates()


def with_group_columns(study: BaseStudy, table: pd.DataFrame) -> pd.DataFrame:
    """A table with the study's `by` columns, joined to the factors and to the covariates as numbers."""
    joined = table.merge(_group_columns(study), on=study.by)
    return joined.assign(**as_numbers(joined[covariates(study)], "A covariate, row"))


def check(study: BaseStudy) -> None:
    """Raise now for whatever would stop the analyses after the fits."""
    trials = study.data.trials
    for key, names in ("contrasts", study.settings.contrasts), ("analysis.covariates", covariates(study)):
        with study.located():
            study.data.require_columns(list(names), key)
        with study.located(key):
            for name in names:
                if name == "subject" or any(
                    trials[name].iloc[group].nunique() > 1 for group in study.data.groups(study.by).values()
                ):
                    raise InputError(
                        f"'{name}' must have one value for each fit, and not be the "
                        "observer. Add it to fit.by, or remove it here."
                    )
    for name, contrasts in study.settings.contrasts.items():
        with study.located(f"contrasts.{name}"):
            contrast_matrix(name, levels_of(trials[name]), contrasts)
    with study.located("analysis.covariates"):
        numbers = as_numbers(trials[covariates(study)].set_axis(trials["subject"]), "subject")
        for name in numbers:
            if numbers[name].isna().any():
                raise InputError(f"{name} is missing for subject {numbers[name].isna().idxmax()}. Fill it in.")
            if name in study.settings.contrasts:
                raise InputError(f"{name} also has contrasts. Make it a factor or a covariate, not both.")
