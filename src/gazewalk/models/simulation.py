"""Scanpaths drawn from a model, mirroring observed trials."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.models import batches
from gazewalk.models.definition import Definition
from gazewalk.models.parameters import Values


def repeated(data: Scanpaths, repeats: int) -> Scanpaths:
    """Each trial `repeats` times over. The copies of trial 3 are 3.1, 3.2 and so on."""
    if repeats < 1:
        raise InputError(f"repeats is {repeats}, but should be at least 1.")
    if repeats == 1:
        return data
    copies = replace(data, uncut=None).take(np.repeat(np.arange(len(data.trials)), repeats))
    numbers = np.tile([f".{k + 1}" for k in range(repeats)], len(data.trials))
    return replace(copies, trials=copies.trials.assign(trial=copies.trials["trial"] + numbers))


def simulate(
    model: Definition, data: Scanpaths, maps: Densities, values: Values, rng: np.random.Generator, jobs: int | None
) -> Scanpaths:
    """`values` has a row for each trial. Trials keep their start, first duration and length, and have no gaps."""
    noise = np.zeros((len(data), 4))
    noise[:, :3] = rng.random((len(data), 3))
    if model.timer:
        family = model.timer.family
        noise[:, 3] = family.draw(rng, {name: values[name][data.trial_of] for name in family.parameters}, len(data))

    drawn, first = [], 0
    for chunk in data.chunks(batches.trials_per_chunk(maps)):
        later = chunk.position_in_trial > 0
        trials = batches.kernel_trials(model, chunk, maps)._replace(
            follows=later, wanted=chunk.position_in_trial > model.copies_first_saccade
        )
        trial = np.arange(len(chunk.trials))
        pairs = np.column_stack([first + trial, trial, data.bounds[first + trial]])
        batches.run(model, values, trials, pairs, jobs, noise=noise)
        drawn.append(np.column_stack([trials.x, trials.y, np.where(later, trials.duration, chunk.column("duration"))]))
        first += len(trial)

    fixations = pd.DataFrame(np.concatenate(drawn), columns=["x", "y", "duration"])
    fixations.insert(
        0, "index", data.fixations["index"].to_numpy()[data.bounds[data.trial_of]] + data.position_in_trial
    )
    return Scanpaths(data.trials, data.size, data.counts, fixations, data.went_on, first_scored=data.first_scored)
