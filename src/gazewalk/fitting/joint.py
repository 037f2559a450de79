"""Fitting one model to several groups of trials at once, which share parameters or a population."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import Event

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, fingerprint, generator
from gazewalk.fitting.blocks import Block, blocks
from gazewalk.fitting.estimates import estimated
from gazewalk.fitting.fit import Fit, serial_linear_algebra
from gazewalk.fitting.parts import DEPTH, Part
from gazewalk.fitting.population import Population
from gazewalk.fitting.posterior import Posterior
from gazewalk.inference.joint.hierarchy import Hierarchy
from gazewalk.inference.joint.sampler import joint_sampler
from gazewalk.inference.joint.start import Start, as_one, find_start, joined
from gazewalk.inference.joint.target import JointTarget
from gazewalk.inference.optimise import Peak, Surface, completed
from gazewalk.inference.peaks import NEGLIGIBLE
from gazewalk.inference.target import Mapper, Sample
from gazewalk.models.batches import Jobs, thread_count
from gazewalk.models.likelihood import Likelihood

_REMEMBERED_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class JointFit:
    """Its units have one model and one method. With a population, they are in the order of its observers."""

    units: Sequence[Fit]
    first_fixations: int  # about as many give the shared parameters' first values
    population: Population | None = None
    peaks: Sequence[pd.DataFrame] = ()  # of each unit's fit without the population, which spares a second search

    @cached_property
    def seed(self) -> str:
        return fingerprint([unit.seed for unit in self.units], self.population and self.population.predictors)

    @cached_property
    def identity(self) -> str:
        design = self.population and self.population.identity
        return fingerprint([unit.identity for unit in self.units], self.first_fixations, design)

    def packed(self) -> JointFit:
        return replace(self, units=[unit.packed() for unit in self.units])

    def run(self, jobs: Jobs = 1, stop: Event | None = None) -> list[Posterior]:
        """The posterior of what the units have in common, and then each unit's."""
        threads, memory = thread_count(jobs), _REMEMBERED_BYTES // len(self.units)
        with serial_linear_algebra(), ThreadPoolExecutor(threads) as pool:
            mapper: Mapper = pool.map if threads > 1 else map
            each = [blocks(Likelihood.of(unit.model, unit.data, unit.maps), stop) for unit in self.units]
            found = [
                _Family(self, name, [replace(own[name], memory=memory) for own in each], mapper).parts()
                for name in each[0]
            ]
        common = [part for part, _ in found if part]
        converged = all(part.converged for part in common)
        settings = {"pooled": bool(self.population), "identity": self.identity}
        own = [unit.posterior([parts[k] for _, parts in found], settings) for k, unit in enumerate(self.units)]
        model = self.units[0].model
        free = {name: prior for name, prior in model.priors.items() if name not in model.shared}
        settings |= {
            "trials": sum(len(unit.data.trials) for unit in self.units),
            "population": dict(self.population.names(free)) if self.population else {},
        }
        return [
            self.units[0].posterior(common, settings),
            *(replace(each, converged=each.converged and converged) for each in own),
        ]


AnyFit = Fit | JointFit
Outcome = list[Posterior] | Exception


