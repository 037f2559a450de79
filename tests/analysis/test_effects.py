import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gazewalk as gw
from gazewalk.analysis.power import Pilot, power

TASKS = ["a", "b", "c", "d"]
CONTRASTS = {
    "late": {"a": -0.5, "b": -0.5, "c": 0.5, "d": 0.5},
    "first": {"a": -1, "b": 1},
    "second": {"c": -1, "d": 1},
}


def estimates(rng, observers=16, effect=(0, 0, 0, 0)):
    """Observers differ, and differ more in one contrast than in the others."""
    values = (
        10
        + rng.normal(size=(observers, 1))
        + rng.normal(0, 0.4, (observers, 4))
        + rng.normal(0, 0.5, (observers, 1)) * [-1, -1, 1, 1]
    )
    table = pd.DataFrame(values + effect, [f"s{k}" for k in range(observers)], TASKS).rename_axis(
        index="subject", columns="task"
    )
    return table.stack().rename("mean").reset_index().assign(parameter="p")


def test_a_complete_design_gives_the_paired_t_interval():
    table = estimates(np.random.default_rng(0), effect=(0, 0.5, 1, 1))
    wide = table.pivot_table("mean", "subject", "task")
    effects = gw.parameter_effects(table, {"task": CONTRASTS}).set_index("contrast")
    for name, weights in CONTRASTS.items():
        paired = stats.ttest_1samp(wide[list(weights)] @ pd.Series(weights), 0)
        assert tuple(effects.loc[name, ["low", "high"]]) == pytest.approx(paired.confidence_interval(), abs=2e-3)
        assert effects.loc[name, "df"] == pytest.approx(15, abs=0.1)
    assert (effects["varies"] == "within").all()
    assert effects["p_holm"].min() == pytest.approx(3 * effects["p"].min())


def test_without_an_effect_five_percent_are_significant():
    rng = np.random.default_rng(1)
    table = pd.concat([estimates(rng).assign(parameter=k) for k in range(40)], ignore_index=True)
    significant = gw.parameter_effects(table.sample(frac=0.95, random_state=rng), {"task": CONTRASTS})["p"] < 0.05
    low, high = stats.binom.interval(0.99, len(significant), 0.05)
    assert low <= significant.sum() <= high


def test_unequal_groups_give_welchs_interval_for_their_means_and_their_interaction():
    table = estimates(np.random.default_rng(2))
    table["group"] = np.where(table["subject"].isin(["s0", "s1", "s2", "s3", "s4"]), "old", "young")
    effects = gw.parameter_effects(table, {"task": CONTRASTS, "group": None}).set_index(["factor", "contrast"])
    wide = table.pivot_table("mean", ["group", "subject"], "task")
    for key, varies, values in (
        (("group", "young − old"), "between", wide.mean(axis="columns")),
        (("task:group", "(first) × (young − old)"), "within and between", wide["b"] - wide["a"]),
    ):
        welch = stats.ttest_ind(values["young"], values["old"], equal_var=False)
        assert effects.loc[key, "varies"] == varies
        assert tuple(effects.loc[key, ["low", "high"]]) == pytest.approx(welch.confidence_interval())


def test_a_covariate_within_observers_gives_the_t_interval_of_their_slopes():
    rng, session = np.random.default_rng(8), np.arange(6.0)
    values = 8 + rng.normal(size=(12, 1)) + rng.normal(0, 0.3, (12, 1)) * session + rng.normal(0, 0.2, (12, 6))
    table = pd.DataFrame(values, columns=session).rename_axis(index="subject", columns="session").stack().rename("mean")
    effect = gw.parameter_effects(table.reset_index().assign(parameter="p"), {}, ["session"]).iloc[0]
    slopes = stats.ttest_1samp(np.polyfit(session, values.T, 1)[0], 0)
    assert (effect["low"], effect["high"], effect["df"]) == pytest.approx((*slopes.confidence_interval(), 11))


