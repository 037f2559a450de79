"""Whether the default sampler finds narrow modes: `python benchmarks/modes.py [--observers 20]`.

Simulated observers follow some fixations with a tiny corrective saccade, which gives `sigma_a` a second mode under
1°. The default fit's evidence should be the sum of those of the ranges below and above 1°, fitted apart.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import special, stats
from synthetic import SIZE, synthetic_study

import gazewalk as gw

MODEL = gw.model("scenewalk2023", timing="none")
PRIOR = MODEL.priors["sigma_a"]


def with_corrections(data, rng):
    table = data.export()
    again = table[rng.random(len(table)) < rng.uniform(0.2, 0.5)].copy()
    again[["x", "y"]] = (again[["x", "y"]] + rng.normal(0, rng.uniform(0.1, 0.3), (len(again), 2))).clip(
        0.01, np.subtract(SIZE, 0.01)
    )
    table = pd.concat([table, again]).sort_index(kind="stable")
    table["index"] = table.groupby("image").cumcount() + 1
    return gw.read_fixations(table, position_unit="deg", duration_unit="ms", size_deg=SIZE)


def log_mass(low, high):
    return np.log(np.diff(stats.norm.cdf([low, high], PRIOR.mean, PRIOR.sd))[0])


def one_observer(seed, jobs):
    data, maps = synthetic_study(trials=4, grid=64, seed=seed)
    data, row = with_corrections(data, np.random.default_rng(seed)), {}
    for name, low, high in ("below", PRIOR.low, 1), ("above", 1, PRIOR.high), ("default", PRIOR.low, PRIOR.high):
        model = MODEL.variant(priors={"sigma_a": PRIOR.model_copy(update={"low": low, "high": high})})
        fit = gw.fit(model, data, maps, seed=seed, jobs=jobs)
        row[name] = fit.log_evidence + log_mass(low, high) - log_mass(PRIOR.low, PRIOR.high)
    gap = row["default"] - special.logsumexp([row["below"], row["above"]])
    return row | {"gap": gap, "share_below": (fit.draws["sigma_a"] < 1).mean(), "converged": fit.converged}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--observers", type=int, default=20)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    print(pd.DataFrame(one_observer(seed, options.jobs) for seed in range(options.observers)).round(2).to_string())
