"""The stimuli of a search experiment, as files with their table."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from gazewalk.arrays import Floats, generator
from gazewalk.data.delimited import to_csv
from gazewalk.data.pictures import open_picture, picture_files, picture_size
from gazewalk.data.stimulus_folder import stored_levels
from gazewalk.errors import InputError
from gazewalk.fitting.fit import serial_linear_algebra
from gazewalk.models.batches import available_cores
from gazewalk.output.folder import OutputFolder
from gazewalk.progress import Progress, no_progress
from gazewalk.stimuli.early_vision import discriminability
from gazewalk.stimuli.embedding import DEFAULT_ALPHA, checked_gamma, embed_target, grey_levels, luminance, rescaled
from gazewalk.stimuli.placement import MARGIN, target_positions
from gazewalk.stimuli.targets import TARGETS, search_target

TABLE = "stimuli.csv"
_COLUMNS = ["file", "image", "target", "band", "present", "cell", "target_x_px", "target_y_px"]


def _design(files: dict[str, Path], targets: Sequence[str], margin: int, seed: int) -> pd.DataFrame:
    """Positions depend on the seed, image and target alone, so adding a scene moves no other target."""
    rows: list[tuple[object, ...]] = []
    for image, path in files.items():
        size = picture_size(path)
        rows.append((f"absent/{image}.png", image, "", "", 0, None, None, None))
        for target in targets:
            try:
                positions = target_positions(*size, generator(seed, image, target), margin)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            rows += [
                (f"present/{image}_{target}_{cell}.png", image, target, TARGETS[target].band, 1, cell, x, y)
                for cell, (x, y) in enumerate(positions, 1)
            ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[-3:], "Int64"))


def _stimulus(row: Any, scene: Floats, shapes: dict[str, Floats], snr: bool) -> tuple[bytes, float]:
    """Its PNG file, and its target's signal-to-noise ratio as the monitor shows that file."""
    levels = absent = grey_levels(rescaled(scene, row.alpha), row.gamma)
    ratio = np.nan
    if row.present:
        shown = embed_target(scene, shapes[row.target], row.target_x_px, row.target_y_px, row.alpha)
        levels = grey_levels(shown, row.gamma)
    if row.present and snr:
        ratio = discriminability(
            *(luminance(each, row.gamma) for each in (absent, levels)),
            size_deg=scene.shape[1] / row.pixels_per_degree,
            fixation_deg=(row.target_x_deg, row.target_y_deg),
        )
    Image.fromarray(levels).save(buffer := io.BytesIO(), "png", compress_level=1)
    return buffer.getvalue(), ratio


def write_stimuli(
    scenes: str | PathLike[str] | Sequence[str | PathLike[str]],
    out: str | PathLike[str],
    *,
    pixels_per_degree: float,
    gamma: float,
    seed: int,
    alpha: float = DEFAULT_ALPHA,
    targets: Sequence[str] = tuple(TARGETS),
    margin: int | None = None,
    snr: bool = True,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Write each scene with each target in each of eight places, and without one.

    Parameters
    ----------
    scenes : path or list of paths
        Pictures, or folders of them.
    out : path
    pixels_per_degree, gamma : float
        Of the display.
    seed : int
    alpha : float
        The targets' amplitude as a share of white.
    targets : list of str
    margin : int, optional
        From a target's centre to the border. The default is 100 px, or the targets' radius if that is more.
    snr : bool
        Whether the table gives each target's `discriminability` from its background. That takes most of the time.
    progress : callable, optional

    Returns
    -------
    pandas.DataFrame
        The table of `stimuli.csv`.
    """
    shapes = {name: search_target(name, pixels_per_degree) for name in targets}
    reach = max((len(shape) // 2 for shape in shapes.values()), default=0)
    if margin is not None and margin < reach:
        raise InputError(f"A margin of {margin} px would let the border cut targets off. Make it at least {reach}.")
    files = picture_files([scenes] if isinstance(scenes, str | PathLike) else scenes)
    table = _design(files, list(shapes), max(MARGIN, reach) if margin is None else margin, seed)
    for axis in "xy":
        table[f"target_{axis}_deg"] = (table[f"target_{axis}_px"] + 0.5) / pixels_per_degree
    table = table.assign(pixels_per_degree=pixels_per_degree, gamma=checked_gamma(gamma), alpha=alpha, seed=seed)

    ratios = []
    with OutputFolder(Path(out)) as folder, serial_linear_algebra(), ThreadPoolExecutor(available_cores()) as pool:
        folder.require_free([TABLE, *table["file"]])
        for image, rows in table.groupby("image", sort=False):
            levels, white = stored_levels(open_picture(files[image]))
            make = partial(_stimulus, scene=luminance(levels, gamma, white), shapes=shapes, snr=snr)
            for file, (content, ratio) in zip(rows["file"], pool.map(make, rows.itertuples()), strict=True):
                folder.write({file: content})
                ratios.append(ratio)
                progress("Writing stimuli", len(ratios), len(table))
        table = table.assign(snr=ratios) if snr else table
        folder.write({TABLE: to_csv(table).encode()})
    return table
