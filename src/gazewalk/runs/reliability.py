"""The split-half reliability of a study's parameters."""

import pandas as pd

from gazewalk.analysis.reliability import FEWEST_OBSERVERS, FEWEST_TRIALS, half_difference_variance, split_half
from gazewalk.runs.fits import Fits


def reliability(fits: Fits) -> pd.DataFrame:
    """A row for each model, density, condition, fold and parameter that enough observers have a posterior of."""
    parts = []
    for case in fits.fitted:
        posterior, by_trial = fits.posteriors[case], fits.posteriors[case].log_likelihood
        if case.reported and "subject" in case.labels and by_trial is not None and by_trial.shape[2] >= FEWEST_TRIALS:
            draws = posterior.draws[case.reported]
            noise = half_difference_variance(draws.to_numpy(), by_trial.reshape(len(draws), -1).astype(float))
            numbers = {
                "mean": draws.mean(),
                "noise": noise,
                "trials": by_trial.shape[2],
                "converged": posterior.converged,
            }
            labels = pd.DataFrame(case.labels | {"parameter": case.reported}).drop(columns="subject")
            parts.append(pd.DataFrame(numbers).set_axis(pd.MultiIndex.from_frame(labels)))
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts)
    return pd.DataFrame(
        dict(zip(table.index.names, labels, strict=True))
        | split_half(rows)
        | {"observers": len(rows), "converged": rows["converged"].all()}
        for labels, rows in table.groupby(level=table.index.names, sort=False)
        if len(rows) >= FEWEST_OBSERVERS
    )
