"""Whether a study's fits fall into different modes."""

import numpy as np
import pandas as pd

from gazewalk.fitting.modes import dividing_value
from gazewalk.fitting.parts import DEPTH
from gazewalk.models.likelihood import WINDOWS
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits

_COMPETING = 25.0  # nats below the highest peak
_COLUMNS = ["model", "density", "parameter", "divide", "fits_below", "fits_above"]


def divided_parameters(fits: Fits) -> pd.DataFrame:
    """A row for each parameter that has some fits in one mode and some in another, with a value between the two."""
    families: dict[tuple[str, str], list[Case]] = {}
    for case in fits.fitted:
        if not case.is_shared:
            families.setdefault((case.model.name, case.density), []).append(case)
    rows = []
    for labels, cases in families.items():
        posteriors = [fits.posteriors[case] for case in cases]
        competing = [each.peaks[each.peaks[DEPTH] < _COMPETING] for each in posteriors if len(each.peaks)]
        for name in cases[0].reported:
            prior = cases[0].model.priors[name]
            draws = prior.to_normal(np.array([each.chains[name].ravel() for each in posteriors]))
            peaks = [prior.to_normal(each[name].to_numpy()) for each in competing if name in each]
            cell = float(prior.to_normal(np.array(posteriors[0].settings["cell_deg"]))) if name in WINDOWS else -np.inf
            if (divide := dividing_value(draws, peaks, cell)) is not None:
                below = int((np.median(draws, axis=1) < divide).sum())
                rows.append((*labels, name, float(prior.from_normal(np.array(divide))), below, len(draws) - below))
    return pd.DataFrame(rows, columns=_COLUMNS)
