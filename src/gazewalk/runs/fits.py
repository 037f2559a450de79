"""A study's fits while it runs."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.fitting.posterior import Posterior
from gazewalk.models.batches import available_cores
from gazewalk.runs.cases import Case
from gazewalk.studyfile.study import Study

_SUMMARY_COLUMNS = [
    "parameter",
    "mean",
    "sd",
    "q05",
    "q50",
    "q95",
    "estimate",
    "ess",
    "r_hat",
    "converged",
    "pareto_k",
    "modes",
    "under_a_cell",
]


@dataclass(frozen=True, eq=False)
class Fits:
    """A failed fit's case is in `failures`, and in none of the tables."""

    study: Study
    cases: Sequence[Case]
    posteriors: Mapping[Case, Posterior]
    failures: Mapping[Case, str]
    jobs: int | None = None
    separate: Fits | None = None  # with partial pooling: the fits before it

    @property
    def fitted(self) -> list[Case]:
        return [case for case in self.cases if case in self.posteriors]

    @property
    def comparable(self) -> list[Case]:
        """The cases of the groups that no model failed on, so that all models are compared on the same trials.

        A model that failed on every group is simply left out.
        """
        own = [case for case in self.cases if not case.is_shared]
        working = {(case.model.name, case.density) for case in own if case not in self.failures}
        own = [case for case in own if (case.model.name, case.density) in working]
        lost = {(case.fold, case.levels) for case in own if case in self.failures}
        return [case for case in own if (case.fold, case.levels) not in lost]

    @property
    def held_out_cases(self) -> list[Case]:
        return [case for case in self.comparable if len(case.test_trials)]

    def each[Result](self, work: Callable[[Case, int], Result], cases: Sequence[Case]) -> list[Result]:
        """Do `work(case, threads)` for the cases side by side."""
        cores = self.jobs or available_cores()
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(work, cases, [max(cores // max(len(cases), 1), 1)] * len(cases)))

    def _stacked(self, table: Callable[[Posterior, list[str]], pd.DataFrame]) -> pd.DataFrame:
        """A row for each fit and free parameter, with the fit's labels first."""
        labels, cases = list(self.cases[0].labels), [case for case in self.fitted if case.reported]
        parts = [table(self.posteriors[case], case.reported).assign(**case.labels) for case in cases]
        if not parts:
            return pd.DataFrame(columns=labels)
        return pd.concat(parts, ignore_index=True)[[*labels, *parts[0].columns.drop(labels)]]

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return self._stacked(Posterior.summary).reindex(columns=[*self.cases[0].labels, *_SUMMARY_COLUMNS])

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        return self._stacked(Posterior.prior_sensitivity)

    def _held_out_bits(self, case: Case, jobs: int) -> tuple[Scanpaths, pd.DataFrame]:
        test = self.study.data.take(case.test_trials)
        return test, case.model.score(test, case.maps, self.posteriors.get(case), jobs=jobs)

    @cached_property
    def held_out_bits(self) -> dict[Case, tuple[Scanpaths, pd.DataFrame]]:
        """Each case's held-out trials, and their fixations' scores over the posterior."""
        return dict(zip(self.held_out_cases, self.each(self._held_out_bits, self.held_out_cases), strict=True))
