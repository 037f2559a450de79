"""A model's likelihood on fixed data, for many rows of parameter values at once (Eqs. 13–16)."""

from dataclasses import dataclass, field, replace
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

WINDOWS = {"sigma_a": "lambda_a", "sigma_f": "gamma"}  # each width, and the exponent that sharpens its map
_NARROWEST = 0.55  # in cells. A Gaussian this wide sums to within 1% wherever its centre lies


@dataclass(frozen=True)
class Likelihood:
    """Results are natural logarithms of shape [row, scored fixation]. Values are complete and already checked."""

    model: Definition
    trials: Trials
    timed: Ints  # (trial, position in it) of each scored duration
    log_durations: Floats
    jobs: batches.Jobs
    fixated: tuple[Ints, Ints]  # each fixation's row and column
    guide_cells: int | None = None
    _coarse: dict[int, tuple[Trials, Fine]] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Definition, data: Scanpaths, maps: Densities, jobs: batches.Jobs = 1) -> Self:
        timed = np.column_stack([data.trial_of, data.position_in_trial])[data.duration_scored]
        log_durations = np.log(data.column("duration")[data.duration_scored])
        return cls(model, batches.kernel_trials(model, data, maps), timed, log_durations, jobs, data.cells(maps.cells))

    @property
    def cells(self) -> int:
        return int(self.trials.saliency.shape[1])

    @property
    def cell_width(self) -> float:
        """The longer side of the largest cell, in degrees."""
        return float(self.trials.size.max() / self.cells)

    def by_trial(self, terms: Floats, *, of_durations: bool = False) -> Floats:
        """The sums of a result's terms, as [row, trial]."""
        trials, lengths = np.arange(len(self.trials.size)), np.diff(self.trials.bounds)
        owners = self.timed[:, 0] if of_durations else trials.repeat(lengths)[self.trials.wanted]
        present, firsts = np.unique(owners, return_index=True)
        sums = np.zeros((len(terms), len(trials)))
        sums[:, present] = np.add.reduceat(terms, firsts, axis=1)
        return sums

    def coarsened(self, cells: int) -> Self:
        """The same with its sums taken on a coarser grid: a guide for a sampler, and never the answer.

        A row whose windows are too narrow for that grid takes one twice as fine, or the full one.
        """
        return replace(self, guide_cells=cells)

    def _on_grid(self, cells: int) -> tuple[Trials, Fine | None]:
        if cells == self.cells:
            return self.trials, None
        if cells not in self._coarse:
            saliency = np.array([sampled(each, cells) for each in self.trials.saliency], np.float32)
            maps = np.repeat(self.trials.map_index, np.diff(self.trials.bounds))
            further = np.array([sampled(each, cells) for each in self.trials.further], np.float32)
            further = further.reshape(-1, cells, cells) * (cells / self.cells) ** 2
            fine = Fine(self.cells, *self.fixated, self.trials.saliency[(maps, *self.fixated)], further)
            self._coarse[cells] = self.trials._replace(saliency=saliency), fine
        return self._coarse[cells]

    def grids(self, values: Values) -> Ints:
        """The cells on a side that each row's sums are taken on."""
        grids = np.full(batches.row_count(values), self.guide_cells or self.cells)
        for width in WINDOWS.keys() & values.keys() if self.guide_cells else ():
            sharpened = values[width] / np.sqrt(np.maximum(values.get(WINDOWS[width], 1), 1))
            needed = np.minimum(_NARROWEST * self.cell_width * self.cells / sharpened, self.cells)
            while (grids < needed).any():
                grids[grids < needed] *= 2
        return np.where(2 * grids > self.cells, self.cells, grids)

    def before_noise(self, values: Values) -> Floats:
        """The probabilities, not their logarithms, that ζ = 0 would give. This is the costly part."""
        rows = batches.row_count(values)
        # On a GPU the exact likelihood is cheap enough to be its own guide.
        grids = np.full(rows, self.cells) if self.model.device == "cuda" else self.grids(values)
        if self.model.mixes_noise:
            values = {name: column for name, column in values.items() if name != NOISE}
        probability = np.empty((rows, len(self.trials.x)))
        pairs = batches.all_pairs(rows, self.trials)
        for cells in np.unique(grids):
            (trials, fine), some = self._on_grid(int(cells)), pairs[grids[pairs[:, 0]] == cells]
            batches.run(self.model, values, trials, some, self.jobs, probability=probability.reshape(-1), fine=fine)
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
        work = workspace(1, 1, self.trials.further_index.shape[1])
        call_kernel(self.model, values, time_fixations, work, self.trials, hooks, self.timed, timing, must_be_valid)
        scale, spread = timing
        family = self.model.timer.family
        with np.errstate(over="ignore"):
            z = (self.log_durations - np.log(scale)) / spread
            density = family.log_density(z, {name: values[name][:, None] for name in family.parameters})
        return density - np.log(spread) - self.log_durations
