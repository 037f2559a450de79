"""A study: its data, densities, models and split, checked against each other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path

from gazewalk.arrays import Bools
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex
from gazewalk.data.reading import read_scanpaths
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError, choices
from gazewalk.models import catalogue
from gazewalk.models.custom import load_mechanism
from gazewalk.models.model import Model
from gazewalk.studyfile.densities import DensitySettings, make_densities
from gazewalk.studyfile.settings import StudySettings, read_settings
from gazewalk.studyfile.splits import held_out_trials


class Study:
    """Make one with `load_study`."""

    def __init__(
        self, path: Path, settings: StudySettings, data: Scanpaths, densities: Mapping[str, Densities] | None = None
    ) -> None:
        """`densities` stand in for those of the settings, as true maps do in a simulated study."""
        self.path, self.settings = path, settings
        with self.located("fit.fixation_range"):
            limits = settings.fit.fixation_range
            self.data = data.between(*limits) if limits else data.first(settings.fit.max_fixations)
        self._given = densities
        self._densities: dict[tuple[str, int], Densities] = {}
        default_by = [name for name in ("subject", "task") if name in data.trials]
        self.by = default_by if settings.fit.by is None else list(settings.fit.by)
        with self.located():
            self.data.require_columns(self.by, "fit.by")
            for name, density in settings.densities.items():
                self.data.require_columns(density.by, f"densities.{name}.by")
            self.held_out: Bools = held_out_trials(self.data, settings.fit, self.by)
        self._variants = {name: self._variant(name) for name in settings.models}
        with self.located("fit.models"):
            self.models = {name: self.model(name) for name in settings.fit.models}

    def __repr__(self) -> str:
        return f"<Study {self.path}: {self.data!r}, models {', '.join(self.models)}>"

    @contextmanager
    def located(self, key: str = "") -> Iterator[None]:
        """Start an error's message with the study file and the key."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}{', ' + key if key else ''}: {error}") from None

    def _variant(self, name: str) -> Model:
        given = dict(self.settings.models[name])
        with self.located(f"models.{name}"):
            if name in catalogue.MODELS:
                raise InputError("That is the name of a built-in model. Give the variant its own.")
            given["mechanisms"] = [load_mechanism(each, self.path.parent) for each in given["mechanisms"]]
            if ":" in (given["timing"] or ""):
                given["timing"] = load_mechanism(given["timing"], self.path.parent)
            return catalogue.model(given.pop("base")).variant(name, **given)

    def model(self, name: str) -> Model:
        """One of the study file's variants, or a named model."""
        known = catalogue.MODELS | self._variants
        if name not in known:
            raise InputError(f"There is no model '{name}'. {choices(name, known)}")
        return known[name]

    def model_to_fit(self, name: str | None) -> Model:
        """The named model, or else the study's last with free parameters."""
        fitted = [each for each in self.models.values() if each.priors]
        model = self.model(name) if name else (fitted or list(self.models.values()))[-1]
        if not model.priors:
            raise InputError(f"The model {model.name} has no free parameters. Name another.")
        return model

    @property
    def folds(self) -> range:
        return range(len(self.held_out))

    def training(self, fold: int = 0) -> Scanpaths:
        return self.data.take(~self.held_out[fold])

    @property
    def conditions(self) -> list[str]:
        """The columns, other than the observer, that tell fits apart."""
        return [name for name in self.by if name != "subject"]

    @cached_property
    def stimuli(self) -> FileIndex | None:
        folder = self.settings.image.folder
        return None if folder is None else FileIndex(self.path.parent / folder, PICTURE_SUFFIXES)

    @property
    def density_settings(self) -> dict[str, DensitySettings]:
        return self.settings.densities or {"pooled": DensitySettings(source="fixations")}

    @property
    def density_names(self) -> list[str]:
        return list(self._given or self.density_settings)

    def densities(self, name: str | None = None, fold: int = 0) -> Densities:
        """The named density's maps, or the first's. Bandwidths come from the fold's training trials."""
        name = self.density_names[0] if name is None else name
        if name not in self.density_names:
            raise InputError(f"{self.path} has no density '{name}'. {choices(name, self.density_names)}")
        if self._given:
            return self._given[name]
        wanted = self.density_settings[name]
        key = name, 0 if wanted.source == "files" else fold
        if key not in self._densities:
            with self.located(f"densities.{name}"):
                described = self.settings.data, self.settings.image, self.path.parent, self.settings.fit.grid
                maps = make_densities(wanted, self.data, self.held_out[fold], *described)
                maps.check(self.data)
            self._densities[key] = maps
        return self._densities[key]

    def prepared(self, model: Model, density: str | None = None, fold: int = 0) -> Model:
        """A model with what it learns by counting taken from all the fold's training trials."""
        return model.prepare(self.training(fold), self.densities(density, fold))


def load_study(path: str | PathLike[str]) -> Study:
    """Read a study file and its fixations."""
    path = Path(path)
    settings = read_settings(path)
    return Study(path, settings, read_scanpaths(settings.data.fixations, settings.data, settings.image, path.parent))
