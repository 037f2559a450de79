import io

import numpy as np
import pandas as pd
import pytest
from builders import blob_map, invoke, one_trial, random_table, read, write_study
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import gazewalk as gw
from gazewalk.plots.drawing import draw_scanpaths
from gazewalk.study.animation import animate_trial, maps_through_trial
from gazewalk.study.prediction import predict_scanpaths

TRIAL = one_trial([8, 24, 16], [6, 6, 18], [0.3, 0.2, 0.25])
MAPS = gw.densities_from_arrays({"a": blob_map(np.random.default_rng(1))}, grid=32)


def run(*arguments):
    return invoke(*arguments).output


def test_the_stimulus_density_and_fixations_share_their_coordinates():
    picture, density = np.zeros((24, 32, 3)), np.zeros((16, 16))
    picture[:6, :8, 0], density[12:, :4] = 1, 1
    figure = draw_scanpaths(TRIAL, picture, density)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()

    def colour(panel, x, y):
        column, height = figure.axes[panel].transData.transform((x, y)).astype(int)
        return (np.asarray(canvas.buffer_rgba())[-height, column, :3] > 100).tolist()

    assert [colour(0, 4, 3), colour(0, 4, 21), colour(0, 8, 6)] == [[1, 0, 0], [0, 0, 0], [0, 1, 1]]
    assert [colour(1, 4, 21), colour(1, 28, 21), colour(1, 4, 3)] == [[1, 1, 1], [0, 0, 0], [0, 0, 0]]


def test_maps_relax_between_saccades_as_the_closed_form_says():
    frames, maps = maps_through_trial(gw.model("scenewalk2023", start="zero"), TRIAL, MAPS, {"omega_a": 20}, step=0.02)
    assert frames["position"].value_counts(sort=False).tolist() == [15, 10, 13]
    # Tagging's input sums to 1 in every phase. The maps are held from the choice, 50 ms before a fixation ends.
    time = np.minimum(frames["time"], np.array([0.25, 0.45, 0.7])[frames["position"]])
    np.testing.assert_allclose(maps["tagging"].sum(axis=(1, 2)), 1 - np.exp(-2 * time), rtol=1e-4)
    np.testing.assert_allclose(maps["attention"][:15].sum(axis=(1, 2)), 1 - np.exp(-20 * time[:15]), rtol=1e-4)
    chosen = gw.model("scenewalk2023", start="zero").predict(TRIAL, MAPS, {"omega_a": 20})
    np.testing.assert_allclose(maps["target"][[14, 24, 37]], chosen, rtol=1e-5)


@pytest.mark.parametrize(("name", "panels"), [("scenewalk2023", 3), ("density", 1)])
def test_a_gif_plays_at_the_given_speed(name, panels):
    gif = Image.open(io.BytesIO(animate_trial(gw.model(name), TRIAL, MAPS, step=0.125, speed=1)))
    delays = [gif.seek(frame) or gif.info["duration"] for frame in range(gif.n_frames)]
    assert (gif.n_frames, gif.width) == (6, 360 * panels)
    assert sum(delays[:4]) == 500


def test_an_animation_refuses_what_it_cannot_show():
    for options, message in ({"step": 1e-4, "speed": 1e-3}, "over 1000 frames"), ({"speed": 10}, "would not last"):
        with pytest.raises(gw.InputError, match=message):
            animate_trial(gw.model("density"), TRIAL, MAPS, **options)
    with pytest.raises(gw.InputError, match="one trial, not 12"):
        animate_trial(gw.model("density"), read(random_table(np.random.default_rng(1))), MAPS)


@pytest.fixture
def spot(tmp_path, base_install):
    """A red square at a quarter of the width and three quarters of the height."""
    picture = Image.new("RGB", (400, 300), "grey")
    picture.paste("red", (80, 205, 120, 245))
    picture.save(tmp_path / "spot.png")
    return tmp_path / "spot.png"


def test_predict_writes_scanpaths_that_find_the_one_object(spot, tmp_path):
    out = tmp_path / "out"
    assert "32.0° × 24.0°. That size is assumed" in run("predict", spot, "--out", out)
    table = pd.read_csv(out / "spot_scanpaths.csv")
    assert table.query("index == 1")[["x", "y"]].to_numpy().tolist() == [[16, 12]] * 20
    later = table.query("index > 1")
    assert (np.hypot(later["pixel_x"] - 100, later["pixel_y"] - 225) < 50).mean() > 0.4  # by chance, 0.065
    assert 150 < later["duration"].mean() < 450
    assert Image.open(out / "spot_scanpaths.png").format == "PNG"
    data = read(out / "spot_scanpaths.csv")
    assert np.median(gw.read_densities(out / "maps").at_fixations(data)) > 5 / 128**2

    (out / "spot_scanpaths.csv").write_text("mine")
    with pytest.raises(gw.InputError, match="never overwrites"):
        run("predict", spot, "--out", out)


def test_predict_says_which_saliency_it_used_and_takes_a_map_from_a_file(spot, tmp_path):
    said = run("predict", spot, "--observers", 1, "--out", tmp_path / "out")
    assert "the graph-based saliency" in said
    assert 'pip install ".[learned]"' in said
    corner = np.zeros((30, 40))
    corner[:8, -10:] = 1
    np.save(tmp_path / "corner.npy", corner)
    np.save(tmp_path / "turned.npy", corner.T)
    prediction = predict_scanpaths(spot, seed=1, saliency=tmp_path / "corner.npy")
    assert prediction.heat[:48, -48:].sum() > 0.7
    for saliency, message in [
        ("learned", r'needs the extra "learned".*pip install'),
        ("learnt", 'is not "learned" or "graph"'),
        (tmp_path / "turned.npy", "transpose or crop it"),
    ]:
        with pytest.raises(gw.InputError, match=message):
            predict_scanpaths(spot, seed=1, saliency=saliency)


