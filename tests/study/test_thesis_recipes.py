import runpy
from pathlib import Path

import pytest


def recipe(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "recipes" / f"{name}.py"))["run"]


def test_only_tagging_overshoots_the_midline(potsdam):
    tables = recipe("start_position")(potsdam, repeats=3, grid=32)
    past = tables["overshoot"].set_index("model")["overshoot"]
    assert past[["scenewalk2015", "scenewalk2015_momentum"]].min() > 0.5
    assert past[["density", "gaussian_aperture", "momentum"]].max() < 0.5
    # The mirrored maps favour no side, so independent draws from them settle on the midline.
    settled = tables["curves"].query("model == 'density' and time > 1")
    assert settled["mean"].mean() == pytest.approx(settled["midline"].mean(), abs=0.1)


def test_with_a_start_map_a_later_saccade_lands_further_from_the_centre(potsdam):
    tables = recipe("central_bias")(potsdam, trials=2000, fixations=2)
    slopes = tables["mixed_model"].query("term == 'latency'").set_index("model")
    assert slopes.at["startmap", "t"] > 4
    assert slopes.at["scenewalk2017", "p"] > 0.01
    means = tables["quintiles"].query("model == 'startmap'").set_index("quintile")["mean"]
    assert means[1] < means[3] < means[5]
    assert means[5] - means[1] > 1
