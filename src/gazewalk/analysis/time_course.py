"""Each trial's clock, and the mean of a property of gaze over time."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import ndimage

from gazewalk.analysis.grouping import By, Groups, require_positive
from gazewalk.analysis.intervals import LEVEL
from gazewalk.arrays import Bools, Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError

STEP = 0.01
_KERNEL_REACH = 4  # standard deviations


def _summed(data: Scanpaths, lengths: Floats) -> Floats:
    """The time at which each fixation begins, if those before it in its trial took `lengths`."""
    return pd.Series(lengths).groupby(data.trial_of).cumsum().to_numpy() - lengths


def fixation_times(data: Scanpaths) -> tuple[Floats, Floats]:
    """When gaze reaches and leaves each fixation, in seconds since its trial's first began.

    Times come from `onset` where a trial has one for every fixation, and else from summed durations. Gaze stays
    until the next fixation begins, unless one between them was lost.
    """
    duration = data.column("duration")
    start = _summed(data, duration)
    if "onset" in data.fixations:
        onset = data.column("onset")
        known = (data.per_trial(np.isnan(onset)) == 0)[data.trial_of]
        start = np.where(known, onset - onset[data.bounds[data.trial_of]], start)
    following, continues = np.roll(start, -1), np.roll(data.position_in_trial > 0, -1)
    if len(backwards := np.flatnonzero(continues & (following <= start))):
        raise InputError(
            f"onset does not rise with index in {data.describe(data.trial_of[backwards[0]])}. "
            "Correct it, or remove the column to take times from summed durations."
        )
    end = np.minimum(start + duration, np.where(continues, following, np.inf))
    return start, np.where(np.roll(data.follows, -1), following, end)


def on_clock_of(simulated: Scanpaths, observed: Scanpaths) -> Scanpaths:
    """Simulated scanpaths with the observed mean pause between fixations. Without it they would run ahead of onsets."""
    later = np.flatnonzero(observed.position_in_trial > 0)
    if "onset" in simulated.fixations or "onset" not in observed.fixations or not len(later):
        return simulated
    pause = np.mean(np.diff(fixation_times(observed)[0])[later - 1] - observed.column("duration")[later - 1])
    onset = _summed(simulated, simulated.column("duration") + max(float(pause), 0))
    return replace(simulated, fixations=simulated.fixations.assign(onset=onset))


@dataclass(frozen=True, eq=False)
class Curves:
    """A mean over trials for each pair of group and observer, as [pair, time]. It is NaN once their trials end."""

    groups: Groups
    group: Ints
    observer: Ints
    time: Floats
    values: Floats
    trials: Floats  # how many are still running

    def _summed_by_group(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.searchsorted(self.group, np.arange(len(self.groups))))

    @property
    def observers(self) -> Floats:
        """As [group, time]."""
        return self._summed_by_group(1.0 * (self.trials > 0))

    @property
    def mostly_running(self) -> Bools:
        """Whether at least half of a group's trials are still running, as [group, time]."""
        trials = self._summed_by_group(self.trials)
        return 2 * trials >= trials[:, :1]

    def _mean_of(self, values: Floats) -> Floats:
        return _ratio(self._summed_by_group(np.nan_to_num(values)), self.observers)

    @property
    def mean(self) -> Floats:
        """The mean of the observers' curves, as [group, time]."""
        return self._mean_of(self.values)

    def _residuals(self, cousineau: bool) -> Floats:
        """Cousineau (2005) removes each observer's own level, here over all their groups and times."""
        residuals = self.values - self.mean[self.group]
        if cousineau:
            sums, counts = (np.bincount(self.observer, np.nansum(each, 1)) for each in (residuals, self.trials > 0))
            residuals -= (sums / counts)[self.observer, None]
        return np.nan_to_num(residuals - self._mean_of(residuals)[self.group])

    def standard_error(self, cousineau: bool) -> Floats:
        observers = self.observers
        return np.sqrt(_ratio(self._summed_by_group(self._residuals(cousineau) ** 2), observers * (observers - 1)))

    def interval(self, cousineau: bool, samples: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The 95% percentile interval of the mean, from resampling observers. NaN where there is just one."""
        residuals, mean, enough = self._residuals(cousineau), self.mean, self.observers > 1
        reach = np.full((2, *mean.shape), np.nan)
        for group in np.flatnonzero(enough.any(axis=1)):
            own = slice(*np.searchsorted(self.group, [group, group + 1]))
            count = own.stop - own.start
            drawn = rng.multinomial(count, np.full(count, 1 / count), samples).astype(np.float64)
            means = np.sort(_ratio(drawn @ residuals[own], drawn @ (self.trials[own] > 0)), axis=0)
            # A sample with no observer left at some time sorts last there, and is not counted.
            ranks = np.outer([(1 - LEVEL) / 2, (1 + LEVEL) / 2], np.isfinite(means).sum(axis=0) - 1)
            reach[:, group] = np.take_along_axis(means, np.rint(ranks).astype(np.int64), axis=0)
        low, high = np.where(enough, mean + reach, np.nan)
        return low, high

    def table(self, **columns: Floats) -> pd.DataFrame:
        """A row for each group and time at which it has a trial. `columns` are [group, time]."""
        observers = self.observers
        group, step = np.nonzero(observers)
        counts = {"observers": observers, "trials": self._summed_by_group(self.trials)}
        return self.groups.labelled(
            pd.DataFrame(
                {"group": group, "time": self.time[step]}
                | {name: values[group, step] for name, values in columns.items()}
                | {name: values[group, step].astype(np.int64) for name, values in counts.items()}
            )
        )


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


def observer_curves(data: Scanpaths, values: Floats, by: By, until: float, smoothing: float) -> Curves:
    """The time course of `values`, which has one for each fixation, smoothed with a Gaussian of this SD in seconds."""
    require_positive(until=until)
    if not 0 <= smoothing < np.inf:
        raise InputError(f"smoothing is {smoothing}, but should be a number of seconds, or 0 for none.")
    groups = Groups(data, by)
    pair_of_trial, group, observer = groups.by_observer()
    start, end = fixation_times(data)
    longest = float(end.max())
    kept = int(min(until, longest) / STEP + 1e-9) + 1
    steps = kept + int(min(_KERNEL_REACH * smoothing, longest) / STEP) + 1
    start = np.where(data.position_in_trial == 0, -STEP, start)  # the step at time 0 is a whole one
    first_slot = pair_of_trial[data.trial_of] * (steps + 2)

    def running_sum(weights: Floats) -> Floats:
        """Over the fixations under way, each weighted by the share of the step that it fills."""
        changes = np.zeros(len(group) * (steps + 2))
        for moment, sign in (start, 1), (end, -1):
            late, step = np.modf(np.clip(moment / STEP + 0.5, 0, steps))
            for slot, share in (step, 1 - late), (step + 1, late):
                changes += np.bincount(first_slot + slot.astype(np.int64), sign * share * weights, len(changes))
        return changes.reshape(len(group), -1).cumsum(axis=1)[:, :steps]

    total, running = running_sum(values), running_sum(np.ones(len(data)))
    trials = np.ceil(running[:, :kept].round(6))
    if smoothing:
        # Smoothing both keeps the kernel's weight on the times that have data.
        total, running = ndimage.gaussian_filter1d(
            [total, running], smoothing / STEP, mode="constant", truncate=_KERNEL_REACH
        )
    means = _ratio(total[:, :kept], np.where(trials > 0, running[:, :kept], 0))
    return Curves(groups, group, observer, (np.arange(kept) * STEP).round(9), means, trials)
