"""One estimate from many units' observations, and how far each unit pulls it."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats, Ints
from gazewalk.inference.optimise import Peak, Surface

_STEP, _LONGEST_STEP = 2.0, 0.5  # in the estimate's SDs, and in the prior's
_LEAST_RATIO = 0.5


class Influence(NamedTuple):
    """Under a standard normal prior."""

    point: Floats
    pulls: Floats  # [unit, dimension]: where a unit alone would put the estimate, to first order, less `point`
    covariance: Floats  # of the estimate, if the model holds

    @property
    def prior_variance(self) -> Floats:
        """The part of each dimension's variance that the prior leaves and no unit's pull shows."""
        return (self.covariance**2).sum(axis=1)


def influence(surface: Surface, peak: Peak, unit: Ints) -> Influence:
    """The infinitesimal jackknife. `unit` numbers each observation's, from 0 and without a gap.

    The curvature comes from second differences, because outer products give it only where the model is true.
    """
    point, identity = peak.point[0], np.eye(peak.point.shape[1])
    sizes, axes = np.linalg.eigh(peak.curvature[0] + identity)
    lengths = np.minimum(_STEP * sizes**-0.5, _LONGEST_STEP)
    steps = (axes * lengths).T

    def terms(shifts: Floats) -> Floats:
        return surface.evaluated((point + shifts)[:, None])[0]

    level, ahead, behind = terms(0 * steps[:1]).sum(), terms(steps), terms(-steps)
    falls = np.diag(2 * level - (ahead + behind).sum(axis=1))
    for pair in map(list, combinations(range(len(point)), 2)):
        both = 2 * level - terms(np.outer([1, -1], steps[pair].sum(axis=0))).sum()
        falls[pair, pair[::-1]] = (both - falls[pair, pair].sum()) / 2
    # Relative to the outer products, which one observation at a kink cannot mislead as it can a difference.
    ratios, turns = np.linalg.eigh((falls + np.diag(lengths**2)) / np.outer(*[lengths * sizes**0.5] * 2))
    root = axes * sizes**-0.5 @ turns
    covariance = root / ratios.clip(_LEAST_RATIO) @ root.T
    slopes = np.array([np.bincount(unit, each) for each in axes / lengths @ (ahead - behind) / 2]).T
    shares = np.bincount(unit)[:, None] / len(unit)
    return Influence(point, (slopes / shares - slopes.sum(axis=0)) @ covariance, covariance)
