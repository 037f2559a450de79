import numpy as np
import pandas as pd
import pytest
from builders import blob_map, random_table, read
from PIL import Image

import gazewalk as gw
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, as_seen, open_picture, picture_size

TABLE = random_table(np.random.default_rng(0), subjects=8, images=["wide", "tall"], fixations=30)
SHARES = TABLE[["x", "y"]] / [32, 24]
SIZES = {"wide": (800, 600), "tall": (300, 500)}
OWN_SIZE = np.array([SIZES[image] for image in TABLE["image"]])
SCREEN = np.array([1600, 1000])
PIXELS = {"position_unit": "px", "size_deg": None, "pixels_per_degree": 25}


def placed(positions):
    return TABLE.assign(x=positions["x"], y=positions["y"])


def assert_degrees(data, sizes):
    expected = placed(SHARES * sizes / 25).sort_values(["subject", "image", "index"])
    np.testing.assert_allclose(data.fixations[["x", "y"]], expected[["x", "y"]])
    np.testing.assert_allclose(data.size[data.trial_of], sizes[expected.index] / 25)


def save_turned(path, size):
    """As a camera held on its side does."""
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", size[::-1]).save(path, exif=exif)


@pytest.fixture
def pictures(tmp_path):
    Image.new("RGBA", SIZES["wide"]).save(tmp_path / "wide.png")
    save_turned(tmp_path / "tall.jpg", SIZES["tall"])
    return str(tmp_path)


def test_sizes_come_from_the_study_a_table_or_the_pictures(tmp_path, pictures):
    (tmp_path / "sizes.csv").write_text("Image;Width;Height\nwide.png;800;600\ntall;300;500\n")
    for settings in (
        {"sizes_px": SIZES},
        {"sizes_px": {"tall": SIZES["tall"]}, "size_px": SIZES["wide"]},
        {"sizes_px": str(tmp_path / "sizes.csv")},
        {"folder": pictures},
    ):
        assert_degrees(read(placed(SHARES * OWN_SIZE), **PIXELS, **settings), OWN_SIZE)
    with pytest.raises(gw.InputError, match="'wide' has no size"):
        read(placed(SHARES * OWN_SIZE), **PIXELS, sizes_px={"tall": SIZES["tall"]})
    with pytest.raises(gw.InputError, match="jpg is 300 × 500 px, which is another shape"):
        read(placed(SHARES * OWN_SIZE), **PIXELS, size_px=SIZES["wide"], folder=pictures)


@pytest.mark.parametrize(("scale", "shown"), [(1.5, 1.5 * OWN_SIZE), ("fit", OWN_SIZE / OWN_SIZE[:, 1:] * 1000)])
def test_images_scaled_and_centred_on_the_screen(scale, shown):
    settings = PIXELS | {"sizes_px": SIZES, "scale": scale, "screen_size_px": (1600, 1000), "offset": "centered"}
    on_screen = SCREEN / 2 + (SHARES - 0.5) * shown
    assert_degrees(read(placed(on_screen), **settings), shown)
    fractions = placed(on_screen / SCREEN).eval("y = 1 - y")
    assert_degrees(read(fractions, **settings | {"position_unit": "screen-fraction", "origin": "bottom-left"}), shown)


def test_microseconds_and_fractions_of_the_image():
    table = placed(SHARES).eval("duration = duration * 1000")
    pd.testing.assert_frame_equal(
        read(table, position_unit="image-fraction", duration_unit="µs").table, read(TABLE).table
    )


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE.rename(columns={"x": "y", "y": "x"}), {}, "x and y seem to be swapped"),
        (TABLE.eval("y = -y"), {}, "if y pointed the other way"),
        (TABLE.eval("x = x + 5").eval("y = y + 4"), {}, "the screen's coordinates"),
        (TABLE.eval("x = x + 22").eval("y = y + 10"), {}, "the screen's coordinates"),
        (placed(SHARES), {}, "If these are fractions"),
        (placed(SHARES), PIXELS | {"size_px": (800, 600)}, "If these are fractions"),
        (TABLE, {"position_unit": "screen-fraction", "size_px": (800, 600)}, "needs screen_size_px"),
        (TABLE, {"offset": "middle"}, "'middle' should be a list"),
        (TABLE.replace({"tall": "wide.jpg"}), {}, "'wide.jpg' and 'wide'"),
    ],
    ids=range(9),
)
def test_data_that_contradict_the_geometry_are_refused(table, settings, message):
    with pytest.raises(gw.InputError, match=message):
        read(table, **settings)


