"""The samplers by name."""

from dataclasses import replace

import numpy as np

from gazewalk.inference.dream import dream_sampler
from gazewalk.inference.importance import importance_sampler
from gazewalk.inference.target import Sample, Sampler, Target

_IMPORTANCE_SHARE = 1 / 11


def default_sampler(target: Target, rng: np.random.Generator, budget: int) -> Sample:
    """Importance sampling and then, if that has not converged within its share of the budget, DREAM(ZS)."""
    first = importance_sampler(target, rng, int(budget * _IMPORTANCE_SHARE))
    if first.diagnostics.converged:
        return first
    second = dream_sampler(target, rng, budget - first.evaluations, known=first.draws.reshape(-1, target.dimension))
    return replace(second, evaluations=first.evaluations + second.evaluations)


SAMPLERS: dict[str, Sampler] = {"importance": default_sampler, "dream": dream_sampler}
