"""The six search targets of Rothkegel (2018, §4.4)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.errors import InputError, choices

GABOR_FREQUENCY = 8.0  # cycles a degree
RADIUS = 1.6  # degrees: four of the widest Gaussian's SDs, beyond which no target reaches 0.001
_MOST_PIXELS_PER_DEGREE = 1000


def _gaussian(x: Floats, y: Floats, sigma_x: float, sigma_y: float) -> Floats:
    """Of unit area."""
    return np.exp(-((x / sigma_x) ** 2 + (y / sigma_y) ** 2) / 2) / (2 * np.pi * sigma_x * sigma_y)


def _hat(x: Floats, y: Floats) -> Floats:
    return _gaussian(x, y, 0.2, 0.2) - _gaussian(x, y, 0.4, 0.4)


def _gabor(across: Floats, along: Floats) -> Floats:
    return np.cos(2 * np.pi * GABOR_FREQUENCY * across) * _gaussian(across, along, 0.06, 0.32)


@dataclass(frozen=True)
class SearchTarget:
    shape: Callable[[Floats, Floats], Floats]  # of x and y in degrees, at any scale
    band: str  # "low" or "high" spatial frequencies


TARGETS = {
    "gaussian_blob": SearchTarget(lambda x, y: _gaussian(x, y, 0.4, 0.4), "low"),
    "positive_hat": SearchTarget(_hat, "low"),
    "negative_hat": SearchTarget(lambda x, y: -_hat(x, y), "low"),
    "vertical_gabor": SearchTarget(_gabor, "high"),
    "horizontal_gabor": SearchTarget(lambda x, y: _gabor(y, x), "high"),
    "gabor_cross": SearchTarget(lambda x, y: _gabor(x, y) + _gabor(y, x), "high"),
}


def search_target(name: str, pixels_per_degree: float) -> Floats:
    """A target as a square of pixels around its central one, indexed [y, x], with a largest absolute value of 1."""
    if name not in TARGETS:
        raise InputError(f"There is no target '{name}'. {choices(name, TARGETS)}")
    if not 0 < pixels_per_degree <= _MOST_PIXELS_PER_DEGREE:
        raise InputError(
            f"pixels_per_degree is {pixels_per_degree:g}, but should be above 0 and at most {_MOST_PIXELS_PER_DEGREE}."
        )
    if TARGETS[name].band == "high" and pixels_per_degree <= 2 * GABOR_FREQUENCY:
        raise InputError(
            f"The target {name} has {GABOR_FREQUENCY:g} cycles a degree, so it aliases at {pixels_per_degree:g} px a "
            f"degree. It needs more than {2 * GABOR_FREQUENCY:g}: use a finer display or a greater viewing distance, "
            "or choose other targets."
        )
    reach = math.ceil(RADIUS * pixels_per_degree)
    degrees = np.arange(-reach, reach + 1) / pixels_per_degree
    values = TARGETS[name].shape(degrees, degrees[:, None])
    return values / abs(values).max()
