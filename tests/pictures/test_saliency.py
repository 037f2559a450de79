import pickle
from dataclasses import astuple, replace

import numpy as np
import pytest
from builders import SIZE, blob_map, random_table, read, write_study
from PIL import Image

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_mean
from gazewalk.data.stimulus_folder import Pictures
from gazewalk.density.gbvs import activation, closeness, concentrated, graph_saliency
from gazewalk.density.raw_maps import Saliency
from gazewalk.density.saliency import _fixated, image_densities, image_saliency
from gazewalk.density.saliency_calibration import (
    DEFAULT_CALIBRATION,
    Calibration,
    RawMap,
    calibrated,
    most_likely,
)


def equilibrium(edges):
    """The slow way: the leading eigenvector of the transition matrix."""
    values, vectors = np.linalg.eig((edges / edges.sum(axis=1, keepdims=True)).T)
    leading = vectors[:, values.real.argmax()].real
    return leading / leading.sum()


def test_the_closed_forms_are_the_equilibria_of_the_papers_chains():
    feature = np.random.default_rng(1).random((5, 7))
    nodes, values = np.argwhere(np.ones_like(feature)), feature.ravel()
    near = np.exp(-((nodes[:, None] - nodes) ** 2).sum(axis=2) / (2 * 1.5**2))
    active = activation(feature, closeness((5, 7), 1.5))
    np.testing.assert_allclose(active.ravel(), equilibrium(abs(values[:, None] - values) * near), rtol=1e-5)
    normalised = concentrated(active, closeness((5, 7), 1.5))
    np.testing.assert_allclose(normalised.ravel(), equilibrium(active.ravel() * near), rtol=1e-5)


@pytest.mark.parametrize("feature", ["colour", "brightness", "orientation"])
def test_the_odd_one_out_is_the_most_salient(feature):
    bar = np.zeros((48, 48), bool)
    bar[10:38, 21:27] = True
    picture = np.full((6, 48, 8, 48, 3), 0.4)
    for row, column in np.ndindex(6, 8):
        is_odd = (row, column) == (1, 5)
        colour = {"colour": (1, 0.4, 0.4), "brightness": (1, 1, 1)}.get(feature, 0.6) if is_odd else 0.6
        picture[row, :, column][bar.T if is_odd and feature == "orientation" else bar] = colour
    by_item = graph_saliency(picture.reshape(288, 384, 3)).reshape(6, 6, 8, 6).sum(axis=(1, 3))
    assert np.unravel_index(by_item.argmax(), by_item.shape) == (1, 5)


def test_any_picture_gives_a_proper_map_whatever_its_depth(tmp_path):
    levels = np.random.default_rng(1).integers(256, size=(30, 40), dtype=np.uint8)
    pictures = {"8": levels, "16": levels.astype(np.uint16) * 257, "blank": levels * 0, "line": levels[:1]}
    pictures["clear"] = np.dstack([levels, levels * 0])
    maps = {}
    for name, values in pictures.items():
        Image.fromarray(values).save(tmp_path / f"{name}.png")
        maps[name] = image_saliency(tmp_path / f"{name}.png", replace(DEFAULT_CALIBRATION, center_x=0, center_y=0))
        assert maps[name].min() > 0
        assert maps[name].sum() == pytest.approx(1)
    np.testing.assert_allclose(maps["16"], maps["8"], rtol=1e-3)
    np.testing.assert_allclose([maps["blank"], maps["clear"]], 1 / 128**2, rtol=1e-5)


def test_blur_exponent_and_centre_bias_combine_as_gaussians_do():
    u = (np.arange(64) + 0.5) / 64 - 0.5
    raw = RawMap(np.exp(-(u**2 + u[:, None] ** 2) / (2 * 0.06**2)) + 1e-12, aspect=2)
    density = (calibrated(raw, Calibration(blur=0.03, exponent=2, center_x=100, center_y=10), 64) - 0.01 / 64**2) / 0.99
    assert 1 / (density.sum(axis=0) @ u**2) == pytest.approx(2 / (0.06**2 + 0.03**2) + 100, rel=1e-3)
    assert 1 / (density.sum(axis=1) @ u**2) == pytest.approx(2 / (0.06**2 + 0.06**2) + 10, rel=1e-3)


