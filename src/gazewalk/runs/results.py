"""A study's fits, and the tables that follow from them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from gazewalk.arrays import generator
from gazewalk.data.scanpaths import Scanpaths, concatenate
from gazewalk.fitting.posterior import Posterior
from gazewalk.models.batches import available_cores
from gazewalk.models.model import Model
from gazewalk.plots.style import OBSERVED
from gazewalk.runs.cases import Cell
from gazewalk.studyfile.study import Study

Result = TypeVar("Result")
_SUMMARY_COLUMNS = ["parameter", "mean", "sd", "q05", "q50", "q95", "estimate", "ess", "r_hat", "converged", "pareto_k"]
_GAIN_COLUMNS = ["fixations", "spatial_gain", "temporal_gain", "durations", "converged"]


def trial_gains(data: Scanpaths, bits: pd.DataFrame, cells: int, mean_duration: float) -> pd.DataFrame:
    """Each trial's bits a fixation over the uniform map, and over an exponential waiting time with this mean."""
    baseline = (-np.log(mean_duration) - data.column("duration") / mean_duration) / np.log(2)
    spatial = np.where(data.position_scored, bits["spatial_bits"] + np.log2(cells**2), 0)
    temporal = np.where(data.duration_scored, bits["temporal_bits"] - baseline, 0)
    positions, durations = (
        pd.Series(data.per_trial(data.position_scored)),
        pd.Series(data.per_trial(data.duration_scored)),
    )
    return data.trials.assign(
        fixations=positions.astype(int),
        spatial_gain=data.per_trial(spatial) / positions,
        temporal_gain=data.per_trial(temporal) / durations,
        durations=durations.astype(int),
    )


@dataclass(frozen=True, eq=False)
class Results:
    """A failed fit's cell is in `failures`, and in none of the tables."""

    study: Study
    cells: Sequence[Cell]
    posteriors: Mapping[Cell, Posterior]
    failures: Mapping[Cell, str]
    jobs: int | None = None
    separate: "Results | None" = None  # with partial pooling: the fits before it, and the population's posterior
    population: pd.DataFrame | None = None

    @property
    def usable(self) -> list[Cell]:
        return [cell for cell in self.cells if cell not in self.failures]

    @property
    def fitted(self) -> list[Cell]:
        return [cell for cell in self.cells if cell in self.posteriors]

    @property
    def held_out_cells(self) -> list[Cell]:
        return [cell for cell in self.usable if len(cell.test_trials)]

    @property
    def unconverged(self) -> list[Cell]:
        return [cell for cell in self.fitted if not self.posteriors[cell].converged]

    @property
    def unconverged_names(self) -> list[str]:
        return [str(cell) for cell in self.unconverged]

    def configurations(self, cells: Iterable[Cell]) -> dict[tuple[str, str], list[Cell]]:
        """Cells by (model, density)."""
        grouped: dict[tuple[str, str], list[Cell]] = {}
        for cell in cells:
            grouped.setdefault((cell.model.name, cell.density), []).append(cell)
        return grouped

    def each(self, work: Callable[[Cell, int], Result], cells: Sequence[Cell]) -> list[Result]:
        """Do `work(cell, threads)` for the cells side by side."""
        cores = self.jobs or available_cores()
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(work, cells, [max(cores // max(len(cells), 1), 1)] * len(cells)))

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A row for each fit and free parameter."""
        labels = list(self.cells[0].labels)
        parts = [self.posteriors[cell].summary(cell.reported).assign(**cell.labels) for cell in self.fitted]
        return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(
            columns=[*labels, *_SUMMARY_COLUMNS]
        )

    def _held_out_bits(self, cell: Cell, jobs: int) -> tuple[Scanpaths, pd.DataFrame]:
        test = self.study.data.take(cell.test_trials)
        return test, cell.model.score(test, cell.maps, self.posteriors.get(cell), jobs=jobs)

    @cached_property
    def held_out_bits(self) -> dict[Cell, tuple[Scanpaths, pd.DataFrame]]:
        """Each cell's held-out trials, and their fixations' scores over the posterior."""
        return dict(zip(self.held_out_cells, self.each(self._held_out_bits, self.held_out_cells), strict=True))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model, density and held-out trial."""
        data = self.study.data
        seconds, counts = (
            data.per_trial(data.column("duration") * data.duration_scored),
            data.per_trial(data.duration_scored),
        )
        parts = []
        for cell, (test, bits) in self.held_out_bits.items():
            count = counts[cell.training_trials].sum()
            gains = trial_gains(
                test, bits, cell.maps.cells, seconds[cell.training_trials].sum() / count if count else np.nan
            )
            parts.append(
                gains.assign(**cell.labels, converged=cell not in self.posteriors or self.posteriors[cell].converged)
            )
        columns = [
            "model",
            "density",
            *data.trials,
            *_GAIN_COLUMNS,
            *(["fold"] if self.study.settings.fit.folds else []),
        ]
        return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(columns=columns)

    def _mirrored_trials(self, cell: Cell) -> np.ndarray:
        """Each trial once: with folds, in the fold that holds it out."""
        if not self.study.settings.fit.folds:
            return cell.trials
        return cell.trials[self.study.held_out[:, cell.trials].argmax(axis=0) == cell.fold]

    def _simulated(self, cell: Cell, jobs: int) -> Scanpaths:
        rng = generator("simulation", self.study.settings.fit.seed, cell.labels)
        template = self.study.data.take(self._mirrored_trials(cell))
        return cell.model.simulate(template, cell.maps, self.posteriors.get(cell), seed=rng, jobs=jobs)

    @cached_property
    def simulations(self) -> dict[tuple[str, str], Scanpaths]:
        """For each (model, density), the observed trials simulated once, each with a draw from its fit's posterior."""
        cells = [cell for cell in self.usable if not cell.is_shared and len(self._mirrored_trials(cell))]
        paths = dict(zip(cells, self.each(self._simulated, cells), strict=True))
        return {key: concatenate([paths[cell] for cell in group]) for key, group in self.configurations(cells).items()}

    def label(self, model: str, density: str) -> str:
        return f"{model} ({density})" if len(self.study.density_names) > 1 or model == OBSERVED else model

    def sources(self, wanted: Callable[[Model], bool] = lambda _: True) -> dict[str, Scanpaths]:
        """The observed scanpaths, and then each wanted model's simulated ones, by their names in a legend."""
        simulated = {
            self.label(model, density): paths
            for (model, density), paths in self.simulations.items()
            if wanted(self.study.models[model])
        }
        return {OBSERVED: self.study.data} | simulated
