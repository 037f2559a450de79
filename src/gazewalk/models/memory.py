"""Scoring with a model that remembers only the last few fixations (the paper's Appendix E)."""

from dataclasses import replace

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.models.definition import Definition
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.parameters import Values


def spatial_bits_remembering(
    model: Definition, data: Scanpaths, maps: Densities, values: Values, remembered: int
) -> Floats:
    """Each scored fixation's bits when the maps start afresh, empty, `remembered` fixations before it.

    `values` has one row. A fixation that has no more than that before it is scored as usual.
    """
    nats = Likelihood.of(model, data, maps).spatial(values)[0]
    scored = np.flatnonzero(data.position_scored)
    is_cut = data.position_in_trial[scored] > remembered
    if is_cut.any():
        targets = scored[is_cut]
        trial, rows = data.trial_of[targets], (targets[:, None] + np.arange(-remembered, 1)).ravel()
        ends = Scanpaths(
            data.trials.take(trial).reset_index(drop=True),
            data.size[trial],
            np.full(len(targets), remembered + 1),
            data.fixations.take(rows).reset_index(drop=True),
            data.went_on[trial],
            first_scored=remembered + 1,
        )
        afresh = replace(
            model, dynamics=model.dynamics and replace(model.dynamics, start="zero"), counts_pretrial=False
        )
        likelihood = Likelihood.of(afresh, ends, maps)
        trials = likelihood.trials._replace(skipped=data.position_in_trial[targets] - remembered)
        nats[is_cut] = replace(likelihood, trials=trials).spatial(values)[0]
    return nats / np.log(2)
