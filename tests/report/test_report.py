import csv
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from builders import QUICK, random_table, read, write_study
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

import gazewalk as gw
from gazewalk.cli import app
from gazewalk.fitting import fit as fitting
from gazewalk.runs.execution import fit_cases
from gazewalk.runs.timers import fit_timers, timer_tables

HOSTILE = ["<script>document.title='run'</script>", "=1+1", "../x", "$a$ \\frac"]


def run(folder, table, more=""):
    gw.run_study(gw.load_study(write_study(folder, table, QUICK + more)), folder / "results")
    return folder / "results"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    table = random_table(np.random.default_rng(0), subjects=HOSTILE, images=4, fixations=8, task=["@sum(1)", "_<b>"])
    return run(tmp_path_factory.mktemp("hostile"), table[(table["subject"] != "../x") | (table["task"] == "_<b>")])


def test_the_report_shows_in_a_browser_offline_and_users_text_stays_text(hostile):
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser_path and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=browser_path).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((hostile / "report.html").as_uri())
        widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
        assert len(widths) == len(list((hostile / "figures").glob("*.pdf"))) >= 9
        assert min(widths) > 300
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.locator("script, b").count() == 0
        assert set(HOSTILE) <= set(page.locator("td").all_text_contents())
        assert {"Parameters", "Convergence", "Held-out gains", "Effects on parameters", "Methods"} <= set(
            page.locator("h2").all_inner_texts()
        )
        assert all(
            (hostile / link).is_file()
            for link in page.eval_on_selector_all(
                "figcaption a", "links => links.map(link => link.getAttribute('href'))"
            )
        )


def test_no_table_holds_a_formula_and_no_file_leaves_its_folder(hostile):
    cells = {
        cell
        for path in hostile.rglob("*.csv")
        for row in csv.reader(path.read_text("utf-8").splitlines())
        for cell in row
    }
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert len(list((hostile / "posteriors").glob("*.nc"))) == 7
    assert len(list(hostile.parent.rglob("*.nc"))) == len(list((hostile / ".gazewalk/superseded").glob("*.nc"))) + 7


def test_a_fit_that_did_not_converge_is_marked_everywhere(tmp_path):
    out = run(tmp_path, random_table(np.random.default_rng(1), subjects=2, images=4), "max_evaluations = 300")
    assert "2 of 2 fits did not converge" in (out / "report.html").read_text("utf-8")
    for name in (
        "parameters.csv",
        "scores.csv",
        "tables/gains.csv",
        "tables/estimates.csv",
        "tables/distributions.csv",
        "tables/gain_differences.csv",
    ):
        assert not pd.read_csv(out / name)["converged"].all(), name


def test_a_failed_fit_ends_no_other_and_shows_in_the_report_and_the_exit_status(tmp_path, monkeypatch):
    real = fitting.Fit.run
    monkeypatch.setattr(
        fitting.Fit,
        "run",
        lambda fit, *rest: (
            1 / 0 if fit.model.name == "quick" and "2" in fit.data.trials["subject"].array else real(fit, *rest)
        ),
    )
    path = write_study(
        tmp_path,
        random_table(np.random.default_rng(2), subjects=3, images=1),
        QUICK.replace("[fit]", '[densities.d]\nsource = "fixations"\nbandwidth = 3\n[fit]'),
    )
    result = CliRunner().invoke(app, ["run", str(path), "--out", str(tmp_path / "out")])
    assert result.exit_code == 1
    assert set(pd.read_csv(tmp_path / "out/parameters.csv")["subject"]) == {1, 3}
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "ZeroDivisionError" in page
    assert "No trial was held out" in page


def answer(study):
    tables = timer_tables(fit_timers(study, fit_cases))
    return gw.saliency_and_duration(tables["timer_parameters"], tables["timer_scores"]).iloc[0]


def test_saliency_lengthens_potsdams_fixations_but_not_shuffled_ones(potsdam):
    assert answer(potsdam)["answer"] == "yes"
    table = potsdam.data.table
    shuffled = table.assign(
        duration=table.groupby("subject")["duration"].transform(np.random.default_rng(0).permutation)
    )
    data = read(shuffled, duration_unit="s", size_deg=tuple(potsdam.data.size[0]))
    assert answer(gw.Study(potsdam.path, potsdam.settings, data, {"pooled": potsdam.densities()}))["answer"] == "no"


def test_trials_without_a_turn_still_get_a_report(tmp_path):
    table = random_table(np.random.default_rng(1), subjects=3, images=4, fixations=3)
    results = run(tmp_path, table, "max_fixations = 2\n")
    assert (results / "figures/distributions.pdf").exists()
    assert not (results / "figures/turning_angles.pdf").exists()
