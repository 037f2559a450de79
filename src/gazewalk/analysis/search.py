"""How well and how fast observers found targets (Rothkegel 2018, §4.2.1 and §4.2.4)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazewalk.analysis.grouping import column_names
from gazewalk.analysis.intervals import clustered_mean, clustered_rate
from gazewalk.arrays import Bools, Floats, Ints
from gazewalk.data.geometry import PER_SECOND
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError, listing

_YES = ("1", "1.0", "true", "yes", "y", "present", "found")
_NO = ("0", "0.0", "false", "no", "n", "absent")
_WITHOUT_TRIALS = {
    "hit_rate": "no trials with a target",
    "false_alarm_rate": "no trials without a target",
    "search_time": "no hits",
}
_OWN_COLUMNS = {"measure", "mean", "low", "high", "trials", "note", "bin", "mean_difficulty"}
_PLAUSIBLE_MEDIAN_SECONDS = (0.05, 300)


def _trial_column(data: Scanpaths, name: str, purpose: str) -> pd.Series:
    """A column that may have empty cells."""
    if name not in data.trials:
        data.require_columns([name], purpose)
    return data.trials[name]


def _flags(data: Scanpaths, name: str, purpose: str) -> Bools:
    data.require_columns([name], purpose)
    words = data.trials[name].str.casefold()
    if len(unknown := np.flatnonzero(~words.isin(_YES + _NO))):
        raise InputError(
            f"{purpose} names '{name}', which is '{data.trials[name].iloc[unknown[0]]}' for "
            f"{data.describe(unknown[0])}. Write 1 and 0, yes and no, true and false, or present and absent."
        )
    return words.isin(_YES).to_numpy()


def _numbers(data: Scanpaths, name: str, purpose: str, needed: Bools) -> Floats:
    """A column's numbers on the trials that need one, and NaN on the others."""
    texts, trials = _trial_column(data, name, purpose)[needed], data.trials[needed]
    named = texts.to_frame().set_axis(trials["subject"] + ", image " + trials["image"] + ", trial " + trials["trial"])
    numbers = np.full(len(needed), np.nan)
    numbers[needed] = as_numbers(named, "Subject")[name]
    if len(blank := np.flatnonzero(needed & np.isnan(numbers))):
        raise InputError(f"{purpose} names '{name}', which is empty for {data.describe(blank[0])}. Fill it in.")
    return numbers


def _viewing_times(data: Scanpaths) -> Floats:
    """From the start of each trial's first fixation to the end of its last. Without onsets, saccades take no time."""
    data = data.recorded
    duration, first, last = data.column("duration"), data.bounds[:-1], data.bounds[1:] - 1
    if "onset" not in data.fixations:
        return data.per_trial(duration)
    onset = data.column("onset")
    spans = onset[last] + duration[last] - onset[first]
    return np.where(np.isnan(spans), data.per_trial(duration), spans)


def _search_times(data: Scanpaths, time: str | None, time_unit: str | None, hit: Bools) -> Floats:
    if time is None:
        return np.where(hit, _viewing_times(data), np.nan)
    if time_unit not in PER_SECOND:
        raise InputError(f'Units are never guessed: set time_unit to "ms" or "s" for the column \'{time}\'.')
    seconds = _numbers(data, time, "The search's time", hit) / PER_SECOND[time_unit]
    if len(bad := np.flatnonzero(seconds <= 0)):
        raise InputError(f"The search time of {data.describe(bad[0])} is not positive, but it is a hit. Correct it.")
    if hit.any() and not _PLAUSIBLE_MEDIAN_SECONDS[0] < np.nanmedian(seconds) < _PLAUSIBLE_MEDIAN_SECONDS[1]:
        raise InputError(
            f"In {time_unit}, the column '{time}' makes the median search last {np.nanmedian(seconds):g} s. "
            "Set time_unit to the column's unit."
        )
    return seconds


