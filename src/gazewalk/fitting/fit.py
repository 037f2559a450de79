"""Fitting one model to one set of trials."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from threading import Event
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from gazewalk.arrays import Floats, fingerprint, generator
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.fitting.blocks import Block, Population, blocks, for_map, for_maximum_likelihood, for_sampling
from gazewalk.fitting.method import METHOD_VERSION, Method
from gazewalk.fitting.posterior import Posterior
from gazewalk.inference.diagnostics import Diagnostics
from gazewalk.inference.laplace import approximated
from gazewalk.inference.optimise import maximise
from gazewalk.inference.samplers import SAMPLERS
from gazewalk.inference.target import Sample
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.model import Maps, Model, as_densities
from gazewalk.models.record import ModelRecord
from gazewalk.output.archive import archived

Outcome = Posterior | Exception
_OPTIMISED = {"map": for_map, "ml": for_maximum_likelihood}


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def serial_linear_algebra() -> Any:
    """A context in which BLAS starts no threads: they would fight our own, and could change the last bits."""
    return _thread_pools().limit(limits=1, user_api="blas")


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything that a fit needs, wherever it runs."""

    model: Model
    data: Scanpaths
    maps: Densities
    method: Method
    populations: Mapping[str, Population] | None = None  # by block, in a hierarchical fit

    @cached_property
    def seed(self) -> str:
        """From the data, maps and settings, so that order, threads, restarts and a mere upgrade change no draw."""
        maps = self.model.saliency_maps(self.maps).fingerprint(self.data)
        arrays = [self.data.pretrial] if self.model.counts_pretrial else []
        arrays += [array for each in (self.populations or {}).values() for array in each.prior]
        return fingerprint(
            self.data.fingerprint,
            maps,
            self.model.settings(),
            self.method.model_dump(),
            *self.model.learned.values(),
            *arrays,
        )

    @cached_property
    def identity(self) -> str:
        """Covers everything that the result depends on, and names the stored file."""
        return fingerprint(self.seed, self.model.identity, METHOD_VERSION)

    def packed(self) -> "Fit":
        """With just what a worker needs."""
        return replace(self, data=replace(self.data, uncut=None), maps=self.maps.restricted_to(self.data))

    def _sample(self, name: str, block: Block) -> Sample:
        rng = generator(self.seed, name)
        if self.method.gives_draws:
            return SAMPLERS[self.method.sampler](block.target(for_sampling), rng, self.method.max_evaluations)
        if self.method.sampler == "laplace":
            return approximated(block.summit(exact=True), rng)
        peak = maximise(block.target(_OPTIMISED[self.method.sampler]), rng)
        return Sample(
            peak.point[None, None],
            Diagnostics.of_peak(len(peak.point), peak.converged),
            self.method.sampler,
            peak.evaluations,
        )

    def run(self, jobs: int | None = 1, stop: Event | None = None) -> Posterior:
        """Fit on `jobs` threads. Setting `stop` interrupts it."""
        with serial_linear_algebra():
            parts = blocks(Likelihood.of(self.model, self.data, self.maps, jobs), stop, self.populations)
            samples = {name: self._sample(name, block) for name, block in parts.items()}
        chains: dict[str, Floats] = {}
        checks = []
        for block, sample in zip(parts.values(), samples.values(), strict=True):
            chains |= dict(zip(block.priors, np.moveaxis(block.to_parameters(sample.draws), -1, 0), strict=True))
            found = sample.diagnostics
            pareto_k = np.nan if found.pareto_k is None else found.pareto_k
            columns = {"ess": found.ess, "r_hat": found.r_hat, "pareto_k": pareto_k, "sampler": sample.method}
            checks.append(pd.DataFrame(columns, index=pd.Index(list(block.priors), name="parameter")))
        costly = samples.get("space") or samples["time"]
        described = {"model": self.model.name, **self.model.settings(), **self.method.model_dump()}
        return Posterior(
            {name: chains[name] for name in self.model.priors},
            pd.concat(checks).loc[list(self.model.priors)],
            all(sample.diagnostics.converged for sample in samples.values()),
            described
            | {
                "grid": self.maps.cells,
                "trials": len(self.data.trials),
                "pooled": bool(self.populations),
                "identity": self.identity,
                "method_version": METHOD_VERSION,
                "definition": ModelRecord.of(self.model).model_dump(mode="json"),
            },
            self.model.learned,
            costly.evaluations,
            sum(sample.log_evidence for sample in samples.values()),
            archived(self.model.learned_maps.stored(self.data)) if self.model.learned_maps else b"",
        )


def checked_fit(model: Model, data: Scanpaths, maps: Densities, method: Method) -> Fit:
    """A fit that is known to have something to fit."""
    if not model.priors:
        raise InputError(
            f"The model {model.name} has no free parameters. Score it as it is, or give a parameter a prior."
        )
    if not data.position_scored.any():
        raise InputError(
            "No fixation here is scored: a fit needs trials with at least two fixations in a row on the image."
        )
    return Fit(model.completed_on(data, maps), data, maps, method)


def holding_shared(model: Model, shared: Posterior) -> Model:
    """The model with its shared parameters at their mode, and with what that fit learnt."""
    held = {name: float(np.median(shared.chains[name])) for name in model.free_and_shared}
    return model.variant(fixed=held).with_learned(shared.learned)


def fit(model: Model, data: Scanpaths, maps: Maps, *, seed: int, jobs: int | None = None, **settings: Any) -> Posterior:
    """The posterior of a model's free parameters, given all of `data`.

    `sampler` is "importance" (the default) or "dream", or for a quick look "laplace", "map" or "ml".
    `max_evaluations` limits the exact evaluations of the likelihood. Any shared parameters are first set to their
    mode, and are in the result's `fixed`.
    """
    maps, method = as_densities(maps), Method.checked({"seed": seed, **settings}, "fit")
    if not model.free_and_shared:
        return checked_fit(model, data, maps, method).run(jobs)
    shared = checked_fit(model, data, maps, method.for_shared).run(jobs)
    if len(model.free_and_shared) == len(model.priors):
        return shared
    own = checked_fit(holding_shared(model, shared), data, maps, method).run(jobs)
    return replace(own, converged=own.converged and shared.converged)
