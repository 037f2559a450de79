"""Comparing models on held-out trials (the paper's Fig. 4 and Table F1). Each function takes a run's scores."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from gazewalk.analysis.grouping import column_names
from gazewalk.analysis.intervals import clustered_mean
from gazewalk.analysis.mixed import independent_columns, mixed_model
from gazewalk.errors import InputError
from gazewalk.models.metrics import METRICS

_WEIGHT_OF = {"spatial": "fixations", "temporal": "durations"}
_CLUSTERS = ["subject", "image"]


def _scored(scores: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For space and for time, the trials that have a gain, with it and its weight under common names."""
    for measure, weight in _WEIGHT_OF.items():
        rows = scores[scores[f"{measure}_gain"].notna()]
        if len(rows):
            yield measure, rows.assign(**{" gain": rows[f"{measure}_gain"], " weight": rows[weight]})


def mean_gains(scores: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Bits a fixation for each model and density, with 95% intervals. Trials count by their scored fixations."""
    keys = ["model", "density", *by]
    rows = [
        {
            "measure": measure,
            **dict(zip(keys, key, strict=True)),
            **clustered_mean(group[" gain"], group[" weight"], group[_CLUSTERS]),
            "trials": len(group),
            "converged": group["converged"].all(),
        }
        for measure, table in _scored(scores)
        for key, group in table.groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows, columns=["measure", *keys, "mean", "low", "high", "trials", "converged"])


def mean_metrics(scores: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Average the metrics of `Model.score`.

    Parameters
    ----------
    scores : pandas.DataFrame
        A row for each fixation. A column `fixations` makes each row count for that many.
    by : list of str
        The columns that group the rows.

    Returns
    -------
    pandas.DataFrame
        For each group and `metric`, the `mean` with a 95% interval that allows for both observers and images.
    """
    by = column_names(by)
    if not (metrics := [name for name in ("bits", *METRICS) if name in scores]):
        raise InputError(
            f"These scores have no metrics. Ask for them, as in model.score(..., metrics={list(METRICS)})."
        )
    weights = scores.get("fixations", pd.Series(1.0, scores.index))
    rows = [
        {
            **dict(zip(by, key, strict=False)),
            "metric": name,
            **clustered_mean(own[name], own[" weight"], own[_CLUSTERS]),
        }
        for key, own in scores.assign(**{" weight": weights})
        .reset_index(drop=True)
        .groupby([*by, np.zeros(len(scores))], sort=False)
        for name in metrics
    ]
    return pd.DataFrame(rows)


def model_labels(rows: pd.DataFrame, scores: pd.DataFrame) -> pd.Series:
    """Each row's model, with its density where `scores` has several."""
    return rows["model"] if scores["density"].nunique() == 1 else rows["model"] + " (" + rows["density"] + ")"


def paired_differences(scores: pd.DataFrame) -> pd.DataFrame:
    """For each pair of models and densities, the second's gain minus the first's on the same trials."""
    trial = list(scores.columns[scores.columns.get_loc("subject") : scores.columns.get_loc("trial") + 1])
    rows = []
    for measure, table in _scored(scores):
        groups = {
            name: group.set_index(trial) for name, group in table.groupby(model_labels(table, scores), sort=False)
        }
        for (first_name, first), (second_name, second) in combinations(groups.items(), 2):
            pairs = first.join(second[[" gain", "converged"]].add_suffix(" second"), how="inner").reset_index()
            difference = clustered_mean(pairs[" gain second"] - pairs[" gain"], pairs[" weight"], pairs[_CLUSTERS])
            converged = (pairs["converged"] & pairs["converged second"]).all()
            rows.append(
                {
                    "measure": measure,
                    "second": second_name,
                    "first": first_name,
                    **difference,
                    "trials": len(pairs),
                    "converged": converged,
                }
            )
    return pd.DataFrame(rows, columns=["measure", "second", "first", "mean", "low", "high", "trials", "converged"])


def _against_first(values: pd.Series, centered: bool) -> pd.DataFrame:
    """Each level minus the first. Centred, the intercept is the mean of the levels, as with ±0.5 for two."""
    first, *others = values.unique()
    columns = {f"{level} − {first}": (values == level) - centered / (len(others) + 1) for level in others}
    return pd.DataFrame(columns, values.index, dtype=np.float64)


def _codings(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    models, densities = _against_first(table["model"], centered=True), _against_first(table["density"], centered=True)
    densities = densities.add_prefix("map: ")
    products = pd.DataFrame(
        {f"({a}) × ({b})": models[a] * densities[b] for a in models for b in densities}, table.index
    )
    return {
        "custom": pd.concat([models, densities, products], axis="columns"),
        "treatment": _against_first(model_labels(table, table), centered=False),
    }


def gain_models(scores: pd.DataFrame) -> pd.DataFrame:
    """`gain ~ model * density + (1 | subject) + (1 | image)` by maximum likelihood, in both of the paper's codings.

    "custom" has main effects and their interaction. "treatment" compares each model and density with the first.
    Rows whose term starts with "SD" give the random effects.
    """
    parts = []
    for measure, table in _scored(scores):
        for coding, predictors in _codings(table).items():
            if predictors.empty:  # one model has nothing to be compared with
                continue
            fit = mixed_model(table[" gain"], independent_columns(predictors), table[_CLUSTERS], reml=False)
            random = pd.DataFrame(
                {"term": [f"SD {name}" for name in fit.random_sd], "estimate": fit.random_sd.values()}
            )
            both = pd.concat([fit.fixed, random]).assign(
                singular=fit.singular, converged=fit.converged and table["converged"].all()
            )
            parts.append(both.assign(measure=measure, coding=coding)[["measure", "coding", *both]])
    return pd.concat(parts, ignore_index=True)
