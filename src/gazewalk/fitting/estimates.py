"""A quick look without sampling: the highest peak, alone or with a Gaussian around it."""

from collections.abc import Sequence

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import CHAINS, DRAWS, Diagnostics
from gazewalk.inference.joint.whitening import gaussian_draws
from gazewalk.inference.optimise import PRECISE, Peak, Surface, climb

_CLIMBED = 2


def estimated(
    sampler: str, exact: Surface, rough: Sequence[Peak], rng: np.random.Generator
) -> tuple[Floats, Diagnostics]:
    """Points as [chain, draw, unit, dimension], from the highest of the peaks that a guide has shown."""
    peak = climb(exact, np.array([each.point for each in rough[:_CLIMBED]]), PRECISE)[0]
    checks = Diagnostics.of_peak(peak.point.shape[1], peak.reached)
    if sampler == "laplace":
        return gaussian_draws(peak, exact, CHAINS * DRAWS, rng).reshape(CHAINS, DRAWS, *peak.point.shape), checks
    return peak.point[None, None], checks
