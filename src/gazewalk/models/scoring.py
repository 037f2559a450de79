"""Each fixation's score in bits, at one set of parameter values or over a posterior."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from gazewalk.arrays import Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.models import batches
from gazewalk.models.definition import Definition
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.parameters import Values

_MOST_VALUES_AT_ONCE = 4_000_000


def _averaged_over_rows(log_likelihood: Floats, trial: Ints) -> Floats:
    """Each fixation's term, given those before it, so that a trial's terms sum to the log of its mean likelihood."""
    if len(log_likelihood) == 1 or not len(trial):
        return log_likelihood[0]
    parts = np.split(log_likelihood, np.flatnonzero(np.diff(trial)) + 1, axis=1)
    running = (special.logsumexp(part.cumsum(axis=1), axis=0) for part in parts)
    return np.concatenate([np.diff(each, prepend=np.log(len(log_likelihood))) for each in running])


def _bits(model: Definition, data: Scanpaths, maps: Densities, values: Values, jobs: int | None) -> Floats:
    likelihood = Likelihood.of(model, data, maps, jobs)
    nats = np.full((len(data), 2), np.nan)
    nats[data.position_scored, 0] = _averaged_over_rows(likelihood.spatial(values), data.trial_of[data.position_scored])
    if model.timer:
        temporal = likelihood.temporal(values, refuse_invalid=True)
        if np.isnan(temporal).any():
            raise InputError(f"The timer '{model.timer.mechanism.name}' gives a duration no density at these values.")
        nats[data.duration_scored, 1] = _averaged_over_rows(temporal, data.trial_of[data.duration_scored])
    return nats / np.log(2)


def _chunks(data: Scanpaths, maps: Densities, values: Values) -> Iterable[Scanpaths]:
    fitting_in_memory = max(_MOST_VALUES_AT_ONCE // (batches.row_count(values) * int(data.counts.max())), 1)
    return data.chunks(min(batches.trials_per_chunk(maps), fitting_in_memory))


def trial_log_likelihoods(
    model: Definition, data: Scanpaths, maps: Densities, values: Values, jobs: int | None
) -> Floats:
    parts = []
    for chunk in _chunks(data, maps, values):
        likelihood = Likelihood.of(model, chunk, maps, jobs)
        parts.append(likelihood.by_trial(likelihood.spatial(values)))
        if model.timer:
            parts[-1] += likelihood.by_trial(likelihood.temporal(values), of_durations=True)
    return np.nan_to_num(np.hstack(parts), nan=-np.inf, neginf=-np.inf)


def bits(model: Definition, data: Scanpaths, maps: Densities, values: Values, jobs: int | None) -> Floats:
    return np.concatenate([_bits(model, chunk, maps, values, jobs) for chunk in _chunks(data, maps, values)])
