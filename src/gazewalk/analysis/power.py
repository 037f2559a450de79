"""The precision and power of a contrast between two conditions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from gazewalk.arrays import Floats, Ints

_STUDIES, _RESAMPLES = 4000, 100


@dataclass(frozen=True)
class Effect:
    """In the parameter's own units."""

    difference: float
    observer_sd: float
    interaction_sd: float  # observer × condition
    between: bool = False  # each observer has one condition


class Pilot(NamedTuple):
    """Simulated fits, whose errors stand for those of a study's."""

    truths: Floats
    estimates: Floats
    common_sd: float = 0.0  # of a correction for estimated maps. Such estimates follow the truth with a slope of 1

    def slope_and_errors(self, chosen: Ints) -> tuple[float, Floats]:
        truths, estimates = (each[chosen] - each[chosen].mean() for each in (self.truths, self.estimates))
        slope = 1.0 if self.common_sd else float(truths @ estimates / (truths @ truths))
        return slope, (estimates - slope * truths) * np.sqrt(len(chosen) / (len(chosen) - 2))


def _simulated(
    pilot: Pilot, chosen: Ints, effect: Effect, observers: int, studies: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each study's p value, and the half width of its interval."""
    (slope, errors), shape = pilot.slope_and_errors(chosen), (2, studies, observers)
    true = rng.normal(0, effect.observer_sd, shape if effect.between else shape[1:])
    true = true + rng.normal(0, effect.interaction_sd, shape) + np.array([0, effect.difference])[:, None, None]
    values = slope * true + rng.choice(errors, shape) + rng.normal(0, pilot.common_sd, (2, studies, 1))
    spread = values.var(axis=2, ddof=1).sum(axis=0) if effect.between else (values[1] - values[0]).var(axis=1, ddof=1)
    variance = spread / observers + 2 * pilot.common_sd**2
    df = (observers - 1) * (1 + effect.between) * (variance * observers / spread) ** 2
    t = (values[1] - values[0]).mean(axis=1) / np.sqrt(variance)
    return 2 * stats.t.sf(abs(t), df), stats.t.ppf(0.975, np.median(df)) * np.sqrt(variance)


def power(pilot: Pilot, effect: Effect, observers: int, tests: int, rng: np.random.Generator) -> dict[str, float]:
    """Simulate many studies, with `observers` in each condition, whose fits err as the pilot's did.

    The effect must pass the first step of Holm's correction for so many `tests`. The pilot is resampled for the
    power's own interval. Where priors shrink estimates, `slope` is below 1 and the contrast shrinks with it.
    """
    everyone, level = np.arange(len(pilot.truths)), 0.05 / tests
    p, reach = _simulated(pilot, everyone, effect, observers, _STUDIES, rng)
    resampled = [
        (_simulated(pilot, chosen, effect, observers, _STUDIES // 4, rng)[0] < level).mean()
        for chosen in rng.choice(everyone, (_RESAMPLES, len(everyone)))
    ]
    slope, errors = pilot.slope_and_errors(everyone)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return {
        "power": float((p < level).mean()),
        "power_low": low,
        "power_high": high,
        "tests": tests,
        "power_of_one_test": float((p < 0.05).mean()),
        "expected_contrast": slope * effect.difference,
        "interval_half_width": float(reach.mean()),
        "slope": slope,
        "error_sd": float(errors.std()),
    }
