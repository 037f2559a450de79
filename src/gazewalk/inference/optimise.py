"""The highest point of a log density."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from gazewalk.arrays import Floats
from gazewalk.inference.target import LogDensity, Target

_STEP = 2e-3  # wide enough that a float32 likelihood's rounding does not show in the gradient
_REACH = 6.0
_ROUND_UNIT = 0.05  # a posterior's SD in the units of a climb, about what it is in the prior's
_TRIES, _STARTS, _FINALISTS = 5, 8, 2


@dataclass(frozen=True)
class Peak:
    point: Floats
    log_density: float
    converged: bool
    evaluations: int


def _climb(log_density: LogDensity, start: Floats) -> Peak:
    steps = _STEP * np.eye(len(start))

    def descent(point: Floats) -> tuple[float, Floats]:
        values = np.maximum(log_density(np.vstack([point, point + steps, point - steps])), -1e30)
        above, below = np.split(values[1:], 2)
        return -values[0], (below - above) / (2 * _STEP)

    def run(point: Floats) -> optimize.OptimizeResult:
        bounds = [(-_REACH, _REACH)] * len(start)
        return optimize.minimize(
            descent, point, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-10, "gtol": 1e-2}
        )

    # Rounding can stall a line search at the top, so the test of success is that a fresh start finds nothing higher.
    first = run(start)
    second = run(first.x)
    converged = bool(first.fun - second.fun < 0.01 and second.fun < 1e30)
    return Peak(second.x, -second.fun, converged, (first.nfev + second.nfev) * (2 * len(start) + 1))


def maximise(target: Target, rng: np.random.Generator) -> Peak:
    """Climb from several starts on the cheapest guide, and from the best ends on the exact density."""
    if target.start:
        # In the rough fit's own units the surface is round, and a few steps reach the top.
        center, covariance = target.start(rng)
        root = np.linalg.cholesky(covariance) / _ROUND_UNIT
        peak = _climb(lambda points: target.log_density(center + points @ root.T), np.zeros(target.dimension))
        return replace(peak, point=center + root @ peak.point)
    rough = target.guides[0] if target.guides else target.log_density
    # The best of a few tries each: the best of all would crowd into one basin.
    tries = rng.standard_normal((_STARTS, _TRIES * target.dimension, target.dimension))
    peaks = [_climb(rough, some[rough(some).argmax()]) for some in tries]
    if target.guides:
        ends = np.array([peak.point for peak in peaks])
        peaks = [_climb(target.log_density, end) for end in ends[np.argsort(-target.log_density(ends))[:_FINALISTS]]]
    best = max(peaks, key=lambda peak: peak.log_density)
    return Peak(best.point, best.log_density, best.converged, sum(peak.evaluations for peak in peaks))
