"""One statistical harness for every sampler, and broken ones to show that it can fail."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from gazewalk.inference import diagnostics, dream, importance, samplers
from gazewalk.inference.dream import dream_sampler
from gazewalk.inference.importance import importance_sampler
from gazewalk.inference.optimise import PRECISE, climb
from gazewalk.inference.peaks import all_peaks, search_of
from gazewalk.inference.samplers import default_sampler
from gazewalk.inference.target import Target

SKEW = stats.skewnorm(8, -0.5, 0.6)
PEAKS = [(0.7, stats.norm(-1, 0.12)), (0.3, stats.norm(1.2, 0.2))]


def skewed(points):
    """A skewed first coordinate, and two more that bend around it."""
    return (
        SKEW.logpdf(points[..., 0])
        + stats.norm.logpdf(points[..., 1], points[..., 0] ** 2, 0.1)
        + stats.norm.logpdf(points[..., 2], points[..., 1], 0.3)
    )


def skewed_ranks(points):
    return (
        SKEW.cdf(points[:, 0]),
        stats.norm.cdf(points[:, 1], points[:, 0] ** 2, 0.1),
        stats.norm.cdf(points[:, 2], points[:, 1], 0.3),
    )


def two_peaked(points):
    first = special.logsumexp([np.log(share) + peak.logpdf(points[..., 0]) for share, peak in PEAKS], axis=0)
    return first + stats.norm.logpdf(points[..., 1], 0.5 * points[..., 0], 0.2)


def two_peaked_ranks(points):
    return sum(share * peak.cdf(points[:, 0]) for share, peak in PEAKS), stats.norm.cdf(
        points[:, 1], 0.5 * points[:, 0], 0.2
    )


CASES = {
    "skewed": (Target(3, skewed), skewed_ranks),
    "two peaks": (Target(2, two_peaked), two_peaked_ranks),
    "cheap last": (Target(3, skewed, cheap_last=True), skewed_ranks),
    "tilted guide": (
        Target(2, two_peaked, guides=(lambda points: two_peaked(points) + points[:, 0],)),
        two_peaked_ranks,
    ),
    "misleading guide": (
        Target(3, skewed, guides=(lambda points: skewed(points) + 4 * np.sin(40 * points[:, 2]),)),
        skewed_ranks,
    ),
}


def passes(sampler, case, seeds=3):
    """Converged runs whose pooled draws have uniform ranks, within the Kolmogorov 99.9% bound for their claimed ESS."""
    target, ranks = CASES[case]
    samples = [sampler(target, np.random.default_rng(seed), 200_000) for seed in range(seeds)]
    points = np.concatenate([sample.draws.reshape(-1, target.dimension) for sample in samples])
    distance = max(stats.kstest(each, "uniform").statistic for each in ranks(points))
    claimed = sum(sample.diagnostics.ess.min() for sample in samples)
    return all(sample.diagnostics.converged for sample in samples) and distance < 1.95 / np.sqrt(claimed)


@pytest.mark.parametrize("case", CASES)
def test_importance_sampler(case):
    assert passes(importance_sampler, case, seeds=10)


@pytest.mark.parametrize("case", ["skewed", "two peaks"])
def test_dream(case):
    assert passes(dream_sampler, case, seeds=2)


def test_snooker_moves_alone_keep_the_target_and_need_their_correction(monkeypatch):
    monkeypatch.setattr(dream, "_SNOOKER_SHARE", 1.0)
    monkeypatch.setitem(
        CASES,
        "round",
        (
            Target(4, lambda points: -2 * (points**2).sum(axis=1)),
            lambda points: [stats.chi2.cdf(4 * (points**2).sum(axis=1), 4)],
        ),
    )
    assert passes(dream_sampler, "round")
    snooker = dream._snooker
    monkeypatch.setattr(dream, "_snooker", lambda *arguments: (snooker(*arguments)[0], 0))
    assert not passes(dream_sampler, "round", seeds=1)


@pytest.mark.parametrize("case", ["skewed", "two peaks"])
def test_a_sampler_that_takes_bits_for_nats_fails(case):
    def broken(target, rng, budget):
        return importance_sampler(
            replace(target, log_density=lambda points: target.log_density(points) / np.log(2)), rng, budget
        )

    assert not passes(broken, case, seeds=10)


def test_a_sampler_that_trusts_its_guide_fails():
    assert not passes(
        lambda target, rng, budget: importance_sampler(replace(target, log_density=target.guides[0]), rng, budget),
        "tilted guide",
    )


@pytest.mark.parametrize("case", ["two peaks", "cheap last", "tilted guide"])
def test_the_evidence_of_a_normalised_density_is_one(case):
    assert importance_sampler(CASES[case][0], np.random.default_rng(0), 20_000).log_evidence == pytest.approx(
        0, abs=0.1
    )


def test_past_its_budget_the_default_falls_back_and_then_gives_up():
    target = Target(2, lambda points: -2 * (points**2).sum(axis=1))
    fallen_back = default_sampler(target, np.random.default_rng(0), 3000)
    assert fallen_back.method == "chains"
    assert fallen_back.draws.std() == pytest.approx(0.5, rel=0.1)
    assert not default_sampler(target, np.random.default_rng(0), 200).diagnostics.converged


def test_each_diagnostic_can_fail():
    rng = np.random.default_rng(0)
    good = rng.normal(size=(4, 500, 1))
    assert diagnostics.of_weights(rng.normal(0, 0.3, 2000), good).converged
    assert diagnostics.of_chains(good + np.array([0, 0, 0, 0.5])[:, None, None]).r_hat[0] > 1.01
    assert diagnostics.of_chains(np.repeat(good[:, :50], 10, axis=1)).ess[0] < 400
    assert not diagnostics.of_chains(np.ones((4, 500, 1))).converged
    assert diagnostics.of_weights(rng.normal(0, 2, 2000), good).ess[0] < 400
    for shape in (0.2, 0.9):
        weights = stats.genpareto.rvs(shape, size=2_000_000, random_state=rng)
        assert diagnostics.pareto_k(np.log(weights)) == pytest.approx(shape, abs=0.15)


def test_the_optimiser_finds_the_higher_peak():
    search = search_of(CASES["two peaks"][0], 5000)
    peak = climb(search.surface, all_peaks(search, np.random.default_rng(0))[0].point[None], PRECISE)[0]
    assert peak.reached
    np.testing.assert_allclose(peak.point[0], [-1, -0.5], atol=2e-3)


def wide_and_narrow(points):
    """Two equally heavy modes in five dimensions, of which one has 1/1,260 of the other's volume."""
    modes = ([-0.7, 0.3, 0, 0, 0], 0.25), ([1, -0.5, 0.5, 0, 0], 0.06)
    return special.logsumexp(
        [-0.5 * (((points - at) / sd) ** 2).sum(axis=-1) - 5 * np.log(sd) for at, sd in modes], axis=0
    )


