"""A study: its data, densities, models and split, checked against each other."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from gazewalk.data.mixups import refuse_two_spellings
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, as_seen, open_picture
from gazewalk.data.reading import read_scanpaths
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.estimated import estimate_densities
from gazewalk.errors import InputError, choices
from gazewalk.models import catalogue
from gazewalk.models.custom import MechanismFiles
from gazewalk.models.model import Model
from gazewalk.models.outside import outside_model
from gazewalk.studyfile.base import BaseStudy, MapTable
from gazewalk.studyfile.densities import Material, Source
from gazewalk.studyfile.settings import StudySettings, read_settings
from gazewalk.studyfile.splits import held_out_trials

_THUMBNAIL_PX = (600, 600)


class Study(BaseStudy):
    """Make one with `load_study`."""

    def __init__(
        self,
        path: Path,
        settings: StudySettings,
        data: Scanpaths,
        densities: Mapping[str, Densities] | None = None,
        further: Mapping[str, Densities] | None = None,
    ) -> None:
        """`densities` and `further` maps stand in for those of the settings, as true maps do in a simulated study."""
        self.path, self.settings = path, settings
        with self.located("fit.fixation_range"):
            limits = settings.fit.fixation_range
            self.data = data.between(*limits) if limits else data.first(settings.fit.max_fixations)
        self.density_names = list(densities or self.density_settings)
        self._given = {"densities": densities or {}, "maps": further or {}}
        self._made: dict[tuple[MapTable, str, int], Densities] = {}
        default_by = [name for name in ("subject", "task") if name in data.trials]
        self.by = default_by if settings.fit.by is None else list(settings.fit.by)
        with self.located():
            self.data.require_columns(self.by, "fit.by")
            for table, sources in ("densities", settings.densities), ("maps", settings.maps):
                for name, source in sources.items():
                    self.data.require_columns(source.by, f"{table}.{name}.by")
            grouping = [
                *self.by,
                *settings.contrasts,
                *(each for own in (*settings.densities.values(), *settings.maps.values()) for each in own.by),
            ]
            for name in self.data.trials.columns.intersection([*grouping, settings.fit.split]):
                refuse_two_spellings(name, self.data.trials[name].unique(), settings.data.fixations)
            self.held_out = held_out_trials(self.data, settings.fit, self.by)
        files = MechanismFiles(path.parent)
        self.known_models = catalogue.MODELS | {name: self._variant(name, files) for name in settings.models}
        with self.located("fit.models"):
            self.models = {name: self.model(name) for name in settings.fit.models}

    def _variant(self, name: str, files: MechanismFiles) -> Model:
        given = dict(self.settings.models[name])
        with self.located(f"models.{name}"):
            if name in catalogue.MODELS:
                raise InputError("That is the name of a built-in model. Give the variant its own.")
            if reference := given.pop("outside"):
                pictures = self.stimuli.folder if self.stimuli else None
                return outside_model(files.load_anything(reference), name, pictures=pictures)
            given["mechanisms"] = list(map(files.load, given["mechanisms"]))
            if ":" in (given["timing"] or ""):
                given["timing"] = files.load(given["timing"])
            return catalogue.model(given.pop("base")).variant(name, **given)

    def model(self, name: str) -> Model:
        """One of the study file's variants, or a named model."""
        if name not in self.known_models:
            raise InputError(f"There is no model '{name}'. {choices(name, self.known_models)}")
        return self.known_models[name]

    def model_to_fit(self, name: str | None) -> Model:
        """The named model, or else the study's last with free parameters."""
        fitted = [each for each in self.models.values() if each.priors]
        model = self.model(name) if name else (fitted or list(self.models.values()))[-1]
        if not model.priors:
            raise InputError(f"The model {model.name} has no free parameters. Name another.")
        return model

    @property
    def title(self) -> str:
        return f"{self.path.resolve().parent.name}/{self.path.name}"

    @cached_property
    def stimuli(self) -> FileIndex | None:
        folder = self.settings.image.folder
        return None if folder is None else FileIndex(self.path.parent / folder, PICTURE_SUFFIXES)

    def thumbnail(self, image: str) -> np.ndarray | None:
        if not (file := self.stimuli and self.stimuli.find(image)):
            return None
        picture = as_seen(open_picture(file))
        picture.thumbnail(_THUMBNAIL_PX)
        return np.asarray(picture)

    def _source(self, table: MapTable, name: str) -> Source:
        return (self.density_settings if table == "densities" else self.settings.maps)[name]

    def _make(self, table: MapTable, name: str, data: Scanpaths, grid: int, fold: int) -> Densities:
        with self.located(f"{table}.{name}"):
            described = self.settings.data, self.settings.image, self.path.parent
            maps = self._source(table, name).make(Material(data, self.held_out[fold], *described, grid))
            maps.check(data)
        return maps

    def maps_in(self, table: MapTable, name: str, fold: int) -> Densities:
        if name in self._given[table]:
            return self._given[table][name]
        fold *= self._source(table, name).learns
        if (table, name, fold) not in self._made:
            self._made[table, name, fold] = self._make(table, name, self.data, self.settings.fit.grid, fold)
        return self._made[table, name, fold]

    def densities_for(self, name: str, data: Scanpaths, grid: int) -> Densities:
        """For the study's trials or a simulation of them. Whatever comes from the study's fixations is made again."""

        def remade(table: MapTable, name: str) -> Densities:
            is_stale = self._source(table, name).is_from_own_fixations and name not in self._given[table]
            return self._make(table, name, data, grid, 0) if is_stale else self.maps_in(table, name, 0)

        return remade("densities", name).with_maps(**{each: remade("maps", each) for each in self.settings.maps})

    def other_observers(self, fold: int) -> Densities:
        """The default density, whether or not the study has it."""
        maps = estimate_densities(self.data, training=self.training(fold), grid=self.settings.fit.grid)
        maps.check(self.data)
        return maps

    def prepared(self, model: Model, density: str | None = None, fold: int = 0) -> Model:
        """A model with what it learns by counting taken from all the fold's training trials."""
        return model.prepare(self.training(fold), self.densities(density, fold))


def load_study(path: str | PathLike[str]) -> Study:
    """Read a study file and its fixations."""
    path = Path(path)
    settings = read_settings(path)
    return Study(path, settings, read_scanpaths(settings.data.fixations, settings.data, settings.image, path.parent))
