"""Scanpaths whose statistics are known, from a few numbers."""

from dataclasses import replace

import numpy as np
from builders import SIZE, one_trial

from gazewalk.data.scanpaths import concatenate


def trial(x, y=None, duration=0.25, index=None, onset=None, size=SIZE, **labels):
    """Along the horizontal midline unless `y` is given. `labels` are its subject, image and conditions."""
    x = np.asarray(x, float)
    data = one_trial(x, np.full(len(x), size[1] / 2) if y is None else y, np.full(len(x), duration, float), size, index)
    trials = data.trials.assign(**{name: str(level) for name, level in labels.items()})
    conditions = [name for name in labels if name not in data.trials]
    fixations = data.fixations if onset is None else data.fixations.assign(onset=onset)
    return replace(data, trials=trials[["subject", *conditions, "image", "trial"]], fixations=fixations)


def walk(directions, amplitudes=2.0, **more):
    """From the image's centre, by directions in degrees anticlockwise from the right as the observer sees them."""
    ends = np.cumsum([0, *(amplitudes * np.exp(1j * np.radians(directions)))])
    return trial(SIZE[0] / 2 + ends.real, SIZE[1] / 2 - ends.imag, **more)


def together(*trials):
    return concatenate(trials)
