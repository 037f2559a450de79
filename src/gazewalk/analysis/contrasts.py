"""Contrasts: weights on the means of a column's levels."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import linalg

from gazewalk.data.values import natural_order
from gazewalk.errors import InputError, choices

Contrasts = Mapping[str, Mapping[str, float]]  # by name, then by level


def levels_of(values: Iterable[str]) -> list[str]:
    return sorted(set(values), key=natural_order)


def default_contrasts(levels: list[str]) -> Contrasts:
    """Two levels, or numbered ones, are compared in turn. Otherwise each is compared with the mean of the others."""
    if len(levels) <= 2 or all(level.isdecimal() for level in levels):
        return {f"{second} − {first}": {first: -1, second: 1} for first, second in pairwise(levels)}
    return {f"{level} − others": dict.fromkeys(levels, -1 / (len(levels) - 1)) | {level: 1} for level in levels}


def contrast_matrix(column: str, levels: list[str], contrasts: Contrasts | None = None) -> pd.DataFrame:
    """Weights as [contrast, level], checked."""
    contrasts = contrasts or default_contrasts(levels)
    for name, weights in contrasts.items():
        for level in weights:
            if level not in levels:
                raise InputError(
                    f"The contrast {name} names '{level}', which is not a level of {column}. {choices(level, levels)}"
                )
        size = sum(map(abs, weights.values()))
        if not size or abs(sum(weights.values())) > 0.01 * size:
            raise InputError(
                f"The weights of the contrast {name} sum to "
                f"{sum(weights.values()):g}. They must sum to 0, and not all be 0."
            )
    matrix = pd.DataFrame(
        [[weights.get(level, 0) for level in levels] for weights in contrasts.values()], list(contrasts), levels, float
    )
    # Thirds typed as 0.333 would let a little of the grand mean in.
    used = matrix != 0
    return matrix - used.mul(matrix.sum(axis=1) / used.sum(axis=1), axis=0)


def coding(weights: pd.Series, name: str) -> pd.DataFrame:
    """Predictors as [level, column]: the first's coefficient is the contrast, and the rest span what it leaves."""
    first = weights.to_numpy() / (weights**2).sum()
    rest = linalg.null_space(np.array([np.ones(len(weights)), first]))
    return pd.DataFrame(
        np.column_stack([first, rest]), weights.index, [name, *(f"{name} (rest {k + 1})" for k in range(rest.shape[1]))]
    )


def sum_coding(levels: list[str], name: str) -> pd.DataFrame:
    """Predictors as [level, column], with the intercept as the unweighted mean of the levels."""
    codes = np.vstack([np.eye(len(levels) - 1), -np.ones(len(levels) - 1)])
    return pd.DataFrame(codes, levels, [f"{name}: {level}" for level in levels[:-1]])


def coded(values: pd.Series, codes: pd.DataFrame) -> pd.DataFrame:
    return codes.loc[values].set_axis(values.index)
