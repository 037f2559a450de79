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
from gazewalk.runs.cases import Case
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
    """A failed fit's case is in `failures`, and in none of the tables."""

    study: Study
    cases: Sequence[Case]
    posteriors: Mapping[Case, Posterior]
    failures: Mapping[Case, str]
    jobs: int | None = None
    separate: "Results | None" = None  # with partial pooling: the fits before it, and the population's posterior
    population: pd.DataFrame | None = None

    @property
    def usable(self) -> list[Case]:
        return [case for case in self.cases if case not in self.failures]

    @property
    def fitted(self) -> list[Case]:
        return [case for case in self.cases if case in self.posteriors]

    @property
    def held_out_cases(self) -> list[Case]:
        return [case for case in self.usable if len(case.test_trials)]

    @property
    def unconverged(self) -> list[Case]:
        return [case for case in self.fitted if not self.posteriors[case].converged]

    @property
    def unconverged_names(self) -> list[str]:
        return [str(case) for case in self.unconverged]

    def configurations(self, cases: Iterable[Case]) -> dict[tuple[str, str], list[Case]]:
        """Cells by (model, density)."""
        grouped: dict[tuple[str, str], list[Case]] = {}
        for case in cases:
            grouped.setdefault((case.model.name, case.density), []).append(case)
        return grouped

    def each(self, work: Callable[[Case, int], Result], cases: Sequence[Case]) -> list[Result]:
        """Do `work(case, threads)` for the cases side by side."""
        cores = self.jobs or available_cores()
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(work, cases, [max(cores // max(len(cases), 1), 1)] * len(cases)))

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A row for each fit and free parameter."""
        labels = list(self.cases[0].labels)
        parts = [self.posteriors[case].summary(case.reported).assign(**case.labels) for case in self.fitted]
        return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(
            columns=[*labels, *_SUMMARY_COLUMNS]
        )

    def _held_out_bits(self, case: Case, jobs: int) -> tuple[Scanpaths, pd.DataFrame]:
        test = self.study.data.take(case.test_trials)
        return test, case.model.score(test, case.maps, self.posteriors.get(case), jobs=jobs)

    @cached_property
    def held_out_bits(self) -> dict[Case, tuple[Scanpaths, pd.DataFrame]]:
        """Each case's held-out trials, and their fixations' scores over the posterior."""
        return dict(zip(self.held_out_cases, self.each(self._held_out_bits, self.held_out_cases), strict=True))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model, density and held-out trial."""
        data = self.study.data
        seconds, counts = (
            data.per_trial(data.column("duration") * data.duration_scored),
            data.per_trial(data.duration_scored),
        )
        parts = []
        for case, (test, bits) in self.held_out_bits.items():
            count = counts[case.training_trials].sum()
            gains = trial_gains(
                test, bits, case.maps.cells, seconds[case.training_trials].sum() / count if count else np.nan
            )
            parts.append(
                gains.assign(**case.labels, converged=case not in self.posteriors or self.posteriors[case].converged)
            )
        columns = [
            "model",
            "density",
            *data.trials,
            *_GAIN_COLUMNS,
            *(["fold"] if self.study.settings.fit.folds else []),
        ]
        return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(columns=columns)

    def _mirrored_trials(self, case: Case) -> np.ndarray:
        """Each trial once: with folds, in the fold that holds it out."""
        if not self.study.settings.fit.folds:
            return case.trials
        return case.trials[self.study.held_out[:, case.trials].argmax(axis=0) == case.fold]

    def _simulated(self, case: Case, jobs: int) -> Scanpaths:
        rng = generator("simulation", self.study.settings.fit.seed, case.labels)
        template = self.study.data.take(self._mirrored_trials(case))
        return case.model.simulate(template, case.maps, self.posteriors.get(case), seed=rng, jobs=jobs)

    @cached_property
    def simulations(self) -> dict[tuple[str, str], Scanpaths]:
        """For each (model, density), the observed trials simulated once, each with a draw from its fit's posterior."""
        cases = [case for case in self.usable if not case.is_shared and len(self._mirrored_trials(case))]
        paths = dict(zip(cases, self.each(self._simulated, cases), strict=True))
        return {key: concatenate([paths[case] for case in group]) for key, group in self.configurations(cases).items()}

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
