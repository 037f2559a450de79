"""A Gaussian around a posterior's mode, as a first proposal in many dimensions."""

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.target import Gaussian, LogDensity, standard_normal

_STEP = 5e-3
_LENGTHS = np.array([1.5, 1, 0.5, 0.2, 0.05])
_MOST_STEPS, _LEAST_RISE = 60, 0.05
_FARTHEST_STEP = 1.0  # in the prior's SDs


def climb(terms: LogDensity, start: Floats) -> tuple[Floats, Floats]:
    """The mode of a standard normal times a likelihood, and a precision there (Berndt, Hall, Hall & Hausman 1974).

    `terms` gives each observation's log likelihood, as [point, observation]. The outer products of their gradients
    stand in for the curvature, so a step costs one evaluation for each dimension.
    """
    point, identity = start, np.eye(len(start))
    for _ in range(_MOST_STEPS):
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
    return point, precision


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
