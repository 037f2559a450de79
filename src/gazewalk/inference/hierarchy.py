"""A normal hierarchy over units whose likelihoods are Gaussian.

A unit's coordinates are `predictors @ coefficients + its observer's deviation + its own`. Given the two kinds of
deviation's SDs all of that is Gaussian and is integrated out, so a sampler need only draw the SDs.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from gazewalk.arrays import Floats, Ints
from gazewalk.inference.target import standard_normal

SD_SCALE = 0.5  # of the half-normal prior on each SD. Each coefficient's prior is standard normal.
_MOST_MATRICES = 20_000


class Sites(NamedTuple):
    """Gaussian functions exp(shift · z − z · precision · z / 2), stacked. A precision may be singular."""

    precision: Floats
    shift: Floats

    @classmethod
    def from_moments(cls, centers: Floats, covariances: Floats) -> "Sites":
        precision = np.linalg.inv(covariances)
        return cls(precision, times(precision, centers))

    def moments(self) -> tuple[Floats, Floats]:
        covariances = np.linalg.inv(self.precision)
        return times(covariances, self.shift), covariances


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _spread_by(precision: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The posterior covariance of a deviation with these SDs, and the log of its volume factor."""
    outer = sd[:, None, :, None] * sd[:, None, None, :]
    inner = np.eye(sd.shape[-1]) + outer * precision
    return outer * np.linalg.inv(inner), -0.5 * np.linalg.slogdet(inner)[1].sum(axis=1)


class _Integrated(NamedTuple):
    """With a first axis for each set of SDs."""

    log_likelihood: Floats
    coefficients: Sites  # their posterior, flattened predictor by predictor
    blurred: Sites  # each unit's likelihood, with its own deviation integrated out
    observer_covariance: Floats  # an observer's deviation, given the coefficients b, has the mean
    observer_shift: Floats  # observer_covariance · (observer_shift − coupling · b)
    coupling: Floats


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Points are SDs on a standard normal scale: the units' and then, if any has several units, the observers'."""

    predictors: Floats  # [unit, predictor]
    observer: Ints  # counted from 0, in order
    dimension: int

    @cached_property
    def _firsts(self) -> Ints:
        return np.flatnonzero(np.diff(self.observer, prepend=-1))

    @property
    def is_nested(self) -> bool:
        return len(self._firsts) < len(self.observer)

    @property
    def sd_count(self) -> int:
        return self.dimension * (1 + self.is_nested)

    def sds(self, points: Floats) -> Floats:
        return -SD_SCALE * special.ndtri(special.ndtr(-points.clip(-30, 30)) / 2)

    def _integrated(self, sites: Sites, points: Floats) -> _Integrated:
        sds, (units, terms), size = self.sds(points), self.predictors.shape, self.dimension
        own, own_volume = _spread_by(sites.precision, sds[:, :size])
        pull = times(own, sites.shift)
        blurred = Sites(
            sites.precision - sites.precision @ own @ sites.precision, sites.shift - times(sites.precision, pull)
        )

        by_predictor = (blurred.precision[:, :, :, None] * self.predictors[:, None, :, None]).reshape(
            -1, units, size, terms * size
        )
        precision, shift, coupling = (np.add.reduceat(each, self._firsts, axis=1) for each in (*blurred, by_predictor))
        shared, shared_volume = _spread_by(precision, sds[:, size:] if self.is_nested else np.zeros_like(sds))
        explained = (shared @ coupling).reshape(len(points), -1, terms * size).swapaxes(1, 2)

        direct = (self.predictors.T @ by_predictor.reshape(len(points), units, -1)).reshape(
            -1, terms * size, terms * size
        )
        coefficients = Sites(
            np.eye(terms * size) + direct - explained @ coupling.reshape(len(points), -1, terms * size),
            (self.predictors.T @ blurred.shift).reshape(len(points), -1)
            - times(explained, shift.reshape(len(points), -1)),
        )
        quadratic = (pull * sites.shift).sum(axis=(1, 2)) + (times(shared, shift) * shift).sum(axis=(1, 2))
        quadratic += (coefficients.moments()[0] * coefficients.shift).sum(axis=1)
        volume = own_volume + shared_volume - 0.5 * np.linalg.slogdet(coefficients.precision)[1]
        return _Integrated(volume + quadratic / 2, coefficients, blurred, shared, shift, coupling)

    def _pieces(self, points: Floats) -> list[Floats]:
        return np.array_split(points, min(1 + len(points) * self.predictors.size // _MOST_MATRICES, len(points)))

    def log_density(self, sites: Sites, points: Floats) -> Floats:
        return np.concatenate(
            [self._integrated(sites, some).log_likelihood for some in self._pieces(points)]
        ) + standard_normal(points)

    def draw_coefficients(self, sites: Sites, points: Floats, rng: np.random.Generator) -> Floats:
        """One draw for each point, as [point, predictor, dimension]."""
        draws = []
        for some in self._pieces(points):
            centers, covariances = self._integrated(sites, some).coefficients.moments()
            draws.append(centers + times(np.linalg.cholesky(covariances), rng.standard_normal(centers.shape)))
        return np.concatenate(draws).reshape(len(points), -1, self.dimension)

    def cavities(self, sites: Sites, points: Floats) -> Sites:
        """What all other units say of each one's coordinates, as a Gaussian averaged over the points."""
        loadings = np.kron(self.predictors[:, None], np.eye(self.dimension))
        centers, covariances = [], []
        for some in self._pieces(points):
            found = self._integrated(sites, some)
            center, covariance = (each[:, None] for each in found.coefficients.moments())
            shared = found.observer_covariance[:, self.observer]
            reach = loadings - shared @ found.coupling[:, self.observer]
            expected = times(reach, center) + times(shared, found.observer_shift[:, self.observer])
            with_own = Sites.from_moments(expected, reach @ covariance @ reach.swapaxes(-1, -2) + shared)
            without, spread = Sites(
                with_own.precision - found.blurred.precision, with_own.shift - found.blurred.shift
            ).moments()
            centers.append(without)
            covariances.append(spread + np.eye(self.dimension) * self.sds(some)[:, None, None, : self.dimension] ** 2)
        center, offsets = (each := np.concatenate(centers)).mean(axis=0), each - each.mean(axis=0)
        between = np.einsum("hui,huj->uij", offsets, offsets) / len(points)
        return Sites.from_moments(center, np.concatenate(covariances).mean(axis=0) + between)
