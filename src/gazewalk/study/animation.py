"""A model's maps through one trial."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazewalk.arrays import Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError
from gazewalk.models.model import Maps, Model, Parameters
from gazewalk.plots.animation import maps_gif

_MOST_FRAMES = 1000
_FRAME_MS = (20, 10_000)  # browsers slow down a GIF whose frames are shorter


def _frames(trial: Scanpaths, step: float) -> pd.DataFrame:
    if not 0 < step < np.inf:
        raise InputError(f"The step between frames is {step:g} s, but should be positive.")
    ends = np.cumsum(trial.column("duration"))
    if ends[-1] / step > _MOST_FRAMES:
        raise InputError(
            f"A trial of {ends[-1]:.1f} s would take over {_MOST_FRAMES} frames of {1000 * step:g} ms. "
            "Choose a longer step or fewer fixations."
        )
    time = np.minimum(step * np.arange(1, max(math.ceil(ends[-1] / step - 1e-9), 1) + 1), ends[-1])
    position = np.searchsorted(ends, time - 1e-9)
    return pd.DataFrame({"time": time, "position": position, "elapsed": time - np.append(0, ends)[position]})


def _interrupted(trial: Scanpaths, position: int, elapsed: float) -> Scanpaths:
    """The trial up to a moment in one fixation. A gap follows it, so that it has no pre-saccadic phase."""
    fixations = trial.fixations.take([*range(position + 1), position]).reset_index(drop=True)
    fixations.loc[position, "duration"] = elapsed
    fixations.loc[position + 1, "index"] += 2
    return replace(trial, counts=np.array([position + 2]), fixations=fixations, uncut=None)


def maps_through_trial(
    model: Model, trial: Scanpaths, maps: Maps, parameters: Parameters = None, *, step: float = 0.05
) -> tuple[pd.DataFrame, dict[str, Singles]]:
    """A frame every `step` seconds of summed durations, and its maps as [frame, y, x].

    The target map is what the model would choose from at that moment. In a fixation's last `tau_pre` the choice is
    made, and the frames hold the maps that it was made from. A posterior enters with its mean.
    """
    if len(trial.trials) != 1:
        raise InputError(f"An animation shows one trial, not {len(trial.trials)}. Choose one with data.select.")
    frames, (model, maps, draws) = _frames(trial, step), model.resolved(trial, maps, parameters)
    values = {name: column.mean() for name, column in draws.items()}
    if not model.dynamics or model.constants:
        return frames, {"target": model.predict(trial, maps, values)[frames["position"]]}

    layers = {name: at_choice[frames["position"]] for name, at_choice in model.states(trial, maps, values).items()}
    undecided = frames["elapsed"] < trial.column("duration")[frames["position"]] - values["tau_pre"]
    for frame, position, elapsed in frames.loc[undecided, ["position", "elapsed"]].itertuples():
        for name, states in model.states(_interrupted(trial, position, elapsed), maps, values).items():
            layers[name][frame] = states[position]
    return frames, layers


def animate_trial(
    model: Model,
    trial: Scanpaths,
    maps: Maps,
    parameters: Parameters = None,
    *,
    picture: ArrayLike | None = None,
    step: float = 0.05,
    speed: float = 0.5,
) -> bytes:
    """A GIF of `maps_through_trial` over the `picture`, played at `speed` times real time."""
    if not (speed > 0 and _FRAME_MS[0] <= 1000 * step / speed <= _FRAME_MS[1]):
        raise InputError(
            f"With a step of {1000 * step:g} ms and a speed of {speed:g}, a frame would not last between "
            f"{_FRAME_MS[0]} ms and {_FRAME_MS[1] // 1000} s, as in a GIF it must. Change either."
        )
    frames, layers = maps_through_trial(model, trial, maps, parameters, step=step)
    return maps_gif(trial, frames, layers, picture, 1000 * step / speed)
