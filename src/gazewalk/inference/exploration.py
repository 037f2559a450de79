"""Learning the shape of each of a density's modes, by tempered adaptive importance sampling from their peaks."""

from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import effective_size, normalised
from gazewalk.inference.marginal import Marginal
from gazewalk.inference.mixture import Mixture, around, fit_mixture, log_sum
from gazewalk.inference.target import LogDensity, standard_normal

_RIDGE_SHARE = 0.15
_WEIGHTLESS = 1e-4  # a mode with less than this share of the weight is no longer adapted to
_LEAST_SHARE, _WEIGHTLESS_SHARE = 0.05, 0.005  # of a proposal


def _temperature(dimension: int) -> float:
    """Proposals aim at a flattened density, so that they reach into its tails. That costs more in more dimensions."""
    return 1 - 0.3 * min(5 / dimension, 1) ** 0.5


@dataclass
class Pool:
    """Points from several proposals, weighted as draws from their mixture (Cornuet et al. 2012)."""

    dimension: int
    proposals: list[tuple[int, Mixture]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.complete: Floats = np.zeros((0, 0))
        self.log_density: Floats = np.zeros(0)
        self._log_intensity: Floats = np.zeros(0)

    def __len__(self) -> int:
        return len(self.log_density)

    @property
    def points(self) -> Floats:
        return self.complete[:, : self.dimension]

    def add(self, proposal: Mixture, complete: Floats, log_density: Floats) -> None:
        if len(self):
            self._log_intensity = np.logaddexp(
                self._log_intensity, np.log(len(complete)) + proposal.log_density(self.points)
            )
        self.proposals.append((len(complete), proposal))
        points = complete[:, : self.dimension]
        intensity = log_sum(np.array([np.log(count) + each.log_density(points) for count, each in self.proposals]))
        self.complete = np.concatenate([self.complete, complete]) if len(self) else complete
        self.log_density = np.concatenate([self.log_density, log_density])
        self._log_intensity = np.concatenate([self._log_intensity, intensity])

    def log_weights(self) -> Floats:
        return self.log_density - self._log_intensity

    def notable(self) -> Floats:
        """The highest point and the heaviest, complete. A mode that the proposals do not expect shows in these."""
        return self.complete[np.unique([self.log_density.argmax(), self.log_weights().argmax()])]


def _usable_weights(log_weights: Floats, excess: Floats, highest: float, least_size: float) -> Floats:
    """Tempered as little as leaves this effective size. `excess` is the log density over the prior's."""

    def tempered(log_temperature: float) -> Floats:
        return log_weights + (np.exp(log_temperature) - 1) * excess

    def surplus(log_temperature: float) -> float:
        return effective_size(tempered(log_temperature)) - least_size

    top = np.log(highest)
    if surplus(top) >= 0:
        return normalised(tempered(top))
    # The size need not fall steadily, because the proposals do not cover the prior well.
    for upper in top - np.arange(6) / 2:
        if surplus(upper - 0.5) >= 0:
            return normalised(tempered(optimize.brentq(surplus, upper - 0.5, upper, xtol=0.05)))
    # Then no temperature helps, and the largest weights are cut to the same size.
    return normalised(np.minimum(tempered(top), np.sort(tempered(top))[-int(least_size)]))


def adapted(modes: Mixture, pool: Pool, correction: Floats | float, rng: np.random.Generator) -> Mixture:
    """A proposal with a part for each mode, since one fit to all would blur the narrow ones.

    `modes` has a component at each peak, and `correction` is added to the pool's log densities.
    """
    log_weights, dimension = pool.log_weights() + correction, pool.dimension
    excess = pool.log_density + correction - standard_normal(pool.points)
    owners, weights, temperature = modes.owners(pool.points), normalised(log_weights), _temperature(dimension)
    shares, parts = np.zeros(len(modes.shares)), []
    for k in range(len(shares)):
        own = (owners == k) & np.isfinite(log_weights)
        mass, least_size = weights[own].sum(), 10 + dimension * (dimension + 3) / 2
        shares[k] = max(mass**temperature, _LEAST_SHARE) if mass > _WEIGHTLESS else _WEIGHTLESS_SHARE
        if mass <= _WEIGHTLESS:
            parts.append(modes.component(k))
        elif own.sum() < 2 * least_size:
            parts.append(around(modes.component(k)))
        else:
            usable = _usable_weights(log_weights[own], excess[own], temperature, least_size)
            parts.append(fit_mixture(pool.points[own], usable, rng))
    return Mixture.joined(shares, parts)


def with_ridges(proposal: Mixture, ridges: Mixture | None) -> Mixture:
    return Mixture.joined(np.array([1 - _RIDGE_SHARE, _RIDGE_SHARE]), [proposal, ridges]) if ridges else proposal


def explore(
    log_density: LogDensity,
    marginal: Marginal,
    modes: Mixture,
    ridges: Mixture | None,
    rng: np.random.Generator,
    size: float,
    budget: int,
) -> Pool:
    """Draw until the pool has this effective size for the density, or the budget is spent."""
    pool, batch = Pool(marginal.dimension), 50 + 25 * marginal.dimension
    proposal = Mixture.joined(modes.shares, [around(modes.component(k)) for k in range(len(modes.shares))])
    while True:
        proposal = with_ridges(proposal, ridges)
        values, complete = marginal(log_density, proposal.draw(max(min(batch, budget - len(pool)), 1), rng))
        pool.add(proposal, complete, values)
        if not np.isfinite(pool.log_density).any():
            if len(pool) < budget:
                continue
            raise FloatingPointError("The density is zero wherever it was tried.")
        marginal.adapt(pool.complete, normalised(0.5 * pool.log_weights()))
        if effective_size(pool.log_weights()) >= size or len(pool) >= budget:
            return pool
        proposal, batch = adapted(modes, pool, 0.0, rng), max(batch, len(pool) // 4)
