"""The Gamma timer (Eqs. 11 and 12) with its three kinds of rate."""

import math
from typing import Any

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.models.families import GAMMA
from gazewalk.models.kernel.views import Step
from gazewalk.models.mechanisms import Mechanism, Timer
from gazewalk.models.parameters import Parameter, prior


def _paper(step: Step, p: Any) -> tuple[float, float]:
    return 1 / (p.t_alpha + p.t_beta * math.log2(step.saliency)), 1.0


def _centered(step: Step, p: Any) -> tuple[float, float]:
    return math.exp(-p.log_rate - p.coupling * (math.log2(step.saliency) - step.table[0])), 1.0


def _constant(step: Step, p: Any) -> tuple[float, float]:
    return math.exp(-p.log_rate), 1.0


def mean_log2_saliency(training: Scanpaths, maps: Densities) -> Floats:
    if not training.duration_scored.any():
        raise InputError("The timer centres saliency on the training data, but no duration there is scored.")
    local = np.minimum(maps.at_fixations(training) * (maps.cells / 128) ** 2, 1)
    return np.log2(local[training.duration_scored]).mean(keepdims=True)


_LOG_RATE = {"log_rate": Parameter(2.9, "log of the timer's rate (1/s)", prior=prior(2.5, 2, -3, 8))}
_COUPLING = {
    "coupling": Parameter(0, "change in the log rate for each doubling of saliency", prior=prior(0, 0.5, -2, 2))
}
_PAPER = {
    "t_alpha": Parameter(3.9, "intercept of the timer's rate (1/s)", prior=prior(3, 5, 0, 5)),
    "t_beta": Parameter(-1.35, "change in that rate for each doubling of saliency (1/s)", prior=prior(-0.4, 3, -4, 0)),
}


TIMERS: dict[str, Timer | None] = {
    "paper": Timer(Mechanism("paper", _paper, _PAPER), GAMMA),
    "centered": Timer(Mechanism("centered", _centered, _LOG_RATE | _COUPLING, mean_log2_saliency), GAMMA),
    "constant": Timer(Mechanism("constant", _constant, _LOG_RATE), GAMMA),
    "none": None,
}
