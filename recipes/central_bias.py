"""Chapter 3 of Rothkegel (2018) in simulation: the later the first saccade, the less it is drawn to the centre.

    python recipes/central_bias.py STUDY [FIGURE]

The study supplies densities and durations. As in Experiment 1, trials start at the side after a pre-trial fixation
time of 0 to 1000 ms. `startmap` begins with attention at the centre, and `scenewalk2017` is the same without that.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import gazewalk as gw
from gazewalk.analysis.central_bias import center_distance, distance_by_latency, latency_model
from gazewalk.plots.statistics import plot_statistic
from gazewalk.plots.style import panels, shared_legend, styled

MODELS = ("startmap", "scenewalk2017")
PRETRIAL_MS = ("0", "125", "250", "500", "1000")
START_FROM_EDGE = 4.56  # degrees


def experiment(data: gw.Scanpaths, trials: int, rng: np.random.Generator) -> gw.Scanpaths:
    """Trials drawn from the data, each with a side to start from and a pre-trial time."""
    design = data.take(rng.integers(len(data.trials), size=trials))
    width, height = design.size.T
    fixations = design.fixations.copy()
    x = np.where(rng.random(trials) < 0.5, START_FROM_EDGE, width - START_FROM_EDGE)
    fixations.loc[design.bounds[:-1], ["x", "y"]] = np.column_stack([x, height / 2])
    labels = design.trials[["subject", "image"]].assign(trial=np.arange(trials).astype(str))
    labels.insert(1, "pretrial", rng.choice(PRETRIAL_MS, trials))
    return replace(design, trials=labels, fixations=fixations, uncut=None)


def run(study: gw.Study, trials: int = 5000, fixations: int = 10, seed: int = 1) -> dict[str, pd.DataFrame]:
    """Each model's distance to the centre over time, by quintile of latency, and as a mixed model of latency."""
    rng = np.random.default_rng(seed)
    design = experiment(study.data.recorded.first(fixations), trials, rng)
    paths = {name: gw.model(name).simulate(design, study.densities(), seed=rng) for name in MODELS}
    statistics = {
        "curves": lambda each: center_distance(each, "pretrial", until=2),
        "quintiles": distance_by_latency,
        "mixed_model": lambda each: latency_model(each, by=[]),
    }
    return {
        name: pd.concat([statistic(each).assign(model=model) for model, each in paths.items()], ignore_index=True)
        for name, statistic in statistics.items()
    }


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    results = run(gw.load_study(sys.argv[1]))
    print(results["quintiles"].round(2).to_string(index=False), end="\n\n")
    print(results["mixed_model"][["model", "term", "estimate", "se", "t", "p"]].to_string(index=False))
    with styled():
        figure, (over_time, by_latency) = panels(2, size=(4.4, 3.6))
        curves = results["curves"].query("model == 'startmap'")
        plot_statistic(curves.assign(wait=curves["pretrial"] + " ms"), over_time, "time", hue="wait")
        over_time.set(title="startmap", xlabel="time (s)", ylabel="distance to the centre (°)")
        palette = dict(zip(MODELS, ("black", "0.6"), strict=True))
        plot_statistic(results["quintiles"], by_latency, "latency", hue="model", palette=palette)
        by_latency.set(title="second fixation", xlabel="latency since image onset (s)", ylabel="")
        shared_legend(figure)
        figure.savefig(sys.argv[2] if len(sys.argv) > 2 else "central_bias.pdf")
