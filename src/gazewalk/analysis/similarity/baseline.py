"""Simulated scanpaths' similarity to observed ones, beside that of observers to each other."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gazewalk.analysis.intervals import clustered_mean
from gazewalk.analysis.similarity.pairs import MEASURES, Pairs
from gazewalk.arrays import Ints
from gazewalk.data.scanpaths import Scanpaths

MOST_PARTNERS = 5


def _partners(data: Scanpaths, by: Sequence[str]) -> tuple[Ints, Ints]:
    """Each trial with the next few on its image, in a ring, so that the work grows only as the data do."""
    observer = pd.factorize(data.trials["subject"])[0]
    rings = [
        np.column_stack([trials, np.roll(trials, -shift)])
        for trials in data.groups(list(dict.fromkeys(["image", *by]))).values()
        for shift in range(1, min(MOST_PARTNERS + 1, len(trials)))
    ]
    one, other = np.concatenate([np.zeros((0, 2), np.int64), *rings]).T
    return one[observer[one] != observer[other]], other[observer[one] != observer[other]]


def mean_similarities(sources: Mapping[str, Scanpaths], by: Sequence[str], jobs: int | None = None) -> pd.DataFrame:
    """The first source is observed, and the others mirror its trials.

    A trial never meets its own simulation, which would share its start and length as no other observer's does.
    """
    observed = next(iter(sources.values()))
    (one, other), rows = _partners(observed, by), []
    clusters = observed.trials[["subject", "image"]].take(one).reset_index(drop=True)
    for source, paths in sources.items() if len(one) else ():
        mirrored = pd.MultiIndex.from_frame(paths.trials).get_indexer(pd.MultiIndex.from_frame(observed.trials))
        for measure, values in Pairs(observed, paths, one, mirrored[other], jobs=jobs).table(MEASURES).items():
            found = clustered_mean(values, values.notna().astype(float), clusters)
            rows.append({"measure": measure, "source": source, **found, "pairs": values.count()})
    return pd.DataFrame(rows, columns=["measure", "source", "mean", "low", "high", "pairs"])
