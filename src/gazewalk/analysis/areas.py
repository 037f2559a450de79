"""How long, how soon, how often and in what order areas of interest are fixated."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from gazewalk.analysis.grouping import By, Groups, moved_aside
from gazewalk.analysis.intervals import clustered_mean, clustered_rate
from gazewalk.analysis.time_course import fixation_times
from gazewalk.arrays import Bools, Ints
from gazewalk.data.areas.base import Areas
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError, choices

Overlap = Literal["all", "first"]
MEASURES = ("entered", "dwell", "fixations", "time_to_first", "revisits", "shared_fixations")
NO_AREA = "(none)"


def _by_image(
    data: Scanpaths, areas: Areas, overlap: Overlap
) -> Iterator[tuple[Ints, Scanpaths, list[str], Bools, Bools]]:
    """The trials on each image that has areas, its areas' names, which fixations count for each, and which overlap."""
    if overlap not in (known := ("all", "first")):
        raise InputError(f"There is no overlap '{overlap}'. {choices(str(overlap), known)}")
    data, any_found = replace(data, uncut=None), False
    for (image,), trials in data.groups(["image"]).items():
        if found := dict(areas.on(image, viewed := data.take(trials))):
            inside, any_found = np.array(list(found.values())), True
            counted = inside & (inside.cumsum(axis=0) == 1) if overlap == "first" else inside
            yield trials, viewed, list(found), counted, inside.sum(axis=0) > 1
    if not any_found:
        raise InputError("None of these images has an area. Spell their names as the fixation table does.")


def _measures(data: Scanpaths, areas: Areas, overlap: Overlap) -> pd.DataFrame:
    """With each row's position among the trials as its index."""
    parts = []
    for trials, viewed, names, counted, is_shared in _by_image(data, areas, overlap):
        firsts, start = viewed.bounds[:-1], fixation_times(viewed)[0]
        enters = counted & ~(np.roll(counted, 1, axis=1) & (viewed.position_in_trial > 0))
        fixations, visits, shared, dwell = (
            np.add.reduceat(each * 1, firsts, axis=1)
            for each in (counted, enters, counted & is_shared, counted * viewed.column("duration"))
        )
        columns = {
            "area": np.array(names)[:, None].repeat(len(trials), axis=1),
            "entered": fixations > 0,
            "dwell": dwell,
            "fixations": fixations,
            "time_to_first": np.fmin.reduceat(np.where(counted, start, np.nan), firsts, axis=1),
            "revisits": np.where(visits, visits - 1, np.nan),
            "shared_fixations": shared,
        }
        parts.append(pd.DataFrame({name: each.T.ravel() for name, each in columns.items()}, trials.repeat(len(names))))
    return pd.concat(parts).sort_index(kind="stable")


def area_measures(data: Scanpaths, areas: Areas, *, overlap: Overlap = "all") -> pd.DataFrame:
    """Measure each area of interest in each trial.

    Parameters
    ----------
    data : Scanpaths
        Observed or simulated.
    areas : Areas
    overlap : {"all", "first"}
        Whether a fixation counts for all areas that it lies in, or for the one that is listed first.

    Returns
    -------
    pandas.DataFrame
        A row for each trial and each area that its image has: whether it was `entered`, the `dwell` time and the
        `time_to_first` fixation in seconds, and the numbers of `fixations`, of `revisits` and of `shared_fixations`
        that also lay in another area. An area that was never entered has NaN for the time and the revisits.
    """
    table = _measures(data, areas, overlap)
    labels = data.trials.take(table.index).rename(columns=moved_aside(data.trials.columns, table.columns))
    return pd.concat([labels, table], axis="columns").reset_index(drop=True)


def area_means(data: Scanpaths, areas: Areas, by: By = (), *, overlap: Overlap = "all") -> pd.DataFrame:
    """Average `area_measures` over trials.

    Parameters
    ----------
    data, areas, overlap
        As for `area_measures`.
    by : list of str
        The columns that group the trials.

    Returns
    -------
    pandas.DataFrame
        For each group, `area` and `measure`: the `mean`, a 95% interval that allows for observers and images, and
        the number of `trials` behind it. The time to the first fixation and the revisits are over the trials that
        entered the area, so read them beside the share that `entered`.
    """
    table, groups, rows = _measures(data, areas, overlap), Groups(data, by), []
    clusters = data.trials[["subject", "image"]].take(table.index).reset_index(drop=True)
    table = table.assign(group=groups.of_trial[table.index]).reset_index(drop=True)
    table["order"] = pd.factorize(table["area"])[0]
    for (group, _, area), own in table.groupby(["group", "order", "area"]):
        for measure in MEASURES:
            values, estimate = own[measure].astype(float), clustered_rate if measure == "entered" else clustered_mean
            found = estimate(values, values.notna().astype(float), clusters.loc[own.index])
            found["low"] = np.maximum(found["low"], 0.0)  # no measure can be negative
            rows.append({"group": group, "area": area, "measure": measure, **found, "trials": values.count()})
    return groups.labelled(pd.DataFrame(rows))


def area_transitions(data: Scanpaths, areas: Areas, by: By = (), *, overlap: Overlap = "all") -> pd.DataFrame:
    """Count the saccades from each area to each, staying included.

    Parameters
    ----------
    data, areas, overlap
        As for `area_measures`.
    by : list of str
        The columns that group the trials.

    Returns
    -------
    pandas.DataFrame
        For each group and each `from_area` and `to_area` that occur together: the `count`, and its `share` of the
        saccades from that area. Outside all areas is "(none)", and an overlap has a name such as "eyes + face".
        Nothing is counted across a lost fixation.
    """
    groups, parts = Groups(data, by), []
    for trials, viewed, names, counted, _ in _by_image(data, areas, overlap):
        patterns, which = np.unique(counted, axis=1, return_inverse=True)
        states = np.array([" + ".join(sorted(np.compress(each, names))) or NO_AREA for each in patterns.T])[
            which.ravel()
        ]
        later = np.flatnonzero(viewed.follows)
        group = groups.of_trial[trials][viewed.trial_of[later]]
        parts.append(pd.DataFrame({"group": group, "from_area": states[later - 1], "to_area": states[later]}))
    table = pd.concat(parts).groupby(["group", "from_area", "to_area"]).size().reset_index(name="count")
    table["share"] = table["count"] / table.groupby(["group", "from_area"])["count"].transform("sum")
    return groups.labelled(table)
