"""EyeLink's trials and recordings are independent, so every arrangement of them must give the same fixations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gazewalk as gw

LAYOUTS = st.fixed_dictionaries(
    {
        "recordings": st.lists(st.integers(1, 3), min_size=1, max_size=3),  # the number of trials in each
        "marker": st.sampled_from(["TRIALID {}", "myexp TRIALID {}", "TRIALID: {}"]),
        "first_marker": st.sampled_from(["before START", "after START", "after the onset"]),
        "onset": st.sampled_from(["image_onset", "image_onset:lake.jpg", "SYNCTIME 5", "stim_on, 2"]),
        "variables": st.sampled_from(["early", "late"]),
        "has_result": st.booleans(),
        "space": st.sampled_from([" ", "\t", "\xa0"]),
    }
)


def trial_lines(number, layout, is_first, is_last):
    """Trial n is shown from 10,000 n, and has three fixations at x = 100 n."""
    at, order = 10_000 * number, layout["first_marker"] if is_first else "after START"
    # Only a recording of a single trial can start its trial before the TRIALID.
    order = "after START" if order == "after the onset" and not is_last else order
    marker, start = layout["marker"].format(number), [f"START {at - 50} RIGHT EVENTS"] * is_first
    onset, variable = f"MSG {at} {layout['onset']}", f"!V TRIAL_VAR image picture{number}"
    lines = {
        "before START": [f"MSG {at - 60} {marker}", *start, onset],
        "after START": [*start, f"MSG {at - 40} {marker}", onset],
        "after the onset": [*start, onset, f"MSG {at + 1} {marker}"],
    }[order]
    lines += [f"MSG {at + 2} {variable}"] * (layout["variables"] == "early")
    lines += [f"EFIX R {at + t} {at + t + 249} 250 {100 * number} {300 + t / 10} 900" for t in (10, 310, 610)]
    lines += [f"MSG {at + 900} TRIAL_RESULT 0"] * layout["has_result"] + [f"END {at + 950} EVENTS"] * is_last
    return lines + [f"MSG {at + 960} {variable}"] * (layout["variables"] == "late")


def load(path):
    return gw.read_fixations(path, position_unit="px", duration_unit="ms", size_px=(1000, 800), pixels_per_degree=10)


@settings(max_examples=40)
@given(LAYOUTS)
def test_each_image_gets_its_own_fixations(tmp_path_factory, layout):
    places = [(k == 0, k == count - 1) for count in layout["recordings"] for k in range(count)]
    lines = [line for number, place in enumerate(places, 1) for line in trial_lines(number, layout, *place)]
    path = tmp_path_factory.mktemp("asc") / "s1.asc"
    path.write_text("\n".join([*lines, ""]).replace(" ", layout["space"]), encoding="utf-8")
    table = load(path).export()
    expected = [(f"picture{n}", 10 * n, onset) for n in range(1, len(places) + 1) for onset in (10, 310, 610)]
    assert table["image"].tolist() == [each[0] for each in expected]
    np.testing.assert_allclose(table[["x", "onset"]], [each[1:] for each in expected])


@pytest.mark.parametrize("end", ["", "\n", "\r\n\r\n"])
def test_a_last_line_cut_inside_a_value_is_dropped(tmp_path, end):
    text = "START 0 LEFT\nMSG 1 !V TRIAL_VAR image a\nEFIX L 2 200 199 512.3 384.6 900\nEFIX L 240 500 261 712.5 6"
    (tmp_path / "s1.asc").write_bytes((text + end).encode())
    data = load(tmp_path / "s1.asc")
    assert (len(data), data.dropped["reason"].tolist()) == (1, ["line cut off"])


def test_a_trialid_sent_as_the_recording_before_ends_starts_with_the_next(tmp_path):
    lines = ["MSG 0 TRIALID 1"]
    for n in 1, 2:
        at = 1000 * n
        lines += [
            f"START {at} LEFT",
            f"MSG {at} !V TRIAL_VAR image p{n}",
            f"EFIX L {at + 5} {at + 204} 200 {n}00 500 9",
        ]
        lines += [f"MSG {at + 290} TRIALID {n + 1}", f"END {at + 300} EVENTS"]
    (tmp_path / "s1.asc").write_text("\n".join([*lines, ""]))
    assert load(tmp_path / "s1.asc").export()[["image", "x", "onset"]].to_numpy().tolist() == [
        ["p1", 10, 5],
        ["p2", 20, 5],
    ]
