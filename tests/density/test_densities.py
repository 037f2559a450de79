import numpy as np
import pandas as pd
import pytest
from builders import random_table, read
from PIL import Image

import gazewalk as gw

TABLE = random_table(np.random.default_rng(0), subjects=5, images=3, fixations=15)


def test_a_map_is_the_edge_corrected_kernel_estimate_of_the_others():
    table = TABLE.copy()
    table.loc[20:25, "x"] = 40  # off the image
    others = table.query("image == 2 and subject != 3 and index > 1 and x < 32")
    x, y = ((np.arange(64) + 0.5) / 64 * extent for extent in (32, 24))
    expected = np.zeros((64, 64))
    for row in others.itertuples():
        kernel = np.exp(-((x - x[int(row.x * 2)]) ** 2 + (y[:, None] - y[int(row.y / 24 * 64)]) ** 2) / (2 * 3.0**2))
        expected += kernel / kernel.sum() / len(others)
    maps = gw.estimate_densities(read(table).first(4), bandwidth=3, grid=64)
    np.testing.assert_allclose(maps.map(image=2, subject=3), 0.99 * expected + 0.01 / 64**2, rtol=1e-5)


def test_an_observers_fixations_never_enter_their_own_maps():
    moved = TABLE.copy()
    moved.loc[moved["subject"] == 2, ["x", "y"]] = 1.0
    before, after = (gw.estimate_densities(read(table), bandwidth=1.5) for table in (TABLE, moved))
    np.testing.assert_array_equal(before.map(image=1, subject=2), after.map(image=1, subject=2))
    assert not np.allclose(before.map(image=1, subject=3), after.map(image=1, subject=3))


def clusters(spread, seed, **design):
    rng = np.random.default_rng(seed)
    table = random_table(rng, **({"subjects": 10, "images": 1, "fixations": 30} | design))
    table[["x", "y"]] = rng.choice([[8, 8], [22, 15], [14, 17]], len(table)) + rng.normal(0, spread, (len(table), 2))
    return table


def test_the_bandwidth_maximises_the_left_out_observers_likelihood():
    data = read(clusters(1.2, 1))
    chosen = gw.estimate_densities(data).bandwidths["1"]

    def likelihood(bandwidth):
        return gw.model("density").score(data, gw.estimate_densities(data, bandwidth=bandwidth))["spatial_bits"].sum()

    assert likelihood(chosen) > max(likelihood(chosen * 1.2), likelihood(chosen / 1.2))


def test_bandwidths_come_from_training_trials_and_otherwise_the_median():
    data = read(pd.concat([clusters(spread, 2).assign(image=image) for image, spread in enumerate([0.4, 1, 2.5, 0.4])]))
    bandwidths = gw.estimate_densities(data, training=data.select(image=[0, 1, 2])).bandwidths
    assert bandwidths["0"] < bandwidths["1"] < bandwidths["2"]
    assert bandwidths["3"] == bandwidths["1"]


@pytest.mark.parametrize(("equal", "expected"), [(True, [2, 2]), (False, [6, 2])])
def test_levels_get_maps_from_equally_many_observers(equal, expected):
    table = random_table(np.random.default_rng(3), subjects=10, images=1, fixations=3)
    table = table.assign(task=np.where(table["subject"] <= 7, "many", "few"), x=3 * table["subject"], y=12)
    maps = gw.estimate_densities(read(table), by=["task"], bandwidth=0.05, equal_observers=equal)
    peaks = [
        (maps.map(image=1, task=task, subject=subject) > 0.05).sum() for task, subject in (("many", 1), ("few", 10))
    ]
    assert peaks == expected


def test_an_image_with_one_observer_has_no_map():
    data = read(TABLE.query("image < 3 or subject == 1"))
    with pytest.raises(gw.InputError, match="no map for image '3', subject '1': no other observer"):
        gw.estimate_densities(data).check(data)


def test_a_supplied_map_is_resampled_by_area_and_floored():
    values = np.zeros((3, 6))
    values[0, :3], values[2, 3:] = 3, 1
    expected = np.kron([[6, 0], [2, 0], [0, 2 / 3], [0, 2]], [1, 1]) / (64 / 3)
    floored = np.maximum(expected, 1e-4 / 16)
    np.testing.assert_allclose(
        gw.densities_from_arrays({"a": values}, grid=4).map(image="a"), floored / floored.sum(), rtol=1e-6
    )


def test_files_of_each_kind_give_the_same_map(tmp_path):
    values = np.random.default_rng(4).integers(1, 256, (30, 40), np.uint8)
    np.save(tmp_path / "plain.npy", values / values.sum())
    Image.fromarray(values).save(tmp_path / "grey.png")
    Image.fromarray(values).convert("RGBA").save(tmp_path / "colourless.png")
    Image.fromarray(values.astype(np.uint16) * 200).save(tmp_path / "deep.png")
    (tmp_path / "logs").mkdir()
    np.save(tmp_path / "logs/plain.npy", np.log(values.astype(float)) - 900)
    maps = gw.read_densities(tmp_path)
    for other in (
        *(maps.map(image=name) for name in ("grey", "colourless.jpg", "deep")),
        gw.read_densities(tmp_path / "logs", log=True).map(image="plain"),
    ):
        np.testing.assert_allclose(other, maps.map(image="plain"), rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "log", "message"),
    [
        (-np.ones((6, 8)), False, "1.npy has negative values.*log = true"),
        (np.where(np.eye(6, 8), np.nan, 1), False, "missing or infinite value at row 0, column 0"),
        (np.where(np.eye(6, 8), np.nan, -1), True, "missing or infinite"),
        (np.full((6, 8), 1 / 48), True, "holds probabilities"),
        (np.zeros((6, 8)), False, "probability of zero"),
        (np.ones((6, 8, 3)), False, r"shape \(6, 8, 3\)"),
        (np.ones((8, 6)), False, "transpose or crop"),
        (np.array([{"pickled": 1}]), False, "not a whole NumPy array"),
        (None, False, "no map for image '1'. Add 1.npy"),
    ],
)
def test_bad_maps_are_refused(tmp_path, values, log, message):
    if values is not None:
        np.save(tmp_path / "1.npy", values)
    with pytest.raises(gw.InputError, match=message):
        gw.read_densities(tmp_path, log=log).check(read(TABLE.query("image == 1")))


def test_an_images_name_never_leaves_the_folder(tmp_path):
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "secret.npy", np.ones((4, 4)))
    with pytest.raises(gw.InputError, match="no map"):
        gw.read_densities(tmp_path / "maps").map(image="../secret")


def test_potsdam_gains_show_no_leak(potsdam):
    test = potsdam.data.take(potsdam.held_out[0])
    typical = {"omega_a": 13, "sigma_a": 6.5, "sigma_f": 9, "eta": 0.65}
    density, scenewalk = (
        gw.model(name).score(test, potsdam.densities(), values)["spatial_bits"].mean() + 14
        for name, values in (("density", {}), ("scenewalk2023", typical))
    )
    assert 0.8 < density < 1.0
    assert scenewalk - density > 0.7
