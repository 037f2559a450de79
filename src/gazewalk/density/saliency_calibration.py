"""From a raw saliency map to a density of fixations: a blur, an exponent and a centre bias."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from gazewalk.arrays import Floats, Singles
from gazewalk.density.estimated import UNIFORM_SHARE, with_uniform_share
from gazewalk.density.grid import resampled

CELLS = 64  # of the grid on which raw maps are kept and calibrated; it is finer than their nodes
_FLOOR = 1e-3  # as a share of a raw map's mean
_BOUNDS = [(np.log(0.5 / CELLS), np.log(0.25)), (0, 8), (-20, 200), (-20, 200)]  # the blur is fitted as its logarithm
_BLUR_STEP = 1e-4


@dataclass(frozen=True)
class Calibration:
    """The density is blurred(raw)^exponent · exp(−(center_x · u² + center_y · v²) / 2), plus a uniform share.

    `blur` is a Gaussian's SD as a share of the picture's longer side. u and v run from −½ to ½ across the picture.
    The graph has a central bias of its own, so the weight of a further one can be negative.
    """

    blur: float
    exponent: float
    center_x: float
    center_y: float


# Fitted to images 1001–1050 of OSIE (Xu et al. 2014). benchmarks/saliency.py fits them again.
DEFAULT_CALIBRATION = Calibration(blur=0.0095, exponent=1.91, center_x=-5.22, center_y=-1.15)


@dataclass(frozen=True, eq=False)
class RawMap:
    values: Singles  # on the calibration's grid, with a mean near 1
    aspect: float  # the picture's width over its height

    @classmethod
    def from_nodes(cls, nodes: Floats, aspect: float) -> "RawMap":
        zoom = [CELLS / count for count in nodes.shape]
        values = ndimage.zoom(nodes / nodes.mean(), zoom, order=1, mode="nearest", grid_mode=True)
        return cls((values + _FLOOR).astype(np.float32), aspect)


def _centres(cells: int) -> Floats:
    return (np.arange(cells) + 0.5) / cells - 0.5


def _log_blurred(values: Floats, aspect: float, blur: float, cells: int) -> Floats:
    """One raw map or a stack. Each cell is a weighted mean, so the edges do not darken."""
    distances = np.subtract.outer(_centres(cells), _centres(CELLS))
    down, across = (
        np.exp(-np.minimum((distances * side / blur) ** 2 / 2, 100)) for side in (min(1 / aspect, 1), min(aspect, 1))
    )
    return np.log((down / down.sum(axis=1)[:, None]) @ values @ (across / across.sum(axis=1)[:, None]).T)


def _density(log_blurred: Floats, calibration: Calibration) -> Floats:
    squares = _centres(log_blurred.shape[-1]) ** 2 / 2
    bias = calibration.center_x * squares + calibration.center_y * squares[:, None]
    logits = calibration.exponent * log_blurred - bias
    weights = np.exp(logits - logits.max(axis=(-2, -1), keepdims=True))
    return weights / weights.sum(axis=(-2, -1), keepdims=True)


def calibrated(raw: RawMap, calibration: Calibration, cells: int) -> Singles:
    density = _density(_log_blurred(raw.values, raw.aspect, calibration.blur, max(cells, CELLS)), calibration)
    return with_uniform_share(resampled(density, cells), cells).astype(np.float32)


def _likelihood(values: Floats, aspect: float, counts: Floats, calibration: Calibration) -> Floats:
    """For a stack of maps, the log likelihood and then its gradient."""
    log_blurred, more_blurred = (
        _log_blurred(values, aspect, calibration.blur * np.exp(step), CELLS) for step in (0, _BLUR_STEP)
    )
    density = _density(log_blurred, calibration)
    mixed = with_uniform_share(density, CELLS)
    explained = counts * (1 - UNIFORM_SHARE) * density / mixed
    surplus = explained - explained.sum(axis=(1, 2), keepdims=True) * density
    squares = _centres(CELLS) ** 2 / 2
    return np.array(
        [
            np.vdot(counts, np.log(mixed)),
            calibration.exponent * np.vdot(surplus, more_blurred - log_blurred) / _BLUR_STEP,
            np.vdot(surplus, log_blurred),
            -surplus.sum(axis=(0, 1)) @ squares,
            -surplus.sum(axis=(0, 2)) @ squares,
        ]
    )


def most_likely(raws: Sequence[RawMap], counts: Sequence[Floats]) -> Calibration:
    """The calibration of greatest likelihood, for each raw map's number of fixations in each cell."""
    by_aspect: dict[float, list[int]] = {}
    for k, raw in enumerate(raws):
        by_aspect.setdefault(raw.aspect, []).append(k)
    stacks = [
        (np.array([raws[k].values for k in members], float), aspect, np.array([counts[k] for k in members], float))
        for aspect, members in by_aspect.items()
    ]
    total = sum(each.sum() for each in counts)
    scale = np.array([4, 1, 20, 20])  # steps of like effect, which halves the optimiser's work

    def unpacked(point: Floats) -> Calibration:
        log_blur, *others = (point * scale).tolist()
        return Calibration(float(np.exp(log_blur)), *others)

    def cost(point: Floats) -> tuple[float, Floats]:
        summed = -np.sum([_likelihood(*stack, unpacked(point)) for stack in stacks], axis=0) / total
        return summed[0], summed[1:] * scale

    start = np.array([np.log(0.03), 1, 0, 0])
    bounds = np.array(_BOUNDS) / scale[:, None]
    return unpacked(optimize.minimize(cost, start / scale, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x)
