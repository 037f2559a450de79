"""The central fixation bias over time (the thesis's chapter 3)."""

import numpy as np
import pandas as pd

from gazewalk.analysis.contrasts import coded, sum_coding
from gazewalk.analysis.grouping import By, Groups, column_names, level_order, require_positive
from gazewalk.analysis.mixed import box_cox, mixed_model
from gazewalk.analysis.time_course import fixation_times, observer_curves
from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.clouds import Cloud
from gazewalk.density.grid import checked_cells

ANTICIPATORY = 0.08  # seconds
_SECOND_FIXATIONS = f"trials with a second fixation after a first that lasted over {1000 * ANTICIPATORY:g} ms"


def _from_center(data: Scanpaths) -> Floats:
    center = data.size[data.trial_of] / 2
    return np.hypot(data.column("x") - center[:, 0], data.column("y") - center[:, 1])


def center_distance(
    data: Scanpaths, by: By = (), *, until: float = 5.0, smoothing: float = 0.0, cousineau: bool = True
) -> pd.DataFrame:
    """The `mean` distance of gaze from the image's centre over `time` (Eq. 3.1), with its `se` over observers."""
    curves = observer_curves(data, _from_center(data), by, until, smoothing)
    return curves.table(mean=curves.mean, se=curves.standard_error(cousineau))


def second_fixations(data: Scanpaths) -> pd.DataFrame:
    """The first saccade's `latency` since image onset and the `distance` of its target from the centre.

    The index is the trial's position. A saccade within 80 ms of the signal to move is anticipatory, and left out.
    """
    second = np.flatnonzero(data.follows & (data.column("index") == 2))
    second = second[data.column("duration")[second - 1] > ANTICIPATORY]
    trial = data.trial_of[second]
    latency = data.pretrial[trial] + data.column("duration")[second - 1]
    return pd.DataFrame({"latency": latency, "distance": _from_center(data)[second]}, trial)


def distance_by_latency(data: Scanpaths, by: By = ()) -> pd.DataFrame:
    """The second fixation's `mean` distance from the centre in each `quintile` of a group's latencies (Fig. 3.2b).

    Equal latencies share a quintile, so one can be empty, and then has no row.
    """
    groups, rows = Groups(data, by), second_fixations(data)
    group = groups.of_trial[rows.index]
    groups.require_filled(group, _SECOND_FIXATIONS)
    share_below = (rows["latency"].groupby(group).rank() - 0.5) / np.bincount(group)[group]
    quintile = (5 * share_below).to_numpy().astype(int) + 1
    table = groups.means(rows.index.to_numpy(), rows["distance"].to_numpy(), _SECOND_FIXATIONS, quintile=quintile)
    table.insert(len(table.columns) - 4, "latency", rows["latency"].groupby([group, quintile]).mean().to_numpy())
    return table


def latency_model(data: Scanpaths, by: By | None = None) -> pd.DataFrame:
    """`BoxCox(distance) ~ by * latency + (1 | subject) + (1 | image)` for second fixations (Table 3.1).

    `by` defaults to the column `pretrial`, if there is one. Its factors have sum contrasts without their last level.
    Latency is in seconds, the fit is by maximum likelihood, and the tests are Satterthwaite's.
    """
    factors = [name for name in data.trials if name == "pretrial"] if by is None else column_names(by)
    groups, rows = Groups(data, factors), second_fixations(data)
    groups.require_filled(groups.of_trial[rows.index], _SECOND_FIXATIONS)
    trials = data.trials.take(rows.index)
    codes = [coded(trials[name], sum_coding(sorted(set(trials[name]), key=level_order), name)) for name in factors]
    slopes = [each.mul(rows["latency"], axis="index").add_prefix("latency × ") for each in codes]
    predictors = pd.concat([*codes, rows[["latency"]], *slopes], axis="columns")
    response, power, shift = box_cox(rows["distance"], np.column_stack([np.ones(len(rows)), predictors]))
    fit = mixed_model(response, predictors, trials[["subject", "image"]], reml=False)
    return fit.fixed.assign(
        power=power,
        shift=shift,
        observations=fit.observations,
        **{f"sd_{name}": sd for name, sd in fit.random_sd.items()},
        **fit.criteria,
        singular=fit.singular,
        optimum_found=fit.converged,
    )


def density_movie(
    data: Scanpaths, by: By = (), *, until: float = 2.0, step: float = 0.05, bandwidth: float = 1.0, grid: int = 48
) -> pd.DataFrame:
    """The `density` of gaze a square degree at each `time`, `x` and `y`, pooled over images and observers (§3.2.5).

    It is a kernel estimate with this `bandwidth` in degrees. Images of several sizes are scaled to the median size.
    A time at which no gaze is on the image has no rows.
    """
    require_positive(until=until, step=step, bandwidth=bandwidth)
    groups, (start, end) = Groups(data, by), fixation_times(data)
    width, height = np.median(data.size, axis=0)
    rows, columns = data.cells(checked_cells(grid))
    times = (np.arange(int(min(until, float(end.max())) / step + 1e-9) + 1) * step).round(9)
    start, end = start.round(9), end.round(9)
    shown = np.flatnonzero(data.on_image & (start <= times[-1]))
    groups.require_filled(groups.of_fixation[shown], f"fixations on the image in the first {until:g} s")

    frames = {}
    for group, members in pd.Series(shown).groupby(groups.of_fixation[shown]):
        cloud = Cloud(rows[members], columns[members], np.zeros(len(members), np.int64), [""], (width, height), grid)
        kernels, arrives, leaves = cloud.kernels(bandwidth), start[members], end[members]
        for time in times:
            if (present := (arrives <= time) & (time < leaves)).any():
                frames[group, time, present.sum()] = cloud.smoothed(present, *kernels) / present.sum()
    of_frame = pd.DataFrame(list(frames), columns=["group", "time", "trials"])
    groups.require_filled(of_frame["group"].to_numpy(), "fixations on the image at the times of the frames")
    y, x = (np.tile(axis.ravel() + 0.5, len(frames)) / grid for axis in np.indices((grid, grid)))
    density = np.ravel(list(frames.values())) * grid**2 / (width * height)
    return groups.labelled(
        of_frame.take(np.repeat(of_frame.index, grid**2)).assign(x=x * width, y=y * height, density=density)
    )
