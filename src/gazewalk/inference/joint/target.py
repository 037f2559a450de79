"""What the joint sampler takes and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import Diagnostics
from gazewalk.inference.joint.hierarchy import Hierarchy
from gazewalk.inference.mixture import Mixture
from gazewalk.inference.optimise import Peak, Surface
from gazewalk.inference.target import LogDensity, Mapper

LogLikelihoods = Callable[[Floats], Floats]  # from [point, unit, dimension] to [point, unit]


class Probabilities(NamedTuple):
    """A log likelihood by way of its observations' probabilities, which are smoother than their logarithms' sum."""

    of: Callable[[Floats], Floats]  # from points to [point, observation]. They ignore a cheap last coordinate
    log_likelihood: Callable[[Floats, Floats], Floats]  # from those, and the points as parameters


class Unit(NamedTuple):
    log_likelihoods: Sequence[LogDensity]  # any guides, cheapest first, and then the exact one
    probabilities: Probabilities | None = None  # of the cheapest


@dataclass(frozen=True)
class JointTarget:
    hierarchy: Hierarchy
    units: Sequence[Unit]
    surface: Surface  # the cheapest likelihoods, in terms
    peaks: Sequence[Peak]  # of all units together without pooling, highest first. The chains start from each in turn
    modes: Mapping[int, Mixture] = field(default_factory=dict)  # over its own dimensions, for a unit that has several
    # From the coefficients and the roots of the SDs to whatever else is reported, and so must converge.
    quantities: Callable[[Floats, Floats], Floats] = lambda _, roots: roots
    cheap_last: bool = False
    to_parameters: Callable[[Floats], Floats] = np.asarray
    cost: float = 0.0  # of a point's cheapest likelihoods, over that of a move itself. Cheap ones get more walkers
    mapper: Mapper = map

    def log_likelihoods(self, rung: int) -> LogLikelihoods:
        """Of all units, by one of their guides or, with -1, exactly."""

        def evaluated(points: Floats) -> Floats:
            each = self.mapper(lambda unit, own: unit.log_likelihoods[rung](own), self.units, points.swapaxes(0, 1))
            return np.column_stack(list(each))

        return evaluated


class JointSample(NamedTuple):
    """Draws have the axes [chain, draw] first. The diagnostics are for the quantities, and then for `points`."""

    points: Floats
    quantities: Floats
    log_prior: Floats  # of the population
    diagnostics: Diagnostics
    evaluations: int  # of each unit's exact likelihood
