"""Simulation-based calibration of the default sampler (Talts et al. 2018).

    python benchmarks/calibration.py [--draws 200]

Each draw from the prior is simulated at the paper's size, and fitted unrounded on its true maps.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats
from synthetic import synthetic_study

import gazewalk as gw


def ranks(model, template, maps, draws, jobs=None):
    """For each draw from the prior, the share of the posterior below each true value."""
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        truth = {name: float(prior.from_normal(rng.standard_normal())) for name, prior in model.priors.items()}
        posterior = gw.fit(model, model.simulate(template, maps, truth, seed=rng), maps, seed=seed, jobs=jobs)
        yield {**(posterior.draws < pd.Series(truth)).mean(), "converged": posterior.converged}


def verdict(table):
    """The 90% intervals' coverage, whether it is in the binomial 99% range, and a test of uniform ranks."""
    shares = table.drop(columns="converged")
    covered = ((shares >= 0.05) & (shares <= 0.95)).sum()
    return pd.DataFrame(
        {
            "coverage": covered / len(table),
            "in_range": covered.between(*stats.binom.interval(0.99, len(table), 0.9)),
            "uniform_p": shares.apply(lambda column: stats.kstest(column, "uniform").pvalue),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    rows = []
    for row in ranks(gw.model("scenewalk2023"), *synthetic_study(trials=11), options.draws, options.jobs):
        rows.append(row)
        if len(rows) % 50 == 0 or len(rows) == options.draws:
            table = pd.DataFrame(rows)
            print(f"{table['converged'].sum()} of {len(table)} fits converged\n{verdict(table).round(3)}\n", flush=True)


if __name__ == "__main__":
    main()
