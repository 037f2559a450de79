"""Simulating a design from known parameters, and fitting it again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Unpack

import numpy as np
import pandas as pd

from gazewalk.arrays import generator
from gazewalk.data.scanpaths import Scanpaths, concatenate
from gazewalk.density.base import Densities
from gazewalk.models.model import Model
from gazewalk.models.simulation import simulate
from gazewalk.report import recovery
from gazewalk.runs.results import Results
from gazewalk.study.running import Resources, run_as
from gazewalk.studyfile.study import Study


def simulate_groups(
    model: Model,
    template: Scanpaths,
    maps: Densities,
    truths: pd.DataFrame,
    by: Sequence[str],
    rng: np.random.Generator,
) -> Scanpaths:
    """Each group's trials from its own row of `truths`, which has the `by` columns and parameters."""
    per_trial = template.trials[list(by)].merge(truths, how="left", on=list(by)).drop(columns=list(by))
    return simulate(model.completed_on(template, maps), template, maps, model.values(per_trial), rng, None)


def long_truths(truths: pd.DataFrame, by: Sequence[str], model: str, density: str) -> pd.DataFrame:
    """With a row for each group and parameter, to be joined to a run's parameters."""
    return truths.melt(list(by), var_name="parameter", value_name="truth").assign(model=model, density=density)


def recover(
    study: Study,
    out: str | PathLike[str],
    *,
    model: str | None = None,
    values: Mapping[str, float] | None = None,
    from_prior: bool = False,
    repeats: int = 1,
    **resources: Unpack[Resources],
) -> tuple[Results, pd.DataFrame]:
    """Simulate the study's training trials `repeats` times on its first density, and fit them on those same maps.

    The truth is `values`, and for the other free parameters their defaults or, with `from_prior`, a draw for each fit.
    Returns the results, and each parameter's bias, coverage and contraction.
    """
    chosen, values = study.model_to_fit(model), dict(values or {})
    chosen.values(values)
    training, by, density = study.training(), [*study.by, "repeat"], study.density_names[0]
    copies = [replace(training, trials=training.trials.copy()) for _ in range(repeats)]
    for number, copy in enumerate(copies, 1):
        copy.trials.insert(1, "repeat", str(number))
    template, maps, rng = concatenate(copies), study.densities(), generator("recovery", study.settings.fit.seed)
    truths = template.trials[by].drop_duplicates()
    for name, prior in chosen.priors.items():
        drawn = prior.from_normal(np.asarray(rng.standard_normal(() if name in chosen.shared else len(truths))))
        truths[name] = drawn if from_prior else chosen.parameters[name].default
    truths = truths.assign(**values)
    simulated = simulate_groups(chosen, template, maps, truths, by, rng)

    sampler = study.settings.fit.sampler if study.settings.fit.gives_draws else "importance"
    fit = study.settings.fit.model_copy(
        update={
            "models": (chosen.name,),
            "by": tuple(by),
            "test_fraction": 0,
            "folds": None,
            "split": "trial",
            "sampler": sampler,
            "pooling": "none",
        }
    )
    again = Study(study.path, study.settings.model_copy(update={"fit": fit}), simulated, {density: maps})
    results = run_as("recover", again, out, long_truths(truths, by, chosen.name, density), **resources)
    return results, recovery.recovered(results)[1]
