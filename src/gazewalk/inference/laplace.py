"""A Gaussian around a posterior's mode, where there are many dimensions."""

from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import CHAINS, DRAWS, Diagnostics
from gazewalk.inference.target import Gaussian, LogDensity, Sample, standard_normal

_STEP = 5e-3
_LENGTHS = np.array([10, 4, 1.5, 1, 0.5, 0.2, 0.05])  # one steep observation can make a step far too short
_MOST_STEPS, _LEAST_RISE = 100, 0.1
_FARTHEST_STEP = 1.0  # in the prior's SDs


class Summit(NamedTuple):
    point: Floats
    precision: Floats
    reached: bool
    evaluations: int


def climb(terms: LogDensity, start: Floats) -> Summit:
    """The mode of a standard normal times a likelihood, and a precision there (Berndt, Hall, Hall & Hausman 1974).

    `terms` gives each observation's log likelihood, as [point, observation]. The outer products of their gradients
    stand in for the curvature, so a step costs one evaluation for each dimension.
    """
    point, identity = start, np.eye(len(start))
    for steps in range(1, _MOST_STEPS + 1):  # noqa: B007
        values = terms(np.vstack([point, point + _STEP * identity, point - _STEP * identity]))
        above, below = np.split(values[1:], 2)
        with np.errstate(invalid="ignore"):
            gradients = np.nan_to_num((above - below) / (2 * _STEP), posinf=0, neginf=0)
        precision = gradients @ gradients.T + identity
        step = np.linalg.solve(precision, gradients.sum(axis=1) - point)
        tries = point + _LENGTHS[:, None] * step / max(abs(step).max() / _FARTHEST_STEP, 1)
        rises = np.nan_to_num(
            terms(tries).sum(axis=1) + standard_normal(tries) - values[0].sum() - standard_normal(point), nan=-np.inf
        )
        if rises.max() > 0:
            point = tries[rises.argmax()]
        if rises.max() < _LEAST_RISE:
            break
    return Summit(point, precision, bool(rises.max() < _LEAST_RISE), steps * (len(values) + len(tries)))


def fitted_gaussian(log_density: LogDensity, center: Floats, precision: Floats, rng: np.random.Generator) -> Gaussian:
    """A better centre and covariance, from a quadratic fitted to the log density at draws from a rough Gaussian."""
    dimension, root = len(center), np.linalg.cholesky(np.linalg.inv(precision))
    first, second = np.triu_indices(dimension)
    half = rng.standard_normal((len(first) + 3 * dimension, dimension))
    z = np.vstack([half, -half])
    excess = log_density(center + z @ root.T) + 0.5 * (z**2).sum(axis=1)
    # A few draws may fall off a cliff, which says nothing of the bulk.
    excess = np.maximum(excess, np.quantile(np.maximum(excess, -1e300), 0.05))
    features = np.column_stack([np.ones(len(z)), z, z[:, first] * z[:, second]])
    coefficients = np.linalg.solve(
        features.T @ features + np.eye(features.shape[1]), features.T @ (excess - excess.mean())
    )
    curvature = np.zeros((dimension, dimension))
    curvature[first, second] = coefficients[1 + dimension :]
    sizes, axes = np.linalg.eigh(np.eye(dimension) - curvature - curvature.T)
    covariance = (axes / sizes.clip(0.3, 5)) @ axes.T
    return Gaussian(
        center + root @ (covariance @ coefficients[1 : 1 + dimension]).clip(-1.5, 1.5), root @ covariance @ root.T
    )


def approximated(summit: Summit, rng: np.random.Generator) -> Sample:
    """Draws from the Gaussian at a summit, with that as their median. Nothing checks that the posterior is Gaussian."""
    dimension = len(summit.point)
    half = rng.multivariate_normal(np.zeros(dimension), np.linalg.inv(summit.precision), CHAINS * DRAWS // 2)
    draws = summit.point + np.stack([half, -half], axis=1).reshape(CHAINS, DRAWS, dimension)
    return Sample(draws, Diagnostics.of_peak(dimension, summit.reached), "laplace", summit.evaluations)
