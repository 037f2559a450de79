import numpy as np
import pandas as pd
import pytest
from builders import gazewalk
from PIL import Image

from gazewalk.analysis.spectra import amplitude_spectrum
from gazewalk.errors import InputError
from gazewalk.stimuli.embedding import embed_target, grey_levels, luminance
from gazewalk.stimuli.placement import target_positions
from gazewalk.stimuli.targets import TARGETS, search_target
from gazewalk.study.search_stimuli import write_stimuli


def bell(f, sigma):
    """The transform of a Gaussian of unit area."""
    return np.exp(-2 * (np.pi * sigma * f) ** 2)


def gabor(across, along):
    return (bell(across - 8, 0.06) + bell(across + 8, 0.06)) * bell(along, 0.32)


def hat(fx, fy):
    return bell(np.hypot(fx, fy), 0.2) - bell(np.hypot(fx, fy), 0.4)


SPECTRA = {
    "gaussian_blob": lambda fx, fy: np.exp(-(fx**2 + fy**2) / (2 * 0.3979**2)),
    "positive_hat": hat,
    "negative_hat": hat,
    "vertical_gabor": gabor,
    "horizontal_gabor": lambda fx, fy: gabor(fy, fx),
    "gabor_cross": lambda fx, fy: gabor(fx, fy) + gabor(fy, fx),
}


@pytest.mark.parametrize("name", TARGETS)
def test_targets_have_unit_amplitude_and_their_closed_form_spectra(name):
    target = search_target(name, 38.6)
    assert target[len(target) // 2, len(target) // 2] == (-1 if name == "negative_hat" else 1)
    assert abs(target).max() == 1
    assert abs(target[[0, -1]]).max() < 1e-3
    spectrum = amplitude_spectrum(target, 38.6, 255)
    expected = SPECTRA[name](spectrum["fx"], spectrum["fy"])
    np.testing.assert_allclose(spectrum["amplitude"], expected / expected.max(), atol=1e-3)


def test_gabors_are_refused_where_they_alias():
    for name in ("vertical_gabor", "horizontal_gabor", "gabor_cross"):
        with pytest.raises(InputError, match="aliases at 16 px"):
            search_target(name, 16)
        assert search_target(name, 16.1).max() == 1
    assert search_target("positive_hat", 16).max() == 1


def test_embedding_adds_in_luminance():
    scene = luminance(np.tile(np.array([0, 128, 255], np.uint8).repeat(100), (100, 1)), 2.2)
    shown = embed_target(scene, search_target("negative_hat", 20), 150, 40, alpha=0.2)
    middle = 0.6 * (128 / 255) ** 2.2
    np.testing.assert_allclose(shown[40, [0, 105, 150, 299]], [0.2, 0.2 + middle, middle, 0.8], rtol=1e-5)
    assert grey_levels(shown, 2.2)[40, 150] == round(128 * 0.6 ** (1 / 2.2))
    with pytest.raises(InputError, match="cut off"):
        embed_target(scene, search_target("negative_hat", 20), 150, 31)


def test_colour_and_sixteen_bits_become_luminance():
    np.testing.assert_allclose(luminance(255 * np.eye(3, dtype=np.uint8)[None], 2), [[0.2126, 0.7152, 0.0722]], 1e-6)
    np.testing.assert_allclose(luminance(np.array([[13107]], np.uint16), 2, 65535), 0.04, 1e-6)


def test_positions_fill_each_rectangle_inside_the_margin():
    rng = np.random.default_rng(1)
    drawn = np.array([target_positions(1200, 960, rng) for _ in range(4000)])
    assert drawn.min(axis=0).tolist() == [[x, y] for y in (100, 480) for x in (100, 300, 600, 900)]
    assert drawn.max(axis=0).tolist() == [[x, y] for y in (479, 859) for x in (299, 599, 899, 1099)]


@pytest.fixture
def scene(tmp_path):
    Image.new("L", (440, 240), 128).save(tmp_path / "field.png")
    return tmp_path / "field.png"


def test_the_command_writes_each_target_where_its_table_says(scene, tmp_path):
    out = tmp_path / "out"
    done = gazewalk("stimuli", scene, "--pixels-per-degree", 20, "--gamma", 2, "--alpha", 0.2, "--no-snr", "--out", out)
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(out / "stimuli.csv")
    assert table["target"].value_counts().to_dict() == dict.fromkeys(TARGETS, 8)
    assert table["cell"].dropna().tolist() == [*range(1, 9)] * 6
    background = 0.2 + 0.6 * (128 / 255) ** 2
    (absent,) = table.loc[table["present"] == 0, "file"]
    assert (np.asarray(Image.open(out / absent)) == round(255 * background**0.5)).all()
    for row in table[table["present"] == 1].itertuples():
        peak = np.asarray(Image.open(out / row.file))[int(row.target_y_px), int(row.target_x_px)]
        assert peak == round(255 * (background + (-0.2 if row.target == "negative_hat" else 0.2)) ** 0.5)


def test_stimuli_repeat_with_their_seed_and_spare_foreign_files(scene, tmp_path):
    def write(seed):
        return write_stimuli(
            scene, tmp_path / "out", pixels_per_degree=20, gamma=2, seed=seed, targets=["gabor_cross"], snr=False
        )

    first = write(1)
    assert not first["target_x_px"].equals(write(2)["target_x_px"])
    assert first.equals(write(1))
    (tmp_path / "out/stimuli.csv").write_text("mine")
    with pytest.raises(InputError, match="never overwrites"):
        write(1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pixels_per_degree": 12}, "aliases"),
        ({"gamma": 0.45}, "gamma is 0.45"),
        ({"alpha": 0.5}, "alpha is 0.5"),
        ({"margin": 10}, "at least 32"),
        ({"margin": 110}, "field.png: .* no room"),
        ({"targets": ["gabor_cros"]}, "Did you mean 'gabor_cross'"),
    ],
)
def test_bad_settings_write_no_stimulus(scene, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        write_stimuli(scene, tmp_path / "out", **{"pixels_per_degree": 20, "gamma": 2, "seed": 1} | changes)
    assert not list(tmp_path.glob("out/*/*.png"))
