import numpy as np
import pandas as pd
import pytest
from builders import STUDY, invoke, random_table, write_study
from PIL import Image

import gazewalk as gw

# In shares of the image from its top left: outside, face, face, eyes (on the face), sign, face; and never the cup.
PLACES = np.array([(0.5, 0.9), (0.1, 0.4), (0.3, 0.4), (0.2, 0.2), (0.9, 0.1), (0.1, 0.1)])
DURATIONS = [100, 200, 300, 400, 500, 600]
SHAPES = {
    "eyes": ("circle", [(0.2, 0.2)]),
    "face": ("rectangle", [(0.4, 0.5), (0.0, 0.0)]),
    "sign": ("polygon", [(0.6, 0.0), (1.0, 0.0), (1.0, 0.5)]),
    "cup": ("rectangle", [(0.7, 0.7), (0.9, 0.9)]),
}
SIZES = {"small": (400, 300), "tall": (600, 800)}
EXPECTED = pd.DataFrame(
    {
        "area": list(SHAPES),
        "entered": [True, True, True, False],
        "dwell": [0.4, 1.5, 0.5, 0],
        "fixations": [1, 4, 1, 0],
        "time_to_first": [0.6, 0.1, 1.0, np.nan],
        "revisits": [0, 1, 0, np.nan],
        "shared_fixations": [1, 1, 0, 0],
    }
)


def scene(unit="px", origin="top-left"):
    """The fixations, the areas' table and the geometry, as a user with these coordinates would write them."""
    geometry = {"position_unit": unit, "origin": origin, "sizes_px": SIZES, "pixels_per_degree": 20}
    fixations, areas, scale = [], [], 1 if unit == "px" else 1 / 20

    def written(shares, image):
        x, y = np.transpose(shares)
        moved = {"top-left": (x, y), "bottom-left": (x, 1 - y), "center": (x - 0.5, 0.5 - y)}[origin]
        return np.column_stack(moved) * SIZES[image] * scale

    for image in SIZES:
        own = pd.DataFrame(written(PLACES, image), columns=["x", "y"])
        fixations.append(
            own.assign(
                subject=1, image=image, duration=DURATIONS, mark=["", "face", "face", "[eyes, face]", "sign", "face"]
            )
        )
        for area, (shape, corners) in SHAPES.items():
            numbers = [*written(corners, image).ravel(), *[20 * scale] * (shape == "circle")]
            areas.append({"image": f"{image}.jpg", "area": area, "shape": shape, "points": " ".join(map(str, numbers))})
    return gw.read_fixations(pd.concat(fixations), duration_unit="ms", **geometry), pd.DataFrame(areas), geometry


def assert_expected(table, expected=EXPECTED):
    for image in SIZES:
        own = table[table["image"] == image].set_index("area").loc[expected["area"]].reset_index()
        pd.testing.assert_frame_equal(own[list(expected)], expected, check_dtype=False)


@pytest.mark.parametrize("origin", ["top-left", "bottom-left", "center"])
@pytest.mark.parametrize("unit", ["px", "deg"])
def test_shapes_give_the_known_answer_in_any_coordinates(unit, origin):
    data, table, geometry = scene(unit, origin)
    assert_expected(gw.area_measures(data, gw.read_areas(table, **geometry)))


def test_a_trackers_column_and_label_pictures_agree_with_the_shapes(tmp_path):
    data, table, geometry = scene()
    assert_expected(gw.area_measures(data, gw.column_areas("mark")), EXPECTED[:3])
    labels = np.zeros((20, 20), np.uint8)
    labels[:10, :8], labels[3:5, 3:5], labels[:4, 16:], labels[14:18, 14:18] = 2, 1, 3, 4
    for image, size in SIZES.items():
        Image.fromarray(labels).resize(size, Image.Resampling.NEAREST).save(tmp_path / f"{image}.png")
    painted = gw.area_measures(data, gw.label_areas(tmp_path, dict(enumerate(SHAPES, 1))))
    first = gw.area_measures(data, gw.read_areas(table, **geometry), overlap="first")
    pd.testing.assert_frame_equal(painted.iloc[:, :-1], first.iloc[:, :-1])
    assert first.query("area == 'face'")["dwell"].tolist() == pytest.approx([1.1, 1.1])
    with pytest.raises(gw.InputError, match="labels 2, 3, 4, which names lacks"):
        gw.area_measures(data, gw.label_areas(tmp_path, {1: "eyes"}))


