"""The precision and power of a contrast between two conditions."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from gazewalk.arrays import Floats

_STUDIES = 4000


@dataclass(frozen=True)
class Effect:
    """In the parameter's own units."""

    difference: float
    observer_sd: float
    interaction_sd: float  # observer × condition
    between: bool = False  # each observer has one condition


def power(
    truths: Floats, estimates: Floats, effect: Effect, observers: int, rng: np.random.Generator
) -> dict[str, float]:
    """Simulate many studies, with `observers` in each condition, whose fits err as these simulated ones did.

    The prior shrinks estimates, so they follow the truth with a `slope` below 1, and the contrast shrinks with them.
    """
    line = stats.linregress(truths, estimates)
    errors = (estimates - line.intercept - line.slope * truths) * np.sqrt(len(truths) / (len(truths) - 2))
    shape = (2, _STUDIES, observers)
    true = rng.normal(0, effect.observer_sd, shape if effect.between else shape[1:]) + rng.normal(
        0, effect.interaction_sd, shape
    )
    true[1] += effect.difference
    first, second = line.slope * true + rng.choice(errors, shape)
    test = (stats.ttest_ind if effect.between else stats.ttest_rel)(second, first, axis=1)
    low, high = test.confidence_interval()
    return {
        "power": float((test.pvalue < 0.05).mean()),
        "expected_contrast": float(line.slope * effect.difference),
        "interval_half_width": float((high - low).mean() / 2),
        "slope": float(line.slope),
        "error_sd": float(errors.std()),
    }
