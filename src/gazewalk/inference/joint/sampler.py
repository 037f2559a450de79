"""Sampling a joint posterior by Markov chains.

The chains run on the cheapest approximation that is close enough. Their draws are then weighted by the exact
likelihood, and those weights must pass the same checks as any others.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference import diagnostics
from gazewalk.inference.diagnostics import CHAINS, DRAWS, LEAST_ESS, Diagnostics, normalised
from gazewalk.inference.joint.emulator import Emulator
from gazewalk.inference.joint.target import JointSample, JointTarget, LogLikelihoods
from gazewalk.inference.joint.tuning import CHECKED_POINTS, Chains
from gazewalk.inference.joint.walkers import Visit
from gazewalk.inference.mixture import systematic_draws

_WARM_UP = (20, 30, 40)  # iterations
_FIRST_ROUND, _EMULATORS = 100, 2
_MOST_KEPT = 8000  # draws of all walkers together. Longer chains are thinned
_ROUGH_VARIANCE_A_UNIT, _MOST_EMULATOR_VARIANCE, _MOST_VARIANCE = 0.5, 0.35, 0.8  # of the exact log weights
_LEAST_WEIGHT_SHARE, _MOST_PASSES = 0.2, 5
_WEIGHTED_SIZE = 2.2 * LEAST_ESS
_USELESS = 0.6  # the share of likelihoods that an emulator does not spare
_HOPELESS = 5  # times the budget that the present rate of mixing would need


class _Approximation(NamedTuple):
    log_likelihoods: LogLikelihoods
    variance: float  # that the exact log weights should have
    emulator: Emulator | None = None

    def misleads(self, chains: Chains) -> bool:
        """Walkers gather where an emulator is too high."""
        errors = self.emulator.error_variances(chains.recent(CHECKED_POINTS)) if self.emulator else np.zeros(1)
        return bool(errors.sum() > 2 * _MOST_VARIANCE)


class _Kept(NamedTuple):
    """With the axes [iteration, walker] first."""

    points: Floats
    coefficients: Floats
    roots: Floats
    guided: Floats

    @classmethod
    def of(cls, visits: Sequence[Visit]) -> _Kept:
        rows = [
            (each.points, each.natural.coefficients[:, 0], each.natural.roots[:, 0], each.log_likelihoods.sum(axis=1))
            for each in visits
        ]
        return cls(*map(np.array, zip(*rows, strict=True)))


def _by_chain(draws: Floats) -> Floats:
    """From [iteration, walker] to [chain, draw], walker after walker."""
    return draws.swapaxes(0, 1).reshape(CHAINS, len(draws) * draws.shape[1] // CHAINS, *draws.shape[2:])


def _checks(target: JointTarget, kept: _Kept, *, whole: bool) -> Diagnostics:
    """Without `whole`, of the quantities and the first unit alone, which is quicker."""
    first, others = kept.points[:, :, 0], kept.points[:, :, 1 : None if whole else 1, target.hierarchy.own]
    parts = target.quantities(kept.coefficients, kept.roots), first, others.reshape(*first.shape[:2], -1)
    draws = np.concatenate(parts, axis=2)
    in_time = draws.reshape(len(draws), CHAINS, -1).swapaxes(0, 1)  # so that split R̂ sees a drift
    checks = diagnostics.of_chains(in_time.reshape(CHAINS, -1, draws.shape[2]), walkers=draws.swapaxes(0, 1))
    if not whole:
        return checks
    # Every unit takes the first one's checks of the shared dimensions.
    count, (units, dimension) = parts[0].shape[2], kept.points.shape[2:]
    positions = np.tile(count + np.arange(dimension), (units, 1))
    positions[1:, target.hierarchy.own] = count + dimension + np.arange(others[0, 0].size).reshape(others.shape[2:])
    return checks.at(np.r_[:count, positions.ravel()])


def _thinned(checks: Diagnostics, size: float, pareto_k: float | None = None) -> Diagnostics:
    """The chains' Monte Carlo variance, plus that of standing for them with draws of this effective size."""
    return Diagnostics(checks.r_hat, 1 / (1 / checks.ess + 1 / size), pareto_k)


def _spaced(whole: _Kept, count: int, offset: float) -> _Kept:
    """Up to this many of each chain's draws."""
    length = whole.guided.shape[1]
    chosen = systematic_draws(np.ones(length), min(count, length), offset)
    return _Kept(*(each[:, chosen] for each in whole))


def _weighted(chains: Chains, whole: _Kept, size: float, share: float) -> tuple[_Kept, Floats]:
    """Draws with their exact log weights, until those have this effective size or prove too uneven."""
    parts: list[_Kept] = []
    log_weights, found = np.zeros((CHAINS, 0)), 0.0
    while found < size and len(parts) < _MOST_PASSES and share >= _LEAST_WEIGHT_SHARE:
        parts.append(some := _spaced(whole, int((size - found) / share / CHAINS) + 10, chains.rng.random()))
        exact = np.array([chains.exactly(chain).sum(axis=1) for chain in some.points])
        log_weights = np.hstack([log_weights, np.maximum(exact - some.guided, -1e12)])
        found = diagnostics.effective_size(log_weights.ravel())
        share = found / log_weights.size
    return _Kept(*(np.concatenate(each, axis=1) for each in zip(*parts, strict=True))), log_weights


