"""One run of adaptive importance sampling. A guide screens its candidates, and the exact density weights them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazewalk.arrays import Bools, Floats
from gazewalk.inference.diagnostics import DRAWS, effective_size, normalised
from gazewalk.inference.exploration import adapted, explore, with_ridges
from gazewalk.inference.marginal import Marginal
from gazewalk.inference.mixture import Mixture, log_sum, systematic_draws
from gazewalk.inference.optimise import Peak
from gazewalk.inference.peaks import mixture_at
from gazewalk.inference.screening import Correction, fit_correction, screening_chances
from gazewalk.inference.target import LogDensity, Target

_EXPLORED_SIZE = 20  # effective points for each dimension, before a run's exact rounds start
_ADAPT_AFTER = 1.3
_SURPLUS = 1.5  # of the candidates' effective size, over that of those that are evaluated exactly


@dataclass
class Round:
    """Each candidate is weighted by its own round's proposal, which was fixed before it was drawn.

    Reweighting by later proposals would be more efficient, but those are fitted to these very points, and that
    thins the tails measurably.
    """

    complete: Floats
    log_proposal: Floats
    guided: Floats
    exact: Floats  # NaN until it is evaluated
    tickets: Floats  # uniform numbers. A candidate is evaluated once its chance passes its ticket
    chances: Floats

    @classmethod
    def joined(cls, rounds: Sequence[Round]) -> Round:
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in rounds), strict=True)))

    @property
    def passed(self) -> Bools:
        return self.tickets < self.chances

    @property
    def log_weights(self) -> Floats:
        """Of those that have passed."""
        return (self.exact - self.log_proposal)[self.passed] - np.log(self.chances[self.passed])

    @property
    def log_evidence(self) -> float:
        return float(log_sum(self.log_weights) - np.log(len(self.exact)))

    def correction(self, dimension: int) -> Correction:
        # Capped weights still look at the bulk, but cannot rest on one point.
        errors, log_weights = (self.exact[self.passed] - self.guided[self.passed]), self.log_weights
        usable = np.isfinite(errors)
        bulk = np.minimum(log_weights[usable], np.quantile(log_weights[usable], 0.6))
        return fit_correction(self.complete[self.passed][usable, :dimension], errors[usable], normalised(bulk))


def _size(log_weights: Floats) -> float:
    return effective_size(log_weights) if np.isfinite(log_weights).any() else 0.0


class Run:
    def __init__(
        self,
        target: Target,
        guide: LogDensity | None,
        peaks: Sequence[Peak],
        ridges: Mixture | None,
        rng: np.random.Generator,
        budget: int,
    ) -> None:
        self.target, self.guide, self.rng, self.offset = target, guide, rng, rng.random()
        self.marginal = marginal = Marginal(target, rng)
        self.modes, self.ridges = mixture_at(peaks, marginal.dimension), ridges
        marginal.adapt(mixture_at(peaks, target.dimension).draw(200, rng), np.full(200, 1 / 200))
        size = _EXPLORED_SIZE * marginal.dimension
        self.pool = explore(guide or target.log_density, marginal, self.modes, ridges, rng, size, budget)
        self.evaluations = 0 if guide else len(self.pool)
        self.rounds: list[Round] = []
        self.candidates = self._adapted_at = 0
        self.size = self._aim = 0.0

    def _draw(self, count: int, correction: Correction | None) -> None:
        if len(self.pool) > _ADAPT_AFTER * self._adapted_at:
            shift = correction(self.pool.points) if correction else 0.0
            core = adapted(self.modes, self.pool, shift, self.rng)
            self.proposal, self._adapted_at = with_ridges(core, self.ridges), len(self.pool)
        points = self.proposal.draw(count, self.rng)
        guided, complete = self.marginal(self.guide or self.target.log_density, points)
        self.pool.add(self.proposal, complete, guided)
        exact, chances = (np.full(count, np.nan), np.zeros(count)) if self.guide else (guided, np.ones(count))
        tickets = self.rng.random(count)
        self.rounds.append(Round(complete, self.proposal.log_density(points), guided, exact, tickets, chances))
        self.candidates += count
        self.evaluations += 0 if self.guide else count

    def _after_warm_up(self, correction: Correction | None) -> tuple[list[Round], Floats]:
        """The rounds, without the first if their poorer proposals only do harm, and the guide's log weights there."""
        dimension = self.marginal.dimension
        each = [
            own.guided - own.log_proposal + (correction(own.complete[:, :dimension]) if correction else 0)
            for own in self.rounds
        ]
        first = max(range(len(each)), key=lambda first: _size(np.concatenate(each[first:])))
        return self.rounds[first:], np.concatenate(each[first:])

    def _screen(self, rounds: Sequence[Round], chances: Floats) -> None:
        ends = np.cumsum([len(each.exact) for each in rounds])
        for each, own in zip(rounds, np.split(chances, ends[:-1]), strict=True):
            each.chances = np.maximum(each.chances, own)
            new = each.passed & np.isnan(each.exact)
            points = each.complete[new, : self.marginal.dimension]
            each.exact[new], each.complete[new] = self.marginal(self.target.log_density, points)
            self.evaluations += len(points)

    def advance(self, size: float, correction: Correction | None, most: int) -> None:
        """Aim at this effective size, with at most about `most` further candidates."""
        self._aim = (
            max(self._aim * min(size / self.size, 2), self._aim + 1.05 * (size - self.size)) if self.size else size
        )
        wanted, limit = self._aim * (_SURPLUS if self.guide else 1), self.candidates + most
        if not self.rounds:
            self._draw(min(50 + 40 * self.marginal.dimension, most), correction)
        while True:
            rounds, log_weights = self._after_warm_up(correction)
            if (found := _size(log_weights)) >= wanted or self.candidates >= limit:
                break
            count = min(
                (1.03 * wanted / max(found, 1) - 1) * len(log_weights), self.candidates, limit - self.candidates
            )
            self._draw(int(max(count, 40, self.candidates / 30)), correction)
        if self.guide:
            self._screen(rounds, screening_chances(log_weights, self._aim))
        self.kept = Round.joined(rounds)
        self.size = _size(self.kept.log_weights)

    def chain(self) -> Floats:
        """Each point repeated in proportion to its weight (Andral et al. 2024).

        Points keep their order and repeats stay side by side, so uneven weights show in R̂ and ESS.
        """
        chosen = systematic_draws(normalised(self.kept.log_weights), DRAWS, self.offset)
        return self.kept.complete[self.kept.passed][chosen]
