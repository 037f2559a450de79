import numpy as np
import pytest
from builders import STUDY, random_table, write_study

import gazewalk as gw
from gazewalk.study.checking import count_fits

TABLE = random_table(np.random.default_rng(0), subjects=4, images=15, fixations=3, task=["count", "guess"])


def load(folder, more="", table=TABLE):
    return gw.load_study(write_study(folder, table, more))


def held_out(study, fold=0):
    return study.data.take(study.held_out[fold]).trials


def test_a_quarter_of_each_observers_and_tasks_trials_is_held_out(tmp_path):
    test = held_out(load(tmp_path))
    assert test.groupby(["subject", "task"]).size().tolist() == [4] * 8
    assert not test.equals(held_out(load(tmp_path, "[fit]\nseed = 2")))
    alone = held_out(load(tmp_path, table=TABLE.query("subject == 3")))
    assert alone.equals(test.query("subject == '3'").reset_index(drop=True))


@pytest.mark.parametrize(("images", "expected"), [(1, 0), (2, 1), (3, 1)])
def test_with_few_trials_one_always_trains(tmp_path, images, expected):
    assert load(tmp_path, table=TABLE[TABLE["image"] <= images]).held_out.sum() == 8 * expected


def test_a_split_by_image_holds_out_whole_images(tmp_path):
    assert held_out(load(tmp_path, '[fit]\nsplit = "image"'))["image"].value_counts().tolist() == [8] * 4


def test_folds_hold_out_each_trial_once(tmp_path):
    study = load(tmp_path, "[fit]\nfolds = 5")
    assert (study.held_out.sum(axis=0) == 1).all()
    assert (study.held_out.sum(axis=1) == 24).all()
    assert count_fits(study) == 40


def test_held_out_trials_touch_neither_bandwidths_nor_what_models_learn(tmp_path):
    study = load(tmp_path)
    moved = TABLE.copy()
    is_held_out = TABLE.astype(str).merge(held_out(study), how="left")["trial"].notna()
    moved.loc[is_held_out, ["x", "y"]] = 16 + moved.loc[is_held_out, ["x", "y"]] / 20
    other = load(tmp_path, table=moved)
    assert other.densities().bandwidths.equals(study.densities().bandwidths)
    for first, second in zip(
        *(each.prepared(gw.model("momentum")).learned.values() for each in (study, other)), strict=True
    ):
        np.testing.assert_array_equal(first, second)


def test_a_density_from_another_table_leaves_out_the_observer_too(tmp_path):
    TABLE.assign(x=TABLE["x"] * 25, y=TABLE["y"] * 25).to_csv(tmp_path / "free.csv", index=False)
    more = (
        'size_px = [800, 600]\n[densities.own]\nsource = "fixations"\n[densities.other]\nsource = '
        '"fixations"\nfixations = "free.csv"\ndata = { position_unit = "px" }\n'
    )
    study = load(tmp_path, more + "bandwidth = 2\n")
    expected = gw.estimate_densities(study.data, bandwidth=2).map(image=1, subject=1)
    np.testing.assert_allclose(study.densities("other").map(image=1, subject=1), expected, rtol=1e-5)


VARIANT = '[models.mine]\nbase = "scenewalk2023"\n'


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (
            "[fit]\nmax_fixation = 20",
            "study.toml: in fit, there is no key 'max_fixation'. Did you mean 'max_fixations'",
        ),
        ("[fitt]", "no key 'fitt'"),
        ("[fit]\ntest_fraction = 25", "fit.test_fraction is 25, but should be less than 1"),
        ("[fit]\nseed = true", "fit.seed is True"),
        ('[fit]\nmodels = "density"', "fit.models is 'density', but should be a list"),
        ('[fit]\nmodels = ["scenewalk"]', "study.toml, fit.models: There is no model 'scenewalk'"),
        ('[fit]\nby = ["tasks"]', "fit.by names 'tasks'.*Did you mean 'task'"),
        ('[fit]\nsplit = "task"', "nothing to fit for model scenewalk2023"),
        ("[fit]\nfolds = 3\ntest_fraction = 0.2", "Remove one"),
        ("[fit]\ngrid = 100000", "fit.grid is 100000"),
        ('[fit]\nby = []\npooling = "partial"', 'needs "subject" in fit.by'),
        ("[fit]\nseed = ", "not valid TOML"),
        (VARIANT + "fixed = { sigma = 3 }", "models.mine: The model mine has no parameter 'sigma'"),
        (VARIANT + "fixed = { sigma_a = -3 }", "sigma_a is -3, but must be above 0"),
        (VARIANT + "priors = { c_f = { mean = 0, sd = 1, low = -1, high = 1 } }", "c_f must be at least 0"),
        (VARIANT + "priors = { c_f = { mean = 0, sd = 1, low = 1, high = 1 } }", "in models.mine.priors.c_f, low"),
        (VARIANT + 'start = "centre"', "Did you mean 'center'"),
        (VARIANT + 'mechanisms = ["missing.py:f"]', "should be an existing file"),
        ('[densities.d]\nsource = "files"', "folder is missing"),
        ('[densities.d]\nsource = "files"\nfolder = "."', "densities.d: .* has no map for image '1'"),
        ("[contrasts.task]\nc = { count = 1, gues = -1 }", "contrasts.task: .*Did you mean 'guess'"),
        ("[contrasts.image]\nc = { 1 = 1, 2 = -1 }", "changes from trial to trial"),
        ('[analysis]\ncovariates = ["task"]', "task is 'count', which is not a number"),
    ],
)
def test_a_faulty_study_file_is_refused_before_anything_is_written(tmp_path, more, message):
    with pytest.raises(gw.InputError, match=message):
        gw.run_study(load(tmp_path, more), tmp_path / "results")
    assert not (tmp_path / "results").exists()


def test_units_have_no_default(tmp_path):
    with pytest.raises(gw.InputError, match="position_unit is missing. Units are never guessed"):  # noqa: RUF043
        gw.load_study(write_study(tmp_path, TABLE, study=STUDY.replace('position_unit = "deg"', "")))
