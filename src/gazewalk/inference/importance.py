"""The default sampler: independent runs of adaptive importance sampling, steered by cheap guides.

Each run searches for the modes, and learns their shapes from a guide. Its fresh candidates are then screened by the
guide, and those that pass are weighted by the exact density. A run gives one chain, and rounds go on until they agree.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from gazewalk.inference import diagnostics
from gazewalk.inference.diagnostics import CHAINS, LEAST_ESS
from gazewalk.inference.importance_run import Round, Run
from gazewalk.inference.marginal import Marginal
from gazewalk.inference.mixture import log_sum
from gazewalk.inference.optimise import Peak, Surface, climb, highest_first
from gazewalk.inference.peaks import HEAVY, are_apart, distinct, independent_searches, mixture_at, search_of, weighty
from gazewalk.inference.ridges import along_ridges
from gazewalk.inference.target import LogDensity, Sample, Search, Target

_WORST_GUIDE = 1.0  # nats that the corrected guide leaves unexplained
_FIRST_CHECK = 1.25 * LEAST_ESS  # below this size, the chains' checks nearly always fail
_GROWTH = 1.15
_MOST_RESTARTS = 3
_MOST_PEAK_WEIGHT = 0.1  # the share of all weight that a draw at a known peak would have


def _misses_a_peak(runs: Sequence[Run], peaks: Sequence[Peak], log_evidence: float) -> bool:
    """Whether one more draw, at a peak that the searches found, would change everything."""
    points = mixture_at(peaks, runs[0].marginal.dimension).centers
    log_density = runs[0].marginal(runs[0].target.log_density, points)[0]
    log_expected = log_sum(np.array([np.log(run.candidates) + run.proposal.log_density(points) for run in runs]))
    return bool((log_density - log_expected - log_evidence > np.log(_MOST_PEAK_WEIGHT)).any())


def _result(runs: Sequence[Run], peaks: Sequence[Peak]) -> Sample:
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


class _Modes:
    """What the runs know of the peaks: each its own, and the ridges of all."""

    def __init__(self, target: Target, search: Search, rngs: Sequence[np.random.Generator]) -> None:
        self.target, self.rngs, self.surface = target, rngs, search.surface
        self._restarts = _MOST_RESTARTS
        self._know(independent_searches(search, rngs))

    def _know(self, found: list[list[Peak]], earlier: Sequence[Peak] = ()) -> None:
        self.found, dimension = found, Marginal(self.target, self.rngs[0]).dimension
        self.peaks, self.ridges = along_ridges(self.surface, highest_first(earlier, *found), dimension)

    def move_to(self, surface: Surface) -> None:
        self.surface = surface
        self._know(
            [climb(surface, np.array([peak.point for peak in weighty([*own, *self.peaks])])) for own in self.found]
        )

    def runs(self, guide: LogDensity | None, budget: int) -> list[Run]:
        """A run starts from its own peaks, and takes from the others only the modes that it has missed."""
        starts = (weighty([*own, *self.peaks]) for own in self.found)
        return [
            Run(self.target, guide, own, self.ridges, rng, budget) for own, rng in zip(starts, self.rngs, strict=True)
        ]

    def learns_from(self, runs: Sequence[Run]) -> bool:
        """Whether a run has strayed into a mode that no search had found. All must then start again."""
        if not self._restarts:
            return False
        met = [climb(self.surface, run.pool.notable()[:, None]) for run in runs]
        if all(
            any(not are_apart(mode, peak) for peak in self.peaks)
            for mode in weighty(highest_first(self.peaks, *met), HEAVY)
        ):
            return False
        self._restarts -= 1
        self._know(list(map(highest_first, self.found, met, strict=True)), self.peaks)
        return True


def _until_agreed(runs: Sequence[Run], modes: _Modes, budget: int) -> Sample | Literal["new mode", "bad guide"]:
    """The sample, or why it gave up early."""
    if modes.learns_from(runs):
        return "new mode"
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
            result = _result(runs, weighty(modes.peaks))
            if not result.diagnostics.has_sound_weights and modes.learns_from(runs):
                return "new mode"
            if result.diagnostics.converged or is_spent:
                return result
            wanted = _GROWTH * float(np.mean(sizes))
        size = wanted
        if runs[0].guide:
            # The runs pool what they learn of the guide's error. That saves evaluations and moves no result.
            correction = Round.joined([run.kept for run in runs]).correction(runs[0].marginal.dimension)
            if correction.unexplained > _WORST_GUIDE or sum(run.candidates for run in runs) >= most - len(runs):
                return "bad guide"


def importance_sampler(target: Target, rng: np.random.Generator, budget: int, share: float = 1.0) -> Sample:
    """Search, and then sample until the diagnostics are met or about `share` of the `budget` is spent."""
    search, spent, allowed = search_of(target, budget), 0, int(share * budget)
    modes = _Modes(target, search, rng.spawn(CHAINS))
    guides = target.guides if target.is_guided(weighty(modes.peaks)[0].point[0]) else ()
    ladder = [*guides, None]
    while True:
        guide = ladder[0]
        runs = modes.runs(guide, (allowed if guide else max((allowed - spent) // 4, CHAINS)) // CHAINS)
        result = _until_agreed(runs, modes, allowed - spent)
        spent += sum(run.evaluations for run in runs)
        if isinstance(result, Sample):
            return replace(result, evaluations=spent, peaks=distinct(modes.peaks))
        if result == "bad guide":
            ladder.pop(0)
            if not ladder[0] and search.exact:
                modes.move_to(search.exact)
