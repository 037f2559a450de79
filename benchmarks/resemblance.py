"""How closely each model's simulations resemble a study's data: `python benchmarks/resemblance.py RESULTS`.

The measure is the Kolmogorov–Smirnov distance between observed and simulated values.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import gazewalk as gw
from gazewalk.runs.simulations import sources


def measures(data):
    saccades, offsets = (
        gw.saccades(data),
        np.column_stack([data.column("x"), data.column("y")]) - data.size[data.trial_of] / 2,
    )
    return {
        "amplitude": saccades["amplitude"],
        "turning angle": saccades["turning_angle"].abs().dropna(),
        "distance to the centre": np.hypot(*offsets[data.position_scored].T),
        "duration": gw.durations(data)["duration"],
    }


def main(folder):
    results = gw.load_results(folder)
    scanpaths = sources(results.study, results.simulations)
    observed, *_ = found = [measures(paths) for paths in scanpaths.values()]
    distances = [
        {name: stats.ks_2samp(observed[name], values).statistic for name, values in each.items()} for each in found
    ]
    print(pd.DataFrame(distances, list(scanpaths)).round(3).iloc[1:].to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
