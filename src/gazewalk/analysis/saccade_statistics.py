"""Distributions and means of saccades and durations (the thesis's Figs. 2.5, 2.6 and 4.4 to 4.7).

A saccade of no length has an amplitude of 0 and no angle, so every statistic of angles leaves it out.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from gazewalk.analysis.grouping import By, Groups, require_positive
from gazewalk.analysis.saccades import saccades
from gazewalk.arrays import Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError, choices
from gazewalk.models.model import Maps, as_densities

SIZES = ("amplitude", "duration")
ANGLES = ("direction", "turning_angle")
_WIDTHS = {"amplitude": 0.5, "duration": 0.025, "direction": 10.0, "turning_angle": 10.0}
_WHAT = {
    "amplitude": "saccades",
    "duration": "complete fixations after a trial's first",
    "direction": "saccades of any length",
    "turning_angle": "successive saccades of any length",
}
_MOST_EMPTY_BINS = 1000  # one wild value must not fill the table with zeros


def _require_measure(measure: str, known: Collection[str]) -> None:
    if measure not in known:
        raise InputError(f"There is no measure '{measure}' for this statistic. {choices(measure, known)}")


def _saccades(data: Scanpaths) -> pd.DataFrame:
    """The saccades without users' columns, and with the positions of their `trial` and `landing` fixation."""
    landing = np.flatnonzero(data.follows)
    return saccades(data)[["index", *SIZES, *ANGLES]].assign(trial=data.trial_of[landing], landing=landing)


def _measured(data: Scanpaths, measure: str, first_duration: bool = False) -> tuple[Ints, Ints, Floats]:
    """Each known value with its trial and its fixation's number."""
    if measure == "duration":
        used = data.duration_scored.copy()
        used[data.bounds[:-1]] = first_duration & ((data.counts > 1) | data.went_on)
        rows = data.fixations[["index", measure]].assign(trial=data.trial_of)[used]
    else:
        rows = _saccades(data).dropna(subset=measure)
    return rows["trial"].to_numpy(), rows["index"].to_numpy(), rows[measure].to_numpy()


def _bin(values: Floats, width: float) -> Ints:
    """A whole number of milliseconds often lies on an edge, where rounding error must not choose the bin."""
    return np.floor(np.minimum(values / width, 1e15) + 1e-9).astype(np.int64)


def _bins_in(degrees: int, width: float) -> int:
    require_positive(width=width)
    if not np.isclose(round(degrees / width) * width, degrees):
        raise InputError(f"width is {width:g}°, but should divide {degrees}°, as 10 or 15 does.")
    return round(degrees / width)


def distribution(data: Scanpaths, measure: str, by: By = (), *, width: float | None = None) -> pd.DataFrame:
    """The histogram of "amplitude", "duration", "direction" or "turning_angle", as a `density` with its `count`.

    The measure's column holds the bins' centres. Those of angles include 0° and 180°, where the peaks are.
    """
    _require_measure(measure, _WIDTHS)
    width = _WIDTHS[measure] if width is None else width
    require_positive(width=width)
    groups = Groups(data, by)
    trial, _, values = _measured(data, measure)
    groups.require_filled(group := groups.of_trial[trial], _WHAT[measure])
    if measure in ANGLES:
        half = _bins_in(180, width)
        bins = np.arange(1 - half, half + 1)
        found, centers = half - (half - _bin(values + width / 2, width)) % (2 * half), bins * width
    else:
        found = _bin(values, width)
        bins = np.union1d(np.arange(min(int(found.max()), _MOST_EMPTY_BINS)), found)
        centers = (bins + 0.5) * width
    return _histogram(groups, group, np.searchsorted(bins, found), width, {measure: centers})


def _histogram(groups: Groups, group: Ints, found: Ints, bin_size: float, centers: dict[str, Floats]) -> pd.DataFrame:
    """A value in the bin −1 lies outside, and counts towards its group's total alone."""
    bins = len(next(iter(centers.values())))
    counts = np.bincount((group * bins + found)[found >= 0], minlength=len(groups) * bins)
    of_row = np.repeat(np.arange(len(groups)), bins)
    places = {name: np.tile(values.round(9), len(groups)) for name, values in centers.items()}
    density = counts / np.bincount(group)[of_row] / bin_size
    return groups.labelled(pd.DataFrame({"group": of_row, **places, "density": density, "count": counts}))


