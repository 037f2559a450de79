"""Leaving out what the study file declares, and what lies before the image's onset."""

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Ints
from gazewalk.data.columns import ours
from gazewalk.data.ledger import Ledger
from gazewalk.data.mixups import refuse_two_spellings
from gazewalk.data.rows import Rows
from gazewalk.data.scanpaths import FILTERED
from gazewalk.data.settings import CleaningSettings
from gazewalk.data.values import as_labels, starts_of_runs
from gazewalk.errors import InputError, choices

_LATEST_FIRST_ONSET_SECONDS = 10


def filter_rows(rows: pd.DataFrame, wanted: CleaningSettings, ledger: Ledger, read: Rows) -> None:
    source = read.source
    for key, filters in ("keep", wanted.keep), ("drop", wanted.drop):
        for name, values in filters.items():
            if (column := ours(name, read.new_names)) not in rows:
                raise InputError(f"{source}: cleaning.{key} names '{name}', which is no column. {choices(name, rows)}")
            labels = as_labels(rows[column]) if pd.api.types.is_numeric_dtype(rows[column]) else rows[column]
            known = list(labels.unique())
            spelt = [f"{value}.0" if f"{value}.0" in known else value for value in values]
            for unknown in set(spelt) - set(known):
                raise InputError(
                    f"{source}: cleaning.{key} has a {name} '{unknown}' that no row has. {choices(unknown, known)}"
                )
            folded = {value.casefold() for value in spelt}
            if any(each.casefold() in folded and each not in spelt for each in known):
                refuse_two_spellings(name, [each for each in known if each.casefold() in folded], source)
            ledger.drop(rows, labels.isin(spelt) == (key == "drop"), f"{FILTERED} {name}")


def renumbered(rows: pd.DataFrame, trial: Ints, removed: Bools) -> pd.DataFrame:
    """As if the removed rows had never been, so that they leave no gap."""
    if not removed.any():
        return rows
    return rows.assign(index=rows["index"] - pd.Series(removed).groupby(trial).cumsum().to_numpy())


def from_image_onset(rows: pd.DataFrame, trial: Ints, ledger: Ledger) -> pd.DataFrame:
    """A fixation that began before the image appeared counts from then on."""
    if "onset" not in rows or not (early := (rows["onset"] < 0).to_numpy()).any():
        return rows
    remaining = (rows["onset"] + rows["duration"]).round(9)
    over = early & (remaining <= 0).to_numpy()
    ledger.drop(rows, over, "over before the image appeared")
    rows = rows.assign(duration=rows["duration"].mask(early, remaining), onset=rows["onset"].mask(early, 0.0))
    return renumbered(rows, trial, over)


def _merged(rows: pd.DataFrame, trial: Ints, short: Bools, within_deg: float, ledger: Ledger) -> pd.DataFrame:
    """Give each short fixation's time to the nearer of its neighbours, if that is near enough and not short itself."""
    x, y, index = (rows[name].to_numpy() for name in ("x", "y", "index"))
    adjacent = ~starts_of_runs(trial)[1:] & (np.diff(index) == 1)
    step = np.where(adjacent, np.hypot(np.diff(x), np.diff(y)), np.inf)
    takes = ledger.kept(rows) & ~short
    back = np.append(np.inf, np.where(takes[:-1], step, np.inf))
    on = np.append(np.where(takes[1:], step, np.inf), np.inf)
    merging = short & (np.minimum(back, on) <= within_deg)
    ledger.drop(rows, merging, "short, and merged with a neighbour")
    givers = np.flatnonzero(merging)
    takers = givers + np.where(back <= on, -1, 1)[givers]
    rows = rows.assign(duration=rows["duration"] + np.bincount(takers, rows["duration"].to_numpy()[givers], len(rows)))
    if "onset" in rows:
        onset = rows["onset"].to_numpy(copy=True)
        np.fmin.at(onset, takers, onset[givers])
        rows = rows.assign(onset=onset)
    return rows


def _window(rows: pd.DataFrame, trial: Ints, window_ms: tuple[float, float], ledger: Ledger, source: str) -> None:
    if "onset" not in rows:
        raise InputError(f"{source}: cleaning.window_ms needs each fixation's onset. Add a column, or remove the key.")
    if (first := rows["onset"].groupby(trial).min().median()) > _LATEST_FIRST_ONSET_SECONDS:
        raise InputError(
            f"{source}: cleaning.window_ms counts from the image's onset, but a typical trial's first onset is at "
            f'{first:g} s. Name the column that holds the image\'s onset, as in columns = {{ image_onset = "shown" }}.'
        )
    start, end = window_ms
    inside = (rows["onset"] >= start / 1000) & (rows["onset"] < end / 1000)
    ledger.drop(rows, ~inside, f"outside the window of {start:g} to {end:g} ms")


def cleaned(rows: pd.DataFrame, trial: Ints, wanted: CleaningSettings, ledger: Ledger, source: str) -> pd.DataFrame:
    """`rows` are in order, in degrees and seconds."""
    if wanted.shortest_ms:
        short = ledger.kept(rows) & (rows["duration"] < wanted.shortest_ms / 1000).to_numpy()
        if wanted.merge_within_deg:
            rows = _merged(rows, trial, short, wanted.merge_within_deg, ledger)
        ledger.drop(rows, short, f"shorter than {wanted.shortest_ms:g} ms")
        rows = renumbered(rows, trial, short)
    if wanted.longest_ms:
        ledger.drop(rows, rows["duration"] > wanted.longest_ms / 1000, f"longer than {wanted.longest_ms:g} ms")
    if wanted.window_ms:
        _window(rows, trial, wanted.window_ms, ledger, source)
    return rows


def drop_rare_images(rows: pd.DataFrame, trial: Ints, on_image: Bools, fewest: int, ledger: Ledger) -> None:
    """An observer counts who gives a density something: a fixation on the image after the trial's first."""
    kept = ledger.kept(rows)
    useful = rows[kept][~starts_of_runs(trial[kept]) & on_image[kept]]
    observers = useful.groupby("image", observed=False)["subject"].nunique()
    ledger.drop(rows, rows["image"].isin(observers.index[observers < fewest]), f"image with under {fewest} observers")
