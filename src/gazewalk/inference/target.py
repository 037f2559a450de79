"""What a sampler takes and what it returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import Diagnostics
from gazewalk.inference.optimise import Peak, Surface

LogDensity = Callable[[Floats], Floats]
Mapper = Callable[..., Iterable[Any]]  # `map`, or a thread pool's


class Search(NamedTuple):
    """How to look for a density's peaks."""

    surface: Surface
    surveyed: int  # points from the prior
    climbs: int  # from the most promising of them
    # Given the best point so far, a few points in each region that holds too little of the prior to be surveyed.
    hints: Callable[[Floats, np.random.Generator], list[Floats]] = lambda _, __: []
    exact: Surface | None = None  # where `surface` is a guide's


@dataclass(frozen=True)
class Target:
    """A log density over unbounded coordinates in which a standard normal covers it, as a prior covers a posterior.

    It maps points of shape [n, dimension] to n values. With `cheap_last` it also takes [n, k, dimension], where
    the k points of a row differ in their last coordinate only, for little more than the cost of one.
    """

    dimension: int
    log_density: LogDensity
    guides: tuple[LogDensity, ...] = ()  # approximations, cheapest first, which steer a sampler but never bias it
    cheap_last: bool = False
    to_parameters: Callable[[Floats], Floats] = np.asarray  # from coordinates to the values that are diagnosed
    is_guided: Callable[[Floats], bool] = lambda _: True  # whether the guides save any time at a point
    search: Search | None = None  # without, the density counts as cheap and is surveyed densely
    cost: float = 0.0  # of the cheapest density at a point, over that of a Markov chain's move


@dataclass(frozen=True)
class Sample:
    draws: Floats  # [chain, draw, coordinate], in the order in which they were made
    diagnostics: Diagnostics
    method: str
    evaluations: int  # of the exact density
    log_evidence: float = np.nan
    peaks: Sequence[Peak] = ()  # all that were found, highest first, whether or not they hold any weight


Sampler = Callable[[Target, np.random.Generator, int], Sample]  # the last is a budget of exact evaluations


def standard_normal(points: Floats) -> Floats:
    """The log density, over the last axis."""
    return -0.5 * (points**2).sum(axis=-1) - 0.5 * points.shape[-1] * np.log(2 * np.pi)
