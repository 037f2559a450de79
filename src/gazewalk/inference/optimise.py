"""Climbing to the peaks of a posterior by Newton's method, from many starts at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Bools, Floats, Ints

ROUGH, PRECISE = 0.1, 1e-4  # nats that a step must still gain
_STEP = 4e-4  # wide enough that a float32 likelihood's rounding does not show in a slope
_LENGTHS = np.array([0.3, 1, 3])
_REACH, _LONGEST_STEP = 6.0, 1.0  # in the prior's SDs
_MOST_STEPS, _STEPS_AHEAD = 150, 3
_LOWEST = -1e12


def _normal_prior(points: Floats) -> Floats:
    return -0.5 * points**2


def completed(point: Floats, free: Bools, points: Floats) -> Floats:
    """Points over the free dimensions, with the others as in `point`."""
    whole = np.tile(point, (*points.shape[:-1], 1))
    whole[..., free] = points
    return whole


@dataclass(frozen=True)
class Surface:
    """A posterior over the coordinates of one or several units, with points as [point, unit, dimension]."""

    terms: Callable[[Floats], Floats]  # each observation's log likelihood, as [point, observation]
    shared: Bools  # for each dimension, whether all units have the same value
    firsts: Ints = field(default_factory=lambda: np.zeros(1, np.int64))  # each unit's first observation
    log_prior: Callable[[Floats], Floats] = _normal_prior  # of each coordinate by itself

    def prior_terms(self, points: Floats) -> Floats:
        return self.log_prior(points) / np.where(self.shared, points.shape[1], 1)

    def given(self, point: Floats, free: Bools) -> Surface:
        """One unit's over the free dimensions, with the others as in `point`. The density keeps its value."""

        def log_prior(points: Floats) -> Floats:
            terms = self.log_prior(completed(point, free, points))
            return terms[..., free] + terms[..., ~free].sum(axis=-1, keepdims=True) / free.sum()

        return Surface(
            lambda points: self.terms(completed(point, free, points)), self.shared[free], self.firsts, log_prior
        )

    def evaluated(self, points: Floats) -> tuple[Floats, Floats]:
        """The terms, and the log density."""
        terms = np.maximum(self.terms(points), _LOWEST)
        return terms, terms.sum(axis=1) + self.prior_terms(points).sum(axis=(1, 2))


class Peak(NamedTuple):
    point: Floats  # [unit, dimension]
    height: float  # the log density
    curvature: Floats  # of each unit's log likelihood, as [unit, dimension, dimension]
    reached: bool


def outer_products(slopes: Floats, firsts: Ints) -> Floats:
    """From observations' slopes as [..., dimension, observation], each unit's curvature (Berndt et al. 1974)."""
    return np.stack([own @ own.swapaxes(-1, -2) for own in np.split(slopes, firsts[1:], axis=-1)], axis=-3)


def _shifted(surface: Surface, points: Floats, shifts: Floats) -> Floats:
    """The terms as [point, shift, observation]."""
    moved = (points[:, None] + shifts[:, None]).reshape(-1, *points.shape[1:])
    return surface.evaluated(moved)[0].reshape(len(points), len(shifts), -1)


def _second_differences(surface: Surface, points: Floats) -> Floats:
    """The curvature of a density that does not come in terms, made positive."""
    dimension = points.shape[-1]
    steps = np.vstack([np.zeros(dimension), 10 * _STEP * np.eye(dimension)])
    values = _shifted(surface, points, (steps[:, None] + steps).reshape(-1, dimension))
    values = values.reshape(-1, dimension + 1, dimension + 1)
    sizes, axes = np.linalg.eigh(values[:, 1:, 1:] - values[:, :1, 1:] - values[:, 1:, :1] + values[:, :1, :1])
    return ((axes * abs(sizes)[:, None]) @ axes.swapaxes(1, 2) / (10 * _STEP) ** 2)[:, None]


