"""A study file's densities, and how each source's maps are made."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from gazewalk.arrays import Bools
from gazewalk.data.mixups import refuse_renamed_observers
from gazewalk.data.reading import read_scanpaths
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.density.base import Densities
from gazewalk.density.estimated import estimate_densities
from gazewalk.density.saliency import image_densities
from gazewalk.density.supplied import read_densities
from gazewalk.errors import InputError
from gazewalk.settings import Positive, Settings

_KEYS_OF_SOURCE = {
    "fixations": {"fixations", "data", "bandwidth", "equal_observers"},
    "files": {"folder", "log"},
    "image": {"folder", "calibrate"},
}

_SHIPPED = "at gazewalk's defaults, which were fitted to the OSIE data (Xu et al. 2014)"


class DensitySettings(Settings):
    source: Literal["fixations", "files", "image"]
    by: tuple[str, ...] = ()
    fixations: str | None = None
    data: dict[str, Any] = Field(default_factory=dict)
    bandwidth: Positive | Literal["scott"] | None = None
    equal_observers: StrictBool = True
    folder: str | None = None
    log: StrictBool = False
    calibrate: StrictBool = True

    @model_validator(mode="after")
    def _keys_suit_the_source(self) -> Self:
        for key in self.model_fields_set - {"source", "by"} - _KEYS_OF_SOURCE[self.source]:
            raise ValueError(f'{key} does not go with source = "{self.source}". Remove it.')
        if self.source == "files" and self.folder is None:
            raise ValueError("folder is missing. Name the folder that holds the maps.")
        if self.data and self.fixations is None:
            raise ValueError("data describes another table, but fixations names none.")
        if self.by and not self.calibrate:
            raise ValueError("by gives each level its own calibration, but calibrate is false. Remove one.")
        return self

    @property
    def is_from_own_fixations(self) -> bool:
        return self.source == "fixations" and self.fixations is None

    @property
    def origin(self) -> str:
        """Where the maps come from, in words."""
        if self.source == "image":
            calibration = "calibrated on training fixations on other images" if self.calibrate else _SHIPPED
            return (
                "graph-based visual saliency (Harel, Koch & Perona 2007), with its blur, exponent and centre bias "
                + calibration
            )
        return f"the files in {self.folder}" if self.source == "files" else self.fixations or "the study's fixations"


def make_densities(
    wanted: DensitySettings,
    data: Scanpaths,
    held_out: Bools,
    table: TableSettings,
    image: ImageSettings,
    folder: Path,
    grid: int,
) -> Densities:
    """The maps for a study's `data`, which `table` and `image` describe. Paths start from `folder`."""
    if wanted.source == "image":
        if (pictures := wanted.folder or image.folder) is None:
            raise InputError('source = "image" needs the pictures. Name their folder under [image].')
        known = data.take(~held_out) if wanted.calibrate else None
        return image_densities(folder / pictures, training=known, by=wanted.by, grid=grid, stretched=image.stretched)
    if wanted.folder is not None:
        return read_densities(
            folder / wanted.folder, by=wanted.by, log=wanted.log, grid=grid, stretched=image.stretched
        )
    source, training = data, data.take(~held_out)
    if wanted.fixations is not None:
        shared = table.model_dump(exclude={"fixations", "conditions"}, exclude_unset=True)
        source = read_scanpaths(wanted.fixations, TableSettings.checked(shared | wanted.data, "data"), image, folder)
        refuse_renamed_observers(data, source, wanted.fixations)
        # The other table may hold the very trials that are held out.
        unseen = set(data.take(held_out).groups(["subject", "image"]))
        viewings = zip(source.trials["subject"], source.trials["image"], strict=True)
        training = source.take(np.array([viewing not in unseen for viewing in viewings]))
    return estimate_densities(
        source,
        by=wanted.by,
        training=training,
        bandwidth=wanted.bandwidth,
        equal_observers=wanted.equal_observers,
        grid=grid,
        scored=data,
    )
