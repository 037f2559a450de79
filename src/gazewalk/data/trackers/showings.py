"""From one long recording to the times when an image was on show."""

from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.data.columns import LEFT_OUT

FROM, UNTIL = "\0from", "\0until"  # names that no trial variable has
NO_FIXATION = "trial without a fixation"
NOT_SHOWN = "no image on show"


def file_stem(source: str | Path) -> str:
    """A recording's name, which stands for its observer where the file has no other."""
    return Path(Path(source).name.removesuffix(".gz")).stem


def during(fixations: pd.DataFrame, showings: pd.DataFrame) -> pd.DataFrame:
    """Each fixation with the labels of the showing that it overlaps, and its onset counted from that one's start.

    Fixations have an `onset` and a `duration`; showings, which are in order, a `FROM` and an `UNTIL`. A fixation
    that spans a change of image ends one trial and starts the next.
    """
    start, until = showings[FROM].to_numpy(np.float64), showings[UNTIL].to_numpy(np.float64)
    until = np.maximum(start, np.minimum(until, np.append(start[1:], np.inf)))
    onset = fixations["onset"].to_numpy()
    first = np.searchsorted(until, onset, side="right")
    counts = np.maximum(np.searchsorted(start, onset + fixations["duration"].fillna(0).to_numpy()) - first, 0)
    row = np.repeat(np.arange(len(onset)), counts)
    showing = first[row] + np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)

    labels = showings.drop(columns=[FROM, UNTIL])
    inside = fixations.take(row).assign(onset=onset[row] - start[showing])
    inside = inside.assign(**{name: labels[name].to_numpy()[showing] for name in labels})
    outside = fixations[counts == 0].assign(**{LEFT_OUT: NOT_SHOWN})
    empty = labels[~np.isin(np.arange(len(labels)), showing)].assign(**{LEFT_OUT: NO_FIXATION})
    return pd.concat([inside, *(part for part in (outside, empty) if len(part))])


def samples_during(samples: pd.DataFrame, time: pd.Series, showings: pd.DataFrame) -> pd.DataFrame:
    """The samples that lie in a showing, with its labels and its start as their `image_onset`."""
    showing = np.searchsorted(showings[FROM], time, side="right") - 1
    inside = time.to_numpy() <= np.append(showings[UNTIL], -np.inf)[showing]
    labels = showings.drop(columns=[FROM, UNTIL]).astype("category").take(showing[inside])
    samples = samples[inside].assign(image_onset=showings[FROM].to_numpy()[showing[inside]])
    return pd.concat([samples, labels.set_axis(samples.index)], axis="columns")
