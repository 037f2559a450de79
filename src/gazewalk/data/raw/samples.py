"""From a table of gaze samples to a table of fixations."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Ints
from gazewalk.data import columns, geometry, plausibility
from gazewalk.data.eyes import ask_for_an_eye, other_eye
from gazewalk.data.raw import projection
from gazewalk.data.raw.detection import FEWEST_IN_A_TRIAL, detect
from gazewalk.data.rows import Place, Rows, read_rows, trial_keys
from gazewalk.data.settings import ImageSettings, RawSettings, TableSettings
from gazewalk.data.sizes import image_extents
from gazewalk.data.trackers.showings import NO_FIXATION
from gazewalk.data.values import as_labels, starts_of_runs
from gazewalk.errors import InputError

_RATES_HZ = (20, 10_000)
_RATE_TOLERANCE = 0.05
_LONGEST_PAUSE_SECONDS = 2.0  # a longer one is a loss all the same, and needs no more ticks than this


def sampling_interval(times: Floats) -> float:
    """The mean of the usual steps, which is right for a clock that rounds 16.67 ms to 17, 17 and 16."""
    steps = np.diff(times)
    if not len(steps := steps[steps > 0]):
        return np.nan
    median = np.quantile(steps, 0.5, method="lower")
    return float(steps[steps < 1.9 * median].mean())


def _one_eye(rows: pd.DataFrame, eye: str | None, source: str) -> Floats:
    """Rows of x and y. A mean needs both eyes, since gaze would jump to one where the other is lost."""
    sides = {side: [f"x_{side}", f"y_{side}"] for side in ("left", "right")}
    sides = {side: names for side, names in sides.items() if set(names) <= set(rows)}
    if {"x", "y"} <= set(rows) and (eye is None or not sides):
        return rows[["x", "y"]].to_numpy()
    if not sides:
        raise InputError(f"{source} has no columns x and y, nor x_left and y_left or the like. Name them in columns.")
    if len(sides) == 2 and eye is None:
        ask_for_an_eye(source)
    if len(sides) == 2 and eye == "mean":
        left, right = (rows[names].to_numpy() for names in sides.values())
        lost = [(gaze[:, :1] == gaze[:, 1:]) & np.isin(gaze[:, :1], (0, -1)) for gaze in (left, right)]
        return np.where(lost[0] | lost[1], np.nan, left / 2 + right / 2)
    return rows[sides.get(str(eye)) or next(iter(sides.values()))].to_numpy()


def _seconds(rows: pd.DataFrame, table: TableSettings, raw: RawSettings, source: str) -> Floats:
    if "time" in rows:
        return rows["time"].to_numpy() / geometry.PER_SECOND[table.duration_unit]
    if not raw.sampling_rate_hz:
        raise InputError(f"{source} has no column 'time'. Name it in columns, or give sampling_rate_hz in [data.raw].")
    return np.arange(len(rows)) / raw.sampling_rate_hz


def _check_rates(rates: Floats, table: TableSettings, raw: RawSettings, source: str) -> None:
    """Of the trials together, since a webcam's rate varies."""
    if not len(rates := rates[np.isfinite(rates)]):
        return
    rate = float(np.quantile(rates, 0.5, method="higher"))
    if not _RATES_HZ[0] <= rate <= _RATES_HZ[1]:
        raise InputError(
            f'{source}: with duration_unit = "{table.duration_unit}", a typical trial was sampled at {rate:.4g} Hz. '
            f"Set duration_unit to the unit of the time column. Finding fixations takes at least {_RATES_HZ[0]} Hz."
        )
    if raw.sampling_rate_hz and abs(rate / raw.sampling_rate_hz - 1) > _RATE_TOLERANCE:
        raise InputError(
            f"{source}: a typical trial was sampled at {rate:.4g} Hz, but sampling_rate_hz is "
            f"{raw.sampling_rate_hz:g}. Correct it, or remove it to take each trial's rate from its times."
        )


def _frames(rows: pd.DataFrame, times: Floats, read: Rows, table: TableSettings, folder: Path) -> Rows:
    """The table that holds the corners, with its times in seconds."""
    assert table.raw
    if isinstance(table.raw.corners, str):
        plain = TableSettings(position_unit="px", duration_unit=table.duration_unit)
        frames = read_rows(table.raw.corners, plain, columns.FRAMES, folder)
        if "time" not in rows or ("subject" not in frames.table and rows["subject"].nunique() > 1):
            raise InputError(f"{frames.source}: matching frames to samples needs time and subject in both. Add them.")
        seconds = frames.table["time"] / geometry.PER_SECOND[table.duration_unit]
        return replace(frames, table=frames.table.assign(time=seconds))
    for name in set(columns.CORNERS) - set(rows):
        raise InputError(f"{read.source} has no column '{name}'. Name it in columns, or give corners a file's name.")
    return replace(read, table=rows.assign(time=times))


