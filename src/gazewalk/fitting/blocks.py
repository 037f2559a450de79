"""A model's posterior as independent targets for a sampler.

The timer's parameters never touch the maps, so they form a target of their own. ζ enters only after the maps,
so it is the cheap last coordinate of the other.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Event

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats
from gazewalk.inference.joint.target import Probabilities, Unit
from gazewalk.inference.optimise import Surface
from gazewalk.inference.target import Search, Target, standard_normal
from gazewalk.models.definition import NOISE
from gazewalk.models.likelihood import WINDOWS, Likelihood
from gazewalk.models.parameters import Prior, Values, completed

_GUIDE_CELLS = (32, 64)
_MOST_VALUES_AT_ONCE = 200_000  # keeps the temporary arrays in cache
_MOST_REMEMBERED_ROWS = 4000
_SURVEYED_A_DIMENSION, _CLIMBS = 6, 2
_HINTED = 4
_CELLS_A_DURATION, _CELLS_A_MOVE = 30, 200_000  # as many take the kernel about as long
_NARROW_CELLS, _FLAT_EXPONENTS = {"sigma_a": (0.4, 1.4), "sigma_f": (0.1, 0.5)}, (0.1, 0.5)


@dataclass(frozen=True)
class Block:
    """Free parameters whose posterior is independent of all others.

    Its coordinates are on the scale where each prior is standard normal.
    """

    likelihood: Likelihood
    priors: dict[str, Prior]
    is_timer: bool
    stop: Event | None = None
    memory: int = 256 << 20  # bytes for what follows
    # The latest exact probabilities, since the stored draws' are wanted again for each trial's likelihood.
    _remembered: dict[bytes, Floats] = field(default_factory=dict)

    @property
    def cheap_last(self) -> bool:
        return list(self.priors)[-1] == NOISE and self.likelihood.model.mixes_noise

    def to_parameters(self, points: Floats) -> Floats:
        if self.stop and self.stop.is_set():  # every evaluation passes through here, an emulated one too
            raise InterruptedError
        values = np.empty(points.shape)
        for k, prior in enumerate(self.priors.values()):
            values[..., k] = prior.from_normal(points[..., k])
        return values

    def to_points(self, table: pd.DataFrame) -> Floats:
        """From the rows that have this block's parameters."""
        rows = table.reindex(columns=list(self.priors)).dropna()
        return np.column_stack([prior.to_normal(rows[name].to_numpy()) for name, prior in self.priors.items()])

    def values(self, points: Floats) -> Values:
        columns = self.to_parameters(points.reshape(math.prod(points.shape[:-1]), len(self.priors))).T
        return completed(self.likelihood.model.parameters, dict(zip(self.priors, columns, strict=True)))

    @property
    def observations(self) -> int:
        return len(self.likelihood.timed) if self.is_timer else int(self.likelihood.trials.wanted.sum())

    @cached_property
    def guides(self) -> list[Likelihood]:
        has_guides = self.likelihood.model.dynamics and not self.is_timer
        coarser = [cells for cells in _GUIDE_CELLS if has_guides and 2 * cells <= self.likelihood.cells]
        return list(map(self.likelihood.coarsened, coarser))

    @property
    def cheapest(self) -> Likelihood:
        return (*self.guides, self.likelihood)[0]

    def _pieces(self, points: Floats) -> Iterator[Floats]:
        rows = max(_MOST_VALUES_AT_ONCE // len(self.likelihood.trials.x), 4)
        for start in range(0, len(points), rows):
            yield points[start : start + rows]

    def _before_noise(self, likelihood: Likelihood, points: Floats, values: Values) -> Floats:
        if likelihood.guide_cells:
            return likelihood.before_noise(values)
        known = self._remembered
        keys = [each.tobytes() for each in points[..., : len(self.priors) - self.cheap_last]]
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            some = values if len(new) == len(keys) else self.values(points[list(new.values())])
            known.update(zip(new, likelihood.before_noise(some), strict=True))
        probabilities = np.array([known[key] for key in keys])
        if len(known) > (most := min(_MOST_REMEMBERED_ROWS, self.memory // probabilities[0].nbytes)):
            for key in list(known)[: len(known) - int(0.95 * most)]:
                del known[key]
        return probabilities

    def _terms(self, likelihood: Likelihood, points: Floats, *, remember: bool = True) -> Floats:
        values = self.values(points)
        if self.is_timer:
            terms = likelihood.temporal(values)
            return np.where(np.isnan(terms), -np.inf, terms)  # where a timer has no valid rate
        before = self._before_noise(likelihood, points, values) if remember else likelihood.before_noise(values)
        return likelihood.after_noise(before, values)

    def _log_likelihood(self, likelihood: Likelihood, points: Floats) -> Floats:
        return np.concatenate([self._terms(likelihood, some).sum(axis=1) for some in self._pieces(points)])

    def by_trial(self, points: Floats) -> Floats:
        """The exact log likelihood, as [point, trial]. A draw that is repeated side by side is evaluated once."""
        is_new, exact = np.r_[True, (points[1:] != points[:-1]).any(axis=1)], self.likelihood
        pieces = self._pieces(points[is_new])
        sums = [exact.by_trial(self._terms(exact, some), of_durations=self.is_timer) for some in pieces]
        return np.concatenate(sums)[is_new.cumsum() - 1]

    def _log_density(self, likelihood: Likelihood, points: Floats) -> Floats:
        if points.ndim == 2:
            return self._log_likelihood(likelihood, points) + standard_normal(points)
        sums = []
        for some in self._pieces(points):
            before = self._before_noise(likelihood, some[:, 0], self.values(some[:, 0]))
            noises = self.priors[NOISE].from_normal(some[..., -1]).T
            sums.append(np.column_stack([likelihood.after_noise(before, {NOISE: each}).sum(axis=1) for each in noises]))
        return np.concatenate(sums) + standard_normal(points)

    def surface(self, *, exact: bool, estimate: str = "") -> Surface:
        """For an optimiser. The estimate "map" is defined in the parameters' own units, and "ml" has no prior."""
        likelihood = self.likelihood if exact else self.cheapest
        priors: dict[str, Callable[[Floats], Floats]] = {"map": self.log_priors, "ml": np.zeros_like}

        def terms(points: Floats) -> Floats:  # searches run side by side, so they must not write to the memory
            return np.concatenate(
                [self._terms(likelihood, some, remember=False) for some in self._pieces(points[:, 0])]
            )

        return Surface(terms, np.zeros(len(self.priors), bool), log_prior=priors.get(estimate, Surface.log_prior))

    def log_priors(self, points: Floats) -> Floats:
        """Each parameter's prior density in its own units."""
        values = self.to_parameters(points)
        return np.stack([prior.log_density(values[..., k]) for k, prior in enumerate(self.priors.values())], axis=-1)

    def _narrow_starts(self, best: Floats, rng: np.random.Generator) -> list[Floats]:
        """For each free window that is wider at the best point so far, points at which it is about one cell.

        Tiny saccades make such modes. Attention then also has a small exponent, which keeps the rest of the image in
        reach. Where the other window is narrow already, the points stay near the best.
        """
        names, cell, at_best = list(self.priors), self.likelihood.cell_width, self.values(best)
        free = [name for name in WINDOWS if name in names]
        wide = [name for name in free if at_best[name] > cell * _NARROW_CELLS[name][1]]
        hints: list[Floats] = []
        for width in wide:
            values = {width: cell * rng.uniform(*_NARROW_CELLS[width], _HINTED)}
            points = rng.standard_normal((_HINTED, len(best)))
            if width == "sigma_a":
                values["lambda_a" if "lambda_a" in names else "gamma"] = rng.uniform(*_FLAT_EXPONENTS, _HINTED)
                points[0] = 0.8 * best + 0.3 * points[0]
            if wide != free:
                points = best + 0.1 * points
            for name in values.keys() & names:
                points[:, names.index(name)] = self.priors[name].to_normal(values[name]).clip(-4, 4)
            hints.append(points)
        return hints

    def search(self, estimate: str = "") -> Search:
        surveyed = _SURVEYED_A_DIMENSION * (len(self.priors) + 1)
        return Search(
            self.surface(exact=False, estimate=estimate),
            surveyed,
            _CLIMBS,
            self._narrow_starts,
            self.surface(exact=True, estimate=estimate),
        )

    def _is_guided(self, point: Floats) -> bool:
        return bool(self.guides) and self.guides[0].grids(self.values(point))[0] < self.likelihood.cells

    def unit(self) -> Unit:
        """As one of a joint fit's."""

        def probabilities(points: Floats) -> Floats:
            return np.concatenate([self.cheapest.before_noise(self.values(some)) for some in self._pieces(points)])

        fixed = self.values(np.zeros(len(self.priors))).get(NOISE, np.zeros(1))

        def from_probabilities(probabilities: Floats, parameters: Floats) -> Floats:
            noise = (parameters[:, -1] if self.cheap_last else fixed).astype(probabilities.dtype)
            return self.likelihood.after_noise(probabilities, {NOISE: noise}).sum(axis=1).astype(float)

        exact_last = [partial(self._log_likelihood, each) for each in (*self.guides, self.likelihood)]
        return Unit(exact_last, None if self.is_timer else Probabilities(probabilities, from_probabilities))

    @property
    def cost(self) -> float:
        """Of the cheapest likelihood, over that of one walker's share of a joint fit's move."""
        cells = _CELLS_A_DURATION if self.is_timer else (self.cheapest.guide_cells or self.likelihood.cells) ** 2
        return self.observations * cells / _CELLS_A_MOVE

    def target(self) -> Target:
        exact, *guides = (partial(self._log_density, each) for each in (self.likelihood, *self.guides))
        return Target(
            len(self.priors),
            exact,
            tuple(guides),
            self.cheap_last,
            self.to_parameters,
            self._is_guided,
            self.search(),
            self.cost,
        )


def blocks(likelihood: Likelihood, stop: Event | None = None) -> dict[str, Block]:
    model = likelihood.model
    names = sorted(model.priors, key=lambda name: name == NOISE)
    parts = {
        part: {name: model.priors[name] for name in names if (name in model.timer_parameters) == (part == "time")}
        for part in ("space", "time")
    }
    return {part: Block(likelihood, priors, part == "time", stop) for part, priors in parts.items() if priors}
