"""Summaries of many fits' parameters (the paper's Fig. 3 and Table 2), and of their recovery from simulated data."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import ndimage

from gazewalk.arrays import Floats
from gazewalk.models.parameters import Prior

_POINTS = 80
_LEAST_CONTRACTION = 0.5


def marginal_densities(draws: Sequence[Floats], prior: Prior) -> tuple[Floats, Floats]:
    """A common grid, and each fit's smoothed density on it as [fit, point]."""
    ends = np.quantile(draws, [0.002, 0.998], axis=1)
    low, high = float(ends.min()), float(ends.max())
    margin = 0.1 * (high - low) or 1e-3 * prior.sd
    edges = np.linspace(max(low - margin, prior.low), min(high + margin, prior.high), _POINTS + 1)
    step = edges[1] - edges[0]
    # Reflecting at the ends keeps a posterior that presses on its prior's limit from seeming to fall off there.
    curves = [
        ndimage.gaussian_filter1d(np.histogram(each, edges)[0] / each.size / step, max(0.25 * each.std() / step, 0.5))
        for each in draws
    ]
    return edges[1:] - step / 2, np.array(curves)


def mean_estimates(parameters: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """For each parameter and condition, the mean of the fits' estimates and their SD."""
    groups = parameters.groupby(["model", "density", "parameter", *by], sort=False)
    summary = groups.agg(
        estimate=("estimate", "mean"), sd=("estimate", "std"), fits=("estimate", "size"), converged=("converged", "all")
    )
    order = {name: k for k, name in enumerate(parameters["parameter"].unique())}
    parts = summary.reset_index().groupby(["model", "density"], sort=False)
    return pd.concat(
        [part.sort_values("parameter", key=lambda names: names.map(order), kind="stable") for _, part in parts],
        ignore_index=True,
    )


def recovery(recovered: pd.DataFrame, priors: Mapping[str, Prior]) -> pd.DataFrame:
    """For each parameter, from a table of fits with a `truth` column: bias, coverage, and whether the data identify it.

    `contraction` is the share of the prior's variance that the data remove. Below one half, the prior still decides.
    """
    rows = []
    for name, fits in recovered.groupby("parameter", sort=False):
        error = fits["mean"] - fits["truth"]
        contraction = 1 - (fits["sd"] ** 2).mean() / priors[name].variance
        rows.append(
            {
                "parameter": name,
                "truth": fits["truth"].mean(),
                "recovered": fits["mean"].mean(),
                "bias": error.mean(),
                "rmse": (error**2).mean() ** 0.5,
                "coverage_90": fits["truth"].between(fits["q05"], fits["q95"]).mean(),
                "contraction": contraction,
                "identified": contraction >= _LEAST_CONTRACTION,
                "fits": len(fits),
                "converged": fits["converged"].all(),
            }
        )
    return pd.DataFrame(rows)
