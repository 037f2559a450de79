"""The joint sampler against quadrature and dense algebra."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from gazewalk.inference import diagnostics
from gazewalk.inference.joint.bend import Bend
from gazewalk.inference.joint.emulator import Emulator, design_size
from gazewalk.inference.joint.hierarchy import Hierarchy, Levels
from gazewalk.inference.joint.sampler import joint_sampler
from gazewalk.inference.joint.start import find_start, joined
from gazewalk.inference.joint.target import JointTarget, Probabilities, Unit
from gazewalk.inference.joint.walkers import Walkers
from gazewalk.inference.joint.whitening import Sites
from gazewalk.inference.optimise import Surface
from gazewalk.inference.target import Search

OWN, SECOND_SHARED = np.array([False]), np.array([False, True])
OBSERVER = np.array([0, 0, 0, 1, 1, 2, 3, 3])
NESTED = Hierarchy(SECOND_SHARED, OBSERVER, np.column_stack([np.ones(8), np.arange(8) % 2 - 0.5]))


def target_of(hierarchy, log_likelihood, rng, guide=None):
    """`log_likelihood(unit, points)` takes one unit's points."""
    units, dimension = range(len(hierarchy.observer)), len(hierarchy.shared)
    rungs = [[partial(each, unit) for each in (guide, log_likelihood) if each] for unit in units]
    surfaces = [Surface(lambda points, f=own[0]: f(points[:, 0])[:, None], np.zeros(dimension, bool)) for own in rungs]
    surface = joined(surfaces, np.ones(len(units), int), hierarchy.shared, map)
    start = find_start(
        [Search(each, 60, 2) for each in surfaces], surface, np.zeros((1, len(units), dimension)), rng, map
    )

    def quantities(coefficients, roots):
        return np.concatenate([coefficients, roots**2], axis=-1)

    return JointTarget(hierarchy, list(map(Unit, rungs)), surface, start.together, start.modes, quantities)


def assert_matches(draws, weights, values, variances=0.0):
    """Within about four Monte Carlo errors at the least effective size."""
    mean = (weights * values).sum()
    sd = np.sqrt((weights * ((values - mean) ** 2 + variances)).sum())
    assert draws.mean() == pytest.approx(mean, abs=0.18 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.13)


def assert_population_matches_quadrature(log_likelihood, units, rng, guide=None):
    hierarchy = Hierarchy(OWN, np.arange(units), np.ones((units, 1)))
    sample = joint_sampler(target_of(hierarchy, log_likelihood, rng, guide), rng, 200_000)
    assert sample.diagnostics.converged
    edges = np.linspace(-9, 6, 1001)
    likelihoods = np.exp([log_likelihood(unit, (edges[1:] + edges[:-1])[:, None] / 2) for unit in range(units)])
    mean, sd = (each.ravel() for each in np.meshgrid(np.linspace(-4, 2, 150), np.arange(0.015, 2, 0.03)))
    each_unit = likelihoods @ np.diff(special.ndtr((edges[:, None] - mean) / sd), axis=0)
    exact = special.softmax(np.log(each_unit + 1e-300).sum(axis=0) - mean**2 / 2 - 2 * sd**2)
    assert_matches(sample.quantities[..., 0], exact, mean)
    assert_matches(sample.quantities[..., 1], exact, sd)


def poisson(rng, units):
    counts = rng.poisson(np.exp(2 * rng.normal(0.3, 0.4, units)))
    return lambda unit, points: (
        stats.poisson.logpmf(counts[unit], 1) + 2 * counts[unit] * points[:, 0] - np.exp(2 * points[:, 0])
    )


def test_skewed_likelihoods():
    rng = np.random.default_rng(1)
    assert_population_matches_quadrature(poisson(rng, 15), 15, rng)


def test_likelihoods_that_are_flat_on_one_side():
    rng = np.random.default_rng(2)
    limits = rng.normal(-0.5, 0.3, 12)
    assert_population_matches_quadrature(lambda unit, points: -np.exp(3 * (points[:, 0] - limits[unit])), 12, rng)


