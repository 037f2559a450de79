import gzip
import re

import numpy as np
import pandas as pd
import pytest

import gazewalk as gw

PER_DEGREE = 32
FUZZ_ROUNDS = 25


def load(source, size_px=(1024, 768), **settings):
    defaults = {"position_unit": "px", "duration_unit": "ms", "pixels_per_degree": PER_DEGREE}
    return gw.read_fixations(source, size_px=size_px, **(defaults | settings))


def in_pixels(data):
    """Rows of onset, duration, x and y, in ms and pixels."""
    return (data.fixations[["onset", "duration", "x", "y"]] * [1000, 1000, PER_DEGREE, PER_DEGREE]).to_numpy()


def saved(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def reasons(data):
    return data.dropped["reason"].value_counts().to_dict()


# The expected counts and rows of the shared files were read from them with grep, awk and a text viewer.


def test_a_real_data_viewer_report(shared):
    path = shared / "data/exports/dataviewer/pc_fix_report_delay.txt"
    settings = {"size_px": (800, 600), "columns": {"image": "imagetest"}}
    data = load(path, offset=(112, 84), **settings)
    assert (len(data), len(data.trials), data.trials["subject"].nunique()) == (9194, 1440, 12)
    first, last = data.select(subject="pc05jw", trial=123), data.select(subject="pc16jw", trial=608)
    np.testing.assert_allclose(in_pixels(first)[0], [472, 356, 672.8 - 112, 413.1 - 84])
    np.testing.assert_allclose(in_pixels(last)[-1], [3292, 420, 494.7 - 112, 382.4 - 84])
    with pytest.raises(gw.InputError, match="If they are the screen's coordinates"):
        load(path, **settings)
    with pytest.raises(gw.InputError, match="swapped"):
        gw.read_fixations(
            data.export().rename(columns={"x": "y", "y": "x"}),
            position_unit="deg",
            duration_unit="ms",
            size_deg=tuple(data.size[0].tolist()),
        )


@pytest.mark.parametrize(
    ("name", "eye", "count"),
    [("bino500", "left", 10), ("bino500", "right", 9), ("mono1000", "right", 10), ("monoRemote250", "left", 4)],
)
def test_real_asc_files(shared, name, eye, count):
    path = shared / f"data/exports/eyelink/{name}.asc.gz"
    lines = gzip.decompress(path.read_bytes()).decode("latin-1").splitlines()
    written = np.array([line.split()[4:7] for line in lines if line.startswith(f"EFIX {eye[0].upper()}")], float)
    data = load(path, eye=eye, onset_message="START", constants={"image": "a"})
    assert (len(data), len(data.trials), set(data.trials["subject"])) == (count, 4, {name})
    np.testing.assert_allclose(in_pixels(data)[:, 1:], written)


def test_real_asc_messages_and_samples(shared):
    path = shared / "data/exports/eyelink/mono1000.asc.gz"
    settings = {"columns": {"image": "direction"}, "onset_message": "Target_display"}
    # The message is at 7710248 with an offset of -15, and the fixations run from 7710103 and 7710490.
    expected = [[0, 175, 508.3, 388.8], [227, 76, 239.6, 359.4]]
    trial = load(path, **settings).select(trial=1)
    assert trial.trials[["image", "t_x"]].to_numpy().tolist() == [["Left", "212"]]
    np.testing.assert_allclose(in_pixels(trial), expected, atol=1e-6)
    ours = in_pixels(load(path, raw={}, **settings).select(trial=1))
    np.testing.assert_allclose(ours[:, 2:], np.array(expected)[:, 2:], atol=4)
    np.testing.assert_allclose(ours[0, :2], expected[0][:2], atol=6)


def test_a_real_tobii_export(shared):
    data = load(shared / "data/exports/tobii/pro_lab_export.tsv", (2560, 1440))
    assert len(data) == 125 - 81 + 1
    assert data.trials.to_numpy().tolist() == [["pro_lab_export", "four blocks", "1"]]
    # Of the first fixation's 916 ms, the export covers the rows from 38098 to 38331.
    np.testing.assert_allclose(in_pixels(data)[:2], [[0, 250, 1301, 639], [300, 117, 861, 587]])
    np.testing.assert_allclose(in_pixels(data)[-1], [54603 - 38098, 2015, 1442, 891])


@pytest.mark.parametrize(("eye", "count", "other"), [("left", 5271, 5272), ("right", 5272, 5271)])
def test_a_real_begaze_export(shared, eye, count, other):
    path = shared / "data/exports/smi/SMI_Sample_67_Events.txt"
    data = load(path, (1920, 1200), duration_unit="us", eye=eye)
    assert (len(data), reasons(data)) == (count, {"the other eye": other})
    assert data.trials[["subject", "image"]].to_numpy().tolist() == [["MT430PN56168", "MT430PN56168-scrrec.avi"]]
    np.testing.assert_allclose(in_pixels(data)[0], [93.63, 241.786, 951.83, 791.4])
    np.testing.assert_allclose(in_pixels(data)[-1, 1:], [175.205, 304.37, 418.69])


def test_potsdam_as_published_scores_like_the_tidy_table(shared, potsdam):
    settings = potsdam.settings.data.model_dump(exclude={"fixations"}, exclude_unset=True)
    data = gw.read_fixations(shared / "data/potsdam/raw/fixloc_{image}.dat", size_deg=(31.0757, 24.8606), **settings)
    pd.testing.assert_frame_equal(data.table, potsdam.data.recorded.table)
    assert data.fingerprint == potsdam.data.recorded.fingerprint


ASC = """\
** CONVERTED FROM p1.edf
MSG 900 TRIALID 1
MSG 990 GAZE_COORDS 0.00 0.00 1023.00 767.00
START 1000 LEFT RIGHT EVENTS
EFIX L 1000 1098 100 100.0 100.0 900
MSG 1304 4 image_onset
MSG 1305 !V IMGLOAD CENTER ..\\pictures\\old town.jpg 512 384
EFIX L 1120 1498 380 512.0 384.0 900
EFIX R 1122 1498 378 520.0 390.0 900
EFIX L 1520 1718 200 . . 0
EFIX L 1740 1938 200 300.0 200.0 900
MSG 2000 blank_screen
EFIX L 1960 2158 200 400.0 250.0 900
EFIX L 2180 2378 200 450.0 250.0 900
END 2400 EVENTS
MSG 2410 !V TRIAL_VAR task count people
MSG 3000 TRIALID 1
START 3010 LEFT EVENTS
MSG 3020 image_onset
MSG 3020 !V IMGLOAD FILL lake.jpg
END 3100 EVENTS
MSG 3110 !V TRIAL_VAR task guess
MSG 4000 TRIALID 2
MSG 4001 !V TRIAL_VAR task guess
START 4010 RIGHT EVENTS
MSG 4020 image_onset
MSG 4020 !V IMGLOAD FILL lake.jpg
EFIX R 4030 4228 200 600.0 500.0 900
EFIX R 4250 4448 200 610.0 5"""


@pytest.mark.parametrize("text", [ASC, ASC.replace("EFIX ", "EFIX\xa0").replace("MSG ", "MSG\xa0")])
def test_asc_trials_eyes_onsets_and_a_cut_line(tmp_path, text):
    data = load(saved(tmp_path, "p1.asc", text), eye="left")
    assert data.trials[["subject", "task", "eye", "image", "trial"]].to_numpy().tolist() == [
        ["p1", "count people", "L", "old town.jpg", "1"],
        ["p1", "guess", "R", "lake.jpg", "3"],
    ]
    expected = [[0, 200, 512, 384], [440, 200, 300, 200], [660, 200, 400, 250], [10, 200, 600, 500]]
    np.testing.assert_allclose(in_pixels(data), expected)
    assert list(data.position_scored) == [False, False, True, False]
    assert not data.duration_scored.any()
    once = ["the other eye", "missing x", "trial without a fixation", "line cut off"]
    assert reasons(data) == {"no image on show": 2} | dict.fromkeys(once, 1)
    assert data.dropped.set_index("reason").at["missing x", "place"].endswith("p1.asc, line 10")


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (ASC, {"eye": None}, "both eyes"),
        (ASC, {"duration_unit": "s"}, 'Set duration_unit = "ms"'),
        (ASC, {"origin": "bottom-left"}, 'Set origin = "top-left"'),
        (ASC, {"size_px": (800, 600)}, "screen of 1024 × 768 px, which the images do not fill"),
        (ASC, {"screen_size_px": (1280, 1024)}, "screen_size_px contradicts"),
        (ASC, {"onset_message": "go"}, "no trial has the onset_message 'go'.*image_onset"),
        (ASC, {"raw": {}}, "no samples"),
        (ASC.replace("image_onset", "go").replace("IMGLOAD", "X"), {}, "which message marks.*go"),
        (ASC.replace("END 3100", "EVENTS HREF LEFT\nEND 3100"), {}, "line 21: positions are HREF"),
        ("SR_RESEARCH_1000FILE\n", {}, "edf2asc"),
    ],
    ids=range(10),
)
def test_bad_asc_is_named(tmp_path, text, settings, message):
    with pytest.raises(gw.InputError, match=message):
        load(saved(tmp_path, "p1.asc", text), **({"eye": "left"} | settings))


