"""Shared parameters, interactions and modes, through a study as users run it."""

from dataclasses import replace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from builders import random_table, write_study
from scipy import special, stats

import gazewalk as gw
from gazewalk.fitting.joint import JointFit
from gazewalk.fitting.modes import count_modes, dividing_value
from gazewalk.report import sensitivity, summary
from gazewalk.runs.cases import cases_of

TIMER = """
[densities.flat]
source = "files"
folder = "maps"

[models.timer]
base = "density"
timing = "constant"
{model}

[analysis]
bootstrap = 20

[fit]
models = ["timer"]
grid = 8
"""


def timed_study(folder, table, model, more=""):
    (folder / "maps").mkdir()
    for image in table["image"].unique():
        np.save(folder / f"maps/{image}.npy", np.ones((8, 8)))
    return gw.load_study(write_study(folder, table, TIMER.format(model=model) + more))


def without_report(study):
    return gw.run_study(study, study.path.parent / "out", sections=lambda _: [])


@pytest.fixture(scope="module")
def sharing(tmp_path_factory):
    """Observers differ much in their mean duration, and a fit to all as one would blame that on `q`."""
    rng = np.random.default_rng(0)
    table = random_table(rng, subjects=5, images=8, fixations=12)
    table["duration"] = rng.gamma(5, 50 * np.exp(0.3 * (pd.factorize(table["subject"])[0] - 2)))
    study = timed_study(tmp_path_factory.mktemp("sharing"), table, 'shared = ["q"]')
    return study, without_report(study)


def test_shared_and_own_parameters_match_quadrature_on_the_training_trials(sharing):
    study, results = sharing
    priors = study.models["timer"].priors
    q, log_rate = np.linspace(2, 9, 300)[:, None], np.linspace(1.5, 4.5, 400)
    durations = gw.durations(study.training()).groupby("subject")["duration"]
    own = {
        subject: stats.gamma.logpdf(each.to_numpy()[:, None, None], q, scale=np.exp(-log_rate)).sum(axis=0)
        + priors["log_rate"].log_density(log_rate)
        for subject, each in durations
    }
    of_q = special.softmax(
        sum(special.logsumexp(each, axis=1) for each in own.values()) + priors["q"].log_density(q[:, 0])
    )
    for subject, log_density in own.items():
        weights, posterior = of_q[:, None] * special.softmax(log_density, axis=1), results.posterior(subject=subject)
        assert posterior.converged
        for name, grid in ("q", q), ("log_rate", log_rate):
            mean = (weights * grid).sum()
            sd = np.sqrt((weights * (grid - mean) ** 2).sum())
            assert (posterior.draws[name].mean(), posterior.draws[name].std()) == pytest.approx(
                (mean, sd), abs=0.18 * sd
            )


def test_each_fit_has_the_shared_draws_and_the_table_lists_them_once(sharing):
    study, results = sharing
    listed = results.parameters.groupby("parameter")["subject"].agg(list).to_dict()
    assert listed == {"q": ["(all)"], "log_rate": list("12345")}
    assert results.parameters["ess"].min() >= 400
    own, common = results.posterior(subject=2), results.posterior(subject="(all)")
    np.testing.assert_array_equal(own.draws["q"], common.draws["q"])
    assert set(own.summary()["parameter"]) == {"q", "log_rate"}
    data, maps = study.training().select(subject=2), study.densities()
    pd.testing.assert_frame_equal(own.model.score(data, maps, own.draws), own.model.score(data, maps, own))
    expected = own.model.log_likelihood(data, maps, own)
    positions = own.model.score(data, maps)["spatial_bits"].groupby(data.trial_of).sum().to_numpy() * np.log(2)
    np.testing.assert_allclose(own.log_likelihood.reshape(expected.shape), expected - positions, atol=1e-4)
    with pytest.raises(gw.InputError, match="only what a study's fits have in common"):
        common.model.score(data, maps, common)


def test_a_joint_fit_is_reused_whole_or_made_again_whole(sharing, tmp_path):
    study, results = sharing
    first = gw.run_study(study, tmp_path, sections=lambda _: [], jobs=1)
    pd.testing.assert_frame_equal(first.parameters, results.parameters, check_exact=True)
    next((tmp_path / "posteriors").glob("timer-flat-3-*")).unlink()
    pd.testing.assert_frame_equal(gw.run_study(study, tmp_path, sections=lambda _: []).parameters, first.parameters)
    assert len(list((tmp_path / "posteriors").iterdir())) == 6


@pytest.mark.parametrize("sampler", ["map", "laplace"])
def test_quick_looks_are_joint_too(sharing, tmp_path, sampler):
    study, results = sharing
    quick = without_report(timed_study(tmp_path, study.data.export(), 'shared = ["q"]', f'sampler = "{sampler}"'))
    assert quick.parameters["converged"].all()
    assert ((quick.parameters["mean"] - results.parameters["mean"]).abs() < 0.3 * results.parameters["sd"]).all()


