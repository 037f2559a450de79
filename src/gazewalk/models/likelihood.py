"""A model's likelihood on fixed data, for many rows of parameter values at once (Eqs. 13–16)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gazewalk.arrays import Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.grid import sampled
from gazewalk.models import batches
from gazewalk.models.definition import NOISE, Definition
from gazewalk.models.failures import call_kernel
from gazewalk.models.kernel.choice import with_noise
from gazewalk.models.kernel.guide import Fine
from gazewalk.models.kernel.layout import Trials, workspace
from gazewalk.models.kernel.walk import time_fixations
from gazewalk.models.parameters import Values


@dataclass(frozen=True)
class Likelihood:
    """Results are natural logarithms of shape [row, scored fixation]. Values are complete and already checked."""

    model: Definition
    trials: Trials
    timed: Ints  # (trial, position in it) of each scored duration
    log_durations: Floats
    jobs: int | None
    fixated: tuple[Ints, Ints]  # each fixation's row and column
    fine: Fine | None = None

    @classmethod
    def of(cls, model: Definition, data: Scanpaths, maps: Densities, jobs: int | None = 1) -> Self:
        timed = np.column_stack([data.trial_of, data.position_in_trial])[data.duration_scored]
        log_durations = np.log(data.column("duration")[data.duration_scored])
        return cls(model, batches.kernel_trials(model, data, maps), timed, log_durations, jobs, data.cells(maps.cells))

    @property
    def cells(self) -> int:
        return self.fine.cells if self.fine else int(self.trials.saliency.shape[1])

    def coarsened(self, cells: int) -> Self:
        """The same with its sums taken on a coarser grid: a guide for a sampler, and never the answer."""
        saliency = np.array([sampled(each, cells) for each in self.trials.saliency], np.float32)
        maps = np.repeat(self.trials.map_index, np.diff(self.trials.bounds))
        fine = Fine(self.cells, *self.fixated, self.trials.saliency[(maps, *self.fixated)])
        return replace(self, trials=self.trials._replace(saliency=saliency), fine=fine)

    def before_noise(self, values: Values) -> Floats:
        """The probabilities, not their logarithms, that ζ = 0 would give. This is the costly part."""
        rows = batches.row_count(values)
        if self.model.mixes_noise:
            values = {name: column for name, column in values.items() if name != NOISE}
        probability = np.empty((rows, len(self.trials.x)))
        pairs = batches.all_pairs(rows, self.trials)
        batches.run(
            self.model, values, self.trials, pairs, self.jobs, probability=probability.reshape(-1), fine=self.fine
        )
        return probability[:, self.trials.wanted]

    def after_noise(self, probability: Floats, values: Values) -> Floats:
        zeta = 10 ** values[NOISE][..., None] if self.model.mixes_noise else 0.0
        with np.errstate(divide="ignore"):
            return np.log(with_noise(probability, zeta, self.cells**2))

    def spatial(self, values: Values) -> Floats:
        """Of each scored fixation's cell."""
        return self.after_noise(self.before_noise(values), values)

    def temporal(self, values: Values, *, refuse_invalid: bool = False) -> Floats:
        """Of each scored duration's density per second.

        Where a timer has no valid rate, a user's is always refused. One of ours gives NaN, which a sampler avoids.
        """
        assert self.model.timer
        rows = batches.row_count(values)
        timing = np.full((2, rows, len(self.timed)), np.nan)
        hooks = batches.kernel_hooks(self.model, values, rows, timed=True)
        must_be_valid = refuse_invalid or bool(self.model.timer.mechanism.source)
        call_kernel(
            self.model, values, time_fixations, workspace(1, 1), self.trials, hooks, self.timed, timing, must_be_valid
        )
        scale, spread = timing
        family = self.model.timer.family
        with np.errstate(over="ignore"):
            z = (self.log_durations - np.log(scale)) / spread
            density = family.log_density(z, {name: values[name][:, None] for name in family.parameters})
        return density - np.log(spread) - self.log_durations
