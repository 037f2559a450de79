"""From each candidate's likelihood of a scanpath to who or what it was."""

import pandas as pd
from scipy import special

from gazewalk.analysis.contrasts import levels_of
from gazewalk.analysis.intervals import clustered_rate


def probabilities(log_likelihoods: pd.DataFrame) -> pd.DataFrame:
    """For [trial, candidate], with all candidates equally likely beforehand."""
    return pd.DataFrame(special.softmax(log_likelihoods, axis=1), log_likelihoods.index, log_likelihoods.columns)


def _verdicts(posterior: pd.DataFrame) -> pd.DataFrame:
    """1 for the most probable candidate. Ties share it, so a model that cannot tell them apart is at chance."""
    best = posterior.ge(posterior.max(axis="columns") * (1 - 1e-9), axis="index")
    return best.div(best.sum(axis="columns"), axis="index")


def confusion(posterior: pd.DataFrame, truth: pd.Series) -> pd.DataFrame:
    """For [true level, candidate], the share of trials in which that candidate is the most probable."""
    return _verdicts(posterior).groupby(truth).mean().loc[levels_of(truth)].rename_axis("truth")


def accuracy(posterior: pd.DataFrame, truth: pd.Series, clusters: pd.DataFrame) -> dict[str, float]:
    """The share of right verdicts with its 95% interval. True levels count alike, however many trials each has."""
    right = pd.Series(
        _verdicts(posterior).to_numpy()[range(len(truth)), posterior.columns.get_indexer(truth)], truth.index
    )
    return {
        **clustered_rate(right, 1 / truth.map(truth.value_counts()), clusters),
        "chance": 1 / posterior.shape[1],
        "trials": len(truth),
    }
