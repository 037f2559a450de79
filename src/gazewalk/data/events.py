"""Rows that are not whole fixations: saccades in a list of events, and the pieces of a fixation that was cut up."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Ints
from gazewalk.data import columns
from gazewalk.data.cleaning import renumbered
from gazewalk.data.ledger import Ledger
from gazewalk.data.values import starts_of_runs

_FIXATION = re.compile(r"e?fix(a|ation)?s?|visualintake")
_SACCADE = re.compile(r"[ei]?sacc?(ade)?s?|[hl]?pso|i[hl]ps|glissades?")  # with REMoDNaV's names
_ALTERNATING = 0.9
_NEARLY_LONGEST, _LONGEST_PAUSE_SECONDS, _SAME_PLACE_DEG = 0.85, 0.04, 1.0


def _named(labels: pd.Series, pattern: re.Pattern[str]) -> Bools:
    return np.asarray(
        labels.isin([each for each in labels.cat.categories if pattern.fullmatch(columns.simplified(each))])
    )


def drop_other_events(rows: pd.DataFrame, keys: Sequence[str], ledger: Ledger) -> Bools:
    """If a column names fixations and saccades within trials, only the former are kept. Returns the saccades."""
    for name in rows.select_dtypes("category").columns.difference([*keys, columns.LEFT_OUT]):
        if len(rows[name].cat.categories) > 20 or not (is_saccade := _named(rows[name], _SACCADE)).any():
            continue
        is_fixation, goes_on = _named(rows[name], _FIXATION), ~starts_of_runs(*(rows[key] for key in keys))
        if (is_fixation[:-1] & is_saccade[1:] & goes_on[1:]).any():
            ledger.drop(rows, is_saccade, "a saccade")
            ledger.drop(rows, ~is_fixation, f"not a fixation, by {name}")
            return is_saccade
    return np.zeros(len(rows), bool)


def alternate(filtered: Bools, kept: Bools, run: Ints) -> bool:
    """Whether a filtered row lies between nearly all kept ones. They are then saccades, whatever they are called."""
    positions = np.flatnonzero(kept)
    between = np.diff(filtered.cumsum()[positions])[np.diff(run[positions]) == 0]
    return len(between) > 3 and bool((between > 0).mean() >= _ALTERNATING)


def without_saccades_in_index(rows: pd.DataFrame, keys: Sequence[str], is_saccade: Bools) -> pd.DataFrame:
    """An index may count all events, or each kind by itself."""
    if "index" not in rows or not is_saccade.any() or rows.duplicated([*keys, "index"]).any():
        return rows
    in_order = rows.assign(**{" saccade": is_saccade}).sort_values("index", kind="stable")
    return rows.assign(index=rows["index"] - in_order.groupby(list(keys), observed=True)[" saccade"].cumsum())


def joined_pieces(rows: pd.DataFrame, trial: Ints, ledger: Ledger) -> pd.DataFrame:
    """Pupil Player ends a fixation at a longest duration, and goes on with a new one in the same place.

    `rows` are in order, in degrees and seconds.
    """
    if "onset" not in rows:
        return rows
    x, y, onset, duration, index = (rows[name].to_numpy() for name in ("x", "y", "onset", "duration", "index"))
    is_full = duration >= _NEARLY_LONGEST * rows["duration"].groupby(rows["subject"], observed=True).transform("max")
    kept, end = ledger.kept(rows), onset + duration
    follows = (np.diff(trial) == 0) & (np.diff(index) == 1) & kept[1:] & kept[:-1] & is_full.to_numpy()[:-1]
    is_near = (onset[1:] - end[:-1] <= _LONGEST_PAUSE_SECONDS) & (np.hypot(np.diff(x), np.diff(y)) <= _SAME_PLACE_DEG)
    is_piece = np.append(False, follows & is_near)
    ledger.drop(rows, is_piece, "a piece of a longer fixation, and joined to it")
    whole = np.cumsum(~is_piece) - 1
    last = np.flatnonzero(np.append(~is_piece[1:], True))[whole]
    joined = {axis: np.bincount(whole, rows[axis] * duration)[whole] for axis in "xy"}
    changed, total = np.bincount(whole)[whole] > 1, np.bincount(whole, duration)[whole].clip(1e-9)
    values = {axis: rows[axis].mask(changed, each / total) for axis, each in joined.items()}
    rows = rows.assign(**values, duration=rows["duration"].mask(changed, (end[last] - onset).round(9)))
    return renumbered(rows, trial, is_piece)
