"""What is left out, and what counts as a trial."""

import numpy as np
import pandas as pd
import pytest
from builders import random_table, read

import gazewalk as gw
from gazewalk.analysis.overview import dropped_by_observer, look_alikes, tally

TRIAL = pd.DataFrame(
    {
        "subject": "1",
        "image": "a",
        "onset": [0, 250, 300, 600, 700, 3300, 3600],
        "duration": [200, 30, 250, 40, 2500, 50, 200],
        "x": [16, 10.4, 10, 20, 25, 5, 9],
        "y": 12.5,
    }
)
TABLE = random_table(np.random.default_rng(0), subjects=3, images=["a", "b"], fixations=6)


def summary(data):
    return data.export()[["index", "duration"]].to_numpy().tolist(), list(data.dropped["reason"])


def test_nothing_is_cleaned_unless_declared():
    assert list(read(TRIAL).export()["duration"]) == list(TRIAL["duration"])


def test_short_fixations_leave_no_gap_and_long_ones_do():
    data = read(TRIAL, cleaning={"shortest_ms": 50, "longest_ms": 2000})
    assert summary(data) == (
        [[1, 200], [2, 250], [4, 50], [5, 200]],
        ["shorter than 50 ms"] * 2 + ["longer than 2000 ms"],
    )
    assert list(data.position_scored) == [False, True, False, True]
    assert tally(data).set_index("what")["rows"][["rows read", "dropped: shorter than 50 ms"]].tolist() == [7, 2]


def test_short_fixations_merge_with_a_near_neighbour():
    data = read(TRIAL, cleaning={"shortest_ms": 50, "merge_within_deg": 1})
    kept = [[1, 200], [2, 280], [3, 2500], [4, 50], [5, 200]]
    assert summary(data) == (kept, ["short, and merged with a neighbour", "shorter than 50 ms"])
    assert data.export().loc[1, ["x", "onset"]].tolist() == [10, 250]


def test_renumbering_keeps_a_true_gap():
    table = TRIAL.assign(x=TRIAL["x"].mask(TRIAL.index == 2))
    assert list(read(table, cleaning={"shortest_ms": 50}).follows) == [False, False, True, True]


def test_a_window_keeps_the_fixations_that_start_in_it():
    data = read(TRIAL, cleaning={"window_ms": [250, 700]})
    assert summary(data)[0] == [[2, 30], [3, 250], [4, 40]]
    assert list(data.duration_scored) == [False, True, True]  # the trial went on, so the last one is whole
    on_a_clock = TRIAL.assign(onset=TRIAL["onset"] / 1000 + 5000, shown=5000)
    settings = {"cleaning": {"window_ms": [249, 699]}, "onset_unit": "s"}
    assert summary(read(on_a_clock, columns={"image_onset": "shown"}, **settings))[0] == summary(data)[0]
    with pytest.raises(gw.InputError, match="image_onset"):
        read(on_a_clock, **settings)


def test_a_trial_whose_image_has_no_onset_is_dropped():
    table = pd.concat([TRIAL.assign(image_onset=100), TRIAL.assign(image="b")])
    data = read(table)
    assert (data.export()["duration"][0], list(data.dropped["reason"])) == (100, ["missing image_onset"] * 7)


def test_a_fixation_counts_from_the_image_s_onset():
    kept, reasons = summary(read(TRIAL.eval("onset = onset - 400")))
    assert (kept[:2], reasons) == ([[1, 150], [2, 40]], ["over before the image appeared"] * 2)


