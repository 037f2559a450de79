"""Posterior predictive checks (the paper's Figs. 5, 6 and 8): observed scanpaths beside simulated ones.

Each function takes scanpaths by the name of their source, with the observed ones first.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from gazewalk.analysis.contrasts import Contrasts, coded, contrast_matrix, levels_of, sum_coding
from gazewalk.analysis.intervals import LEVEL
from gazewalk.analysis.mixed import mixed_model
from gazewalk.analysis.saccade_statistics import distribution, mean_by_turning_angle
from gazewalk.analysis.saccades import durations, saccades
from gazewalk.data.scanpaths import Scanpaths

Sources = Mapping[str, Scanpaths]
_TABLE_OF = {"amplitude": saccades, "duration": durations}


def measured(sources: Sources, measure: str) -> pd.DataFrame:
    """Each source's saccades, for "amplitude", or its durations, in one table."""
    return pd.concat(
        [_TABLE_OF[measure](data).assign(source=name) for name, data in sources.items()], ignore_index=True
    )


def _of_each(sources: Sources, statistic: Callable[[Scanpaths], pd.DataFrame]) -> pd.DataFrame:
    tables = {name: statistic(data) for name, data in sources.items()}
    return pd.concat(tables, names=["source"]).reset_index(level=0).reset_index(drop=True)


def distributions(sources: Sources, measure: str, bins: int = 50) -> pd.DataFrame:
    """Histograms as densities, on common bins that hold 99.5% of each source."""
    reach = measured(sources, measure).groupby("source")[measure].quantile(0.995).max() or 1.0
    table = _of_each(sources, partial(distribution, measure=measure, width=reach / bins))
    return table[table[measure] < reach]


def group_means(sources: Sources, measure: str, by: Sequence[str]) -> pd.DataFrame:
    """Each group's `observed` mean beside each other source's `simulated` one."""
    means = measured(sources, measure).groupby(["source", *by], sort=False)[measure].mean()
    observed = means.loc[next(iter(sources))].rename("observed")
    return means.drop(next(iter(sources))).rename("simulated").reset_index().join(observed, on=list(by))


def by_turning_angle(sources: Sources, measure: str) -> pd.DataFrame:
    """The mean amplitude of the saccade after a turn, or duration of the fixation at it, by the turn's size."""
    return _of_each(sources, partial(mean_by_turning_angle, measure=measure))


def condition_effects(
    sources: Sources,
    measure: str,
    factors: Mapping[str, Contrasts | None],
    *,
    seed: int | np.random.Generator,
    bootstrap: int = 300,
) -> pd.DataFrame:
    """`log(measure) ~ factors + (1 | subject) + (1 | image)` on each source (Tables F3 and F4).

    Intervals are the shortest that hold 95% of a parametric bootstrap. Saccades of no length are left out.
    """
    rng, rows = np.random.default_rng(seed), []
    table = measured(sources, measure)
    for source, group in table[table[measure] > 0].groupby("source", sort=False):
        codes = {name: sum_coding(levels_of(group[name]), name) for name in factors}
        predictors = pd.concat([coded(group[name], codes[name]) for name in factors], axis="columns")
        fit = mixed_model(np.log(group[measure]), predictors, group[["subject", "image"]], reml=False)
        samples = fit.bootstrap(bootstrap, rng)
        for factor, given in factors.items():
            on_terms = contrast_matrix(factor, list(codes[factor].index), given) @ codes[factor]
            for contrast, weights in on_terms.reindex(columns=fit.terms, fill_value=0).iterrows():
                estimate, error = weights @ fit.beta, np.sqrt(weights @ fit.covariance @ weights)
                low, high = array_stats.hdi(samples @ weights.to_numpy(), LEVEL)
                numbers = {"estimate": estimate, "se": error, "t": estimate / error, "low": low, "high": high}
                rows.append(
                    {"source": source, "factor": factor, "contrast": contrast, **numbers, "singular": fit.singular}
                )
    return pd.DataFrame(rows)