def mean_by_group(data: Scanpaths, measure: str, by: By = ()) -> pd.DataFrame:
    """The mean "amplitude" or "duration" (Figs. 4.4 and 4.5)."""
    _require_measure(measure, SIZES)
    groups = Groups(data, by)
    trial, _, values = _measured(data, measure)
    return groups.means(trial, values, _WHAT[measure])


def mean_by_number(data: Scanpaths, measure: str, by: By = ()) -> pd.DataFrame:
    """The mean "duration" of the fixation with each `index`, or "amplitude" of the saccade from it (Fig. 4.6)."""
    _require_measure(measure, SIZES)
    groups = Groups(data, by)
    trial, index, values = _measured(data, measure, first_duration=True)
    return groups.means(trial, values, _WHAT[measure], index=index)


def _mean_by_turn(groups: Groups, turns: pd.DataFrame, values: Floats, what: str, width: float) -> pd.DataFrame:
    last = _bins_in(180, width) - 1
    centers = (np.minimum(_bin(turns["turning_angle"].abs().to_numpy(), width), last) + 0.5) * width
    return groups.means(turns["trial"].to_numpy(), values, what, turning_angle=centers)


def mean_by_turning_angle(data: Scanpaths, measure: str, by: By = (), *, width: float = 15.0) -> pd.DataFrame:
    """The mean "amplitude" after a turn or "duration" at it, by the turn's size to either side (Fig. 4.7B and C)."""
    _require_measure(measure, SIZES)
    groups = Groups(data, by)
    turns = _saccades(data).dropna(subset="turning_angle")
    return _mean_by_turn(groups, turns, turns[measure].to_numpy(), _WHAT["turning_angle"], width)


def landing_density(
    data: Scanpaths, maps: Maps, by: By = (), *, amplitudes: tuple[float, float] | None = None, width: float = 15.0
) -> pd.DataFrame:
    """The map's mean value where saccades land, in bits over the uniform map, by the turn's size (Fig. 4.7D to F).

    `amplitudes` keeps the saccades from the first length to the second, in degrees. Those that leave the image have
    no value.
    """
    shortest, longest = amplitudes or (0, np.inf)
    if not 0 <= shortest < longest:
        raise InputError(f"amplitudes is {amplitudes}, but should be a shortest and a longest, such as (3, 8).")
    groups, maps = Groups(data, by), as_densities(maps)
    turns = _saccades(data).dropna(subset="turning_angle")
    turns = turns[turns["amplitude"].between(shortest, longest) & data.on_image[turns["landing"]]]
    bits = np.log2(maps.at_fixations(data)[turns["landing"]] * maps.cells**2)
    lengths = f" of {shortest:g}° to {longest:g}°" if amplitudes else ""
    return _mean_by_turn(groups, turns, bits, f"saccades{lengths} that follow another and land on the image", width)


def landing_map(
    data: Scanpaths, by: By = (), *, saccade: int | None = None, width: float = 0.1, reach: float = 2.5
) -> pd.DataFrame:
    """Where saccades land when the one before ran from (−1, 0) to (0, 0) (Fig. 2.6b), as a `density` on a grid.

    `forward` and `leftward` are in lengths of that saccade, so (1, 0) repeats it and (−1, 0) undoes it.
    `saccade=2` takes each trial's second saccade alone (Fig. 2.6c).
    """
    require_positive(width=width, reach=reach)
    groups = Groups(data, by)
    turns = _saccades(data)
    turns = turns.assign(before=turns["amplitude"].shift()).dropna(subset="turning_angle")
    if saccade is not None:
        turns = turns[turns["index"] == saccade]
    group = groups.of_trial[turns["trial"]]
    groups.require_filled(group, _WHAT["turning_angle"] + ("" if saccade is None else f" up to number {saccade}"))
    ends = (turns["amplitude"] / turns["before"] * np.exp(1j * np.radians(turns["turning_angle"]))).to_numpy()
    half = round(reach / width)
    column, row = (np.rint(np.clip(part / width, -half - 1, half + 1)).astype(int) for part in (ends.real, ends.imag))
    found = np.where(np.maximum(abs(column), abs(row)) <= half, (row + half) * (2 * half + 1) + column + half, -1)
    forward, leftward = np.meshgrid(*[np.arange(-half, half + 1) * width] * 2)
    return _histogram(groups, group, found, width**2, {"forward": forward.ravel(), "leftward": leftward.ravel()})
