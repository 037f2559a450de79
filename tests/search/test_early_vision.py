import numpy as np
import pandas as pd
import pytest
from builders import invoke
from PIL import Image

import gazewalk as gw

# From the authors' MATLAB code, for the cases below.
REFERENCE = {
    ("mean", 20): (0.004068822, 0.1290151, 0.408629, 0.004081689, 0.368464),
    ("mean", 79): (0.1299765, 0.2671619, 0.6449354, 0.129884, 0.5297003),
    ("mean", 500): (0.5447911, 0.6477818, 1.924375, 0.5444608, 1.945012),
    ("mean", 1497): (0.5748257, 0.6681506, 0.6829543, 0.5722935, 0.4057384),
    ("local", 79): (0.03164222, 0.1441878, 0.1735321, 0.03193619, 0.5604155),
}


def blob(x, y, sd):
    return np.exp(-(x**2 + y**2) / (2 * sd**2))


def gabor(x, y, frequency):
    return np.cos(2 * np.pi * frequency * x) * blob(x, y, 0.25)


@pytest.mark.parametrize(("variant", "time_ms"), REFERENCE)
def test_the_authors_values_hold(variant, time_ms):
    x, y = np.meshgrid(*[(np.arange(256) - 128) / 128] * 2)
    fine, plaid = gabor(x, y, 8), 0.2 * np.cos(2 * np.pi * (x + y)) + 0.1 * np.cos(2 * np.pi * (3 * x - 5 * y))
    cases = [
        (0 * x, 0.01 * fine),
        (0 * x, 0.01 * gabor(x, y, 2)),
        (0.1 * fine, 0.01 * fine),
        (0.3 * np.cos(2 * np.pi * 8 * y), 0.01 * fine),
        (plaid, 0.05 * blob(x, y, 0.4)),
    ]
    found = [
        gw.discriminability(50 * (1 + mask), 50 * (1 + mask + target), size_deg=2, time_ms=time_ms, variant=variant)
        for mask, target in cases
    ]
    np.testing.assert_allclose(found, REFERENCE[variant, time_ms], rtol=1e-4)


def test_the_fovea_is_cut_out_where_the_eyes_are_at_any_resolution():
    x, y = np.meshgrid((np.arange(480) + 0.5) / 60, (np.arange(300) + 0.5) / 60)
    blank, shown = np.ones_like(x), 1 + 0.01 * gabor(x - 3.71, y - 0.95, 2)
    on_it = gw.discriminability(blank, shown, size_deg=(8, 5), fixation_deg=(3.71, 0.95))
    assert on_it == pytest.approx(REFERENCE["mean", 79][1], rel=0.01)
    assert gw.discriminability(blank, shown, size_deg=8, fixation_deg=(0.95, 3.71)) < 1e-3


@pytest.mark.parametrize(
    ("second", "options", "cause"),
    [
        (np.ones((8, 9)), {}, "of one shape"),
        (-np.ones((8, 8)), {}, "never negative"),
        (np.full((8, 8), np.nan), {}, "finite"),
        (np.ones((8, 8)), {"fixation_deg": (400, 300)}, "outside the image"),
        (np.ones((8, 8)), {"size_deg": 0}, "positive"),
        (np.ones((8, 8)), {"size_deg": 1e-5}, "fovea"),
        (np.ones((8, 8)), {"variant": "locale"}, "Did you mean 'local'"),
    ],
)
def test_bad_input_is_named(second, options, cause):
    with pytest.raises(gw.InputError, match=cause):
        gw.discriminability(np.ones((8, 8)), second, **{"size_deg": 2} | options)


def test_the_table_of_stimuli_gives_the_ratio_of_the_files_and_a_busy_background_lowers_it(tmp_path):
    levels = np.full((320, 400), 128, np.uint8)
    levels[:, 200:] = np.random.default_rng(1).integers(256, size=(80, 50)).repeat(4, 0).repeat(4, 1)
    Image.fromarray(levels).save(tmp_path / "half.png")
    options = "--pixels-per-degree 20 --gamma 2 --target positive_hat --margin 40"
    invoke("stimuli", tmp_path / "half.png", *options.split(), "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/stimuli.csv")
    absent, row = table.iloc[0], table.iloc[3]
    shown = [np.asarray(Image.open(tmp_path / "out" / each["file"]), float) ** 2 for each in (absent, row)]
    expected = gw.discriminability(*shown, size_deg=(20, 16), fixation_deg=row[["target_x_deg", "target_y_deg"]])
    assert np.isnan(absent["snr"])
    assert row["snr"] == pytest.approx(expected, rel=1e-4)
    assert table.query("target_x_px < 180")["snr"].min() > table.query("target_x_px > 220")["snr"].max()
