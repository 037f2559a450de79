"""How the start position shapes a scanpath (the thesis's chapter 2)."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from gazewalk.analysis.grouping import By, Groups, column_names, moved_aside, require_positive
from gazewalk.analysis.time_course import Curves, observer_curves, on_clock_of
from gazewalk.arrays import Bools, Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError, listing
from gazewalk.models.model import Maps, as_densities

SMOOTHING = 0.1
WINDOW = (1.0, 5.0)
FOCUS_MARGIN = 0.05  # of the image's width
SIDES = ("left", "right")
START_COLUMNS = ("start_side", "focus", "start_in_focus")
_MAPS_AT_ONCE = 256


def start_offsets(data: Scanpaths) -> Floats:
    """How far right of the image's midline each trial starts, in degrees."""
    return data.column("x")[data.bounds[:-1]] - data.size[:, 0] / 2


def _starts_right(data: Scanpaths) -> Bools:
    return start_offsets(data) > 0


def _dividing_lines(data: Scanpaths, maps: Maps) -> Floats:
    """For each trial, the share of the width that holds half of its map."""
    maps, lines = as_densities(maps), []
    edges = np.linspace(0, 1, maps.cells + 1)
    for chunk in data.chunks(_MAPS_AT_ONCE):
        stack, index = maps.stack(chunk)
        masses = np.pad(stack.sum(axis=1, dtype=np.float64).cumsum(axis=1), ((0, 0), (1, 0)))
        lines.append(np.array([np.interp(mass[-1] / 2, mass, edges) for mass in masses])[index])
    return np.concatenate(lines)


def image_focus(data: Scanpaths, maps: Maps, *more_maps: Maps, by: By = ()) -> pd.DataFrame:
    """Each image's `focus`: "left", "right" or "balanced" (§2.2.1).

    `offset` is how far right of the centre the vertical line lies that halves the map, as a share of the width. It is
    the mean over the image's trials and over all sources of maps. Beyond ±0.05 the image has a focus.
    """
    groups = Groups(data, [*column_names(by), "image"])
    lines = np.mean([_dividing_lines(data, each) for each in (maps, *more_maps)], axis=0)
    offset = np.bincount(groups.of_trial, lines) / np.bincount(groups.of_trial) - 0.5
    focus = np.select([offset < -FOCUS_MARGIN, offset > FOCUS_MARGIN], list(SIDES), "balanced")
    return groups.labelled(pd.DataFrame({"group": range(len(groups)), "offset": offset, "focus": focus}))


def with_start_columns(data: Scanpaths, focus: pd.DataFrame | str) -> Scanpaths:
    """The same trials with the conditions `start_side`, `focus` and `start_in_focus`, to group by.

    `focus` is a table from `image_focus`, or a column of image types, in which all but "left" and "right" are neutral.
    `start_in_focus` is "within", "opposite" or "neutral". A user's column of such a name gets a trailing underscore.
    """
    if isinstance(focus, str):
        data.require_columns([focus], "focus")
        types = data.trials[focus]
        if not types.isin(SIDES).any():
            raise InputError(
                f"focus names '{focus}', whose levels are {listing(types.unique())}. "
                'Call the images that have a focus "left" and "right".'
            )
    else:
        if focus["image"].duplicated().any():
            raise InputError("The focus table has an image twice. Call image_focus without by.")
        types = data.trials["image"].map(focus.set_index("image")["focus"])
        if len(lacking := data.trials["image"][types.isna()].unique()):
            raise InputError(f"The focus table lacks the image(s) {listing(lacking)}. Call image_focus on all trials.")
    side = np.where(_starts_right(data), "right", "left")
    relation = np.select([~types.isin(SIDES), types == side], ["neutral", "within"], "opposite")
    trials = data.trials.rename(columns=moved_aside(data.trials.columns, START_COLUMNS))
    for name, levels in zip(START_COLUMNS, (side, types, relation), strict=True):
        trials.insert(trials.shape[1] - 2, name, levels)
    return replace(data, trials=trials, uncut=data.uncut and replace(data.uncut, trials=trials))


def distance_curves(data: Scanpaths, by: By, until: float, smoothing: float = SMOOTHING) -> Curves:
    """Each observer's horizontal distance from the start, mirrored for right starts."""
    x = data.column("x")
    moved = (x - x[data.bounds[data.trial_of]]) * np.where(_starts_right(data), -1, 1)[data.trial_of]
    return observer_curves(data, moved, by, until, smoothing)


