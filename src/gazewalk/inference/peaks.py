"""Looking for all of a density's modes, so that a sampler can start in each."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from scipy import spatial

from gazewalk.arrays import Floats
from gazewalk.inference.diagnostics import CHAINS
from gazewalk.inference.mixture import Mixture
from gazewalk.inference.optimise import Peak, Surface, climb, highest_first
from gazewalk.inference.target import LogDensity, Mapper, Search, Target, standard_normal

_APART = 3.0  # SDs between two peaks that do not belong to one mode
NEGLIGIBLE = 12.0  # nats below the best, in height and in mass. A mode's mass is only roughly known from its peak
HEAVY = 5.0
_MOST_MODES, _MOST_SEARCHES = 6, 4
_WIDENING = 1.5  # of a peak's covariance. Real posteriors are wider than their tops suggest
_SURVEY_SHARE, _GENERIC_CLIMBS = 1 / 16, 8


def search_of(target: Target, budget: int) -> Search:
    def surface(log_density: LogDensity) -> Surface:
        return Surface(
            lambda at: (log_density(at[:, 0]) - standard_normal(at[:, 0]))[:, None], np.zeros(target.dimension, bool)
        )

    cheapest, exact = map(surface, ((*target.guides, target.log_density)[0], target.log_density))
    return target.search or Search(cheapest, int(_SURVEY_SHARE * budget) + 1, _GENERIC_CLIMBS, exact=exact)


def _starts(search: Search, rng: np.random.Generator) -> Floats:
    """Surveyed points that are higher than their neighbours come first, however low (Törn & Viitanen 1992)."""
    points = rng.standard_normal((search.surveyed, 1, dimension := len(search.surface.shared)))
    heights = search.surface.evaluated(points)[1]
    best = np.argsort(-heights)[: len(points) // 4 + search.climbs]
    neighbours = spatial.KDTree(points[:, 0]).query(points[best, 0], range(1, min(2 * dimension + 3, len(points)) + 1))
    is_beaten = heights[neighbours[1]].max(axis=1) > heights[best]
    return points[best[np.argsort(is_beaten, kind="stable")[: search.climbs]]]


def _hinted(search: Search, near: Peak, top: float, rng: np.random.Generator) -> list[Peak]:
    hints = search.hints(near.point[0], rng)
    starts = np.array([some[search.surface.evaluated(some[:, None])[1].argmax(), None] for some in hints])
    return climb(search.surface, starts, hopeless=top - 2 * NEGLIGIBLE) if hints else []


def find_peaks(search: Search, rng: np.random.Generator) -> list[Peak]:
    """One search, highest first. The same peak may be there several times."""
    surveyed = climb(search.surface, _starts(search, rng))
    hinted = _hinted(search, surveyed[0], surveyed[0].height, rng)
    top = highest_first(surveyed, hinted)[0].height
    # One hint may lead on to another.
    leads = [peak for peak in hinted if peak.height > top - NEGLIGIBLE and are_apart(peak, surveyed[0])]
    return highest_first(surveyed, hinted, *(_hinted(search, peak, top, rng) for peak in leads))


def covariance(peak: Peak) -> Floats:
    """Of the first unit, under a standard normal prior."""
    sizes, axes = np.linalg.eigh(peak.curvature[0])
    return (axes / (1 + sizes.clip(0, 1e10))) @ axes.T


def log_mass(peak: Peak) -> float:
    """As if its mode were Gaussian, and up to a constant."""
    return float(peak.height + np.linalg.slogdet(covariance(peak))[1] / 2)


def are_apart(first: Peak, second: Peak) -> bool:
    offset = first.point[0] - second.point[0]
    return bool(offset @ np.linalg.solve(covariance(first) + covariance(second), offset) > _APART**2)


def distinct(peaks: Iterable[Peak]) -> list[Peak]:
    """The first peak of each mode."""
    kept: list[Peak] = []
    for peak in peaks:
        if all(are_apart(peak, other) for other in kept):
            kept.append(peak)
    return kept


def weighty(peaks: Sequence[Peak], negligible: float = NEGLIGIBLE) -> list[Peak]:
    """The first peak of each mode that could hold any of the posterior."""
    below = np.array([(peak.height, log_mass(peak)) for peak in peaks])
    gaps = (below.max(axis=0) - below).min(axis=1)
    kept = distinct(peak for peak, gap in zip(peaks, gaps, strict=True) if gap < negligible)
    return sorted(kept, key=log_mass, reverse=True)[:_MOST_MODES]


def mixture_at(peaks: Sequence[Peak], dimension: int) -> Mixture:
    """With an equal share for each peak, over the first coordinates."""
    return Mixture(
        np.full(len(peaks), 1 / len(peaks)),
        np.array([peak.point[0, :dimension] for peak in peaks]),
        np.array([_WIDENING * covariance(peak)[:dimension, :dimension] for peak in peaks]),
    )


def independent_searches(search: Search, rngs: Sequence[np.random.Generator], mapper: Mapper = map) -> list[list[Peak]]:
    """Each generator's peaks. A heavy mode that only one has met suggests that more are hidden, so all look again."""
    found: list[list[Peak]] = [[] for _ in rngs]
    for _ in range(_MOST_SEARCHES):
        found = list(map(highest_first, found, mapper(partial(find_peaks, search), rngs), strict=True))
        heavy = weighty(highest_first(*found), HEAVY)
        if all(sum(any(not are_apart(mode, peak) for peak in own) for own in found) > 1 for mode in heavy):
            break
    return found


def all_peaks(search: Search, rng: np.random.Generator, mapper: Mapper = map) -> list[Peak]:
    """Of as many independent searches as a sampler makes, highest first."""
    return highest_first(*independent_searches(search, rng.spawn(CHAINS), mapper))
