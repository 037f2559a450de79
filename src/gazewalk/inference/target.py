"""What a sampler takes and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import Diagnostics

LogDensity = Callable[[Floats], Floats]


class Gaussian(NamedTuple):
    center: Floats
    covariance: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats | None = None) -> "Gaussian":
        return cls(
            np.average(points, axis=0, weights=weights), np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))
        )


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
    start: Callable[[np.random.Generator], Gaussian] | None = None  # a rough fit, where there is one clear mode


@dataclass(frozen=True)
class Sample:
    draws: Floats  # [chain, draw, coordinate], in the order in which they were made
    diagnostics: Diagnostics
    method: str
    evaluations: int  # of the exact density
    log_evidence: float = np.nan


Sampler = Callable[[Target, np.random.Generator, int], Sample]  # the last is a budget of exact evaluations


def standard_normal(points: Floats) -> Floats:
    """The log density, over the last axis."""
    return -0.5 * (points**2).sum(axis=-1) - 0.5 * points.shape[-1] * np.log(2 * np.pi)