def _on_the_image(rows: pd.DataFrame, gaze: Floats, times: Floats, starts: Ints, frames: Rows) -> Floats:
    """Head-centred gaze as fractions of the image."""
    corners = np.clip(frames.table[list(columns.CORNERS)].to_numpy(), -1e9, 1e9)
    corners[(corners == corners[:, :1]).all(axis=1)] = np.nan  # zeros for a frame without the stimulus
    if (crossed := ~np.isnan(corners).any(axis=1) & ~projection.is_convex(corners)).any():
        raise InputError(
            f"{frames.place(frames.table.index[crossed.argmax()])}: the corners do not go round a quadrilateral. "
            "Check which column is which corner."
        )
    shared = [name for name in columns.IDENTIFIERS if name in rows and name in frames.table]
    groups = frames.table.groupby(shared, observed=True).indices if shared else {(): np.arange(len(corners))}
    of_trial = {key if isinstance(key, tuple) else (key,): members for key, members in groups.items()}
    frame_times = frames.table["time"].to_numpy()
    gaze = np.where((gaze == 0).all(axis=1, keepdims=True), np.nan, np.clip(gaze, -1e9, 1e9))
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        own = of_trial.get(tuple(rows[name].iloc[start] for name in shared), np.empty(0, int))
        around = projection.corners_at(times[start:end], frame_times[own], corners[own])
        gaze[start:end] = projection.onto_image(gaze[start:end], around)
    return gaze


def _trial_fixations(times: Floats, degrees: Floats, gaze: Floats, rate: float, raw: RawSettings) -> pd.DataFrame:
    """Indexed by the sample on which each starts. A loss between two fixations gets a row, and leaves a gap."""
    # Samples that the tracker left out become lost ones. A step counts as several only if jitter cannot explain it.
    steps = np.minimum(np.diff(times), _LONGEST_PAUSE_SECONDS) * rate
    tick = np.append(0, np.cumsum(np.where(steps < 1.75, 1, np.round(steps)))).astype(np.int64)
    even = np.full((tick[-1] + 1, 2), np.nan)
    even[tick] = degrees
    ticks, after_loss = detect(even, rate, raw)
    first, end = np.searchsorted(tick, ticks).T
    measured = ~np.isnan(degrees[:, :1])
    sums = np.cumsum(np.vstack([np.zeros(3), np.where(measured, np.column_stack([gaze, measured]), 0)]), axis=0)
    x, y, count = (sums[end] - sums[first]).T
    index = np.arange(len(first)) + 1 + np.cumsum(after_loss)
    duration = times[end - 1] - times[first] + 1 / rate
    found = {"index": index, "onset": times[first], "duration": duration, "x": x / count, "y": y / count}
    fixations = pd.DataFrame({**found, columns.LEFT_OUT: ""}, first)
    if after_loss.any():
        losses = pd.DataFrame({columns.LEFT_OUT: "blink or tracking lost"}, end[:-1][after_loss[1:]])
        return pd.concat([fixations, losses]).sort_index(kind="stable")
    return fixations


def _in_trials(read: Rows, keys: Sequence[str], table: TableSettings) -> tuple[pd.DataFrame, Floats, Ints]:
    """The usable samples in order, their gaze, and the row on which each viewing starts."""
    rows = read.table
    usable = ~other_eye(rows, keys, table.eye, read.source)
    if "time" in rows:
        usable &= rows["time"].notna().to_numpy()
    if columns.LEFT_OUT in rows:
        usable &= (rows[columns.LEFT_OUT] == "").to_numpy()
    rows = rows[usable]
    gaze = _one_eye(rows, table.eye, read.source)
    starts = starts_of_runs(*(rows[key] for key in keys))
    named = (rows[list(keys)] != "").all(axis="columns").to_numpy()
    if "time" in rows:
        # Some trackers put an event in a row of its own, at a sample's time.
        time = rows["time"].to_numpy()
        repeated = ~starts & ~starts_of_runs(time)
        is_empty = np.isnan(gaze[:, 0]) | (gaze == 0).all(axis=1)
        named = named & ~((repeated | np.roll(repeated, -1)) & is_empty)
        # Rows of zeros pad some tables, and a webcam repeats a frame's time.
        named &= ~(is_empty & (time == 0) & ~starts)
        kept = np.flatnonzero(named)
        named[kept[~starts_of_runs(np.cumsum(starts)[kept], time[kept])]] = False
    viewing = np.cumsum(starts)[named]
    if not len(viewing):
        raise InputError(f"{read.source} has no samples with a time, a subject and an image.")
    return rows[named], gaze[named], np.flatnonzero(starts_of_runs(viewing))


