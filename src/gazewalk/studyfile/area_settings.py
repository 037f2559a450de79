"""The study file's `[areas]`: where the areas of interest come from."""

from typing import Self

from pydantic import Field, model_validator

from gazewalk.analysis.areas import Overlap
from gazewalk.data.areas.base import Areas
from gazewalk.data.areas.labels import column_areas, label_areas
from gazewalk.data.areas.shapes import ShapeAreas
from gazewalk.data.coordinates import Coordinates
from gazewalk.settings import Settings


class AreaSettings(Settings):
    shapes: str | None = None
    labels: str | None = None
    column: str | None = None
    names: dict[str, str] = Field(default_factory=dict)
    overlap: Overlap = "all"
    by: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.shapes, self.labels, self.column))) != 1:
            raise ValueError("the areas need exactly one of shapes, labels and column.")
        if self.names and not self.labels:
            raise ValueError("names is for label pictures. Set labels, or remove names.")
        return self

    def make(self, coordinates: Coordinates) -> Areas:
        if self.labels:
            return label_areas(coordinates.folder / self.labels, self.names, stretched=coordinates.image.stretched)
        return column_areas(self.column) if self.column else ShapeAreas(self.shapes, coordinates)
