import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from builders import QUICK, command, random_table, write_study
from builders import run_quietly as run
from scipy import special, stats

import gazewalk as gw
from gazewalk.fitting.method import METHOD_VERSION
from gazewalk.output.folder import OutputFolder

TABLE = random_table(np.random.default_rng(0), subjects=4, images=4, fixations=8, task=["count", "guess"])
FILE_MAPS = '[densities.files]\nsource = "files"\nfolder = "maps"\n'


def study_file(folder, table=TABLE, more=""):
    path = write_study(folder, table, FILE_MAPS + QUICK + more)
    (folder / "maps").mkdir(exist_ok=True)
    for image in range(1, 5):
        np.save(folder / f"maps/{image}.npy", np.random.default_rng(image).gamma(2, size=(16, 16)))
    return path


def fits(out):
    return {path.name for path in (out / "posteriors").glob("*.nc")}


def tables(out):
    return [(out / name).read_bytes() for name in ("parameters.csv", "scores.csv")]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = study_file(tmp_path_factory.mktemp("unbroken"))
    return run(path, jobs=1), path.parent / "results"


@pytest.fixture
def fitted_subjects(fits_made):
    """Gives the observer of each of the study's own fits that has run."""
    return lambda: [fit.data.trials["subject"][0] for fit in fits_made if fit.model.name == "quick"]


def test_the_tables_have_their_columns(unbroken):
    parameters, scores = (pd.read_csv(unbroken[1] / name) for name in ("parameters.csv", "scores.csv"))
    assert (
        " ".join(parameters)
        == "model density subject task parameter mean sd q05 q50 q95 estimate ess r_hat converged pareto_k "
        "modes under_a_cell"
    )
    assert (
        " ".join(scores)
        == "model density subject task image trial fixations spatial_gain temporal_gain durations converged"
    )
    assert (len(parameters), len(scores), len(fits(unbroken[1]))) == (8 * 3, 2 * 8, 8)
    assert parameters["converged"].all()


def test_a_fit_sees_its_training_trials_only_and_scores_the_rest(unbroken):
    results, _ = unbroken
    study = results.study
    training, test = (
        study.data.take(each).select(subject=1, task="count") for each in (~study.held_out[0], study.held_out[0])
    )
    posterior = gw.fit(study.model("quick"), training, study.densities(), seed=1)
    pd.testing.assert_frame_equal(posterior.draws, results.posterior(subject=1, task="count").draws)

    draws, durations = posterior.draws[::10], gw.durations(test)["duration"].to_numpy()[:, None]
    timer = special.logsumexp(
        stats.gamma.logpdf(durations, draws["q"], scale=np.exp(-draws["log_rate"])).sum(axis=0), b=1 / 200
    )
    waiting = stats.expon.logpdf(durations, scale=gw.durations(training)["duration"].mean()).sum()
    row = results.scores.query("model == 'quick'").iloc[0]
    assert row["temporal_gain"] == pytest.approx((timer - waiting) / np.log(2) / 6)
    assert row["spatial_gain"] == pytest.approx(
        study.model("quick").score(test, study.densities(), posterior)["spatial_bits"].mean() + 8
    )


def test_only_the_fits_that_a_change_touches_are_made_again(unbroken, tmp_path, fitted_subjects, fits_made):
    shutil.copytree(unbroken[1], tmp_path / "results")
    run(study_file(tmp_path))
    assert fits_made == []
    run(study_file(tmp_path, TABLE.assign(duration=TABLE["duration"] + (TABLE["subject"] == 3))))
    assert fitted_subjects() == ["3", "3"]
    assert len(fits(tmp_path / "results")) == 8
    run(study_file(tmp_path))
    assert fitted_subjects() == ["3", "3"]
    assert tables(tmp_path / "results") == tables(unbroken[1])


def flipped_bit(content, at):
    return content[: at + 7] + bytes([content[at + 7] ^ 1]) + content[at + 8 :]


