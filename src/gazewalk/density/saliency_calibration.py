"""From a raw saliency map to a density of fixations: a blur, an exponent, a centre bias and any fine-tuning."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import ndimage, optimize

from gazewalk.arrays import Floats, Singles
from gazewalk.density.clouds import UNIFORM_SHARE, with_uniform_share
from gazewalk.density.grid import resampled

CELLS = 64  # of the grid on which raw maps are kept and calibrated; it is finer than their nodes
FEATURE_CELLS = 32
_FLOOR = 1e-3  # as a share of a raw map's mean
# The blur is fitted as its logarithm.
_BOUNDS = [(np.log(0.5 / CELLS), np.log(0.25)), (0, 8), (-20, 200), (-20, 200), (-50, 50), (-50, 50)]
_SCALES = (4, 1, 20, 20, 5, 5)  # steps of like effect, which halves the optimiser's work
_BLUR_STEP = 1e-4
# On fine-tuning's squared weights, in nats a fixation. Fixations on one picture are far from independent, so the
# penalty is chosen on pictures that were left out.
_PENALTIES = (30.0, 3.0, 1.0, 0.3, 0.1, 0.03)
_VALIDATED_EVERY = 3


@dataclass(frozen=True)
class Calibration:
    """The density is blurred(raw)^exponent · exp(bias), plus a uniform share.

    The bias is right · u + down · v − (center_x · u² + center_y · v²) / 2, so its peak need not lie at the centre.
    `blur` is a Gaussian's SD as a share of the picture's longer side. u and v run from −½ to ½ across the picture.
    The graph has a central bias of its own, so the weight of a further one can be negative.
    """

    blur: float
    exponent: float
    center_x: float
    center_y: float
    right: float = 0.0
    down: float = 0.0


@dataclass(frozen=True)
class LearnedCalibration(Calibration):
    """Of the learned saliency. `tuning` weights the picture's features, and their sum adds to the log density."""

    tuning: tuple[float, ...] = ()


# Fitted to images 1001–1050 of OSIE (Xu et al. 2014), with the bias held at the centre. A test fits them again.
DEFAULT_CALIBRATION = Calibration(blur=0.0095, exponent=1.91, center_x=-5.22, center_y=-1.15)


@dataclass(frozen=True, eq=False)
class RawMap:
    values: Singles  # on the calibration's grid, with a mean near 1
    aspect: float  # the picture's width over its height
    features: np.ndarray | None = None  # [feature, y, x], for fine-tuning

    @classmethod
    def from_nodes(cls, nodes: Floats, aspect: float, features: np.ndarray | None = None) -> RawMap:
        zoom = [CELLS / count for count in nodes.shape]
        values = ndimage.zoom(nodes / nodes.mean(), zoom, order=1, mode="nearest", grid_mode=True)
        return cls((values + _FLOOR).astype(np.float32), aspect, features)


def _centres(cells: int) -> Floats:
    return (np.arange(cells) + 0.5) / cells - 0.5


def blurring(aspect: float, blur: float, cells: int = CELLS) -> tuple[Floats, Floats]:
    """Down and across, as [to, from]. Each cell is a weighted mean, so the edges do not darken."""
    distances = np.subtract.outer(_centres(cells), _centres(CELLS))
    down, across = (
        np.exp(-np.minimum((distances * side / blur) ** 2 / 2, 100)) for side in (min(1 / aspect, 1), min(aspect, 1))
    )
    return down / down.sum(axis=1)[:, None], across / across.sum(axis=1)[:, None]


def _interpolating(cells: int) -> Floats:
    """From the features' grid, as [to, from]."""
    return np.array([np.interp(_centres(cells), _centres(FEATURE_CELLS), each) for each in np.eye(FEATURE_CELLS)]).T


