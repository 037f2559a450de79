"""Linear mixed models, through mixedlm. Users' names never enter a formula."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mixedlm
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from gazewalk.analysis.intervals import LEVEL
from gazewalk.arrays import Floats
from gazewalk.errors import InputError

INTERCEPT = "intercept"


@dataclass(frozen=True, eq=False)
class MixedFit:
    terms: list[str]
    beta: Floats
    covariance: Floats
    random_sd: dict[str, float]  # by "group" or "group: slope", and "residual"
    singular: bool  # a random effect's variance is estimated as zero
    converged: bool
    observations: int
    deviance: float  # with REML, its criterion
    result: Any = None  # mixedlm's, and None where there are no random effects

    @cached_property
    def fixed(self) -> pd.DataFrame:
        """Coefficients with Satterthwaite's tests and 95% intervals."""
        df = mixedlm.satterthwaite_df(self.result).df if self.result else self.observations - len(self.terms)
        error = np.sqrt(np.diag(self.covariance))
        reach, t = stats.t.ppf((1 + LEVEL) / 2, df) * error, self.beta / error
        columns = {"estimate": self.beta, "se": error, "low": self.beta - reach, "high": self.beta + reach}
        return pd.DataFrame({"term": self.terms, **columns, "df": df, "t": t, "p": 2 * stats.t.sf(abs(t), df)})

    @property
    def criteria(self) -> dict[str, float]:
        """How well a fit by maximum likelihood describes the data, for its number of parameters."""
        count = len(self.terms) + len(self.random_sd)
        return {
            "log_likelihood": -self.deviance / 2,
            "deviance": self.deviance,
            "aic": self.deviance + 2 * count,
            "bic": self.deviance + np.log(self.observations) * count,
        }

    def bootstrap(self, count: int, rng: np.random.Generator) -> Floats:
        """Coefficients refitted to data simulated from this fit, as [sample, term]."""
        if not self.result:
            return rng.multivariate_normal(self.beta, self.covariance, count)
        with warnings.catch_warnings(action="ignore"):
            samples = np.asarray(mixedlm.bootMer(self.result, nsim=count, seed=int(rng.integers(2**31))).beta_samples)
        return samples[np.isfinite(samples).all(axis=1)]


def mixed_model(
    response: ArrayLike,
    predictors: pd.DataFrame,
    groups: pd.DataFrame,
    slopes: Mapping[str, Sequence[str]] | None = None,
    *,
    reml: bool = True,
) -> MixedFit:
    """`response ~ 1 + predictors + (1 + slopes || group)` for each column of `groups`. Predictors are numbers.

    A group with one level, or with a level for each row, has no variance of its own and is left out.
    """
    y = np.asarray(response, np.float64)
    design = np.column_stack([np.ones(len(y)), predictors.to_numpy(np.float64)])
    terms = [INTERCEPT, *predictors]
    if len(y) <= len(terms) or np.linalg.matrix_rank(design) < len(terms):
        raise InputError(f"{len(y)} observation(s) cannot tell apart the effects of {', '.join(terms)}.")
    beta = np.linalg.lstsq(design, y)[0]
    variance = ((y - design @ beta) ** 2).sum() / (len(y) - len(terms))
    if not variance > 1e-24 * (y**2).mean():
        raise InputError("The values do not vary, so there is nothing to test.")
    varied = [name for name in groups if 1 < groups[name].nunique() < len(y)]
    if not varied:
        covariance = variance * np.linalg.inv(design.T @ design)
        deviance = len(y) * (1 + np.log(2 * np.pi * variance * (1 - len(terms) / len(y))))
        return MixedFit(terms, beta, covariance, {"residual": float(np.sqrt(variance))}, False, True, len(y), deviance)

    safe = {name: f"x{k}" for k, name in enumerate(predictors)}
    table = pd.DataFrame(design[:, 1:], columns=list(safe.values())).assign(y=y)
    parts = ["y ~ 1", *safe.values()]
    names: dict[tuple[str, str], str] = {}
    for k, group in enumerate(varied):
        own = (slopes or {}).get(group, ())
        table[f"g{k}"] = pd.factorize(groups[group])[0].astype(str)
        parts.append(f"({' + '.join(['1', *(safe[name] for name in own)])} {'||' if own else '|'} g{k})")
        names |= {(f"g{k}", "(Intercept)"): group} | {(f"g{k}", safe[name]): f"{group}: {name}" for name in own}
    # Its warnings are about singular fits and convergence, which the result reports.
    with warnings.catch_warnings(action="ignore"):
        result = mixedlm.lmer(" + ".join(parts), table, REML=reml)
    found = result.VarCorr().groups.values()
    random_sd = {names[each.grouping_factor, term]: float(sd) for each in found for term, sd in each.stddev.items()}
    is_singular = min(random_sd.values()) < 1e-4 * result.sigma
    random_sd["residual"] = float(result.sigma)
    return MixedFit(
        terms,
        result.beta,
        result.vcov(),
        random_sd,
        bool(is_singular),
        bool(result.converged),
        len(y),
        float(result.deviance),
        result,
    )


def independent_columns(predictors: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that the intercept and earlier columns already span."""
    kept: list[str] = []
    for name in predictors:
        design = np.column_stack([np.ones(len(predictors)), predictors[[*kept, name]]])
        if np.linalg.matrix_rank(design, tol=1e-9 * np.linalg.norm(design)) == design.shape[1]:
            kept.append(name)
    return predictors[kept]


def box_cox(values: ArrayLike, design: Floats) -> tuple[Floats, float, float]:
    """Values under the power from −2 to 2 that suits a linear model with this design best (Box & Cox 1964).

    Returns them with the power, and with the shift that was added first to make them positive.
    """
    y = np.asarray(values, np.float64)
    shift = 0.0 if y.min() > 0 else float(np.ptp(y) / 2 - y.min()) or 1.0
    # Relative to the geometric mean, residual sums of squares compare across powers.
    typical = stats.gmean(y + shift)
    powers = np.linspace(-2, 2, 41).round(1)
    candidates = np.column_stack([stats.boxcox((y + shift) / typical, power) for power in powers])
    residuals = candidates - design @ np.linalg.lstsq(design, candidates)[0]
    best = int((residuals**2).sum(axis=0).argmin())
    return stats.boxcox(y + shift, powers[best]), float(powers[best]), shift
