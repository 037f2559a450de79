"""The analyses of variance of the thesis's chapter 2.

The thesis takes trials, or one observer's means in two conditions, as independent. `F` and `p` do the same, and
`p_paired` beside them is a paired t test on observers' means, which respects that both come from the same people.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gazewalk.analysis.anova import anova
from gazewalk.analysis.grouping import By, Groups, column_names
from gazewalk.analysis.saccades import saccades
from gazewalk.analysis.start_position import SIDES, START_COLUMNS, WINDOW, distance_curves, start_deviation
from gazewalk.analysis.time_course import STEP
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError

TIMES = (0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 5.0)


def _require_start_columns(data: Scanpaths) -> None:
    for name in START_COLUMNS:
        if name not in data.trials:
            raise InputError(f"This analysis needs the column '{name}'. Add it with with_start_columns(data, focus).")


def _comparison(first: pd.Series, second: pd.Series) -> dict[str, Any] | None:
    """Two sets of values, indexed by observer. None if they are too few, or do not vary."""
    first, second = first.dropna(), second.dropna()
    if first.empty or second.empty or max(np.ptp(first.to_numpy()), np.ptp(second.to_numpy())) < 1e-9:
        return None
    test = stats.f_oneway(first.to_numpy(), second.to_numpy())
    paired = (first.groupby(level=0).mean() - second.groupby(level=0).mean()).dropna().to_numpy()
    testable = len(paired) > 1 and np.ptp(paired) > 1e-9
    return {
        "difference": first.mean() - second.mean(),
        "df": 1,
        "df_error": len(first) + len(second) - 2,
        "F": test.statistic,
        "p": test.pvalue,
        "pairs": len(paired),
        "p_paired": stats.ttest_1samp(paired, 0).pvalue if testable else np.nan,
    }


def _tests(
    groups: Groups, comparisons: Iterable[tuple[dict[str, Any], pd.Series, pd.Series]], what: str
) -> pd.DataFrame:
    rows = [labels | test for labels, first, second in comparisons if (test := _comparison(first, second))]
    groups.require_filled(np.array([row["group"] for row in rows], np.int64), what)
    return groups.labelled(pd.DataFrame(rows))


def first_amplitude_anova(data: Scanpaths, by: By = ()) -> pd.DataFrame:
    """The first saccade's amplitude by `start_side`, `focus` and their interaction, over trials (§2.3.1)."""
    _require_start_columns(data)
    groups, table = Groups(data, by), saccades(data)
    first = table.loc[table["index"] == 1, ["amplitude", "start_side", "focus"]]
    group = groups.of_fixation[data.follows][first.index]
    groups.require_filled(group, "trials with fixations 1 and 2")
    tests = [
        anova(rows["amplitude"].to_numpy(), rows[["start_side", "focus"]]).assign(group=each)
        for each, rows in first.groupby(group)
    ]
    return groups.labelled(pd.concat(tests))


def saccade_number_anova(data: Scanpaths, by: By = (), *, last: int = 5) -> pd.DataFrame:
    """The amplitude of each `saccade` against the next one's, up to the `last` (§2.3.1)."""
    groups = Groups(data, by)
    table = saccades(data).set_index("subject")[["index", "amplitude"]]
    comparisons = (
        ({"group": group, "saccade": n}, *(rows.loc[rows["index"] == k, "amplitude"] for k in (n, n + 1)))
        for group, rows in table.groupby(groups.of_fixation[data.follows])
        for n in range(1, last)
    )
    return _tests(groups, comparisons, "first and second saccades whose amplitudes vary")  # type: ignore[arg-type]


def time_point_anova(data: Scanpaths, by: By = (), *, times: Sequence[float] = TIMES) -> pd.DataFrame:
    """Observers' horizontal distances on images with a left, a right or no focus, at each time and side (§2.3.3)."""
    _require_start_columns(data)
    if not len(times) or min(times) < 0:
        raise InputError(f"times is {times}, but should be seconds since the trial began, such as (0.5, 1).")
    groups, comparisons = Groups(data, by), []
    kind = data.trials["focus"].where(data.trials["focus"].isin(SIDES), "neutral")
    for (group, side), trials in kind.groupby([groups.of_trial, data.trials["start_side"]]):
        distances = {
            name: _distances_at(data.take(members.index.to_numpy()), times) for name, members in trials.groupby(trials)
        }
        for time, (first, second) in product(times, [("left", "neutral"), ("right", "neutral"), SIDES]):
            if first in distances and second in distances:
                labels = {"group": group, "start_side": side, "time": time, "comparison": f"{first} − {second}"}
                comparisons.append((labels, distances[first][time], distances[second][time]))
    return _tests(groups, comparisons, "images with different foci that several observers saw from the same side")


def _distances_at(data: Scanpaths, times: Sequence[float]) -> dict[float, pd.Series]:
    curves = distance_curves(data, "subject", max(times) + STEP)
    table = pd.DataFrame(curves.values, curves.groups.labels["subject"])
    return {time: table.get(round(time / STEP), pd.Series(dtype=float)) for time in times}


def model_anova(
    observed: Scanpaths,
    simulated: Mapping[str, Scanpaths],
    by: By = (),
    *,
    window: tuple[float, float] = WINDOW,
) -> pd.DataFrame:
    """Each pair of models, on observers' signed and absolute `start_deviation` (§2.3.4)."""
    if len(simulated) < 2:
        raise InputError("Comparing models needs simulations from at least two.")
    groups = Groups(observed, by)
    each_observer = [*column_names(by), "subject"]
    table = start_deviation(observed, simulated, each_observer, window=window).set_index("subject")
    # Its rows run through the sources within each pair of group and observer.
    pairs = Groups(observed, each_observer)
    group_of_row = np.repeat(groups.of_trial[np.unique(pairs.of_trial, return_index=True)[1]], len(simulated))
    comparisons = (
        (
            {"group": group, "deviation": measure, "comparison": f"{first} − {second}"},
            rows.loc[rows["source"] == first, measure],
            rows.loc[rows["source"] == second, measure],
        )
        for group, rows in table.groupby(group_of_row)
        for measure in ("absolute", "signed")
        for first, second in combinations(simulated, 2)
    )
    return _tests(groups, comparisons, "deviations that vary between observers")