def _refuse_disorder(rows: pd.DataFrame, times: Floats, starts: Ints, place: Place) -> None:
    stalls = np.append(False, ~(np.diff(times) > 0))
    stalls[starts] = False
    if stalls.any():
        raise InputError(
            f"{place(rows.index[stalls.argmax()])}: time runs backwards. Sort the samples by trial and time, "
            "and add a trial column if an image was shown twice in a row."
        )
    if len(starts) > 1 and len(starts) > len(rows) / 4:
        raise InputError(f"{place(rows.index[starts[1]])}: trials alternate. Sort the samples by trial and time.")


def fixations_from_samples(
    read: Rows, table: TableSettings, image: ImageSettings, folder: Path
) -> tuple[Rows, TableSettings]:
    """The fixations, and the settings that describe their units."""
    raw = table.raw
    assert raw
    keys = trial_keys(read, table.conditions)
    rows, gaze, starts = _in_trials(read, keys, table)
    times = _seconds(rows, table, raw, read.source)
    _refuse_disorder(rows, times, starts, read.place)
    if raw.corners:
        gaze = _on_the_image(rows, gaze, times, starts, _frames(rows, times, read, table, folder))
        table = table.model_copy(update={"position_unit": "image-fraction", "origin": "top-left", "offset": (0.0, 0.0)})

    extents = image_extents(rows["image"], table, image, folder, read.source)
    extents = replace(extents, screen_px=extents.screen_px or read.screen_px)
    degrees = geometry.to_degrees(gaze.T, table, extents)
    lost = np.isnan(gaze).any(axis=1) | geometry.is_placeholder(gaze.T, degrees, extents)
    plausibility.check_positions(gaze[~lost].T, table, extents.take(~lost), read.source)
    degrees[:, lost | geometry.is_out_of_sight(degrees, extents)] = np.nan

    parts, ends = [], [*starts[1:], len(rows)]
    rates = 1 / np.array([sampling_interval(times[start:end]) for start, end in zip(starts, ends, strict=True)])
    _check_rates(rates[ends - starts >= FEWEST_IN_A_TRIAL], table, raw, read.source)
    for start, end, rate in zip(starts.tolist(), ends, rates, strict=True):
        span = slice(start, end)
        # Times count from the image's onset where that is given, or where they start below zero.
        shown = max(times[start], 0)
        if "image_onset" in rows:
            shown = rows["image_onset"].iloc[span].min() / geometry.PER_SECOND[table.duration_unit]
        found = pd.DataFrame()
        if np.isnan(shown):
            found = pd.DataFrame({columns.LEFT_OUT: "missing image_onset"}, [0])
        elif end - start >= FEWEST_IN_A_TRIAL and not _RATES_HZ[0] <= rate <= _RATES_HZ[1]:
            found = pd.DataFrame({columns.LEFT_OUT: "trial sampled at under {} or over {} Hz".format(*_RATES_HZ)}, [0])
        elif end - start >= FEWEST_IN_A_TRIAL:
            found = _trial_fixations(times[span] - shown, degrees[:, span].T, gaze[span], rate, raw)
        found = found if len(found) else pd.DataFrame({columns.LEFT_OUT: NO_FIXATION}, [0])
        parts.append(found.set_axis(found.index + start))
    numbers = ["index", "onset", "duration", "x", "y"]
    fixations = pd.concat(parts).reindex(columns=[*numbers, columns.LEFT_OUT])
    labels = rows.select_dtypes("category").drop(columns=columns.LEFT_OUT, errors="ignore").take(fixations.index)
    result = labels.reset_index(drop=True).join(fixations.reset_index(drop=True))
    result[["onset", "duration"]] = result[["onset", "duration"]].round(6)
    result[columns.LEFT_OUT] = as_labels(result[columns.LEFT_OUT])
    return (
        replace(read, table=result, place=lambda row: read.place(labels.index[row])),
        table.model_copy(update={"duration_unit": "s", "onset_unit": None}),
    )