@pytest.mark.parametrize("order", [["index"], []])
def test_row_filters(order):
    table = TABLE.assign(phase="test", valid=(TABLE.index != 2) * 1)
    table = pd.concat([table.head(6).assign(phase="practice"), table])
    table = table[["subject", "image", *order, "x", "y", "duration", "phase", "valid"]]
    data = read(table, cleaning={"keep": {"phase": "test"}, "drop": {"subject": [3], "valid": 0}})
    assert data.trials[["subject", "trial"]].to_numpy().tolist() == [["1", "1"]] * 2 + [["2", "1"]] * 2
    assert list(data.fixations["index"][:5]) == [1, 2, 4, 5, 6]
    assert dropped_by_observer(data)[["subject", "reason", "rows"]].to_numpy().tolist() == [
        ["1", "filtered by phase", 6],
        ["1", "filtered by valid", 1],
    ]


def test_images_with_too_few_observers():
    table = TABLE.query("not (image == 'b' and subject == 3 and index > 1)")  # a start alone gives a map nothing
    data = read(table, cleaning={"min_observers": 3})
    assert (set(data.trials["image"]), len(data.dropped)) == ({"a"}, 13)


@pytest.mark.parametrize(
    ("cleaning", "message"),
    [
        ({"drop": {"subject": "03"}}, "'03' that no row has"),
        ({"keep": {"phase": "test"}}, "'phase', which is no column"),
        ({"window_ms": [0, 500]}, "needs each fixation's onset"),
        ({"shortest_ms": 5000}, "no usable fixations.*shorter than 5000 ms: 36"),
    ],
)
def test_bad_cleaning_is_named(cleaning, message):
    with pytest.raises(gw.InputError, match=message):
        read(TABLE, cleaning=cleaning)


AGAIN = random_table(np.random.default_rng(1), subjects=3, images=["a", "b"], fixations=6)


def with_onsets(table, start=0):
    return table.assign(onset=start + table.groupby(["subject", "image"])["duration"].cumsum() - table["duration"])


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        (TABLE, AGAIN, ["1", "2"]),
        (TABLE.assign(trial=4), AGAIN.assign(trial=4), ["4", "4 (2)"]),
        (TABLE.drop(columns="index"), AGAIN.drop(columns="index"), ["1", "2"]),
        (with_onsets(TABLE).drop(columns="index"), with_onsets(AGAIN, 5).drop(columns="index"), ["1", "2"]),
        (with_onsets(TABLE).drop(columns="index"), with_onsets(AGAIN, 9e4).drop(columns="index"), ["1", "2"]),
    ],
)
def test_a_second_viewing_is_its_own_trial(first, second, labels):
    data = read(pd.concat([first, second]))
    for label, viewing in zip(labels, (first, second), strict=True):
        assert data.select(trial=label).fingerprint == read(viewing).fingerprint


def test_trial_numbers_that_restart_in_each_block():
    table = pd.concat([TABLE.assign(Block=1), AGAIN.assign(Block=2)]).assign(trial=1).sample(frac=1, random_state=0)
    assert read(table).select(Block=2).fingerprint == read(AGAIN).fingerprint


def test_two_viewings_that_cannot_be_told_apart_are_refused():
    table = pd.concat([with_onsets(TABLE), with_onsets(AGAIN, 5)]).sample(frac=1, random_state=0)
    with pytest.raises(gw.InputError, match="duplicates index"):
        read(table)
    with pytest.raises(gw.InputError, match="overlap in time"):
        read(table.drop(columns="index"))


def test_trials_with_one_fixation_or_none_add_no_score():
    lone = TABLE.head(1).assign(subject=4)
    data = read(pd.concat([TABLE, lone, lone.assign(subject=5, x=np.nan)]))
    assert list(data.counts[-2:]) == [6, 1]
    assert data.position_scored.sum() == read(TABLE).position_scored.sum() == 30
    assert list(data.dropped["subject"]) == ["5"]


def test_identifiers_that_look_alike_are_pointed_out():
    assert look_alikes(read(TABLE.replace({"subject": {2: 10, 3: 100}}))) == []
    (note,) = look_alikes(read(TABLE.astype({"subject": str}).replace({"subject": {"2": "001"}})))
    assert "001, 1" in note
