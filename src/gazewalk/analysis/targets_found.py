"""How many saccades it takes to fixate a search target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.analysis.grouping import By, Groups, require_positive
from gazewalk.analysis.intervals import clustered_rate
from gazewalk.data.coordinates import Coordinates
from gazewalk.data.geometry import on_image
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError

MOST_SACCADES = 40


def share_found(
    data: Scanpaths, position: Sequence[str], radius: float, by: By, coordinates: Coordinates
) -> pd.DataFrame:
    require_positive(radius=radius)
    if isinstance(position, str) or len(position) != 2:
        raise InputError(f"position is {position!r}, but should name two columns, x and y.")
    has_target = (data.trials.reindex(columns=list(position)) != "").any(axis="columns").to_numpy()
    if not has_target.any():
        raise InputError(f"No trial has a target's position in {' and '.join(position)}.")
    data = data.take(has_target)
    given = np.column_stack([data.numbers(name, "The target's position") for name in position])
    targets = coordinates.in_degrees(data.trials["image"], given)
    for trial in np.flatnonzero(~on_image(*targets.T, *data.size.T)).tolist():
        raise InputError(
            f"The target of {data.describe(trial)} lies outside its image. Give it in the unit and from the origin "
            "of the fixations, and leave it empty where there is none."
        )
    is_on = np.hypot(*(data.fixations[["x", "y"]].to_numpy() - targets[data.trial_of]).T) <= radius
    saccade = data.column("index") - data.column("index")[data.bounds[data.trial_of]]
    found, made = np.minimum.reduceat(np.where(is_on, saccade, np.inf), data.bounds[:-1]), saccade[data.bounds[1:] - 1]

    groups, rows = Groups(data, by), []
    for group, trials in pd.Series(found).groupby(groups.of_trial):
        missed, clusters = 1.0, data.trials.loc[trials.index, ["subject", "image"]]
        for k in range(int(min(made[trials.index].max(), MOST_SACCADES)) + 1):
            searching = int(((trials >= k) & (made[trials.index] >= k)).sum())
            missed *= 1 - (trials == k).sum() / max(searching, 1)
            rate = clustered_rate((trials <= k).astype(float), pd.Series(1.0, trials.index), clusters)
            counts = {"trials": len(trials), "searching": searching, "if_continued": 1 - missed}
            rows.append({"group": group, "saccade": k, **rate, **counts})
    return groups.labelled(pd.DataFrame(rows))


def targets_found(
    data: Scanpaths, position: Sequence[str] = ("target_x", "target_y"), *, radius: float, by: By = (), **geometry: Any
) -> pd.DataFrame:
    """Find the share of targets that have been fixated by each saccade.

    Parameters
    ----------
    data : Scanpaths
        Observed or simulated.
    position : (str, str)
        The columns with the target's x and y. Trials in which both are empty have no target, and are left out.
    radius : float
        How near a fixation must be, in degrees.
    by : list of str
        The columns that group the trials.
    **geometry
        The position's unit and origin and the images' size, as for `read_fixations`.

    Returns
    -------
    pandas.DataFrame
        For each group and `saccade` from 0 to at most 40: the `mean` share of all `trials`, with a 95% interval that
        allows for observers and images. A trial that ends early counts there as not found. `if_continued` is the
        Kaplan–Meier estimate, which takes it to go on like those that are still `searching`.
    """
    return share_found(data, position, radius, by, Coordinates.of({"duration_unit": "ms"} | geometry, "targets_found"))
