"""Finding where a density lives, by tempered adaptive importance sampling from the prior."""

from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import effective_size, normalised
from gazewalk.inference.marginal import Marginal
from gazewalk.inference.mixture import Mixture, fit_mixture, log_sum
from gazewalk.inference.target import LogDensity, standard_normal

_GOOD_SHARE = 0.12  # of its points, as effective size, at which a first proposal is worth keeping


def proposal_temperature(dimension: int) -> float:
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

    def suits_only(self, proposal: Mixture | None) -> bool:
        """Whether every point came from this proposal, and it serves well enough to keep."""
        return all(each is proposal for _, each in self.proposals) and effective_size(
            self.log_weights()
        ) >= _GOOD_SHARE * len(self)

    def log_weights(self, temperature: float = 1.0) -> Floats:
        """Towards the prior at a `temperature` near 0, and towards the density at 1."""
        prior = standard_normal(self.points)
        return prior + temperature * (self.log_density - prior) - self._log_intensity


def _hottest_usable(pool: Pool, least_size: float) -> float:
    """The temperature nearest to the proposals' at which the pool still has this effective size."""

    def surplus(log_temperature: float) -> float:
        return effective_size(pool.log_weights(np.exp(log_temperature))) - least_size

    hottest = np.log(proposal_temperature(pool.dimension))
    if surplus(hottest) >= 0:
        return float(np.exp(hottest))
    # The size need not fall steadily, because later proposals no longer cover the prior well.
    for upper in np.arange(hottest, -40, -1.0):
        if surplus(upper - 1) >= 0:
            return float(np.exp(optimize.brentq(surplus, upper - 1, upper, xtol=0.02)))
    return float(np.exp(-40))


def explore(
    log_density: LogDensity,
    marginal: Marginal,
    proposal: Mixture,
    rng: np.random.Generator,
    *,
    size: float,
    budget: int,
    kept: Mixture | None,
) -> Pool:
    """Draw until the pool has this effective size for the density, `kept` suits it, or the budget is spent."""
    dimension = marginal.dimension
    pool, batch = Pool(dimension), 100 + 40 * dimension
    while True:
        values, complete = marginal(log_density, proposal.draw(max(min(batch, budget - len(pool)), 1), rng))
        pool.add(proposal, complete, values)
        if not np.isfinite(pool.log_density).any():
            if len(pool) < budget:
                continue
            raise FloatingPointError("The density is zero wherever it was tried.")
        if effective_size(pool.log_weights()) >= size or len(pool) >= budget or pool.suits_only(kept):
            return pool
        weights = normalised(pool.log_weights(_hottest_usable(pool, batch / 6)))
        marginal.adapt(pool.complete, weights)
        proposal = fit_mixture(pool.points, weights, rng)
