import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import read
from PIL import Image

from gazewalk.analysis.patches import patch_spectra, pooled_spectrum, radial_spectra
from gazewalk.errors import InputError
from gazewalk.plots.style import styled

WIDTH, HEIGHT = 320, 240  # 10 px a degree


def save(folder, pictures):
    for name, levels in pictures.items():
        Image.fromarray(levels).save(folder / f"{name}.png")


def fixating(images, columns, rows, **more):
    table = {"subject": 1, "image": images, "x": np.add(columns, 0.5) / 10, "y": np.add(rows, 0.5) / 10}
    return read(pd.DataFrame(table | more).assign(duration=200))


def noise(names):
    rng = np.random.default_rng(1)
    return {name: rng.integers(256, size=(HEIGHT, WIDTH), dtype=np.uint8) for name in names}


def test_spectra_are_those_of_plain_ffts_with_controls_from_the_next_image(tmp_path):
    pictures, rng = noise([1, 2, 10]), np.random.default_rng(2)
    save(tmp_path, pictures)
    images, task = np.repeat([1, 2, 10], 60), np.tile(np.repeat(["a", "b"], 30), 3)
    columns, rows = rng.integers(-9, WIDTH + 9, 180), rng.integers(HEIGHT, size=180)
    columns[:4], rows[:4] = [38, 39, 280, 281], [39, 39, 200, 200]
    table = patch_spectra(fixating(images, columns, rows, task=task), tmp_path, ["task"], gamma=2.2)

    def amplitudes(chosen, source):
        patches = [
            pictures[source[images[k]]][rows[k] - 39 : rows[k] + 40, columns[k] - 39 : columns[k] + 40]
            for k in np.flatnonzero(chosen)
        ]
        spectra = np.fft.fftshift(np.fft.fft2((np.array(patches) / 255) ** 2.2), axes=(1, 2))
        return abs(spectra).reshape(len(patches), -1) / 79**2

    whole = (columns >= 39) & (columns < WIDTH - 39) & (rows >= 39) & (rows < HEIGHT - 39)
    same = {1: 1, 2: 2, 10: 10}
    for level, found in table.groupby("task"):
        chosen = whole & (task == level)
        own, control = amplitudes(chosen, same), amplitudes(chosen, {1: 2, 2: 10, 10: 1})
        assert (found["patches"] == chosen.sum()).all()
        np.testing.assert_allclose(found["fixated"], own.mean(axis=0), rtol=1e-4)
        np.testing.assert_allclose(found["ratio"], own.mean(axis=0) / control.mean(axis=0), rtol=1e-4)
        np.testing.assert_allclose(found["relative"], own.mean(axis=0) / amplitudes(whole, same).mean(axis=0), 1e-4)
        np.testing.assert_allclose(found["variability"], own.std(axis=0) / own.mean(axis=0), atol=1e-4)
    pooled = amplitudes(whole, same).mean(axis=0) / amplitudes(whole, {1: 2, 2: 10, 10: 1}).mean(axis=0)
    np.testing.assert_allclose(pooled_spectrum(table)["ratio"], pooled, rtol=1e-4)


def test_a_grating_shows_at_its_frequency_with_half_its_amplitude(tmp_path):
    phase = 2 * np.pi * (20 * np.arange(WIDTH) - 7 * np.arange(HEIGHT)[:, None]) / 79
    grating = np.rint(65535 * (0.5 + 0.2 * np.cos(phase))).astype(np.uint16)
    save(tmp_path, {"grating": grating} | noise(["noise"]))
    data = fixating(["grating", "noise"], [100, 150], [100, 120])
    with pytest.warns(UserWarning, match="patches are blank"):
        table = patch_spectra(data, tmp_path, ["image"], gamma=1)
    peak = table.query("image == 'grating' and fx > 0").nlargest(1, "fixated")
    np.testing.assert_allclose(peak[["fx", "fy", "fixated"]], [[200 / 79, -70 / 79, 0.1]], rtol=1e-4)
    ring = radial_spectra(table).query("image == 'grating'").nlargest(1, "ratio")
    assert ring["frequency"].item() == pytest.approx(210 / 79)


def test_what_is_missing_is_named(tmp_path):
    save(tmp_path, noise("ab") | {"small": np.zeros((120, 160), np.uint8), "tall": np.zeros((320, 240), np.uint8)})
    for images, columns, message in [
        (["a", "c"], [100, 100], "no picture for image 'c'"),
        (["a", "a"], [100, 120], "two or more"),
        (["a", "b"], [5, 5], "No fixation has a whole patch"),
        (["a", "small"], [100, 100], "'small' has 5 px a degree"),
        (["a", "tall"], [100, 100], "0.75 times as wide as high"),
    ]:
        with pytest.raises(InputError, match=message):
            patch_spectra(fixating(images, columns, 100), tmp_path, gamma=2.2)
    with pytest.warns(UserWarning, match="No fixation has a whole patch in .image 'b'"):
        table = patch_spectra(fixating(["a", "b"], [100, 5], 100), tmp_path, ["image"], gamma=2.2)
    assert set(table["image"]) == {"a"}


def test_the_recipe_shows_the_targets_peaks_and_the_planted_gabors(tmp_path):
    recipe = runpy.run_path(str(Path(__file__).parents[2] / "recipes/search.py"))
    tables = recipe["run"](scenes=10, fixations=30)
    peaks = tables["peaks"].set_index("target").abs()
    assert peaks.at["gaussian_blob", "frequency"] == 0
    # The thesis says "roughly 0.7". The closed form is √(ln 4 / (2π² · 0.12)).
    np.testing.assert_allclose(peaks.loc[["positive_hat", "negative_hat"], "frequency"], 0.765, atol=0.05)
    np.testing.assert_allclose(
        peaks.loc[["vertical_gabor", "horizontal_gabor"], ["fx", "fy"]], 8 * np.eye(2), atol=0.05
    )
    assert peaks.at["gabor_cross", "frequency"] == pytest.approx(8, abs=0.05)

    patches = tables["patches"]
    vertical = patches.query("7 < fx < 10 and abs(fy) < 0.5").groupby("target")["ratio"].mean()
    horizontal = patches.query("7 < fy < 10 and abs(fx) < 0.5").groupby("target")["ratio"].mean()
    for ratios, name in (vertical, "vertical_gabor"), (horizontal, "horizontal_gabor"):
        assert ratios[name] > 1.4
        assert ratios.drop(name).idxmax() == "gabor_cross"
        np.testing.assert_allclose(ratios.drop([name, "gabor_cross"]), 1, atol=0.15)
    with styled():
        assert [ax.get_title() for ax in recipe["figure"](tables).axes[:18:3]] == list(peaks.index)
