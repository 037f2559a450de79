"""The saliency models that make a raw map from a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from gazewalk.data.pictures import open_picture
from gazewalk.data.stimulus_folder import colours_of
from gazewalk.density.gbvs import graph_saliency
from gazewalk.density.learned.maps import learned_raw_map, shipped_calibration
from gazewalk.density.saliency_calibration import DEFAULT_CALIBRATION, Calibration, LearnedCalibration, RawMap
from gazewalk.errors import InputError, choices
from gazewalk.progress import tracked

Method = Literal["graph", "learned"]


@dataclass(frozen=True)
class Saliency:
    method: Method = "graph"
    backbone: Path | None = None
    fine_tune: bool = False

    def __post_init__(self) -> None:
        if self.method not in (known := ("graph", "learned")):
            raise InputError(f"There is no saliency '{self.method}'. {choices(str(self.method), known)}")
        if self.method == "graph" and (self.backbone or self.fine_tune):
            raise InputError("Only the learned saliency has a backbone, and can be fine-tuned.")

    @classmethod
    def of(
        cls, method: Method | None, backbone: object, calibration: Calibration | None = None, fine_tune: bool = False
    ) -> Saliency:
        """A calibration says which saliency it is for."""
        own: Method = "learned" if isinstance(calibration, LearnedCalibration) else "graph"
        if calibration and method not in (None, own):
            raise InputError(f"The calibration is for the {own} saliency, and not for the {method} one.")
        is_tuned = fine_tune or bool(getattr(calibration, "tuning", ()))
        return cls(method or own, Path(str(backbone)) if backbone else None, is_tuned)

    @property
    def shipped(self) -> Calibration:
        return shipped_calibration() if self.method == "learned" else DEFAULT_CALIBRATION

    def raw_map(self, path: Path) -> RawMap:
        if not path.is_file():
            raise InputError(f"There is no picture {path}. Check its name and folder.")
        return _raw_map(self, path.resolve(), (path.stat().st_mtime_ns, path.stat().st_size))

    def raw_maps(self, paths: Sequence[Path]) -> list[RawMap]:
        return tracked(self.raw_map, paths, "Computing the pictures' saliency")


@lru_cache(maxsize=4096)  # a study's folds and levels share the slow step
def _raw_map(saliency: Saliency, path: Path, _version: tuple[int, int]) -> RawMap:
    if saliency.method == "learned":
        return learned_raw_map(path, saliency.backbone, saliency.fine_tune)
    picture = open_picture(path)
    return RawMap.from_nodes(graph_saliency(colours_of(picture)), picture.width / picture.height)