def _midline(data: Scanpaths, by: By, until: float, smoothing: float) -> Floats:
    """It changes with time only when trials with different starts end."""
    return observer_curves(data, abs(start_offsets(data))[data.trial_of], by, until, smoothing).mean


def horizontal_distance(
    data: Scanpaths,
    by: By = (),
    *,
    seed: int | np.random.Generator,
    until: float = 6.0,
    smoothing: float = SMOOTHING,
    bootstrap: int = 1000,
    cousineau: bool = True,
) -> pd.DataFrame:
    """The `mean` horizontal distance from the start over `time`, towards the image's other side (§2.2.2, Fig. 2.7).

    `low` and `high` bound a 95% bootstrap interval over observers, and `midline` is the distance to the image's middle.
    """
    require_positive(bootstrap=bootstrap)
    curves = distance_curves(data, by, until, smoothing)
    low, high = curves.interval(cousineau, bootstrap, np.random.default_rng(seed))
    return curves.table(mean=curves.mean, low=low, high=high, midline=_midline(data, by, until, smoothing))


def overshoot(data: Scanpaths, by: By = (), *, until: float = 5.0, smoothing: float = SMOOTHING) -> pd.DataFrame:
    """The furthest that mean gaze gets past the midline, in degrees, and when. It is negative if it stays short.

    Only times count at which at least half of the trials are still running, since a few can be anywhere.
    Noise raises a maximum, so judge a small overshoot by the interval of `horizontal_distance`.
    """
    curves = distance_curves(data, by, until, smoothing)
    past = np.where(curves.mostly_running, curves.mean - _midline(data, by, until, smoothing), -np.inf)
    peaks = {"overshoot": past.max(axis=1), "time": curves.time[past.argmax(axis=1)]}
    return curves.groups.labelled(pd.DataFrame({"group": range(len(past)), **peaks}))


def _deviations(
    observed: Scanpaths, simulated: Mapping[str, Scanpaths], by: By, window: tuple[float, float]
) -> tuple[Groups, pd.DataFrame]:
    if not 0 <= window[0] < window[1]:
        raise InputError(f"window is {window}, but should be a first and a last second, such as (1, 5).")
    if not simulated:
        raise InputError("There are no simulations to compare with the data. Give them as {model name: scanpaths}.")
    target, parts = distance_curves(observed, by, window[1]), []
    for source, paths in simulated.items():
        curves = distance_curves(on_clock_of(paths, observed), by, window[1])
        if not curves.groups.labels.equals(target.groups.labels):
            raise InputError(f"The simulations of {source} and the data have different groups. Simulate every trial.")
        steps = min(len(curves.time), len(target.time))
        difference = curves.mean[:, :steps] - target.mean[:, :steps]
        group, step = np.nonzero(np.isfinite(difference) & (target.time[:steps] >= window[0]))
        target.groups.require_filled(group, f"trials that last beyond {window[0]:g} s in both the data and {source}")
        columns = {"source": source, "time": target.time[step], "deviation": difference[group, step]}
        parts.append(pd.DataFrame({"group": group, **columns}))
    return target.groups, pd.concat(parts, ignore_index=True)


def deviation_over_time(
    observed: Scanpaths, simulated: Mapping[str, Scanpaths], by: By = (), *, window: tuple[float, float] = WINDOW
) -> pd.DataFrame:
    """Each `source`'s mean horizontal distance minus the observed one, at each `time` in the window (Fig. 2.10)."""
    groups, rows = _deviations(observed, simulated, by, window)
    return groups.labelled(rows)


def start_deviation(
    observed: Scanpaths, simulated: Mapping[str, Scanpaths], by: By = (), *, window: tuple[float, float] = WINDOW
) -> pd.DataFrame:
    """The `signed` and `absolute` mean of `deviation_over_time` (Fig. 2.11), up to the time that trials `reached`."""
    groups, rows = _deviations(observed, simulated, by, window)
    grouped = rows.assign(absolute=rows["deviation"].abs()).groupby(["group", "source"], sort=False)
    means = grouped.agg(signed=("deviation", "mean"), absolute=("absolute", "mean"), reached=("time", "max"))
    return groups.labelled(means.reset_index().sort_values("group", kind="stable"))
