"""The held-out gains of a study's fits."""

import numpy as np
import pandas as pd

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.runs.fits import Fits

_GAIN_COLUMNS = ["fixations", "spatial_gain", "temporal_gain", "durations", "converged"]


def trial_gains(data: Scanpaths, bits: pd.DataFrame, cells: int, mean_duration: float) -> pd.DataFrame:
    """Each trial's bits a fixation over the uniform map, and over an exponential waiting time with this mean."""
    baseline = (-np.log(mean_duration) - data.column("duration") / mean_duration) / np.log(2)
    spatial = np.where(data.position_scored, bits["spatial_bits"] + np.log2(cells**2), 0)
    temporal = np.where(data.duration_scored, bits["temporal_bits"] - baseline, 0)
    positions, durations = (
        pd.Series(data.per_trial(data.position_scored)),
        pd.Series(data.per_trial(data.duration_scored)),
    )
    return data.trials.assign(
        fixations=positions.astype(int),
        spatial_gain=data.per_trial(spatial) / positions,
        temporal_gain=data.per_trial(temporal) / durations,
        durations=durations.astype(int),
    )


def scores(fits: Fits) -> pd.DataFrame:
    """A row for each model, density and held-out trial."""
    data = fits.study.data
    seconds, counts = (
        data.per_trial(data.column("duration") * data.duration_scored),
        data.per_trial(data.duration_scored),
    )
    parts = []
    for case, (test, bits) in fits.held_out_bits.items():
        count = counts[case.training_trials].sum()
        gains = trial_gains(
            test, bits, case.maps.cells, float(seconds[case.training_trials].sum() / count) if count else np.nan
        )
        parts.append(
            gains.assign(**case.labels, converged=case not in fits.posteriors or fits.posteriors[case].converged)
        )
    columns = [
        "model",
        "density",
        *data.trials,
        *_GAIN_COLUMNS,
        *(["fold"] if fits.study.settings.fit.folds else []),
    ]
    return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(columns=columns)
