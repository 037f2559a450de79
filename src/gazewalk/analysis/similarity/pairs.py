"""Which trials are compared, and each measure's columns."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import spatial

from gazewalk.analysis.grouping import By, column_names, require_positive
from gazewalk.analysis.similarity import measures
from gazewalk.arrays import Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError, choices
from gazewalk.models.batches import available_cores

_PAIRS_A_TASK, _MOST_PAIRS, _MOST_BINS = 500, 20_000_000, 2500
Prepared = tuple[np.ndarray, Ints]  # rows, and where each trial's start


@dataclass(frozen=True)
class Pairs:
    """Trial `one[k]` of the first scanpaths goes with trial `other[k]` of the second."""

    first: Scanpaths
    second: Scanpaths
    one: Ints
    other: Ints
    bins: tuple[int, int] = (12, 8)
    threshold: float = 3.5
    step: float = 0.05
    jobs: int | None = None

    def _run(
        self, kernel: Callable[..., None], prepare: Callable[[Scanpaths], Prepared], columns: int = 1
    ) -> tuple[Floats, Ints]:
        """With the longer length in each pair."""
        (rows, bounds), (other_rows, other_bounds) = prepare(self.first), prepare(self.second)
        spans = np.column_stack(
            [bounds[self.one], bounds[self.one + 1], other_bounds[self.other], other_bounds[self.other + 1]]
        )
        out = np.full((len(spans), columns), np.nan)
        tasks = (slice(start, start + _PAIRS_A_TASK) for start in range(0, len(spans), _PAIRS_A_TASK))
        with ThreadPoolExecutor(self.jobs or available_cores()) as pool:
            list(pool.map(lambda task: kernel(rows, other_rows, spans[task], out[task]), tasks))
        return out, np.diff(spans.reshape(-1, 2, 2)).max(axis=(1, 2))

    def multimatch(self) -> dict[str, Floats]:
        def saccades(data: Scanpaths) -> Prepared:
            x, y, duration = (data.column(name) for name in ("x", "y", "duration"))
            dx, dy = np.roll(x, -1) - x, np.roll(y, -1) - y
            return np.column_stack([dx, dy, np.arctan2(dy, dx), np.hypot(dx, dy), x, y, duration]), data.bounds

        gaps, diagonal = self._run(measures.multimatch, saccades, 5)[0].T, np.hypot(*self.first.size[self.one].T)
        largest = {"shape": 2 * diagonal, "direction": np.pi, "length": diagonal, "position": diagonal, "duration": 1}
        return {f"multimatch_{name}": 1 - gap / most for (name, most), gap in zip(largest.items(), gaps, strict=True)}

    def _letters(self, data: Scanpaths, *, timed: bool = False) -> Prepared:
        letters = data.cells(self.bins[1])[0] * self.bins[0] + data.cells(self.bins[0])[1]
        repeats = np.rint((data.column("duration") / self.step).round(9)) if timed else np.ones(len(data))
        return letters.repeat(repeats.astype(np.int64)), np.r_[0, repeats.cumsum()].astype(np.int64)[data.bounds]

    def _scanmatch(self, *, timed: bool) -> Floats:
        places = np.column_stack(np.divmod(np.arange(self.bins[0] * self.bins[1]), self.bins[0]))
        rewards = self.threshold - spatial.distance.cdist(places, places)
        sums, longer = self._run(partial(measures.alignment, rewards, 0.0), partial(self._letters, timed=timed))
        return sums[:, 0] / np.where(longer, self.threshold * longer, np.nan)

    def scanmatch(self) -> dict[str, Floats]:
        return {"scanmatch": self._scanmatch(timed=False)}

    def scanmatch_duration(self) -> dict[str, Floats]:
        return {"scanmatch_duration": self._scanmatch(timed=True)}

    def string_edit(self) -> dict[str, Floats]:
        rewards = np.eye(self.bins[0] * self.bins[1]) - 1
        return {"string_edit": 0.0 - self._run(partial(measures.alignment, rewards, -1.0), self._letters)[0][:, 0]}

    def dtw(self) -> dict[str, Floats]:
        return {"dtw": self._run(measures.warping, lambda data: (_positions(data), data.bounds))[0][:, 0]}

    def stde(self) -> dict[str, Floats]:
        def scaled(data: Scanpaths) -> Prepared:
            return _positions(data) / data.size.max(axis=1)[data.trial_of, None], data.bounds

        return {"stde": self._run(measures.time_delay, scaled)[0][:, 0]}

    def table(self, names: Sequence[str]) -> pd.DataFrame:
        for name in set(names) - set(MEASURES):
            raise InputError(f"There is no similarity '{name}'. {choices(str(name), MEASURES)}")
        return pd.DataFrame({column: values for name in names for column, values in getattr(self, name)().items()})


MEASURES = ("multimatch", "scanmatch", "scanmatch_duration", "string_edit", "dtw", "stde")


def _positions(data: Scanpaths) -> Floats:
    return np.column_stack([data.column("x"), data.column("y")])


def _same_image(first: Scanpaths, second: Scanpaths, keys: Sequence[str]) -> tuple[Ints, Ints]:
    others = second.groups(keys)
    both = [(trials, others[key]) for key, trials in first.groups(keys).items() if key in others]
    if not both:
        raise InputError(f"No trial of the first scanpaths has the same {' and '.join(keys)} as one of the second.")
    if (count := sum(len(one) * len(other) for one, other in both)) > _MOST_PAIRS:
        raise InputError(
            f"That is {count:,} pairs, more than the limit of {_MOST_PAIRS:,}. Compare fewer trials at once."
        )
    one = np.concatenate([one.repeat(len(other)) for one, other in both])
    other = np.concatenate([np.tile(other, len(one)) for one, other in both])
    for pair in np.flatnonzero(~np.isclose(first.size[one], second.size[other], rtol=0.01).all(axis=1)):
        raise InputError(f"The image has another size in the second scanpaths than for {first.describe(one[pair])}.")
    return one, other


def similarity(
    first: Scanpaths,
    second: Scanpaths | None = None,
    measures: str | Sequence[str] = MEASURES,
    *,
    by: By = (),
    bins: tuple[int, int] = Pairs.bins,
    threshold: float = Pairs.threshold,
    step: float = Pairs.step,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Compare whole scanpaths on the same image.

    Parameters
    ----------
    first, second : Scanpaths
        Such as observed and simulated ones. Every trial of one meets every trial of the other on its image. Without
        `second`, each pair of different observers' trials in `first` is compared once.
    measures : list of str
        Any of "multimatch", "scanmatch", "scanmatch_duration", "string_edit", "dtw" and "stde". The default is all.
    by : list of str
        Further columns in which a pair must agree, such as the task.
    bins : (int, int)
        How many regions across and down become letters, for ScanMatch and the string-edit distance.
    threshold : float
        The distance in bins at which ScanMatch's reward for two letters is zero.
    step : float
        The seconds that one letter stands for in "scanmatch_duration".
    jobs : int, optional
        The number of threads. The default is all cores.

    Returns
    -------
    pandas.DataFrame
        A row for each pair, with the trials' other columns ending in `_first` and `_second`. `string_edit` and `dtw`
        are distances, and the others are 1 for identical scanpaths. MultiMatch is NaN under three fixations.
    """
    require_positive(threshold=threshold, step=step)
    if np.shape(bins) != (2,) or np.asarray(bins).dtype.kind != "i" or min(bins) < 1 or np.prod(bins) > _MOST_BINS:
        raise InputError(f"bins is {bins!r}, but should be two whole numbers whose product is 1 to {_MOST_BINS}.")
    keys, both = column_names(["image", *column_names(by)]), (first, first if second is None else second)
    for data in both:
        data.require_columns(keys, "by")
    one, other = _same_image(*both, keys)
    if second is None:
        observer = pd.factorize(first.trials["subject"])[0]
        one, other = (each[(one < other) & (observer[one] != observer[other])] for each in (one, other))
    labels = [
        first.trials[keys].take(one),
        both[0].trials.drop(columns=keys).add_suffix("_first").take(one),
        both[1].trials.drop(columns=keys).add_suffix("_second").take(other),
    ]
    found = Pairs(*both, one, other, bins, threshold, step, jobs).table(column_names(measures))
    return pd.concat([*(each.reset_index(drop=True) for each in labels), found], axis="columns")
