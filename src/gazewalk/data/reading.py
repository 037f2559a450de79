"""Fixation tables in; validated scanpaths out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Ints
from gazewalk.data import cleaning, columns, events, geometry, mixups, plausibility
from gazewalk.data.coordinates import Coordinates
from gazewalk.data.eyes import other_eye
from gazewalk.data.ledger import Ledger
from gazewalk.data.raw.samples import fixations_from_samples
from gazewalk.data.rows import Rows, Source, read_rows, trial_keys
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.data.sheet import TABLE
from gazewalk.data.sizes import image_extents
from gazewalk.data.sources import roles_of
from gazewalk.data.trials import arrange, fill_lost_identifiers
from gazewalk.data.values import as_labels, as_numbers, starts_of_runs
from gazewalk.errors import InputError

_LONGEST_SECONDS = 1e12  # beyond any clock, and small enough to add up


def read_fixations(source: Source, **settings: Any) -> Scanpaths:
    """Read a file, a pattern of files, or a pandas or polars DataFrame.

    The settings are the study file's keys under `[data]` and `[image]`, as in
    `read_fixations("fixations.csv", position_unit="deg", duration_unit="ms", size_deg=(32, 24))`.
    """
    given = Coordinates.of(settings, "read_fixations")
    return read_scanpaths(source, given.table, given.image)


def read_scanpaths(source: Source, table: TableSettings, image: ImageSettings, folder: Path = Path()) -> Scanpaths:
    """Read with settings that are already validated. Relative paths start from `folder`."""
    read = read_rows(source, table, roles_of(table), folder)
    if read.format != TABLE and table.position_unit == "image-fraction":
        # The tracker has placed these positions on the image itself, and gaze may well have lain elsewhere.
        table = table.model_copy(update={"check_geometry": False})
    if table.raw is not None:
        read, table = fixations_from_samples(read, table, image, folder)
    keys = trial_keys(read, table.conditions)
    ledger = Ledger(read)
    rows, trial = arrange(
        _placeable(_in_seconds(read, table), keys, table, ledger), keys, read.place, read.format != TABLE
    )

    usable = ledger.kept(rows)
    plausibility.check_units(read.table, rows.index.to_numpy()[usable], table, read.source)
    extents = image_extents(rows["image"].where(usable).ffill().bfill(), table, image, folder, read.source)
    extents = replace(extents, screen_px=extents.screen_px or read.screen_px)
    plausibility.check_screen(read, table, extents)
    rows = _in_degrees(rows, trial, table, extents, ledger, read.source)

    if read.format.cuts_fixations:
        rows = events.joined_pieces(rows, trial, ledger)
    rows = cleaning.from_image_onset(rows, trial, ledger)
    rows = cleaning.cleaned(rows, trial, table.cleaning, ledger, read.source)
    if fewest := table.cleaning.min_observers:
        on_image = geometry.on_image(rows["x"].to_numpy(), rows["y"].to_numpy(), *extents.deg)
        cleaning.drop_rare_images(rows, trial, on_image, fewest, ledger)
    ledger.require_some()
    data = _scanpaths(rows, trial, ledger.kept(rows), keys, extents)
    mixups.refuse_copied_observers(data, read.source)
    return replace(data, dropped=ledger.dropped())


def _in_seconds(read: Rows, table: TableSettings) -> Rows:
    rows = read.table.drop(columns=columns.LEFT_OUT, errors="ignore")
    # Dividing gives exactly the seconds that a user would have typed; multiplying by 0.001 does not.
    seconds = {"duration": rows["duration"] / geometry.PER_SECOND[table.duration_unit]}
    if "image_onset" in rows and "onset" not in rows:
        raise InputError(f"{read.source} has the image's onset but not the fixations'. Name their column in columns.")
    if "onset" in rows:
        onset = rows["onset"] - rows["image_onset"] if "image_onset" in rows else rows["onset"]
        seconds["onset"] = onset / geometry.PER_SECOND[table.onset_unit or table.duration_unit]
    for name, values in seconds.items():
        if len(bad := rows.index[(values.abs() > _LONGEST_SECONDS) | ((values < 0) & (name == "duration"))]):
            raise InputError(
                f"{read.place(bad[0])}: {name} is {rows.at[bad[0], name]:g}. Correct it, or leave it empty."
            )
    if "pretrial" in rows and table.duration_unit != "ms":
        # A condition stays text, so it takes the unit in which tables are exported.
        given = as_numbers(rows[["pretrial"]], f"{read.source}, row")["pretrial"]
        seconds["pretrial"] = as_labels((given * 1000 / geometry.PER_SECOND[table.duration_unit]).round(6))
    return replace(read, table=rows.assign(**seconds))


def _placeable(read: Rows, keys: Sequence[str], table: TableSettings, ledger: Ledger) -> pd.DataFrame:
    """The rows that have a place in a trial. Those among them that are dropped leave a gap there."""
    rows = read.table
    ledger.drop(rows, other_eye(rows, keys, table.eye, read.source), "the other eye")
    placeable = ledger.kept(rows)
    is_saccade = np.zeros(len(rows), bool) if table.raw else events.drop_other_events(rows, keys, ledger)
    unfiltered = ledger.kept(rows)
    cleaning.filter_rows(rows, table.cleaning, ledger, read)
    if (filtered := unfiltered & ~ledger.kept(rows)).any():
        run = np.cumsum(starts_of_runs(*(rows[key] for key in keys)), dtype=np.int64)
        if events.alternate(filtered, ledger.kept(rows), run):
            is_saccade = is_saccade | filtered
        # Without an index, a filtered row must hold its place, unless nothing of its trial comes before it.
        placeable &= ~filtered if "index" in rows else pd.Series(ledger.kept(rows)).groupby(run).cummax().to_numpy()
    # A saccade leaves no gap. With an index, that shows the gap of any other event.
    placeable &= ~is_saccade & (unfiltered if "index" in rows else True)
    rows = events.without_saccades_in_index(rows, keys, is_saccade)

    ordered_by = [name for name in ("index", "onset") if name in rows][:1]
    clock = ["image_onset"] if "image_onset" in rows else []
    for name in (*reversed(keys), *clock, *ordered_by, "x", "y", "duration"):
        ledger.drop(rows, rows[name] == "" if name in keys else rows[name].isna(), f"missing {name}")
    ledger.drop(rows, rows["duration"] == 0, "duration of zero")
    ledger.require_some()

    rows = fill_lost_identifiers(rows, keys)
    placeable &= (rows[list(keys)] != "").all(axis="columns").to_numpy()
    if "index" in rows:
        placeable &= rows["index"].notna().to_numpy()
    return rows if placeable.all() else rows[placeable]


def _in_degrees(
    rows: pd.DataFrame, trial: Ints, table: TableSettings, extents: geometry.Extents, ledger: Ledger, source: str
) -> pd.DataFrame:
    positions = np.array([rows["x"], rows["y"]])
    degrees = geometry.to_degrees(positions, table, extents)
    placeholder = geometry.is_placeholder(positions, degrees, extents)
    if table.origin == "center":  # where trials start at (0, 0)
        placeholder &= ~(starts_of_runs(trial) & (positions[0] == 0))
    ledger.drop(rows, placeholder, "tracking lost")
    usable = ledger.kept(rows)
    observers = rows["subject"].cat.codes.to_numpy()[usable]
    plausibility.check_positions(positions[:, usable], table, extents.take(usable), source, observers)
    out_of_sight = geometry.is_out_of_sight(degrees, extents)
    ledger.drop(rows, out_of_sight, "tracking lost")
    degrees[:, out_of_sight] = np.nan
    return rows.assign(x=degrees[0], y=degrees[1])


def _scanpaths(
    rows: pd.DataFrame, trial: Ints, kept: Bools, keys: Sequence[str], extents: geometry.Extents
) -> Scanpaths:
    is_last = np.append(trial[1:] != trial[:-1], True)[kept]
    rows = (rows if kept.all() else rows[kept]).reset_index(drop=True)
    starts = np.flatnonzero(starts_of_runs(trial[kept]))
    counts = np.diff(starts, append=len(rows))

    further = [name for name in rows.select_dtypes("category") if name not in (*keys, "trial")]
    constant = [
        name
        for name in further
        if (rows[name].cat.codes == np.repeat(rows[name].cat.codes.to_numpy()[starts], counts)).all()
    ]
    conditions = [name for name in keys if name not in ("subject", "image", "trial")] + constant
    trials = rows.take(starts).reindex(columns=["subject", *conditions, "image", "trial"], fill_value="1").astype(str)
    numbers = [name for name in ("index", "x", "y", "duration", "onset") if name in rows]
    return Scanpaths(
        trials.reset_index(drop=True),
        np.broadcast_to(extents.take(np.flatnonzero(kept)[starts]).deg.T, (len(trials), 2)).astype(np.float64, "C"),
        counts,
        rows[[*numbers, *(name for name in further if name not in constant)]].astype({"index": np.int64}),
        went_on=~is_last[starts + counts - 1],
    )
