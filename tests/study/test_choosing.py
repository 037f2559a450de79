"""The commands' --posterior."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import QUICK, invoke, printed_table, random_table, run_quietly, write_study
from PIL import Image

import gazewalk as gw

# Observer 1 is three times as slow as the others, so that whose fit a trial took shows in its durations.
TABLE = random_table(np.random.default_rng(0), subjects=3, images=4, fixations=12, task=["a", "b"])
TABLE["duration"] *= np.where(TABLE["subject"] == 1, 3, 1)
SETTINGS = (
    '[densities.narrow]\nsource = "fixations"\nbandwidth = 2\n[densities.chosen]\nsource = "fixations"\n'
    + QUICK.replace("timing", 'inhibition = "divisive"\ntiming')
    + 'by = ["subject"]\nfolds = 2\n'
)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    run_quietly(write_study(folder, TABLE, SETTINGS))
    Image.fromarray(np.random.default_rng(1).integers(256, size=(60, 80), dtype=np.uint8)).save(folder / "scene.png")
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(fitted, tmp_path, monkeypatch, base_install):
    monkeypatch.chdir(shutil.copytree(fitted, tmp_path / "copy"))


def slow_fit():
    return min(Path().glob("results/posteriors/quick-chosen-1-*"))


def is_slow(table):
    """For each observer. The two kinds average 275 and 825 ms."""
    return (table.query("index > 1").groupby("subject")["duration"].mean() > 480).to_dict()


@pytest.mark.parametrize("density", ["narrow", "chosen"])
def test_each_trial_is_scored_by_the_fit_that_held_it_out(density):
    keys = ["subject", "task", "image"]
    table = printed_table(
        "score", "study.toml", "--posterior", "results", *["--density", density] * (density != "narrow")
    )
    scores = gw.load_results("results").scores.query("model == 'quick' and density == @density").set_index(keys)
    means = table.groupby(keys)["spatial_bits"].mean() + 8
    np.testing.assert_allclose(means, scores["spatial_gain"].reindex(means.index), atol=1e-6)
    assert table[[*keys, "index"]].equals(printed_table("score", "study.toml", "--model", "density")[[*keys, "index"]])


def test_simulations_take_each_observers_own_fit_or_one_file_for_all():
    own = printed_table("simulate", "study.toml", "--posterior", "results", "--repeats", 2)
    assert is_slow(own) == {"1": True, "2": False, "3": False}
    plain = printed_table("simulate", "study.toml", "--model", "density", "--repeats", 2)
    assert own.drop(columns=["x", "y", "duration"]).equals(plain.drop(columns=["x", "y", "duration"]))
    assert is_slow(printed_table("simulate", "study.toml", "--posterior", slow_fit())) == dict.fromkeys("123", True)


def test_a_file_brings_its_variant_and_its_density():
    study, posterior = gw.load_study("study.toml"), gw.load_posterior(slow_fit())
    maps = study.densities("chosen", int(posterior.settings["labels"]["fold"]) - 1)
    expected = study.model("quick").score(study.data, maps, posterior)
    for named in (), ("--model", "quick"):
        table = printed_table("score", "study.toml", "--posterior", slow_fit(), *named)
        pd.testing.assert_frame_equal(table, expected, check_dtype=False)


def test_predict_takes_a_variants_fit_without_its_study():
    def predicted(*arguments):
        assert "with quick" in invoke("predict", "scene.png", "--observers", 6, "--fixations", 80, *arguments).stdout
        return sorted(is_slow(pd.read_csv("prediction/scene_scanpaths.csv")).values())

    assert (
        predicted("--posterior", slow_fit()) == predicted("--posterior", slow_fit(), "--model", "quick") == [True] * 6
    )
    assert predicted("--posterior", "results") == [False] * 4 + [True] * 2
    assert predicted("--posterior", "results", "--where", "subject=2") == [False] * 6


ONE_TRIAL = ("--where", "subject=1", "--where", "image=1", "--where", "task=a")


@pytest.mark.parametrize(
    "command",
    [
        ("score", "study.toml"),
        ("simulate", "study.toml"),
        ("draw", "study.toml", *ONE_TRIAL),
        ("animate", "study.toml", *ONE_TRIAL, "--fixations", 1, "--step-ms", 500),
        ("predict", "scene.png"),
    ],
    ids=lambda command: command[0],
)
def test_every_command_says_which_parameters_it_used(command):
    assert "default parameters of scenewalk2023" in invoke(*command, "--model", "scenewalk2023").stderr
    said = invoke(*command, "--posterior", "results").stderr
    assert "fit(s) of quick with the density “narrow”, from results" in said
    assert "default" not in said
    with pytest.raises(gw.InputError, match=r"another variant.*leave out --model"):
        invoke(*command, "--posterior", slow_fit(), "--model", "scenewalk2023")


def test_only_parameters_that_are_left_at_their_defaults_are_mentioned():
    assert "default" not in invoke("score", "study.toml", "--model", "density").stderr
    assert "default" not in invoke("score", "study.toml", "--model", "gaussian_aperture", "--set", "sigma_a=3").stderr
    assert "for log_rate, q," in invoke("score", "study.toml", "--model", "quick", "--set", "sigma_a=3").stderr


@pytest.mark.parametrize(
    ("table", "settings", "arguments", "message"),
    [
        (TABLE, SETTINGS, (), "Name the model with --model"),
        (TABLE, SETTINGS, ("--posterior", "result"), "neither a stored fit nor a results folder"),
        (TABLE, SETTINGS, ("--posterior", "results", "--set", "q=3"), "Remove one"),
        (TABLE, SETTINGS, ("--posterior", "results", "--model", "startmap"), "No fit has model 'startmap'"),
        (TABLE.replace({"subject": {3: 4}}), SETTINGS, ("--posterior", "results"), "has no fit for subject 4"),
        (
            TABLE,
            SETTINGS.replace("f = 4", "f = 5"),
            ("--posterior", "results", "--model", "quick"),
            "sigma_f: 4 in the",
        ),
    ],
)
def test_what_cannot_be_matched_is_refused(tmp_path, table, settings, arguments, message):
    with pytest.raises(gw.InputError, match=message):
        invoke("score", write_study(tmp_path / "other", table, settings), *arguments)
