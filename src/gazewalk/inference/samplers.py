"""The samplers of a single posterior, by name."""

from dataclasses import replace
from functools import partial

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.inference.dream import dream_sampler
from gazewalk.inference.importance import importance_sampler
from gazewalk.inference.joint.hierarchy import Hierarchy
from gazewalk.inference.joint.sampler import joint_sampler
from gazewalk.inference.joint.start import Start
from gazewalk.inference.joint.target import JointTarget, Unit
from gazewalk.inference.optimise import Peak
from gazewalk.inference.peaks import search_of, weighty
from gazewalk.inference.ridges import modes_of
from gazewalk.inference.target import LogDensity, Sample, Sampler, Target, standard_normal

_IMPORTANCE_SHARE = 1 / 11
_MOST_IMPORTANCE_DIMENSIONS = 12
_MOST_UNVISITED, _MARGIN = 0.05, 0.25  # the second is a share of the range that the chains have visited
_LEAST_FOR_CHAINS = 2500  # evaluations. Warming them up and weighting their draws would overspend a smaller budget


def _without_prior(log_density: LogDensity, points: Floats) -> Floats:
    return log_density(points) - standard_normal(points)


def _by_chains(target: Target, peaks: list[Peak], rng: np.random.Generator, budget: int) -> Sample:
    heavy = weighty(peaks)
    guides = target.guides if target.is_guided(heavy[0].point[0]) else ()
    joint = JointTarget(
        Hierarchy.unpooled(np.zeros(target.dimension, bool), 1),
        [Unit([partial(_without_prior, each) for each in (*guides, target.log_density)])],
        search_of(target, budget).surface,
        heavy[:1],
        Start(heavy, [peaks]).modes,
        to_parameters=target.to_parameters,
        cost=target.cost,
    )
    sample = joint_sampler(joint, rng, budget)
    return Sample(sample.points[:, :, 0], sample.diagnostics, "chains", sample.evaluations, peaks=peaks)


def leaves_unvisited(chains: Floats, weighted: Floats) -> bool:
    """Whether importance sampling saw weight where the chains never went.

    Its estimate of a region's mass is unbiased however uneven its weights are, so it is seldom many times too high.
    """
    low, high = chains.min(axis=(0, 1)), chains.max(axis=(0, 1))
    is_beyond = abs(weighted - (low + high) / 2) > (0.5 + _MARGIN) * (high - low)
    return bool(is_beyond.any(axis=-1).mean() > _MOST_UNVISITED)


def default_sampler(target: Target, rng: np.random.Generator, budget: int) -> Sample:
    """Importance sampling, and Markov chains where that does not converge within its share or would not."""
    if budget < _LEAST_FOR_CHAINS:
        return importance_sampler(target, rng, budget)
    if target.dimension > _MOST_IMPORTANCE_DIMENSIONS:
        return _by_chains(target, modes_of(search_of(target, budget), rng), rng, budget)
    first = importance_sampler(target, rng, budget, _IMPORTANCE_SHARE)
    if first.diagnostics.converged:
        return first
    second = _by_chains(target, list(first.peaks), rng, budget - first.evaluations)
    log_evidence = first.log_evidence if first.diagnostics.has_sound_weights else np.nan
    checks = replace(second.diagnostics, misses_a_peak=leaves_unvisited(second.draws, first.draws))
    spent = first.evaluations + second.evaluations
    return replace(second, diagnostics=checks, evaluations=spent, log_evidence=log_evidence)


SAMPLERS: dict[str, Sampler] = {"importance": default_sampler, "dream": dream_sampler}
