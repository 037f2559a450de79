"""Polynomials that stand in for the units' cheapest likelihoods, since a hierarchy needs a great many of those.

Like any guide, they only steer. Far from the points that it was fitted to, or if it fits badly, a unit's polynomial
gives way to the likelihood itself.
"""

from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import special

from gazewalk.arrays import Bools, Floats, Ints, Singles
from gazewalk.inference.joint.target import JointTarget, Unit
from gazewalk.inference.target import Mapper

_MOST_OWN_TERMS, _HIGHEST_DEGREE = 130, 6
_POINTS_A_TERM = 2.5
_WORTH_THREADS = 0.5  # the mean cost of a unit's direct evaluations, in a walker's moves
_MOST_ERROR = 0.4  # nats. Between sparse design points, a polynomial can have spikes that would trap a chain
_OUTSIDE = 3e-4  # the share of Gaussian design points that would lie beyond a polynomial's reach
_OFFSETS = (1e-3, 0.3, 10)  # of a probability's mean. Adding more before the logarithm makes it more nearly linear
_CLIPPED_OFFSET, _CLIPPED_ROUNDS, _PENALTY = 3, 8, 1e-4  # the first is of the largest probability
_LEAST_PROBABILITY, _LOWEST = 1e-12, -1e6


class Monomials(NamedTuple):
    """A quadratic in all coordinates, and higher powers of the first few."""

    rises: list[tuple[Ints, Ints]]  # for each degree: the earlier monomials, and the coordinates that they gain

    @classmethod
    def of(cls, dimension: int, first: int) -> Monomials:
        terms: dict[tuple[int, ...], int] = {(): 0}
        rises = []
        for degree in range(1, _HIGHEST_DEGREE + 1):
            if degree > 2 and (not first or comb(first + degree, degree) > _MOST_OWN_TERMS):
                break
            new = list(combinations_with_replacement(range(dimension if degree <= 2 else first), degree))
            rises.append((np.array([terms[each[:-1]] for each in new], int), np.array([each[-1] for each in new], int)))
            terms |= {each: len(terms) + k for k, each in enumerate(new)}
        return cls(rises)

    @property
    def degrees(self) -> Ints:
        return np.repeat(np.arange(len(self.rises) + 1), [1, *(len(earlier) for earlier, _ in self.rises)])

    def __call__(self, z: Floats) -> Singles:
        """From [unit, coordinate, point] to [unit, monomial, point]."""
        values, start = np.ones((len(z), len(self.degrees), z.shape[2]), np.float32), 1
        for earlier, gained in self.rises:
            values[:, start : (start := start + len(earlier))] = values[:, earlier] * z[:, gained].astype(np.float32)
        return values


class _Polynomial(NamedTuple):
    coefficients: Singles  # [monomial, observation], for log(probability + offset). Or of the log likelihood itself
    offsets: Singles | float

    def log_likelihood(self, unit: Unit, monomials: Singles, parameters: Floats) -> Floats:
        fitted = monomials.T @ self.coefficients
        if not unit.probabilities:
            return fitted.astype(float) + self.offsets
        probabilities = np.exp(np.minimum(fitted, 10, out=fitted), out=fitted) - self.offsets
        return unit.probabilities.log_likelihood(np.maximum(probabilities, _LEAST_PROBABILITY), parameters)


class _Regression:
    """Weighted least squares on the monomials at a unit's design points."""

    def __init__(self, monomials: Singles, weights: Floats, degrees: Ints) -> None:
        self.design, self.weights = monomials.T.astype(float), weights
        self._weighted = self.design.T * weights
        self._penalty = np.diag(_PENALTY * 10.0 ** (degrees - 1) * (degrees > 0) + 1e-12)
        self.precision = self._weighted @ self.design + 1e-6 * np.eye(len(degrees))
        self.fitting = np.linalg.solve(self.precision, self._weighted)

    def clipped_at_zero(self, values: Floats) -> Floats:
        """A zero counts only where the fit lies above it. Few other values may be left, so high powers are damped."""
        counted = values > 0
        for rounds in range(_CLIPPED_ROUNDS):
            weighted = self._weighted[:, counted]
            coefficients = np.linalg.solve(weighted @ self.design[counted] + self._penalty, weighted @ values[counted])
            now = (values > 0) | (self.design @ coefficients > 0) | (counted & (2 * rounds >= _CLIPPED_ROUNDS))
            if (now == counted).all():
                break
            counted = now
        return coefficients


def _of_probabilities(regression: _Regression, probabilities: Floats) -> _Polynomial:
    """Each observation takes the offset that fits best."""
    means, fits, errors = probabilities.mean(axis=0) + _LEAST_PROBABILITY, [], []
    for share in _OFFSETS:
        fits.append(regression.fitting @ np.log(probabilities + share * means))
        fitted = (np.exp((regression.design @ fits[-1]).clip(max=10)) - share * means).clip(0)
        errors.append(regression.weights @ np.log((fitted + 0.01 * means) / (probabilities + 0.01 * means)) ** 2)
    coefficients, offsets = np.choose(best := np.argmin(errors, axis=0), fits), np.take(_OFFSETS, best) * means
    for k in np.flatnonzero((probabilities == 0).any(axis=0) & (means > 2 * _LEAST_PROBABILITY)):
        offsets[k] = _CLIPPED_OFFSET * probabilities[:, k].max()
        coefficients[:, k] = regression.clipped_at_zero(np.log1p(probabilities[:, k] / offsets[k]))
        coefficients[0, k] += np.log(offsets[k])
    return _Polynomial(coefficients.astype(np.float32), offsets.astype(np.float32))