def test_the_default_observers_differ_and_are_the_same_people_on_every_picture(spot):
    spot.with_name("copy.png").write_bytes(spot.read_bytes())
    first, second = (
        predict_scanpaths(spot.with_name(name), seed=1, observers=30, fixations=100).table
        for name in ("spot.png", "copy.png")
    )
    paces = [np.log(each["duration"]).groupby(each["subject"]).mean() for each in (first, second)]
    assert np.corrcoef(*paces)[0, 1] > 0.5
    # Everyone starts at the centre and goes to the spot, so only the later saccades are independent.
    steps = [each["y"].diff()[each["index"] > 5] for each in (first, second)]
    assert abs(np.corrcoef(*steps)[0, 1]) < 0.15


def test_predictions_follow_their_seed_and_size(spot):
    first, again, other = (predict_scanpaths(spot, seed=seed, pixels_per_degree=20) for seed in (1, 1, 2))
    assert first.table.equals(again.table)
    assert not first.table.equals(other.table)
    assert first.scanpaths.size[0].tolist() == [20, 15]
    assert predict_scanpaths(spot, seed=1, width_deg=20).table.equals(first.table)
    for options, message in [
        ({"width_deg": 400}, "would be 400° × 300°"),
        ({"width_deg": 20, "pixels_per_degree": 20}, "Remove one"),
        ({"model": gw.model("momentum")}, "needs observed fixations"),
        ({"model": gw.model("center_bias")}, "needs observed fixations"),
    ]:
        with pytest.raises(gw.InputError, match=message):
            predict_scanpaths(spot, seed=1, **options)


def test_draw_and_animate_keep_labels_apart_and_inside_their_folder(tmp_path):
    table = random_table(np.random.default_rng(1), images=["../up", "a b", "a_b"], fixations=3)
    study, out = write_study(tmp_path, table, "[fit]\ngrid = 16"), tmp_path / "out"
    run("draw", study, "--model", "density", "--out", out)
    assert len({path.name.casefold() for path in out.glob("*.png")}) == 3
    said = run("animate", study, "--where", "image=../up", "--fixations", 2, "--step-ms", 100, "--out", out)
    assert "subject 1, image ../up, trial 1, the first of 3" in said
    (gif,) = out.glob("*.gif")
    assert Image.open(gif).n_frames == np.ceil(table["duration"][:2].sum() / 100)
    assert {path.name for path in tmp_path.iterdir()} == {"fixations.csv", "study.toml", "out"}


def test_draw_shows_the_stimulus_or_says_that_it_is_missing(spot, tmp_path):
    table = random_table(np.random.default_rng(1), images=["spot", "lost"], fixations=3)
    study = write_study(tmp_path, table, 'folder = "."\n[fit]\ngrid = 16')
    run("draw", study, "--where", "image=spot", "--out", tmp_path / "out")
    pixels = np.asarray(Image.open(tmp_path / "out/image_spot.png").convert("RGB")).astype(int)
    rows, columns = np.nonzero((pixels[..., 0] > 250) & (pixels[..., 1] < 60))
    assert np.median(rows) > len(pixels) / 2
    assert np.median(columns) < pixels.shape[1] / 4
    with pytest.raises(gw.InputError, match="no picture for image 'lost'"):
        run("draw", study, "--where", "image=lost", "--out", tmp_path / "out")


def test_one_observer_can_be_drawn_without_a_density(tmp_path):
    study = write_study(tmp_path, random_table(np.random.default_rng(1), subjects=1, images=1))
    with pytest.raises(gw.InputError, match="add --no-density"):
        run("draw", study, "--out", tmp_path / "out")
    run("draw", study, "--no-density", "--pdf", "--out", tmp_path / "out")
    assert (tmp_path / "out/image_1.pdf").read_bytes().startswith(b"%PDF")


def fit_of_one(name, draws):
    """As a posterior of scenewalk2023 with every other parameter held, `sigma_f` at 1."""
    model = gw.model("scenewalk2023")
    held = {other: model.parameters[other].default for other in model.priors if other != name} | {"sigma_f": 1}
    checks = pd.DataFrame({"ess": 2.0, "r_hat": 1.0, "pareto_k": 0.0, "sampler": "dream"}, index=[name])
    settings = {"model": model.name} | model.variant(fixed=held).settings()
    return gw.Posterior({name: np.array([draws])}, checks, True, settings)


def test_a_stored_fit_gives_the_parameters(spot, tmp_path):
    fit = fit_of_one("q", [9.0, 11.0])
    (tmp_path / "fit.nc").write_bytes(fit.to_netcdf())
    run("predict", spot, "--posterior", tmp_path / "fit.nc", "--out", tmp_path / "out")
    durations = pd.read_csv(tmp_path / "out/spot_scanpaths.csv").query("index > 1")["duration"]
    default = predict_scanpaths(spot, seed=1, model=gw.model("scenewalk2023")).table.query("index > 1")["duration"]
    assert durations.mean() / default.mean() == pytest.approx(10 / 5, rel=0.15)  # a Gamma's mean is q / rate
    with pytest.raises(gw.InputError, match="fit of scenewalk2023, and this model, density, is another variant"):
        run("predict", spot, "--posterior", tmp_path / "fit.nc", "--model", "density")

    spread = fit_of_one("omega_a", [5.0, 35.0])
    of_posterior, of_mean = (
        maps_through_trial(gw.model("scenewalk2023"), TRIAL, MAPS, given)[1]
        for given in (spread, {"omega_a": 20, "sigma_f": 1})
    )
    np.testing.assert_allclose(of_posterior["tagging"], of_mean["tagging"], rtol=1e-5)
