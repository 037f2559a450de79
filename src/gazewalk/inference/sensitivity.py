"""How much a posterior rests on its prior, by reweighting its draws (Kallioinen et al. 2024)."""

import numpy as np
from arviz_stats.base import array_stats

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import normalised

POWERS = {"weaker": 0.8, "stronger": 1.25}  # as far as reweighting stays precise
SENSITIVE = 0.05
_SMALL_POWER = 1.01


def power_weights(log_density: Floats, power: float) -> Floats:
    """For the posterior in which this density, of the prior or the likelihood, is raised to the power."""
    return normalised((power - 1) * log_density.ravel())


def sensitivity(draws: Floats, log_density: Floats) -> Floats:
    """For [parameter, chain, draw]: how fast each distribution moves as that density's power changes."""
    powers = 1 / _SMALL_POWER, _SMALL_POWER
    weights = (
        np.broadcast_to(power_weights(log_density, each).reshape(draws.shape[1:]), draws.shape) for each in powers
    )
    with np.errstate(invalid="ignore"):  # draws that never moved
        return array_stats.power_scale_sense(draws, *weights, *powers)
