"""Partial pooling: from a study's design to a population's predictors and contrasts, and from its draws to a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazewalk.analysis.design import Design, Term, product_name
from gazewalk.errors import InputError
from gazewalk.fitting.population import Contrast, Population
from gazewalk.studyfile import design
from gazewalk.studyfile.base import BaseStudy
from gazewalk.studyfile.study import Study

_FEWEST_OBSERVERS = 3


def _design(study: BaseStudy, levels: Sequence[tuple[str, ...]]) -> Design:
    table = design.with_group_columns(study, pd.DataFrame(levels, columns=study.by))
    return Design(table, design.factors(study), design.covariates(study), study.data.trials)


def _name(term: Term, study: BaseStudy) -> str:
    is_slope = term.columns[0] in design.covariates(study)
    return term.parts[0] if is_slope else product_name([*map("{}: {}".format, term.columns, term.parts, strict=True)])


def population_of(study: Study, levels: Sequence[tuple[str, ...]]) -> Population:
    """For fits with these levels of the study's `by`, which are in the order of their observers."""
    found, observers = _design(study, levels), [each[study.by.index("subject")] for each in levels]
    contrasts = (
        Contrast(_name(term, study), term.rows, term.weights) for term in found.terms() if term.rows is not None
    )
    return Population(pd.factorize(np.array(observers))[0], found.predictors, tuple(contrasts))


def is_possible(observers: Sequence[str]) -> bool:
    return len(set(observers)) >= _FEWEST_OBSERVERS


def check(study: Study) -> None:
    if study.settings.fit.pooling != "partial":
        return
    with study.located("fit.pooling"):
        if "subject" not in study.by or not is_possible(list(study.data.trials["subject"])):
            raise InputError(f'Partial pooling needs "subject" in fit.by, and at least {_FEWEST_OBSERVERS} observers.')
        if _design(study, list(study.data.groups(study.by))).redundant_predictors:
            raise InputError("The conditions and covariates cannot be told apart. Remove one that the others imply.")


def contrast_names(study: BaseStudy) -> dict[tuple[str, ...], str]:
    """From an effect's factor and contrast to its term in a population."""
    terms = _design(study, list(study.data.groups(study.by))).terms()
    return {tuple(term.labels.values()): _name(term, study) for term in terms}