def test_heavy_tailed_likelihoods():
    rng = np.random.default_rng(3)
    seen = rng.normal(0.3, 0.1, 15) + 0.5 * rng.standard_cauchy(15)
    assert_population_matches_quadrature(
        lambda unit, points: -np.log1p((2 * (points[:, 0] - seen[unit])) ** 2), 15, rng
    )


@pytest.mark.parametrize("error", [lambda z: 2 * z, lambda z: 0.12 * np.sin(9 * z), lambda z: 2 * np.sin(30 * z)])
def test_a_wrong_guide_changes_no_result(error):
    rng = np.random.default_rng(4)
    exact = poisson(rng, 6)
    assert_population_matches_quadrature(exact, 6, rng, lambda unit, points: exact(unit, points) + error(points[:, 0]))


def test_a_nested_hierarchy_with_a_shared_dimension_matches_dense_algebra():
    rng = np.random.default_rng(5)
    slopes, seen = rng.uniform(-1, 1.5, 8), rng.normal(size=8)

    def log_likelihood(unit, points):
        return -0.5 * ((points[:, 0] + slopes[unit] * points[:, 1] - seen[unit]) / 0.3) ** 2

    sample = joint_sampler(target_of(NESTED, log_likelihood, rng), rng, 200_000)
    assert sample.diagnostics.converged
    own, between = (each.ravel() for each in np.meshgrid(*[np.arange(0.02, 2.2, 0.04)] * 2))
    design = np.column_stack([slopes, NESTED.predictors])
    covariance = design @ design.T + np.multiply.outer(own**2 + 0.09, np.eye(8))
    covariance += np.multiply.outer(between**2, OBSERVER[:, None] == OBSERVER)
    inverse = np.linalg.inv(covariance)
    weights = special.softmax(
        -0.5 * (inverse @ seen @ seen + np.linalg.slogdet(covariance)[1]) - 2 * (own**2 + between**2)
    )
    for k, column in enumerate(design.T):
        assert_matches(sample.quantities[..., k], weights, inverse @ seen @ column, 1 - inverse @ column @ column)
    assert_matches(sample.quantities[..., 3], weights, own)
    assert_matches(sample.quantities[..., 4], weights, between)
    np.testing.assert_array_equal(np.ptp(sample.points[..., 1], axis=2), 0)


def test_a_units_two_modes_get_their_weights_and_move_what_is_shared():
    def log_likelihood(unit, points):
        centers = [(-1, -0.3), (1, 0.3)] if unit == 0 else [(0, 0)]
        return special.logsumexp(
            [-0.5 * (((points - each) / (0.08, 0.6)) ** 2).sum(axis=1) for each in centers], axis=0
        )

    rng = np.random.default_rng(6)
    sample = joint_sampler(target_of(Hierarchy.unpooled(SECOND_SHARED, 3), log_likelihood, rng), rng, 200_000)
    assert sample.diagnostics.converged
    assert (sample.points[:, :, 0, 0] > 0).mean() == pytest.approx(0.5, abs=0.1)
    precision = 1 + 3 / 0.36
    assert_matches(sample.quantities[..., 0], np.full(2, 0.5), np.array([-0.3, 0.3]) / 0.36 / precision, 1 / precision)


def test_chains_in_different_modes_of_what_is_shared_have_not_converged():
    def log_likelihood(_, points):
        return -0.5 * (points[:, 0] ** 2 + ((abs(points[:, 1]) - 1.5) / 0.02) ** 2)

    rng = np.random.default_rng(7)
    target = target_of(Hierarchy.unpooled(SECOND_SHARED, 3), log_likelihood, rng)
    mirrored = target.peaks[0]._replace(point=-target.peaks[0].point)
    assert not joint_sampler(replace(target, peaks=[target.peaks[0], mirrored]), rng, 8000).diagnostics.converged


