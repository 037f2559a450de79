"""Posterior predictive checks (the paper's Figs. 5 and 6): observed scanpaths beside simulated ones.

Each function takes scanpaths by the name of their source, with the observed ones first.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats

from gazewalk.analysis.intervals import LEVEL
from gazewalk.analysis.saccade_statistics import distribution, mean_by_turning_angle
from gazewalk.analysis.saccades import durations, saccades
from gazewalk.data.scanpaths import Scanpaths

Sources = Mapping[str, Scanpaths]
REPEAT = " repeat"  # a column of simulated trials. No column of a user's can start with a space
_TABLE_OF = {"amplitude": saccades, "duration": durations}
_BINS = 40


def measured(sources: Sources, measure: str) -> pd.DataFrame:
    """Each source's saccades, for "amplitude", or its durations, in one table."""
    return pd.concat(
        [_TABLE_OF[measure](data).assign(source=name) for name, data in sources.items()], ignore_index=True
    )


def _with_bands(sources: Sources, statistic: Callable[..., pd.DataFrame], x: str, y: str, empty: float) -> pd.DataFrame:
    """A source with repeats gets their mean, and the range in which one more would lie."""
    parts = []
    for name, data in sources.items():
        if REPEAT not in data.trials:
            parts.append(statistic(data)[[x, y]].assign(source=name))
            continue
        each = statistic(data, by=REPEAT).pivot_table(y, REPEAT, x).fillna(empty)
        mean, count = each.mean(), each.count()
        reach = stats.t.ppf((1 + LEVEL) / 2, count - 1) * each.std() * np.sqrt(1 + 1 / count)
        band = pd.DataFrame({y: mean, "low": (mean - reach).clip(lower=0), "high": mean + reach})
        parts.append(band.reset_index().assign(source=name))
    return pd.concat(parts, ignore_index=True).reindex(columns=["source", x, y, "low", "high"])


def distributions(sources: Sources, measure: str) -> pd.DataFrame:
    """Histograms as densities, on common bins that hold 99.5% of each source."""
    reach = measured(sources, measure).groupby("source")[measure].quantile(0.995).max() or 1.0
    table = _with_bands(sources, partial(distribution, measure=measure, width=reach / _BINS), measure, "density", 0)
    return table[table[measure] < reach]


def by_turning_angle(sources: Sources, measure: str) -> pd.DataFrame:
    """The mean amplitude of the saccade after a turn, or duration of the fixation at it, by the turn's size."""
    return _with_bands(sources, partial(mean_by_turning_angle, measure=measure), "turning_angle", "mean", np.nan)


def _image_effects(rows: pd.DataFrame, measure: str, by: Sequence[str]) -> np.ndarray:
    """Each row's, by least squares beside the groups' own means."""
    image, group = pd.factorize(rows["image"])[0], rows.groupby(list(by)).ngroup().to_numpy()
    counts = sparse.coo_array((np.ones(len(rows)), (group, image))).tocsr()
    within = (rows[measure] - rows[measure].groupby(group).transform("mean")).to_numpy()
    # The ridge settles what the groups leave open: images that no group links have a mean effect of zero.
    normal = sparse.diags_array(1.0001 * np.bincount(image)) - counts.T @ (counts / np.bincount(group)[:, None]).tocsr()
    return np.asarray(sparse.linalg.cg(normal, np.bincount(image, within), rtol=1e-10)[0])[image]


def group_means(sources: Sources, measure: str, by: Sequence[str], *, same_images: bool = False) -> pd.DataFrame:
    """Set each group's observed mean beside each model's (Fig. 5).

    Parameters
    ----------
    sources : dict of Scanpaths
        The observed ones first. `results.sources()` gives the held-out trials and their simulations.
    measure : {"amplitude", "duration"}
    by : list of str
    same_images : bool, optional
        Take each image's own effect out. Groups that saw different images otherwise differ alike in both means.

    Returns
    -------
    pandas.DataFrame
        With `source`, the columns of `by`, `simulated` and `observed`.
    """
    table = measured(sources, measure)
    for _, rows in table.groupby("source") if same_images else ():
        table.loc[rows.index, measure] -= _image_effects(rows, measure, by)
    means = table.groupby(["source", *by], sort=False)[measure].mean()
    observed = means.loc[next(iter(sources))].rename("observed")
    return means.drop(next(iter(sources))).rename("simulated").reset_index().join(observed, on=list(by))
