"""From rows in any order to trials of fixations in theirs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Ints
from gazewalk.data import limits
from gazewalk.data.rows import Place
from gazewalk.data.values import as_labels, in_natural_order, starts_of_runs
from gazewalk.errors import InputError

_CROWDED = 1.5  # one eye's fixations cannot add up to more than the time that they span
_SECOND_VIEWING = "If the image was seen twice, add a trial column that tells the viewings apart."


def _name(rows: pd.DataFrame, row: int) -> str:
    return f"subject {rows.at[row, 'subject']}, image {rows.at[row, 'image']}"


def _refuse_duplicates(rows: pd.DataFrame, trial: Ints, place: Place) -> None:
    """`rows` are sorted. Without an index, a fixation may match an earlier one by chance, but not its neighbour."""
    for order in ("index", "onset"):
        if order in rows:
            repeated = np.flatnonzero(~starts_of_runs(trial, rows[order].to_numpy()))
            if len(repeated):
                first, second = rows.index[repeated[0] - 1], rows.index[repeated[0]]
                raise InputError(
                    f"{place(second)} duplicates {order} {rows.at[second, order]:g} of {_name(rows, second)} "
                    f"({place(first)}). Remove the duplicate rows. {_SECOND_VIEWING}"
                )
            return
    values = rows[["x", "y", "duration"]].assign(trial=trial).dropna()
    twice = values.duplicated().to_numpy()
    suspect = twice & (~starts_of_runs(twice) | (values == values.shift()).all(axis="columns").to_numpy())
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
    starts = np.flatnonzero(starts_of_runs(trial))
    resumed = starts[pd.Series(trial[starts]).duplicated()]
    if len(resumed):
        row = rows.index[resumed[0]]
        raise InputError(
            f"{place(row)} returns to {_name(rows, row)} after other trials, so the order of its fixations is unknown. "
            f"Remove the rows if they are duplicates, or else add an index or onset column. {_SECOND_VIEWING}"
        )
    return np.argsort(trial, kind="stable")


def _crowded(rows: pd.DataFrame, trial: Ints) -> Bools:
    """For each trial, whether its fixations overlap in time as those of two viewings do."""
    times = rows[["onset", "duration"]].assign(end=rows["onset"] + rows["duration"]).groupby(trial)
    span = times["end"].max() - times["onset"].min()
    return np.asarray((times["duration"].sum() > _CROWDED * span) & (times.size() > 4))


def _viewings(rows: pd.DataFrame, trial: Ints) -> Ints:
    """Which viewing of its trial's image each row belongs to, from 0, as far as the file's order shows it."""
    order = next((name for name in ("index", "onset") if name in rows), None)
    resumes = starts = starts_of_runs(trial)
    if order:
        starts = starts | (rows[order].diff() <= 0).to_numpy()
    first = np.flatnonzero(starts)
    runs = pd.DataFrame({"trial": trial[first], "length": np.diff(first, append=len(rows)), "resumes": resumes[first]})
    of_trial = runs.groupby("trial")
    separate = (of_trial.size() > 1).to_numpy() & (of_trial["length"].min() > 1).to_numpy()
    if not separate.any():
        return np.zeros(len(rows), np.int64)
    if order == "index":
        separate &= np.asarray(rows["index"].take(first).groupby(trial[first]).max() <= 1)
    elif runs["length"].mean() < 3:  # shuffled rows form short runs by chance
        separate[:] = False
    elif order == "onset":
        separate &= of_trial["resumes"].all().to_numpy() | _crowded(rows, trial)
    copies = rows[["x", "y", "duration"]].assign(trial=trial).duplicated() & rows["x"].notna() & (rows["x"] != 0)
    separate &= np.bincount(trial, copies) < 2
    return np.asarray(of_trial.cumcount().to_numpy()[np.cumsum(starts) - 1] * separate[trial])


def _numbered(rows: pd.DataFrame, keys: Sequence[str]) -> Ints:
    return np.asarray(rows.groupby([in_natural_order(rows[key]) for key in keys], observed=True, sort=True).ngroup())


def _with_viewings(rows: pd.DataFrame, viewing: Ints) -> pd.DataFrame:
    number = pd.Series(viewing + 1, rows.index)
    if "trial" not in rows:
        return rows.assign(trial=as_labels(number))
    own = rows["trial"].astype(str)
    return rows.assign(trial=as_labels(own.mask(number > 1, own + " (" + number.astype(str) + ")")))


def _refuse_implausible_trials(rows: pd.DataFrame, trial: Ints, place: Place, has_one_clock: bool) -> None:
    counts = np.bincount(trial)
    if counts.max() > limits.MOST_FIXATIONS_IN_A_TRIAL:
        row = rows.index[np.argmax(trial == counts.argmax())]
        raise InputError(
            f"{place(row)}: the trial of {_name(rows, row)} has {counts.max():,} fixations, more than the limit of "
            f"{limits.MOST_FIXATIONS_IN_A_TRIAL:,}. Add a trial column or, if the rows are samples, [data.raw]."
        )
    if "onset" in rows and (has_one_clock or "index" not in rows) and (crowded := _crowded(rows, trial)).any():
        row = rows.index[np.argmax(crowded[trial])]
        raise InputError(
            f"{place(row)}: the fixations of {_name(rows, row)} overlap in time. {_SECOND_VIEWING} If there are two "
            "eyes, add an eye column; if onsets have another unit than durations, set onset_unit or "
            "remove their thousands separators."
        )


def arrange(rows: pd.DataFrame, keys: Sequence[str], place: Place, has_one_clock: bool) -> tuple[pd.DataFrame, Ints]:
    """Sort rows by trial and time, and number them. Returns the rows and each one's trial.

    With `has_one_clock`, as in a tracker's export, onsets must fit the durations even where they do not give the order.
    """
    trial = _numbered(rows, keys)
    if (viewing := _viewings(rows, trial)).any():
        rows = _with_viewings(rows, viewing)
        trial = _numbered(rows, list(dict.fromkeys([*keys, "trial"])))
    order = _ordering(rows, trial, place)
    rows, trial = rows.take(order), trial[order]
    _refuse_duplicates(rows, trial, place)
    _refuse_implausible_trials(rows, trial, place, has_one_clock)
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
