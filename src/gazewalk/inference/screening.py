"""Spending exact evaluations where a cheap guide says that they count (rejection control; Liu 2001)."""

from dataclasses import dataclass

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import normalised

_LEAST_CHANCE = 0.02  # every candidate keeps a chance, so a wrong guide costs time and never biases the result
# The candidates with the top fifth of the weight are always evaluated. With fewer, the kink in the weights at that
# threshold would lie in the tail that Pareto k is fitted to.
_CERTAIN_FROM = 0.8
_SOFTNESS = 0.8  # below 1, tails get more than their share of evaluations
_MOST_CROSSED = 10  # in more dimensions, there would be more products than points
_FARTHEST = 3.5  # the correction is not extrapolated past this many SDs


@dataclass(frozen=True)
class Correction:
    """A quadratic estimate of the exact log density minus the guide's."""

    center: Floats
    scale: Floats
    coefficients: Floats
    unexplained: float  # the SD of what is left, in nats

    def __call__(self, points: Floats) -> Floats:
        return _features(points, self.center, self.scale) @ self.coefficients


def _features(points: Floats, center: Floats, scale: Floats) -> Floats:
    z = ((points - center) / scale).clip(-_FARTHEST, _FARTHEST)
    first, second = np.triu_indices(z.shape[1]) if z.shape[1] <= _MOST_CROSSED else np.diag_indices(z.shape[1])
    return np.column_stack([np.ones(len(z)), z, z[:, first] * z[:, second]])


def fit_correction(points: Floats, difference: Floats, weights: Floats) -> Correction:
    """Weighted ridge regression. The weights sum to 1."""
    center = weights @ points
    scale = np.sqrt(weights @ (points - center) ** 2) + 1e-12
    features, mean = _features(points, center, scale), weights @ difference
    penalty = np.eye(features.shape[1]) * (weights**2).sum()
    coefficients = np.linalg.solve(
        (features.T * weights) @ features + penalty, (features.T * weights) @ (difference - mean)
    )
    coefficients[0] += mean
    return Correction(
        center, scale, coefficients, float(np.sqrt(weights @ (difference - features @ coefficients) ** 2))
    )


def screening_chances(guided_log_weights: Floats) -> Floats:
    """Each candidate's chance of an exact evaluation, which evens out the weights of those that get one."""
    ordered = np.sort(guided_log_weights)
    threshold = ordered[normalised(ordered).cumsum().searchsorted(_CERTAIN_FROM)]
    return np.maximum(np.exp(_SOFTNESS * np.minimum(guided_log_weights - threshold, 0)), _LEAST_CHANCE)