def test_an_error_that_a_condition_shares_widens_its_contrasts():
    table = estimates(np.random.default_rng(9)).assign(common_sd=0.3)
    wide = table.pivot_table("mean", "subject", "task")
    effect = gw.parameter_effects(table, {"task": CONTRASTS}).set_index("contrast").loc["first"]
    assert effect["se"] ** 2 == pytest.approx((wide["b"] - wide["a"]).sem() ** 2 + 2 * 0.3**2)


def test_random_effects_are_the_variances_that_made_the_data():
    table = estimates(np.random.default_rng(10), observers=1500).assign(sd=0.4)
    found = gw.random_effects(table, {"task": CONTRASTS}).set_index("term")["variance"]
    true = {
        "observer: intercept": 1,
        "observer: late": 1,
        "observer: first": 0,
        "observer: second": 0,
        "residual": 0.16,
    }
    assert found.to_dict() == pytest.approx(true, rel=0.15, abs=0.05)


def test_a_covariates_slope_is_in_the_parameters_units():
    table = estimates(np.random.default_rng(3))
    table["age"] = 20 + 3 * table["subject"].str[1:].astype(int)
    by_chance = stats.linregress(table["age"], table["mean"]).slope
    table["mean"] = -table["mean"] + (by_chance - 0.2) * table["age"]
    effect = gw.parameter_effects(table, {"task": CONTRASTS}, ["age"]).set_index("contrast").loc["per unit of age"]
    means = table.groupby("subject")[["age", "mean"]].mean()
    assert effect["estimate"] == pytest.approx(stats.linregress(means["age"], means["mean"]).slope)
    assert effect["shift"] > 0
    assert effect["low"] < -0.2 < effect["high"] < 0


def test_observers_who_lack_a_condition_do_not_bias_it():
    table = estimates(np.random.default_rng(4), observers=40)
    high = table["subject"].str[1:].astype(int) < 20
    table = table.assign(mean=table["mean"] + 20 * high)[~(high & (table["task"] == "b"))]
    complete = table[~high[table.index]].groupby("task")["mean"].mean()
    table.loc[table["task"] == "b", "mean"] += complete["a"] - complete["b"]  # the sample's own null
    effect = gw.parameter_effects(table, {"task": CONTRASTS}).set_index("contrast").loc["first"]
    assert -1 < effect["low"] < 0 < effect["high"] < 1


def test_what_cannot_be_tested_says_why():
    few = gw.parameter_effects(estimates(np.random.default_rng(5), observers=2), {"task": CONTRASTS})
    assert (few["note"] == "Not tested. There are too few observers.").all()
    table = estimates(np.random.default_rng(5))
    table["group"] = table["twin"] = np.where(table["subject"] < "s4", "x", "y")
    notes = gw.parameter_effects(table, {"group": None, "twin": None})["note"]
    assert notes[:2].str.contains("cannot be told apart").all()
    assert "Some combination of their levels" in notes[2]
    lone = gw.parameter_effects(table.assign(group=np.where(table["subject"] == "s0", "x", "y")), {"group": None})
    assert lone["note"].tolist() == ["Not tested. There are too few observers."]


def test_a_singular_fit_is_marked_and_keeps_its_degrees_of_freedom():
    table = estimates(np.random.default_rng(6))
    table["mean"] += 10 - table.groupby("subject")["mean"].transform("mean")
    effects = gw.parameter_effects(table, {"task": CONTRASTS})
    assert effects["singular"].all()
    assert effects["df"].tolist() == pytest.approx([15] * 3)


@pytest.mark.parametrize("between", [False, True])
def test_power_matches_the_noncentral_t(between):
    rng, truths = np.random.default_rng(7), np.linspace(0, 10, 20_000)
    found = power(
        Pilot(truths, 1 + 0.8 * truths + rng.normal(0, 0.5, 20_000)), gw.Effect(0.8, 0.7, 0.4, between), 15, 3, rng
    )
    variance, df = 0.25 + 0.64 * (0.16 + 0.49 * between), 28 if between else 14
    assert found["power"] == pytest.approx(
        stats.nct.sf(stats.t.isf(0.025 / 3, df), df, 0.64 / np.sqrt(2 * variance / 15)), abs=0.025
    )
