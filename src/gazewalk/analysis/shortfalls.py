"""Where a model does well and where it fails: its gain by fixation number, amplitude and turning angle."""

import numpy as np
import pandas as pd

from gazewalk.analysis.intervals import clustered_mean
from gazewalk.analysis.saccades import saccades
from gazewalk.data.scanpaths import Scanpaths

_AMPLITUDE_BINS, _ANGLE_BINS, _MOST_NUMBERS = 10, 9, 25


def scored_saccades(data: Scanpaths, gains: pd.Series) -> pd.DataFrame:
    """The saccades whose landing is scored, with the `number` of the fixation there and its `gain`."""
    landings = np.flatnonzero(data.follows)
    table = saccades(data)[["subject", "image", "amplitude", "turning_angle"]]
    return table.assign(number=data.position_in_trial[landings] + 1, gain=gains.to_numpy()[landings]).dropna(
        subset="gain"
    )


def gain_profiles(table: pd.DataFrame) -> pd.DataFrame:
    """For each `source` of scored saccades, the mean gain and its 95% interval in bins of each `feature`."""
    values = {"number": table["number"], "amplitude": table["amplitude"], "turning_angle": table["turning_angle"].abs()}
    bins = {
        "number": values["number"] // -(-values["number"].max() // _MOST_NUMBERS),
        "amplitude": pd.qcut(values["amplitude"], _AMPLITUDE_BINS, labels=False, duplicates="drop"),
        "turning_angle": (values["turning_angle"] // (180 / _ANGLE_BINS)).clip(upper=_ANGLE_BINS - 1),
    }
    rows = [
        {"source": source, "feature": feature, "value": values[feature][group.index].mean(), "saccades": len(group)}
        | clustered_mean(group["gain"], pd.Series(1.0, group.index), group[["subject", "image"]])
        for source, own in table.groupby("source", sort=False)
        for feature in values
        for _, group in own.groupby(bins[feature])
    ]
    return pd.DataFrame(rows)
