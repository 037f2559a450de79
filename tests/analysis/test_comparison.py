import numpy as np
import pandas as pd
import pytest
from builders import one_trial, random_table, read

import gazewalk as gw
from gazewalk.analysis import predictive
from gazewalk.analysis.identification import accuracy, confusion, probabilities


@pytest.fixture(scope="module")
def scores():
    """Model b adds 0.3 to every trial, the map y adds 0.2, and both together 0.1 more."""
    rng = np.random.default_rng(0)
    levels = {
        "model": ["a", "b"],
        "density": ["x", "y"],
        "subject": list("pqrstu"),
        "image": list("12345"),
        "trial": ["1"],
    }
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    b, y = table["model"] == "b", table["density"] == "y"
    own = np.tile((rng.normal(size=(6, 1)) + rng.normal(size=5) + rng.normal(size=(6, 5))).ravel(), 4)
    weights = np.tile(rng.integers(1, 20, 30), 4)
    return table.assign(
        fixations=weights,
        spatial_gain=own + 0.3 * b + 0.2 * y + 0.1 * (b & y),
        temporal_gain=np.nan,
        durations=weights,
        converged=True,
    )


def test_means_weight_trials_by_their_fixations(scores):
    first = scores.head(30)
    assert gw.mean_gains(scores)["mean"][0] == pytest.approx(
        np.average(first["spatial_gain"], weights=first["fixations"])
    )


def test_pairing_removes_what_trials_share(scores):
    row = (
        gw.paired_differences(scores.sample(frac=1, random_state=0).sort_values(["model", "density"]))
        .set_index(["second", "first"])
        .loc["b (y)", "a (x)"]
    )
    assert row[["low", "mean", "high"]].tolist() == pytest.approx([0.6] * 3)


def test_both_codings_give_the_planted_effects(scores):
    fixed = gw.gain_models(scores).dropna(subset="se").query("term != 'intercept'")
    assert fixed.query("coding == 'custom'")["estimate"].tolist() == pytest.approx([0.35, 0.25, 0.1])
    assert fixed.query("coding == 'treatment'")["estimate"].tolist() == pytest.approx([0.2, 0.3, 0.6])


def test_turns_go_with_the_next_amplitude_and_the_duration_between():
    data = one_trial([0, 3, 7, 2], [5, 5, 5, 5], [0.1, 0.2, 0.3, 0.4])
    for measure, expected in ("amplitude", [4, 5]), ("duration", [0.2, 0.3]):
        table = predictive.by_turning_angle({"observed": data}, measure)
        assert table[["turning_angle", "mean"]].to_numpy().T.tolist() == [[7.5, 172.5], expected]


@pytest.mark.parametrize("slopes", [True, False])
def test_condition_effects_find_a_planted_ratio(slopes):
    table = random_table(np.random.default_rng(1), subjects=8, images=6, task=["a", "b"])
    # The sample's own null, which no seed can miss.
    logs = np.log(table["duration"]).where(table["index"] > 1)
    table["duration"] *= np.exp(logs.mean() - logs.groupby(table["task"]).transform("mean"))
    sources = {
        "observed": read(table),
        "slower": read(table.assign(duration=table["duration"] * np.where(table["task"] == "b", 1.5, 1))),
    }
    effects = gw.condition_effects(sources, "duration", {"task": None}, seed=1, bootstrap=40, slopes=slopes)
    assert effects["estimate"].diff().iloc[1] == pytest.approx(np.log(1.5), abs=1e-4)
    assert effects["low"][0] < 0 < effects["high"][0] < effects["low"][1]
    means = predictive.group_means(sources, "duration", ["task"])
    assert (means["simulated"] / means["observed"]).tolist() == pytest.approx([1, 1.5])


def test_identification_counts_levels_alike_and_shares_ties():
    posterior = probabilities(pd.DataFrame(np.log([[3, 1], [3, 1], [1, 3], [2, 2]]), columns=["a", "b"]))
    truth = pd.Series(["a", "a", "a", "b"])
    assert posterior["a"].tolist() == pytest.approx([0.75, 0.75, 0.25, 0.5])
    np.testing.assert_allclose(confusion(posterior, truth), [[2 / 3, 1 / 3], [0.5, 0.5]])
    assert accuracy(posterior, truth, pd.DataFrame({"subject": range(4)}))["mean"] == pytest.approx((2 / 3 + 0.5) / 2)
