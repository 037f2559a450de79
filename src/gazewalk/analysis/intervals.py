"""Means of trials, with intervals that respect that trials share observers and images."""

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.95
_LEAST_CORRELATION = 0.03  # between outcomes in one cluster. A few errors cannot show that they cluster


def clustered_mean(values: pd.Series, weights: pd.Series, clusters: pd.DataFrame) -> dict[str, float]:
    """A weighted mean with its 95% interval, robust to clustering by each column (Cameron, Gelbach & Miller 2011).

    A column with one level is left out, so the interval then speaks of that level alone. With none left it is NaN.
    """
    known = values.notna() & (weights > 0)
    values, weights, clusters = values[known], weights[known] / weights[known].sum(), clusters[known]
    mean = float(values @ weights) if len(values) else np.nan
    influence = weights * (values - mean)

    def variance(columns: list[str]) -> float:
        sums = influence.groupby([clusters[name] for name in columns]).sum()
        return float(len(sums) / (len(sums) - 1) * (sums**2).sum())

    varied = [name for name in clusters if clusters[name].nunique() > 1]
    if not varied:
        return {"mean": mean, "low": np.nan, "high": np.nan}
    one_way = [variance([name]) for name in varied]
    # The two-way sum can fall below either part by chance.
    error = np.sqrt(max(*one_way, sum(one_way) - (len(varied) - 1) * variance(varied)))
    reach = float(stats.t.ppf((1 + LEVEL) / 2, clusters[varied].nunique().min() - 1) * error)
    return {"mean": mean, "low": mean - reach, "high": mean + reach}


def clustered_rate(values: pd.Series, weights: pd.Series, clusters: pd.DataFrame) -> dict[str, float]:
    """The same for a share: an exact binomial interval for the effective number of trials (Korn & Graubard 1998)."""
    found, known = clustered_mean(values, weights, clusters), values.notna() & (weights > 0)
    if np.isnan(found["low"]):
        return found
    rate, weights, levels = float(np.clip(found["mean"], 0, 1)), weights[known], clusters[known].nunique()
    trials = weights.sum() ** 2 / (weights**2).sum()
    size = trials / (1 + _LEAST_CORRELATION * (trials / levels[levels > 1].min() - 1))
    if (reach := found["high"] - found["mean"]) > 1e-9:
        size = min(size, rate * (1 - rate) * (stats.norm.ppf((1 + LEVEL) / 2) / reach) ** 2)
    hits, tail = rate * size, (1 - LEVEL) / 2
    low = stats.beta.ppf(tail, hits, size - hits + 1) if rate > 0 else 0.0
    return {"mean": rate, "low": low, "high": stats.beta.isf(tail, hits + 1, size - hits) if rate < 1 else 1.0}