class _Stack:
    """Raw maps of one shape."""

    def __init__(self, raws: Sequence[RawMap], cells: int = CELLS) -> None:
        self.values, self.aspect, self.cells = np.array([raw.values for raw in raws], float), raws[0].aspect, cells
        features = [
            np.zeros((0, FEATURE_CELLS, FEATURE_CELLS)) if raw.features is None else raw.features for raw in raws
        ]
        self.features = np.stack(features, axis=1, dtype=np.float32)  # [feature, map, y, x]
        self.places, self.interpolating = _centres(cells), _interpolating(cells)

    def log_blurred(self, blur: float) -> Floats:
        down, across = blurring(self.aspect, blur, self.cells)
        return np.log(down @ self.values @ across.T)

    def density(self, log_blurred: Floats, calibration: Calibration) -> Floats:
        across = self.places * (calibration.right - calibration.center_x * self.places / 2)
        down = self.places * (calibration.down - calibration.center_y * self.places / 2)
        logits = calibration.exponent * log_blurred + across + down[:, None]
        if tuning := getattr(calibration, "tuning", ()):
            tuned = np.tensordot(np.array(tuning, np.float32), self.features, 1)
            logits += self.interpolating @ tuned @ self.interpolating.T
        weights = np.exp(logits - logits.max(axis=(-2, -1), keepdims=True))
        return weights / weights.sum(axis=(-2, -1), keepdims=True)

    def likelihood(self, counts: Floats, calibration: Calibration) -> Floats:
        """The log likelihood and then its gradient."""
        log_blurred, more_blurred = (self.log_blurred(calibration.blur * np.exp(step)) for step in (0, _BLUR_STEP))
        density = self.density(log_blurred, calibration)
        mixed = with_uniform_share(density, self.cells)
        explained = counts * (1 - UNIFORM_SHARE) * density / mixed
        surplus = explained - explained.sum(axis=(1, 2), keepdims=True) * density
        margins = np.array([surplus.sum(axis=(0, 1)), surplus.sum(axis=(0, 2))])
        return np.r_[
            np.vdot(counts, np.log(mixed)),
            calibration.exponent * np.vdot(surplus, more_blurred - log_blurred) / _BLUR_STEP,
            np.vdot(surplus, log_blurred),
            -margins @ self.places**2 / 2,
            margins @ self.places,
            np.tensordot(self.features, (self.interpolating.T @ surplus @ self.interpolating).astype(np.float32), 3),
        ]


def calibrated(raw: RawMap, calibration: Calibration, cells: int) -> Singles:
    stack = _Stack([raw], max(cells, CELLS))
    density = stack.density(stack.log_blurred(calibration.blur), calibration)[0]
    return with_uniform_share(resampled(density, cells), cells).astype(np.float32)


class _Fixated:
    """Raw maps with their numbers of fixations in each cell. A point holds a calibration's values, scaled."""

    def __init__(self, raws: Sequence[RawMap], counts: Sequence[Floats], kind: type[Calibration]) -> None:
        by_aspect: dict[float, list[int]] = {}
        for k, raw in enumerate(raws):
            by_aspect.setdefault(raw.aspect, []).append(k)
        self._stacks = [
            (_Stack([raws[k] for k in members]), np.array([counts[k] for k in members], float))
            for members in by_aspect.values()
        ]
        self._total, self._kind = max(sum(each.sum() for each in counts), 1), kind
        self.tuned = len(self._stacks[0][0].features)
        self._scale = np.r_[_SCALES, np.ones(self.tuned)]
        self.start = np.r_[np.log(0.03), 1, np.zeros(len(self._scale) - 2)] / self._scale

    def calibration(self, point: Floats) -> Calibration:
        log_blur, exponent, center_x, center_y, right, down, *tuning = (point * self._scale).tolist()
        values = float(np.exp(log_blur)), exponent, center_x, center_y, right, down
        return LearnedCalibration(*values, tuple(tuning)) if tuning else self._kind(*values)

    def cost(self, point: Floats, penalty: float = 0.0) -> tuple[float, Floats]:
        calibration, tuning = self.calibration(point), point * (np.arange(len(point)) >= len(_BOUNDS))
        summed = (
            -np.sum([stack.likelihood(counts, calibration) for stack, counts in self._stacks], axis=0) / self._total
        )
        return summed[0] + penalty * tuning @ tuning / 2, summed[1:] * self._scale + penalty * tuning

    def best(self, start: Floats, penalty: float = 0.0) -> Floats:
        bounds = np.array(_BOUNDS + [(-np.inf, np.inf)] * self.tuned) / self._scale[:, None]
        tolerance = 1e-6 if self.tuned else 1e-7
        return optimize.minimize(self.cost, start, (penalty,), "L-BFGS-B", jac=True, bounds=bounds, tol=tolerance).x


def _best_penalty(training: _Fixated, left_out: _Fixated) -> tuple[Floats, float]:
    """With its point. Penalties are lowered for as long as that helps."""
    point, chosen, lowest = training.start, _PENALTIES[0], np.inf
    for penalty in _PENALTIES:
        tried = training.best(point, penalty)
        if (cost := left_out.cost(tried)[0]) >= lowest:
            break
        point, chosen, lowest = tried, penalty, cost
    return point, chosen


def most_likely(raws: Sequence[RawMap], counts: Sequence[Floats], kind: type[Calibration] = Calibration) -> Calibration:
    """The calibration of greatest likelihood, for each raw map's number of fixations in each cell.

    Raw maps that have features are also fine-tuned, which takes at least two.
    """
    whole = _Fixated(raws, counts, kind)
    if not whole.tuned:
        return whole.calibration(whole.best(whole.start))
    is_left_out = np.arange(len(raws)) % _VALIDATED_EVERY == 0
    parts = [
        _Fixated([*compress(raws, chosen)], [*compress(counts, chosen)], kind) for chosen in (~is_left_out, is_left_out)
    ]
    return whole.calibration(whole.best(*_best_penalty(*parts)))
