"""Coordinates in which a hierarchy's levels are nearly independent, whatever its SDs (after Tan 2021).

Were each unit's likelihood a Gaussian site, each level would be Gaussian given those above it. Its white coordinates
are standard normal then. A move of an upper level that holds them fixed takes the lower levels along, so the sites
make chains mix faster and have no say in what they converge to.
"""

from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.joint.hierarchy import Hierarchy, Levels, times
from gazewalk.inference.optimise import Peak, Surface, outer_products

_TRUST = 0.2  # how far a curvature is expected to lie from its outer products, as a share
_ROUGHNESS = 0.3  # nats that a quadratic is expected to leave unexplained


class Sites(NamedTuple):
    """For each unit, the function exp(shift · z − z · precision · z / 2). A precision may be singular."""

    precision: Floats
    shift: Floats

    @classmethod
    def at(cls, peak: Peak, surface: Surface) -> Sites:
        slope = peak.point / np.where(surface.shared, len(peak.point), 1)  # it balances the prior's there
        return cls(peak.curvature, times(peak.curvature, peak.point) + slope)

    @classmethod
    def fitted(cls, surface: Surface, points: Floats, coordinates: Floats) -> Sites:
        """A quadratic for each unit's log likelihood at these points, over their `coordinates`.

        Each observation's slope gives a first curvature, which is never negative. Regression then corrects it.
        """
        terms = np.split(surface.evaluated(points)[0].clip(-100), surface.firsts[1:], axis=1)
        return cls(*map(np.array, zip(*map(_quadratic, coordinates.swapaxes(0, 1), terms, strict=True), strict=True)))


def _quadratic(points: Floats, terms: Floats) -> tuple[Floats, Floats]:
    center, identity = points.mean(axis=0), np.eye(points.shape[1])
    offsets = points - center
    scatter = offsets.T @ offsets
    slopes = np.linalg.solve(scatter * (1 + 1e-3 * identity) + 1e-12 * identity, offsets.T @ terms)
    rough = outer_products(slopes, np.zeros(1, np.int64))[0]
    root = np.linalg.cholesky(rough + identity)
    z, (first, second) = offsets @ root, np.triu_indices(len(center))
    left = (terms - offsets @ slopes).sum(axis=1) + 0.5 * (offsets @ rough * offsets).sum(axis=1)
    features = np.column_stack([z, z[:, first] * z[:, second]])
    features -= features.mean(axis=0)
    penalty = (_ROUGHNESS / _TRUST) ** 2 * np.eye(features.shape[1])
    weights = np.linalg.solve(features.T @ features + penalty, features.T @ left)
    bend = np.zeros_like(identity)
    bend[first, second] = weights[len(center) :]
    whitener = np.linalg.inv(root)
    sizes, axes = np.linalg.eigh(whitener @ rough @ whitener.T - bend - bend.T)
    precision = root @ (axes * sizes.clip(0)) @ axes.T @ root.T
    return precision, precision @ center + slopes.sum(axis=1) + root @ weights[: len(center)]


class _Conditional(NamedTuple):
    """rootᵀ · x = shift − coupling · (what lies above) + a standard normal."""

    root: Floats
    inverse: Floats  # of the root's transpose
    coupling: Floats
    shift: Floats

    @classmethod
    def of(cls, precision: Floats, coupling: Floats, shift: Floats, sd: Floats) -> _Conditional:
        """Of a standard normal x, given a site over sd · x and what lies above."""
        root = np.linalg.cholesky(np.eye(sd.shape[-1]) + sd[..., None] * precision * sd[..., None, :])
        inverse = np.linalg.inv(root)
        return cls(root, inverse.swapaxes(-1, -2), inverse @ (sd[..., None] * coupling), times(inverse, sd * shift))

    def natural(self, white: Floats, above: Floats) -> Floats:
        return times(self.inverse, self.shift - times(self.coupling, above) + white)

    def white(self, natural: Floats, above: Floats) -> Floats:
        return times(self.root.swapaxes(-1, -2), natural) - self.shift + times(self.coupling, above)


