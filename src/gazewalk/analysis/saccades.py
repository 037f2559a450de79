"""The saccades and durations of scanpaths, observed or simulated."""

import numpy as np
import pandas as pd

from gazewalk.data.scanpaths import Scanpaths


def saccades(data: Scanpaths) -> pd.DataFrame:
    """A row for each saccade between two known fixations, with the `index` and `duration` of the one that it leaves.

    `direction` is 0° to the right and 90° upwards. `turning_angle` is 0° straight on, ±180° back, and positive
    anticlockwise on the screen. An angle is NaN where a saccade that it needs is unknown or has no length.
    """
    dx, dy = (np.diff(data.column(axis), append=np.nan) for axis in "xy")
    known = np.append(data.follows[1:], False)
    amplitude = np.hypot(dx, dy)
    direction = np.where(known & (amplitude > 0), np.degrees(np.arctan2(0 - dy, dx)), np.nan)
    turning_angle = 180 - (180 - np.diff(direction, prepend=np.nan)) % 360
    table = data.fixations[["index", "duration"]].assign(
        amplitude=amplitude, direction=direction, turning_angle=turning_angle
    )
    return data.labelled(table)[known].reset_index(drop=True)


def durations(data: Scanpaths) -> pd.DataFrame:
    """A row for each scored duration. That leaves out a trial's first, which simulations copy, and one cut short."""
    return data.labelled(data.fixations[["index", "duration"]])[data.duration_scored].reset_index(drop=True)