def test_wrong_sites_and_a_bend_leave_the_prior_as_it_is():
    rng = np.random.default_rng(8)
    hierarchy = replace(NESTED, shared=np.zeros(2, bool))
    start = Levels(*(rng.standard_normal((400, *shape)) for shape in hierarchy.shapes()))
    start = start._replace(roots=abs(0.5 * start.roots) ** 0.5)
    sites = Sites(np.tile([[0.2, 0.15], [0.15, 0.3]], (8, 1, 1)), rng.normal(0, 0.2, (8, 2)))
    walkers = Walkers(hierarchy, sites, start, rng)
    walkers.use_sites(sites, Bend(0, lambda points: np.tanh(2 * points[..., 0]) + 1))
    walkers.use_likelihoods(lambda points: np.zeros(points.shape[:2]))
    end = [walkers.iterate() for _ in range(30)][-1].natural
    assert (end.roots != start.roots).all()
    for level in end[1:]:
        assert stats.kstest(level.ravel(), "norm").pvalue > 1e-4
    assert stats.kstest(end.roots.ravel() ** 2, stats.halfnorm(scale=0.5).cdf).pvalue > 1e-4


def test_a_bent_ridge_is_followed():
    rng = np.random.default_rng(9)
    seen = rng.normal(0, 0.05, 40)

    def to_parameters(points):
        return np.stack([special.ndtr(points[..., 0]), points[..., 1]], axis=-1)

    def log_likelihood(unit, points):
        return -0.5 * ((to_parameters(points).sum(axis=1) - seen[unit]) / 0.05) ** 2

    target = target_of(Hierarchy(np.zeros(2, bool), np.arange(40), np.ones((40, 1))), log_likelihood, rng)
    points = rng.normal(0, 0.7, (100, 40, 2))
    sites = Sites(np.tile(np.outer([0.3, 1], [0.3, 1]) / 0.05**2, (40, 1, 1)), np.zeros((40, 2)))
    assert Bend.of(sites, points, np.asarray) is None
    bend = Bend.of(sites, points, to_parameters)
    natural = Levels(*(rng.uniform(0.6, 1, (4, *shape)) for shape in target.hierarchy.shapes()))
    sheared = bend.sheared(target.hierarchy, sites, natural, 1)
    before, after = (target.hierarchy.points(each) for each in (natural, sheared))
    np.testing.assert_allclose(bend.straightened(after) @ [0.3, 1], before @ [0.3, 1], atol=0.005)
    assert abs(after - before).max() > 0.02
    np.testing.assert_allclose(bend.sheared(target.hierarchy, sites, sheared, -1).units, natural.units)


def test_the_emulator_follows_clipped_probabilities_and_gives_way_where_it_cannot():
    def probabilities(points):
        return np.column_stack([np.exp(points[:, 0] - points[:, 1] ** 2), (np.exp(points.sum(axis=1)) - 1.3).clip(0)])

    def from_probabilities(values, _=None):
        return np.log(values + 0.01).sum(axis=1)

    smooth = Unit(
        [lambda points: from_probabilities(probabilities(points))], Probabilities(probabilities, from_probabilities)
    )
    rough = Unit([lambda points: np.sin(99 * points[:, 0])])
    target = JointTarget(Hierarchy.unpooled(np.zeros(2, bool), 2), [smooth, rough], None, [])
    rng = np.random.default_rng(10)
    emulator = Emulator(target, rng.normal(0, 0.3, (design_size(target), 2, 2)))
    near = rng.normal(0, 0.2, (200, 2, 2))
    assert 0 < emulator.give_up_until(0.1, near) < 0.02
    assert 0.5 <= emulator.direct_share < 0.55
    exact = target.log_likelihoods(-1)
    np.testing.assert_array_equal(emulator(near)[:, 1], exact(near)[:, 1])
    np.testing.assert_array_equal(emulator(near + 4), exact(near + 4))


def test_walkers_that_never_move_are_worth_one_draw_each():
    walkers = np.random.default_rng(11).normal(size=(32, 1, 1)) + np.linspace(0, 1e-6, 100)[:, None]
    assert diagnostics.of_chains(walkers.reshape(4, -1, 1), walkers).ess[0] < 100
