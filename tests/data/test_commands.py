"""init, check and fetch."""

import functools
import threading
import tomllib
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from builders import random_table, write_study
from PIL import Image
from typer.testing import CliRunner

import gazewalk as gw
from gazewalk.cli import app
from gazewalk.study.checking import count_fits

TABLE = random_table(np.random.default_rng(0), subjects=3, images=["a", "b"])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def filled_in(path, replacements):
    text = path.read_text(encoding="utf-8")
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")
    return gw.load_study(path)


PER_DEGREE = {"# pixels_per_degree": "pixels_per_degree"}


def size(width, height):
    return PER_DEGREE | {"# size_px = [1200, 960]": f"size_px = [{width}, {height}]"}


def units(position, time):
    return {'position_unit = ""': f'position_unit = "{position}"', 'duration_unit = ""': f'duration_unit = "{time}"'}


@pytest.mark.parametrize(
    ("name", "answers", "count"),
    [
        (
            "exports/dataviewer/pc_fix_report_delay.txt",
            size(800, 600)
            | {'{ image = "" }  # TODO': '{ image = "imagetest" } #', '# offset = "centered"': "offset = [112, 84]"},
            9194,
        ),
        (
            "exports/eyelink/*.asc.gz",
            size(1024, 768) | {'columns = { image = "" }': 'columns = { image = "trial" }'},
            23,
        ),
        ("exports/tobii/pro_lab_export.tsv", size(2560, 1440), 45),
        ("exports/smi/SMI_Sample_67_Events.txt", size(1920, 1200), 5272),
        ("potsdam/raw/fixloc_*.dat", units("deg", "ms") | {"# size_deg": "size_deg"}, 28_264 - 47),
        ("osie/fixations.csv", units("px", "ms") | PER_DEGREE, 13785),
    ],
)
def test_init_leaves_only_what_the_file_does_not_tell(shared, tmp_path, name, answers, count):
    run("init", shared / "data" / name)
    with pytest.raises(gw.InputError):
        gw.load_study("study.toml")
    assert len(filled_in(tmp_path / "study.toml", answers).data) == count


def test_init_knows_samples_and_asks_for_an_unclear_onset(tmp_path):
    pd.DataFrame({"subject": 1, "image": 1, "Timestamp": [0, 2, 4], "gaze_x": 3, "gaze_y": 4}).to_csv("gaze.csv")
    (tmp_path / "p.asc").write_text("START 10 LEFT\nMSG 20 cross\nMSG 30 go\nEFIX L 40 238 200 5 6 900\n")
    run("init", "gaze.csv")
    run("init", "p.asc", "--out", "asc.toml")
    assert tomllib.loads((tmp_path / "study.toml").read_text())["data"]["raw"] == {}
    assert 'onset_message = ""  # TODO: choose from "cross", "go", "START"' in (tmp_path / "asc.toml").read_text()
    with pytest.raises(gw.InputError, match="never overwrites"):
        run("init", "gaze.csv")


def test_check_lists_what_was_dropped_and_draws_the_stimuli(tmp_path):
    table = TABLE.assign(duration=TABLE["duration"].mask(TABLE.index == 20, 10))
    (tmp_path / "stimuli").mkdir()
    Image.new("RGB", (80, 60), (255, 0, 255)).save("stimuli/a.png")
    study = write_study(tmp_path, table, 'folder = "stimuli"\n[data.cleaning]\nshortest_ms = 20\n')
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    output = " ".join(run("check", study).split())
    assert f"2 shorter than 20 ms 1 {tmp_path / 'fixations.csv'}, line 22" in output
    assert "has no picture for b." in output
    red, green, blue = np.asarray(Image.open("gazewalk-check.png").convert("RGB")).T
    assert ((red > 250) & (green < 60) & (blue > 250)).mean() > 0.1
    assert before == {path: path.read_bytes() for path in before}


def test_check_shows_one_observer_s_data_before_it_says_that_a_run_would_stop(tmp_path):
    with pytest.raises(gw.InputError, match="two observers"):
        run("check", write_study(tmp_path, TABLE.query("subject == 1")), "--export", "read.csv")
    assert len(pd.read_csv("read.csv")) == 16
    assert (tmp_path / "gazewalk-check.png").exists()


@pytest.fixture
def mirror(shared, monkeypatch):
    """A local server with the two repositories' layouts."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Repositories(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            for published, ours in {"DATA/fixations": "raw", "data/eye/": "", "data/stimuli": "stimuli"}.items():
                path = path.replace(published, ours)
            return super().translate_path(path)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Repositories, directory=shared / "data")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_fetch_potsdam(mirror, potsdam):
    assert "Malem-Shinitski" in run("fetch", "potsdam", "--mirror", f"{mirror}/potsdam")
    study = gw.load_study("potsdam/study.toml")
    assert study.data.fingerprint == potsdam.data.fingerprint
    assert count_fits(study) == 35


def test_fetch_osie(mirror, shared):
    assert "Predicting human gaze" in run("fetch", "osie", "--mirror", f"{mirror}/osie", "--out", "here")
    data = gw.load_study("here/study.toml").data.recorded
    assert data.trials.nunique()[["subject", "image"]].tolist() == [30, 700]
    settings = {"position_unit": "px", "duration_unit": "ms", "size_px": (800, 600), "pixels_per_degree": 24}
    hundred = gw.read_fixations(shared / "data/osie/fixations.csv", **settings)
    assert data.select(image=range(1001, 1101)).fingerprint == hundred.fingerprint


def test_fetch_refuses_other_content_and_missing_files(mirror, tmp_path):
    with pytest.raises(gw.InputError, match="LICENSE was refused: SHA256"):
        run("fetch", "osie", "--mirror", f"{mirror}/potsdam")
    assert not list(tmp_path.rglob("*.toml")) + list(tmp_path.rglob("LICENSE"))
    # The shared folder has the first hundred pictures only.
    with pytest.raises(gw.InputError, match=r"1101\.jpg could not be downloaded"):
        run("fetch", "osie", "--stimuli", "--mirror", f"{mirror}/osie")
    assert len(list(tmp_path.rglob("*.jpg"))) == 100
