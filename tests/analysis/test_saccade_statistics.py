import numpy as np
import pytest
from walks import together, trial, walk

from gazewalk.analysis.saccade_statistics import (
    distribution,
    landing_density,
    landing_map,
    mean_by_group,
    mean_by_number,
    mean_by_turning_angle,
)
from gazewalk.analysis.saccades import saccades
from gazewalk.errors import InputError


def filled(table):
    return table[table["count"] > 0]


@pytest.mark.parametrize("before", [0, 50, 140, -170, -60])
@pytest.mark.parametrize("turn", [30, 120, -150, -40, 0, 180])
def test_a_turn_keeps_its_size_and_side_from_every_direction(before, turn):
    data = walk([before, before + turn])
    assert filled(distribution(data, "turning_angle"))["turning_angle"].tolist() == [turn]
    assert np.exp(1j * np.radians(saccades(data)["turning_angle"][1])) == pytest.approx(np.exp(1j * np.radians(turn)))


def test_right_then_up_the_screen_is_a_left_turn():
    data = trial([10, 14, 14], [10, 10, 8])
    assert filled(distribution(data, "direction"))["direction"].tolist() == [0, 90]
    assert filled(landing_map(data))[["forward", "leftward"]].to_numpy().tolist() == [[0, 0.5]]


def test_returns_to_either_side_share_one_bin():
    table = filled(distribution(walk([0, 178, 0]), "turning_angle"))
    assert table.to_numpy().tolist() == [[180, 1 / 10, 2]]


def test_amplitudes_are_a_density_that_one_wild_value_does_not_blow_up():
    table = distribution(trial([0, 1.2, 2.4, 5.6, 1e12]), "amplitude")
    assert filled(table).head(2).to_numpy().tolist() == [[1.25, 1, 2], [3.25, 0.5, 1]]
    assert table["density"].sum() * 0.5 == 1
    assert len(table) < 2000


def test_a_duration_on_an_edge_opens_its_bin_and_the_first_and_last_are_left_out():
    table = filled(distribution(trial([1, 2, 3, 4], duration=[0.9, 0.075, 0.3, 0.01]), "duration"))
    assert table["duration"].tolist() == [0.0875, 0.3125]


def test_a_saccade_of_no_length_has_an_amplitude_but_no_angle():
    data = trial([10, 10, 10, 10, 10], [20, 18, 18, 16, 18])
    assert mean_by_group(data, "amplitude")["mean"].item() == 1.5
    assert filled(distribution(data, "direction"))[["direction", "count"]].to_numpy().tolist() == [[-90, 1], [90, 2]]
    assert filled(distribution(data, "turning_angle"))["turning_angle"].tolist() == [180]
    assert landing_map(data)["count"].sum() == 1


def test_no_saccade_crosses_a_gap_or_a_trial():
    data = together(trial([0, 1, 11, 14], index=[1, 2, 4, 5]), trial([30, 28], image="b"))
    table = mean_by_number(data, "amplitude")
    assert table[["index", "mean", "count"]].to_numpy().tolist() == [[1, 1.5, 2], [4, 3, 1]]
    assert table["se"][0] == pytest.approx(0.5)
    with pytest.raises(InputError, match="no successive saccades"):
        distribution(data, "turning_angle")


def test_durations_by_number_have_the_first_but_not_one_cut_short():
    table = mean_by_number(trial([1, 2, 3], duration=[0.6, 0.2, 0.05]), "duration")
    assert table[["index", "mean"]].to_numpy().tolist() == [[1, 0.6], [2, 0.2]]


def test_a_turn_goes_with_the_fixation_at_it_and_the_saccade_after_it():
    data = walk([0, 100, 0, 180], np.array([1, 2, 4, 7]), duration=[0.9, 0.1, 0.2, 0.4, 0.8])
    amplitude, duration = (mean_by_turning_angle(data, measure) for measure in ("amplitude", "duration"))
    assert amplitude["turning_angle"].tolist() == [97.5, 172.5]
    assert amplitude["mean"].tolist() == pytest.approx([3, 7])
    assert duration["mean"].tolist() == pytest.approx([0.15, 0.4])


def test_the_landing_map_is_in_lengths_of_the_saccade_before():
    data = walk([40, 40, 220, 130], np.array([2, 1, 1, 9]))
    table = filled(landing_map(data))
    assert table[["forward", "leftward"]].to_numpy().tolist() == [[-1, 0], [0.5, 0]]
    assert table["density"].tolist() == pytest.approx([100 / 3] * 2)  # the third lands beyond the map
    assert filled(landing_map(data, saccade=2))["forward"].tolist() == [0.5]


def test_landing_density_is_in_bits_over_uniform_within_the_amplitudes():
    maps = {"a": [[1, 3], [1, 3]]}
    data = trial([10, 14, 18, 13, 1, 40])
    assert landing_density(data, maps)["count"].tolist() == [2, 1]  # the last leaves the image
    table = landing_density(data, maps, amplitudes=(3, 8))
    assert table["turning_angle"].tolist() == [7.5, 172.5]
    assert table["mean"].tolist() == pytest.approx([np.log2(1.5), -1])


def test_groups_come_in_numeric_order_and_keep_their_names_apart_from_ours():
    data = together(*(trial([0, k], count=k / 8, count_="x", group="g") for k in (2, 1, 8)))
    table = mean_by_group(data, "amplitude", ["count", "count_", "group"])
    assert list(table) == ["count__", "count_", "group", "mean", "se", "count", "observers", "df"]
    assert table[["count__", "mean"]].to_numpy().tolist() == [["0.125", 1], ["0.25", 2], ["1.0", 8]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: mean_by_group(data, "amplitude", "task"), r"no saccades for \(task still\)"),
        (lambda data: landing_map(data, "task"), r"for \(task still\)"),
        (lambda data: distribution(data, "amplitude", "tasks"), "'tasks', which is not a column"),
        (lambda data: distribution(data, "length"), "no measure 'length'"),
        (lambda data: distribution(data, "direction", width=7), "should divide 180"),
        (lambda data: landing_density(data, {"a": [[1, 1], [1, 1]]}, amplitudes=(8, 3)), "shortest and a longest"),
    ],
)
def test_what_cannot_be_answered_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(together(trial([1, 2, 4], task="move"), trial([1], task="still")))