class _Family:
    """One block of every unit."""

    def __init__(self, fit: JointFit, name: str, members: Sequence[Block], mapper: Mapper) -> None:
        self.fit, self.name, self.members, self.mapper = fit, name, members, mapper
        self.first, self.method, self.rng = members[0], fit.units[0].method, generator(fit.seed, name)
        self.names = np.array(list(self.first.priors))
        self.shared = np.isin(self.names, fit.units[0].model.shared)
        self.sizes = np.array([block.observations for block in members])

    def _surface(self, *, exact: bool) -> Surface:
        surfaces = [block.surface(exact=exact, estimate=self.method.sampler) for block in self.members]
        return joined(surfaces, self.sizes, self.shared, self.mapper)

    def _start(self) -> Start:
        searches = [block.search(self.method.sampler) for block in self.members]
        if known := [self.first.to_points(each[each[DEPTH] < 2 * NEGLIGIBLE]) for each in self.fit.peaks]:
            guesses = np.array([[each[0] for each in known]])
        else:
            order = self.rng.permutation(len(searches))
            some = order[self.sizes[order].cumsum() - self.sizes[order] < self.fit.first_fixations]
            guesses = as_one([searches[k] for k in some], self.rng, self.mapper)[:, None].repeat(len(searches), axis=1)
        return find_start(searches, self._surface(exact=False), guesses, self.rng, self.mapper, known)

    def _target(self, start: Start) -> tuple[JointTarget, list[str]]:
        """With the names of the population's quantities."""
        target = JointTarget(
            Hierarchy.unpooled(self.shared, len(self.members)),
            [block.unit() for block in self.members],
            self._surface(exact=False),
            start.together,
            start.modes,
            cheap_last=self.first.cheap_last,
            to_parameters=self.first.to_parameters,
            cost=float(np.mean([block.cost for block in self.members])),
            mapper=self.mapper,
        )
        population = self.fit.population
        if not population or self.shared.all():
            return target, []
        hierarchy = Hierarchy(self.shared, population.observer, population.predictors)
        own = {name: self.first.priors[name] for name in self.names[~self.shared].tolist()}
        quantities = partial(population.values, hierarchy, own)
        return replace(target, hierarchy=hierarchy, quantities=quantities), list(dict(population.names(own)))

    def _own_peaks(self, start: Start, unit: int) -> list[Peak]:
        """With the shared dimensions put back."""
        peaks = start.own[unit] or [start.together[0]._replace(point=np.zeros((1, 0)))]
        return [
            peak._replace(point=completed(start.together[0].point[unit], ~self.shared, peak.point)) for peak in peaks
        ]

    def _common(self, sample: Sample, quantities: Mapping[str, Floats], log_prior: Floats | float) -> Part:
        """`sample` is the first unit's, with the diagnostics of the quantities and then of the shared parameters."""
        shared = self.first.to_parameters(sample.draws)[..., self.shared]
        part = Part.of_draws(
            [*quantities, *self.names[self.shared].tolist()],
            np.dstack([*quantities.values(), shared]),
            sample.diagnostics,
            sample.method,
            self.first.log_priors(sample.draws)[..., self.shared].sum(axis=-1) + log_prior,
        )
        return part._replace(evaluations=sample.evaluations)

    def _estimates(self, start: Start) -> tuple[Part, list[Part]]:
        points, checks = estimated(self.method.sampler, self._surface(exact=True), start.together, self.rng)
        samples = [Sample(points[:, :, k], checks, self.method.sampler, 0) for k in range(len(self.members))]
        common = self._common(replace(samples[0], diagnostics=checks.at(np.flatnonzero(self.shared))), {}, 0)
        return common, list(map(Part.of, self.members, samples, strict=True))

    def _samples(self, start: Start) -> tuple[Part, list[Part]]:
        target, names = self._target(start)
        joint = joint_sampler(target, self.rng, self.method.max_evaluations)
        positions = len(names) + np.arange(joint.points[0, 0].size).reshape(joint.points.shape[2:])
        samples = [
            Sample(
                joint.points[:, :, k],
                joint.diagnostics.at(own),
                "chains",
                joint.evaluations,
                peaks=self._own_peaks(start, k),
            )
            for k, own in enumerate(positions)
        ]
        own = list(self.mapper(Part.of, self.members, samples))
        first = replace(samples[0], diagnostics=joint.diagnostics.at(np.r_[: len(names), positions[0, self.shared]]))
        quantities = dict(zip(names, np.moveaxis(joint.quantities, -1, 0), strict=True))
        common = self._common(first, quantities, joint.log_prior)._replace(converged=joint.diagnostics.converged)
        return common, [part._replace(log_prior=common.log_prior) for part in own] if names else own

    def parts(self) -> tuple[Part | None, list[Part]]:
        """What is common to the units, if anything is, and each unit's own."""
        if not self.shared.any() and not self.fit.population:
            return None, list(
                self.mapper(lambda unit, block: unit.part(self.name, block), self.fit.units, self.members)
            )
        return (self._samples if self.method.gives_draws else self._estimates)(self._start())
