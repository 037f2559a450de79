"""Someone else's model, which gives the next fixation's log density. It is scored and simulated like ours."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Singles
from gazewalk.data.geometry import has_shape_of
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.grid import resampled
from gazewalk.errors import InputError
from gazewalk.models.model import Model
from gazewalk.models.parameters import Values
from gazewalk.models.pysaliency import from_pysaliency

# A table's other columns stay out, since a tracker's may describe the next saccade.
_HISTORY = ["index", "x", "y", "duration"]
_LEAST_LOG = -700  # a float64 holds its exponential
_ONE_AT_A_TIME = RLock()  # the user's code need not be safe for threads


class Trial:
    """What an outside model knows of a trial. Its columns are attributes too, as text: `trial.image`.

    Attributes
    ----------
    size_deg : (float, float)
        The image's width and height. `size` is the same, unless a column has that name.
    picture : pathlib.Path or None
    density : numpy.ndarray
        The study's map for this trial, indexed [y, x].
    maps : dict of numpy.ndarray
        Its further maps, by name.
    """

    def __init__(self, columns: dict[str, str], size: Floats, maps: Densities, pictures: FileIndex | None) -> None:
        self.size = self.size_deg = (float(size[0]), float(size[1]))
        vars(self).update(columns)
        self._columns, self._maps = columns, maps
        self.picture = pictures.find(columns["image"]) if pictures else None

    @property
    def density(self) -> Singles:
        return self._maps.at(self._columns).copy()

    @property
    def maps(self) -> dict[str, Singles]:
        return {name: each.at(self._columns).copy() for name, each in self._maps.further.items()}


def _unavailable(*_: object) -> NoReturn:
    raise RuntimeError("gazewalk never runs code that is stored in results. Load the study that names it")


def _fault(logs: np.ndarray, size: tuple[float, float]) -> str | None:
    if logs.ndim != 2 or not logs.size or logs.dtype.kind not in "iuf":
        return f"{logs.dtype} values in the shape {logs.shape}. It should return numbers indexed [y, x]"
    (rows, columns), highest = logs.shape, logs.max()
    if rows != columns and not has_shape_of(columns / rows, *size):
        return (
            f"{rows} rows and {columns} columns for an image of {size[0]:.4g}° × {size[1]:.4g}°. "
            "A map is indexed [y, x], and is square or of the image's shape"
        )
    if not np.isfinite(highest):
        return "a map with NaN or +infinity, or with −infinity everywhere"
    if logs.min() >= 0 and np.isclose(logs.sum(), 1, rtol=1e-3):
        return "a map that is positive and sums to 1. Return its natural logarithm"
    return None


@dataclass(frozen=True, eq=False, repr=False)
class OutsideModel(Model):
    """Make one with `outside_model`. It has no parameters and no timer."""

    predictor: Any = _unavailable
    pictures: FileIndex | None = None
    trained: Any = None  # a copy of the predictor, once it has learnt
    _trainings: dict[tuple[str, str], Any] = field(default_factory=dict)

    @property
    def needs_training(self) -> bool:
        return callable(getattr(self.predictor, "train", None)) and self.trained is None

    @contextmanager
    def _calling(self, when: Callable[[], str]) -> Iterator[None]:
        try:
            with _ONE_AT_A_TIME:
                yield
        except Exception as error:
            raise InputError(f"The model {self.name} failed {when()}. {type(error).__name__}: {error}") from error

    def _trials(self, data: Scanpaths, maps: Densities) -> Iterator[tuple[Trial, slice]]:
        for k, columns in enumerate(data.trials.to_dict("records")):
            yield Trial(columns, data.size[k], maps, self.pictures), slice(*data.bounds[k : k + 2])

    def prepare(self, training: Scanpaths, maps: Densities) -> Self:
        """A copy that has trained on these trials, if the model has a method `train`."""
        if not replace(self, trained=None).needs_training:
            return self
        key = training.fingerprint, maps.fingerprint(training)
        if key not in self._trainings:
            table = training.fixations[_HISTORY].assign(scored=training.position_scored)
            examples = [(trial, table[rows].reset_index(drop=True)) for trial, rows in self._trials(training, maps)]
            with self._calling(lambda: "in training"):
                (learner := copy.deepcopy(self.predictor)).train(examples)
            self._trainings[key] = learner
        return replace(self, trained=self._trainings[key])

    def completed_on(self, training: Scanpaths, maps: Densities) -> Self:
        if self.needs_training:
            raise InputError(f"The model {self.name} has yet to train. Use model.prepare(training, maps) first.")
        return self

    def variant(self, name: str | None = None, **changes: Any) -> Self:
        if any(changes.values()):
            raise InputError(f"The outside model {self.name} has no parameters or mechanisms to change.")
        return replace(self, name=name or self.name)

    def _next(self, trial: Trial, history: dict[str, np.ndarray], count: int, cells: int) -> Floats:
        """The probability of each cell after the trial's first `count` fixations."""

        def when() -> str:
            return "after fixation {} of subject {subject}, image {image}, trial {trial}".format(
                count, **trial._columns
            )

        predictor = self.predictor if self.trained is None else self.trained
        table = pd.DataFrame({name: values[:count].copy() for name, values in history.items()})
        with self._calling(when):
            logs = np.squeeze(np.asarray(getattr(predictor, "predict", predictor)(trial, table)))
        if fault := _fault(logs, trial.size_deg):
            raise InputError(f"The model {self.name} returned, {when()}, {fault}.")
        weights = np.exp(np.maximum(logs.astype(np.float64) - logs.max(), _LEAST_LOG)) * (logs > -np.inf)
        return resampled(weights / weights.sum(), cells)

    def _histories(self, data: Scanpaths, maps: Densities) -> Iterator[tuple[Trial, int, dict[str, np.ndarray]]]:
        """With the position of each trial's first fixation."""
        columns = {name: data.fixations[name].to_numpy() for name in _HISTORY}
        for trial, rows in self._trials(data, maps):
            yield trial, rows.start, {name: values[rows].copy() for name, values in columns.items()}

    def bits(self, data: Scanpaths, maps: Densities, values: Values, jobs: int | None) -> Floats:
        bits, (rows, columns) = np.full((len(data), 2), np.nan), data.cells(maps.cells)
        for trial, first, history in self._histories(data, maps):
            for n in (first + np.flatnonzero(data.position_scored[first : first + len(history["x"])])).tolist():
                if not (probability := self._next(trial, history, n - first, maps.cells)[rows[n], columns[n]]):
                    raise InputError(
                        f"The model {self.name} gives no probability at all to fixation {n - first + 1} of "
                        f"{data.describe(data.trial_of[n])}. Mix its map with a small uniform share."
                    )
                bits[n, 0] = np.log2(probability)
        return bits

    def trial_log_likelihoods(self, data: Scanpaths, maps: Densities, values: Values, jobs: int | None) -> Floats:
        return data.per_trial(np.nan_to_num(self.bits(data, maps, values, jobs)[:, 0]))[None] * np.log(2)

    def add_maps(self, data: Scanpaths, maps: Densities, values: Values, summed: Singles, jobs: int | None) -> None:
        for trial, first, history in self._histories(data, maps):
            for n in range(len(history["x"])):
                summed[first + n, 0] += self._next(trial, history, n + 1, maps.cells)

    def draw(
        self, data: Scanpaths, maps: Densities, values: Values, rng: np.random.Generator, jobs: int | None
    ) -> Scanpaths:
        """The durations stay the observed ones."""
        noise, parts = rng.random((len(data), 3)), []
        for trial, first, history in self._histories(data, maps):
            history["index"] = history["index"][0] + np.arange(len(history["x"]))
            for n in range(1, len(history["x"])):
                quantile, *within = noise[first + n]
                cell = np.searchsorted(self._next(trial, history, n, maps.cells).cumsum()[:-1], quantile, "right")
                place = np.add(np.divmod(cell, maps.cells)[::-1], within) / maps.cells
                history["x"][n], history["y"][n] = place * trial.size_deg
            parts.append(history)
        fixations = pd.DataFrame({name: np.concatenate([each[name] for each in parts]) for name in _HISTORY})
        return Scanpaths(data.trials, data.size, data.counts, fixations, data.went_on, first_scored=data.first_scored)


