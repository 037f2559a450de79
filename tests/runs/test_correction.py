"""Tasks that differ in where people look, and perhaps in how, through a whole run."""

import numpy as np
import pandas as pd
import pytest
from builders import blob_map, random_table, read, run_quietly, write_study

import gazewalk as gw
from gazewalk.fitting.correction import Correction
from gazewalk.inference.influence import influence
from gazewalk.inference.optimise import PRECISE, Surface, climb
from gazewalk.report.summary import headlines
from gazewalk.runs.correction import correction_of, needs_correction
from gazewalk.runs.effects import effects_of, with_durations
from gazewalk.study import preflight
from gazewalk.study.recovery import simulate_groups

SETTINGS = """
[densities.task]
source = "fixations"
by = ["task"]

[models.small]
base = "scenewalk2023"
fixed = { omega_a = 10, sigma_f = 4, eta = 0.5, log10_zeta = -2 }
timing = "none"

[fit]
models = ["small"]
grid = 16
test_fraction = 0
"""
QUICK = SETTINGS + 'sampler = "map"\n'


def two_tasks(rng, observers=8, images=8, narrow=7.0, log10_zeta=(-2, -2)):
    """One task's maps are broad and the other's peaked."""
    shapes = {"broad": lambda: blob_map(rng, 16, 12) ** 0.5, "peaked": lambda: blob_map(rng, 16, 4) ** 2}
    maps = {(image, task): make() for task, make in shapes.items() for image in range(1, images + 1)}
    template = read(random_table(rng, observers, images, 15, task=list(shapes)))
    truths = pd.DataFrame({"task": list(shapes), "sigma_a": [7, narrow], "log10_zeta": log10_zeta})
    model, maps = gw.model("scenewalk2023", timing="none"), gw.densities_from_arrays(maps, by=["task"], grid=16)
    return simulate_groups(model, template, maps, truths, ["task"], rng).export()


def test_maps_alone_make_no_task_effect_unless_the_correction_is_off(tmp_path):
    rng, found = np.random.default_rng(0), []
    for _ in range(4):
        study = gw.load_study(write_study(tmp_path, table := two_tasks(rng), QUICK))
        found.append(
            effects_of(
                study, correction_of(study, study.models["small"], "task", {}).run().assign(model="", density="")
            )
        )
    # Four standard normals' sum, over its SD.
    assert (pd.concat(found).groupby("parameter")["t"].sum() / 2).abs().max() < 3.5
    uncorrected = run_quietly(write_study(tmp_path, table, QUICK + '[analysis]\ncorrection = "none"')).effects
    assert uncorrected.set_index("parameter").loc["gamma", "t"] > 3


def test_a_true_effect_is_found_with_both_kinds_of_pooling_and_its_correction_is_stored(tmp_path, monkeypatch):
    path = write_study(
        tmp_path, two_tasks(np.random.default_rng(1), 5, 12, narrow=3.5), SETTINGS + 'pooling = "partial"'
    )
    results = run_quietly(path)
    effects = results.effects.set_index("parameter")
    contrasts = results.population.query("kind == 'contrast'").set_index("parameter")
    for estimate, error in (effects["estimate"], effects["se"]), (contrasts["mean"], contrasts["sd"]):
        assert abs(estimate["sigma_a"] + 3.5) < 3.5 * error["sigma_a"] < 3.5
        assert abs(estimate["gamma"]) < 3.5 * error["gamma"]
    assert contrasts.loc["gamma", "correction"] < 0

    monkeypatch.setattr(Correction, "run", None)
    pd.testing.assert_frame_equal(run_quietly(path).effects, gw.load_results(tmp_path / "results").effects)


def test_an_effect_on_random_targets_has_its_true_size_though_one_task_has_almost_none(tmp_path):
    table = two_tasks(np.random.default_rng(9), images=16, log10_zeta=np.log10([0.001, 0.3]))
    study = gw.load_study(write_study(tmp_path, table, QUICK.replace("log10_zeta = -2", "gamma = 1, sigma_a = 7")))
    model = study.models["small"]
    [effect] = effects_of(
        study, with_durations(study, model, "task", correction_of(study, model, "task", {}).run())
    ).itertuples()
    assert effect.parameter == "zeta"
    assert abs(effect.estimate - 0.299) < 3.5 * effect.se < 0.299


