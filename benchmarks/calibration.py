"""Simulation-based calibration (Talts et al. 2018): `python benchmarks/calibration.py KIND [--studies 100]`.

Each study's parameters are drawn from the prior. It is simulated, and fitted on its true maps as `gazewalk run` would.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from synthetic import SIZE, synthetic_study

import gazewalk as gw
from gazewalk.inference import DEFAULT_BUDGET
from gazewalk.inference.joint.hierarchy import SD_SCALE
from gazewalk.runs.cases import cases_of
from gazewalk.runs.execution import fit_cases
from gazewalk.runs.stages import fit_in_stages
from gazewalk.study.recovery import simulate_groups
from gazewalk.studyfile.settings import StudySettings

BY = ["subject", "task"]


class Kind(NamedTuple):
    model: gw.Model
    observers: int
    tasks: int
    trials: int  # for each task
    fixations: int
    grid: int
    pooling: str = "none"


KINDS = {
    "single": Kind(gw.model("scenewalk2023"), 1, 1, 11, 20, 128),
    "small": Kind(gw.model("scenewalk2023"), 1, 1, 5, 12, 16),
    "shared": Kind(
        gw.model("scenewalk2023", shared=["omega_a", "gamma", "log10_zeta", "t_alpha", "q"]), 4, 1, 3, 12, 16
    ),
    "hierarchy": Kind(
        gw.model("scenewalk2023", fixed={"omega_a": 10, "sigma_f": 4, "gamma": 1, "eta": 0.5, "q": 5}),
        4,
        2,
        3,
        12,
        16,
        "partial",
    ),
    "plus": Kind(gw.model("scenewalk_plus"), 2, 1, 5, 12, 16),
}


def drawn(kind, rng):
    """Each fit's parameters, and the true values of what they have in common."""
    groups = pd.MultiIndex.from_product([map(str, range(kind.observers)), ["a", "b"][: kind.tasks]], names=BY)
    truths, common = groups.to_frame(index=False), {}
    for name, prior in kind.model.priors.items():
        z = rng.standard_normal((kind.observers, kind.tasks))
        if name in kind.model.shared:
            z[:] = z[0, 0]
            common[name] = prior.from_normal(z[0, 0])
        elif kind.pooling == "partial":
            center, (between, within) = rng.normal(), abs(rng.normal(0, SD_SCALE, 2))
            levels = center + rng.normal() * np.array([-1, 1]) / 2**0.5
            z = levels + between * rng.standard_normal((kind.observers, 1)) + within * z
            common[f"{name}.mean"] = prior.from_normal(center)
            common[f"{name}.contrast1"] = np.diff(prior.from_normal(levels))[0]
            for term, sd in ("observer", between), ("condition", within):
                common[f"{name}.sd_{term}"] = (prior.from_normal(center + sd) - prior.from_normal(center - sd)) / 2
        truths[name] = prior.from_normal(z).ravel()
    return truths, common


def ranks(kind, seed, jobs, budget=DEFAULT_BUDGET):
    """The share of the posterior below each true value: of what the fits have in common, and of the first fit's own."""
    rng = np.random.default_rng(seed)
    template, maps = synthetic_study(kind.observers, kind.tasks * kind.trials, kind.fixations, kind.grid, seed)
    trials = template.trials.copy()
    trials.insert(1, "task", np.where(trials["image"].astype(int) < kind.trials, "a", "b"))
    # What a model learns by counting must be the same in the simulation as in the fit.
    model, (truths, common) = kind.model.prepare(template, maps), drawn(kind, rng)
    data = simulate_groups(model, replace(template, trials=trials), maps, truths, BY, rng)

    table = {"fixations": "simulated", "position_unit": "deg", "duration_unit": "s"}
    fit = {"models": [model.name], "by": BY, "test_fraction": 0, "pooling": kind.pooling, "seed": seed}
    fit["max_evaluations"] = budget
    study = gw.Study(Path(), StudySettings(data=table, image={"size_deg": SIZE}, fit=fit), data, {"true": maps})
    cases = [replace(case, model=model) for case in cases_of(study, {model.name: model})]
    fits = fit_in_stages(study, cases, partial(fit_cases, study, jobs=jobs))
    if fits.failures:
        raise RuntimeError(fits.failures)
    everyone, first = (fits.posteriors[fits.cases[k]] for k in (0, fits.cases[0].is_shared))
    own = {name: (first.chains[name] < truths[name][0]).mean() for name in model.priors}
    return (
        own
        | {name: (everyone.chains[name] < value).mean() for name, value in common.items()}
        | {"converged": first.converged}
    )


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
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--budget", type=int, default=DEFAULT_BUDGET, help="max_evaluations. Ranks need few draws")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    table = pd.DataFrame(
        ranks(KINDS[options.kind], seed, options.jobs, options.budget) for seed in range(options.studies)
    )
    print(f"{table['converged'].sum()} of {len(table)} studies converged\n{verdict(table).round(3).to_string()}")


if __name__ == "__main__":
    main()
