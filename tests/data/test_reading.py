import io

import numpy as np
import pandas as pd
import pytest
from builders import random_table, read

import gazewalk as gw
from gazewalk.data.delimited import to_csv

TABLE = random_table(np.random.default_rng(0), subjects=["007", "7", "Zoë"], images=[10, 2], fixations=4)
CLEAN = TABLE.to_csv(index=False)


def read_text(tmp_path, text, encoding="utf-8", **settings):
    (tmp_path / "f.csv").write_bytes(text.encode(encoding))
    return read(tmp_path / "f.csv", **settings)


def test_identifiers_stay_text_in_natural_order(tmp_path):
    data = read_text(tmp_path, CLEAN)
    assert data.trials.to_numpy().tolist() == [
        [subject, image, "1"] for subject in ("007", "7", "Zoë") for image in ("2", "10")
    ]
    first = TABLE.query("subject == '007' and image == 2")
    np.testing.assert_array_equal(
        data.fixations[["x", "y", "duration"]][:4], first[["x", "y", "duration"]] / [1, 1, 1000]
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE.to_csv(index=False, sep="\t"), "utf-16"),
        (TABLE.to_csv(index=False, sep=";", decimal=","), "cp1252"),
        (TABLE.to_csv(index=False, decimal=","), "utf-8-sig"),
        (TABLE.to_csv(index=False, sep=" "), "utf-8"),
        (TABLE.to_csv(), "utf-8"),
        (TABLE.to_csv(index_label=False), "utf-8"),
        (TABLE.sample(frac=1, random_state=0).to_csv(index=False), "utf-8"),
        (TABLE.drop(columns="index").to_csv(index=False), "utf-8"),
        (TABLE.assign(index=TABLE["index"] - 1).to_csv(index=False), "utf-8"),
        (TABLE.rename(columns=str.upper).to_csv(index=False), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace("\n", "\n\n,,,,,\n"), "utf-8"),
        (CLEAN.replace(",", ", "), "utf-8"),
        (CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1), "utf-8"),
        ("sep=,\nMy study, second wave\n\n" + CLEAN, "utf-8"),
    ],
    ids=range(15),
)
def test_files_as_people_save_them_read_alike(tmp_path, text, encoding):
    pd.testing.assert_frame_equal(read_text(tmp_path, text, encoding).table, read(TABLE).table)


def test_a_pattern_joins_files(tmp_path):
    for subject, rows in TABLE.groupby("subject"):
        rows.to_csv(tmp_path / f"s{subject}.csv", index=False)
    pd.testing.assert_frame_equal(read(tmp_path / "s*.csv").table, read(TABLE).table)


@pytest.mark.parametrize(
    ("settings", "x", "y"),
    [
        ({"origin": "bottom-left"}, TABLE["x"], 24 - TABLE["y"]),
        ({"origin": "center"}, TABLE["x"] - 16, 12 - TABLE["y"]),
        ({"origin": "center", "y_axis": "down"}, TABLE["x"] - 16, TABLE["y"] - 12),
        (
            {"position_unit": "px", "size_px": (800, 600), "offset": (112, 84)},
            25 * TABLE["x"] + 112,
            25 * TABLE["y"] + 84,
        ),
        (
            {
                "position_unit": "px",
                "size_px": (800, 600),
                "size_deg": None,
                "pixels_per_degree": 25,
                "origin": "bottom-left",
                "offset": (5, 7),
            },
            25 * TABLE["x"] + 5,
            607 - 25 * TABLE["y"],
        ),
    ],
)
def test_units_and_origins(settings, x, y):
    pd.testing.assert_frame_equal(read(TABLE.assign(x=x, y=y), **settings).table, read(TABLE).table)


def test_degrees_from_the_screen():
    data = read(
        TABLE,
        size_deg=None,
        size_px=(1000, 500),
        screen_size_px=(2000, 1000),
        screen_size_cm=(240, 120),
        distance_cm=60,
    )
    np.testing.assert_allclose(data.size[0], [90, 2 * np.degrees(np.arctan(0.5))])


def test_what_is_scored():
    rows = """subject,image,index,x,y,duration
        1,a,1,5,5,0
        1,a,2,5,5,200
        1,a,3,32,24,200
        1,a,4,40,5,200
        1,a,5,6,5,200
        1,a,6,,5,200
        1,a,7,7,5,200
        1,a,8,8,5,200
        1,a,10,9,5,200
        1,a,11,10,5,200"""
    data = read(pd.read_csv(io.StringIO(rows)))
    index = data.fixations["index"]
    assert list(index[data.position_scored]) == [3, 5, 8, 11]
    assert list(index[data.duration_scored]) == [3, 5, 8]
    assert list(data.dropped["reason"]) == ["duration of zero", "missing x"]
    assert list(data.first(2).duration_scored) == [False, True]
    assert len(data.first(2).select(image="a").recorded) == 8