def test_a_correction_that_fails_is_named_and_costs_no_other_result(tmp_path, monkeypatch):
    monkeypatch.setattr(Correction, "run", lambda *_: 1 / 0)
    results = run_quietly(write_study(tmp_path, two_tasks(np.random.default_rng(8), 3, 3), QUICK))
    assert results.effects is None
    assert len(results.parameters) == 12
    assert any("could not be tested: division by zero" in line.text for line in headlines(results))


def test_shared_supplied_maps_need_no_correction_unless_trials_differ_in_length(tmp_path):
    table = random_table(np.random.default_rng(2), task=["a", "b"])
    supplied = SETTINGS.replace('source = "fixations"\nby = ["task"]', 'source = "files"\nfolder = "maps"')
    for rows, expected in (table, False), (table.query("task == 'a' or index < 5"), True):
        study = gw.load_study(write_study(tmp_path, rows, supplied))
        assert needs_correction(study, study.models["small"], "task") == expected


def test_timing_is_tested_on_what_the_maps_do_not_change(tmp_path):
    table = two_tasks(np.random.default_rng(3), 6, 6)
    table["duration"] = np.random.default_rng(3).gamma(5, 50, len(table))
    timer = QUICK.split("fixed")[0].replace("scenewalk2023", "density") + 'timing = "paper"' + QUICK.split('"none"')[1]
    effects = run_quietly(write_study(tmp_path, table, timer)).effects
    assert effects["parameter"].tolist() == ["coupling", "q", "mean_duration"]
    assert effects["p_holm"].min() > 0.001


def test_recover_estimates_the_maps_again_and_runs_the_null(tmp_path):
    study = gw.load_study(write_study(tmp_path, two_tasks(np.random.default_rng(4), 4, 4), QUICK))
    results, _ = gw.recover(study, tmp_path / "out", nulls=2)
    assert results.tables["null_effects"]["study"].tolist() == [1, 1, 2, 2]
    real, again = (each.densities().stack(each.data)[0] for each in (study, results.study))
    assert abs(real - again).max() > 0.001
    assert "of 2 simulated studies without any effect" in (tmp_path / "out/report.html").read_text("utf-8")


def test_plan_allows_for_estimated_maps(tmp_path):
    study = gw.load_study(write_study(tmp_path, two_tasks(np.random.default_rng(5), 4, 8), QUICK))
    table = gw.plan_study(study, "sigma_a", gw.Effect(1, 0.5, 0.1), [4, 20], [8], fits=10)
    assert table["power"][0] < table["power"][1] < table["power_of_one_test"][1]
    assert (table["tests"] == 2).all()


def test_a_column_that_changes_from_trial_to_trial_is_not_sent_to_by(tmp_path):
    table = random_table(np.random.default_rng(6)).eval("load = subject + image")
    preflight.check(gw.load_study(write_study(tmp_path, table, '[analysis]\ncovariates = ["load"]')))
    with pytest.raises(gw.InputError, match=r"changes from trial to trial.*analysis\.covariates"):
        preflight.check(gw.load_study(write_study(tmp_path, table, "[contrasts.load]\nup = { 2 = -1, 3 = 1 }")))


def test_a_units_pull_is_its_own_mean_when_the_model_has_the_wrong_variance():
    values, unit = np.random.default_rng(7).normal(0, 1.2, (6, 200)), np.repeat(np.arange(6), 200)
    surface = Surface(lambda points: -0.5 * (values.ravel() - points[:, 0]) ** 2, np.zeros(1, bool))
    found = influence(surface, climb(surface, np.zeros((1, 1, 1)), PRECISE)[0], unit)
    assert found.pulls[:, 0] == pytest.approx(values.mean(axis=1) - values.mean(), rel=0.01)