@pytest.mark.parametrize("most_dimensions", [5, 4], ids=["importance", "chains"])
def test_a_narrow_mode_gets_its_weight(most_dimensions, monkeypatch):
    monkeypatch.setattr(samplers, "_MOST_IMPORTANCE_DIMENSIONS", most_dimensions)
    sample = default_sampler(Target(5, wide_and_narrow), np.random.default_rng(0), 220_000)
    assert sample.diagnostics.converged
    assert (sample.draws[..., 0] > 0.3).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("blind_runs", [1, 4])
def test_a_sampler_that_is_kept_from_one_mode_fails_its_checks(blind_runs, monkeypatch):
    made, real = [], importance.Run

    def run(target, guide, peaks, _, *rest):
        is_blind = len(made) % 4 < blind_runs
        made.append(
            real(target, guide, [each for each in peaks if each.point[0, 0] < 0.3 or not is_blind], None, *rest)
        )
        return made[-1]

    monkeypatch.setattr(importance, "Run", run)
    checks = importance_sampler(Target(5, wide_and_narrow), np.random.default_rng(0), 220_000, 0.03).diagnostics
    assert not checks.converged
    assert checks.misses_a_peak if blind_runs == 4 else checks.evidence_gap > 0.4 and checks.r_hat[0] > 1.01


def test_a_mode_that_only_a_run_meets_gets_its_weight(monkeypatch):
    def two_near_modes(points):
        modes = np.array([[-0.6, 0], [0.9, 0.6]])
        return special.logsumexp([-0.5 * (((points - at) / 0.15) ** 2).sum(axis=-1) for at in modes], axis=0)

    def blind(search, rngs):
        return [climb(search.surface, np.array([[[-0.5, 0.0]]])) for _ in rngs]

    monkeypatch.setattr(importance, "independent_searches", blind)
    monkeypatch.setattr(importance, "along_ridges", lambda _, peaks, __: (peaks, None))
    sample = importance_sampler(Target(2, two_near_modes), np.random.default_rng(0), 20_000)
    assert len(sample.peaks) == 2
    assert (sample.draws[..., 0] > 0).mean() == pytest.approx(0.5, abs=0.1)


def test_chains_that_never_go_where_importance_sampling_saw_weight_have_not_converged(monkeypatch):
    target, real = CASES["two peaks"][0], samplers.importance_sampler

    def with_one_peak_known(*arguments):
        sample = real(*arguments)
        return replace(sample, peaks=sample.peaks[:1], diagnostics=replace(sample.diagnostics, evidence_gap=1.0))

    def walled(points):  # so that no long step can stumble on the other mode
        return np.where(points[..., 0] < 0, two_peaked(points), -1e9)

    chains = samplers._by_chains
    monkeypatch.setattr(samplers, "importance_sampler", with_one_peak_known)
    monkeypatch.setattr(samplers, "_by_chains", lambda _, *rest: chains(Target(2, walled), *rest))
    checks = default_sampler(target, np.random.default_rng(0), 200_000).diagnostics
    assert replace(checks, misses_a_peak=False).converged
    assert not checks.converged
