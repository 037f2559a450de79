"""A linear model of factors, covariates and each pair of factors' interaction, with the contrasts that it tests."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from gazewalk.analysis.contrasts import Contrasts, contrast_matrix, levels_of
from gazewalk.arrays import Floats
from gazewalk.errors import InputError

Factors = Mapping[str, Contrasts | None]


def product_name(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else " × ".join(f"({part})" for part in parts)


class Term(NamedTuple):
    """A contrast, as weights on the model's values at some rows of predictors."""

    columns: tuple[str, ...]  # a factor, a covariate, or two factors that interact
    parts: tuple[str, ...]  # the contrast's name in each of them
    rows: Floats | None  # None where some combination of the levels has no data
    weights: Floats

    @property
    def labels(self) -> dict[str, str]:
        return {"factor": ":".join(self.columns), "contrast": product_name(self.parts)}

    @property
    def on_coefficients(self) -> Floats:
        if self.rows is None:
            raise InputError("Some combination of their levels has no data.")
        return self.weights @ self.rows


class _Factor(NamedTuple):
    name: str
    codes: Floats  # [level, predictor]. Orthonormal codes give every level the same prior
    level: np.ndarray  # of each row
    contrasts: pd.DataFrame


class Design:
    """A main effect is that of the levels' unweighted means, whatever their numbers of rows."""

    def __init__(
        self, table: pd.DataFrame, factors: Factors, covariates: Sequence[str] = (), whole: pd.DataFrame | None = None
    ) -> None:
        """The levels are those of `whole`, where `table` may lack some."""
        self._factors = []
        for name, given in factors.items():
            names = levels_of((table if whole is None else whole)[name])
            codes, level = linalg.null_space(np.ones((1, len(names)))), pd.Index(names).get_indexer(table[name])
            self._factors.append(_Factor(name, codes, level, contrast_matrix(name, names, given)))
        numbers = table[list(covariates)].astype(float)
        self._spreads = numbers.std().replace(0, 1).fillna(1)
        self._covariates = ((numbers - numbers.mean()) / self._spreads).to_numpy(float)
        self._pairs: list[tuple[int, int]] = []
        for pair in combinations(range(len(self._factors)), 2):
            redundant = self.redundant_predictors
            self._pairs.append(pair)
            if self.redundant_predictors > redundant:
                self._pairs.pop()

    def _rows(self, codes: Sequence[Floats], covariates: Floats) -> Floats:
        crossed = [(codes[a][:, :, None] * codes[b][:, None]).reshape(len(covariates), -1) for a, b in self._pairs]
        return np.hstack([np.ones((len(covariates), 1)), *codes, covariates, *crossed])

    @property
    def predictors(self) -> Floats:
        """With the intercept first."""
        return self._rows([factor.codes[factor.level] for factor in self._factors], self._covariates)

    @property
    def redundant_predictors(self) -> int:
        predictors = self.predictors
        return int(predictors.shape[1] - np.linalg.matrix_rank(predictors, tol=1e-9 * np.linalg.norm(predictors)))

    def _at_levels(self, varied: Sequence[int]) -> Floats:
        """A row for each combination of these factors' levels, with everything else at its mean."""
        cells = np.array(list(product(*(range(len(self._factors[k].codes)) for k in varied))))
        codes = [np.zeros((len(cells), factor.codes.shape[1])) for factor in self._factors]
        for k, level in zip(varied, cells.T, strict=True):
            codes[k] = self._factors[k].codes[level]
        return self._rows(codes, np.zeros((len(cells), len(self._spreads))))

    def terms(self) -> Iterator[Term]:
        """The factors' contrasts, the products of two factors' contrasts, and the covariates' slopes."""
        positions = range(len(self._factors))
        for varied in [*combinations(positions, 1), *combinations(positions, 2)]:
            factors = [self._factors[k] for k in varied]
            rows = self._at_levels(varied) if len(varied) == 1 or varied in self._pairs else None
            for chosen in product(*(factor.contrasts.iterrows() for factor in factors)):
                weights = np.prod(list(product(*(weights for _, weights in chosen))), axis=1)
                yield Term(tuple(each.name for each in factors), tuple(name for name, _ in chosen), rows, weights)
        codes = [np.zeros((2, factor.codes.shape[1])) for factor in self._factors]
        for unit, (name, spread) in zip(np.eye(len(self._spreads)), self._spreads.items(), strict=True):
            rows = self._rows(codes, np.outer([-0.5, 0.5], unit))
            yield Term((name,), (f"per unit of {name}",), rows, np.array([-1, 1]) / spread)
