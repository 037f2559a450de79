"""The default sampler: independent runs of adaptive importance sampling, steered by cheap guides.

Each run searches for the modes, and learns their shapes from a guide. Its fresh candidates are then screened by the
guide, and those that pass are weighted by the exact density. A run gives one chain, and rounds go on until they agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gazewalk.arrays import Bools, Floats
from gazewalk.inference import diagnostics
from gazewalk.inference.diagnostics import CHAINS, DRAWS, LEAST_ESS, effective_size, normalised
from gazewalk.inference.exploration import adapted, explore, with_ridges
from gazewalk.inference.marginal import Marginal
from gazewalk.inference.mixture import Mixture, log_sum, systematic_draws
from gazewalk.inference.optimise import Peak, climb, highest_first
from gazewalk.inference.peaks import HEAVY, distinct, independent_searches, mixture_at, search_of, weighty
from gazewalk.inference.ridges import along_ridges
from gazewalk.inference.screening import Correction, fit_correction, screening_chances
from gazewalk.inference.target import LogDensity, Sample, Target

_EXPLORED_SIZE = 20  # effective points for each dimension, before a run's exact rounds start
_WORST_GUIDE = 1.0  # nats that the corrected guide leaves unexplained
_FIRST_CHECK = 1.25 * LEAST_ESS  # below this size, the chains' checks nearly always fail
_GROWTH, _ADAPT_AFTER = 1.15, 1.3
_SURPLUS = 1.5  # of the candidates' effective size, over that of those that are evaluated exactly
_MOST_PEAK_WEIGHT = 0.1  # the share of all weight that a draw at a known peak would have


@dataclass
class _Round:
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
    def joined(cls, rounds: Sequence["_Round"]) -> "_Round":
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


class _Run:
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
        self.rounds: list[_Round] = []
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
        self.rounds.append(_Round(complete, self.proposal.log_density(points), guided, exact, tickets, chances))
        self.candidates += count
        self.evaluations += 0 if self.guide else count

    def _after_warm_up(self, correction: Correction | None) -> tuple[list[_Round], Floats]:
        """The rounds, without the first if their poorer proposals only do harm, and the guide's log weights there."""
        dimension = self.marginal.dimension
        each = [
            own.guided - own.log_proposal + (correction(own.complete[:, :dimension]) if correction else 0)
            for own in self.rounds
        ]
        first = max(range(len(each)), key=lambda first: _size(np.concatenate(each[first:])))
        return self.rounds[first:], np.concatenate(each[first:])

    def _screen(self, rounds: Sequence[_Round], chances: Floats) -> None:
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
            self._draw(50 + 40 * self.marginal.dimension, correction)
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
        self.kept = _Round.joined(rounds)
        self.size = _size(self.kept.log_weights)

    def chain(self) -> Floats:
        """Each point repeated in proportion to its weight (Andral et al. 2024).

        Points keep their order and repeats stay side by side, so uneven weights show in R̂ and ESS.
        """
        chosen = systematic_draws(normalised(self.kept.log_weights), DRAWS, self.offset)
        return self.kept.complete[self.kept.passed][chosen]


def _misses_a_peak(runs: Sequence[_Run], peaks: Sequence[Peak], log_evidence: float) -> bool:
    """Whether one more draw, at a peak that the searches found, would change everything."""
    points = mixture_at(peaks, runs[0].marginal.dimension).centers
    log_density = runs[0].marginal(runs[0].target.log_density, points)[0]
    log_expected = log_sum(np.array([np.log(run.candidates) + run.proposal.log_density(points) for run in runs]))
    return bool((log_density - log_expected - log_evidence > np.log(_MOST_PEAK_WEIGHT)).any())


def _result(runs: Sequence[_Run], peaks: Sequence[Peak]) -> Sample:
    draws, chains = [run.kept for run in runs], np.array([run.chain() for run in runs])
    evidences = np.array([each.log_evidence for each in draws])
    log_evidence = float(log_sum(evidences) - np.log(len(runs)))
    log_weights = np.concatenate([each.log_weights - log_sum(each.log_weights) for each in draws])
    checks = replace(
        diagnostics.of_weights(log_weights, runs[0].target.to_parameters(chains)),
        evidence_gap=float(np.ptp(evidences)),
        misses_a_peak=_misses_a_peak(runs, peaks, log_evidence),
    )
    return Sample(chains, checks, "importance", sum(run.evaluations for run in runs), log_evidence)


def _until_agreed(runs: Sequence[_Run], peaks: Sequence[Peak], budget: int) -> Sample | None:
    """Gives up early on a guide that misleads."""
    correction, wanted = None, _FIRST_CHECK / len(runs)
    size, most = (wanted / 2, 2 * budget) if runs[0].guide else (wanted, budget)
    while True:
        left = most - sum(run.candidates if run.guide else run.evaluations for run in runs)
        for run in runs:
            if run.size < size:
                run.advance(size, correction, max(left // len(runs), 40))
        sizes, is_spent = [run.size for run in runs], sum(run.evaluations for run in runs) >= budget
        if is_spent and not min(sizes):
            raise FloatingPointError("The density is zero wherever it was tried.")
        if is_spent or np.mean(sizes) >= 0.9 * wanted:
            result = _result(runs, peaks)
            if result.diagnostics.converged or is_spent:
                return result
            wanted = _GROWTH * float(np.mean(sizes))
        size = wanted
        if runs[0].guide:
            # The runs pool what they learn of the guide's error. That saves evaluations and moves no result.
            correction = _Round.joined([run.kept for run in runs]).correction(runs[0].marginal.dimension)
            if correction.unexplained > _WORST_GUIDE or sum(run.candidates for run in runs) >= most - len(runs):
                return None


def importance_sampler(target: Target, rng: np.random.Generator, budget: int, share: float = 1.0) -> Sample:
    """Search, and then sample until the diagnostics are met or about `share` of the `budget` is spent."""
    rngs = rng.spawn(CHAINS)
    found = independent_searches(search := search_of(target, budget), rngs)
    everyones, spent, allowed = highest_first(*found), 0, int(share * budget)
    guides = target.guides if target.is_guided(weighty(everyones)[0].point[0]) else ()
    dimension = Marginal(target, rng).dimension
    ridges = along_ridges(search.surface, weighty(everyones, HEAVY), dimension)
    for guide in (*guides, None):
        if guides and not guide and search.exact:  # the guides have misled, so their peaks and ridges may have too
            found = [climb(search.exact, np.array([peak.point for peak in weighty(own)])) for own in found]
            everyones = highest_first(*found)
            ridges = along_ridges(search.exact, weighty(everyones, HEAVY), dimension)
        explored = (allowed if guide else max((allowed - spent) // 2, CHAINS)) // CHAINS
        # A run starts from its own peaks, and takes from the others only the modes that it has missed.
        runs = [
            _Run(target, guide, weighty([*own, *everyones]), ridges, rng, explored)
            for own, rng in zip(found, rngs, strict=True)
        ]
        result = _until_agreed(runs, weighty(everyones), allowed - spent)
        spent += sum(run.evaluations for run in runs)
        if result:
            break
    assert result
    return replace(result, evaluations=spent, peaks=distinct(everyones))
