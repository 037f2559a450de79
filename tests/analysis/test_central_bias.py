import numpy as np
import pytest
from builders import random_table, read
from scipy import stats
from walks import together, trial

from gazewalk.analysis.central_bias import (
    center_distance,
    density_movie,
    distance_by_latency,
    latency_model,
    second_fixations,
)
from gazewalk.errors import InputError


def test_distance_to_each_images_own_centre():
    data = together(
        trial([19, 16], [16, 13], 0.5, subject=1), trial([11, 5], [13, 8], 0.5, size=(10, 10), subject=2, image="b")
    )
    table = center_distance(data, cousineau=False).set_index("time").loc[[0.2, 0.7]]
    assert table[["mean", "se"]].to_numpy() == pytest.approx(np.array([[7.5, 2.5], [2, 1]]))
    # The observers differ by 5° and then 2°. Without their mean difference, 1.5° is left at both times.
    assert center_distance(data, until=0.99).set_index("time").loc[[0.2, 0.7], "se"].tolist() == pytest.approx(
        [0.75, 0.75], abs=0.01
    )


def test_latency_counts_from_image_onset_and_anticipations_are_left_out():
    firsts = [(0.08, 0), (0.081, 0), (0.05, 1000), (0.2, 1000)]
    data = together(
        *(trial([2, 19], duration=first, pretrial=wait) for first, wait in firsts),
        trial([2, 19], index=[1, 3], pretrial=0),
        trial([2, 19], index=[2, 3], pretrial=0),
    )
    assert second_fixations(data).reset_index().to_numpy() == pytest.approx(np.array([[1, 0.081, 3], [3, 1.2, 3]]))


def test_quintiles_are_within_groups_and_keep_ties_together():
    data = together(
        *(trial([2, 16 + k], duration=k / 10, task="varied") for k in range(1, 11)),
        *(trial([2, 16 + k], duration=3, task="tied") for k in range(5)),
    )
    table = distance_by_latency(data, "task")
    assert table["quintile"].tolist() == [3, 1, 2, 3, 4, 5]
    assert table["mean"].tolist() == pytest.approx([2, 1.5, 3.5, 5.5, 7.5, 9.5])
    assert table["latency"].tolist() == pytest.approx([3, 0.15, 0.35, 0.55, 0.75, 0.95])


def test_a_group_of_anticipations_is_named():
    data = together(trial([2, 9], task="slow"), trial([2, 9], duration=0.05, task="fast"))
    for statistic in (distance_by_latency, latency_model):
        with pytest.raises(InputError, match=r"over 80 ms for \(task fast\)"):
            statistic(data, "task")


def test_the_mixed_model_recovers_the_power_and_the_sum_contrasts():
    rng = np.random.default_rng(1)
    table = random_table(rng, subjects=12, images=20, fixations=2, pretrial=[0, 50, 125])
    table["trial"], table["duration"] = table["pretrial"], rng.uniform(100, 900, len(table)).round()
    latency = (table["pretrial"] + table["duration"].shift(fill_value=0)) / 1000
    level, slope = (table["pretrial"].map({0: a, 50: b, 125: -a - b}) for a, b in [(-0.6, 0.2), (0.9, -0.3)])
    own = rng.normal(0, 0.1, 13)[table["subject"]] + rng.normal(0, 0.05, len(table))
    root = -1 + level + (4 + slope) * latency + own  # distances must span a wide range to tell the power
    table["x"], table["y"] = 16 + (1 + root / 2) ** 2, 12  # the inverse of the transform with power 1/2
    fit = latency_model(read(table)).set_index("term")
    truth = {"pretrial: 0": -0.6, "pretrial: 50": 0.2, "latency": 4}
    truth |= {"latency × pretrial: 0": 0.9, "latency × pretrial: 50": -0.3}
    assert list(fit.index) == ["intercept", *truth]
    assert set(fit["power"]) == {0.5}
    assert (abs(fit["estimate"] - fit.index.map(truth)) < 3 * fit["se"])[1:].all()
    # The intercept is tested against observers, and the rest against trials.
    assert 10 < fit.loc["intercept", "df"] < 16
    assert 600 < fit.loc["latency", "df"] < 720


def test_the_movie_is_a_gaussian_that_follows_gaze():
    data = trial([8.25, 20.25, 50], [6.1875, 15.1875, 0], 0.1)  # at cells' centres, and then off the image
    table = density_movie(data, bandwidth=1.2, grid=64)
    assert table["time"].unique().tolist() == [0, 0.05, 0.1, 0.15]
    for time, (x, y) in {0.05: (8.25, 6.1875), 0.1: (20.25, 15.1875)}.items():
        frame = table[table["time"] == time]
        exact = stats.norm.pdf(frame["x"], x, 1.2) * stats.norm.pdf(frame["y"], y, 1.2)
        assert frame["density"].to_numpy() == pytest.approx(exact, abs=1e-6)
