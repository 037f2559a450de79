"""A model's posterior as independent targets for a sampler.

The timer's parameters never touch the maps, so they form a target of their own. ζ enters only after the maps,
so it is the cheap last coordinate of the other.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from threading import Event
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.laplace import Summit, climb, fitted_gaussian
from gazewalk.inference.target import Gaussian, LogDensity, Target, standard_normal
from gazewalk.models.definition import NOISE
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.parameters import Prior, Values, completed

_GUIDE_CELLS = (32, 64)
_FEW, _MOST_SEARCHED = 4, 8  # dimensions
_MOST_VALUES_AT_ONCE = 200_000  # keeps the temporary arrays in cache

LogPrior = Callable[["Block", Floats], Floats]


class Population(NamedTuple):
    """What the other fits say of this one's parameters, on the scale where their own priors are standard normal."""

    prior: Gaussian
    posterior: Gaussian  # roughly


@dataclass(frozen=True)
class Block:
    """Free parameters whose posterior is independent of all others."""

    likelihood: Likelihood
    priors: dict[str, Prior]
    is_timer: bool
    stop: Event | None = None
    population: Population | None = None

    @property
    def cheap_last(self) -> bool:
        return list(self.priors)[-1] == NOISE and self.likelihood.model.mixes_noise

    def _normal_scores(self, points: Floats) -> Floats:
        """A triangular map, so that the last coordinate still moves the last parameter alone."""
        if not self.population:
            return points
        return self.population.prior.center + points @ np.linalg.cholesky(self.population.prior.covariance).T

    def to_parameters(self, points: Floats) -> Floats:
        points = self._normal_scores(points)
        return np.stack([prior.from_normal(points[..., k]) for k, prior in enumerate(self.priors.values())], axis=-1)

    def values(self, points: Floats) -> Values:
        return completed(
            self.likelihood.model.parameters, dict(zip(self.priors, self.to_parameters(points).T, strict=True))
        )

    def _check_stop(self) -> None:
        if self.stop and self.stop.is_set():
            raise InterruptedError

    def log_likelihood(self, likelihood: Likelihood, points: Floats) -> Floats:
        fanned = points.ndim == 3
        values = self.values(points[:, 0] if fanned else points)
        noise = self.priors[NOISE].from_normal(self._normal_scores(points)[..., -1]) if fanned else None
        rows_at_once = max(_MOST_VALUES_AT_ONCE // len(likelihood.trials.x), 4)
        sums = []
        for start in range(0, len(points), rows_at_once):
            self._check_stop()
            rows = slice(start, start + rows_at_once)
            some = {name: column[rows] for name, column in values.items()}
            if self.is_timer:
                sums.append(likelihood.temporal(some).sum(axis=1))
            elif noise is None:
                sums.append(likelihood.spatial(some).sum(axis=1))
            else:
                before = likelihood.before_noise(some)
                sums.append(
                    np.stack(
                        [likelihood.after_noise(before, {NOISE: each}).sum(axis=1) for each in noise[rows].T], axis=1
                    )
                )
        total = np.concatenate(sums)
        return np.where(np.isnan(total), -np.inf, total)  # where a timer has no valid rate

    @property
    def guide_cells(self) -> list[int]:
        has_guides = self.likelihood.model.dynamics and not self.is_timer
        return [cells for cells in _GUIDE_CELLS if has_guides and 2 * cells <= self.likelihood.cells]

    @cached_property
    def cheapest(self) -> Likelihood:
        return self.likelihood.coarsened(self.guide_cells[0]) if self.guide_cells else self.likelihood

    @property
    def _suits_a_climb(self) -> bool:
        """A search from the prior finds second modes, as the maps' parameters have, but only in few dimensions."""
        of_factors = {name for factor in self.likelihood.model.factors for name in factor.parameters}
        return len(self.priors) > _MOST_SEARCHED or (
            len(self.priors) > _FEW and len(self.priors.keys() - of_factors) <= 1
        )

    def summit(self, *, exact: bool) -> Summit:
        """The mode, climbing from the defaults on the cheapest guide and then, if `exact`, on the likelihood itself."""

        def terms(likelihood: Likelihood, points: Floats) -> Floats:
            self._check_stop()
            return (likelihood.temporal if self.is_timer else likelihood.spatial)(self.values(points))

        parameters = self.likelihood.model.parameters
        defaults = np.array(
            [prior.to_normal(np.array(parameters[name].default)) for name, prior in self.priors.items()]
        )
        rough = climb(partial(terms, self.cheapest), defaults.clip(-2, 2))
        return climb(partial(terms, self.likelihood), rough.point) if exact and self.guide_cells else rough

    def _climbed(self, rng: np.random.Generator) -> Gaussian:
        center, precision, *_ = self.summit(exact=False)
        return fitted_gaussian(
            lambda points: self.log_likelihood(self.cheapest, points) + standard_normal(points), center, precision, rng
        )

    def _from_population(self, _: np.random.Generator) -> Gaussian:
        assert self.population
        prior, posterior = self.population
        whitener = np.linalg.inv(np.linalg.cholesky(prior.covariance))
        return Gaussian(whitener @ (posterior.center - prior.center), whitener @ posterior.covariance @ whitener.T)

    def target(self, log_prior: LogPrior) -> Target:
        def density(made: Callable[[], Likelihood]) -> LogDensity:
            return lambda points: self.log_likelihood(made(), points) + log_prior(self, points)

        finer: list[Callable[[], Likelihood]] = [
            cache(partial(self.likelihood.coarsened, cells)) for cells in self.guide_cells[1:]
        ]
        guides = tuple(map(density, [lambda: self.cheapest, *finer])) if self.guide_cells else ()
        start = self._from_population if self.population else self._climbed if self._suits_a_climb else None
        return Target(
            len(self.priors), density(lambda: self.likelihood), guides, self.cheap_last, self.to_parameters, start
        )


def for_sampling(_: Block, points: Floats) -> Floats:
    return standard_normal(points)


def for_map(block: Block, points: Floats) -> Floats:
    """The prior's density in the parameters' own units, in which a MAP estimate is defined."""
    return np.sum(
        [prior.log_density(prior.from_normal(points[:, k])) for k, prior in enumerate(block.priors.values())], axis=0
    )


def for_maximum_likelihood(_: Block, points: Floats) -> Floats:
    return np.zeros(len(points))


def blocks(
    likelihood: Likelihood, stop: Event | None = None, populations: Mapping[str, Population] | None = None
) -> dict[str, Block]:
    model = likelihood.model
    names = sorted(model.priors, key=lambda name: name == NOISE)
    parts = {
        part: {name: model.priors[name] for name in names if (name in model.timer_parameters) == (part == "time")}
        for part in ("space", "time")
    }
    return {
        part: Block(likelihood, priors, part == "time", stop, (populations or {}).get(part))
        for part, priors in parts.items()
        if priors
    }
