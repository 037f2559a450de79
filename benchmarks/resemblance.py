"""How closely each model's simulations resemble a study's data: `python benchmarks/resemblance.py STUDY RESULTS`.

The measure is the Kolmogorov–Smirnov distance between observed and simulated values. It reuses the fits in RESULTS.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import gazewalk as gw
from gazewalk.output.folder import OutputFolder
from gazewalk.study.running import fitted_in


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


def main(study_file, folder):
    study = gw.load_study(study_file)
    with fitted_in(study, OutputFolder(Path(folder)), [], study.models) as (_, results):
        observed, *_ = found = [measures(paths) for paths in results.sources().values()]
        distances = [
            {name: stats.ks_2samp(observed[name], values).statistic for name, values in each.items()} for each in found
        ]
        print(pd.DataFrame(distances, list(results.sources())).round(3).iloc[1:].to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
