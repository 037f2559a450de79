"""What gazewalk 0.1.0 wrote opens whole."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import files_in, invoke, printed_table

import gazewalk as gw

SUBJECTS = ["007", "=a b", "=a_b"]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "old")


def test_the_tables_are_whole_and_what_is_lacking_is_named(old):
    before, results = files_in(old), gw.load_results(old / "results")
    for name in ("parameters", "scores"):
        written = pd.read_csv(old / f"results/{name}.csv")
        table, numbers = getattr(results, name), written.columns[written.columns.get_loc("converged") - 4 :]
        assert list(table) == list(written)
        pd.testing.assert_frame_equal(table[numbers], written[numbers], rtol=1e-12)
    assert list(results.scores["subject"].unique()) == SUBJECTS
    assert "lack the study's data, settings and maps and the simulations" in repr(results)
    with pytest.raises(gw.InputError, match=r"from gazewalk 0\.1\.0"):
        _ = results.simulations
    with pytest.raises(gw.InputError, match="cannot be written again"):
        gw.write_report(old / "results")
    with pytest.raises(gw.InputError, match="holds the results of `gazewalk run`"):
        gw.recover(gw.load_study(old / "study/study.toml"), old / "results")
    assert {name: content for name, content in files_in(old).items() if "lock" not in name} == before


def test_every_fit_is_found_and_its_model_scores_as_it_did(old):
    results, study = gw.load_results(old / "results"), gw.load_study(old / "study/study.toml")
    assert len(results.posteriors) == len(list((old / "results/posteriors").iterdir())) == 7
    assert set(results.posterior(model="divisive", subject="(all)").draws) >= {"gamma"}
    held_out = study.data.take(study.held_out[0])
    for row in results.scores.query("model != 'density'").itertuples():
        posterior, trials = (
            results.posterior(model=row.model, subject=row.subject),
            held_out.select(subject=row.subject),
        )
        bits = posterior.model.score(trials, study.densities(), posterior)
        assert bits["spatial_bits"].mean() + 8 == pytest.approx(row.spatial_gain, abs=1e-4)
        waiting = gw.durations(study.training().select(subject=row.subject))["duration"].mean()
        baseline = (-np.log(waiting) - gw.durations(trials)["duration"].mean() / waiting) / np.log(2)
        assert bits["temporal_bits"].mean() - baseline == pytest.approx(row.temporal_gain, abs=1e-4)
        study.model(row.model).score(trials, study.densities(), posterior)
        with pytest.raises(gw.InputError, match="another variant"):
            gw.model("scenewalk2023", timing="centered").score(trials, study.densities(), posterior)


def test_commands_take_its_fits(old):
    table = printed_table("score", old / "study/study.toml", "--posterior", old / "results", "--model", "divisive")
    scores = gw.load_results(old / "results").scores.query("model == 'divisive'")
    means = table.replace("^'", "", regex=True).groupby(["subject", "image"])["spatial_bits"].mean() + 8
    np.testing.assert_allclose(
        means[list(zip(scores["subject"], scores["image"], strict=True))], scores["spatial_gain"], atol=1e-4
    )


def test_a_table_may_have_other_line_ends_but_no_other_values(old):
    path, scores = old / "results/scores.csv", gw.load_results(old / "results").scores
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert gw.load_results(old / "results").scores.equals(scores)
    path.write_bytes(path.read_bytes().replace(b"007", b"7"))
    with pytest.raises(gw.InputError, match=r"scores\.csv is missing, or has changed"):
        gw.load_results(old / "results")


def test_a_changed_fit_is_refused(old):
    path = min((old / "results/posteriors").glob("mine-*"))
    content = bytearray(path.read_bytes())
    content[content.index(gw.load_posterior(path).chains["left"].tobytes()[:64]) + 7] ^= 1
    path.write_bytes(content)
    with pytest.raises(gw.InputError, match="has changed since"):
        gw.load_posterior(path)


def test_a_run_in_its_folder_keeps_the_old_fits_and_finds_the_same_values(old):
    earlier = gw.load_results(old / "results")
    kept = set(files_in(old / "results/posteriors").values())
    invoke("run", old / "study/study.toml", "--out", old / "results")
    later = gw.load_results(old / "results")
    assert not later.lacks
    assert kept <= set(files_in(old / "results/.gazewalk/superseded").values())
    # Another processor rounds differently, which leaves the Monte Carlo error of two fits.
    assert (abs(later.parameters["mean"] - earlier.parameters["mean"]) < 0.3 * earlier.parameters["sd"]).all()
