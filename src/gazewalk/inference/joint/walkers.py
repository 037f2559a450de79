"""Metropolis–Hastings moves on a hierarchy, one level at a time. One batch of likelihoods serves all its blocks."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Bools, Floats
from gazewalk.inference.diagnostics import CHAINS
from gazewalk.inference.joint.bend import Bend
from gazewalk.inference.joint.hierarchy import Hierarchy, Levels
from gazewalk.inference.joint.proposals import Steps
from gazewalk.inference.joint.target import LogLikelihoods
from gazewalk.inference.joint.whitening import Sites, Whitening
from gazewalk.inference.mixture import Mixture

ROOTS, COEFFICIENTS, OBSERVERS, UNITS = range(4)
_JUMP_SHARE, _SETTLED_JUMP_SHARE = 0.5, 0.02  # a jump that is all but sure to be refused still costs a likelihood
_LOWEST = -1e12


class Visit(NamedTuple):
    natural: Levels
    points: Floats
    log_likelihoods: Floats


class Walkers:
    def __init__(self, hierarchy: Hierarchy, sites: Sites, natural: Levels, rng: np.random.Generator) -> None:
        self.hierarchy, self.rng = hierarchy, rng
        self.jumps: Mapping[int, Mixture] = {}  # for the units that have several modes
        self.settled: set[int] = set()
        self.steps = {
            level: Steps(each.mean(axis=0), 0.1) if level == ROOTS else Steps(np.zeros(each.shape[1:]), 1.0)
            for level, each in enumerate(natural)
            if each.size
        }
        self.now = Visit(natural, hierarchy.points(natural), np.zeros(0))
        self.use_sites(sites, None)

    def use_sites(self, sites: Sites, bend: Bend | None) -> None:
        self.sites, self._bend = sites, bend
        self._whitening = Whitening.of(self.hierarchy, sites, self.now.natural.roots)

    def _sheared(self, natural: Levels, sign: int) -> Levels:
        return self._bend.sheared(self.hierarchy, self.sites, natural, sign) if self._bend else natural

    def whitened(self, natural: Levels) -> Levels:
        """Each level in the coordinates that its steps are made in."""
        whitening = Whitening.of(self.hierarchy, self.sites, natural.roots)
        return Levels._make(
            whitening.white(self._sheared(natural, -1))[:OBSERVERS] + whitening.white(natural)[OBSERVERS:]
        )

    def scatter(self, count: int) -> Floats:
        """Offsets with the spread that the sites expect of the units' points."""
        roots, *lower = self.now.natural

        def points(white: Iterable[Floats]) -> Floats:
            return self.hierarchy.points(self._whitening.natural(Levels(roots, *white)))

        drawn = [points(self.rng.standard_normal(each.shape) for each in lower) for _ in range(count // len(roots) + 1)]
        return np.concatenate(drawn - points(map(np.zeros_like, lower)))[:count]

    def regroup(self, count: int) -> None:
        """Go on with this many walkers a chain. Their likelihoods must then be set anew."""
        had = len(self.now.points) // CHAINS
        chosen = (had * np.arange(CHAINS)[:, None] + np.arange(count) % had).ravel()
        natural = Levels(*(each[chosen] for each in self.now.natural))
        self.now = Visit(natural, self.now.points[chosen], np.zeros(0))
        self.use_sites(self.sites, self._bend)

    def use_likelihoods(self, log_likelihoods: LogLikelihoods) -> None:
        self._log_likelihoods = log_likelihoods
        self.now = self.now._replace(log_likelihoods=self._evaluated(self.now.points))

    def _evaluated(self, points: Floats) -> Floats:
        return np.maximum(self._log_likelihoods(points), _LOWEST)

    def _log_density(self, visit: Visit, level: int) -> Floats:
        """The terms that a move of this level changes, summed for each of its blocks."""
        terms = visit.log_likelihoods - 0.5 * (visit.natural.units**2).sum(axis=2)
        if level < UNITS:
            terms = np.add.reduceat(terms, self.hierarchy.firsts, axis=1) - 0.5 * (visit.natural.observers**2).sum(2)
        if level < OBSERVERS:
            terms = terms.sum(axis=1, keepdims=True) - 0.5 * (visit.natural.coefficients**2).sum(axis=2)
        return terms + self.hierarchy.log_prior_of_roots(visit.natural.roots) if level == ROOTS else terms

    def _jump(self, stepped: Floats, hastings: Floats) -> Bools:
        """Replace some of the units' steps by jumps, and say which."""
        is_jump, points, own = np.zeros(hastings.shape, bool), self.now.points.copy(), self.hierarchy.own
        for unit, mixture in self.jumps.items():
            is_jump[:, unit] = self.rng.random(len(points)) < (
                _SETTLED_JUMP_SHARE if unit in self.settled else _JUMP_SHARE
            )
            if not is_jump[:, unit].any():
                continue
            drawn = mixture.draw(len(points), self.rng)
            back, forth = np.split(mixture.log_density(np.vstack([points[:, unit, own], drawn])), 2)
            points[:, unit, own], hastings[:, unit] = drawn, np.where(is_jump[:, unit], back - forth, hastings[:, unit])
        if self.jumps:
            jumped = self._whitening.white(self.hierarchy.with_points(self.now.natural, points))
            stepped[is_jump] = jumped.units[is_jump]
        return is_jump

    def _keep(self, tried: Visit, accepted: Bools, level: int) -> None:
        by_unit = accepted[:, self.hierarchy.observer] if level == OBSERVERS else accepted
        masks, old = [each[..., None] for each in (accepted, accepted, accepted, by_unit)], self.now.natural
        self.now = Visit(
            Levels._make(
                [*old[:level], *map(np.where, masks[level:], tried.natural[level:], old[level:], strict=True)]
            ),
            np.where(masks[UNITS], tried.points, self.now.points),
            np.where(by_unit, tried.log_likelihoods, self.now.log_likelihoods),
        )

    def _move(self, level: int, white: Levels) -> Floats:
        """From the present white coordinates. Returns this level's new ones."""
        whitening, steps = self._whitening, self.steps[level]
        stepped, hastings, is_tuned = steps.propose(white[level], self.rng)
        is_jump = self._jump(stepped, hastings) if level == UNITS else np.zeros(hastings.shape, bool)
        if level == ROOTS:
            whitening = Whitening.of(self.hierarchy, self.sites, stepped)
            hastings += (whitening.log_volume - self._whitening.log_volume)[:, None]
        natural = whitening.natural(white._replace(**{white._fields[level]: stepped}))
        if level < OBSERVERS:
            natural = self._sheared(natural, 1)
        else:
            natural = Levels._make(self.now.natural[:level] + natural[level:])  # unrounded
        points = self.hierarchy.points(natural)
        tried = Visit(natural, points, self._evaluated(points))
        rise = self._log_density(tried, level) - self._log_density(self.now, level) + hastings
        accepted = rise + self.rng.standard_exponential(rise.shape) > 0
        self._keep(tried, accepted, level)
        steps.tune(accepted, is_tuned & ~is_jump)
        if level == ROOTS:
            self._whitening.take(whitening, accepted[:, 0])
        return np.where(accepted[..., None], stepped, white[level])

    def iterate(self) -> Visit:
        for levels in (ROOTS, COEFFICIENTS), (OBSERVERS, UNITS):
            white = self._whitening.white(self._sheared(self.now.natural, -1) if ROOTS in levels else self.now.natural)
            for level in filter(self.steps.__contains__, levels):
                white = white._replace(**{white._fields[level]: self._move(level, white)})
        if self.hierarchy.is_pooled:
            self.now = self.now._replace(natural=self.hierarchy.recentred(self.now.natural, self.now.points, self.rng))
            self.use_sites(self.sites, self._bend)
        return self.now
