import numpy as np
import pandas as pd
import pytest
from builders import gazewalk, random_table, write_study
from PIL import Image

import gazewalk as gw
from gazewalk.analysis.start_position import start_deviation
from gazewalk.errors import InputError
from gazewalk.report import statistics
from gazewalk.report.items import Picture, Text
from gazewalk.study import preflight
from gazewalk.study.describing import describe_study

FIT = '[fit]\nmodels = ["density", "gaussian_aperture"]\ngrid = 16\n'


@pytest.fixture
def table():
    return random_table(np.random.default_rng(1), subjects=4, images=4, fixations=12, task=["count", "guess"])


def study_of(folder, table, more=""):
    return gw.load_study(write_study(folder, table, FIT + more))


def items_of(study, simulated=None):
    sections = statistics.sections(study, {"observed": study.data, **(simulated or {})})
    items = [item for section in sections for item in section.items]
    warnings = [item.text for item in items if isinstance(item, Text) and item.warning]
    return {item.name: item for item in items if not isinstance(item, Text)}, warnings


def test_the_command_describes_every_fixation_without_being_asked_for_anything(tmp_path, table):
    table = table[table["task"] == "count"].drop(columns="task")
    done = gazewalk("stats", write_study(tmp_path, table, FIT + "max_fixations = 3"), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    out = tmp_path / "statistics"
    steps = table.groupby(["subject", "image"])[["x", "y"]].diff().dropna()
    means = pd.read_csv(out / "tables/amplitude_means.csv")
    assert means[["mean", "count"]].to_numpy() == pytest.approx(np.array([[np.hypot(*steps.to_numpy().T).mean(), 176]]))
    page = (out / "report.html").read_text("utf-8")
    for name in ("landing_map", "horizontal_distance", "distance_by_latency", "pair_correlation"):
        assert f"figures/{name}.pdf" in page
        assert (out / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    with Image.open(out / "figures/density_movie.gif") as movie:
        assert movie.n_frames == 41


def test_a_run_has_only_what_the_file_asks_for(tmp_path, table):
    assert items_of(study_of(tmp_path, table)) == ({}, [])
    items, _ = items_of(study_of(tmp_path, table, '[statistics]\nshow = ["clustering"]'))
    assert list(items) == ["pair_correlation", "lag_distance"]
    assert set(items["lag_distance"].table["task"]) == {"count", "guess"}


def test_simulations_are_drawn_over_the_data(tmp_path, table):
    study = study_of(tmp_path, table, "[statistics]\nby = []\nbootstrap = 20")
    simulated = {name: model.simulate(study.data, study.densities(), seed=1) for name, model in study.models.items()}
    items, _ = items_of(study, simulated)
    for name in ("turning_angle_distribution", "horizontal_distance", "center_distance", "pair_correlation"):
        (ax,) = items[name].draw().axes
        lines = {line.get_gid(): line for line in ax.lines if line.get_gid()}
        assert list(lines) == ["observed", *simulated]
        assert len({tuple(line.get_ydata()) for line in lines.values()}) == 3
    assert set(items["duration_distribution"].table["source"]) == {"observed"}  # these models copy durations
    assert set(items["model_anova"].table["comparison"]) == {"density − gaussian_aperture"}


def test_users_columns_may_have_the_names_of_ours(tmp_path, table):
    left = table["image"] < 3
    table = table.assign(focus=table["task"], time=np.where(left, "$x^$", "<b>"), kind=np.where(left, "left", "plain"))
    settings = '[statistics]\nshow = ["start_position"]\nby = ["focus", "time"]\nfocus = "kind"\nbootstrap = 20'
    study = study_of(tmp_path, table, settings)
    simulated = {"density": study.models["density"].simulate(study.data, study.densities(), seed=1)}
    items, _ = items_of(study, simulated)
    curves = items["horizontal_distance_by_focus"].table
    assert list(curves)[:6] == ["focus_", "time_", "start_side", "focus", "source", "time"]
    assert (set(curves["focus_"]), set(curves["focus"])) == ({"count", "guess"}, {"left", "plain"})
    shown = items["start_deviation"].table.query("focus_ == 'count' and time == '<b>'")
    alone = start_deviation(study.data, simulated, ["focus", "time"]).query("focus == 'count' and time == '<b>'")
    assert shown["signed"].item() == pytest.approx(alone["signed"].item())


def test_a_condition_is_not_taken_for_an_error_band(tmp_path, table):
    settings = '[statistics]\nshow = ["saccades"]\nby = ["se", "low"]'
    items, _ = items_of(study_of(tmp_path, table.assign(se=table["task"], low="a"), settings))
    (ax,) = items["direction_distribution"].draw().axes
    assert [line.get_gid() for line in ax.lines] == ["se count, low a", "se guess, low a"]
    assert not ax.collections


def test_what_the_data_cannot_answer_is_named_and_stops_nothing_else(tmp_path, table):
    items, warnings = items_of(study_of(tmp_path, table.query("subject == 1 and index < 3"), "[statistics]"))
    assert isinstance(items["amplitude_distribution"], Picture)
    assert "pair_correlation" not in items
    assert any("turning angle distribution. There are no successive saccades" in text for text in warnings)
    assert any("pair correlation" in text and "two observers" in text for text in warnings)


def test_bad_onsets_stop_only_what_needs_a_clock(tmp_path, table):
    table = table.assign(onset=0)
    with pytest.raises(InputError, match="onset does not rise"):
        preflight.check(study_of(tmp_path, table, "[statistics]"))
    study = study_of(tmp_path, table, '[statistics]\nshow = ["clustering"]')
    simulated = {"density": study.models["density"].simulate(study.data, study.densities(), seed=1)}
    assert set(items_of(study, simulated)[0]["lag_distance"].table["source"]) == {"observed", "density"}


def test_central_starts_get_that_section_only_on_request(tmp_path, table):
    table.loc[table["index"] == 1, "x"] = 16.1
    assert "horizontal_distance" not in items_of(study_of(tmp_path, table, "[statistics]"))[0]
    items, warnings = items_of(study_of(tmp_path, table, '[statistics]\nshow = ["start_position"]'))
    assert "horizontal_distance" in items
    assert "start at the image's midline" in warnings[0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('by = ["tasks"]', "statistics.by names 'tasks', which is not a column"),
        ('focus = "kind"', "focus names 'kind', which is not a column"),
        ('focus = "task"', 'Call the images that have a focus "left" and "right"'),
        ('density = "deepgaze"', "no density 'deepgaze'"),
        ('show = ["saccade"]', "should be 'saccades', 'start_position'"),
        ("amplitudes = [8, 3]", "shortest and a longest"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(tmp_path, table, setting, message):
    with pytest.raises(InputError, match=message):
        preflight.check(study_of(tmp_path, table, f"[statistics]\n{setting}"))


@pytest.mark.parametrize("name", ["scores.csv", "report.html"])
def test_it_replaces_neither_a_run_nor_a_users_file(tmp_path, table, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="another --out"):
        describe_study(study_of(tmp_path, table), tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "tables").exists()
