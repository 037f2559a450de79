"""How reliably a parameter tells observers apart."""

import numpy as np
import pandas as pd
from scipy import stats

from gazewalk.analysis.intervals import LEVEL
from gazewalk.arrays import Floats

FEWEST_TRIALS, FEWEST_OBSERVERS = 4, 5


def half_difference_variance(draws: Floats, log_likelihoods: Floats) -> Floats:
    """How far fits to two halves of the trials would lie from their mean, squared and averaged over all halvings.

    `draws` are [draw, parameter] and `log_likelihoods` [draw, trial]. A change in a trial's weight moves a posterior
    mean by their covariance, so nothing is fitted again.
    """
    pulls = (draws - draws.mean(axis=0)).T @ (log_likelihoods - log_likelihoods.mean(axis=0)) / len(draws)
    return pulls.var(axis=1, ddof=1) * pulls.shape[1]


def split_half(fits: pd.DataFrame) -> dict[str, float]:
    """From a row an observer, with the `mean`, the number of `trials`, and the `noise` of the function above.

    `reliability` is that of the whole data, by the Spearman–Brown formula.
    """
    share, df = fits["noise"].mean() / fits["mean"].var(), (len(fits) - 1, (fits["trials"] - 1).sum())
    ends = 1 - share * stats.f.ppf([(1 + LEVEL) / 2, (1 - LEVEL) / 2], *df)
    reliability, low, high = np.maximum([1 - share, *ends], 0)
    return {"split_half_r": reliability / (2 - reliability), "reliability": reliability, "low": low, "high": high}
