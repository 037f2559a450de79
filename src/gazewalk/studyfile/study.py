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
from gazewalk.errors import InputError, choices
from gazewalk.models import catalogue
from gazewalk.models.custom import MechanismFiles
from gazewalk.models.model import Model
from gazewalk.studyfile.base import BaseStudy
from gazewalk.studyfile.densities import make_densities
from gazewalk.studyfile.settings import StudySettings, read_settings
from gazewalk.studyfile.splits import held_out_trials

_THUMBNAIL_PX = (600, 600)


class Study(BaseStudy):
    """Make one with `load_study`."""

    def __init__(
        self, path: Path, settings: StudySettings, data: Scanpaths, densities: Mapping[str, Densities] | None = None
    ) -> None:
        """`densities` stand in for those of the settings, as true maps do in a simulated study."""
        self.path, self.settings = path, settings
        with self.located("fit.fixation_range"):
            limits = settings.fit.fixation_range
            self.data = data.between(*limits) if limits else data.first(settings.fit.max_fixations)
        self._given, self.density_names = densities, list(densities or self.density_settings)
        self._densities: dict[tuple[str, int], Densities] = {}
        default_by = [name for name in ("subject", "task") if name in data.trials]
        self.by = default_by if settings.fit.by is None else list(settings.fit.by)
        with self.located():
            self.data.require_columns(self.by, "fit.by")
            for name, density in settings.densities.items():
                self.data.require_columns(density.by, f"densities.{name}.by")
            grouping = [
                *self.by,
                *settings.contrasts,
                *(each for own in settings.densities.values() for each in own.by),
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

    def densities_for(self, name: str, data: Scanpaths, grid: int, fold: int = 0) -> Densities:
        """The named density as it is made for these data, which are the study's trials or a simulation of them."""
        with self.located(f"densities.{name}"):
            described = self.settings.data, self.settings.image, self.path.parent, grid
            maps = make_densities(self.density_settings[name], data, self.held_out[fold], *described)
            maps.check(data)
        return maps

    def _maps(self, name: str, fold: int) -> Densities:
        if self._given:
            return self._given[name]
        key = name, 0 if self.density_settings[name].source == "files" else fold
        if key not in self._densities:
            self._densities[key] = self.densities_for(name, self.data, self.settings.fit.grid, fold)
        return self._densities[key]

    def prepared(self, model: Model, density: str | None = None, fold: int = 0) -> Model:
        """A model with what it learns by counting taken from all the fold's training trials."""
        return model.prepare(self.training(fold), self.densities(density, fold))


def load_study(path: str | PathLike[str]) -> Study:
    """Read a study file and its fixations."""
    path = Path(path)
    settings = read_settings(path)
    return Study(path, settings, read_scanpaths(settings.data.fixations, settings.data, settings.image, path.parent))
