"""Places other than fixations, such as areas and targets, that are given in the fixation table's coordinates."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gazewalk.arrays import Floats
from gazewalk.data.geometry import to_degrees
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.data.sizes import image_extents


@dataclass(frozen=True)
class Coordinates:
    table: TableSettings
    image: ImageSettings
    folder: Path = Path()

    @classmethod
    def of(cls, settings: Mapping[str, Any], source: str) -> Self:
        """From the keys of `[data]` and `[image]` together."""
        of_image = {key: value for key, value in settings.items() if key in ImageSettings.model_fields}
        of_table = {key: value for key, value in settings.items() if key not in of_image}
        return cls(TableSettings.checked(of_table, source), ImageSettings.checked(of_image, source))

    def in_degrees(self, images: pd.Series, positions: Floats) -> Floats:
        """From rows of x and y, each on its image, to degrees from the top left with y down."""
        extents = image_extents(images, self.table, self.image, self.folder, "The geometry")
        return to_degrees(positions.T.astype(float), self.table, extents).T
