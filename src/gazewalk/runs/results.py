"""What a run found, as users and the report see it. It loads no numerical library but pandas until one is needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from gazewalk.errors import InputError, listing
from gazewalk.runs.labels import FitName, the_one

if TYPE_CHECKING:
    from gazewalk.data.scanpaths import Scanpaths
    from gazewalk.fitting.posterior import Posterior
    from gazewalk.runs.spectra import Spectra
    from gazewalk.studyfile.base import BaseStudy

Command = Literal["run", "demo", "recover"]


class OnDemand[Key, Value](Mapping[Key, Value]):
    """Each value is made when it is first asked for."""

    def __init__(self, makers: Mapping[Key, Callable[[], Value]]) -> None:
        self._makers = {key: cache(make) for key, make in makers.items()}

    def __getitem__(self, key: Key) -> Value:
        return self._makers[key]()

    def __contains__(self, key: object) -> bool:
        return key in self._makers

    def __iter__(self) -> Iterator[Key]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return f"<{len(self)} entries, each read when it is asked for>"


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The tables, posteriors and simulations of a run. `run_study` returns them, and `load_results` reopens them.

    Attributes
    ----------
    parameters, scores : pandas.DataFrame
        The tables of `parameters.csv` and `scores.csv`.
    population : pandas.DataFrame or None
        With partial pooling, the population's means, SDs and contrasts.
    effects : pandas.DataFrame or None
        The tests of the conditions' effects on the parameters, where the study has any.
    posteriors : Mapping
        Every fit's `Posterior`, under a key whose `labels` say which fit it is. `posterior` finds a single one.
    failures : Mapping
        Why each failed fit failed, under the same kind of key. Such a fit is in none of the tables.
    simulations : Mapping
        For each (model, density), the observed trials simulated once, each with a draw from its fit's posterior.
    study : Study
        Its `data`, `densities(name)`, `held_out` and `models`.
    lacks : list of str
        What a folder from gazewalk 0.1.0 does not hold. Otherwise it is empty.
    """

    title: str
    command: Command
    tables: Mapping[str, pd.DataFrame]
    posteriors: Mapping[FitName, Posterior]
    failures: Mapping[FitName, str]
    unconverged: Sequence[FitName]
    parts: Mapping[str, Any]  # the study, simulations and spectra, which are large
    notes: Sequence[str] = ()  # what the run did to earlier files in its folder

    @property
    def parameters(self) -> pd.DataFrame:
        return self.tables["parameters"]

    @property
    def scores(self) -> pd.DataFrame:
        return self.tables["scores"]

    @property
    def population(self) -> pd.DataFrame | None:
        return self.tables.get("population")

    @property
    def effects(self) -> pd.DataFrame | None:
        return self.tables.get("effects")

    def sources(self) -> dict[str, Scanpaths]:
        """The held-out trials as observed and as each model simulated them, by name.

        Returns
        -------
        dict of Scanpaths
            What `group_means` and `condition_effects` take, with the observed ones first.
        """
        from gazewalk.runs.simulations import held_out_sources

        return held_out_sources(self.study, self.simulations)

    @property
    def study(self) -> BaseStudy:
        return self._part("study")

    @property
    def simulations(self) -> Mapping[tuple[str, str], Scanpaths]:
        return self._part("simulations")

    @property
    def spectra(self) -> Spectra:
        return self._part("spectra")

    @property
    def lacks(self) -> list[str]:
        return [] if self.parts else ["the study's data, settings and maps", "the simulations"]

    def _part(self, name: str) -> Any:
        if self.lacks:
            raise InputError(self._lacking())
        return self.parts[name]

    def _lacking(self) -> str:
        return (
            f"These results are from gazewalk 0.1.0, so they lack {' and '.join(self.lacks)}, and their report "
            "cannot be written again. `gazewalk run` on the study adds all that."
        )

    @cached_property
    def unconverged_names(self) -> list[str]:
        return list(map(str, self.unconverged))

    def posterior(self, **labels: object) -> Posterior:
        """Find one fit by its labels.

        Parameters
        ----------
        **labels
            `model`, `density`, the columns of the study's `by`, and `fold` if it has folds. A label that has only one
            value may be left out. Shared parameters and the population have "(all)" in the `by` columns.

        Returns
        -------
        Posterior

        Raises
        ------
        InputError
            If no fit or several have these labels, or if that fit failed.

        Examples
        --------
        >>> results.posterior(model="scenewalk2023", subject=3).summary()  # doctest: +SKIP
        """
        return self.posterior_of(the_one([*self.posteriors, *self.failures], labels))

    def posterior_of(self, name: FitName) -> Posterior:
        if name in self.failures:
            raise InputError(f"The fit of {name} failed, so it has no posterior: {self.failures[name]}")
        return self.posteriors[name]

    def __repr__(self) -> str:
        labels = pd.DataFrame([name.labels for name in self.posteriors if not name.is_shared])
        both = pd.concat([table[["model", "density"]] for table in (self.scores, self.parameters)])
        lines = [
            f"Results of {self.title}",
            f"  models: {listing(both['model'].unique()) or 'none'}",
            f"  densities: {listing(both['density'].unique()) or 'none'}",
            *(f"  {name}: {listing(labels[name].unique(), most=6)}" for name in labels.columns[2:]),
            f"  {len(self.posteriors):,} fits, of which {len(self.unconverged) or 'none'} did not converge"
            + (f"; {len(self.failures):,} more failed" if self.failures else ""),
        ]
        return "\n".join([*lines, *([self._lacking()] if self.lacks else [])])
