"""What a study is, whether it is read from its file or reopened from its results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from gazewalk.arrays import Bools
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError, choices
from gazewalk.models.model import Model
from gazewalk.studyfile.densities import FixationSource, Source
from gazewalk.studyfile.settings import StudySettings

_EXAMPLES = 6
MapTable = Literal["densities", "maps"]  # of the study file


class BaseStudy(ABC):
    """All that a report may ask of a study."""

    path: Path
    settings: StudySettings
    data: Scanpaths
    by: list[str]  # the columns that tell fits apart
    held_out: Bools  # [fold, trial]
    models: dict[str, Model]
    density_names: list[str]

    def __repr__(self) -> str:
        return f"<Study {self.path}: {self.data!r}, models {', '.join(self.models)}>"

    @contextmanager
    def located(self, key: str = "") -> Iterator[None]:
        """Start an error's message with the study file and the key."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}{', ' + key if key else ''}: {error}") from None

    @property
    def folds(self) -> range:
        return range(len(self.held_out))

    @property
    def trains(self) -> Bools:
        """For each trial, whether it does in any fold."""
        return np.asarray(~self.held_out.all(axis=0))

    def training(self, fold: int = 0) -> Scanpaths:
        return self.data.take(~self.held_out[fold])

    @property
    def conditions(self) -> list[str]:
        """The columns, other than the observer, that tell fits apart."""
        return [name for name in self.by if name != "subject"]

    @property
    def density_settings(self) -> dict[str, Source]:
        return self.settings.densities or {"pooled": FixationSource(source="fixations")}

    def densities(self, name: str | None = None, fold: int = 0) -> Densities:
        """The named density's maps, or the first's, with the further maps. They are tuned on a fold's training."""
        name = self.density_names[0] if name is None else name
        if name not in self.density_names:
            raise InputError(f"{self.path} has no density '{name}'. {choices(name, self.density_names)}")
        return self.maps_in("densities", name, fold).with_maps(**self.further_maps(fold))

    def further_maps(self, fold: int = 0) -> dict[str, Densities]:
        return {name: self.maps_in("maps", name, fold) for name in self.settings.maps}

    @property
    def examples(self) -> Scanpaths:
        """A few trials to draw, each on another image and by another observer where there are enough."""
        images = list(self.data.groups(["image"]).values())
        picked = np.linspace(0, len(images), min(_EXAMPLES, len(images)), endpoint=False).astype(int)
        return self.data.take(
            np.array([images[k][order * len(images[k]) // _EXAMPLES] for order, k in enumerate(picked)])
        )

    @abstractmethod
    def maps_in(self, table: MapTable, name: str, fold: int) -> Densities: ...

    @abstractmethod
    def thumbnail(self, image: str) -> np.ndarray | None:
        """The picture of an image in `examples` as [y, x, RGB], if the study has one."""
