"""Which trials are held out."""

from collections.abc import Sequence

import numpy as np

from gazewalk.arrays import Bools, Ints, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError
from gazewalk.studyfile.settings import FitSettings


def _ranks(labels: Sequence[object], seed: int) -> Ints:
    """A shuffle by hash, so that one observer's split does not depend on who else is in the study."""
    return np.argsort(np.argsort([fingerprint(seed, label) for label in labels], kind="stable"))


def _held_out(ranks: Ints, settings: FitSettings, first_fold: int) -> Bools:
    """[fold, unit]. A single unit always trains."""
    count = len(ranks)
    if settings.folds:
        return ((ranks + first_fold) % settings.folds == np.arange(settings.folds)[:, None]) & (count > 1)
    wanted = max(int(settings.test_fraction * count + 0.5), 1) if settings.test_fraction else 0
    return (ranks < min(wanted, count - 1))[None]


def held_out_trials(data: Scanpaths, settings: FitSettings, by: Sequence[str]) -> Bools:
    """For [fold, trial], whether the trial is held out. Without `folds` there is one fold."""
    if settings.split != "trial":
        data.require_columns([settings.split], "fit.split")
        levels, level_of = np.unique(data.trials[settings.split].to_numpy(str), return_inverse=True)
        if len(levels) < (settings.folds or 2):
            raise InputError(
                f"fit.split names '{settings.split}', which has only {len(levels)} "
                "level(s). Split by another column, or use fewer folds."
            )
        return _held_out(_ranks(levels.tolist(), settings.seed), settings, 0)[:, level_of]

    strata = [name for name in data.trials if name in ("subject", "task", *by)]
    labels = data.trials[list(dict.fromkeys([*strata, "image", "trial"]))].to_numpy(str)
    held_out = np.zeros((settings.folds or 1, len(labels)), bool)
    for key, trials in data.groups(strata).items():
        first_fold = int(fingerprint(settings.seed, key)[:6], 16)
        held_out[:, trials] = _held_out(_ranks(labels[trials].tolist(), settings.seed), settings, first_fold)
    return held_out