def _slope_and_curvature(surface: Surface, points: Floats, terms: Floats) -> tuple[Floats, Floats]:
    shifted = _shifted(surface, points, _STEP * np.eye(points.shape[-1]))
    slopes = np.where(np.minimum(shifted, terms[:, None]) > _LOWEST, shifted - terms[:, None], 0) / _STEP
    slope = np.stack([own.sum(axis=2) for own in np.split(slopes, surface.firsts[1:], axis=2)], axis=1)
    slope += (surface.prior_terms(points + _STEP) - surface.prior_terms(points)) / _STEP
    return slope, outer_products(slopes, surface.firsts) if terms.shape[1] > 1 else _second_differences(surface, points)


def _newton_step(slope: Floats, curvature: Floats, shared: Bools) -> Floats:
    """Units meet only in the shared coordinates, so each one's own are eliminated first."""
    own, common = np.flatnonzero(~shared), np.flatnonzero(shared)
    mixed = curvature[..., own[:, None], common]
    inner = curvature[..., own[:, None], own] * (1 + 1e-10 * np.eye(len(own))) + np.eye(len(own))
    solved = np.linalg.solve(inner, np.concatenate([mixed, slope[..., own, None]], axis=-1))
    whole = np.concatenate([curvature[..., common[:, None], common], slope[..., common, None]], axis=-1)
    left = (whole - mixed.swapaxes(-1, -2) @ solved).sum(axis=1, keepdims=True)
    together = np.linalg.solve(left[..., :-1] + np.eye(len(common)), left[..., -1:])
    step = np.empty_like(slope)
    step[..., common], step[..., own] = together[..., 0], solved[..., -1] - (solved[..., :-1] @ together)[..., 0]
    return step


def highest_first(*peaks: Iterable[Peak]) -> list[Peak]:
    return sorted(chain(*peaks), key=lambda peak: -peak.height)


def climb(surface: Surface, starts: Floats, tolerance: float = ROUGH, hopeless: float = -np.inf) -> list[Peak]:
    """The peak above each start, highest first. A climb that is levelling off below `hopeless` stops early."""
    points, (terms, heights) = starts.copy(), surface.evaluated(starts)
    curvatures = np.zeros((*points.shape, points.shape[-1]))
    strides, stalls = np.ones(len(points)), np.zeros(len(points))
    for _ in range(_MOST_STEPS):
        if not len(active := np.flatnonzero(stalls < 3)):
            break
        slope, curvatures[active] = _slope_and_curvature(surface, points[active], terms[active])
        step = _newton_step(slope, curvatures[active], surface.shared)
        promised = (step * slope).sum(axis=(1, 2)) / 2
        longest = _LONGEST_STEP / np.maximum(abs(step).max(axis=(1, 2)), 1e-12)
        lengths = np.minimum(strides[active], longest / 2)[:, None] * _LENGTHS
        tries = (points[active, None] + lengths[..., None, None] * step[:, None]).clip(-_REACH, _REACH)
        tried_terms, tried = surface.evaluated(tries.reshape(-1, *points.shape[1:]))
        for row, (k, best) in enumerate(zip(active, tried.reshape(lengths.shape).argmax(axis=1), strict=True)):
            rise = tried[flat := row * len(_LENGTHS) + best] - heights[k]
            if rise > 0:
                points[k], terms[k], heights[k] = tries[row, best], tried_terms[flat], tried[flat]
            # One steep observation can make a step far too short, and a cliff far too long.
            strides[k] = lengths[row, best] if rise > 0 else lengths[row, 0] / 10
            stalls[k] = 0 if rise >= tolerance else stalls[k] + (3 if promised[row] < tolerance else 1)
            stalls[k] += 3 * (heights[k] + _STEPS_AHEAD * max(rise, promised[row]) < hopeless)
    reached = (stalls >= 3) & (heights > _LOWEST / 2)
    return highest_first(map(Peak, points, heights.tolist(), curvatures, reached.tolist(), strict=True))
