"""The study file. docs/study-file.md describes each key."""

import keyword
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gazewalk.data.delimited import read_text
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.density.grid import DEFAULT_CELLS, FEWEST_CELLS, MOST_CELLS
from gazewalk.errors import InputError
from gazewalk.fitting.method import Method
from gazewalk.models.parameters import Prior
from gazewalk.settings import Count, Number, Settings
from gazewalk.studyfile.area_settings import AreaSettings
from gazewalk.studyfile.densities import DensitySettings
from gazewalk.studyfile.search_settings import SearchSettings
from gazewalk.studyfile.statistics_settings import StatisticsSettings


class DataSettings(TableSettings):
    fixations: str


class ModelSettings(Settings):
    base: str | None = None
    outside: str | None = None
    fixed: dict[str, Number] = Field(default_factory=dict)
    priors: dict[str, Prior] = Field(default_factory=dict)
    start: str | None = None
    inhibition: str | None = None
    noise: str | None = None
    timing: str | None = None
    mechanisms: tuple[str, ...] = ()
    off: tuple[str, ...] = ()
    shared: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _ours_or_outside(self) -> Self:
        if not self.base and not self.outside:
            raise ValueError("base is missing. Name a built-in model there, or someone else's as outside.")
        for key in sorted(self.model_fields_set - {"outside"}) if self.outside else ():
            raise ValueError(f"{key} does not go with an outside model. Remove it.")
        return self


class FitSettings(Method):
    models: tuple[str, ...] = ("density", "scenewalk2023")
    by: tuple[str, ...] | None = None
    max_fixations: Annotated[Count, Field(ge=2)] | None = None
    fixation_range: tuple[Annotated[Count, Field(ge=2)], Count] | None = None
    test_fraction: Annotated[Number, Field(ge=0, lt=1)] = 0.25
    split: str = "trial"
    folds: Annotated[Count, Field(ge=2, le=100)] | None = None
    pooling: Literal["none", "partial"] = "none"
    shared_fixations: Annotated[Count, Field(ge=100)] = 2000
    grid: Annotated[Count, Field(ge=FEWEST_CELLS, le=MOST_CELLS)] = DEFAULT_CELLS

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.folds and "test_fraction" in self.model_fields_set:
            raise ValueError("folds and test_fraction each say what is held out. Remove one.")
        if self.fixation_range and self.max_fixations:
            raise ValueError("fixation_range and max_fixations each say where a trial ends. Remove one.")
        if self.pooling == "partial" and not self.gives_draws:
            raise ValueError("partial pooling needs posteriors. Remove sampler.")
        for key, names in ("models", self.models), ("by", self.by or ()):
            if len(set(names)) < len(names):
                raise ValueError(f"{key} has a name twice. Remove one.")
        if not self.models:
            raise ValueError("models is empty. Name at least one.")
        return self

    @property
    def method(self) -> Method:
        return Method(**self.model_dump(include=set(Method.model_fields)))


class AnalysisSettings(Settings):
    covariates: tuple[str, ...] = ()
    correction: Literal["auto", "always", "none"] = "auto"
    bootstrap: Annotated[Count, Field(ge=20, le=100_000)] = 300


class StudySettings(Settings):
    data: DataSettings
    image: ImageSettings
    densities: dict[str, DensitySettings] = Field(default_factory=dict)
    maps: dict[str, DensitySettings] = Field(default_factory=dict)
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    fit: FitSettings = FitSettings()
    contrasts: dict[str, dict[str, dict[str, Number]]] = Field(default_factory=dict)
    analysis: AnalysisSettings = AnalysisSettings()
    statistics: StatisticsSettings = StatisticsSettings()
    search: SearchSettings | None = None
    areas: AreaSettings | None = None

    @model_validator(mode="after")
    def _maps_can_be_named(self) -> Self:
        for name in self.maps:
            if not name.isidentifier() or keyword.iskeyword(name):
                raise ValueError(f"a mechanism cannot write target.maps.{name}. Name the map with letters and _ alone.")
        return self


def read_settings(path: Path) -> StudySettings:
    if not path.is_file():
        raise InputError(f"There is no study file {path}. `gazewalk init FIXATIONS` writes one.")
    try:
        return StudySettings.checked(tomllib.loads(read_text(path)), str(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight double "
            "quotes, and write paths with forward slashes."
        ) from None
