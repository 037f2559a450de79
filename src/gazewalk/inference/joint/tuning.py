"""Warming a joint fit's walkers up, and the approximations that they then run on."""

from collections.abc import Iterator

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import CHAINS
from gazewalk.inference.joint.bend import Bend
from gazewalk.inference.joint.emulator import Emulator, design_size
from gazewalk.inference.joint.hierarchy import Levels
from gazewalk.inference.joint.proposals import jumps
from gazewalk.inference.joint.target import JointTarget, LogLikelihoods
from gazewalk.inference.joint.walkers import Visit, Walkers
from gazewalk.inference.joint.whitening import Sites, gaussian_draws
from gazewalk.inference.mixture import Mixture
from gazewalk.inference.peaks import NEGLIGIBLE
from gazewalk.inference.screening import fit_correction

_MOST_WALKERS_A_CHAIN, _MOST_WALKING_UNITS = 12, 4096
CHECKED_POINTS = 40
_ADAPTED_POINTS = 2000


def _start(target: JointTarget, rng: np.random.Generator) -> Levels:
    """Each chain starts from its own draw, with each unit in any of its modes and with SDs of its own."""
    hierarchy, peaks = target.hierarchy, [target.peaks[chain % len(target.peaks)] for chain in range(CHAINS)]
    points = np.concatenate([gaussian_draws(peak, target.surface, 1, rng) for peak in peaks])
    for unit, modes in target.modes.items():
        points[:, unit, hierarchy.own] = modes.centers[rng.permutation(CHAINS * len(modes.shares))[:CHAINS] // CHAINS]
    levels = Levels(*(np.zeros((CHAINS, *shape)) for shape in hierarchy.shapes()))
    levels.roots[:] = rng.uniform(0.3, 0.8, levels.roots.shape)
    levels.coefficients[:, 0, : hierarchy.shared.sum()] = points[:, 0, hierarchy.shared]
    return hierarchy.recentred(levels, points, rng) if hierarchy.is_pooled else hierarchy.with_points(levels, points)


class Chains:
    """Each chain is one or several walkers from one start. `left` counts evaluations of every unit's likelihood."""

    def __init__(self, target: JointTarget, rng: np.random.Generator, budget: int) -> None:
        self.target, self.rng, self.left = target, rng, float(budget)
        sites = Sites.at(target.peaks[0], target.surface)
        self.walkers = Walkers(target.hierarchy, sites, _start(target, rng), rng)
        self.walkers.jumps = {unit: jumps(modes, modes.centers, rng) for unit, modes in target.modes.items()}
        self.visits: list[Visit] = [self.walkers.now]
        self.exact_evaluations = 0

    def run_on(self, log_likelihoods: LogLikelihoods, share: float = 1.0, *, is_exact: bool = False) -> None:
        """`share` is how much of the likelihoods is not emulated."""
        most = np.clip(_MOST_WALKING_UNITS // (CHAINS * len(self.target.units)), 1, _MOST_WALKERS_A_CHAIN)
        self.walkers.regroup(int(np.clip(2 / (share * self.target.cost + 1e-9), 1, most)))
        self.walkers.use_likelihoods(log_likelihoods)
        self._price, self._is_exact = max(share, 0.2), is_exact

    def iterate(self, count: int, every: int = 1) -> Iterator[Visit]:
        """As many as the budget allows, but a few in any case."""
        evaluations = len(self.walkers.now.points) * len(self.walkers.steps) * every
        for _ in range(max(min(count, int(self.left / (evaluations * self._price))), 8)):
            self.left -= evaluations * self._price
            self.exact_evaluations += evaluations * self._is_exact
            yield [self.walkers.iterate() for _ in range(every)][-1]

    def exactly(self, points: Floats) -> Floats:
        self.left -= len(points)
        self.exact_evaluations += len(points)
        return self.target.log_likelihoods(-1)(points)

    def recent(self, count: int) -> Floats:
        late = self.visits[len(self.visits) // 3 :]
        walkers = len(late[0].points)
        chosen = self.rng.permutation(max(count, total := len(late) * walkers))[:count] % total
        return np.array([late[k // walkers].points[k % walkers] for k in chosen])

    def adapt(self, *, sites: bool = False) -> None:
        walkers, target = self.walkers, self.target
        if sites:
            points = self.recent(40 + 10 * len(target.hierarchy.shared))
            bend = Bend.of(walkers.sites, points, target.to_parameters)
            walkers.use_sites(Sites.fitted(target.surface, points, bend.straightened(points) if bend else points), bend)
        late = self.visits[len(self.visits) // 3 :]
        spaced = late[:: len(late) * len(late[0].points) // _ADAPTED_POINTS + 1]
        whites = [walkers.whitened(visit.natural) for visit in spaced]
        for level, steps in walkers.steps.items():
            steps.adapt(np.array([white[level] for white in whites]), afresh=sites)
        if target.modes:
            seen = self.recent(min(_ADAPTED_POINTS, len(late) * len(late[0].points)))[..., target.hierarchy.own]
            walkers.jumps = {unit: jumps(modes, seen[:, unit], self.rng) for unit, modes in target.modes.items()}
            walkers.settled = {
                unit for unit, modes in target.modes.items() if self._is_settled(unit, modes, seen[:, unit])
            }

    def _is_settled(self, unit: int, modes: Mixture, seen: Floats) -> bool:
        """Whether a unit stays in one mode, and every walker's population all but rules out its others."""
        hierarchy, natural = self.target.hierarchy, self.walkers.now.natural
        expected = hierarchy.expected(*natural[:3])[:, [unit]][..., hierarchy.own]
        costs = (((modes.centers - expected) / hierarchy.sds(natural.roots)[0]) ** 2).sum(axis=2) / 2
        is_near = (costs - costs.min(axis=1, keepdims=True)).min(axis=0) < 2 * NEGLIGIBLE
        return len({*np.flatnonzero(is_near), *modes.owners(seen)}) == 1

    def warm_up(self, count: int, *, sites: bool = True) -> None:
        self.visits = list(self.iterate(count))
        self.adapt(sites=sites and self.target.hierarchy.loadings.size > 0)

    def emulator(self, variance: float) -> tuple[Emulator, float]:
        """Fitted around where the walkers have been, with at most this variance of its error, which is also given."""
        count = design_size(self.target)
        emulator = Emulator(self.target, self.recent(count) + self.walkers.scatter(count))
        points = self.recent(CHECKED_POINTS) + self.walkers.scatter(CHECKED_POINTS) * (len(self.visits) == 1)
        return emulator, emulator.give_up_until(variance, points)

    def corrected(self, guide: LogLikelihoods, rung: int) -> tuple[LogLikelihoods, float]:
        """`guide` stands for that rung. Each unit gets a correction, which leaves this variance in the log weights."""
        if rung == len(self.target.units[0].log_likelihoods) - 1:
            return guide, 0.0
        points = self.recent(50 + 5 * len(self.target.hierarchy.shared))
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(self.exactly(points) - self.target.log_likelihoods(rung)(points)).clip(-1e6, 1e6)
        correction = fit_correction(points.swapaxes(0, 1), errors.T, np.full(len(points), 1 / len(points)))
        return lambda at: guide(at) + correction(at.swapaxes(0, 1)).T, float((correction.unexplained**2).sum())
