"""The stages of a study's fits: shared parameters, then each group's own, then partial pooling."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from gazewalk.arrays import generator
from gazewalk.fitting.fit import holding_shared
from gazewalk.fitting.posterior import Posterior
from gazewalk.progress import Progress
from gazewalk.runs import pooling
from gazewalk.runs.cases import EVERYONE, Cell
from gazewalk.runs.results import Results
from gazewalk.studyfile.study import Study

FitCells = Callable[[Sequence[Cell], str], Results]  # the second argument names the stage


def _families(cells: Sequence[Cell]) -> list[list[Cell]]:
    """The cells of each model, density and fold."""
    return [list(group) for _, group in groupby(cells, lambda cell: (cell.model.name, cell.density, cell.fold))]


def _shared_cell(study: Study, family: Sequence[Cell]) -> Cell | None:
    """One fit to a random sample of everyone's training trials. More fixations would add time and little else."""
    first = family[0]
    if not first.model.free_and_shared:
        return None
    trials = generator("shared", first.method.seed).permutation(np.flatnonzero(~study.held_out[first.fold]))
    scored = study.data.per_trial(study.data.position_scored)[trials]
    sample = trials[scored.cumsum() - scored < study.settings.fit.shared_fixations]
    return replace(
        first,
        levels=(EVERYONE,) * len(study.by),
        trials=np.sort(sample),
        is_shared=True,
        method=first.method.for_shared,
    )


def _doubted(posteriors: Mapping[Cell, Posterior], cells: Sequence[Cell]) -> dict[Cell, Posterior]:
    """A fit that rests on one that did not converge has not converged either."""
    doubtful = set(cells)
    return {cell: replace(each, converged=False) if cell in doubtful else each for cell, each in posteriors.items()}


def _separately(study: Study, cells: Sequence[Cell], fit: FitCells) -> Results:
    families = [(_shared_cell(study, family), family) for family in _families(cells)]
    first = fit([shared for shared, _ in families if shared], "Fitting shared parameters")
    failures, listed, doubtful = dict(first.failures), [], []
    for shared, family in families:
        if shared and shared in first.posteriors:
            model = holding_shared(shared.model, first.posteriors[shared])
            family = [replace(cell, model=model) for cell in family]
            doubtful += [] if first.posteriors[shared].converged else family
        elif shared:
            failures |= dict.fromkeys(family, "The fit of the shared parameters failed.")
        listed += [shared, *family] if shared else family
    own = fit([cell for cell in listed if not cell.is_shared and cell not in failures], "Fitting")
    return replace(
        own,
        cells=listed,
        posteriors={**first.posteriors, **_doubted(own.posteriors, doubtful)},
        failures=failures | dict(own.failures),
    )


def _pooled(separate: Results, fit: FitCells, progress: Progress) -> Results:
    families = _families([cell for cell in separate.fitted if not cell.is_shared])
    again: dict[Cell, Cell] = {}
    tables, doubtful = [], []
    for done, family in enumerate(families):
        progress("Pooling", done, len(families))
        cells, table = pooling.pool(separate.study, {cell: separate.posteriors[cell] for cell in family}, separate.jobs)
        again |= dict(zip(family, cells, strict=True))
        tables.append(table)
        doubtful += [] if table["converged"].all() else cells
    shrunken = fit(list(again.values()), "Fitting under the population")
    kept = {cell: posterior for cell, posterior in separate.posteriors.items() if cell not in again}
    return replace(
        separate,
        cells=[again.get(cell, cell) for cell in separate.cells],
        posteriors=kept | _doubted(shrunken.posteriors, doubtful),
        failures={**separate.failures, **shrunken.failures},
        separate=separate,
        population=pd.concat(tables, ignore_index=True),
    )


def fit_in_stages(study: Study, cells: Sequence[Cell], fit: FitCells, progress: Progress) -> Results:
    separate = _separately(study, cells, fit)
    has_own_fits = any(not cell.is_shared for cell in separate.fitted)
    return _pooled(separate, fit, progress) if study.settings.fit.pooling == "partial" and has_own_fits else separate
