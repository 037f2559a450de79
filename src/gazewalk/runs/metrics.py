"""The field's metrics on a study's held-out trials, with the centre bias and the other observers as landmarks."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.center_bias import center_bias
from gazewalk.errors import InputError
from gazewalk.models import catalogue
from gazewalk.models.metrics import INFORMATION_GAIN, map_metrics
from gazewalk.models.model import thinned
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits
from gazewalk.runs.simulations import source_label
from gazewalk.studyfile.densities import FixationSource
from gazewalk.studyfile.study import Study

CENTER_BIAS, OTHER_OBSERVERS = "(the centre bias)", "(the other observers)"
MAP_DRAWS = 20


def _landmarks(study: Study, fold: int) -> Iterator[tuple[str, Densities]]:
    """The first needs two images, and the second two observers on each."""
    with suppress(InputError):
        yield CENTER_BIAS, center_bias(study.training(fold), study.settings.fit.grid)
    plain = [
        name
        for name, each in study.density_settings.items()
        if each.model_dump() == FixationSource(source="fixations").model_dump()
    ]
    with suppress(InputError):
        yield OTHER_OBSERVERS, study.densities(plain[0], fold) if plain else study.other_observers(fold)


def _by_trial(
    test: Scanpaths, bits: Floats, cells: int, metrics: pd.DataFrame, center: Densities | None
) -> pd.DataFrame:
    gains = {"bits": bits + np.log2(cells**2)}
    if center:
        gains[INFORMATION_GAIN] = gains["bits"] - np.log2(center.at_fixations(test) * center.cells**2)
    values = pd.concat([pd.DataFrame(gains), metrics], axis="columns")[test.position_scored]
    by_trial = values.groupby(test.trial_of[test.position_scored])
    return test.trials[["subject", "image"]].join(by_trial.mean().assign(fixations=by_trial.size()), how="inner")


def trial_metrics(fits: Fits) -> pd.DataFrame:
    """A row for each `source` and held-out trial, with its fixations' means."""
    study, cases, static = fits.study, fits.held_out_cases, catalogue.model("density")
    landmarks = {fold: dict(_landmarks(study, fold)) for fold in {case.fold for case in cases}}

    def of_case(case: Case, jobs: int) -> pd.DataFrame:
        test, bits = fits.held_out_bits[case]
        model, maps, values = case.model.resolved(test, case.maps, fits.posteriors.get(case))
        found = map_metrics(
            test, maps.cells, lambda some: model.predict(some, maps, thinned(values, MAP_DRAWS), jobs=jobs)
        )
        table = _by_trial(
            test, bits["spatial_bits"].to_numpy(), maps.cells, found, landmarks[case.fold].get(CENTER_BIAS)
        )
        return table.assign(source=source_label(study, case.model.name, case.density))

    _ = fits.held_out_bits  # before the threads ask for it
    parts = []
    for fold, own in landmarks.items():
        test = study.data.take(np.unique(np.concatenate([case.test_trials for case in cases if case.fold == fold])))
        for name, maps in own.items():
            found = static.score(test, maps, metrics=["nss", "auc"], jobs=fits.jobs)
            table = _by_trial(
                test, found["spatial_bits"].to_numpy(), maps.cells, found[["nss", "auc"]], own.get(CENTER_BIAS)
            )
            parts.append(table.assign(source=name))
    return pd.concat([*parts, *fits.each(of_case, cases)], ignore_index=True) if cases else pd.DataFrame()
