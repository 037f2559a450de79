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

from gazewalk.arrays import Singles, generator
from gazewalk.data.delimited import to_csv
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, open_picture
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.stimulus_folder import colours_of
from gazewalk.density.base import ReadyDensities
from gazewalk.density.clouds import clouds_of, with_uniform_share
from gazewalk.density.learned.maps import is_installed
from gazewalk.density.saliency import image_saliency
from gazewalk.density.saliency_calibration import Calibration, LearnedCalibration
from gazewalk.density.supplied import map_in_file
from gazewalk.errors import InputError
from gazewalk.models import catalogue
from gazewalk.models.model import Fitted, Model, Parameters, is_fitted
from gazewalk.models.osie_observers import osie_observers
from gazewalk.output.folder import OutputFolder
from gazewalk.plots.drawing import draw_scanpaths
from gazewalk.plots.style import styled
from gazewalk.report.page import figure_bytes
from gazewalk.study.portions import Assigned, Portion

LONGER_SIDE_DEG = 32.0  # about that of the thesis's scenes
_FIRST_DURATION = 0.25
_SIDES_DEG = (1, 180)
_DRAWN_SCANPATHS = 5
_HEAT_SD_DEG = 0.5  # for a thousand fixations
SALIENCY_NAMES = {"learned": "the learned saliency", "graph": "the graph-based saliency"}


@dataclass(frozen=True, eq=False)
class Prediction:
    scanpaths: Scanpaths
    saliency: Singles
    picture: Image.Image
    saliency_name: str
    model: Model

    @property
    def heat(self) -> Singles:
        """The density of the simulated fixations without each scanpath's first, indexed [y, x]."""
        [cloud] = clouds_of(self.scanpaths, [], len(self.saliency)).values()
        summed = cloud.smoothed(slice(None), *cloud.kernels(_HEAT_SD_DEG * (1000 / len(cloud.rows)) ** (1 / 6)))
        return with_uniform_share(summed / summed.sum(), cloud.cells).astype(np.float32)

    @property
    def table(self) -> pd.DataFrame:
        """A fixation table in degrees and ms, with the positions in the picture's pixels too."""
        table, scale = self.scanpaths.export(), self.picture.size / self.scanpaths.size[0]
        return table.assign(pixel_x=table["x"] * scale[0], pixel_y=table["y"] * scale[1])

    def figure(self) -> Figure:
        count = len(self.scanpaths.trials)
        shown = self.scanpaths.take(np.arange(min(count, _DRAWN_SCANPATHS)))
        title = f"predicted scanpaths ({len(shown.trials)} of {count})"
        maps = {f"fixations of {count} simulated observer(s)": self.heat, self.saliency_name: self.saliency}
        return draw_scanpaths({title: shown}, colours_of(self.picture), maps)

    def write(self, out: str | PathLike[str]) -> list[Path]:
        """The table, the figure, and each map in a folder that `source = "files"` can read."""
        image = self.scanpaths.trials["image"].iloc[0]
        with styled():
            files = {
                f"{image}_scanpaths.csv": to_csv(self.table).encode(),
                f"{image}_scanpaths.png": figure_bytes(self.figure(), "png"),
            }
        for name, values in {"maps": self.saliency, "heat": self.heat}.items():
            np.save(buffer := io.BytesIO(), values)
            files[f"{name}/{image}.npy"] = buffer.getvalue()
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
    if model.needs_training or model.copies_first_saccade:
        raise InputError(f"The model {model.name} needs observed fixations, and a picture has none. Choose another.")
    return model


def _saliency_of(
    path: Path,
    size: np.ndarray,
    wanted: str | PathLike[str],
    calibration: Calibration | None,
    backbone: str | PathLike[str] | None,
) -> Singles:
    if wanted in SALIENCY_NAMES:
        return image_saliency(path, calibration, method="graph" if wanted == "graph" else "learned", backbone=backbone)
    if calibration or backbone:
        raise InputError("A map from a file is used as it is. Remove the calibration or the backbone.")
    given = Path(wanted)
    file = FileIndex(given, (".npy", *PICTURE_SUFFIXES)).find(path.name) if given.is_dir() else given
    if not file or not file.is_file():
        raise InputError(f'{given} is not "learned" or "graph", a map\'s file, or a folder with a map for {path.name}.')
    return map_in_file(file, size)


def _default_saliency(calibration: Calibration | None, backbone: object) -> str:
    is_learned = isinstance(calibration, LearnedCalibration) if calibration else backbone or is_installed()
    return "learned" if is_learned else "graph"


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
    saliency: str | PathLike[str] | None = None,
    calibration: Calibration | None = None,
    backbone: str | PathLike[str] | None = None,
) -> Prediction:
    """Simulate observers who start at the centre of a picture, on its saliency.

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
        Without this and `parameters`, each simulated observer is one of the OSIE data's 30, with `scenewalk_plus` as
        fitted to them on this saliency. With `parameters` alone, it is a posterior's model or else `scenewalk2023`.
    parameters : dict, DataFrame, Posterior or list of Posterior, optional
        Whatever is not given takes its default. The observers take several posteriors in turn.
    saliency : {"learned", "graph"} or path, optional
        A path is a map's file, or a folder of maps. The default is "learned" if that extra is installed.
    calibration : Calibration, optional
        From `calibrate_saliency`, whose saliency is then used. The default is the shipped one.
    backbone : path, optional
        A folder with the learned saliency's backbone, in place of Hugging Face.

    Returns
    -------
    Prediction
        With `table`, `saliency`, `heat` and `figure()`.
    """
    path, wanted = Path(picture), saliency or _default_saliency(calibration, backbone)
    if not path.is_file():
        raise InputError(f"There is no picture {path}. Check its name and folder.")
    each = parameters if isinstance(parameters, Sequence) else [parameters]
    if model is None and parameters is None:
        model, table = osie_observers("graph" if wanted == "graph" else "learned")
        each = table.sample(frac=1, random_state=np.random.default_rng(seed)).to_dict("records")
    models, opened = [_ready(model, own) for own in each], open_picture(path)
    starts = _central_starts(path.stem, _size_in_degrees(opened, width_deg, pixels_per_degree), observers, fixations)
    values = _saliency_of(path, starts.size[0], wanted, calibration, backbone)
    maps = ReadyDensities([], {(): values}, len(values))
    portions = [
        Portion(np.arange(k, observers, len(each)), models[k], maps, own) for k, own in enumerate(each[:observers])
    ]
    # A seed gives the same observers on every picture, but never the same random choices.
    rng = seed if isinstance(seed, np.random.Generator) else generator(int(seed), path.stem)
    name = SALIENCY_NAMES.get(wanted) if isinstance(wanted, str) else None
    return Prediction(
        Assigned(starts, portions).simulate(rng), values, opened, name or f"the map from {Path(wanted).name}", models[0]
    )
