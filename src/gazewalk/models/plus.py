"""`scenewalk_plus`: the 2023 model with further mechanisms, each off when its parameters are zero.

They form one factor, so that the cells are visited once. docs/scenewalk-plus.md says how they were chosen.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.models.families import FAMILIES
from gazewalk.models.kernel.vector.lanes import Lanes, spread, unchanging
from gazewalk.models.kernel.vector.powers import exp2_in_range, rough_log
from gazewalk.models.kernel.views import Candidates, Step
from gazewalk.models.mechanisms import Mechanism, Switch, Timer
from gazewalk.models.model import Model
from gazewalk.models.parameters import POSITIVE, Parameter, prior
from gazewalk.models.timers import mean_log2_saliency

_LOG_AMPLITUDE, _LOG_DURATION, _LOG_SALIENCY = range(3)
_WIDEST_LOG2 = 60.0  # a float32 holds the product of such a factor and the map


def _typical(training: Scanpaths, maps: Densities) -> Floats:
    """The training data's means, on which the terms below are centred."""
    log_saliency = mean_log2_saliency(training, maps)[0] * math.log(2)
    amplitudes = np.hypot(*(np.diff(training.column(axis)) for axis in "xy"))[training.follows[1:]]
    return np.array(
        [
            np.log1p(amplitudes).mean(),
            np.log(training.column("duration")[training.duration_scored]).mean(),
            log_saliency,
        ]
    )


def _target_factor(target: Candidates, step: Step, p: Any) -> Lanes:
    # A GPU would repeat math.log for every cell.
    typical_amplitude = unchanging(step.table, _LOG_AMPLITUDE)
    lingered = rough_log(spread(step.duration)) - unchanging(step.table, _LOG_DURATION)
    salient_here = rough_log(spread(step.saliency)) - unchanging(step.table, _LOG_SALIENCY)
    # The recent saccades count for more as there are more of them.
    roaming = (rough_log(spread(1 + step.recent_amplitude)) - typical_amplitude) * (1 - 2 / (len(step.xs) + 1))
    longer, salient = rough_log(1 + target.amplitude) - typical_amplitude, rough_log(target.saliency)
    across, down = (target.x * (2 / step.width) - 1) ** 2, (target.y * (2 / step.height) - 1) ** 2
    pull = p.center_pull + p.first_pull * (step.number == 1)

    # What depends on x alone comes first, since the compiler then works it out once for a whole strip.
    total = -across * pull - p.edge * (across**2) ** 2 - down * (pull + p.edge * down * down**2)
    total += p.reach * target.amplitude - p.shortest / (1 + target.dx**2 + target.dy**2)
    total += target.cos_turn * (p.momentum + p.momentum_duration * lingered)
    total += p.horizontal * (((target.cos_direction**2) ** 2) ** 2) ** 2
    total += longer * (p.amplitude_memory * roaming + p.amplitude_saliency * salient_here)
    total += salient * (p.saliency_power + p.saliency_curve * salient + p.saliency_distance * longer)
    total -= p.tag_power * rough_log(1 + target.tagging)
    return exp2_in_range(np.clip(total * (1 / math.log(2)), -_WIDEST_LOG2, _WIDEST_LOG2), 0.0)


def _timing(step: Step, p: Any) -> tuple[float, float]:
    earlier = len(step.durations)
    slowness = (
        (math.log(step.recent_duration) - step.table[_LOG_DURATION]) * earlier / (earlier + 3) if earlier else 0.0
    )
    off_center = (2 * step.x / step.width - 1) ** 2 + (2 * step.y / step.height - 1) ** 2
    stretch = (
        p.t_saliency * math.log((1 + 128**2 * step.saliency) / (1 + 128**2 * math.exp(step.table[_LOG_SALIENCY])))
        + p.t_off_peak * (1 - step.peak_share)
        + p.t_sideways * (1 - abs(step.last_cos_turn))
        + p.t_early / max(step.number - 1, 1) ** 2
        + p.t_memory * math.tanh(slowness)
        + p.t_periphery * off_center
    )
    # Whatever lengthens a fixation also makes its length less certain. The bounds keep a simulation from running away.
    widening = math.tanh(stretch) + p.t_refixation / (1 + step.last_amplitude**2)
    return p.t_scale * math.exp(stretch), p.t_spread * math.exp(widening)


