"""A study as its results keep it: what the report needs, without the study's own files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.storing import restored
from gazewalk.models.rebuilding import rebuilt
from gazewalk.models.record import ModelRecord
from gazewalk.studyfile.base import BaseStudy, MapTable
from gazewalk.studyfile.settings import StudySettings


def _keys(study: BaseStudy) -> list[tuple[MapTable, str]]:
    return [*(("densities", name) for name in study.density_names), *(("maps", name) for name in study.settings.maps)]


def stored_study(study: BaseStudy) -> dict[str, Any]:
    """What `StoredStudy` takes. Folds that have the same maps store them once."""
    maps = [[study.maps_in(*key, fold) for fold in study.folds] for key in _keys(study)]
    distinct = list(dict.fromkeys(each for by_fold in maps for each in by_fold))
    return {
        "file": study.path.name,
        "settings": study.settings.model_dump(mode="json", exclude_unset=True),
        "data": study.data.stored(),
        "by": study.by,
        "held_out": study.held_out,
        "models": [ModelRecord.of(model).model_dump(mode="json") for model in study.models.values()],
        "densities": study.density_names,
        "maps": [each.stored(study.data) for each in distinct],
        "maps_by_fold": [list(map(distinct.index, by_fold)) for by_fold in maps],
        "thumbnails": [(image, study.thumbnail(image)) for image in study.examples.trials["image"]],
    }


class StoredStudy(BaseStudy):
    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.path = Path(stored["file"])
        self.settings = StudySettings.checked(stored["settings"], stored["file"])
        self.data = Scanpaths.from_stored(stored["data"])
        self.by, self.held_out, self.density_names = stored["by"], stored["held_out"], stored["densities"]
        self.models = {each["name"]: rebuilt(ModelRecord.model_validate(each)) for each in stored["models"]}
        self._distinct_maps = list(map(restored, stored["maps"]))
        self._maps_by_fold = dict(zip(_keys(self), stored["maps_by_fold"], strict=True))
        self._thumbnails = dict(stored["thumbnails"])

    def maps_in(self, table: MapTable, name: str, fold: int) -> Densities:
        return self._distinct_maps[self._maps_by_fold[table, name][fold]]

    def thumbnail(self, image: str) -> np.ndarray | None:
        return self._thumbnails.get(image)