class _Module:
    """A PyTorch module's own `train` only sets its mode, and so is hidden."""

    def __init__(self, module: Any) -> None:
        self.predict = getattr(module, "predict", module)


def outside_model(predictor: Any, name: str | None = None, *, pictures: str | PathLike[str] | None = None) -> Model:
    """Wrap any scanpath model, so that it is scored, simulated and compared on the same fixations as ours.

    Parameters
    ----------
    predictor : callable or object
        `predictor(trial, history)` or `predictor.predict(trial, history)` returns the natural logarithm of the next
        fixation's density, indexed [y, x] at any resolution. `history` is a table of the fixations so far. An object
        may also have `train(examples)`, which `prepare` calls with a list of (trial, fixations). A class is
        instantiated, and pysaliency's `ScanpathModel` and `Model` work as they are.
    name : str, optional
    pictures : path, optional
        The folder in which `trial.picture` is found.

    Returns
    -------
    Model

    Examples
    --------
    >>> static = outside_model(lambda trial, history: np.log(trial.density), "static")
    """
    name = name or getattr(predictor, "__name__", type(predictor).__name__)
    predictor = predictor() if inspect.isclass(predictor) else predictor
    if hasattr(predictor, "conditional_log_density"):
        predictor = from_pysaliency(predictor)
    if not callable(getattr(predictor, "predict", predictor)):
        raise InputError(f"The outside model {name} should be a function of (trial, history), or have one as predict.")
    if getattr(getattr(predictor, "train", None), "__module__", "").startswith("torch."):
        predictor = _Module(predictor)
    index = None if pictures is None else FileIndex(Path(pictures), PICTURE_SUFFIXES)
    return OutsideModel(name, summary="an outside model", is_outside=True, predictor=predictor, pictures=index)
