"""A hierarchical fit by expectation propagation (Minka 2001; Vehtari et al. 2020).

Each unit's likelihood is stood in for by a Gaussian site, chosen so that its posterior under what the other units
say has the right mean and covariance. The hierarchy over sites is then sampled exactly, and the two steps alternate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from gazewalk.arrays import Floats
from gazewalk.inference import DEFAULT_BUDGET
from gazewalk.inference.diagnostics import CHAINS, DRAWS, effective_size, normalised
from gazewalk.inference.hierarchy import Hierarchy, Sites, times
from gazewalk.inference.importance import importance_sampler
from gazewalk.inference.samplers import default_sampler
from gazewalk.inference.target import Gaussian, Sample, Target

# From [unit, point, dimension] to [unit, point]. The flag asks for the exact likelihood, and not a guide.
LogLikelihoods = Callable[[Floats, bool], Floats]

MOST_CHANGE = 0.2  # of any coefficient in the last step, in its posterior SDs
LEAST_WEIGHT_SHARE = 0.1  # a unit whose weights are worth less than this share of its points is far from Gaussian
MOST_FAILING_UNITS = 0.1
_MOST_GUIDED_STEPS, _MOST_EXACT_STEPS = 15, 6
_DAMPING = 0.8
_HIGHEST_RISE = 2.0  # nats from a unit's mean to its site's peak. A site that rose for ever would inflate the SDs.
_FLATTEST = 0.15  # the least share of their curvature that the sites keep, which limits the length of a step
_POINTS_A_DIMENSION, _CAVITY_POINTS, _ROUGH_BUDGET = 24, 100, 3000


@dataclass(frozen=True)
class Pooled:
    sds: Sample
    coefficients: Floats  # [chain, draw, predictor, dimension]
    priors: list[Gaussian]  # for each unit, what the others say of it
    posteriors: list[Gaussian]
    change: float
    weight_shares: Floats

    @property
    def settled(self) -> bool:
        return self.change <= MOST_CHANGE and bool(
            (self.weight_shares < LEAST_WEIGHT_SHARE).mean() <= MOST_FAILING_UNITS
        )


def _balanced_points(units: int, dimension: int, rng: np.random.Generator) -> Floats:
    """With exactly a standard normal's mean and covariance, so that a Gaussian likelihood gives no noise at all."""
    half = rng.standard_normal((units, _POINTS_A_DIMENSION * dimension // 2 + 10, dimension))
    roots = np.linalg.cholesky(half.swapaxes(1, 2) @ half / half.shape[1])
    return np.concatenate([half, -half], axis=1) @ np.linalg.inv(roots).swapaxes(1, 2)


def _quotient(marginals: Sites, cavities: Sites) -> Sites:
    """Sites that give these marginals' means, and that all have a peak.

    The curvature that this adds would overstate what the units say together, which slows the steps and narrows the
    intervals. So all sites are flattened alike, until together they say as much as without it.
    """

    def together(precision: Floats) -> Floats:
        return (precision @ np.linalg.inv(precision + cavities.precision) @ cavities.precision).sum(axis=0)

    centers, signed = marginals.moments()[0], marginals.precision - cavities.precision
    slopes = times(cavities.precision, centers) - cavities.shift
    least = slopes[:, :, None] * slopes[:, None, :] / (2 * _HIGHEST_RISE)
    sizes, axes = np.linalg.eigh(signed - least)
    positive = least + (axes * sizes.clip(0)[:, None]) @ axes.swapaxes(1, 2)
    prior = np.eye(signed.shape[-1])
    overstated = prior + together(positive)
    shares, directions = linalg.eigh(prior + together(signed), overstated)
    flattening = overstated @ (directions * shares.clip(_FLATTEST, 1) ** 0.5) @ directions.T
    precision = flattening @ positive @ flattening.T
    return Sites(precision, times(precision, centers) + slopes)


def _product(sites: Sites, cavities: Sites) -> Sites:
    return Sites(sites.precision + cavities.precision, sites.shift + cavities.shift)


def _updated(
    sites: Sites, cavities: Sites, standard: Floats, log_likelihoods: LogLikelihoods, exact: bool
) -> tuple[Sites, Floats]:
    """Sites that match each unit's true moments better, and the share of its points that its weights are worth."""
    centers, covariances = _product(sites, cavities).moments()
    points = centers[:, None] + standard @ np.linalg.cholesky(covariances).swapaxes(1, 2)
    stand_in = ((sites.shift[:, None] - 0.5 * points @ sites.precision) * points).sum(axis=2)
    log_weights = np.maximum(log_likelihoods(points, exact) - stand_in, -1e300)
    matched = []
    for own_points, own in zip(points, log_weights, strict=True):
        # Where the weights would rest on a few points, the step is shortened until they do not.
        step = _DAMPING
        while effective_size(step * own) < len(own) / 3 and step > 1e-300:
            step /= 1.5
        matched.append(Gaussian.of(own_points, normalised(step * own)))
    shares = np.array([effective_size(own) / len(own) for own in log_weights])
    return _quotient(Sites.from_moments(*map(np.array, zip(*matched, strict=True))), cavities), shares


def _steadied(cavities: Sites, earlier: Sites | None) -> Sites:
    """With half of the earlier covariances. The SDs and the sites would otherwise overshoot each other in turn."""
    centers, covariances = cavities.moments()
    return Sites.from_moments(centers, (covariances + (earlier or cavities).moments()[1]) / 2)


def _gaussians(sites: Sites) -> list[Gaussian]:
    return [Gaussian(*each) for each in zip(*sites.moments(), strict=True)]


def propagate(
    hierarchy: Hierarchy, separate: Sequence[Gaussian], log_likelihoods: LogLikelihoods, rng: np.random.Generator
) -> Pooled:
    """`separate` has the units' posteriors under a standard normal prior. They only start the sites off."""
    size = hierarchy.dimension
    alone = Sites.from_moments(*map(np.array, zip(*separate, strict=True)))
    sites, standard = _quotient(alone, Sites(np.eye(size), np.zeros(size))), _balanced_points(len(separate), size, rng)

    def target(earlier: Sample | None) -> Target:
        plain = Target(hierarchy.sd_count, partial(hierarchy.log_density, sites), to_parameters=hierarchy.sds)
        if earlier is None:
            return plain
        center, covariance = Gaussian.of(earlier.draws.reshape(-1, hierarchy.sd_count))
        return replace(plain, start=lambda _: Gaussian(center, 1.2 * covariance + 1e-4 * np.eye(len(center))))

    def coefficients(points: Floats) -> Floats:
        return hierarchy.draw_coefficients(sites, points, np.random.default_rng(noise_seed))

    noise_seed = rng.integers(2**63)  # the same noise each time, so that a change is the sites' alone
    sds = importance_sampler(target(None), rng, 4 * _ROUGH_BUDGET)
    cavities = None
    for exact, steps in (False, _MOST_GUIDED_STEPS), (True, _MOST_EXACT_STEPS):
        for _ in range(steps):
            points = sds.draws.reshape(-1, hierarchy.sd_count)[:: CHAINS * DRAWS // _CAVITY_POINTS]
            before, cavities = coefficients(points), _steadied(hierarchy.cavities(sites, points), cavities)
            sites, shares = _updated(sites, cavities, standard, log_likelihoods, exact)
            change = float(np.max(abs((coefficients(points) - before).mean(axis=0)) / before.std(axis=0)))
            sds = importance_sampler(target(sds), rng, _ROUGH_BUDGET)
            if change <= MOST_CHANGE:
                break

    sds = default_sampler(target(sds), rng, DEFAULT_BUDGET)
    points = sds.draws.reshape(-1, hierarchy.sd_count)
    cavities = hierarchy.cavities(sites, points[::5])
    drawn = coefficients(points).reshape(CHAINS, DRAWS, -1, size)
    return Pooled(sds, drawn, _gaussians(cavities), _gaussians(_product(sites, cavities)), change, shares)
