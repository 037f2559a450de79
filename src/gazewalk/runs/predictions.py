"""The posterior predictive checks: each fit's held-out trials, simulated many times."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from gazewalk.analysis import predictive
from gazewalk.arrays import generator
from gazewalk.data.scanpaths import Scanpaths, concatenate
from gazewalk.errors import InputError
from gazewalk.models import batches, simulation
from gazewalk.plots.style import OBSERVED
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits
from gazewalk.runs.simulations import source_label

REPEATS = 20


def _repeated(fits: Fits, case: Case, jobs: int) -> Scanpaths:
    """All trials of one repeat take the same draw, as they do in the real data."""
    test, rng = fits.study.data.take(case.test_trials), generator("checks", fits.study.settings.fit.seed, case.labels)
    model, maps, values = case.model.resolved(test, case.maps, fits.posteriors.get(case))
    template, repeat = simulation.repeated(test, REPEATS), np.tile(np.arange(REPEATS), len(test.trials))
    rows = rng.integers(batches.row_count(values), size=REPEATS)[repeat]
    paths = model.draw(template, maps, {name: each[rows] for name, each in values.items()}, rng, jobs)
    return replace(paths, trials=paths.trials.assign(**{predictive.REPEAT: repeat.astype(str)}))


def prediction_tables(fits: Fits) -> dict[str, pd.DataFrame]:
    """Each table has the amplitudes' rows and then the durations'."""
    study, cases = fits.study, fits.held_out_cases
    parts: dict[tuple[str, str], list[Scanpaths]] = {}
    for case, paths in zip(cases, fits.each(lambda *each: _repeated(fits, *each), cases), strict=True):
        parts.setdefault((case.model.name, case.density), []).append(paths)
    if not parts:
        return {}
    observed = study.data.take(np.unique(np.concatenate([case.test_trials for case in cases])))
    simulated = {key: concatenate(each) for key, each in parts.items()}
    tables: dict[str, dict[str, pd.DataFrame]] = {"distributions": {}, "group_means": {}, "turning_angles": {}}
    for measure in "amplitude", "duration":
        # A model without a timer copies the observed durations, so it has nothing to show there.
        shown = [key for key in simulated if measure == "amplitude" or study.models[key[0]].timer]
        sources = {OBSERVED: observed} | {source_label(study, *key): simulated[key] for key in shown}
        with suppress(InputError):  # trials of two fixations have no turns, and may have no scored duration
            if shown:
                tables["distributions"][measure] = predictive.distributions(sources, measure)
                by = study.by or ["subject"]
                tables["group_means"][measure] = predictive.group_means(sources, measure, by, same_images=True)
                tables["turning_angles"][measure] = predictive.by_turning_angle(sources, measure)
    return {
        name: pd.concat(each, names=[" measure"]).reset_index(level=0).reset_index(drop=True)
        for name, each in tables.items()
        if each
    }
