"""From rows in any order to trials of fixations in theirs."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Ints
from gazewalk.errors import InputError

Place = Callable[[int], str]  # names a row's file and line

_SECOND_VIEWING = "If the image was seen twice, add a trial column that tells the viewings apart."


def _repeats_previous(values: np.ndarray) -> Bools:
    return np.concatenate([[False], values[1:] == values[:-1]])


def _name(rows: pd.DataFrame, row: int) -> str:
    return f"subject {rows.at[row, 'subject']}, image {rows.at[row, 'image']}"


def _refuse_duplicates(rows: pd.DataFrame, trial: Ints, place: Place) -> None:
    """`rows` are sorted. Without an index, a fixation may match an earlier one by chance, but not its neighbour."""
    for order in ("index", "onset"):
        if order in rows:
            repeated = np.flatnonzero(_repeats_previous(trial) & _repeats_previous(rows[order].to_numpy()))
            if len(repeated):
                first, second = rows.index[repeated[0] - 1], rows.index[repeated[0]]
                raise InputError(
                    f"{place(second)} duplicates {order} {rows.at[second, order]:g} of {_name(rows, second)} "
                    f"({place(first)}). Remove the duplicate rows. {_SECOND_VIEWING}"
                )
            return
    values = rows[["x", "y", "duration"]].assign(trial=trial).dropna()
    twice = values.duplicated().to_numpy()
    suspect = twice & (_repeats_previous(twice) | (values == values.shift()).all(axis="columns").to_numpy())
    if suspect.any():
        row = values.index[suspect.argmax()]
        raise InputError(f"{place(row)} duplicates an earlier row of {_name(rows, row)}. Remove the duplicate rows.")


def _ordering(rows: pd.DataFrame, trial: Ints, place: Place) -> Ints:
    if "index" in rows:
        bad = rows.index[(rows["index"] % 1 > 0) | (rows["index"] < 0) | (rows["index"] > 1e15)]
        if len(bad):
            raise InputError(
                f"{place(bad[0])}: index is {rows.at[bad[0], 'index']:g}. Number each trial's fixations 1, 2, 3."
            )
        return np.lexsort((rows["index"], trial))
    if "onset" in rows:
        # A row without an onset stays behind the row above it, where it leaves its gap.
        return np.lexsort((rows["onset"].groupby(trial).ffill().fillna(-np.inf), trial))
    starts = np.flatnonzero(~_repeats_previous(trial))
    resumed = starts[pd.Series(trial[starts]).duplicated()]
    if len(resumed):
        row = rows.index[resumed[0]]
        raise InputError(
            f"{place(row)} returns to {_name(rows, row)} after other trials, so the order of its fixations is unknown. "
            f"Remove the rows if they are duplicates, or else add an index or onset column. {_SECOND_VIEWING}"
        )
    return np.argsort(trial, kind="stable")


def arrange(rows: pd.DataFrame, keys: Sequence[str], place: Place) -> tuple[pd.DataFrame, Ints]:
    """Sort rows by trial and time, and number them. Returns the rows and each one's trial."""
    trial = rows.groupby(list(keys), observed=True, sort=True).ngroup().to_numpy()
    order = _ordering(rows, trial, place)
    rows, trial = rows.take(order), trial[order]
    _refuse_duplicates(rows, trial, place)
    if "index" not in rows:
        return rows.assign(index=rows.groupby(trial).cumcount() + 1), trial
    return rows.assign(index=rows["index"] + (rows["index"].min() == 0)), trial


def fill_lost_identifiers(rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Give a row that lacks an identifier the one on both sides of it, so that dropping it leaves a gap."""
    filled = rows.copy(deep=False)
    for key in keys:
        if (blank := rows[key] == "").any():
            known = rows[key].mask(blank)
            filled[key] = rows[key].mask(blank & (known.ffill() == known.bfill()), known.ffill())
    return filled
