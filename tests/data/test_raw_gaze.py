import numpy as np
import pandas as pd
import pytest
from builders import read

import gazewalk as gw
from gazewalk.data.columns import CORNERS
from gazewalk.data.raw.detection import fewest_samples

TARGETS = np.array([[16, 12], [22, 9], [8, 15], [10, 5], [25, 20.0]])
FIXATION, SACCADE = 0.3, 0.04


def samples(rate=500, noise=0.01, seed=0, oscillation=0.0):
    """Five fixations of 300 ms with smooth saccades of 40 ms between them, in degrees and ms."""
    time = np.arange(round((5 * FIXATION + 4 * SACCADE) * rate)) / rate
    gaze = TARGETS[0] + np.random.default_rng(seed).normal(0, noise, (len(time), 2))
    for k, step in enumerate(np.diff(TARGETS, axis=0), 1):
        landed = time - k * (FIXATION + SACCADE)
        gaze += step * ((1 - np.cos(np.pi * np.clip(1 + landed / SACCADE, 0, 1))) / 2)[:, None]
        gaze[:, 0] += oscillation * np.sin(np.pi * np.clip((landed - 0.012) / 0.024, 0, 1))
    return pd.DataFrame({"subject": "1", "image": "a", "time": 1000 * time + 5e6, "x": gaze[:, 0], "y": gaze[:, 1]})


def found(table, raw=None, **settings):
    return read(table, raw=raw or {}, **settings)


def assert_the_targets(data, slack=0.012, targets=TARGETS):
    np.testing.assert_allclose(data.fixations[["x", "y"]], targets, atol=0.05)
    np.testing.assert_allclose(data.fixations["duration"], FIXATION, atol=slack)
    np.testing.assert_allclose(data.fixations["onset"], np.arange(5) * (FIXATION + SACCADE), atol=slack)
    assert list(data.fixations["index"]) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("rate", [30, 60, 120, 250, 500, 1000, 2000])
def test_any_sampling_rate(rate):
    table = samples(rate, noise=0.01 if rate < 1000 else 0.003)
    table["time"] = table["time"].round(0 if rate <= 1000 else 1)
    assert_the_targets(found(table, {"sampling_rate_hz": rate}), slack=max(0.012, 2.1 / rate))


def test_the_shortest_saccade_is_the_thesis_s_at_its_rates():
    assert [fewest_samples(rate) for rate in (60, 250, 499.9, 500, 1000, 1000.2, 2000)] == [1, 3, 6, 6, 6, 6, 12]


def test_gaze_without_noise():
    assert_the_targets(found(samples(noise=0)))


def test_an_oscillation_belongs_to_its_saccade():
    data = found(samples(oscillation=0.8))
    np.testing.assert_allclose(data.fixations[["x", "y"]], TARGETS, atol=0.02)
    np.testing.assert_allclose(data.fixations["duration"][1:], FIXATION - 0.036, atol=0.012)


def test_a_microsaccade_does_not_end_a_fixation():
    table = samples(noise=0.003)
    table["x"] += 0.3 * np.clip((table.index - 60) / 8, 0, 1)
    assert len(found(table)) == 5
    assert len(found(table, {"min_amplitude_deg": 0.2})) == 6


@pytest.mark.parametrize("lost", [np.nan, 0, -1, 1e8, "left out"])
def test_short_losses_are_bridged_and_blinks_leave_a_gap(lost):
    def without(rows):
        table = samples()
        if lost == "left out":
            return table.drop(rows)
        table.loc[rows, ["x", "y"]] = lost
        return table

    assert_the_targets(found(without(range(230, 245))))
    data = found(without(range(220, 275)))
    assert list(data.follows) == [False, True, False, True, True, True]
    np.testing.assert_allclose(data.fixations[["x", "y"]], TARGETS[[0, 1, 1, 2, 3, 4]], atol=0.02)
    assert list(data.dropped["reason"]) == ["blink or tracking lost"]


def test_the_lid_s_movement_is_part_of_a_blink():
    table = samples()
    table.loc[214:219, "y"] += np.linspace(0.1, 4, 6)
    table.loc[220:274, ["x", "y"]] = np.nan
    table.loc[275:280, "y"] += np.linspace(4, 0.1, 6)
    np.testing.assert_allclose(found(table).fixations["y"][1:3], 9, atol=0.01)


@pytest.mark.parametrize(("eye", "shift"), [("left", 0), ("right", 1), ("mean", 0.5)])
def test_two_eyes(eye, shift):
    left, right = samples(), samples(seed=1).eval("x = x + 1")
    wide = left.rename(columns={"x": "x_left", "y": "y_left"}).assign(x_right=right["x"], y_right=right["y"])
    wide.loc[50:55, ["x_right", "y_right"]] = 0
    long = pd.concat([left.assign(eye="L"), right.assign(eye="R")]).sort_values("time")
    for table in [wide] if eye == "mean" else [wide, long]:
        assert_the_targets(found(table, eye=eye), targets=TARGETS + np.array([shift, 0]))
        with pytest.raises(gw.InputError, match="both eyes"):
            found(table)


