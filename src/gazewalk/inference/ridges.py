"""Following a mode's ridges out into its tails, which may be too thin and curved for any random draw to meet."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy import special

from gazewalk.arrays import Floats
from gazewalk.inference.mixture import Mixture
from gazewalk.inference.optimise import Peak, Surface, climb
from gazewalk.inference.peaks import covariance

_FIRST_STEP, _GROWTH = 2.5, 1.5  # in the peak's SDs, and of the distance from it
_DEEPEST, _FARTHEST = 5.0, 4.0  # nats below the peak, and the prior's SDs
_TOLERANCE = 0.5


def _segments(surface: Surface, peak: Peak, k: int, sign: int) -> Iterator[tuple[float, Floats, Floats]]:
    """Along the highest points for each value of one coordinate: each step's log mass, centre and covariance."""
    top, spread = peak.point[0], covariance(peak)
    last, step, free = peak, sign * _FIRST_STEP * spread[k] / np.sqrt(spread[k, k]), np.arange(len(top)) != k
    while last.height > peak.height - _DEEPEST and abs(last.point[0, k]) < _FARTHEST:
        point = last.point[0] + step / max(abs(step).max(), 1)
        found = climb(surface.given(point, free), point[None, None, free], _TOLERANCE)[0]
        point[free] = found.point[0]
        step, scale = point - last.point[0], np.zeros_like(spread)
        scale[np.ix_(free, free)] = 2 * covariance(found)
        scale += np.outer(step, step) / 4
        # Every tail gets a share, however low it is.
        yield (found.height + np.linalg.slogdet(scale)[1] / 2) / 3, point - step / 3, scale
        last = found._replace(point=point[None])
        step *= (_GROWTH - 1) * (point[k] - top[k]) / step[k]


def along_ridges(surface: Surface, peaks: Sequence[Peak], dimension: int) -> Mixture | None:
    """A proposal over the first coordinates."""
    rays = product(peaks, range(dimension), (-1, 1)) if len(surface.shared) > 1 else ()
    if not (segments := [each for ray in rays for each in _segments(surface, *ray)]):
        return None
    masses, centers, scales = map(np.array, zip(*segments, strict=True))
    return Mixture(
        special.softmax(masses.clip(masses.max() - 20)), centers[:, :dimension], scales[:, :dimension, :dimension]
    )
