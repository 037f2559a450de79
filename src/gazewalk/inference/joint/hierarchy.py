"""How the units of a joint fit are tied together.

A shared dimension has one value for all units. In any other, a unit's value is standard normal or, with pooling,
`predictors @ coefficients + its observer's deviation + its own`. Coefficients are standard normal, and deviations are
standard normals times SDs that have half-normal priors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Bools, Floats, Ints

SD_SCALE = 0.5  # of the half-normal prior on each SD


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("...ij,...j->...i", matrices, vectors)


class Levels(NamedTuple):
    """The unknowns, each as [walker, block, coordinate]. A level that a hierarchy lacks has no coordinates."""

    roots: Floats  # of the units' SDs and then the observers', since a root's posterior is nearer to a Gaussian
    coefficients: Floats  # the shared values, and then each predictor's effects
    observers: Floats  # in their SDs
    units: Floats


@dataclass(frozen=True, eq=False)
class Hierarchy:
    shared: Bools  # for each dimension
    observer: Ints  # of each unit, counted from 0 and in order
    predictors: Floats  # [unit, predictor]. Without any, units are not pooled

    @classmethod
    def unpooled(cls, shared: Bools, units: int) -> Hierarchy:
        return cls(shared, np.arange(units), np.zeros((units, 0)))

    @cached_property
    def own(self) -> Ints:
        return np.flatnonzero(~self.shared)

    @cached_property
    def firsts(self) -> Ints:
        """Each observer's first unit."""
        return np.flatnonzero(np.diff(self.observer, prepend=-1))

    @property
    def is_pooled(self) -> bool:
        return bool(self.predictors.shape[1] and len(self.own))

    @property
    def is_nested(self) -> bool:
        return self.is_pooled and len(self.firsts) < len(self.observer)

    @cached_property
    def loadings(self) -> Floats:
        """From the coefficients to each unit's values, as [unit, dimension, coefficient]."""
        identity = np.eye(len(self.shared))
        common = np.tile(identity[:, self.shared], (len(self.observer), 1, 1))
        return np.concatenate([common, np.kron(self.predictors[:, None], identity[:, self.own])], axis=2)

    def shapes(self) -> list[tuple[int, int]]:
        """Each level's blocks and coordinates."""
        size = len(self.own)
        return [
            (1, size * (self.is_pooled + self.is_nested)),
            (1, self.loadings.shape[2]),
            (len(self.firsts), size * self.is_nested),
            (len(self.observer), size),
        ]

    def sds(self, roots: Floats) -> tuple[Floats, Floats]:
        """The units' and the observers', each as [walker, 1, own dimension]."""
        size = len(self.own)
        return roots[..., :size] ** 2 if self.is_pooled else np.ones((len(roots), 1, size)), roots[..., size:] ** 2

    def effects(self, coefficients: Floats) -> Floats:
        """From [..., coefficient] to [..., predictor, own dimension]."""
        return coefficients[..., self.shared.sum() :].reshape(*coefficients.shape[:-1], -1, len(self.own))

    def expected(self, roots: Floats, coefficients: Floats, observers: Floats) -> Floats:
        """Each unit's values without its own deviation, as [walker, unit, dimension]."""
        units, dimension, count = self.loadings.shape
        values = (coefficients[:, 0] @ self.loadings.reshape(units * dimension, count).T).reshape(-1, units, dimension)
        if self.is_nested:
            values[..., self.own] += (self.sds(roots)[1] * observers)[:, self.observer]
        return values

    def points(self, levels: Levels) -> Floats:
        values = self.expected(*levels[:3])
        values[..., self.own] += self.sds(levels.roots)[0] * levels.units
        return values

    def with_points(self, levels: Levels, points: Floats) -> Levels:
        """With the units' deviations that give these values."""
        deviations = (points - self.expected(*levels[:3]))[..., self.own]
        return levels._replace(units=deviations / self.sds(levels.roots)[0])

    @staticmethod
    def log_prior_of_roots(roots: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return (np.log(roots.clip(0)) - roots**4 / (2 * SD_SCALE**2)).sum(axis=-1)

    def log_prior_of_population(self, coefficients: Floats, roots: Floats) -> Floats:
        """Of the effects and the SDs themselves, up to a constant."""
        effects = coefficients[..., self.shared.sum() :]
        return -0.5 * (effects**2).sum(axis=-1) - (roots**4).sum(axis=-1) / (2 * SD_SCALE**2)

    def recentred(self, levels: Levels, points: Floats, rng: np.random.Generator) -> Levels:
        """A Gibbs step on the population given the units' values, which needs no likelihood."""
        values, x, (own_sd, observer_sd) = points[..., self.own], self.predictors, self.sds(levels.roots)
        counts, x_sums = np.bincount(self.observer)[:, None], np.add.reduceat(x, self.firsts)
        between = observer_sd**2 if self.is_nested else np.zeros_like(own_sd)
        pull = between / (own_sd**2 + counts * between)  # [walker, observer, dimension]
        variance = own_sd.swapaxes(1, 2) ** 2

        # The effects come first, with the observers' deviations integrated out.
        precision = (x.T @ x - np.einsum("wjd,jp,jq->wdpq", pull, x_sums, x_sums)) / variance[..., None]
        shift = (x.T @ values - x_sums.T @ (pull * np.add.reduceat(values, self.firsts, axis=1))).swapaxes(1, 2)
        inverse = np.linalg.inv(np.linalg.cholesky(precision + np.eye(x.shape[1])))
        white = times(inverse, shift / variance) + rng.standard_normal(shift.shape)
        effects = times(inverse.swapaxes(-1, -2), white).swapaxes(1, 2)

        left = values - x @ effects
        observers = pull * np.add.reduceat(left, self.firsts, axis=1)
        observers += own_sd * np.sqrt(pull) * rng.standard_normal(pull.shape)
        sds = [_redrawn(own_sd, left - observers[:, self.observer], rng)]
        sds += [_redrawn(observer_sd, observers, rng)] if self.is_nested else []
        coefficients = np.hstack([points[:, 0, self.shared], effects.reshape(len(points), -1)])[:, None]
        standardised = observers / sds[1] if self.is_nested else levels.observers
        return self.with_points(Levels(np.concatenate(sds, 2) ** 0.5, coefficients, standardised, levels.units), points)


def _redrawn(sd: Floats, deviations: Floats, rng: np.random.Generator) -> Floats:
    """A draw under a flat prior, which the half-normal one then accepts or refuses."""
    drawn = np.sqrt((deviations**2).sum(axis=1, keepdims=True) / rng.chisquare(deviations.shape[1] - 1, sd.shape))
    return np.where(drawn**2 - sd**2 < 2 * SD_SCALE**2 * rng.standard_exponential(sd.shape), drawn, sd)
