"""Means of trials, with intervals that respect that trials share observers and images."""

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.95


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