def test_the_user_has_the_last_word_on_geometry():
    shifted = TABLE.eval("x = x + 5").eval("y = y + 4")
    for settings in {"offset": (0, 0)}, {"check_geometry": False}:
        assert read(shifted, **settings).fixations["x"].max() == shifted["x"].max()


def test_the_far_edge_is_on_the_image_in_its_last_cell():
    table = TABLE.head(3).assign(x=[5, 6, 32.2], y=[5, 6, 24.1])
    data = read(table, offset=(0.2, 0.1))
    assert data.position_scored[-1]
    assert [each[-1] for each in data.cells(128)] == [127, 127]


@pytest.mark.parametrize("lost", [(0, 0), (-1, -1), (9999, 9999), (-32768, -32768), (1e8, 300), (5, -1e300)])
def test_placeholders_for_lost_tracking_are_no_positions(lost):
    table = placed(SHARES * [800, 600] + 100)
    table.loc[3, ["x", "y"]] = lost
    data = read(table, **PIXELS, size_px=(800, 600), offset=(100, 100))
    assert list(data.dropped["reason"]) == ["tracking lost"]
    assert data.position_scored.sum() == 16 * 29 - 2


def test_a_trial_may_start_on_a_central_origin():
    table = TABLE.head(5).assign(x=[0, 3, 0, -4, 5], y=[0, 2, 0, 1, -6])
    assert list(read(table, origin="center").fixations["index"]) == [1, 2, 4, 5]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_exif_rotation(tmp_path, suffix):
    save_turned(path := tmp_path / f"a{suffix}", (30, 50))
    assert picture_size(path) == open_picture(path).size == (30, 50)


def test_grey_and_transparent_pictures_are_shown_as_seen():
    pictures = Image.new("L", (1, 1), 50), Image.new("I;16", (1, 1), 50 * 257), Image.new("LA", (1, 1), (50, 0))
    assert [as_seen(picture).getpixel((0, 0)) for picture in pictures] == [(50,) * 3, (50,) * 3, (128,) * 3]


def test_pictures_match_with_or_without_an_extension(tmp_path):
    for name in ("a.jpg", "b.png", "b.jpg", "c.1.png"):
        (tmp_path / name).touch()
    index = FileIndex(tmp_path, PICTURE_SUFFIXES)
    names = [index.find(image).name for image in ("a", "a.png", r"C:\old\a.JPG", "b.png", "c.1")]
    assert names == ["a.jpg", "a.jpg", "a.jpg", "b.png", "c.1.png"]
    with pytest.raises(gw.InputError, match="all match"):
        index.find("b")


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        (np.flipud, "upside down"),
        (np.transpose, "transposed"),
        (lambda values: values[:, :16], "32 rows and 16 columns"),
    ],
)
def test_maps_that_do_not_fit_their_images_are_refused(tmp_path, turn, message):
    rng = np.random.default_rng(1)
    table = random_table(rng, subjects=4, images=20, fixations=15)
    maps = {image: blob_map(rng, cells=32) for image in range(1, 21)}
    for image, values in maps.items():
        rows, columns = np.divmod(rng.choice(values.size, 60, p=values.ravel()), 32)
        table.loc[table["image"] == image, ["x", "y"]] = np.column_stack([columns + 0.5, (rows + 0.5) * 0.75])
        np.save(tmp_path / f"{image}.npy", values)
    gw.read_densities(tmp_path).check(read(table))
    for image, values in maps.items():
        np.save(tmp_path / f"{image}.npy", turn(values))
    with pytest.raises(gw.InputError, match=message):
        gw.read_densities(tmp_path).check(read(table))
