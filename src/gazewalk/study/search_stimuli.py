"""The stimuli of a search experiment, as files with their table."""

import io
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd
from PIL import Image

from gazewalk.arrays import Floats, generator
from gazewalk.data.delimited import to_csv
from gazewalk.data.pictures import PICTURE_SUFFIXES, open_picture, picture_size
from gazewalk.data.stimulus_folder import stored_levels
from gazewalk.data.values import natural_order
from gazewalk.errors import InputError
from gazewalk.output.folder import OutputFolder
from gazewalk.progress import Progress, no_progress
from gazewalk.stimuli.embedding import DEFAULT_ALPHA, checked_gamma, embed_target, grey_levels, luminance, rescaled
from gazewalk.stimuli.placement import MARGIN, target_positions
from gazewalk.stimuli.targets import TARGETS, search_target

TABLE = "stimuli.csv"
_COLUMNS = ["file", "image", "target", "band", "present", "case", "target_x_px", "target_y_px"]


def _scene_files(scenes: Sequence[str | PathLike[str]]) -> dict[str, Path]:
    files = []
    for path in map(Path, scenes):
        inside = [each for each in path.glob("*") if each.suffix.lower() in PICTURE_SUFFIXES]
        if not inside and not path.is_file():
            raise InputError(f"{path} is neither a picture nor a folder of pictures. Check its name.")
        files += sorted(inside, key=lambda each: natural_order(each.name)) or [path]
    if not files:
        raise InputError("There are no scenes. Name at least one picture or folder.")
    name, count = Counter(path.stem.casefold() for path in files).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} pictures are named '{name}', so their stimuli would share files. Rename them.")
    return {path.stem: path for path in files}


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
                (f"present/{image}_{target}_{case}.png", image, target, TARGETS[target].band, 1, case, x, y)
                for case, (x, y) in enumerate(positions, 1)
            ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[-3:], "Int64"))


def _png(shown: Floats, gamma: float) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(grey_levels(shown, gamma)).save(buffer, "png", compress_level=1)
    return buffer.getvalue()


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
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Write each scene with each target in each of eight places, and without one. Returns the table of `stimuli.csv`.

    `scenes` are pictures or folders of them. `margin` is 100 px, or the targets' radius if that is more.
    """
    shapes = {name: search_target(name, pixels_per_degree) for name in targets}
    reach = max((len(shape) // 2 for shape in shapes.values()), default=0)
    if margin is not None and margin < reach:
        raise InputError(f"A margin of {margin} px would let the border cut targets off. Make it at least {reach}.")
    files = _scene_files([scenes] if isinstance(scenes, str | PathLike) else scenes)
    table = _design(files, list(shapes), max(MARGIN, reach) if margin is None else margin, seed)
    for axis in "xy":
        table[f"target_{axis}_deg"] = (table[f"target_{axis}_px"] + 0.5) / pixels_per_degree
    table = table.assign(pixels_per_degree=pixels_per_degree, gamma=checked_gamma(gamma), alpha=alpha, seed=seed)

    with OutputFolder(Path(out)) as folder:
        folder.require_free([TABLE, *table["file"]])
        for done, (image, rows) in enumerate(table.groupby("image", sort=False)):
            progress("Writing stimuli", done, len(files))
            levels, white = stored_levels(open_picture(files[image]))
            scene = luminance(levels, gamma, white)
            for row in rows.itertuples():
                if row.present:
                    shown = embed_target(scene, shapes[row.target], row.target_x_px, row.target_y_px, alpha)
                else:
                    shown = rescaled(scene, alpha)
                folder.write({row.file: _png(shown, gamma)})
        folder.write({TABLE: to_csv(table).encode()})
    return table
