"""The default sampler: adaptive importance sampling, steered by cheap guides and weighted by the exact density.

A guide is explored first. Fresh candidates from a mixture fitted to it are then screened by the guide, and those
that pass are evaluated exactly. Rounds go on, adapting, until the diagnostics are met.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference import diagnostics
from gazewalk.inference.diagnostics import CHAINS, DRAWS, LEAST_ESS, effective_size, normalised
from gazewalk.inference.exploration import Pool, explore, proposal_temperature
from gazewalk.inference.marginal import Marginal
from gazewalk.inference.mixture import Mixture, around, fit_mixture, log_sum, systematic_draws
from gazewalk.inference.screening import Correction, fit_correction, screening_chances
from gazewalk.inference.target import LogDensity, Sample, Target

_EXPLORED_SIZE = 60  # effective points for each dimension, before exact rounds start
_REFITTED_SIZE = 15  # effective points for each entry of a covariance
_GOOD_GUIDE, _WORST_GUIDE = 0.3, 1.0  # nats that the corrected guide leaves unexplained
_FIRST_CHECK = 1.2 * LEAST_ESS  # below this size, the chains' checks nearly always fail


class _Draws(NamedTuple):
    """Exactly evaluated points. Each is weighted by its own round's proposal, which was fixed before it was drawn.

    Reweighting by later proposals would be more efficient, but those are fitted to these very points, and that
    thins the tails measurably.
    """

    complete: Floats
    exact: Floats
    guided: Floats
    log_weights: Floats
    candidates: Floats  # a count for each round

    @classmethod
    def joined(cls, rounds: Sequence["_Draws"]) -> "_Draws":
        return cls(*map(np.concatenate, zip(*rounds, strict=True)))

    @property
    def size(self) -> float:
        return effective_size(self.log_weights) if np.isfinite(self.log_weights).any() else 0.0

    def chains(self, offset: float) -> Floats:
        """Chains that repeat each point in proportion to its weight (Andral et al. 2024).

        Points keep their order and repeats stay side by side, so uneven weights show in R̂ and ESS.
        """
        hands = (slice(chain, None, CHAINS) for chain in range(CHAINS))
        weights = np.exp(self.log_weights - self.log_weights.max())
        return np.array([self.complete[hand][systematic_draws(weights[hand], DRAWS, offset)] for hand in hands])

    def correction(self, dimension: int) -> Correction:
        # Capped weights still look at the bulk, but cannot rest on one point.
        usable = np.isfinite(self.exact) & np.isfinite(self.guided)
        bulk = np.minimum(self.log_weights[usable], np.quantile(self.log_weights[usable], 0.6))
        return fit_correction(
            self.complete[usable, :dimension], self.exact[usable] - self.guided[usable], normalised(bulk)
        )


def _after_warm_up(rounds: Sequence[_Draws]) -> _Draws:
    """The rounds, without the first ones if their poorer proposals only do harm."""
    return max((_Draws.joined(rounds[first:]) for first in range(len(rounds))), key=lambda draws: draws.size)


class _Run:
    def __init__(self, target: Target, rng: np.random.Generator, budget: int) -> None:
        self.target, self.rng, self.budget = target, rng, budget
        self.marginal = Marginal(target, rng)
        self.start, costly = None, slice(self.marginal.dimension)
        if target.start:
            center, covariance = target.start(rng)
            self.start = around(center[costly], covariance[costly, costly])
            self.marginal.adapt(rng.multivariate_normal(center, covariance, 400), np.full(400, 1 / 400))
        self.proposal = self.start or Mixture.covering_the_prior(self.marginal.dimension)
        self.evaluations = 0

    def _round(self, guide: LogDensity | None, pool: Pool, count: int, correction: Correction | None) -> _Draws:
        candidates = self.proposal.draw(count, self.rng)
        log_proposal = self.proposal.log_density(candidates)
        guided: Floats = np.zeros(count)
        chances: Floats = np.ones(count)
        if guide:
            guided, complete = self.marginal(guide, candidates)
            pool.add(self.proposal, complete, guided)
            chances = screening_chances(guided + (correction(candidates) if correction else 0) - log_proposal)
        passed = self.rng.random(count) < chances
        exact, complete = self.marginal(self.target.log_density, candidates[passed])
        if not guide:
            pool.add(self.proposal, complete, exact)
        self.evaluations += len(exact)
        log_weights = exact - log_proposal[passed] - np.log(chances[passed])
        return _Draws(complete, exact, guided[passed], log_weights, np.array([count]))

    def _adapt(self, pool: Pool, correction: Correction | None, rounds: Sequence[_Draws]) -> None:
        # A mixture is better than the first Gaussian only once there are points enough to fit it.
        if pool.suits_only(self.start) and effective_size(pool.log_weights()) < _REFITTED_SIZE * pool.dimension**2:
            return
        points, temperature = pool.points, proposal_temperature(pool.dimension)
        weights = normalised(pool.log_weights(temperature) + temperature * (correction(points) if correction else 0))
        if correction:
            # Exact weights show what the guide misses.
            draws = _Draws.joined(rounds)
            share = min(draws.size / LEAST_ESS, 0.5) * min(correction.unexplained / _GOOD_GUIDE, 1)
            points = np.concatenate([points, draws.complete[:, : pool.dimension]])
            weights = np.concatenate([(1 - share) * weights, share * normalised(draws.log_weights)])
        self.proposal = fit_mixture(points, weights, self.rng)

    def _result(self, draws: _Draws, offset: float) -> Sample:
        chains = draws.chains(offset)
        checks = diagnostics.of_weights(draws.log_weights, self.target.to_parameters(chains))
        log_evidence = float(log_sum(draws.log_weights) - np.log(draws.candidates.sum()))
        return Sample(chains, checks, "importance", self.evaluations, log_evidence)

    def attempt(self, guide: LogDensity | None) -> Sample | None:
        """Sample with this guide, or with none. Gives up early on a guide that misleads."""
        dimension, offset = self.marginal.dimension, self.rng.random()
        left = self.budget if guide else max((self.budget - self.evaluations) // 2, 1)
        explored = guide or self.target.log_density
        pool = explore(
            explored,
            self.marginal,
            self.proposal,
            self.rng,
            size=_EXPLORED_SIZE * dimension,
            budget=left,
            kept=self.start,
        )
        self.evaluations += 0 if guide else len(pool)
        self.marginal.adapt(pool.complete, normalised(pool.log_weights()))

        rounds: list[_Draws] = []
        correction, count = None, 100 + 40 * dimension
        while True:
            self._adapt(pool, correction, rounds)
            rounds.append(self._round(guide, pool, count, correction))
            draws, is_spent = _after_warm_up(rounds), self.evaluations >= self.budget
            if draws.size >= _FIRST_CHECK or is_spent:
                result = self._result(draws, offset)
                if result.diagnostics.converged or is_spent:
                    return result
            everything = _Draws.joined(rounds)
            if guide:
                correction = everything.correction(dimension)
                if correction.unexplained > _WORST_GUIDE or everything.candidates.sum() > self.budget:
                    return None
            wanted = (
                max(1.1 * _FIRST_CHECK - draws.size, 0.2 * draws.size) * draws.candidates.sum() / max(draws.size, 1)
            )
            count = int(max(min(wanted, 2 * everything.candidates.sum(), self.budget - self.evaluations), 50))


def importance_sampler(target: Target, rng: np.random.Generator, budget: int) -> Sample:
    """Sample until the diagnostics are met, or about `budget` exact evaluations are spent."""
    run = _Run(target, rng, budget)
    return next(result for guide in (*target.guides, None) if (result := run.attempt(guide)))
