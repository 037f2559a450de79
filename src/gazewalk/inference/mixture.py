"""Student-t mixtures, fitted to weighted points, as proposals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from gazewalk.arrays import Floats, Ints

_DEGREES = 8
_MOST_COMPONENTS = 6
_MOST_POINTS = 800
_EM_STEPS = 12
_WIDENED_SHARE, _PRIOR_SHARE = 0.12, 0.02


@dataclass(frozen=True, eq=False)
class Mixture:
    shares: Floats
    centers: Floats  # [component, dimension]
    scales: Floats  # [component, dimension, dimension]

    @classmethod
    def joined(cls, shares: Floats, parts: Sequence[Mixture]) -> Mixture:
        return cls(
            np.concatenate([share / shares.sum() * part.shares for share, part in zip(shares, parts, strict=True)]),
            np.concatenate([part.centers for part in parts]),
            np.concatenate([part.scales for part in parts]),
        )

    def component(self, k: int) -> Mixture:
        return Mixture(np.ones(1), self.centers[[k]], self.scales[[k]])

    def owners(self, points: Floats) -> Ints:
        """The component that each point most probably came from."""
        return self._terms(points)[0].argmax(axis=0)

    @cached_property
    def _roots(self) -> Floats:
        return np.linalg.cholesky(self.scales)

    @cached_property
    def _whiteners(self) -> Floats:
        return np.linalg.inv(self._roots).swapaxes(1, 2)

    def _terms(self, points: Floats) -> tuple[Floats, Floats]:
        """For [component, point]: the log of share × density, and the squared distance."""
        dimension = points.shape[1]
        whitened = (points - self.centers[:, None]) @ self._whiteners
        distances = np.einsum("knd,knd->kn", whitened, whitened)
        half = (_DEGREES + dimension) / 2
        constant = special.gammaln(half) - special.gammaln(_DEGREES / 2) - dimension / 2 * np.log(_DEGREES * np.pi)
        heights = np.log(self.shares) - np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1) + constant
        return heights[:, None] - half * np.log1p(distances / _DEGREES), distances

    def log_density(self, points: Floats) -> Floats:
        return log_sum(self._terms(points)[0])

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        component = rng.choice(len(self.shares), count, p=self.shares)
        normal = np.einsum("nij,nj->ni", self._roots[component], rng.standard_normal((count, self.centers.shape[1])))
        return self.centers[component] + normal / np.sqrt(rng.chisquare(_DEGREES, (count, 1)) / _DEGREES)


def log_sum(terms: Floats) -> Floats:
    """log Σ exp over the first axis, without the overhead of SciPy's, which tells in a sampler's inner loop."""
    top = np.maximum(terms.max(axis=0), -1e300)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(terms - top).sum(axis=0))


def systematic_draws(weights: Floats, count: int, offset: float) -> Ints:
    """Positions in their own order, each repeated in proportion to its weight."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + offset) / count * cumulative[-1], side="right").clip(
        max=len(weights) - 1
    )


def _expectation_maximisation(points: Floats, weights: Floats, start: Mixture, spread: Floats) -> Mixture:
    mixture, dimension, effective = start, points.shape[1], 1 / (weights**2).sum()
    for _ in range(_EM_STEPS):
        terms, distances = mixture._terms(points)
        owned = np.exp(terms - log_sum(terms)) * weights + 1e-300
        pull, shares = owned * (_DEGREES + dimension) / (_DEGREES + distances), owned.sum(axis=1)
        centers = pull @ points / pull.sum(axis=1, keepdims=True)
        offsets = points - centers[:, None]
        scatter = (offsets * pull[..., None]).swapaxes(1, 2) @ offsets
        # A few points' worth of the overall spread keeps a component from collapsing on one heavy point.
        imagined = (dimension / 2 + 1) / effective
        mixture = Mixture(
            shares / shares.sum(), centers, (scatter + imagined * spread) / (shares + imagined)[:, None, None]
        )
    return mixture


def _defended(core: Mixture, center: Floats, spread: Floats) -> Mixture:
    """Add the prior, and components that free one coordinate each: real posteriors hide long tails along one axis."""
    dimension = len(center)
    free = np.eye(dimension)
    widened = spread * (1 - free)[:, :, None] * (1 - free)[:, None, :] + free[:, :, None] * free[:, None, :]
    return Mixture(
        np.concatenate(
            [
                core.shares * (1 - _WIDENED_SHARE - _PRIOR_SHARE),
                np.full(dimension, _WIDENED_SHARE / dimension),
                [_PRIOR_SHARE],
            ]
        ),
        np.concatenate([core.centers, center * (1 - free), np.zeros((1, dimension))]),
        np.concatenate([core.scales, widened, free[None]]),
    )


def around(single: Mixture) -> Mixture:
    """A proposal for a distribution that is nearly this one component."""
    return _defended(single, single.centers[0], single.scales[0])


def fit_mixture(points: Floats, weights: Floats, rng: np.random.Generator) -> Mixture:
    """A proposal for the distribution that the weighted points stand for. The weights sum to 1."""
    kept, repeats = np.unique(systematic_draws(weights, _MOST_POINTS, rng.random()), return_counts=True)
    points, weights = points[kept], repeats / _MOST_POINTS
    dimension, center = points.shape[1], weights @ points
    spread = ((points - center).T * weights) @ (points - center)
    spread += np.diag(1e-6 * np.diag(spread) + 1e-14)
    count = int(np.clip(1 / (weights**2).sum() / (dimension * (dimension + 3) / 2 + 10), 1, _MOST_COMPONENTS))

    # Starting from far-apart points, as k-means++ does, gives a small second mode a component of its own.
    seeds: list[Floats] = []
    nearest: Floats = np.ones(len(points))
    for _ in range(count):
        seeds.append(points[systematic_draws(weights * nearest, 1, rng.random())[0]])
        nearest = (
            Mixture(np.ones(len(seeds)), np.array(seeds), np.tile(spread, (len(seeds), 1, 1)))
            ._terms(points)[1]
            .min(axis=0)
        )
    start = Mixture(np.full(count, 1 / count), np.array(seeds), np.tile(spread, (count, 1, 1)))
    return _defended(_expectation_maximisation(points, weights, start, spread), center, spread)
