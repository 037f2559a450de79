"""Spending exact evaluations where a cheap guide says that they count (rejection control; Liu 2001)."""

from dataclasses import dataclass

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import normalised

_LEAST_CHANCE = 0.02  # every candidate keeps a chance, so a wrong guide costs time and never biases the result
# The heaviest candidates are always evaluated. With fewer, the kink in the weights at that threshold would lie in the
# tail that Pareto k is fitted to.
_MOST_UNCERTAIN = 0.96
_SOFTNESS = 0.8  # below 1, tails get more than their share of evaluations
_MOST_CROSSED = 10  # in more dimensions, there would be more products than points
# The SDs past which the correction's curve and its slope are not extrapolated. A slope that ended as early as the curve
# would keep chains out of a long tail.
_FARTHEST_CURVE, _FARTHEST_SLOPE = 3.5, 12.0


@dataclass(frozen=True)
class Correction:
    """A quadratic estimate of the exact log density minus the guide's. Any leading axes are for separate ones."""

    center: Floats
    scale: Floats
    coefficients: Floats
    unexplained: Floats  # the SD of what is left at new points, in nats

    def __call__(self, points: Floats) -> Floats:
        return (_features(points, self.center, self.scale) @ self.coefficients)[..., 0]


def _features(points: Floats, center: Floats, scale: Floats) -> Floats:
    z, dimension = ((points - center) / scale).clip(-_FARTHEST_SLOPE, _FARTHEST_SLOPE), points.shape[-1]
    near = z.clip(-_FARTHEST_CURVE, _FARTHEST_CURVE)
    first, second = np.triu_indices(dimension) if dimension <= _MOST_CROSSED else np.diag_indices(dimension)
    return np.concatenate([np.ones((*z.shape[:-1], 1)), z, near[..., first] * near[..., second]], axis=-1)


def fit_correction(points: Floats, difference: Floats, weights: Floats) -> Correction:
    """Weighted ridge regression on points as [..., point, dimension]. The weights sum to 1."""
    center = (weights @ points)[..., None, :]
    scale = np.sqrt(weights @ (points - center) ** 2)[..., None, :] + 1e-12
    features, mean = _features(points, center, scale), (difference @ weights)[..., None]
    weighted = features.swapaxes(-1, -2) * weights
    fitting = np.linalg.solve(weighted @ features + np.eye(features.shape[-1]) * (weights**2).sum(), weighted)
    coefficients = fitting @ (difference - mean)[..., None]
    coefficients[..., 0, :] += mean
    freedom = 1 - np.einsum("...pf,...fp->...", features, fitting) * (weights**2).sum()
    left = np.sqrt((difference - (features @ coefficients)[..., 0]) ** 2 @ weights)
    return Correction(center, scale, coefficients, left / np.maximum(freedom, 0.3))


def screening_chances(guided_log_weights: Floats, size: float) -> Floats:
    """Each candidate's chance of an exact evaluation, so that those that get one have about this effective size."""
    weights = normalised(guided_log_weights)
    thresholds = np.quantile(weights, np.linspace(0.02, _MOST_UNCERTAIN, 40))[:, None] + 1e-300
    chances = np.maximum((np.minimum(weights, thresholds) / thresholds) ** _SOFTNESS, _LEAST_CHANCE)
    is_enough = (weights**2 / chances).sum(axis=1) * size <= 1
    return chances[max(is_enough.sum() - 1, 0)]
