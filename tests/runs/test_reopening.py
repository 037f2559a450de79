"""Results, once their study is gone."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from builders import QUICK, files_in, invoke, random_table, run_quietly, write_study
from PIL import Image

import gazewalk as gw
from gazewalk.output.archive import archived, unarchived
from gazewalk.runs.manifest import manifest_bytes

SUBJECTS = ["007", "7", "NA"]
EVERYTHING = """folder = "scenes"
[densities.others]
source = "fixations"
by = ["task"]
[densities.files]
source = "files"
folder = "maps"
[statistics]
show = ["clustering"]
[search]
target = "task"
performance = false
spectra = true
gamma = 2.2
patch_px = 9
"""
SHARED = QUICK.replace(" gamma = 1,", "").replace("timing", 'shared = ["gamma"]\ntiming')


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A run's results in memory, and their folder in another place, with every file of the study deleted."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    table = random_table(rng, SUBJECTS, fixations=10, task=["=a", "b"])
    table.loc[5, "duration"] = 0
    for name in ("scenes", "maps"):
        (folder / name).mkdir()
    for image in range(1, 5):
        Image.fromarray(rng.integers(256, size=(120, 160), dtype=np.uint8)).save(folder / f"scenes/{image}.png")
        np.save(folder / f"maps/{image}.npy", rng.gamma(2, size=(16, 16)))
    study = gw.load_study(write_study(folder, table, f"{EVERYTHING}{SHARED}max_fixations = 8"))
    results, elsewhere = gw.run_study(study, folder / "results"), tmp_path_factory.mktemp("moved") / "last week"
    shutil.move(folder / "results", elsewhere)
    shutil.rmtree(folder)
    return results, elsewhere


def test_reopened_results_are_those_that_the_run_returned(moved):
    live, folder = moved
    before, results = files_in(folder), gw.load_results(folder)
    assert results.tables.keys() == live.tables.keys()
    for name, table in live.tables.items():
        pd.testing.assert_frame_equal(results.tables[name], table, check_exact=True)
    assert list(results.posteriors) == list(live.posteriors)
    for name, posterior in live.posteriors.items():
        pd.testing.assert_frame_equal(results.posteriors[name].draws, posterior.draws, check_exact=True)
    assert list(results.simulations) == list(live.simulations)
    for key, paths in live.simulations.items():
        pd.testing.assert_frame_equal(results.simulations[key].table, paths.table, check_exact=True)
    assert results.study.settings == live.study.settings
    pd.testing.assert_frame_equal(results.study.data.recorded.table, live.study.data.recorded.table)
    assert (repr(results), results.lacks) == (repr(live), [])
    assert "subject: 007, 7, NA" in repr(results)
    assert "14 fits" in repr(results)
    assert files_in(folder) == before


def test_a_fit_is_found_by_its_labels_and_scores_its_trials_as_in_the_run(moved):
    results = gw.load_results(moved[1])
    study = results.study
    for subject, density in (7, "others"), ("007", "files"):
        posterior = results.posterior(subject=subject, task="=a", density=density)
        trials = study.data.take(study.held_out[0]).select(subject=subject, task="=a")
        gain = posterior.model.score(trials, study.densities(density), posterior)["spatial_bits"].mean() + 8
        row = results.scores.query(
            f"model == 'quick' and subject == '{subject}' and task == '=a' and density == @density"
        )
        assert gain == pytest.approx(row["spatial_gain"].item())
    assert "gamma" in results.posterior(subject="(all)", density="files").draws


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"subject": 7}, r"4 fits have these labels. Also give density \(others, files\); task \(=a, b\)"),
        ({"subjects": 7}, "no label 'subjects'. Did you mean 'subject'"),
        ({"subject": 8}, "No fit has subject '8'"),
        ({"model": "density"}, "No fit has model 'density'"),
    ],
)
def test_labels_that_name_no_single_fit_are_refused(moved, labels, message):
    with pytest.raises(gw.InputError, match=message):
        gw.load_results(moved[1]).posterior(**labels)


def test_opening_reads_no_posterior_and_loads_no_library_that_only_those_need(moved, tmp_path):
    folder = shutil.copytree(moved[1], tmp_path / "copy", ignore=shutil.ignore_patterns("*.nc"))
    code = (
        "import sys, gazewalk as gw; results = gw.load_results(sys.argv[1]); print(results, results.scores);"
        "assert not {'numba', 'xarray', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True, stdout=subprocess.DEVNULL)


def test_the_report_is_written_again_to_the_byte_with_no_fit_or_simulation(moved, tmp_path, fits_made, monkeypatch):
    def is_report(name):
        return name.startswith(("report.html", "figures/", "tables/"))

    # A copy made with `cp results/*` has no hidden files.
    folder = shutil.copytree(moved[1], tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "figures"))
    monkeypatch.setattr("gazewalk.models.batches.run", lambda *_, **__: pytest.fail("the kernel ran"))
    assert "Held out, quick" in invoke("report", folder).stdout
    first, again = ({name: each for name, each in files_in(at).items() if is_report(name)} for at in (moved[1], folder))
    assert {"figures/saliency_and_duration.pdf", "figures/patch_spectra_radial.pdf"} <= again.keys()
    assert [name for name in first.keys() | again.keys() if first.get(name) != again.get(name)] == []
    assert fits_made == []


def test_a_report_goes_elsewhere_but_never_over_other_results(moved, tmp_path):
    path = write_study(tmp_path, random_table(np.random.default_rng(1)), '[fit]\nmodels = ["density"]\ngrid = 16')
    run_quietly(path)
    before = files_in(tmp_path / "results")
    with pytest.raises(gw.InputError, match="holds the results of `gazewalk run`"):
        gw.write_report(moved[1], tmp_path / "results")
    gw.write_report(tmp_path / "results", tmp_path / "page")
    assert "Held-out gains" in (tmp_path / "page/report.html").read_text("utf-8")
    assert files_in(tmp_path / "results") == before
    with pytest.raises(gw.InputError, match="no fits"):
        gw.load_results(tmp_path / "results").posterior()


def test_damage_and_later_formats_are_named(moved, tmp_path, monkeypatch):
    with pytest.raises(gw.InputError, match="not a folder of results"):
        gw.load_results(tmp_path)
    folder = shutil.copytree(moved[1], tmp_path / "copy")
    (archive,) = folder.glob("stored/simulations-*")
    archive.write_bytes(archive.read_bytes()[:-1])
    with pytest.raises(gw.InputError, match=r"simulations-\w+\.npz is missing, or has changed"):
        _ = gw.load_results(folder).simulations

    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["fits"][1]["labels"]["subject"] = "7"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(gw.InputError, match=r"manifest\.json is not gazewalk's, or has changed"):
        gw.load_results(folder)
    (folder / "manifest.json").write_bytes(manifest_bytes("run", format_version=99))
    with pytest.raises(gw.InputError, match="Upgrade"):
        gw.load_results(folder)


def test_an_archive_gives_any_table_back_exactly():
    table = pd.DataFrame(
        {
            "text": ["007", "", None, "NaN", "Zoë\n"],
            "$array": [0.1, np.nan, np.inf, -0.0, 1e-300],
            "count": np.arange(5, dtype=np.int16),
            "flag": [True, False] * 2 + [True],
            "maybe": pd.array([1, None, 3, 4, 5], "Int64"),
            "day": pd.date_range("2020-01-01", periods=5),
        }
    )
    for each in table, table[:0], table[["text"]].astype(object):
        pd.testing.assert_frame_equal(unarchived(archived({"a": [each]}))["a"][0], each, check_exact=True)
