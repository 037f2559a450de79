"""A target in a scene, added in luminance (Rothkegel 2018, Eq. 4.1). Luminances are shares of the monitor's largest."""

import numpy as np
from numpy.typing import NDArray

from gazewalk.arrays import Floats, Singles
from gazewalk.errors import InputError

DEFAULT_ALPHA = 0.1  # ours: the thesis does not give its value
_LUMINANCE_OF_RGB = (0.2126, 0.7152, 0.0722)  # ITU-R BT.709
_GAMMAS = (1, 4)


def checked_gamma(gamma: float) -> float:
    if not _GAMMAS[0] <= gamma <= _GAMMAS[1]:
        raise InputError(
            f"gamma is {gamma:g}, but should be from {_GAMMAS[0]} to {_GAMMAS[1]}. It is the exponent in luminance = "
            "level^gamma: near 2.2 for most monitors, and 1 for a linearised one."
        )
    return gamma


def luminance(levels: np.ndarray, gamma: float, white: int = 255) -> Singles:
    """What a monitor shows for whole numbers indexed [y, x], or [y, x, channel] with one channel or RGB."""
    levels = np.atleast_3d(levels)
    if levels.dtype.kind not in "iu" or levels.shape[2] not in (1, 3) or levels.min() < 0 or levels.max() > white:
        raise InputError(f"A picture should be whole numbers from 0 to {white}, in grey or in RGB.")
    shown = (np.arange(white + 1) / white) ** checked_gamma(gamma)
    weights = _LUMINANCE_OF_RGB if levels.shape[2] == 3 else (1,)
    total = np.zeros(levels.shape[:2], np.float32)
    for channel, weight in enumerate(weights):
        total += (weight * shown).astype(np.float32).take(levels[..., channel])
    return total


def grey_levels(shown: Floats, gamma: float) -> NDArray[np.uint8]:
    """The 8-bit levels that give these luminances."""
    return np.rint(255 * np.clip(shown, 0, 1) ** (1 / checked_gamma(gamma))).astype(np.uint8)


def rescaled(scene: Floats, alpha: float) -> Floats:
    """The scene between α and 1 − α, which leaves room for a target. Trials without a target show this."""
    if not 0 < alpha < 0.5:
        raise InputError(
            f"alpha is {alpha:g}, but should be above 0 and below 0.5, where nothing of the scene is left."
        )
    return alpha + (1 - 2 * alpha) * scene


def embed_target(scene: Floats, target: Floats, x: int, y: int, alpha: float = DEFAULT_ALPHA) -> Floats:
    """Eq. 4.1: the luminance of a scene with the target's centre in pixel column `x` and row `y`, counted from 0."""
    reach, (height, width) = len(target) // 2, scene.shape
    if not (reach <= x < width - reach and reach <= y < height - reach):
        raise InputError(
            f"A target at ({x}, {y}) would be cut off by the border of a {width} × {height} px image. "
            f"Keep it at least {reach} px inside."
        )
    combined = rescaled(scene, alpha)
    combined[y - reach : y + reach + 1, x - reach : x + reach + 1] += alpha * target
    return combined
