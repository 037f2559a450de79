"""Chapter 2 of Rothkegel (2018) in simulation: from a start at one side, tagging drives gaze past the midline.

    python recipes/start_position.py STUDY [FIGURE]

The study supplies densities, durations and saccades to learn from. Each density also appears mirrored, so that no
side holds more of interest and only a model's dynamics can carry mean gaze across the middle.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import gazewalk as gw
from gazewalk.analysis.start_position import horizontal_distance, overshoot
from gazewalk.data.scanpaths import concatenate
from gazewalk.plots.statistics import plot_statistic
from gazewalk.plots.style import panels, shared_legend, styled

MODELS = ("density", "gaussian_aperture", "momentum", "scenewalk2015", "scenewalk2015_momentum")
START_FROM_EDGE = 4.56  # degrees; the thesis's cross was 5.6° from the edge of a screen with a grey border
FIRST_DURATION = 0.609  # seconds; the mean in that experiment (§2.3.3), far longer than after a sudden onset


def mirrored_maps(study: gw.Study, grid: int) -> gw.Densities:
    # An observer who is not in the study gets the map of everyone who is.
    maps = {image: study.densities().map(image=image, subject="") for image in study.data.trials["image"].unique()}
    return gw.densities_from_arrays(
        maps | {f"{name} mirrored": each[:, ::-1] for name, each in maps.items()}, grid=grid
    )


def side_starts(data: gw.Scanpaths) -> gw.Scanpaths:
    """Each trial on its image and on the mirror image, starting on the left and on the right by turns.

    `momentum` copies the first saccade, so that keeps its observed length and is turned inwards.
    """
    first = data.bounds[:-1]
    x, y, (width, height) = data.column("x").copy(), data.column("y").copy(), data.size.T
    x[first + 1], y[first + 1] = START_FROM_EDGE + abs(x[first + 1] - x[first]), height / 2 + y[first + 1] - y[first]
    x[first], y[first] = START_FROM_EDGE, height / 2
    duration = np.where(data.position_in_trial == 0, FIRST_DURATION, data.column("duration"))
    from_right = (np.arange(len(data.trials)) % 2 == 1)[data.trial_of]
    x = np.where(from_right, width[data.trial_of] - x, x)
    moved = replace(data, fixations=data.fixations.assign(x=x, y=y, duration=duration))
    return concatenate([moved, replace(moved, trials=data.trials.assign(image=data.trials["image"] + " mirrored"))])


def run(study: gw.Study, repeats: int = 5, grid: int = 128, seed: int = 1) -> dict[str, pd.DataFrame]:
    """Each model's `curves` of horizontal distance and its `overshoot`.

    Noise alone raises a curve's maximum, so each trial is simulated several times.
    """
    rng, data, maps = np.random.default_rng(seed), study.data.recorded, mirrored_maps(study, grid)
    design = side_starts(data.take(data.counts > 1))
    paths = {
        name: gw.model(name).prepare(data, maps).simulate(design, maps, seed=rng, repeats=repeats) for name in MODELS
    }
    tables = {
        "curves": {name: horizontal_distance(each, seed=rng) for name, each in paths.items()},
        "overshoot": {name: overshoot(each, until=5) for name, each in paths.items()},
    }
    return {name: pd.concat(parts, names=["model"]).reset_index(level=0) for name, parts in tables.items()}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    results = run(gw.load_study(sys.argv[1]))
    print(results["overshoot"].round(2).to_string(index=False))
    with styled():
        figure, (ax,) = panels(1, size=(6.5, 4))
        plot_statistic(results["curves"], ax, "time", hue="model")
        ax.axhline(results["curves"]["midline"].iloc[0], color="black", linestyle="--", linewidth=0.8, gid="midline")
        ax.set(xlabel="time (s)", ylabel="horizontal distance from the start (°)")
        shared_legend(figure)
        figure.savefig(sys.argv[2] if len(sys.argv) > 2 else "start_position.pdf")
