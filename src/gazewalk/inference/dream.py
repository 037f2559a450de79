"""DREAM(ZS): differential evolution with an archive of past states and snooker updates.

After ter Braak & Vrugt (2008) and Laloy & Vrugt (2012), without multiple tries.
"""

from dataclasses import dataclass, replace

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference import diagnostics
from gazewalk.inference.diagnostics import CHAINS, DRAWS
from gazewalk.inference.target import LogDensity, Sample, Target

_WALKERS = 2 * CHAINS
_ARCHIVE_EVERY = 10
_SNOOKER_SHARE = 0.1
_MODE_JUMP_SHARE = 0.2
_CROSSOVERS = np.array([1 / 3, 2 / 3, 1])
_GROWTH = 1.25


@dataclass(frozen=True)
class _State:
    points: Floats  # [walker, dimension]
    log_density: Floats
    archive: Floats


def _parallel_direction(points: Floats, difference: Floats, rng: np.random.Generator) -> Floats:
    walkers, dimension = points.shape
    moved = rng.random(points.shape) < _CROSSOVERS[rng.integers(len(_CROSSOVERS), size=(walkers, 1))]
    moved[np.arange(walkers), rng.integers(dimension, size=walkers)] = True
    # A whole difference between two archived states carries a chain from one mode to another.
    rate = np.where(rng.random(walkers) < _MODE_JUMP_SHARE, 1, 2.38 / np.sqrt(2 * moved.sum(axis=1)))
    jump = rate[:, None] * rng.uniform(0.95, 1.05, points.shape) * difference + rng.normal(0, 1e-6, points.shape)
    return points + moved * jump


def _snooker(points: Floats, anchor: Floats, difference: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A move along the line to an anchor, and the log of its Hastings factor."""
    line = points - anchor
    length_squared = (line**2).sum(axis=1)
    stretch = (
        rng.uniform(1.2, 2.2, len(points))
        * (difference * line).sum(axis=1)
        / np.where(length_squared, length_squared, 1)
    )
    return points + stretch[:, None] * line, (points.shape[1] - 1) * np.log(abs(1 + stretch))


def _generation(state: _State, log_density: LogDensity, rng: np.random.Generator) -> _State:
    # The oldest quarter, from before the chains settled, would only propose jumps that are too long.
    first, second, anchor = state.archive[rng.integers(len(state.archive) // 4, len(state.archive), (3, _WALKERS))]
    is_snooker = rng.random(_WALKERS) < _SNOOKER_SHARE
    along_line, hastings = _snooker(state.points, anchor, first - second, rng)
    proposed = np.where(is_snooker[:, None], along_line, _parallel_direction(state.points, first - second, rng))
    values = log_density(proposed)
    accepted = values + is_snooker * hastings + rng.standard_exponential(_WALKERS) > state.log_density
    return _State(
        np.where(accepted[:, None], proposed, state.points),
        np.where(accepted, values, state.log_density),
        state.archive,
    )


def _result(target: Target, history: list[Floats]) -> Sample:
    kept = np.stack(history[len(history) // 2 :], axis=1)
    spaced = np.linspace(0, kept.shape[1], CHAINS * DRAWS // _WALKERS, endpoint=False).astype(np.int64)
    stored = kept[:, spaced].reshape(CHAINS, DRAWS, target.dimension)
    whole, thinned = (diagnostics.of_chains(target.to_parameters(chains)) for chains in (kept, stored))
    return Sample(stored, whole.or_worse(thinned), "dream", len(history) * _WALKERS)


def dream_sampler(target: Target, rng: np.random.Generator, budget: int, *, least: int = 0) -> Sample:
    """Sample until the diagnostics are met after at least `least` evaluations, or `budget` evaluations are spent.

    The first half of each chain is warm-up.
    """
    archive = rng.standard_normal((20 * target.dimension + 40, target.dimension))
    points = archive[:_WALKERS].copy()
    state = _State(points, target.log_density(points), archive)
    history, next_check = [state.points], max(1000, least // _WALKERS)
    while True:
        state = _generation(state, target.log_density, rng)
        history.append(state.points)
        if len(history) % _ARCHIVE_EVERY == 0:
            state = replace(state, archive=np.concatenate([state.archive, state.points]))
        is_spent = len(history) >= max(budget // _WALKERS, 8)
        if len(history) >= next_check or is_spent:
            result = _result(target, history)
            if result.diagnostics.converged or is_spent:
                return result
            next_check = int(_GROWTH * len(history))
