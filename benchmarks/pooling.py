"""Partial pooling against separate fits, on simulated studies: `python benchmarks/pooling.py [STUDIES] [--from-prior]`.

Each has 10 observers, two tasks and two trials in each. Its population is drawn anew, near the model's defaults or from
the hierarchy's own prior. All nine parameters are free, on a grid of 32² to save time.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from synthetic import SIZE, synthetic_study

import gazewalk as gw
from gazewalk.inference.hierarchy import SD_SCALE
from gazewalk.progress import no_progress
from gazewalk.runs.cases import cases_of
from gazewalk.runs.execution import fit_cases
from gazewalk.runs.stages import fit_in_stages
from gazewalk.study.recovery import simulate_groups
from gazewalk.studyfile.settings import StudySettings

MODEL, BY, OBSERVERS = gw.model("scenewalk2023"), ["subject", "task"], 10


def population(default, from_prior, rng):
    """The two tasks' means, and the SDs between observers and within them, where the prior is standard normal."""
    if from_prior:
        return rng.normal() + rng.normal() * np.array([-1, 1]) / 2**0.5, *abs(rng.normal(0, SD_SCALE, 2))
    return default + rng.normal(0, 0.15, 2), 0.2, 0.1


def one_study(seed, from_prior):
    rng, (template, maps) = np.random.default_rng(seed), synthetic_study(OBSERVERS, 4, grid=32, seed=seed)
    trials = template.trials.copy()
    trials.insert(1, "task", np.where(trials["image"].astype(int) < 2, "a", "b"))
    truths, contrasts = trials[BY].drop_duplicates(), {}
    for name, prior in MODEL.priors.items():
        levels, between, within = population(prior.to_normal(np.array(MODEL.parameters[name].default)), from_prior, rng)
        truths[name] = prior.from_normal(
            levels + rng.normal(0, between, (OBSERVERS, 1)) + rng.normal(0, within, (OBSERVERS, 2))
        ).ravel()
        contrasts[name] = np.diff(prior.from_normal(levels))[0]
    data = simulate_groups(MODEL, replace(template, trials=trials), maps, truths, BY, rng)

    table = {"fixations": "simulated", "position_unit": "deg", "duration_unit": "s"}
    fit = {"models": [MODEL.name], "test_fraction": 0, "pooling": "partial", "seed": seed}
    study = gw.Study(Path(), StudySettings(data=table, image={"size_deg": SIZE}, fit=fit), data, {"true": maps})
    results = fit_in_stages(study, cases_of(study), partial(fit_cases, study), no_progress)
    truth = truths.melt(BY, var_name="parameter", value_name="truth")
    found = results.population.query("kind == 'contrast'").set_index("parameter")
    errors = {
        name: each.parameters.merge(truth)
        .set_index("parameter")
        .eval("(mean - truth) ** 2")
        .groupby("parameter")
        .mean()
        for name, each in (("separate", results.separate), ("pooled", results))
    }
    return pd.DataFrame(
        {
            **errors,
            "covered": pd.Series(contrasts)[found.index].between(found["q05"], found["q95"]),
            "converged": found["converged"],
        }
    )


def main(studies, from_prior):
    rows = []
    for seed in range(studies):
        rows.append(one_study(seed, from_prior))
        table = pd.concat(rows)
        low, high = np.array(stats.binom.interval(0.99, len(table), 0.9)) / len(table)
        print(
            f"{table['covered'].mean():.0%} of {len(table)} contrasts' 90% intervals cover (99% range "
            f"{low:.0%} to {high:.0%}); {table['converged'].mean():.0%} converged",
            flush=True,
        )
    print(
        "root mean squared error of individual parameters:\n",
        (table[["separate", "pooled"]].groupby(level=0).mean() ** 0.5).round(3),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="?", type=int, default=10)
    parser.add_argument("--from-prior", action="store_true")
    main(**vars(parser.parse_args()))