@pytest.mark.parametrize(
    "damage",
    [
        flipped_bit,
        lambda content, at: content[:at] + bytes(4096) + content[at + 4096 :],
        lambda content, _: content[:3000],
    ],
    ids=["a bit", "a block", "cut short"],
)
def test_a_damaged_fit_is_never_used_and_is_made_again(unbroken, tmp_path, fitted_subjects, damage):
    out = shutil.copytree(unbroken[1], tmp_path / "results")
    path = min((out / "posteriors").iterdir())
    content = path.read_bytes()
    path.write_bytes(damaged := damage(content, content.index(gw.load_posterior(path).chains["q"].tobytes()[:64])))
    with pytest.raises(gw.InputError, match="has changed since"):
        gw.load_results(out).posterior(subject=1, task="count")
    with pytest.raises(gw.InputError, match="has changed since|not a whole"):  # noqa: RUF043
        gw.load_posterior(shutil.copy(path, tmp_path / "alone.nc"))

    (note,) = run(study_file(tmp_path)).notes
    assert path.name in note
    assert fitted_subjects() == ["1"]
    assert tables(out) == tables(unbroken[1])
    assert (out / f".gazewalk/superseded/{path.name}.damaged").read_bytes() == damaged


def test_a_new_version_of_the_method_redoes_every_fit(unbroken, tmp_path, fitted_subjects, monkeypatch):
    shutil.copytree(unbroken[1], tmp_path / "results")
    monkeypatch.setattr("gazewalk.fitting.fit.METHOD_VERSION", METHOD_VERSION + 1)
    run(study_file(tmp_path))
    assert len(fitted_subjects()) == 8
    assert not fits(tmp_path / "results") & fits(unbroken[1])


def wait_for(condition, process):
    for _ in range(12_000):
        if condition():
            return
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_goes_on_to_the_same_results(unbroken, tmp_path, fitted_subjects, name):
    path, out = study_file(tmp_path), tmp_path / "results"
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        command("run", path, "--out", out, "--jobs", 2), stderr=subprocess.PIPE, text=True, **heed
    ) as process:
        wait_for(lambda: fits(out), process)
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert not (out / "scores.csv").exists()
    with pytest.raises(gw.InputError, match="has not finished"):
        gw.load_results(out)
    with pytest.raises(gw.InputError, match="holds the results of `gazewalk run`"):
        gw.recover(gw.load_study(path), out)
    stored = len(fits(out))
    run(path, jobs=3)
    assert len(fitted_subjects()) == 8 - stored
    assert tables(out) == tables(unbroken[1])


def test_a_full_disk_leaves_only_whole_files(unbroken, tmp_path, monkeypatch):
    path, out = study_file(tmp_path), tmp_path / "results"

    def fsync(_):
        if len(fits(out)) == 3 and (out / ".gazewalk/partial").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            run(path)
    assert [gw.load_posterior(each).converged for each in (out / "posteriors").iterdir()] == [True] * 3
    with (out / ".gazewalk/written.jsonl").open("a") as journal:
        journal.write('\n["posteriors/cut sho')
    run(path)
    assert tables(out) == tables(unbroken[1])


def test_two_runs_cannot_write_to_one_folder(tmp_path):
    with OutputFolder(tmp_path / "results"), pytest.raises(gw.InputError, match="Another run"):
        run(study_file(tmp_path))


@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_run_never_overwrites_what_it_did_not_write(unbroken, tmp_path, earlier_run):
    out = tmp_path / "results"
    shutil.copytree(unbroken[1], out) if earlier_run else out.mkdir()
    (out / "scores.csv").write_text("my own notes")
    with pytest.raises(gw.InputError, match=r"scores\.csv, which gazewalk did not write"):
        run(study_file(tmp_path))
    assert (out / "scores.csv").read_text() == "my own notes"


def test_stale_tables_go_and_the_users_files_stay(tmp_path):
    with OutputFolder(tmp_path) as folder:
        folder.write({"tables/old.csv": b"1", "tables/edited.csv": b"2"})
        (tmp_path / "tables/edited.csv").write_text("mine now")
        (tmp_path / "tables/mine.csv").write_text("mine")
        folder.write({"tables/new.csv": b"3"}, replacing=["tables/"])
    assert {path.name for path in (tmp_path / "tables").iterdir()} == {"edited.csv", "mine.csv", "new.csv"}


def test_folds_score_every_trial_once(tmp_path):
    results = run(study_file(tmp_path, TABLE.query("subject == 1"), "folds = 2"))
    assert results.scores.groupby(["model", "task", "image"]).size().tolist() == [1] * 16
    assert set(results.parameters["fold"]) == {"1", "2"}
    assert len(results.simulations["quick", "files"].trials) == 8
