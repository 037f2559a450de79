"""Partial pooling: from a study's design to a population's predictors and contrasts, and from its draws to a table."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from gazewalk.analysis.contrasts import contrast_matrix, levels_of
from gazewalk.analysis.mixed import independent_columns
from gazewalk.arrays import Floats
from gazewalk.errors import InputError
from gazewalk.fitting.population import Contrast, Population, Quantity
from gazewalk.fitting.posterior import Posterior
from gazewalk.inference.sensitivity import POWERS, power_weights
from gazewalk.studyfile import design
from gazewalk.studyfile.study import Study

_FEWEST_OBSERVERS = 3


class _Factor(NamedTuple):
    name: str
    codes: Floats  # [level, predictor]. Orthonormal codes give every level the same prior
    level: np.ndarray  # of each unit
    contrasts: pd.DataFrame


class _Design:
    """The predictors are the intercept, the factors, the covariates, and each interaction of two factors."""

    def __init__(self, study: Study, levels: Sequence[tuple[str, ...]]) -> None:
        table = design.with_group_columns(study, pd.DataFrame(levels, columns=study.by))
        self.observer, self.factors = pd.factorize(table["subject"])[0], []
        for name, given in design.factors(study).items():
            names = levels_of(study.data.trials[name])
            codes, level = linalg.null_space(np.ones((1, len(names)))), pd.Index(names).get_indexer(table[name])
            self.factors.append(_Factor(name, codes, level, contrast_matrix(name, names, given)))
        covariates = table[design.covariates(study)]
        self._spreads = covariates.std().replace(0, 1)
        self._covariates = ((covariates - covariates.mean()) / self._spreads).to_numpy(float)
        self._pairs: list[tuple[int, int]] = []
        for pair in combinations(range(len(self.factors)), 2):
            self._pairs.append(pair)
            if not self.is_estimable:  # some combination of their levels has no fit
                self._pairs.pop()

    def _rows(self, codes: Sequence[Floats], covariates: Floats) -> Floats:
        crossed = [(codes[a][:, :, None] * codes[b][:, None]).reshape(len(covariates), -1) for a, b in self._pairs]
        return np.hstack([np.ones((len(covariates), 1)), *codes, covariates, *crossed])

    @property
    def predictors(self) -> Floats:
        return self._rows([factor.codes[factor.level] for factor in self.factors], self._covariates)

    @property
    def is_estimable(self) -> bool:
        predictors = pd.DataFrame(self.predictors[:, 1:])
        return independent_columns(predictors).shape == predictors.shape

    def _at_levels(self, varied: Sequence[int]) -> Floats:
        """A row for each combination of these factors' levels, with everything else at its mean."""
        cells = np.array(list(product(*(range(len(self.factors[k].codes)) for k in varied))))
        codes = [np.zeros((len(cells), factor.codes.shape[1])) for factor in self.factors]
        for k, level in zip(varied, cells.T, strict=True):
            codes[k] = self.factors[k].codes[level]
        return self._rows(codes, np.zeros((len(cells), len(self._spreads))))

    def contrasts(self) -> Iterator[Contrast]:
        for varied in [*((k,) for k in range(len(self.factors))), *self._pairs]:
            factors = [self.factors[k] for k in varied]
            for chosen in product(*(factor.contrasts.iterrows() for factor in factors)):
                names = [f"{factor.name}: {name}" for factor, (name, _) in zip(factors, chosen, strict=True)]
                weights = np.prod(list(product(*(weights for _, weights in chosen))), axis=1)
                yield Contrast(" × ".join(names), self._at_levels(varied), weights)
        for unit, (name, spread) in zip(np.eye(len(self._spreads)), self._spreads.items(), strict=True):
            codes = [np.zeros((2, factor.codes.shape[1])) for factor in self.factors]
            yield Contrast(
                f"per unit of {name}", self._rows(codes, np.outer([-0.5, 0.5], unit)), np.array([-1, 1]) / spread
            )


def population_of(study: Study, levels: Sequence[tuple[str, ...]]) -> Population:
    """For fits with these levels of the study's `by`, which are in the order of their observers."""
    found = _Design(study, levels)
    return Population(found.observer, found.predictors, tuple(found.contrasts()))


def is_possible(observers: Sequence[str]) -> bool:
    return len(set(observers)) >= _FEWEST_OBSERVERS


def check(study: Study) -> None:
    if study.settings.fit.pooling != "partial":
        return
    with study.located("fit.pooling"):
        if "subject" not in study.by or not is_possible(list(study.data.trials["subject"])):
            raise InputError(f'Partial pooling needs "subject" in fit.by, and at least {_FEWEST_OBSERVERS} observers.')
        if not _Design(study, list(study.data.groups(study.by))).is_estimable:
            raise InputError("The conditions and covariates cannot be told apart. Remove one that the others imply.")


def population_table(common: Posterior) -> pd.DataFrame:
    """A row for each mean, SD and contrast, under the name that its draws have."""
    table = pd.DataFrame.from_dict(common.settings["population"], "index", columns=list(Quantity._fields))
    names, is_above = list(table.index), common.draws > 0
    numbers, reweighted = (each(names).set_index("parameter") for each in (common.summary, common.prior_sensitivity))
    table = table.join(numbers[["mean", "sd", "q05", "q50", "q95"]]).assign(above_zero=is_above.mean())
    table = table.join(numbers[["ess", "r_hat", "pareto_k", "modes", "converged"]]).assign(draws=names)
    assert common.log_prior is not None
    table["prior_sensitivity"] = reweighted["prior_sensitivity"]
    for name, power in POWERS.items():
        table[f"mean_{name}"] = reweighted[f"mean_{name}"]
        table[f"above_zero_{name}"] = power_weights(common.log_prior, power) @ is_above.astype(float)
    return table