def test_means_and_transitions_hide_neither_overlaps_nor_areas_that_nobody_entered():
    data, table, geometry = scene()
    areas = gw.read_areas(table.query("not (area == 'sign' and image == 'tall.jpg')"), **geometry)
    means = gw.area_means(data, areas).set_index(["area", "measure"])
    assert means.loc[("sign", "dwell"), ["mean", "trials"]].tolist() == [0.5, 1]
    assert means.loc[("cup", "time_to_first"), "trials"] == 0
    assert np.isnan(means.loc[("cup", "time_to_first"), "mean"])
    moves = gw.area_transitions(data, areas, by="image").query("image == 'small'")
    assert moves.set_index(["from_area", "to_area"])["share"].to_dict() == {
        ("(none)", "face"): 1,
        ("face", "face"): 0.5,
        ("face", "eyes + face"): 0.5,
        ("eyes + face", "sign"): 1,
        ("sign", "face"): 1,
    }


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"shape": "square"}, "no shape 'square'"),
        ({"shape": "rectangle", "points": "10,5 20,5"}, "no commas"),
        ({"shape": "circle", "points": "10 10 -3"}, "no width"),
        ({"shape": "circle", "points": "2000 10 3"}, "wholly outside"),
        ({"image": "another"}, "None of these images has an area"),
    ],
)
def test_a_slip_in_the_areas_is_named(changes, cause):
    data, table, geometry = scene()
    with pytest.raises(gw.InputError, match=cause):
        gw.area_measures(data, gw.read_areas(table.assign(**changes), **geometry))


def test_targets_found_by_each_saccade_with_trials_that_end_early_or_have_no_target():
    on_target = {1: [0, 1, 1, 0], 2: [0, 0], 3: [0, 0, 0, 1], 4: [0, 0, 0, 0], 5: [0, 0]}
    rows = [(subject, 100 + 200 * hit + k, 50) for subject, hits in on_target.items() for k, hit in enumerate(hits)]
    table = pd.DataFrame(rows, columns=["subject", "x", "y"]).assign(
        image="small", duration=200, target_x=300.0, target_y=55.0
    )
    table.loc[table["subject"] == 5, ["target_x", "target_y"]] = np.nan
    geometry = scene(origin="bottom-left")[2]
    found = gw.targets_found(gw.read_fixations(table, duration_unit="ms", **geometry), radius=1, **geometry)
    assert found["mean"].tolist() == [0, 0.25, 0.25, 0.5]
    assert found["searching"].tolist() == [4, 4, 2, 2]
    assert found["if_continued"].tolist() == [0, 0.25, 0.25, 0.625]


def test_a_report_shows_the_models_over_the_data_and_is_written_again_without_the_files(tmp_path):
    table = random_table(np.random.default_rng(1), subjects=4, task=["a", "b"]).assign(tx=16, ty=12)
    more = '[areas]\nshapes = "areas.csv"\n[search]\nperformance = false\nposition = ["tx", "ty"]\nradius = 4\n'
    path = write_study(tmp_path, table, more + '[fit]\nmodels = ["uniform"]\ngrid = 16\n', STUDY)
    (tmp_path / "areas.csv").write_text("image,area,shape,points\n*,middle,rectangle,8 6 24 18\n")
    gw.run_study(gw.load_study(path), tmp_path / "results", sections=lambda _: [])
    (tmp_path / "areas.csv").unlink()
    invoke("report", tmp_path / "results")
    means = pd.read_csv(tmp_path / "results/tables/area_means.csv").query("measure == 'fixations'")
    counts = means.groupby("source")["mean"].mean()
    assert counts["observed"] == (table["x"].between(8, 24) & table["y"].between(6, 18)).sum() / 32
    assert counts["uniform"] == pytest.approx(0.63 + 7 / 4, abs=0.8)
    assert (tmp_path / "results/figures/targets_found.pdf").exists()
