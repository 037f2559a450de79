import numpy as np
import pytest
from scipy import linalg, special, stats

from gazewalk.inference.hierarchy import Hierarchy, Sites
from gazewalk.inference.propagation import propagate
from gazewalk.inference.target import Gaussian, standard_normal

OBSERVER = np.array([0, 0, 0, 1, 1, 2, 3, 3])


def gaussian_units(rng, units, size=2):
    roots = rng.normal(0, 0.3, (units, size, size))
    return rng.normal(size=(units, size)), roots @ roots.swapaxes(1, 2) + 0.05 * np.eye(size)


def dense_covariance(hierarchy, point):
    """Of all units' coordinates together, written out in full."""
    own, shared = np.split(hierarchy.sds(point) ** 2, 2)
    same = hierarchy.observer[:, None] == hierarchy.observer
    return (
        np.kron(hierarchy.predictors @ hierarchy.predictors.T, np.eye(2))
        + np.kron(same, np.diag(shared))
        + np.kron(np.eye(len(same)), np.diag(own))
    )


def test_the_integration_matches_dense_gaussian_algebra():
    rng = np.random.default_rng(0)
    hierarchy = Hierarchy(np.column_stack([np.ones(8), rng.normal(size=(8, 2))]), OBSERVER, 2)
    values, noise = gaussian_units(rng, 8)
    sites, points = Sites.from_moments(values, noise), rng.normal(size=(5, 4))
    dense = [
        stats.multivariate_normal(cov=dense_covariance(hierarchy, point) + linalg.block_diag(*noise)).logpdf(
            values.ravel()
        )
        for point in points
    ]
    assert np.ptp(hierarchy.log_density(sites, points) - standard_normal(points) - dense) < 1e-9

    prior = dense_covariance(hierarchy, points[0])
    own, others = [6, 7], np.delete(np.arange(16), [6, 7])
    gain = prior[np.ix_(own, others)] @ np.linalg.inv((prior + linalg.block_diag(*noise))[np.ix_(others, others)])
    centers, covariances = hierarchy.cavities(sites, points[:1]).moments()
    np.testing.assert_allclose(centers[3], gain @ values.ravel()[others])
    np.testing.assert_allclose(covariances[3], prior[np.ix_(own, own)] - gain @ prior[np.ix_(others, own)])


def test_the_sds_prior_is_half_normal():
    z = np.linspace(-4, 4, 9)
    np.testing.assert_allclose(
        Hierarchy(np.ones((8, 1)), OBSERVER, 1).sds(z), stats.halfnorm(scale=0.5).ppf(special.ndtr(z))
    )


def pooled_and_exact(log_likelihoods, units, rng):
    """The hierarchical fit, and by quadrature the posterior mean and SD of the population's mean and SD."""
    z = np.linspace(-5, 3, 1600)
    likelihood = special.softmax(log_likelihoods(z[None, :, None]), axis=1)
    separate = [Gaussian.of(z[:, None], each * stats.norm.pdf(z)) for each in likelihood]
    pooled = propagate(Hierarchy(np.ones((units, 1)), np.arange(units), 1), separate, log_likelihoods, rng)

    mean, sd = (each.ravel() for each in np.meshgrid(np.linspace(-0.5, 1, 60), np.linspace(0.02, 1.2, 60)))
    exact = special.softmax(
        np.log(likelihood @ stats.norm.pdf(z[:, None], mean, sd)).sum(axis=0) - mean**2 / 2 - 2 * sd**2
    )
    return pooled, *((exact @ grid, np.sqrt(exact @ grid**2 - (exact @ grid) ** 2)) for grid in (mean, sd))


def test_skewed_likelihoods_give_the_posterior_that_quadrature_does():
    rng = np.random.default_rng(1)
    counts = rng.poisson(np.exp(2 * rng.normal(0.3, 0.4, 30)))

    def log_likelihoods(points, _=True):
        return 2 * counts[:, None] * points[..., 0] - np.exp(2 * points[..., 0])

    pooled, *exact = pooled_and_exact(log_likelihoods, 30, rng)
    assert pooled.settled
    sds = stats.halfnorm(scale=0.5).ppf(special.ndtr(pooled.sds.draws))
    for draws, (mean, spread) in zip((pooled.coefficients, sds), exact, strict=True):
        assert draws.mean() == pytest.approx(mean, abs=0.25 * spread)
        assert draws.std() == pytest.approx(spread, rel=0.15)


def test_likelihoods_that_no_gaussian_fits_are_reported():
    hierarchy = Hierarchy(np.ones((6, 1)), np.arange(6), 1)
    separate = [Gaussian(np.zeros(1), np.eye(1) / 2)] * 6
    assert not propagate(
        hierarchy, separate, lambda points, _: 300 * np.sin(997 * points[..., 0]), np.random.default_rng(2)
    ).settled


def test_heavy_tailed_likelihoods_give_the_mean_its_true_width():
    # Their tails curve the wrong way for a Gaussian. Leaving that out would overstate the precision.
    rng = np.random.default_rng(3)
    seen = rng.normal(0.3, 0.1, 80) + 0.5 * rng.standard_cauchy(80)

    def log_likelihoods(points, _=True):
        return stats.cauchy.logpdf(points[..., 0], seen[:, None], 0.5)

    pooled, (mean, spread), _ = pooled_and_exact(log_likelihoods, 80, rng)
    assert pooled.settled
    assert pooled.coefficients.mean() == pytest.approx(mean, abs=0.25 * spread)
    assert pooled.coefficients.std() == pytest.approx(spread, rel=0.06)
