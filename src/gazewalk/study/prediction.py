"""Scanpaths on a picture that nobody has viewed."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from gazewalk.arrays import Singles
from gazewalk.data.delimited import to_csv
from gazewalk.data.pictures import open_picture
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.stimulus_folder import colours_of
from gazewalk.density.base import ReadyDensities
from gazewalk.density.saliency import image_saliency
from gazewalk.density.saliency_calibration import DEFAULT_CALIBRATION, Calibration
from gazewalk.errors import InputError
from gazewalk.models import catalogue
from gazewalk.models.model import Fitted, Model, Parameters, is_fitted
from gazewalk.output.folder import OutputFolder
from gazewalk.plots.drawing import draw_scanpaths
from gazewalk.plots.style import styled
from gazewalk.report.page import figure_bytes
from gazewalk.study.portions import Assigned, Portion

LONGER_SIDE_DEG = 32.0  # about that of the thesis's scenes
_FIRST_DURATION = 0.25
_SIDES_DEG = (1, 180)
_DRAWN_SCANPATHS = 5


@dataclass(frozen=True, eq=False)
class Prediction:
    scanpaths: Scanpaths
    saliency: Singles
    picture: Image.Image

    @property
    def table(self) -> pd.DataFrame:
        """A fixation table in degrees and ms, with the positions in the picture's pixels too."""
        table, scale = self.scanpaths.export(), self.picture.size / self.scanpaths.size[0]
        return table.assign(pixel_x=table["x"] * scale[0], pixel_y=table["y"] * scale[1])

    def figure(self) -> Figure:
        count = len(self.scanpaths.trials)
        shown = self.scanpaths.take(np.arange(min(count, _DRAWN_SCANPATHS)))
        title = f"predicted scanpaths ({len(shown.trials)} of {count})"
        return draw_scanpaths({title: shown}, colours_of(self.picture), self.saliency, density_title="image saliency")

    def write(self, out: str | PathLike[str]) -> list[Path]:
        """The table, the figure, and the map in a folder that `source = "files"` can read."""
        image, saliency = self.scanpaths.trials["image"].iloc[0], io.BytesIO()
        np.save(saliency, self.saliency)
        with styled():
            files = {
                f"{image}_scanpaths.csv": to_csv(self.table).encode(),
                f"{image}_scanpaths.png": figure_bytes(self.figure(), "png"),
                f"maps/{image}.npy": saliency.getvalue(),
            }
        with OutputFolder(Path(out)) as folder:
            folder.write(files)
        return [Path(out) / name for name in files]


def _size_in_degrees(picture: Image.Image, width_deg: float | None, pixels_per_degree: float | None) -> np.ndarray:
    if width_deg is not None and pixels_per_degree is not None:
        raise InputError("The width in degrees and the pixels a degree each give the picture's size. Remove one.")
    given = pixels_per_degree if width_deg is None else width_deg
    if given is not None and not 0 < given < np.inf:
        raise InputError(f"The picture's size is given as {given:g}, but should be a positive number.")
    scale = picture.width / width_deg if width_deg else pixels_per_degree or max(picture.size) / LONGER_SIDE_DEG
    size = np.divide(picture.size, scale)
    if not _SIDES_DEG[0] <= size.max() <= _SIDES_DEG[1]:
        raise InputError(
            f"The picture would be {size[0]:.4g}° × {size[1]:.4g}°, but its longer side should be from "
            f"{_SIDES_DEG[0]}° to {_SIDES_DEG[1]}°. Correct its width in degrees or the pixels a degree."
        )
    return size


def _central_starts(image: str, size: np.ndarray, observers: int, fixations: int) -> Scanpaths:
    if observers < 1 or fixations < 2:
        raise InputError(f"A prediction needs at least 1 observer and 2 fixations, not {observers} and {fixations}.")
    trials = pd.DataFrame({"subject": np.arange(1, observers + 1).astype(str), "image": image, "trial": "1"})
    index = np.tile(np.arange(1, fixations + 1), observers)
    rows = pd.DataFrame({"index": index, "x": size[0] / 2, "y": size[1] / 2, "duration": _FIRST_DURATION})
    return Scanpaths(
        trials, np.tile(size, (observers, 1)), np.full(observers, fixations), rows, np.ones(observers, bool)
    )


def _ready(model: Model | None, parameters: Parameters) -> Model:
    fitted = parameters if is_fitted(parameters) else None
    model = model or (fitted.model if fitted else catalogue.model("scenewalk2023"))
    model = model.as_fitted(fitted) if fitted else model
    untrained = any(each.learn and each.name not in model.learned for each in model.mechanisms)
    if untrained or model.copies_first_saccade or (model.saliency == "center_bias" and not model.learned_maps):
        raise InputError(f"The model {model.name} needs observed fixations, and a picture has none. Choose another.")
    return model


def predict_scanpaths(
    picture: str | PathLike[str],
    *,
    seed: int | np.random.Generator,
    width_deg: float | None = None,
    pixels_per_degree: float | None = None,
    observers: int = 20,
    fixations: int = 12,
    model: Model | None = None,
    parameters: Parameters | Sequence[Fitted] = None,
    calibration: Calibration = DEFAULT_CALIBRATION,
) -> Prediction:
    """Simulate observers who start at the centre of a picture, on its image saliency.

    Parameters
    ----------
    picture : path
        A picture file.
    seed : int or numpy.random.Generator
    width_deg, pixels_per_degree : float, optional
        Either gives the picture's size. Without them, its longer side is taken to be 32°.
    observers, fixations : int
        How many scanpaths, and how many fixations in each.
    model : Model, optional
        The default is the model that a posterior was fitted with, and otherwise `scenewalk2023`.
    parameters : dict, DataFrame, Posterior or list of Posterior, optional
        Whatever is not given takes its default. The observers take several posteriors in turn.
    calibration : Calibration, optional
        Of the image saliency. The default is the shipped one.

    Returns
    -------
    Prediction
        With `table`, `saliency` and `figure()`.
    """
    path, each = Path(picture), parameters if isinstance(parameters, Sequence) else [parameters]
    models = [_ready(model, own) for own in each]
    saliency, opened = image_saliency(path, calibration), open_picture(path)
    starts = _central_starts(path.stem, _size_in_degrees(opened, width_deg, pixels_per_degree), observers, fixations)
    maps = ReadyDensities([], {(): saliency}, len(saliency))
    portions = [
        Portion(np.arange(k, observers, len(each)), models[k], maps, own) for k, own in enumerate(each[:observers])
    ]
    return Prediction(Assigned(starts, portions).simulate(seed), saliency, opened)
