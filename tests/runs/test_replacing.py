"""No command replaces results that are not its own, or leaves old ones looking new."""

import errno
import os
import shutil

import numpy as np
import pytest
from builders import QUICK, files_in, invoke, random_table, run_quietly, write_study

import gazewalk as gw
from gazewalk.fitting.fit import Fit
from gazewalk.runs.simulations import sources

TABLE = random_table(np.random.default_rng(0), subjects=3, images=4)
TIMELESS = QUICK.replace('"constant"', '"none"') + 'sampler = "laplace"\n'


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    """A study's folder after `run` and `markov`."""
    folder = tmp_path_factory.mktemp("asked")
    run_quietly(path := write_study(folder, TABLE, TIMELESS))
    gw.markov_order(gw.load_study(path), folder / "results", orders=[1])
    return folder


@pytest.fixture
def folder(asked, tmp_path):
    return shutil.copytree(asked, tmp_path / "copy")


@pytest.mark.parametrize("command", ["recover", "stats", "demo"])
def test_other_commands_refuse_a_runs_folder(folder, command):
    before = files_in(folder)
    with pytest.raises(gw.InputError, match="holds the results of `gazewalk run`"):
        invoke(command, *[folder / "study.toml"] * (command != "demo"), "--out", folder / "results")
    assert files_in(folder) == before


def test_a_recovery_reopens_and_a_run_refuses_its_folder(folder):
    invoke("recover", folder / "study.toml", "--out", folder / "recovery")
    page = (folder / "recovery/report.html").read_bytes()
    with pytest.raises(gw.InputError, match="holds the results of `gazewalk recover`"):
        run_quietly(folder / "study.toml", folder / "recovery")
    (folder / "recovery/report.html").unlink()
    gw.write_report(folder / "recovery")
    assert (folder / "recovery/report.html").read_bytes() == page


def test_a_question_on_other_data_leaves_the_run_as_it_was(folder):
    before = files_in(folder / "results")
    gw.markov_order(gw.load_study(write_study(folder, TABLE.assign(x=TABLE["x"] / 2), TIMELESS)), folder / "results")
    changed = {name for name, content in files_in(folder / "results").items() if before.get(name) != content}
    assert {name.split("/")[0] for name in changed} == {"markov", ".gazewalk"}


def test_another_study_in_the_folder_is_mentioned(folder):
    other = shutil.copy(folder / "study.toml", folder / "other.toml")
    assert "replace those of asked0/study.toml" in run_quietly(other).notes[0]


@pytest.mark.parametrize(
    ("table", "settings", "is_outdated"),
    [
        (TABLE, TIMELESS.replace('["density", "quick"]', '["quick", "uniform"]'), False),
        (TABLE.assign(duration=TABLE["duration"] + (TABLE.index == 5)), TIMELESS, True),
        (TABLE, TIMELESS.replace("sigma_f = 4", "sigma_f = 5"), True),
        (TABLE, f'[densities.pooled]\nsource = "fixations"\nbandwidth = 3\n{TIMELESS}', True),
        (TABLE, TIMELESS.replace("quick", "renamed"), True),
    ],
    ids=["another model", "data", "model", "maps", "no such model"],
)
def test_a_report_in_a_subfolder_stays_only_while_it_holds(folder, table, settings, is_outdated):
    (folder / "results/markov/notes.txt").write_text("mine")
    report = files_in(folder / "results/markov")
    notes = run_quietly(write_study(folder, table, settings)).notes
    assert ["out of date" in note for note in notes] == [True] * is_outdated
    assert (folder / "results/markov").exists() != is_outdated
    assert files_in(folder / "results" / ("outdated/markov" if is_outdated else "markov")) == report


def test_a_run_that_is_stopped_leaves_the_earlier_results_whole(folder, monkeypatch):
    earlier = gw.load_results(folder / "results").posterior(subject=1).draws
    monkeypatch.setattr("gazewalk.runs.saving.manifest_bytes", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_quietly(write_study(folder, TABLE.assign(x=TABLE["x"] / 2), TIMELESS))
    results = gw.load_results(folder / "results")
    assert results.posterior(subject=1).draws.equals(earlier)
    assert results.study.data.column("x") == pytest.approx(TABLE["x"].to_numpy())


@pytest.mark.parametrize(
    "arguments", [("check", "study.toml", "--export", "out.csv"), ("init", "fixations.csv", "--out", "out.csv")]
)
def test_a_file_that_cannot_be_written_whole_is_not_there(folder, monkeypatch, arguments):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.chdir(folder)
    before = files_in(folder)
    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"No space.*out\.csv"):
            invoke(*arguments)
    assert files_in(folder) == before
    invoke(*arguments)
    assert (folder / "out.csv").exists()


@pytest.mark.parametrize(("failing", "compared"), [({"2"}, {"1", "3"}), ({"1", "2", "3"}, {"1", "2", "3"})])
def test_models_are_compared_on_the_same_observers_though_fits_fail(tmp_path, monkeypatch, failing, compared):
    real = Fit.run

    def run(fit, *rest):
        return 1 / 0 if fit.model.name == "quick" and fit.data.trials["subject"][0] in failing else real(fit, *rest)

    monkeypatch.setattr(Fit, "run", run)
    settings = TIMELESS.replace('["density", "quick"]', '["density", "gaussian_aperture", "quick"]')
    gw.run_study(gw.load_study(write_study(tmp_path, TABLE, settings)), tmp_path / "results")
    results = gw.load_results(tmp_path / "results")
    models = 2 if failing == compared else 3
    assert results.scores.groupby("model")["subject"].agg(set).tolist() == [compared] * models
    shown = sources(results.study, results.simulations).values()
    assert [set(paths.trials["subject"]) for paths in shown] == [compared] * (models + 1)
    assert results.posterior(model="gaussian_aperture", subject=2).converged
    with pytest.raises(gw.InputError, match="subject 2 failed.*ZeroDivisionError"):  # noqa: RUF043
        results.posterior(model="quick", subject=2)
