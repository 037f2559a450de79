"""Planning a study: how many observers and trials a contrast needs."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np
import pandas as pd

from gazewalk.analysis.power import Effect, power
from gazewalk.arrays import generator
from gazewalk.errors import InputError, choices
from gazewalk.fitting.fit import checked_fit
from gazewalk.fitting.method import Method
from gazewalk.fitting.workers import run_fits
from gazewalk.progress import Progress, no_progress
from gazewalk.studyfile.study import Study


def plan_study(
    study: Study,
    parameter: str,
    effect: Effect,
    observers: Sequence[int],
    trials: Sequence[int],
    *,
    model: str | None = None,
    values: Mapping[str, float] | None = None,
    fits: int = 40,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """The power of a difference in `parameter`, for each number of observers and of training trials a condition.

    Trials like the study's, on its maps, are simulated from the model's defaults and `values`, and fitted `fits` times
    for each number of trials.
    """
    chosen = study.prepared(study.model_to_fit(model))
    chosen.values(values or {})
    if parameter not in chosen.priors:
        raise InputError(f"{parameter} is not a free parameter of {chosen.name}. {choices(parameter, chosen.priors)}")
    typical = {name: chosen.parameters[name].default for name in chosen.priors} | dict(values or {})
    # Neither the shared parameters nor those of the other item bear on this one's error.
    is_timer = parameter in chosen.timer_parameters
    free = {
        name for name in chosen.priors if (name in chosen.timer_parameters) == is_timer and name not in chosen.shared
    } | {parameter}
    chosen = chosen.variant(fixed={name: value for name, value in typical.items() if name not in free})

    prior, center = chosen.priors[parameter], typical[parameter]
    if not all(prior.low < center + side * effect.difference / 2 < prior.high for side in (-1, 1)):
        raise InputError(
            f"{parameter} = {center:g} ± {abs(effect.difference) / 2:g} leaves its "
            "prior's range. Use --set, or a smaller effect."
        )
    reach = max(
        abs(effect.difference) / 2 + 2 * np.hypot(effect.observer_sd, effect.interaction_sd), 0.5 * prior.variance**0.5
    )
    truths = np.linspace(
        max(center - reach, (center + 3 * prior.low) / 4), min(center + reach, (center + 3 * prior.high) / 4), fits
    )

    rng, maps, method = (
        generator("planning", study.settings.fit.seed),
        study.densities(),
        Method(seed=study.settings.fit.seed),
    )
    usable, planned = np.flatnonzero(study.data.per_trial(study.data.position_scored)), []
    for count in trials:
        for truth in truths:
            template = study.data.take(rng.choice(usable, count, replace=count > len(usable)))
            planned.append(
                checked_fit(
                    chosen, chosen.simulate(template, maps, typical | {parameter: truth}, seed=rng), maps, method
                )
            )
    estimates, converged = np.zeros((2, len(trials), fits))
    with closing(run_fits(planned, jobs)) as outcomes:
        for done, (position, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Exception):
                raise outcome
            estimates.flat[position], converged.flat[position] = (
                outcome[0].chains[parameter].mean(),
                outcome[0].converged,
            )
            progress("Fitting simulated observers", done, len(planned))
    return pd.DataFrame(
        {
            "observers": people,
            "trials": count,
            **power(truths, estimates[k], effect, people, rng),
            "converged": converged[k].all(),
        }
        for k, count in enumerate(trials)
        for people in observers
    )
