"""Integrating a cheap last coordinate out of a log density, without bias."""

import numpy as np
from scipy import special

from gazewalk.arrays import Floats
from gazewalk.inference.mixture import log_sum, systematic_draws
from gazewalk.inference.target import LogDensity, Target, standard_normal

_FIXED_STRATA, _ADAPTED_STRATA = 8, 14


class Marginal:
    """Evaluates densities on the costly coordinates alone.

    A cheap last coordinate is tried at one random place in each of several strata. The weighted sum is an unbiased
    estimate of the integral over it, and one of the tries, chosen by its weight, completes the point.
    """

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._integrates = target.cheap_last and target.dimension > 1
        self.dimension = target.dimension - self._integrates
        self._rng = rng
        self._edges = np.linspace(0, 1, _FIXED_STRATA + _ADAPTED_STRATA + 1)  # quantiles of the standard normal

    def adapt(self, points: Floats, weights: Floats) -> None:
        """Put most strata where these complete points have their weight."""
        if self._integrates:
            order = np.argsort(points[:, -1])
            ends = weights[order].cumsum().searchsorted([0.005, 0.995]).clip(max=len(order) - 1)
            chosen = np.concatenate([ends, systematic_draws(weights[order], _ADAPTED_STRATA - 2, 0.5)])
            self._edges = np.union1d(np.linspace(0, 1, _FIXED_STRATA + 1), special.ndtr(points[order[chosen], -1]))

    def __call__(self, log_density: LogDensity, points: Floats) -> tuple[Floats, Floats]:
        """The log density of each point, and the points completed."""
        if not len(points):
            return np.zeros(0), np.zeros((0, self.dimension + self._integrates))
        if not self._integrates:
            return log_density(points), points
        widths = np.diff(self._edges)
        quantiles = self._edges[:-1] + widths * self._rng.random((len(points), len(widths)))
        last = special.ndtri(quantiles.clip(1e-16, 1 - 1e-16))[..., None]
        tries = np.concatenate([np.repeat(points[:, None], len(widths), axis=1), last], axis=2)
        terms = log_density(tries) - standard_normal(last) + np.log(widths)
        chosen = (terms + self._rng.gumbel(size=terms.shape)).argmax(axis=1)
        return log_sum(terms.T), tries[np.arange(len(points)), chosen]
