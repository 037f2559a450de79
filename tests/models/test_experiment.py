"""Mechanisms that read the trials' columns and further maps."""

import pickle

import numpy as np
import oracle
import pytest
from builders import SIZE, blob_map, random_table, read, run_quietly, write_study
from scipy import stats

import gazewalk as gw
from gazewalk.fitting.fit import checked_fit
from gazewalk.fitting.method import Method
from gazewalk.models.custom import MechanismFiles
from gazewalk.models.likelihood import Likelihood

CODE = """
import numba
import numpy as np
import gazewalk as gw

@numba.njit
def strength(step):
    return step.trial.contrast / (1 + step.maps.edges)

@gw.factor(weight=gw.Prior(mean=0, sd=2, low=-8, high=8))
def meaningful(target, step, p):
    return target.maps.meaning ** (p.weight * strength(step))

@gw.timer("log-normal", spread=0.3)
def dwelling(step, p):
    return 0.2 * step.maps.meaning**0.1 * step.trial.pace, p.spread
"""
RNG = np.random.default_rng(1)
SALIENCY, MEANING, EDGES = ({image: blob_map(RNG, 64) for image in "123"} for _ in range(3))
TABLE = random_table(RNG, subjects=2, images=3, fixations=40).eval("contrast = image / 2 + subject").assign(pace=1.5)
DATA = read(TABLE)


def maps_with(meaning=MEANING, **more):
    further = {"meaning": meaning, "edges": EDGES} | more
    return gw.densities_from_arrays(SALIENCY, grid=64).with_maps(
        **{name: gw.densities_from_arrays(each, grid=64) for name, each in further.items()}
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("experiment")).joinpath("mine.py").write_text(CODE)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    files = MechanismFiles(folder)
    return gw.model(
        "scenewalk2023", mechanisms=[files.load("mine.py:meaningful")], timing=files.load("mine.py:dwelling")
    )


def test_each_trial_gets_its_own_columns_and_maps(model):
    maps, scores = model.predict(DATA.first(5), maps_with(), {"weight": 0.7}), model.score(DATA, maps_with())
    for trial, (image, contrast) in enumerate(DATA.trials[["image", "contrast"]].to_numpy()):
        x, y, duration = (DATA.take([trial]).column(name)[:5] for name in ("x", "y", "duration"))
        here = oracle.cell(y, SIZE[1], 64), oracle.cell(x, SIZE[0], 64)
        meaning, powers = MEANING[image] * 64**2, 0.7 * float(contrast) / (1 + EDGES[image][here] * 64**2)
        exact = oracle.target_maps(x, y, duration, SALIENCY[image], SIZE, {}, factor=lambda n, *_: meaning ** powers[n])  # noqa: B023
        oracle.assert_within_tolerance(maps[5 * trial : 5 * trial + 4], np.array(list(exact)), 64**2)
        timed = stats.lognorm(0.3, scale=0.3 * meaning[here] ** 0.1).logpdf(duration) / np.log(2)
        np.testing.assert_allclose(scores["temporal_bits"][40 * trial + 1 : 40 * trial + 5], timed[1:], atol=1e-4)


def test_the_samplers_guide_sees_them_too(model):
    likelihood, values = Likelihood.of(model, DATA, maps_with()), model.values({"weight": 0.7})
    exact, guessed = likelihood.spatial(values), likelihood.coarsened(32).spatial(values)
    assert abs(guessed - exact).mean() < 0.02 < 0.1 * abs(exact - likelihood.spatial(model.values({}))).mean()


def test_a_fits_identity_covers_what_is_read_and_nothing_else_and_it_travels(model):
    def fit(table=TABLE, maps=None):
        return checked_fit(model, read(table), maps or maps_with(), Method())

    first, sent = fit(), pickle.loads(pickle.dumps(fit().packed()))
    same = fit(TABLE.assign(unread=3), maps_with(unread=SALIENCY)), sent
    others = fit(TABLE.assign(pace=2)), fit(TABLE.assign(contrast=1)), fit(maps=maps_with(EDGES))
    assert {each.identity for each in same} == {first.identity}
    assert len({each.identity for each in (first, *others)}) == 4
    assert model.score(sent.data, sent.maps, {"weight": 1}).equals(model.score(DATA, maps_with(), {"weight": 1}))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE.rename(columns={"contrast": "contrasts"}), "'meaningful' names 'contrast'.*Did you mean 'contrasts'"),
        (TABLE.assign(contrast="high"), "subject 1, image 1: contrast is 'high', which is not a number"),
        (TABLE.assign(pace=TABLE["pace"].where(TABLE["image"] != 2)), "'pace', which is empty for subject 1, image 2"),
        (TABLE.assign(contrast=TABLE["x"]), "changes within a trial"),
    ],
)
def test_a_column_without_a_number_for_each_trial_is_refused(model, table, cause):
    with pytest.raises(gw.InputError, match=cause):
        model.score(read(table), maps_with())


def test_decimal_commas_are_numbers_and_a_missing_map_is_named(model):
    commas = read(TABLE.assign(contrast=TABLE["contrast"].astype(str).str.replace(".", ",")))
    scores = [model.score(each, maps_with(), {"weight": 1})["spatial_bits"] for each in (commas, DATA)]
    np.testing.assert_array_equal(*scores)
    with pytest.raises(gw.InputError, match=r"reads the map 'edges'.*\[maps.edges\]"):
        model.score(DATA, SALIENCY)


def test_a_study_recovers_the_weight_of_a_further_map_and_keeps_the_map(model, folder):
    for name, maps in {"saliency": SALIENCY, "meaning": MEANING, "edges": EDGES}.items():
        (folder / name).mkdir()
        for image, values in maps.items():
            np.save(folder / name / f"{image}.npy", values)
    more = """
    [densities]
    given = { source = "files", folder = "saliency" }
    [maps]
    meaning = { source = "files", folder = "meaning" }
    edges = { source = "files", folder = "edges" }
    others = { source = "fixations" }
    [models.mine]
    base = "scenewalk2023"
    mechanisms = ["mine.py:meaningful"]
    fixed = { omega_a = 10, sigma_a = 7, sigma_f = 4, gamma = 1, eta = 0.5, log10_zeta = -2 }
    timing = "constant"
    [fit]
    models = ["mine"]
    by = []
    grid = 64
    """
    path = write_study(folder, model.simulate(DATA, maps_with(), {"weight": 1}, seed=1).export(), more)
    run_quietly(path)
    results = gw.load_results(folder / "results")
    weight = results.posterior(model="mine").draws["weight"]
    assert abs(weight.mean() - 1) < 4 * weight.std() < 0.7
    further = results.study.densities().further
    np.testing.assert_allclose(further["meaning"].map(image=2), MEANING["2"], rtol=1e-4)
    assert further["others"].columns == ["image", "subject"]