def test_the_bias_peaks_where_its_terms_put_it():
    flat = RawMap(np.ones((64, 64), np.float32), aspect=1)
    density = calibrated(flat, Calibration(0.03, 1, center_x=64, center_y=64, right=10.5, down=-20.5), 64)
    assert np.unravel_index(density.argmax(), density.shape) == (32 - 21, 32 + 10)


def test_calibration_recovers_the_truth():
    rng, truth = np.random.default_rng(1), Calibration(0.05, 1.6, center_x=12, center_y=-4, right=1.5, down=-2)
    raws = [RawMap.from_nodes(blob_map(rng, 48), aspect) for aspect in (1.5, 0.8) * 5]
    counts = [rng.poisson(20_000 * calibrated(raw, truth, 64)) for raw in raws]
    np.testing.assert_allclose(astuple(most_likely(raws, counts)), astuple(truth), rtol=0.05)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("study") / "scenes", np.random.default_rng(1)
    path.mkdir()
    for image in range(1, 5):
        Image.fromarray(rng.integers(256, size=(6, 8, 3), dtype=np.uint8)).save(path / f"{image}.png")
    return path


def test_no_fixation_enters_its_own_map_and_held_out_ones_enter_none(folder):
    table = random_table(np.random.default_rng(1), subjects=6)

    def study(moved):
        changed = table.assign(x=table["x"].mask(moved, table["x"] / 2))
        return gw.load_study(write_study(folder.parent, changed, 'folder = "scenes"\n[densities.a]\nsource = "image"'))

    def unchanged(moved):
        after = study(moved).densities()
        return [np.array_equal(after.map(image=k), before.densities().map(image=k)) for k in range(1, 5)]

    before = study(table["image"] < 0)
    assert unchanged(table["image"] == 2) == [False, True, False, False]
    assert all(unchanged(before.held_out[0][before.data.trial_of] | (table["index"] == 1)))
    assert pickle.loads(pickle.dumps(before.densities())).fingerprint(before.data) == before.densities().fingerprint(
        before.data
    )


def test_each_level_gets_its_own_calibration(folder):
    table = random_table(np.random.default_rng(1), subjects=6, task=["narrow", "wide"])
    data = read(table.assign(x=table["x"].mask(table["task"] == "narrow", (table["x"] + SIZE[0] / 2) / 2)))
    bias = image_densities(folder, training=data, by=["task"]).calibrations(data).groupby("task")["center_x"]
    assert bias.min()["narrow"] > 2 * bias.max()["wide"]


def test_what_is_missing_is_named(folder, tmp_path):
    table = random_table(np.random.default_rng(1), subjects=9, images=5)
    with pytest.raises(gw.InputError, match="no picture for image '5'"):
        image_densities(folder).check(read(table))
    with pytest.raises(gw.InputError, match=r"1\.33 times as wide as high"):
        image_densities(folder).check(read(table, size_deg=(32, 32)).select(image=1))
    with pytest.raises(gw.InputError, match=r"calibrate the map of '1' have 0.*calibrate = false"):
        image_densities(folder, training=read(table).select(image=1))
    with pytest.raises(gw.InputError, match=r"densities\.a: .* needs the pictures"):
        gw.load_study(write_study(tmp_path, table, '[densities.a]\nsource = "image"')).densities()


def test_the_shipped_calibration_is_osies_and_beats_the_centre_bias_on_other_images(shared):
    osie = shared / "data/osie"
    data = read(osie / "fixations.csv", position_unit="px", size_px=(800, 600))
    training, test = data.select(image=range(1001, 1051)), data.select(image=range(1051, 1101))
    raws, counts = zip(*_fixated(training, Pictures(osie / "stimuli"), Saliency()).values(), strict=True)
    # With each picture also turned upside down, the best bias is the best of those at the centre.
    turned = [replace(each, values=np.flip(each.values)) for each in raws]
    fitted = astuple(most_likely([*raws, *turned], [*counts, *map(np.flip, counts)]))
    np.testing.assert_allclose(fitted[:4], astuple(DEFAULT_CALIBRATION)[:4], rtol=0.05)

    maps = image_densities(osie / "stimuli")
    ours, center = (gw.model(name).prepare(training, maps).score(test, maps) for name in ("density", "center_bias"))
    lead = ours["spatial_bits"] - center["spatial_bits"]
    assert clustered_mean(lead, lead.notna().astype(float), ours[["image"]])["low"] > 0.3
