"""What is asked of fits, on simulated studies whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from builders import STUDY, blob_map, random_table, read, write_study

import gazewalk as gw
from gazewalk.study import identification
from gazewalk.study.recovery import simulate_groups

MODELS = """
[densities.true]
source = "files"
folder = "maps"

[models.small]
base = "scenewalk2023"
fixed = { omega_a = 10, sigma_f = 4, gamma = 1, eta = 0.5, log10_zeta = -2, tau_post = 0.1 }
timing = "none"

[analysis]
bootstrap = 20

[fit]
models = ["small"]
grid = 16
"""


def simulated(folder, widths, images=8, fixations=15, more="", **values):
    """`widths` has a row for each subject and task, with its `sigma_a`."""
    rng = np.random.default_rng(0)
    (folder / "maps").mkdir(exist_ok=True)
    for image in range(1, images + 1):
        np.save(folder / f"maps/{image}.npy", blob_map(rng, 16))
    template = read(random_table(rng, widths["subject"].unique(), images, fixations, task=widths["task"].unique()))
    maps, model = gw.read_densities(folder / "maps", grid=16), gw.model("scenewalk2023", timing="none")
    table = simulate_groups(model, template, maps, widths.assign(**values), ["subject", "task"], rng).export()
    return gw.load_study(write_study(folder, table, MODELS + more))


def design(subjects, **widths):
    return pd.DataFrame(
        [(str(subject), task, width) for subject in range(subjects) for task, width in widths.items()],
        columns=["subject", "task", "sigma_a"],
    )


def test_a_task_is_identified_and_shuffled_labels_are_at_chance(tmp_path):
    study = simulated(tmp_path, design(6, near=2.5, far=9), images=16)
    found = gw.identify(study, tmp_path / "out", "task")[1].iloc[0]
    assert found["accuracy"] > 0.9
    assert (tmp_path / "out/identification/figures/confusion_true.pdf").exists()
    observers = gw.identify(study, tmp_path / "out", "subject")[1].iloc[0]
    assert observers["low"] < observers["chance"] == 1 / 6 < observers["high"]

    table = study.data.export()
    swapped = np.random.default_rng(1).random((6, 17))[table["subject"].astype(int), table["image"].astype(int)] < 0.5
    table["task"] = table["task"].mask(swapped, table["task"].map({"near": "far", "far": "near"}))
    shuffled = gw.identify(gw.load_study(write_study(tmp_path, table, MODELS)), tmp_path / "out", "task")[1].iloc[0]
    assert shuffled["low"] < 0.5 < shuffled["high"]


@pytest.mark.parametrize("column", ["subject", "task"])
def test_maps_from_fixations_do_not_give_the_answer_away(tmp_path, column):
    """Everyone looks alike, so only a trial's own fixations in a candidate's map could tell them apart."""
    table = random_table(np.random.default_rng(2), subjects=5, images=16, fixations=12, task=["a", "b"])
    more = MODELS.replace(
        'source = "files"\nfolder = "maps"', 'source = "fixations"\nby = ["task"]\nbandwidth = 1'
    ).replace("grid = 16", 'grid = 16\nsampler = "map"')
    study = gw.load_study(write_study(tmp_path, table, more))
    found = gw.identify(study, tmp_path / "out", column)[1].iloc[0]
    assert found["low"] < found["chance"] < found["high"]
    with pytest.raises(gw.InputError, match="Only a column of fit"):
        identification.check(study, "image")


def test_ablation_and_memory_find_what_made_the_data(tmp_path):
    study = simulated(tmp_path, design(5, one=5), images=24, more='sampler = "map"')
    worth = gw.ablate(study, tmp_path / "out", mechanisms=["post_shift", "pre_shift"])[1].set_index("mechanism")
    assert worth.loc["post_shift", "low"] > 0
    profiles = pd.read_csv(tmp_path / "out/ablation/tables/gain_profiles.csv").query(
        "source == 'small' and feature == 'amplitude'"
    )
    assert profiles["saccades"].sum() == 5 * 6 * 14
    assert profiles["mean"].iloc[0] > profiles["mean"].iloc[-1]
    lost = gw.markov_order(study, tmp_path / "out", orders=[1, 14])[1].set_index("remembered")
    assert lost.loc["1", "lost_low"] > 0
    assert lost.loc["14", "lost_mean"] == 0


def test_partial_pooling_lowers_the_error_and_finds_the_contrast(tmp_path):
    truth = design(12, a=5.0, b=6.5)
    truth["sigma_a"] += np.repeat(np.random.default_rng(3).normal(0, 0.4, 12), 2)
    results = gw.run_study(
        simulated(tmp_path, truth, images=4, fixations=12, more='test_fraction = 0\npooling = "partial"'),
        tmp_path / "out",
    )
    pooled, separate = (
        each.merge(truth).eval("(mean - sigma_a) ** 2").mean()
        for each in (results.parameters, results.tables["separate_parameters"])
    )
    assert pooled < separate / 2
    contrast = results.population.set_index("term").loc["task: b − a"]
    assert 0 < contrast["q05"] < 1.5 < contrast["q95"]
    assert results.population["converged"].all()
    assert results.parameters["converged"].all()
    assert (tmp_path / "out/figures/shrinkage_small.pdf").exists()


def test_recovery_reports_bias_coverage_and_what_is_not_identified(tmp_path):
    study = simulated(tmp_path, design(3, one=5))
    (tmp_path / "study.toml").write_text(STUDY + MODELS.replace('"none"', '"paper"'))
    summary = gw.recover(gw.load_study(study.path), tmp_path / "out", values={"sigma_a": 4}, repeats=5)[1].set_index(
        "parameter"
    )
    assert summary.loc["sigma_a", ["truth", "fits"]].tolist() == [4, 15]
    assert abs(summary.loc["sigma_a", "bias"]) < 0.4
    assert summary.loc["sigma_a", "coverage_90"] > 0.7
    assert summary["identified"].to_dict() == {"sigma_a": True, "t_alpha": False, "t_beta": True, "q": True}


def test_more_observers_and_trials_give_more_power(tmp_path):
    study = simulated(tmp_path, design(1, one=5))
    table = gw.plan_study(study, "sigma_a", gw.Effect(0.8, 1, 0.2), [8, 32], [2, 16], fits=15).set_index(
        ["trials", "observers"]
    )["power"]
    assert table[2, 8] < table[2, 32] < table[16, 32]
    assert table[2, 8] < table[16, 8]