def test_asc_samples_at_2000_hz_with_whole_milliseconds(tmp_path):
    x = np.interp(np.arange(1200), [600, 660], [300, 600])
    lines = "".join(f"{1000 + k // 2}\t{value:.1f}\t384.0\t900.0\t...\n" for k, value in enumerate(x))
    path = saved(tmp_path, "p.asc", f"START 1000 LEFT SAMPLES\n{lines}16")
    data = load(path, raw={"sampling_rate_hz": 2000}, constants={"image": "a"})
    np.testing.assert_allclose(in_pixels(data), [[0, 300, 300, 384], [330, 270, 600, 384]], atol=2)


DATA_VIEWER = """\
RECORDING_SESSION_LABEL\tTRIAL_INDEX\tEYE_USED\tCURRENT_FIX_INDEX\tCURRENT_FIX_START\tCURRENT_FIX_DURATION\t\
CURRENT_FIX_X\tCURRENT_FIX_Y\tCURRENT_FIX_INTEREST_AREA_LABEL\ttrial\tpicture
p1\t1\tRIGHT\t1\t-120\t320\t512,5\t384\t.\t7\ta.png
p1\t1\tRIGHT\t2\t230\t250\t100\t200\tface\t7\ta.png
p1\t1\tRIGHT\t2\t230\t250\t100\t200\tperson\t7\ta.png
p1\t2\tRIGHT\t.\t.\t.\t.\t.\t.\t8\tb.png
"""
TOBII = """\
Recording timestamp\tSensor\tParticipant name\tGroup\tRecording resolution width\tRecording resolution height\t\
Presented Stimulus name\tEye movement type\tGaze event duration\tEye movement type index\tFixation point X\t\
Fixation point Y
""" + "".join(
    f"{ms * 1000}\t{sensor}\tp1\told\t1024\t768\t{image}\t{kind}\t{duration}\t{number}\t{x}\t{y}\n"
    for times, sensor, image, kind, duration, number, x, y in [
        (range(0, 120, 10), "Eye Tracker", "", "Fixation", 320, 1, 512.5, 384),
        (range(120, 320, 10), "Eye Tracker", "a.png", "Fixation", 320, 1, 512.5, 384),
        (range(320, 350, 10), "Eye Tracker", "a.png", "Saccade", 30, 1, "", ""),
        (range(350, 400, 10), "Eye Tracker", "a.png", "Fixation", 250, 2, 100, 200),
        ([395], "Mouse", "", "Fixation", 250, 2, 100, 200),
        (range(400, 600, 10), "Eye Tracker", "a.png", "Fixation", 250, 2, 100, 200),
    ]
    for ms in times
)
BEGAZE = """\
[BeGaze]
Subject:\tp1

Table Header for Fixations:
Event Type\tTrial\tNumber\tStart\tEnd\tDuration\tLocation X\tLocation Y\tDispersion X

UserEvent\t1\t1\t5120000\t# Message: a.png
Fixation L\t1\t1\t5000000\t5320000\t320000\t512.5\t384\t9
UserEvent\t1\t2\t5330000\t# Message: UE-keypress A
Fixation L\t1\t2\t5350000\t5600000\t250000\t100\t200\t9
"""
BEGAZE_STATISTICS = """\
Trial,Stimulus,Participant,Category,Eye L/R,Index,Event Start Trial Time [ms],Event Duration [ms],\
Fixation Position X [px],Fixation Position Y [px]
Trial001,a.png,p1,Fixation,Right,1,0,200,512.5,384
Trial001,a.png,p1,Saccade,Right,1,200,30,-,-
Trial001,a.png,p1,Fixation,Right,2,230,250,100,200
"""
X, Y = [512.5 / 1024, 100 / 1024], [384 / 768, 200 / 768]
PUPIL_CORE = f"""\
world_timestamp,world_index,fixation_id,start_timestamp,duration,dispersion,norm_pos_x,norm_pos_y,on_surf
-49.99,1,17,-50.0,200,1.1,{X[0] - 0.01},{1 - Y[0]},True
-49.96,2,17,-50.0,200,1.1,{X[0] + 0.01},{1 - Y[0]},True
-49.70,9,18,-49.77,250,1.2,{X[1]},{1 - Y[1]},True
"""
PUPIL_NEON = f"""\
section id,recording id,fixation id,start timestamp [ns],end timestamp [ns],duration [ms],\
fixation detected on surface,fixation x [normalized],fixation y [normalized]
s,p1,4,1700000000000000000,1700000000200000000,200,True,{X[0]},{Y[0]}
s,p1,5,1700000000230000000,1700000000480000000,250,True,{X[1]},{Y[1]}
"""
GAZEPOINT = f"""\
MEDIA_ID,MEDIA_NAME,CNT,TIME(2020/01/01 10:00:00.000),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,
0,a.png,1,0.1,0.4,0.4,0,0.22,7,1,
0,a.png,2,0.2,{X[0]},{Y[0]},0,0.32,7,1,
0,a.png,3,0.21,0.3,0.3,0,0.32,7,0,
0,a.png,4,0.48,{X[1]},{Y[1]},0.23,0.25,8,1,
"""
PUPIL_MAPPED = """\
section id,recording id,fixation id,start timestamp [ns],end timestamp [ns],duration [ms],\
fixation detected in reference image,fixation x [px],fixation y [px]
s,p1,4,1700000000000000000,1700000000200000000,200,true,512.5,384
s,p1,5,1700000000230000000,1700000000480000000,250,true,100,200
"""
TOBII_STUDIO = """\
ParticipantName\tMediaName\tRecordingTimestamp\tFixationIndex\tGazeEventType\tGazeEventDuration\t\
FixationPointX (MCSpx)\tFixationPointY (MCSpx)
""" + "".join(
    f"p1\ta.png\t{ms}\t{number}\t{kind}\t{duration}\t{x}\t{y}\n"
    for times, number, kind, duration, x, y in [
        (range(120, 320, 10), 1, "Fixation", 320, 512.5, 384),
        (range(320, 350, 10), "", "Saccade", 30, "", ""),
        (range(350, 600, 10), 2, "Fixation", 250, 100, 200),
    ]
    for ms in times
)
TOBII_STUDIO_2 = """\
Recording: Rec 1

FixationIndex\tTimestamp\tFixationDuration\tMappedFixationPointX\tMappedFixationPointY\tStimuliName
1\t0\t200\t512.5\t384\ta.png
2\t230\t250\t100\t200\ta.png
"""
EXPORTS = {
    "mapped.csv": (PUPIL_MAPPED, {"constants": {"image": "a.png"}}),
    "studio.tsv": (TOBII_STUDIO, {}),
    "p1.tsv": (TOBII_STUDIO_2, {}),
    "intakes.txt": (BEGAZE_STATISTICS.replace("Fixation", "Visual Intake"), {}),
    "report.xls": (DATA_VIEWER, {}),
    "tobii.tsv": (TOBII, {}),
    "events.txt": (BEGAZE, {"duration_unit": "us"}),
    "statistics.txt": (BEGAZE_STATISTICS, {}),
    "fixations_on_surface_a.png.csv": (
        PUPIL_CORE,
        {"position_unit": "image-fraction", "origin": "bottom-left", "constants": {"subject": "p1"}},
    ),
    "fixations.csv": (PUPIL_NEON, {"position_unit": "image-fraction", "constants": {"image": "a.png"}}),
    "p1_all_gaze.csv": (
        GAZEPOINT,
        {"position_unit": "screen-fraction", "duration_unit": "s", "screen_size_px": (1024, 768)},
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_tracker_s_export_of_one_trial_reads_alike(tmp_path, name):
    """The first fixation began 120 ms before the image, where the format can say so."""
    text, settings = EXPORTS[name]
    data = load(saved(tmp_path, name, text), **settings)
    assert data.trials[["subject", "image"]].to_numpy().tolist() == [["p1", "a.png"]]
    np.testing.assert_allclose(in_pixels(data), [[0, 200, 512.5, 384], [230, 250, 100, 200]], atol=1e-3)
    assert list(data.fixations["index"]) == [1, 2]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_cut_off_in_its_last_line_gives_no_wrong_number(tmp_path, name):
    text, settings = EXPORTS[name]
    last = text.splitlines()[-1]
    data = load(saved(tmp_path, name, text + last[: len(last) // 2]), **settings)
    np.testing.assert_allclose(in_pixels(data), [[0, 200, 512.5, 384], [230, 250, 100, 200]], atol=1e-3)
    assert reasons(data)["line cut off"] == 1


def test_pupil_s_y_points_up_and_its_folders_name_the_observers(tmp_path):
    for subject in ("p1", "p2"):
        saved(tmp_path, f"{subject}/fixations_on_surface_a.csv", PUPIL_CORE)
    with pytest.raises(gw.InputError, match='Set origin = "bottom-left"'):
        load(tmp_path / "*/*.csv", position_unit="image-fraction")
    settings = {"position_unit": "image-fraction", "origin": "bottom-left"}
    with pytest.raises(gw.InputError, match="name no observer"):
        load(tmp_path / "*/*.csv", **settings)
    assert list(load(tmp_path / "{subject}/*.csv", **settings).trials["subject"]) == ["p1", "p2"]


def test_surfaces_in_one_folder_are_one_observers_and_pieces_of_a_fixation_are_joined(tmp_path):
    pieces = "".join(
        f"0,0,{k},{0.22 * k},{duration},0.4,{x},0.5,True\n"
        for k, (duration, x) in enumerate([(216, 0.2), (216, 0.201), (100, 0.2), (216, 0.2), (216, 0.7)])
    )
    for surface in "ab":
        saved(tmp_path, f"fixations_on_surface_{surface}.csv", PUPIL_CORE.splitlines(keepends=True)[0] + pieces)
    data = load(tmp_path / "*.csv", position_unit="image-fraction", origin="bottom-left")
    assert data.trials[["subject", "image"]].to_numpy().tolist() == [["1", "a"], ["1", "b"]]
    np.testing.assert_allclose(in_pixels(data)[:3, :2], [[0, 540], [660, 216], [880, 216]])
    assert (data.position_scored.sum(), len(data.dropped)) == (4, 4)


def test_data_viewer_rows_that_are_equal_by_chance_are_kept_and_repeats_are_counted(tmp_path):
    rows = "".join(
        f"p1\t1\t200\t500\t400\t{image}\n" + f"p1\t2\t{duration}\t300\t340\t{image}\n" * 2
        for image, duration in (("a", 210), ("b", 220), ("a", 230))
    )
    header = "Subject\tCURRENT_FIX_INDEX\tCURRENT_FIX_DURATION\tCURRENT_FIX_X\tCURRENT_FIX_Y\timage\n"
    data = load(saved(tmp_path, "report.txt", header + rows))
    assert (data.counts.tolist(), len(data.dropped)) == ([2, 2, 2], 3)


SAMPLES = {
    "padded": ("subject,image,time,x,y\n", "p,a,{ms},{x},{y}\n", "p,a,0,0,0\n" * 2, {}),
    "repeated times": ("subject,image,time,x,y\n", "p,a,{ms},{x},{y}\n" * 2, "", {}),
    "with a slow trial": (
        "subject,image,time,x,y\n",
        "p,a,{ms},{x},{y}\n",
        "".join(f"p,b,{70 * k},9,5\n" for k in range(9)),
        {},
    ),
    "smi": (
        "## [iView]\nTime\tType\tTrial\tL POR X [px]\tL POR Y [px]\tStimulus\n999\tMSG\t1\t# Message: a\n",
        "{ms}000\tSMP\t1\t{x}\t{y}\ta\n",
        "",
        {"duration_unit": "us"},
    ),
    "neon": (
        "recording id,timestamp [ns],gaze position in reference image x [px],gaze position in reference image y [px]\n",
        "p,170000000{ms}000000,{x},{y}\n",
        "",
        {"duration_unit": "ns", "constants": {"image": "a"}},
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_trackers_samples_read_alike(tmp_path, name):
    header, row, end, settings = SAMPLES[name]
    x = np.interp(np.arange(150), [70, 78], [300, 600]) + np.random.default_rng(0).normal(0, 0.1, 150)
    rows = "".join(row.format(ms=5000 + 4 * k, x=value, y=384) for k, value in enumerate(x))
    data = load(saved(tmp_path, "p.txt", header + rows + end), raw={}, **settings)
    np.testing.assert_allclose(in_pixels(data), [[0, 280, 300, 384], [316, 284, 600, 384]], atol=9)


def damaged(text, rng):
    """With a few words or lines replaced, removed or repeated, and at times cut short."""
    junk = [
        "",
        ".",
        "-",
        "0",
        "-1",
        "1e308",
        "-1e308",
        "9" * 30,
        "nan",
        "inf",
        '"',
        "\n",
        "\t",
        ",",
        "\0",
        "é",
        "x",
        "1,5",
    ]
    for _ in range(rng.integers(1, 4)):
        pieces = re.split(r"([\t, \n])", text) if rng.random() < 0.7 else text.splitlines(keepends=True) or [""]
        pieces[rng.integers(len(pieces))] = rng.choice(junk) if rng.random() < 0.6 else rng.choice(pieces)
        text = "".join(pieces)
    return text.encode()[: rng.integers(len(text) + 1) if rng.random() < 0.2 else None]


@pytest.mark.parametrize("name", ["p.asc", *EXPORTS, "plain.csv", "samples.csv"])
def test_damaged_files_give_a_result_or_a_clear_error(tmp_path, name):
    samples = "subject,image,time,x,y\n" + "".join(
        f"1,a,{10 * k},{300 + 200 * (k > 20)},{200 + k % 3}\n" for k in range(40)
    )
    plain = "subject,image,onset,x,y,duration\n" + "".join(f"1,{k // 3},{300 * k},{90 * k},300,200\n" for k in range(9))
    others = {"p.asc": (ASC, {"eye": "left"}), "plain.csv": (plain, {}), "samples.csv": (samples, {"raw": {}})}
    text, settings = (EXPORTS | others)[name]
    rng = np.random.default_rng(list(name.encode()))
    read = 0
    for _ in range(FUZZ_ROUNDS):
        content = damaged(text, rng)
        (tmp_path / name).write_bytes(content)
        try:
            data = load(tmp_path / name, **settings)
        except gw.InputError as error:
            assert name in str(error) or "screen_size_px" in str(error)  # noqa: PT017
        else:
            read += 1
            assert np.isfinite(data.fixations[["x", "y", "duration"]]).all(axis=None)
            assert (data.fixations["duration"] > 0).all()
        assert (tmp_path / name).read_bytes() == content
    assert 0 < read < FUZZ_ROUNDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (re.sub(r"png\t(\d+)", r"png\t1.\1", TOBII_STUDIO), "thousands separators"),
        (TOBII.replace("Group", "Gyro X"), "Tobii's glasses"),
        (TOBII.replace("Gaze event duration", "Other"), "no column 'Gaze event duration'"),
        ("id,start_timestamp,duration,start_frame_index,norm_pos_x,norm_pos_y\n1,2,3,4,0.5,0.5\n", "scene camera"),
    ],
    ids=range(4),
)
def test_exports_that_cannot_serve_say_what_to_export(tmp_path, text, message):
    with pytest.raises(gw.InputError, match=message):
        load(saved(tmp_path, "export.txt", text))
