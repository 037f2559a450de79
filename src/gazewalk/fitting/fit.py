"""Fitting one model to one set of trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from threading import Event
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from gazewalk.arrays import fingerprint, generator
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.fitting.blocks import Block, blocks
from gazewalk.fitting.estimates import estimated
from gazewalk.fitting.method import METHOD_VERSION, Method
from gazewalk.fitting.parts import Part
from gazewalk.fitting.posterior import Posterior
from gazewalk.inference.peaks import all_peaks, distinct
from gazewalk.inference.samplers import SAMPLERS
from gazewalk.inference.target import Sample
from gazewalk.models.batches import Jobs
from gazewalk.models.experiment import experiment_identity
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.model import Maps, Model, as_densities
from gazewalk.models.record import ModelRecord
from gazewalk.output.archive import archived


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

    @cached_property
    def seed(self) -> str:
        """From the data, maps and settings, so that order, threads, restarts and a mere upgrade change no draw."""
        maps = self.model.saliency_maps(self.maps).fingerprint(self.data)
        arrays = [self.data.pretrial] if self.model.counts_pretrial else []
        return fingerprint(
            self.data.fingerprint,
            maps,
            self.model.settings(),
            self.method.model_dump(),
            *self.model.learned.values(),
            *arrays,
            *experiment_identity(self.model, self.data, self.maps),
        )

    @cached_property
    def identity(self) -> str:
        """Covers everything that the result depends on, and names the stored file."""
        return fingerprint(self.seed, self.model.identity, METHOD_VERSION)

    def packed(self) -> Fit:
        """With just what a worker needs."""
        return replace(self, data=replace(self.data, uncut=None), maps=self.maps.restricted_to(self.data))

    def part(self, name: str, block: Block) -> Part:
        rng, sampler = generator(self.seed, name), self.method.sampler
        if self.method.gives_draws:
            return Part.of(block, SAMPLERS[sampler](block.target(), rng, self.method.max_evaluations))
        search = block.search(sampler)
        assert search.exact
        points, checks = estimated(sampler, search.exact, distinct(all_peaks(search, rng)), rng)
        return Part.of(block, Sample(points[:, :, 0], checks, sampler, 0))

    def posterior(self, parts: Sequence[Part], settings: Mapping[str, Any]) -> Posterior:
        """From its blocks' parts, the costly one first."""
        chains = {name: values for part in parts for name, values in part.chains.items()}
        names = list(dict.fromkeys([*filter(chains.__contains__, self.model.priors), *chains]))
        by_trial = [part.log_likelihood for part in parts if part.log_likelihood is not None]
        peaks = [part.peaks for part in parts if part.peaks is not None]
        described = {"model": self.model.name, **self.model.settings(), **self.method.model_dump()} | {
            "grid": self.maps.cells,
            "cell_deg": float(self.data.size.max() / self.maps.cells),
            "trials": len(self.data.trials),
            "pooled": False,
            "identity": self.identity,
            "method_version": METHOD_VERSION,
            "definition": ModelRecord.of(self.model).model_dump(mode="json"),
        }
        return Posterior(
            {name: chains[name] for name in names},
            pd.concat([part.checks for part in parts]).loc[names],
            all(part.converged for part in parts),
            described | dict(settings),
            self.model.learned,
            parts[0].evaluations,
            sum(part.log_evidence for part in parts),
            archived(self.model.learned_maps.stored(self.data)) if self.model.learned_maps else b"",
            np.sum(by_trial, axis=0).astype(np.float32) if by_trial else None,
            np.sum([part.log_prior for part in parts], axis=0),
            pd.concat(peaks, ignore_index=True) if peaks else pd.DataFrame(),
        )

    def run(self, jobs: Jobs = 1, stop: Event | None = None) -> list[Posterior]:
        """Fit on `jobs` threads. Setting `stop` interrupts it. As a joint fit does, it gives a list."""
        with serial_linear_algebra():
            own = blocks(Likelihood.of(self.model, self.data, self.maps, jobs), stop)
            return [self.posterior([self.part(name, block) for name, block in own.items()], {})]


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


def fit(
    model: Model,
    data: Scanpaths,
    maps: Maps,
    *,
    seed: int,
    jobs: int | None = None,
    device: str | None = None,
    **settings: Any,
) -> Posterior:
    """Sample the posterior of a model's free parameters, given all of the data.

    Parameters
    ----------
    model : Model
        All its free parameters are fitted together, those that a study would share between observers too.
    data : Scanpaths
    maps : Densities or dict
        Densities, or an array for each image.
    seed : int
    jobs : int, optional
        The number of threads. The default is all cores, and no result depends on it.
    device : {"cpu", "cuda"}, optional
        "cuda" works the likelihood out on a GPU, and needs the extra `gpu`.
    **settings
        `sampler` is "importance" (the default) or "dream", or for a quick look "laplace", "map" or "ml".
        `max_evaluations` limits the exact evaluations of the likelihood.

    Returns
    -------
    Posterior
    """
    method = Method.checked({"seed": seed, **settings}, "fit")
    return checked_fit(model.on(device), data, as_densities(maps), method).run(jobs)[0]