def test_pooling_finds_an_interaction_that_no_main_effect_shows(tmp_path):
    rng = np.random.default_rng(1)
    table = random_table(rng, subjects=8, images=4, fixations=15, task=["a", "b"])
    table["age"] = np.where(table["subject"].astype(int) % 2, "old", "young")
    is_slow = (table["age"] == "old") == (table["task"] == "a")
    table["duration"] = rng.gamma(5, 50 * np.exp(np.where(is_slow, 0.2, -0.2)))
    more = 'by = ["subject", "age", "task"]\ntest_fraction = 0\npooling = "partial"'
    results = without_report(timed_study(tmp_path, table, "fixed = { q = 5 }", more))
    found = results.population.set_index("term")
    assert found["converged"].all()
    for term, truth in {"age: young − old": 0, "task: b − a": 0, "(age: young − old) × (task: b − a)": -0.8}.items():
        assert found.loc[term, "sd"] < 0.12
        assert found.loc[term, "mean"] == pytest.approx(truth, abs=4 * found.loc[term, "sd"])
        assert results.posterior(subject="(all)").draws[found.loc[term, "draws"]].mean() == pytest.approx(
            found.loc[term, "mean"]
        )
    tables = {item.name: item.table for item in sensitivity.section(results).items if hasattr(item, "table")}
    assert tables["prior_sensitivity"][["fits", "prior_decides"]].to_numpy().tolist() == [[16, 0]]
    effects = tables["effects_by_prior"]
    np.testing.assert_allclose(effects["estimate_weaker"], effects["estimate"], atol=0.01)
    assert len(tables["population_by_prior"]) == 6


def test_modes_are_counted_in_draws():
    rng = np.random.default_rng(2)
    for single in (
        rng.normal(size=500),
        rng.gamma(0.7, size=500),
        rng.uniform(size=500),
        rng.standard_t(3, 500),
        np.ones(1),
    ):
        assert count_modes(single.repeat(4)) == 1
    assert count_modes(np.r_[rng.normal(-2.5, 0.05, 150), rng.normal(0, 0.3, 1850)]) == 2
    assert count_modes(rng.normal(np.arange(1800) % 3, 0.1)) == 3


def test_a_gap_between_fits_counts_only_if_it_divides_modes():
    medians = np.array([-2.6, -2.5, -0.5, -0.3, 0])
    noise, rivals = np.random.default_rng(4).standard_normal((5, 2000)), [np.array([-0.4, -2.4])]
    draws = medians[:, None] + 0.1 * noise
    assert dividing_value(draws, rivals) == pytest.approx(-1.5, abs=0.02)
    assert dividing_value(draws, list(medians[:, None])) is None
    assert dividing_value(draws / 3, [rivals[0] / 3]) is None
    assert dividing_value(medians[:, None] + 0.5 * noise, rivals) is None


def test_a_report_says_when_observers_are_in_different_modes(tmp_path):
    """All make some tiny saccades. Half make so many that a window under a cell explains them best."""
    rng = np.random.default_rng(3)
    table = random_table(rng, subjects=4, images=8, fixations=20)
    stays = rng.random(len(table)) < np.where(table["subject"].astype(int) < 3, 0.6, 0.12)
    steps = rng.normal(0, 4, (len(table), 2)) * ~stays[:, None]
    walked = pd.DataFrame(steps).groupby([table["subject"], table["image"]]).cumsum().to_numpy()
    table[["x", "y"]] = 1 + abs((walked + 10) % 40 - 20)
    model = """
[models.window]
base = "scenewalk2023"
fixed = { omega_a = 50, sigma_f = 4, c_f = 0, gamma = 1, eta = 0.5, tau_post = 0, tau_pre = 0 }
timing = "none"
"""
    study = timed_study(tmp_path, table, model)
    study.path.write_text(study.path.read_text().replace('["timer"]', '["window"]').replace("grid = 8", "grid = 32"))
    results = without_report(gw.load_study(study.path))
    widths = results.parameters.query("parameter == 'sigma_a'")
    assert widths["under_a_cell"].tolist() == [True, True, False, False]
    assert results.tables["divided_parameters"].set_index("parameter").loc["sigma_a", "fits_below"] == 2
    warnings = " ".join(line.text for line in summary.headlines(results) if line.warning)
    assert "different modes of sigma_a" in warnings
    assert "narrower than a cell" in warnings


def test_a_joint_fit_is_the_same_after_its_journey_to_a_worker(sharing):
    study, _ = sharing
    joint = JointFit([case.fit for case in cases_of(study)], 2000)
    assert cloudpickle.loads(cloudpickle.dumps(joint.packed())).identity == joint.identity
    assert replace(joint, units=joint.units[1:]).identity != joint.identity
