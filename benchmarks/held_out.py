"""Our models' held-out gains in space on a study, from quick fits: python benchmarks/held_out.py study.toml"""

import sys

import numpy as np
import pandas as pd

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_mean
from gazewalk.fitting.method import Method
from gazewalk.runs.cases import cases_of
from gazewalk.runs.execution import fit_cases
from gazewalk.runs.stages import fit_separately

MODELS = ("density", "scenewalk2023", "scenewalk_plus")

if __name__ == "__main__":
    study = gw.load_study(sys.argv[1])
    for name in MODELS:
        cases = cases_of(study, {name: gw.model(name).with_timer(None)}, Method(sampler="laplace"))
        fits = fit_separately(study, cases, fit_cases)
        scores = pd.concat([table for _, table in fits.held_out_bits.values()], ignore_index=True).dropna(
            subset="spatial_bits"
        )
        gains = scores["spatial_bits"] + np.log2(study.settings.fit.grid**2)
        found = clustered_mean(gains, pd.Series(1.0, gains.index), scores[["subject", "image"]])
        print(
            f"{name}: {len(gains)} fixations," + " {mean:.2f} bits each ({low:.2f} to {high:.2f})".format(**found),
            flush=True,
        )
