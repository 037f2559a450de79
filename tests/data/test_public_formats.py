"""JSON, MATLAB, HDF5 and BIDS files of our own making, all with the same scanpaths."""

import gzip
import json

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import gazewalk as gw
from gazewalk.data import limits

TRIALS = [("lake.jpg", 1, [500, 200, 300]), ("lake.jpg", 2, [100]), ("barn.jpg", 1, [400, 600])]
EXPECTED = sorted([str(who), image, x / 10, x / 20, x + 0.0] for image, who, xs in TRIALS for x in xs)


def load(path, **settings):
    defaults = {"position_unit": "px", "duration_unit": "ms", "size_px": (1000, 800), "pixels_per_degree": 10}
    return gw.read_fixations(path, **(defaults | settings))


def lists(xs, *names):
    return dict(zip(names, (xs, [x / 2 for x in xs], xs), strict=True))


def coco(folder):
    records = [{"name": image, "subject": who, "bbox": [1, 2, 3, 4], **lists(xs, *"XYT")} for image, who, xs in TRIALS]
    (folder / "a.json").write_text(json.dumps(records))
    return folder / "a.json"


def visions(folder):
    for observer in 1, 2:
        records = {image: {"subject": who, **lists(xs, *"XYT")} for image, who, xs in TRIALS if who == observer}
        next(iter(records.values()))["T"] = [*next(iter(records.values()))["T"], 77]  # cut at the target
        (folder / f"subj{observer}.json").write_text(json.dumps(records))
    return folder / "subj*.json"


def osie(folder):
    names = "fix_x", "fix_y", "fix_duration"
    images = [
        {"img": name, "subjects": np.array([lists(xs, *names) for image, _, xs in TRIALS if image == name])}
        for name in ("lake.jpg", "barn.jpg")
    ]
    savemat(folder / "a.mat", {"fixations": np.array(images)}, do_compression=True)
    return folder / "a.mat"


def pysaliency(folder):
    padded = np.array([[*xs, np.nan, np.nan][:3] for *_, xs in TRIALS])
    with h5py.File(folder / "stimuli.hdf5", "w") as file:
        file["filenames"] = ["stimuli/lake.jpg", "stimuli/barn.jpg"]
    with h5py.File(folder / "fixations.hdf5", "w") as file:
        arrays = {"xs": padded, "ys": padded / 2, "fixation_attributes/durations": padded, "length": [3, 1, 2]}
        for name, values in (arrays | {"n": [0, 0, 1], "scanpath_attributes/subject": [1, 2, 1]}).items():
            file[f"scanpaths/{name}"] = values
    return folder / "fixations.hdf5"


FORMATS = pytest.mark.parametrize("write", [coco, visions, osie, pysaliency])


@FORMATS
def test_every_format_gives_the_same_scanpaths(tmp_path, write):
    data = load(write(tmp_path))
    assert sorted(data.export()[["subject", "image", "x", "y", "duration"]].round(6).to_numpy().tolist()) == EXPECTED
    assert data.position_scored.sum() == 3
    assert data.dropped["reason"].tolist() == ["missing x"] * 2 * (write is visions)


@pytest.mark.parametrize("write", [coco, osie, pysaliency])
def test_damaged_files_give_a_result_or_a_clear_error(tmp_path, write):
    rng, path = np.random.default_rng(0), write(tmp_path)
    whole, refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(25):
        content = whole[: rng.integers(len(whole)) if rng.random() < 0.3 else None].copy()
        content[rng.integers(len(content), size=2)] = rng.choice(list(b'09,"[]{}x'), 2)
        path.write_bytes(content.tobytes())
        try:
            assert np.isfinite(load(path).fixations[["x", "y", "duration"]]).all(axis=None)
        except gw.InputError:
            refused += 1
    assert refused


def test_packed_contents_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILE_BYTES", 100_000)
    savemat(tmp_path / "a.mat", {"x": np.zeros(100_000)}, do_compression=True)
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.create_dataset("xs", (100_000,), float)
    for name in "a.mat", "a.hdf5":
        with pytest.raises(gw.InputError, match="more than the limit"):
            load(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.rds", gzip.compress(b"X\n\0\0\0\3"), "file of R's.*write.csv"),
        ("a.bin", gzip.compress(b"RDX3\nX\n"), "file of R's"),
        ("a.dat", b"\x80\x04\x95", "pickle"),
        ("a.mat", b"MATLAB 7.3 MAT-file", "-v7"),
        ("a.json", b'[{"name": "a", "X": [1', "not valid JSON"),
        (
            "a.json",
            json.dumps([{"name": "a", "subject": 1, **lists(list(range(1, 30)), *"XYT")}]).encode(),
            "holds times",
        ),
    ],
    ids=range(6),
)
def test_other_files_are_named_with_their_cure(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(gw.InputError, match=message):
        load(tmp_path / name)


def test_bids_takes_its_columns_from_inherited_json_and_its_images_from_the_events(tmp_path):
    folder, rng = tmp_path / "sub-01/beh", np.random.default_rng(1)
    folder.mkdir(parents=True)
    time = np.arange(0, 1500, 2)
    gaze = np.column_stack([np.array([100, 400, 700, 200, 900])[time // 300], 300 + 0 * time])
    np.savetxt(
        folder / "sub-01_task-view_recording-eye1_physio.tsv.gz",
        np.c_[time + 5000, gaze + rng.normal(0, 0.05, gaze.shape)],
        delimiter="\t",
    )
    described = {"Columns": ["timestamp", "x_coordinate", "y_coordinate"], "timestamp": {"Units": "ms"}}
    (tmp_path / "task-view_physio.json").write_text(json.dumps(described | {"x_coordinate": {"Units": "pixel"}}))
    (tmp_path / "task-other_physio.json").write_text('{"Columns": []}')
    (folder / "sub-01_task-view_recording-eye1_physio.json").write_text('{"StartTime": -0.3}')
    (folder / "sub-01_task-view_events.tsv").write_text(
        "onset\tduration\tstim_file\n0\t0.59\timages/a.png\n0.6\t0.6\tb.png\n"
    )
    pattern = tmp_path / "sub-*/beh/*_physio.tsv.gz"
    table = load(pattern, raw={"min_samples": 2}).export().round()
    assert table[["subject", "image", "x"]].to_numpy().tolist() == [
        ["01", image, x] for image, x in (("a.png", 40), ("a.png", 70), ("b.png", 20), ("b.png", 90))
    ]
    with pytest.raises(gw.InputError, match='Set duration_unit = "ms"'):
        load(pattern, raw={}, duration_unit="s")
    with pytest.raises(gw.InputError, match=r"\[data.raw\]"):
        load(pattern)