class Whitening(NamedTuple):
    """For each walker's SDs."""

    hierarchy: Hierarchy
    coefficients: _Conditional
    observers: _Conditional
    units: _Conditional

    @classmethod
    def of(cls, hierarchy: Hierarchy, sites: Sites, roots: Floats) -> Whitening:
        own, (own_sd, observer_sd), walkers = hierarchy.own, hierarchy.sds(roots), len(roots)
        rows = sites.precision[:, own]
        units = _Conditional.of(rows[..., own], rows, sites.shift[..., own], own_sd)

        # Each unit's site, with its own deviation integrated out.
        precision = sites.precision - units.coupling.swapaxes(-1, -2) @ units.coupling
        shift = sites.shift - times(units.coupling.swapaxes(-1, -2), units.shift)
        loaded, varying = precision @ hierarchy.loadings, own[: observer_sd.shape[-1]]
        parts = precision[..., varying[:, None], varying], loaded[..., varying, :], shift[..., varying]
        by_observer = [np.add.reduceat(each, hierarchy.firsts, axis=1) for each in parts]
        observers = _Conditional.of(by_observer[0], by_observer[1], by_observer[2], observer_sd)

        def stacked(blocks: Floats) -> Floats:
            return blocks.reshape(len(blocks), blocks.shape[1] * blocks.shape[2], blocks.shape[3])

        loadings, explained = (stacked(each).swapaxes(1, 2) for each in (hierarchy.loadings[None], observers.coupling))
        precision = loadings @ stacked(loaded) - explained @ stacked(observers.coupling)
        shift = times(loadings, shift.reshape(walkers, -1)) - times(explained, observers.shift.reshape(walkers, -1))
        count = shift.shape[1]
        coefficients = _Conditional.of(precision[:, None], np.zeros((count, 0)), shift[:, None], np.ones(count))
        return cls(hierarchy, coefficients, observers, units)

    def take(self, other: Whitening, walkers: np.ndarray) -> None:
        """Replace these walkers' parts with the other's."""
        for mine, theirs in zip(self[1:], other[1:], strict=True):
            for old, new in zip(mine, theirs, strict=True):
                old[walkers] = new[walkers]

    @property
    def log_volume(self) -> Floats:
        """The Jacobian from white coordinates, for each walker."""
        levels = self.coefficients, self.observers, self.units
        return -np.sum([np.log(each.root.diagonal(axis1=2, axis2=3)).sum(axis=(1, 2)) for each in levels], axis=0)

    def natural(self, white: Levels) -> Levels:
        coefficients = self.coefficients.natural(white.coefficients, np.zeros(0))
        observers = self.observers.natural(white.observers, coefficients)
        expected = self.hierarchy.expected(white.roots, coefficients, observers)
        return Levels(white.roots, coefficients, observers, self.units.natural(white.units, expected))

    def white(self, natural: Levels) -> Levels:
        return Levels(
            natural.roots,
            self.coefficients.white(natural.coefficients, np.zeros(0)),
            self.observers.white(natural.observers, natural.coefficients),
            self.units.white(natural.units, self.hierarchy.expected(*natural[:3])),
        )


def gaussian_draws(peak: Peak, surface: Surface, count: int, rng: np.random.Generator) -> Floats:
    """From the Gaussian at a peak, as [draw, unit, dimension]. They come in mirrored pairs."""
    hierarchy = Hierarchy.unpooled(surface.shared, len(peak.point))
    whitening = Whitening.of(hierarchy, Sites.at(peak, surface), np.zeros((1, 1, 0)))
    halves = (rng.standard_normal((-(-count // 2), *shape)) for shape in hierarchy.shapes())
    white = Levels(*(np.stack([half, -half], axis=1).reshape(2 * len(half), *half.shape[1:]) for half in halves))
    return hierarchy.points(whitening.natural(white))[:count]
