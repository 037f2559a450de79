"""When to trust a set of draws (Vehtari et al. 2021 for chains, and 2024 for weights)."""

from dataclasses import dataclass, replace

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from gazewalk.arrays import Floats, Ints

CHAINS, DRAWS = 4, 500  # the shape of every stored posterior
MOST_R_HAT, LEAST_ESS, MOST_PARETO_K = 1.01, 400, 0.7
MOST_EVIDENCE_GAP = 0.4  # nats. Runs that agree differ by about 0.15 at the least ESS


@dataclass(frozen=True)
class Diagnostics:
    """For each parameter. `ess` is the least of bulk, tail and, for weighted draws, the weights' own."""

    r_hat: Floats
    ess: Floats
    pareto_k: float | None = None
    evidence_gap: float | None = None  # between the highest and lowest log evidence of independent runs
    misses_a_peak: bool = False  # the draws say nothing of a place that is known to be high
    reached_peak: bool | None = None  # an optimiser's verdict, where there are no draws to check

    @classmethod
    def of_peak(cls, dimension: int, reached: bool) -> Diagnostics:
        return cls(np.full(dimension, np.nan), np.full(dimension, np.nan), reached_peak=reached)

    @property
    def has_sound_weights(self) -> bool:
        are_tame = self.pareto_k is None or self.pareto_k < MOST_PARETO_K
        runs_agree = self.evidence_gap is None or self.evidence_gap <= MOST_EVIDENCE_GAP
        return are_tame and runs_agree and not self.misses_a_peak

    @property
    def converged(self) -> bool:
        if self.reached_peak is not None:
            return self.reached_peak
        return bool((self.r_hat <= MOST_R_HAT).all() and (self.ess >= LEAST_ESS).all() and self.has_sound_weights)

    def at(self, positions: Ints) -> Diagnostics:
        """Of some of the parameters."""
        return replace(self, r_hat=self.r_hat[positions], ess=self.ess[positions])

    def or_worse(self, other: Diagnostics) -> Diagnostics:
        return replace(self, r_hat=np.maximum(self.r_hat, other.r_hat), ess=np.minimum(self.ess, other.ess))


def of_chains(draws: Floats, walkers: Floats | None = None) -> Diagnostics:
    """Rank-normalised split R̂ and ESS of [chain, draw, parameter].

    Where each chain joins several walkers from one start, `walkers` has the same draws by walker.
    """
    chains, series = (np.moveaxis(each, -1, 0) for each in (draws, draws if walkers is None else walkers))
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = array_stats.rhat(chains)
        ess = np.minimum(
            array_stats.ess(series, method="bulk"), array_stats.ess(series, method="tail", prob=(0.05, 0.95))
        )
    # A chain that never moved has no variance to compare, and must not pass for that reason.
    stuck = (np.ptp(chains, axis=-1) == 0).any(axis=-1)
    return Diagnostics(np.where(stuck, np.inf, r_hat), np.where(stuck, 1.0, ess))


def normalised(log_weights: Floats) -> Floats:
    return special.softmax(log_weights)


def effective_size(log_weights: Floats) -> float:
    """Kish's: the number of equal weights that would be as precise."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights**2).sum())


def pareto_k(log_weights: Floats) -> float:
    """The shape of the weights' upper tail. From 0.7 on, a few weights decide everything."""
    weights = np.exp(log_weights - log_weights.max())
    if (weights > 1 - 1e-9).mean() > 0.2:
        return -1.0  # the largest weights are all equal: there is no tail to fit
    if (weights > 1e-30).mean() < 0.25:
        return np.inf
    with np.errstate(all="ignore"):
        shape = float(array_stats.pareto_khat(weights[None], r_eff=1.0, tail="right"))
    return np.inf if np.isnan(shape) else shape


def of_weights(log_weights: Floats, chains: Floats) -> Diagnostics:
    """Of weighted draws, and of the chains that repeat each draw in proportion to its weight."""
    of_repeats = of_chains(chains)
    return Diagnostics(of_repeats.r_hat, np.minimum(of_repeats.ess, effective_size(log_weights)), pareto_k(log_weights))
