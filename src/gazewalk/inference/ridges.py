"""Following a mode's ridges out into its tails, which may be too thin and curved for any random draw to meet."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from gazewalk.arrays import Floats
from gazewalk.inference.mixture import Mixture
from gazewalk.inference.optimise import Peak, Surface, climb, highest_first
from gazewalk.inference.peaks import HEAVY, all_peaks, are_apart, covariance, distinct, weighty
from gazewalk.inference.target import Search

_FIRST_STEP, _GROWTH = 2.5, 1.5  # in the peak's SDs, and of the distance from it
_DEEPEST, _FARTHEST = 5.0, 4.0  # nats below the peak, and the prior's SDs
_TOLERANCE, _MOST_FOLLOWED = 0.5, 4
_FLATTENING = 3  # of the log masses, so that every tail gets a share


class _Segment(NamedTuple):
    log_mass: float
    center: Floats
    scale: Floats
    end: Floats
    rises: bool


def _segments(surface: Surface, peak: Peak, k: int, sign: int) -> Iterator[_Segment]:
    """Along the highest points for each value of one coordinate."""
    top, spread = peak.point[0], covariance(peak)
    last, step, free = peak, sign * _FIRST_STEP * spread[k] / np.sqrt(spread[k, k]), np.arange(len(top)) != k
    while last.height > peak.height - _DEEPEST and abs(last.point[0, k]) < _FARTHEST:
        point = last.point[0] + step / max(abs(step).max(), 1)
        found = climb(surface.given(point, free), point[None, None, free], _TOLERANCE)[0]
        point[free] = found.point[0]
        step, scale = point - last.point[0], np.zeros_like(spread)
        scale[np.ix_(free, free)] = 2 * covariance(found)
        scale += np.outer(step, step) / 4
        yield _Segment(
            found.height + np.linalg.slogdet(scale)[1] / 2, point - step / 3, scale, point, found.height > last.height
        )
        last = found._replace(point=point[None])
        step *= (_GROWTH - 1) * (point[k] - top[k]) / step[k]


def along_ridges(surface: Surface, peaks: Sequence[Peak], dimension: int) -> tuple[list[Peak], Mixture | None]:
    """The peaks with any that a ridge rises to, and a proposal over the first coordinates for the heavy ones' tails."""
    peaks = list(peaks)
    followed: list[tuple[Peak, list[_Segment]]] = []
    while len(surface.shared) > 1 and len(followed) < _MOST_FOLLOWED:
        new = [peak for peak in weighty(peaks, HEAVY) if all(are_apart(peak, other) for other, _ in followed)]
        if not new:
            break
        segments = [each for ray in product(range(dimension), (-1, 1)) for each in _segments(surface, new[0], *ray)]
        followed.append((new[0], segments))
        if rising := [each.end for each in segments if each.rises]:
            peaks = highest_first(peaks, climb(surface, np.array(rising)[:, None]))
    if not (segments := [each for _, own in followed for each in own]):
        return peaks, None
    masses, centers, scales, *_ = map(np.array, zip(*segments, strict=True))
    shares = special.softmax(masses.clip(masses.max() - 20) / _FLATTENING)
    return peaks, Mixture(shares, centers[:, :dimension], scales[:, :dimension, :dimension])


def modes_of(search: Search, rng: np.random.Generator) -> list[Peak]:
    """A peak for each mode that independent searches find or that a ridge rises to, highest first."""
    return distinct(along_ridges(search.surface, all_peaks(search, rng), len(search.surface.shared))[0])
