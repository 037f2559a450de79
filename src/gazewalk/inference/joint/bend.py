"""Following a ridge that is straight in the parameters, and so bent where their priors are standard normal.

If the data leave one dimension wide, a move of the population along it takes every unit off its ridge. Such a move is
therefore sheared: the other dimensions shift by what the sites say makes up for the bend. That keeps volumes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.joint.hierarchy import Hierarchy, Levels
from gazewalk.inference.joint.whitening import Sites, Whitening

_LEAST_COST = 0.1  # nats that a bend must cost all units together to be followed


class Bend(NamedTuple):
    dimension: int
    excess: Callable[
        [Floats], Floats
    ]  # from points to each unit's parameter less a straight line, on the points' scale

    @classmethod
    def of(cls, sites: Sites, points: Floats, to_parameters: Callable[[Floats], Floats]) -> Bend | None:
        """The one that matters most at these points, if any does."""
        values, center = to_parameters(points), points.mean(axis=0)
        level = values.mean(axis=0)
        slopes = (((values - level) * (points - center)).mean(axis=0) + 1e-12) / (points.var(axis=0) + 1e-12)

        def excess(at: Floats) -> Floats:
            return (to_parameters(at) - level) / slopes - (at - center)

        # How much of a dimension's precision the others can take over.
        precision = sites.precision + np.eye(points.shape[2])
        passed_on = precision.diagonal(axis1=1, axis2=2) - 1 / np.linalg.inv(precision).diagonal(axis1=1, axis2=2)
        costs = (passed_on * excess(points).var(axis=0)).sum(axis=0)
        worst = int(costs.argmax())
        return cls(worst, lambda at: excess(at)[..., worst]) if costs[worst] > _LEAST_COST else None

    def straightened(self, points: Floats) -> Floats:
        return points + self.excess(points)[..., None] * np.eye(points.shape[-1])[self.dimension]

    def sheared(self, hierarchy: Hierarchy, sites: Sites, natural: Levels, sign: int) -> Levels:
        """A sign of −1 undoes the shear, since that leaves the bent dimension as it is."""
        others = np.arange(len(hierarchy.shared)) != self.dimension
        pull = -sign * self.excess(hierarchy.points(natural))[..., None] * sites.precision[:, self.dimension] * others
        response = Whitening.of(hierarchy, Sites(sites.precision * np.outer(others, others), pull), natural.roots)
        shifts = response.natural(Levels(natural.roots, *map(np.zeros_like, natural[1:])))
        return Levels(natural.roots, *map(np.add, natural[1:], shifts[1:], strict=True))