def test_trials_viewings_and_a_trial_without_gaze():
    blind = samples().assign(image="b", x=np.nan)
    data = found(pd.concat([samples(), blind, samples(seed=1), samples().head(3).assign(image="c")]))
    assert data.trials[["image", "trial"]].to_numpy().tolist() == [["a", "1"], ["a", "2"]]
    assert data.dropped[["image", "reason"]].to_numpy().tolist() == [
        [each, "trial without a fixation"] for each in "bc"
    ]


def test_samples_before_the_image_appeared():
    data = found(samples().assign(image_onset=5e6 + 440))
    np.testing.assert_allclose(data.fixations[["x", "y"]], TARGETS[1:], atol=0.05)
    assert data.fixations["duration"][0] == pytest.approx(0.2, abs=0.006)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (samples(200), {"raw": {"sampling_rate_hz": 500}}, "sampled at 200 Hz, but sampling_rate_hz is 500"),
        (samples(), {"duration_unit": "s"}, "sampled at 0.5 Hz"),
        (samples().sample(frac=1, random_state=0), {}, "time runs backwards"),
        (samples().drop(columns="time"), {}, "give sampling_rate_hz"),
        (samples(), {"raw": {"corners": True}}, "no column '.*_[xy]'"),
    ],
)
def test_bad_samples_are_named(table, settings, message):
    with pytest.raises(gw.InputError, match=message):
        found(table, **settings)


def seen_by_a_moving_camera(points, seconds):
    """A pinhole camera that turns and moves in front of the image's plane."""
    yaw, roll = 0.4 + 0.1 * np.sin(2 * seconds), 0.2 * seconds
    x, y = (points - [16, 12]).T
    x, y = np.cos(roll) * x - np.sin(roll) * y + 3 * seconds, np.sin(roll) * x + np.cos(roll) * y
    depth = 50 + np.sin(yaw) * x
    return np.column_stack([640 + 900 * np.cos(yaw) * x / depth, 480 + 900 * y / depth])


@pytest.mark.parametrize("apart", [False, True])
def test_head_centred_gaze_is_projected_onto_the_image(tmp_path, apart):
    table = samples(120)
    seconds = (table["time"].to_numpy() - 5e6) / 1000
    table[["x", "y"]] = seen_by_a_moving_camera(table[["x", "y"]].to_numpy(), seconds)
    corners = [seen_by_a_moving_camera(np.array([at]), seconds) for at in ([0, 0], [32, 0], [32, 24], [0, 24])]
    frames = pd.DataFrame(np.hstack(corners), columns=CORNERS).iloc[::4]
    frames.assign(time=table["time"]).to_csv(tmp_path / "frames.csv")
    raw = {"corners": str(tmp_path / "frames.csv") if apart else True}
    assert_the_targets(found(table if apart else table.join(frames), raw, position_unit="px"), slack=0.03)
    crossed = frames.rename(columns={"top_left_x": "top_right_x", "top_right_x": "top_left_x"})
    with pytest.raises(gw.InputError, match="do not go round"):
        found(table.join(crossed), {"corners": True}, position_unit="px")


def coded_fixations(recording):
    """Coder MN's fixations as rows of (start, end) in seconds."""
    time = (recording["time_us"].to_numpy() - recording["time_us"].iloc[0]) / 1e6
    edges = np.flatnonzero(np.diff(recording["label_MN"] == 1, prepend=False, append=False))
    return np.append(time, 2 * time[-1] - time[-2])[edges].reshape(-1, 2)


def test_fixations_match_a_human_coder_s(shared):
    path = shared / "data/lund2013/samples.csv"
    data = gw.read_fixations(
        path,
        raw={},
        position_unit="px",
        duration_unit="us",
        columns={"image": "recording"},
        constants={"subject": "1"},
        size_px=(1024, 768),
        screen_size_px=(1024, 768),
        screen_size_cm=(38, 30),
        distance_cm=67,
    )
    matches = total = 0
    for name, recording in pd.read_csv(path).groupby("recording"):
        ours = data.select(image=name).fixations
        start, end = ours["onset"].to_numpy()[:, None], (ours["onset"] + ours["duration"]).to_numpy()[:, None]
        their_start, their_end = coded_fixations(recording).T
        both = np.minimum(end, their_end) - np.maximum(start, their_start)
        either = np.maximum(end, their_end) - np.minimum(start, their_start)
        matches += (both / either > 0.5).sum()
        total += len(start) + len(their_start)
    print(f"F1 = {2 * matches / total:.3f}")
    assert 2 * matches / total >= 0.93
