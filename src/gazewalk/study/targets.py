"""A model's posterior as independent targets for a sampler.

The timer's parameters never touch the maps, so they form a target of their own. ζ enters only after the maps,
so it is the cheap last coordinate of the other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Event

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.target import LogDensity, Target, standard_normal
from gazewalk.models.definition import NOISE
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.parameters import Prior, Values, completed

_GUIDE_CELLS = (32, 64)
_MOST_VALUES_AT_ONCE = 200_000  # keeps the temporary arrays in cache

LogPrior = Callable[["Block", Floats], Floats]


@dataclass(frozen=True)
class Block:
    """Free parameters whose posterior is independent of all others."""

    likelihood: Likelihood
    priors: dict[str, Prior]
    is_timer: bool
    stop: Event | None = None

    @property
    def cheap_last(self) -> bool:
        return list(self.priors)[-1] == NOISE and self.likelihood.model.mixes_noise

    def to_parameters(self, points: Floats) -> Floats:
        return np.stack([prior.from_normal(points[..., k]) for k, prior in enumerate(self.priors.values())], axis=-1)

    def values(self, points: Floats) -> Values:
        return completed(
            self.likelihood.model.parameters, dict(zip(self.priors, self.to_parameters(points).T, strict=True))
        )

    def log_likelihood(self, likelihood: Likelihood, points: Floats) -> Floats:
        fanned = points.ndim == 3
        values = self.values(points[:, 0] if fanned else points)
        noise = self.priors[NOISE].from_normal(points[..., -1]) if fanned else None
        rows_at_once = max(_MOST_VALUES_AT_ONCE // len(likelihood.trials.x), 4)
        sums = []
        for start in range(0, len(points), rows_at_once):
            if self.stop and self.stop.is_set():
                raise InterruptedError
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

    def target(self, log_prior: LogPrior) -> Target:
        def density(cells: int) -> LogDensity:
            likelihood = cache(
                lambda: self.likelihood if cells == self.likelihood.cells else self.likelihood.coarsened(cells)
            )
            return lambda points: self.log_likelihood(likelihood(), points) + log_prior(self, points)

        guides = (
            ()
            if self.is_timer or not self.likelihood.model.dynamics
            else tuple(density(cells) for cells in _GUIDE_CELLS if 2 * cells <= self.likelihood.cells)
        )
        return Target(len(self.priors), density(self.likelihood.cells), guides, self.cheap_last, self.to_parameters)


def for_sampling(_: Block, points: Floats) -> Floats:
    return standard_normal(points)


def for_map(block: Block, points: Floats) -> Floats:
    """The prior's density in the parameters' own units, in which a MAP estimate is defined."""
    return np.sum(
        [prior.log_density(prior.from_normal(points[:, k])) for k, prior in enumerate(block.priors.values())], axis=0
    )


def for_maximum_likelihood(_: Block, points: Floats) -> Floats:
    return np.zeros(len(points))


def blocks(likelihood: Likelihood, stop: Event | None = None) -> dict[str, Block]:
    model = likelihood.model
    names = sorted(model.priors, key=lambda name: name == NOISE)
    parts = {
        part: {name: model.priors[name] for name in names if (name in model.timer_parameters) == (part == "time")}
        for part in ("space", "time")
    }
    return {part: Block(likelihood, priors, part == "time", stop) for part, priors in parts.items() if priors}
