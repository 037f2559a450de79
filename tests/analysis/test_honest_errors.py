"""Intervals and checks that count observers, on data whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from builders import blob_map, random_table, read
from scipy import stats

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_rate
from gazewalk.analysis.reliability import half_difference_variance, split_half
from gazewalk.study.identification import equal_lengths


def is_about_five_percent(flags):
    low, high = stats.binom.interval(0.999, len(flags), 0.05)
    return low <= np.sum(flags) <= high


@pytest.mark.parametrize("differing", ["subject", "image"])
def test_effects_on_durations_allow_for_observers_and_images_that_differ_in_them(differing):
    rng = np.random.default_rng(0)
    data = read(random_table(rng, subjects=8, images=8, fixations=5, task=["a", "b"]))
    cell = data.table.groupby([differing, "task"]).ngroup().to_numpy()
    sources = {}
    for number in range(60):
        durations = rng.gamma(5, 0.05, len(data)) * np.exp(rng.normal(0, 0.3, 16))[cell]
        sources[str(number)] = read(data.export().assign(duration=1000 * durations))
    effects = gw.condition_effects(sources, "duration", {"task": None})
    assert is_about_five_percent(effects["p"] < 0.05)
    assert 0.7 < effects["estimate"].std() / (effects["se"] ** 2).mean() ** 0.5 < 1.3


def test_a_covariate_may_change_from_trial_to_trial():
    rng = np.random.default_rng(1)
    table = random_table(rng, subjects=6, images=10)
    table["contrast"] = rng.random(60).round(3)[table.groupby(["subject", "image"]).ngroup()]
    sources = {"plain": read(table), "slowed": read(table.assign(duration=table.eval("duration * exp(contrast)")))}
    effects = gw.condition_effects(sources, "duration", {}, ["contrast"])
    assert effects["estimate"].diff().iloc[1] == pytest.approx(1)


def test_a_means_error_is_that_of_the_observers_means():
    table = random_table(np.random.default_rng(2), subjects=6)
    data = read(table.assign(duration=table["duration"] * (1 + table["subject"] / 4)))
    found, each = gw.mean_by_group(data, "duration").iloc[0], gw.durations(data).groupby("subject")["duration"]
    assert (found["se"], found["observers"]) == (pytest.approx(each.mean().sem()), 6)
    alone = gw.durations(data.select(subject=1)).groupby("image")["duration"].mean().sem()
    assert gw.mean_by_group(data, "duration", "subject")["se"][0] == pytest.approx(alone)


def test_the_interval_of_a_rare_error_covers_its_rate():
    rng = np.random.default_rng(3)
    clusters = pd.MultiIndex.from_product([range(10), range(20)], names=["subject", "image"]).to_frame(index=False)
    draws = (pd.Series(1.0 * (rng.random((10, 20)) < rng.beta(0.5, 49.5, (10, 1))).ravel()) for _ in range(150))
    found = pd.DataFrame(clustered_rate(each, pd.Series(1.0, each.index), clusters) for each in draws)
    assert (found["mean"] == 0).any()
    assert ((found["low"] <= 0.01) & (found["high"] >= 0.01)).mean() > 0.94
    assert found["high"].median() < 0.08


def test_independent_draws_do_not_cluster_against_estimated_maps():
    rng = np.random.default_rng(4)
    maps = gw.densities_from_arrays({image: blob_map(rng, 32) ** 2 for image in range(1, 13)}, grid=32)
    data = gw.model("density").simulate(read(random_table(rng, 12, 12, 20)), maps, seed=rng)
    estimated = gw.estimate_densities(data, grid=32, bandwidth=1.5)
    table = gw.pair_correlation(data, estimated, width=1, reach=2)
    assert table["pair_correlation"].tolist() == pytest.approx([1, 1], abs=0.1)


def test_scotts_rule_smooths_each_axis_by_its_own_spread():
    table = random_table(np.random.default_rng(5), subjects=8, images=1, fixations=21)
    table["y"] = 12 + (table["y"] - 12) / 3
    data, others = read(table), table.query("index > 1 and subject != 1")
    found = gw.estimate_densities(data, bandwidth="scott").map(image=1, subject=1)
    for axis, extent, marginal in ("x", 32, found.sum(axis=0)), ("y", 24, found.sum(axis=1)):
        width = table.query("index > 1")[axis].std() * 160 ** (-1 / 6)
        kernels = stats.norm.pdf((np.arange(128)[:, None] + 0.5) * extent / 128, others[axis], width)
        expected = 0.99 * (kernels / kernels.sum(axis=0)).mean(axis=1) + 0.01 / 128
        assert marginal == pytest.approx(expected, abs=0.03 * expected.max())


def test_split_half_reliability_matches_real_halvings_of_a_normal_model():
    rng = np.random.default_rng(6)
    trials = rng.normal(0, 0.4, (400, 1)) + rng.normal(size=(400, 10))
    draws = trials.mean(axis=1, keepdims=True) + stats.norm.ppf((np.arange(500) + 0.5) / 500) / np.sqrt(10)
    noise = [
        half_difference_variance(own[:, None], stats.norm.logpdf(values, own[:, None]))[0]
        for own, values in zip(draws, trials, strict=True)
    ]
    found = split_half(pd.DataFrame({"mean": draws.mean(axis=1), "noise": noise, "trials": 10}))
    halves = (rng.permuted(trials, axis=1).reshape(400, 2, 5).mean(axis=2) for _ in range(100))
    assert found["split_half_r"] == pytest.approx(np.mean([np.corrcoef(each.T)[0, 1] for each in halves]), abs=0.02)


@pytest.mark.parametrize(
    ("coupling", "spread", "answer"),
    [(-0.05, 0.01, "yes"), (0.05, 0.01, "no"), (0, 0.002, "no"), (-0.01, 0.1, "undecided")],
)
def test_the_coupling_is_answered_with_yes_no_or_undecided(coupling, spread, answer):
    fits = pd.DataFrame({"subject": range(6), "mean": coupling + spread * np.array([-1, 1] * 3), "sd": 0.01})
    scores = pd.DataFrame(columns="model density subject image trial spatial_gain temporal_gain".split())  # noqa: SIM905
    found = gw.saliency_and_duration(fits.assign(parameter="coupling", density="d", converged=True), scores)
    assert found["answer"].tolist() == [answer]


def test_identification_gives_all_levels_the_same_lengths():
    table = random_table(np.random.default_rng(7), subjects=2, images=6, fixations=20, task=["free", "search"])
    data = read(table[table["index"] <= np.where(table["task"] == "free", 8, 2 * table["image"] + 1)])
    kept = pd.Series(equal_lengths(data, np.arange(24), "task")).groupby(data.trials["task"])
    assert kept.apply(sorted).tolist() == [[3, 3, 5, 5, 7, 7, 8, 8, 8, 8, 8, 8]] * 2


def test_images_own_effects_do_not_pass_for_differences_between_observers():
    table = random_table(np.random.default_rng(8), subjects=6, images=6)
    seen = table[(table["subject"] + table["image"]) % 6 < 3]
    data = read(seen.assign(duration=200 + 30 * seen["image"] + 10 * seen["subject"]))
    means = gw.group_means({"observed": data, "same": data}, "duration", ["subject"], same_images=True)
    assert means["observed"].diff()[1:].tolist() == pytest.approx([0.01] * 5, abs=1e-4)