def _result(chains: Chains, kept: _Kept, checks: Diagnostics, guide: _Approximation | None) -> JointSample:
    whole, target = _Kept(*map(_by_chain, kept)), chains.target
    if guide:
        size = np.clip(LEAST_ESS / max(1 - LEAST_ESS / float(checks.ess.min()), 1e-9), 1.5 * LEAST_ESS, _WEIGHTED_SIZE)
        some, log_weights = _weighted(chains, whole, size + 1, np.exp(-1.3 * guide.variance))
    else:
        log_weights = np.zeros_like((some := _spaced(whole, DRAWS, 0.5)).guided)
    # Where no weight stands out, their tail may have the shape of mere rounding, and decides nothing.
    stands_out = log_weights.max() - np.median(log_weights) > np.log(3)
    pareto_k = diagnostics.pareto_k(log_weights.ravel()) if stands_out else None
    chosen = np.array([systematic_draws(normalised(each), DRAWS, chains.rng.random()) for each in log_weights])
    points, coefficients, roots, _ = (each[np.arange(CHAINS)[:, None], chosen] for each in some)
    return JointSample(
        points,
        target.quantities(coefficients, roots),
        target.hierarchy.log_prior_of_population(coefficients, roots),
        _thinned(checks, diagnostics.effective_size(log_weights.ravel()), pareto_k),
        chains.exact_evaluations,
    )


def _is_enough(chains: Chains, kept: _Kept, checks: Diagnostics, size: float) -> Diagnostics | None:
    """The checks of everything, if these draws would pass them at that effective size."""
    if _thinned(checks, size).converged and _thinned(whole := _checks(chains.target, kept, whole=True), size).converged:
        return whole
    return None


def _sample(chains: Chains, guide: _Approximation | None) -> JointSample | None:
    """Rounds of growing length. Gives up on a guide that turns out much worse than expected."""
    chains.warm_up(_WARM_UP[0], sites=False)
    size = _WEIGHTED_SIZE if guide else CHAINS * DRAWS
    chains.visits, every, more, budget = [], 1, _FIRST_ROUND, chains.left
    while True:
        chains.visits += chains.iterate(more, every)
        kept = _Kept.of(chains.visits[len(chains.visits) // 10 :])
        quick, used = _checks(chains.target, kept, whole=False), budget - chains.left
        shortfall = LEAST_ESS / (1 - LEAST_ESS / size) / quick.ess.min()
        is_spent = chains.left <= 0 or (used > budget / 4 and used * shortfall > _HOPELESS * budget)
        if guide and not is_spent and guide.misleads(chains):
            return None
        if checks := _checks(chains.target, kept, whole=True) if is_spent else _is_enough(chains, kept, quick, size):
            sample = _result(chains, kept, checks, guide)
            if sample.diagnostics.converged or is_spent:
                return sample
            if guide:
                return None
        chains.adapt()
        if kept.guided.size > _MOST_KEPT:
            chains.visits, every = chains.visits[1::2], 2 * every
        more = int(len(chains.visits) * np.clip(shortfall - 1, 0.2, 1))


def _approximations(chains: Chains) -> Iterator[_Approximation]:
    """Cheapest first. A second emulator learns from wherever the first has led the walkers astray."""
    target = chains.target
    for _ in range(_EMULATORS):
        emulator, error = chains.emulator(_MOST_EMULATOR_VARIANCE)
        if emulator.direct_share > _USELESS:
            break
        corrected, variance = chains.corrected(emulator, 0)
        yield _Approximation(corrected, error + variance, emulator)
        if variance + error >= _MOST_VARIANCE:
            break
    for rung in range(len(target.units[0].log_likelihoods) - 1):
        yield _Approximation(*chains.corrected(target.log_likelihoods(rung), rung))


def joint_sampler(target: JointTarget, rng: np.random.Generator, budget: int) -> JointSample:
    """Sample until the diagnostics are met, or every unit's likelihood has been evaluated about `budget` times."""
    chains = Chains(target, rng, budget)
    # One polynomial cannot span a unit's modes, so a population first gets the time to rule some out.
    emulator = None
    if not (target.modes and target.hierarchy.is_pooled):
        emulator, _ = chains.emulator(_ROUGH_VARIANCE_A_UNIT * len(target.units))
    share = emulator.direct_share if emulator else 1.0
    chains.run_on(emulator if emulator and share <= _USELESS else target.log_likelihoods(0), share)
    for count in _WARM_UP:
        chains.warm_up(count, sites=count < _WARM_UP[-1])
    for guide in _approximations(chains):
        if guide.variance < _MOST_VARIANCE:
            chains.run_on(guide.log_likelihoods, guide.emulator.direct_share if guide.emulator else 1)
            if sample := _sample(chains, guide):
                return sample
    chains.run_on(target.log_likelihoods(-1), is_exact=True)
    sample = _sample(chains, None)
    assert sample
    return sample