def _weight(meaning: str, sd: float) -> Parameter:
    return Parameter(0, meaning, prior=prior(0, sd, -6 * sd, 6 * sd))


# Each mechanism's meaning and parameters.
_MECHANISMS = {
    "amplitude_shape": (
        "saccades have a sharper peak and a longer tail than a Gaussian window gives, and the shortest are rare",
        {
            "reach": _weight("log weight for each degree of amplitude", 0.5),
            "shortest": _weight("log penalty on saccades under about 1°", 2),
        },
    ),
    "momentum": (
        "saccades keep their direction, more so after short fixations than long ones",
        {
            "momentum": _weight("log weight of going straight on, and of not going back", 1),
            "momentum_duration": _weight("its change with the fixation's log duration", 1),
        },
    ),
    "horizontal": ("saccades favour the horizontal", {"horizontal": _weight("log weight of a horizontal saccade", 1)}),
    "local_and_global": (
        "the eyes stay in a mode of short or of long saccades",
        {
            "amplitude_memory": _weight("how far long recent saccades make the next one long", 2),
            "amplitude_saliency": _weight("how far leaving a salient place makes it long", 1),
        },
    ),
    "saliency_weight": (
        "saliency counts in its own right, and differently near and far",
        {
            "saliency_power": _weight("further exponent of saliency", 1),
            "saliency_curve": _weight("its change with log saliency", 0.3),
            "saliency_distance": _weight("its change with log amplitude", 0.5),
        },
    ),
    "divisive_tags": (
        "tagged places are divided out, besides being subtracted",
        {"tag_power": _weight("exponent of 1 + tagging in the divisor", 2)},
    ),
    "center": (
        "the eyes keep to the centre, above all at first, and off the edges",
        {
            "center_pull": _weight("log penalty at the middle of an edge, growing with the squared distance", 1),
            "first_pull": _weight("more of it for the first saccade", 2),
            "edge": _weight("log penalty close to an edge", 2),
        },
    ),
}
_TIMING = {
    "t_scale": Parameter(0.25, "typical duration (s)", POSITIVE, prior(0.25, 0.2, 0, 3)),
    "t_spread": Parameter(0.35, "spread of log durations", POSITIVE, prior(0.35, 0.2, 0, 2)),
    "t_saliency": _weight("change in log duration with log(1 + saliency, relative to a uniform map)", 0.3),
    "t_off_peak": _weight("change in log duration where a place nearby is far more salient", 0.5),
    "t_sideways": _weight("change in log duration after a turn at right angles", 0.3),
    "t_early": _weight("change in log duration just after the start, fading as 1 / number²", 0.5),
    "t_memory": _weight("how far long recent durations carry on", 0.5),
    "t_periphery": _weight("change in log duration at the middle of an edge", 0.3),
    "t_refixation": _weight("change in the log spread after a saccade under about 1°", 0.5),
}
# What differs most between observers. One observer's data say little about the rest.
_INDIVIDUAL = (
    "sigma_f",
    "reach",
    "shortest",
    "amplitude_memory",
    "saliency_power",
    "edge",
    "center_pull",
    "t_scale",
    "t_spread",
    "t_memory",
    "t_skew",
)


def extended(base: Model) -> Model:
    parameters = {name: each for _, own in _MECHANISMS.values() for name, each in own.items()}
    timer = Timer(Mechanism("plus_timer", _timing, _TIMING, _typical), FAMILIES["skewed log-t"])
    factor, eta = Mechanism("plus", _target_factor, parameters, _typical), base.parameters["eta"]
    model = base.variant(mechanisms=[factor], timing=timer, fixed={"eta": eta.default})
    switches = {name: Switch(meaning, {"fixed": dict.fromkeys(own, 0)}) for name, (meaning, own) in _MECHANISMS.items()}
    # Momentum does the job of the post-saccadic shift, whose size is free only without it.
    momentum = switches["momentum"]
    switches["momentum"] = replace(momentum, off={**momentum.off, "priors": {"eta": eta.prior}})
    switches["timer"] = Switch(
        "skewed durations that depend on the trial so far, in place of the Gamma timer", {"timing": "paper"}
    )
    return replace(
        model,
        name="scenewalk_plus",
        source="gazewalk's extension of Schwetlick et al. 2023",
        summary="scenewalk2023 with seven more mechanisms and a better timer",
        switches=switches,
        shared=tuple(name for name in ("eta", *model.priors) if name not in _INDIVIDUAL),
    )
