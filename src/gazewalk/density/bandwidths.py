"""Choosing a kernel estimate's bandwidths, and its prior's weight, on training trials."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import optimize

from gazewalk.arrays import Floats
from gazewalk.density.base import Key
from gazewalk.density.clouds import Bandwidth, Cloud
from gazewalk.errors import InputError

# Candidate bandwidths as shares of the image's diagonal, about 12% apart.
_CANDIDATES = np.geomspace(0.004, 0.25, 37)
_COARSE_STEP = 4
_PRIOR_WEIGHTS = (0.1, 1e5)  # in fixations
# A kernel is multiplied by the prior to such a power, so that it fills the fixated object and not what lies around it
# (after Hjort & Glad 1995). 0.7 did best on images 1001–1050 of OSIE, and 0 is for a prior that misleads.
PRIOR_SHAPINGS = (0.7, 0.0)


def _best_share(likelihood: Callable[[float], float]) -> float:
    scores = {k: likelihood(_CANDIDATES[k]) for k in range(0, len(_CANDIDATES), _COARSE_STEP)}
    for step in (_COARSE_STEP // 2, 1):
        best = max(scores, key=scores.__getitem__)
        scores |= {k: likelihood(_CANDIDATES[k]) for k in (best - step, best + step) if 0 <= k < len(_CANDIDATES)}
    return float(_CANDIDATES[max(scores, key=scores.__getitem__)])


def by_cross_validation(clouds: Sequence[Cloud]) -> float:
    diagonal = clouds[0].diagonal
    return diagonal * _best_share(lambda share: sum(np.log(each.held_out(share * diagonal)).sum() for each in clouds))


def by_scott(clouds: Sequence[Cloud]) -> list[float]:
    """Each axis's SD times n^(−1/6), for the levels' mean n. A position is known to within its cell."""
    cell, count = np.array(clouds[0].size) / clouds[0].cells, np.mean([len(cloud.rows) for cloud in clouds])
    variances = np.mean([[cloud.columns.var(ddof=1), cloud.rows.var(ddof=1)] for cloud in clouds], axis=0)
    return list((cell * np.sqrt(np.maximum(variances, 1 / 12)) * count ** (-1 / 6)).tolist())


def for_each_image(
    training: dict[Key, Cloud], wanted: dict[Key, Cloud], rule: Callable[[Sequence[Cloud]], Bandwidth]
) -> dict[str, Bandwidth]:
    by_image: dict[str, list[Cloud]] = {}
    for key, cloud in training.items():
        if len(cloud.subjects) > 1:
            by_image.setdefault(key[0], []).append(cloud)
    if not by_image:
        raise InputError(
            "No image has training trials from two observers, so no bandwidth can be chosen. "
            'Give the density a bandwidth in degrees, set prior = "learned", or supply maps as files.'
        )
    chosen = {image: rule(clouds) for image, clouds in by_image.items()}
    median = np.median(np.array(list(chosen.values())), axis=0).tolist()
    return {key[0]: chosen.get(key[0], median) for key in wanted}


def with_prior(prior: Floats, weight: float, estimate: Floats, count: np.ndarray | int) -> Floats:
    """The prior counts for `weight` fixations, and the estimate for those that it holds."""
    return (weight * prior + count * estimate) / (weight + count)


class PriorChoice:
    """From clouds of at least two observers, and the prior's map for each."""

    def __init__(self, clouds: Mapping[Key, Cloud], priors: Sequence[Floats], shaping: float) -> None:
        self._clouds, self.shaping = clouds, shaping
        self._shapes = [(each**shaping).astype(np.float32) if shaping else None for each in priors]
        fixated = (prior[each.rows, each.columns] for prior, each in zip(priors, clouds.values(), strict=True))
        self._prior = np.concatenate([np.zeros(0), *fixated])
        self._counts = np.concatenate([np.zeros(0), *(each.others for each in clouds.values())])

    def weight(self, bandwidths: Mapping[str, Bandwidth]) -> tuple[float, float]:
        """The best, and the log likelihood of each observer's fixations given the others'."""
        if not self._clouds:
            return _PRIOR_WEIGHTS[1], 0.0
        shaped = zip(self._clouds.items(), self._shapes, strict=True)
        estimate = np.concatenate([each.held_out(bandwidths[key[0]], shape) for (key, each), shape in shaped])

        def cost(log_weight: float) -> float:
            return -float(np.log(with_prior(self._prior, np.exp(log_weight), estimate, self._counts)).sum())

        best = optimize.minimize_scalar(cost, bounds=np.log(_PRIOR_WEIGHTS), options={"xatol": 0.01})
        return float(np.exp(best.x)), -best.fun

    def bandwidths(self, wanted: Mapping[Key, Cloud]) -> dict[str, Bandwidth]:
        """One share of the diagonal for all images, since a prior is for images with too few observers to choose."""

        def at(share: float, clouds: Mapping[Key, Cloud]) -> dict[str, Bandwidth]:
            return {key[0]: share * each.diagonal for key, each in clouds.items()}

        return at(_best_share(lambda share: self.weight(at(share, self._clouds))[1]), wanted)
