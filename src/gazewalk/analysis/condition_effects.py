"""Effects of conditions on saccade amplitudes and fixation durations (the paper's Fig. 8, and Tables F3 and F4)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from gazewalk.analysis.clustered import ClusteredRegression
from gazewalk.analysis.design import Design, Factors, Term
from gazewalk.analysis.effects import by_observer
from gazewalk.analysis.intervals import LEVEL
from gazewalk.analysis.mixed import MixedFit, mixed_model
from gazewalk.analysis.predictive import Sources, measured
from gazewalk.arrays import Floats, Ints
from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError

Test = Callable[[Term], dict[str, float]]


def _across_observers_and_images(values: Floats, trials: pd.DataFrame, design: Design, factors: Factors) -> Test:
    """The variances that observers and images each show, less the trials' noise that both hold."""
    predictors = design.predictors
    residuals = pd.Series(values - predictors @ np.linalg.lstsq(predictors, values)[0], trials.index)

    def offsets(column: str) -> Floats:
        """The other cluster's intercepts would only add noise. A lone trial is not its cluster's intercept."""
        own = residuals.groupby(trials[column])
        sizes = own.transform("size")
        noise = own.var().mean()
        between = max(own.mean().var() - noise * (1 / own.size()).mean(), 0)
        return (own.transform("mean") * between / (between + noise / sizes)).fillna(0).to_numpy()

    of_image, of_observer = offsets("image"), offsets("subject")
    observers = by_observer(values - of_image, trials, design, factors)
    images = ClusteredRegression(values - of_observer, predictors, trials["image"])
    noise = (residuals - of_image - of_observer).to_numpy() ** 2

    def test(term: Term) -> dict[str, float]:
        found = observers.estimate(term.on_coefficients)
        with suppress(InputError):  # with too few images, the claim is about these images
            other = images.estimate(term.on_coefficients)
            excess = max(other.variance - min(other.weights**2 @ noise, found.variance), 0)
            found = found.widened(excess, other.df)
        return found.test()

    return test


def _as_in_the_paper(fit: MixedFit, samples: Floats) -> Test:
    def test(term: Term) -> dict[str, float]:
        weights = term.on_coefficients
        estimate, error = weights @ fit.beta, np.sqrt(weights @ fit.covariance @ weights)
        low, high = array_stats.hdi(samples @ weights, LEVEL)
        return {"estimate": estimate, "low": low, "high": high, "se": error, "t": estimate / error}

    return test


def _rows(design: Design, test: Test) -> Iterator[dict[str, object]]:
    for term in design.terms():
        try:
            yield {**term.labels, **test(term), "note": ""}
        except InputError as error:
            yield {**term.labels, "note": f"Not tested. {error}"}


def condition_effects(
    sources: Sources,
    measure: str,
    factors: Factors,
    covariates: Sequence[str] = (),
    *,
    seed: int | np.random.Generator = 1,
    bootstrap: int = 300,
    slopes: bool = True,
) -> pd.DataFrame:
    """Test each contrast, interaction of two factors and covariate on the log amplitude or duration.

    Parameters
    ----------
    sources : dict of Scanpaths
        By name, such as the observed ones and each model's simulation.
    measure : {"amplitude", "duration"}
        Saccades of no length are left out.
    factors : dict
        Each factor's contrasts, or None for the default ones.
    covariates : list of str, optional
        Numeric columns, which may change from trial to trial.
    slopes : bool, optional
        By default, observers and images may each differ in their effects. False gives the paper's model, in which
        they differ in their intercepts alone, with the shortest 95% intervals of a parametric bootstrap.
    seed, bootstrap : int, optional
        That bootstrap's seed and number of samples.

    Returns
    -------
    pandas.DataFrame
        A row for each source and test. The columns that start with `variance_` are those of the mixed model
        `log(measure) ~ factors + covariates + (1 | subject) + (1 | image)`.
    """
    rng, parts, table = np.random.default_rng(seed), [], measured(sources, measure)
    for source, rows in table[table[measure] > 0].groupby("source", sort=False):
        trial: Ints = rows.groupby(list(sources[source].trials), sort=False).ngroup().to_numpy()
        trials = rows.iloc[np.unique(trial, return_index=True)[1]]
        trials = trials.assign(**as_numbers(trials[list(covariates)], "A covariate, row"))
        design, logs = Design(trials, factors, covariates), np.log(rows[measure].to_numpy())
        predictors = pd.DataFrame(design.predictors[trial, 1:]).add_prefix("effect ")
        fit = mixed_model(logs, predictors, rows[["subject", "image"]], reml=False)
        test = (
            _across_observers_and_images(np.bincount(trial, logs) / np.bincount(trial), trials, design, factors)
            if slopes
            else _as_in_the_paper(fit, fit.bootstrap(bootstrap, rng))
        )
        tests = pd.DataFrame(_rows(design, test)).assign(source=source, singular=fit.singular)
        parts.append(tests.assign(**{f"variance_{name}": sd**2 for name, sd in fit.random_sd.items()}))
    effects = pd.concat(parts, ignore_index=True)
    first = ["source", "factor", "contrast", "estimate", "se", "t", "low", "high", "df", "p"]
    return effects.reindex(columns=list(dict.fromkeys([*first, *effects])))
