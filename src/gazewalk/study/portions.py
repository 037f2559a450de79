"""Scoring and simulating trials that each have a model and parameters of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazewalk.arrays import Ints
from gazewalk.data.scanpaths import Scanpaths, concatenate
from gazewalk.density.base import Densities
from gazewalk.density.center_bias import center_bias
from gazewalk.models.metrics import INFORMATION_GAIN
from gazewalk.models.model import Model, Parameters


class Portion(NamedTuple):
    """The trials that share a fit."""

    trials: Ints
    model: Model
    maps: Densities
    parameters: Parameters


@dataclass(frozen=True, eq=False)
class Assigned:
    """Every trial of `data` is in one of the portions. Results come in the order of `data`."""

    data: Scanpaths
    portions: Sequence[Portion]
    density: str = ""
    notes: Sequence[str] = ()  # where the parameters came from, for the user

    @property
    def model_name(self) -> str:
        return self.portions[0].model.name

    def _order(self, repeats: Ints | int) -> Ints:
        return np.argsort(np.repeat(self._trials, repeats), kind="stable")

    @property
    def _trials(self) -> Ints:
        return np.concatenate([each.trials for each in self.portions])

    def score(self, jobs: int | None = None, metrics: Sequence[str] = (), device: str | None = None) -> pd.DataFrame:
        cells = self.portions[0].maps.cells
        baseline = center_bias(self.data, cells) if INFORMATION_GAIN in metrics else None
        parts = [
            model.on(device).score(
                self.data.take(trials), maps, parameters, metrics=metrics, baseline=baseline, jobs=jobs
            )
            for trials, model, maps, parameters in self.portions
        ]
        return pd.concat(parts).take(self._order(self.data.counts[self._trials])).reset_index(drop=True)

    def simulate(self, seed: int | np.random.Generator, repeats: int = 1, jobs: int | None = None) -> Scanpaths:
        rng = np.random.default_rng(seed)
        parts = [
            model.simulate(self.data.take(trials), maps, parameters, seed=rng, repeats=repeats, jobs=jobs)
            for trials, model, maps, parameters in self.portions
        ]
        return concatenate(parts).take(self._order(repeats))
