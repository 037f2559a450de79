"""Regression whose tests rest on how clusters of rows, such as observers, differ among themselves.

Each cluster may have its own intercept, slopes and variance, and none of them has to be modelled. The errors are the
bias-reduced cluster-robust ones, with Satterthwaite's degrees of freedom (Pustejovsky & Tipton 2018). In a complete
design that gives the paired t test, Welch's test, or the t test on observers' slopes.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gazewalk.analysis.intervals import LEVEL
from gazewalk.arrays import Floats, Ints
from gazewalk.errors import InputError

_TINY = 1e-9
_MOST_CORRELATION = 0.999


class Estimate(NamedTuple):
    estimate: float
    variance: float
    df: float
    weights: Floats  # of the rows, which give the estimate

    def widened(self, variance: float, df: float = np.inf) -> Estimate:
        """With a further, independent error."""
        total = self.variance + variance
        return self._replace(variance=total, df=total**2 / (self.variance**2 / self.df + variance**2 / df))

    def test(self) -> dict[str, float]:
        se = float(np.sqrt(self.variance))
        t, reach = self.estimate / se, stats.t.ppf((1 + LEVEL) / 2, self.df) * se
        ends = {"low": self.estimate - reach, "high": self.estimate + reach}
        return {
            "estimate": self.estimate,
            **ends,
            "se": se,
            "df": self.df,
            "t": t,
            "p": 2 * stats.t.sf(abs(t), self.df),
        }


class ClusteredRegression:
    """Rows are weighted as under random intercepts, so a cluster that lacks a condition does not bias it."""

    def __init__(self, values: Floats, predictors: Floats, clusters: pd.Series, strata: Ints | None = None) -> None:
        """Clusters in different `strata`, which has a number for each row, may differ in their variance."""
        self._values, self._cluster = values, pd.factorize(clusters)[0]
        self.counts = np.bincount(self._cluster)
        self._strata = np.zeros(len(self.counts), np.int64)
        self._strata[self._cluster] = 0 if strata is None else strata
        self.correlation = 0.0  # between two rows of a cluster, as estimated
        for _ in range(3):
            self._fit(predictors)
            self.correlation = self._correlation_of(values - predictors @ self.coefficients)
        self._fit(predictors)
        members = pd.Series(self._cluster).groupby(self._cluster).indices.values()
        self._leverages, self._axes = np.linalg.eigh([self._basis[own].T @ self._basis[own] for own in members])

    def _whitened(self, values: Floats) -> Floats:
        correlation = np.clip(self.correlation, 0, _MOST_CORRELATION)
        removed = 1 - np.sqrt((1 - correlation) / (1 + (self.counts - 1) * correlation))
        return values - (removed / self.counts * self._sums(values).T).T[self._cluster]

    def _sums(self, values: Floats) -> Floats:
        sums = np.zeros((len(self.counts), *values.shape[1:]))
        np.add.at(sums, self._cluster, values)
        return sums

    def _fit(self, predictors: Floats) -> None:
        basis, sizes, axes = np.linalg.svd(self._whitened(predictors), full_matrices=False)
        kept, white = sizes > _TINY * sizes[0], self._whitened(self._values)
        self._basis, self._sizes, self._spanned = basis[:, kept], sizes[kept], axes[kept]
        self.coefficients = self._spanned.T @ (self._basis.T @ white / self._sizes)
        self._residuals = white - self._basis @ (self._basis.T @ white)

    def _correlation_of(self, residuals: Floats) -> float:
        pairs, squares = (self.counts * (self.counts - 1)).sum(), (residuals**2).sum()
        return (
            float(((self._sums(residuals) ** 2).sum() / squares - 1) * len(residuals) / pairs) if pairs * squares else 0
        )

    def estimate(self, contrast: Floats) -> Estimate:
        """Of these weights on the coefficients. Raises an InputError that says why there is none."""
        if not np.allclose(self._spanned.T @ (self._spanned @ contrast), contrast, atol=1e-6 * abs(contrast).max()):
            raise InputError("It cannot be told apart from the other factors and covariates.")
        direction = self._spanned @ contrast / self._sizes
        along, freedom = direction @ self._axes, 1 - self._leverages
        # Where one cluster alone decides part of the estimate, nothing shows how far off that part is.
        if len(self.counts) < 3 or (abs(along[freedom < _TINY]) > 1e-6 * abs(direction).max()).any():
            raise InputError("There are too few observers.")
        adjusted = np.einsum("jpq,jq->jp", self._axes, along / np.sqrt(freedom.clip(_TINY)))
        rows = (self._basis * adjusted[self._cluster]).sum(axis=1)
        parts, fitted = self._sums(rows * self._residuals) ** 2, self._sums(self._basis * rows[:, None])
        if not parts.sum() > 1e-24 * (self._values**2).mean() * (rows**2).sum():
            raise InputError("The values do not vary, so there is nothing to test.")
        covariance, doubt = np.diag(self._sums(rows**2)) - fitted @ fitted.T, 0.0
        for own in (self._strata == stratum for stratum in np.unique(self._strata)):
            if (block := covariance[np.ix_(own, own)]).trace() > _TINY * covariance.trace():
                doubt += parts[own].sum() ** 2 * (block**2).sum() / block.trace() ** 2
        weights = self._whitened(self._basis @ direction)
        return Estimate(float(weights @ self._values), float(parts.sum()), float(parts.sum() ** 2 / doubt), weights)

    def variance_of_clusters(self, found: Estimate, noise: Floats) -> float:
        """How much the clusters' own values of a contrast vary, beyond what these variances of the rows explain."""
        shares = self._sums(found.weights**2) / (found.weights**2).sum()
        return float(max(found.variance - float(found.weights**2 @ noise), 0) / (shares**2).sum())