def _fitted(unit: Unit, points: Floats, parameters: Floats, regression: _Regression) -> tuple[_Polynomial, Singles]:
    """With the matrix that takes a point's monomials to a vector as long as the standard error there."""
    if unit.probabilities:
        probabilities = unit.probabilities.of(points)
        polynomial = _of_probabilities(regression, probabilities)
        values = unit.probabilities.log_likelihood(np.maximum(probabilities, _LEAST_PROBABILITY), parameters)
    else:
        values = np.maximum(unit.log_likelihoods[0](points), _LOWEST)
        polynomial = _Polynomial((regression.fitting @ (values - values.max())).astype(np.float32), float(values.max()))
    left = values - polynomial.log_likelihood(unit, regression.design.T.astype(np.float32), parameters)
    sd = np.sqrt(regression.weights @ left**2 / -np.diff(regression.design.shape))
    return polynomial, (sd * np.linalg.inv(np.linalg.cholesky(regression.precision))).astype(np.float32)


def _inputs(target: JointTarget) -> Ints:
    """The dimensions that the polynomials take, the units' own first."""
    shared = target.hierarchy.shared
    return np.argsort(shared[: len(shared) - target.cheap_last], kind="stable")


def _monomials(target: JointTarget) -> Monomials:
    return Monomials.of(len(inputs := _inputs(target)), int((~target.hierarchy.shared[inputs]).sum()))


def design_size(target: JointTarget) -> int:
    return int(_POINTS_A_TERM * len(_monomials(target).degrees)) + 20


class Emulator:
    def __init__(self, target: JointTarget, design: Floats) -> None:
        self._target, self._inputs, self._monomials = target, _inputs(target), _monomials(target)
        parameters = target.to_parameters(design)
        values = parameters[..., self._inputs].transpose(1, 2, 0)
        self._center = values.mean(axis=2, keepdims=True)
        covariance = (values - self._center) @ (values - self._center).swapaxes(1, 2) / len(design)
        identity = np.eye(len(self._inputs))
        self._whitener = np.linalg.inv(np.linalg.cholesky(covariance * (1 + 1e-9 * identity) + 1e-20 * identity))
        z = self._whitener @ (values - self._center)
        weights = np.exp(-(z**2).sum(axis=1) / max(len(identity), 1))  # the design is wider than the posterior

        def fitted(k: int) -> tuple[_Polynomial, Singles]:
            regression = _Regression(self._monomials(z[[k]])[0], weights[k], self._monomials.degrees)
            return _fitted(target.units[k], design[:, k], parameters[:, k], regression)

        self._polynomials, doubts = zip(*target.mapper(fitted, range(len(z))), strict=True)
        self._doubts = np.array(doubts)
        self._reach = np.full(len(target.units), special.chdtri(max(len(self._inputs), 1), _OUTSIDE))
        self.direct_share = 0.0  # of the likelihoods that it does not spare

    def _prepared(self, parameters: Floats) -> tuple[Singles, Bools]:
        """The monomials, and as [unit, point] where the polynomials cannot be trusted."""
        z = self._whitener @ (parameters[..., self._inputs].transpose(1, 2, 0) - self._center)
        monomials = self._monomials(z.clip(-9, 9))
        is_doubtful = ((self._doubts @ monomials) ** 2).sum(axis=1) > _MOST_ERROR**2
        return monomials, is_doubtful | ((z**2).sum(axis=1) > self._reach[:, None])

    def error_variances(self, points: Floats) -> Floats:
        """For each unit."""
        return (self(points) - self._target.log_likelihoods(0)(points).clip(_LOWEST)).var(axis=0)

    def give_up_until(self, variance: float, points: Floats) -> float:
        """Drop the worst units' polynomials until the others' errors at these points add up to less. Returns that."""
        errors = self.error_variances(points)
        order = np.argsort(errors)
        is_kept = errors[order].cumsum() <= variance
        self._reach[order[~is_kept]] = -1
        self.direct_share = float(self._prepared(self._target.to_parameters(points))[1].mean())
        return float(errors[order[is_kept]].sum())

    def __call__(self, points: Floats) -> Floats:
        parameters, units = self._target.to_parameters(points), self._target.units
        (monomials, is_far), values = self._prepared(parameters), np.empty((len(units), len(points)))
        for k in np.flatnonzero(~is_far.all(axis=1)).tolist():
            values[k] = self._polynomials[k].log_likelihood(units[k], monomials[k], parameters[:, k])

        def directly(k: int) -> None:
            values[k, is_far[k]] = units[k].log_likelihoods[0](points[is_far[k], k])

        some = np.flatnonzero(is_far.any(axis=1)).tolist()
        is_dear = len(some) > 1 and is_far.sum() * self._target.cost > _WORTH_THREADS * len(some)
        mapper: Mapper = self._target.mapper if is_dear else map
        list(mapper(directly, some))
        return values.T
