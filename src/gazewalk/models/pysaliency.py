"""pysaliency's interface in both directions, without importing it. It counts in a picture's pixels."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazewalk.arrays import Floats
from gazewalk.data.pictures import as_seen, open_picture
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import ReadyDensities
from gazewalk.density.grid import DEFAULT_CELLS, prepared, resampled
from gazewalk.errors import InputError
from gazewalk.models.model import Model, Parameters

_LONGEST_MEDIAN_SECONDS = 10


@lru_cache(maxsize=8)
def _pixels(path: Path, _version: int) -> np.ndarray:
    return np.array(as_seen(open_picture(path)))


def from_pysaliency(model: Any) -> Callable[[Any, pd.DataFrame], Any]:
    def predict(trial: Any, history: pd.DataFrame) -> Any:
        if trial.picture is None:
            raise InputError("A pysaliency model needs the picture. Add it to the folder under [image], or pictures=.")
        stimulus, durations = _pixels(trial.picture, trial.picture.stat().st_mtime_ns), history["duration"].to_numpy()
        x, y = (history[["x", "y"]].to_numpy() / trial.size_deg * stimulus.shape[1::-1]).T
        attributes = {"subjects": int(trial.subject) if trial.subject.isdecimal() else trial.subject}
        return model.conditional_log_density(
            stimulus, x, y, durations.cumsum() - durations, attributes=attributes | {"duration_hist": durations}
        )

    return predict


class ForPysaliency:
    """A gazewalk model with pysaliency's `conditional_log_density`.

    To get pysaliency's metrics too, mix it in: `class Ours(gw.ForPysaliency, pysaliency.ScanpathModel): ...`.

    Parameters
    ----------
    fitted : Posterior or Model
    saliency : pysaliency.Model or callable
        Gives a stimulus's map as a natural log density, by `log_density(stimulus)` or when it is called.
    pixels_per_degree : float
    parameters : dict, optional
        For a `Model`, in place of its defaults.
    duration : float
        Of every fixation in seconds, unless the attribute `duration_hist` gives them. `t_hist` is not used, since it
        never holds the current fixation's end, and often only counts.
    grid : int
    """

    def __init__(
        self,
        fitted: Any,
        saliency: Any,
        *,
        pixels_per_degree: float,
        parameters: Parameters = None,
        duration: float = 0.25,
        grid: int = DEFAULT_CELLS,
    ) -> None:
        if not (pixels_per_degree > 0 and 0 < duration < _LONGEST_MEDIAN_SECONDS):
            raise InputError("pixels_per_degree should be positive, and duration a fixation's in seconds.")
        is_posterior = not isinstance(fitted, Model)
        if is_posterior and parameters is not None:
            raise InputError("The posterior and parameters each give the values. Remove one.")
        self._model: Model = fitted.model.as_fitted(fitted) if is_posterior else fitted
        self._parameters = fitted if is_posterior else parameters
        if self._model.needs_training:
            raise InputError(f"The model {self._model.name} learns from fixations. Give a posterior, or prepare it.")
        self._saliency, self._grid = getattr(saliency, "log_density", saliency), grid
        self._pixels_per_degree, self._duration = pixels_per_degree, duration

    def _durations(self, attributes: Mapping[str, Any], count: int) -> Floats:
        durations = np.asarray(attributes.get("duration_hist", np.full(count, self._duration)), float)[:count]
        if len(durations) < count or not (durations > 0).all() or np.median(durations) > _LONGEST_MEDIAN_SECONDS:
            raise InputError(f"duration_hist is {durations}, but should give each of {count} fixations in seconds.")
        return durations

    def conditional_log_density(
        self,
        stimulus: Any,
        x_hist: ArrayLike,
        y_hist: ArrayLike,
        t_hist: ArrayLike,
        attributes: Mapping[str, Any] | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """Predict the next fixation.

        Parameters
        ----------
        stimulus, x_hist, y_hist, t_hist, attributes, out
            As pysaliency passes them. Without any fixation so far, the prediction is the saliency map itself.

        Returns
        -------
        numpy.ndarray
            The natural logarithm of each pixel's probability, indexed [y, x].
        """
        predicted = prepared(self._saliency(stimulus), self._grid, True, "The saliency's map")
        shape, positions = stimulus.shape[:2], np.column_stack([x_hist, y_hist]) / self._pixels_per_degree
        if count := len(positions := positions[~np.isnan(positions).any(axis=1)]):
            fixations = pd.DataFrame(positions, columns=["x", "y"]).assign(
                index=np.arange(count) + 1, duration=self._durations(attributes or {}, count)
            )
            trials, size = pd.DataFrame([dict.fromkeys(("subject", "image", "trial"), "1")]), np.array([shape[::-1]])
            trial = Scanpaths(trials, size / self._pixels_per_degree, np.array([count]), fixations, np.ones(1, bool))
            maps = ReadyDensities([], {(): predicted}, self._grid)
            predicted = self._model.predict(trial, maps, self._parameters)[-1]
        # Rounding keeps equal cells' pixels equal, which matters to an AUC.
        pixels = resampled(predicted / predicted.sum(dtype=np.float64), *shape).astype(np.float32)
        with np.errstate(divide="ignore"):
            return np.log(pixels.astype(np.float64), out=out)