@pytest.mark.parametrize("column", ["x", "subject"])
def test_a_dropped_row_leaves_a_gap_without_an_index(column):
    table = TABLE.drop(columns="index").head(4)
    table.loc[1, column] = None
    assert list(read(table).follows) == [False, False, True]


def test_onsets_order_the_rows():
    table = TABLE.assign(onset=300 * TABLE["index"]).drop(columns="index").sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(read(table).table.drop(columns="onset"), read(TABLE).table)


def test_further_columns_are_conditions_where_a_trial_has_one_value():
    data = read(TABLE.assign(group=TABLE["subject"] == "7", pupil=range(len(TABLE)), model="x"))
    assert data.conditions == ["group", "model_"]
    assert "pupil" in data.fixations


def test_conditions_tell_viewings_apart():
    table = pd.concat([TABLE.assign(session=1), TABLE.assign(session=2)])
    assert len(read(table, conditions=["session"]).trials) == 12


def test_an_export_reads_back_and_runs_no_formula(tmp_path):
    data = read(TABLE.replace({"subject": {"7": "=1+1", "Zoë": "-3"}}))
    text = to_csv(data.export())
    assert {line.split(",")[0] for line in text.splitlines()[1:]} == {"007", "'=1+1", "-3"}
    pd.testing.assert_frame_equal(read_text(tmp_path, text).table, data.table)


def changed(row, column, value):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (TABLE.drop(columns="duration").to_csv(index=False), {}, "f.csv: there is no column 'duration' among subject"),
        (TABLE.assign(participant=1).to_csv(index=False), {}, "subject, participant could each be 'subject'"),
        (CLEAN, {"columns": {"subject": "VP"}}, "no column 'VP'"),
        (CLEAN + CLEAN.splitlines()[3], {}, "f.csv, line 26 duplicates index 3 of subject 007, image 10 .*line 4"),
        (TABLE.drop(columns="index").iloc[[0, 1, 1, 2]].to_csv(index=False), {}, "line 4 duplicates"),
        (pd.concat([TABLE] * 2).drop(columns="index").to_csv(index=False), {}, "line 26 returns to subject 007"),
        (changed(4, "x", "left"), {}, "line 6: x is 'left'"),
        (changed(4, "x", "inf"), {}, "line 6: x is infinite"),
        (changed(4, "duration", "1,234"), {}, "line 6: .* decimals or thousands"),
        (changed(4, "duration", -5), {}, "line 6: duration is -5"),
        (changed(4, "index", 1.5), {}, "line 6: index is 1.5"),
        (CLEAN + "1,2,3,4,5,6,7,8\n", {}, "line 26"),
        (TABLE.assign(x=30 * TABLE["x"], y=30 * TABLE["y"]).to_csv(index=False), {}, 'set position_unit = "px"'),
        (CLEAN, {"position_unit": "px", "size_px": (800, 600)}, 'set position_unit = "deg"'),
        (CLEAN, {"position_unit": "px", "size_px": (800, 600), "origin": "center"}, 'set position_unit = "deg"'),
        (CLEAN, {"position_unit": "px"}, "size_px is needed"),
        (CLEAN, {"size_deg": (800, 600)}, "If those are pixels"),
        (TABLE.assign(x=TABLE["x"] - 16, y=TABLE["y"] - 12).to_csv(index=False), {}, 'fit with origin = "center"'),
        (CLEAN, {"duration_unit": "s"}, 'Set duration_unit = "ms"'),
        (TABLE.assign(duration=TABLE["duration"] / 1000).to_csv(index=False), {}, 'Set duration_unit = "s"'),
        (CLEAN, {"duration_unit": None}, "Units are never guessed"),
        ("", {}, "is empty"),
        (CLEAN.splitlines()[0], {}, "no usable fixations"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input_is_named(tmp_path, text, settings, message):
    with pytest.raises(gw.InputError, match=message):
        read_text(tmp_path, text, **settings)


def test_potsdam(potsdam):
    assert len(potsdam.data.recorded) == 28_264 - 47
    assert potsdam.data.trials.nunique()[["subject", "image"]].tolist() == [35, 30]
    assert (~potsdam.data.recorded.follows).sum() == 1050 + 38  # one of the 39 gaps follows a dropped first row


def test_a_pretrial_time_is_in_the_unit_of_durations():
    in_seconds = read(TABLE.assign(duration=TABLE["duration"] / 1000, pretrial=0.125), duration_unit="s")
    assert set(in_seconds.pretrial) == set(read(TABLE.assign(pretrial=125)).pretrial) == {0.125}
    assert set(read(in_seconds.export()).pretrial) == {0.125}