def search_outcomes(
    data: Scanpaths,
    *,
    present: str = "present",
    response: str = "response",
    time: str | None = None,
    time_unit: str | None = None,
) -> pd.DataFrame:
    """A row a trial, with its part in each measure, or NaN where it has none. Search times are in seconds."""
    shown, reported = _flags(data, present, "The search's present"), _flags(data, response, "The search's response")
    return pd.DataFrame(
        {
            "hit_rate": np.where(shown, reported, np.nan),
            "false_alarm_rate": np.where(shown, np.nan, reported),
            "search_time": _search_times(data, time, time_unit, shown & reported),
        }
    )


def _grouping(data: Scanpaths, by: Sequence[str]) -> list[str]:
    """Empty cells make a level of their own: a trial without a target may name none."""
    by = column_names(by)
    if taken := _OWN_COLUMNS & set(by):
        raise InputError(f"by names {listing(sorted(taken))}, which the result has too. Rename that column.")
    for name in by:
        _trial_column(data, name, "by")
    return by


def _summaries(data: Scanpaths, outcomes: pd.DataFrame, trials: Ints) -> list[dict[str, object]]:
    rows = []
    clusters = data.trials[["subject", "image"]].take(trials).reset_index(drop=True)
    for measure in outcomes:
        values = pd.Series(outcomes[measure].to_numpy()[trials])
        summary = clustered_mean if measure == "search_time" else clustered_rate
        estimate = summary(values, pd.Series(1.0, values.index), clusters)
        estimate["low"] = float(np.maximum(estimate["low"], 0))
        note = ""
        if np.isnan(estimate["low"]):
            note = "no interval from one observer on one image" if values.count() else _WITHOUT_TRIALS[measure]
        rows.append({"measure": measure, **estimate, "trials": values.count(), "note": note})
    return rows


def search_performance(data: Scanpaths, by: Sequence[str] = (), **columns: str | None) -> pd.DataFrame:
    """The hit rate, false alarm rate and hits' mean search time of each group, with 95% intervals.

    `columns` are those of `search_outcomes`: `present`, `response`, `time` and `time_unit`. A measure that a group
    has no trials for keeps its row, and `note` says why it is empty.
    """
    by, outcomes = _grouping(data, by), search_outcomes(data, **columns)  # type: ignore[arg-type]
    return pd.DataFrame(
        dict(zip(by, levels, strict=True)) | row
        for levels, trials in data.groups(by).items()
        for row in _summaries(data, outcomes, trials)
    )


def performance_by_difficulty(
    data: Scanpaths, difficulty: str, by: Sequence[str] = (), *, bins: int = 5, **columns: str | None
) -> pd.DataFrame:
    """The hit rate and search time in each group's quantile bins of a numeric column, such as a target's visibility.

    Equal values share a bin, and a column with at most `bins` values has a bin for each.
    """
    if bins < 1:
        raise InputError(f"bins is {bins}, but should be at least 1.")
    by, outcomes = _grouping(data, by), search_outcomes(data, **columns)  # type: ignore[arg-type]
    shown, outcomes = outcomes["hit_rate"].notna().to_numpy(), outcomes.drop(columns="false_alarm_rate")
    if not shown.any():
        raise InputError("No trial has a target, so none has a difficulty. Check the search's present column.")
    values = _numbers(data, difficulty, "The search's difficulty", shown)
    rows = []
    for levels, trials in data.groups(by).items():
        trials = trials[shown[trials]]
        own = pd.Series(values[trials])
        bin_of = own if own.nunique() <= bins else (own.rank() - 0.5) * bins // len(own)
        for number, (_, members) in enumerate(own.groupby(bin_of), 1):
            labels = dict(zip(by, levels, strict=True)) | {"bin": number, "mean_difficulty": members.mean()}
            rows += [labels | row for row in _summaries(data, outcomes, trials[members.index])]
    return pd.DataFrame(rows)
