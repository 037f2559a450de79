"""A study file's densities and further maps: each source's settings, and how it makes its maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, StrictBool, model_validator

from gazewalk.arrays import Bools
from gazewalk.data.mixups import refuse_renamed_observers
from gazewalk.data.reading import read_scanpaths
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.density.base import Densities
from gazewalk.density.clouds import UNIFORM_SHARE
from gazewalk.density.estimated import estimate_densities
from gazewalk.density.saliency import image_densities
from gazewalk.density.supplied import read_densities
from gazewalk.errors import InputError, choices
from gazewalk.settings import Positive, Settings


class Material(NamedTuple):
    """A study's `data`, which `table` and `image` describe. Paths start from `folder`."""

    data: Scanpaths
    held_out: Bools
    table: TableSettings
    image: ImageSettings
    folder: Path
    grid: int


class Source(Settings):
    source: str
    by: tuple[str, ...] = ()
    learns: ClassVar[bool] = True  # from training trials, so that each fold has maps of its own

    @property
    def is_from_own_fixations(self) -> bool:
        return False

    @property
    def _levels(self) -> str:
        return f" for each level of {' and '.join(self.by)}" if self.by else ""

    def make(self, material: Material) -> Densities:
        raise NotImplementedError

    def described(self, maps: Densities) -> str:
        """For a methods paragraph, as the end of a sentence about these maps."""
        raise NotImplementedError


class FileSource(Source):
    folder: str
    log: StrictBool = False
    learns: ClassVar[bool] = False

    def make(self, material: Material) -> Densities:
        folder, stretched = material.folder / self.folder, material.image.stretched
        return read_densities(folder, by=self.by, log=self.log, grid=material.grid, stretched=stretched)

    def described(self, maps: Densities) -> str:
        return f"came from the files in {self.folder}{self._levels}."


class ImageSource(Source):
    folder: str | None = None
    calibrate: StrictBool = True
    model: ClassVar[str] = "graph-based visual saliency (Harel, Koch & Perona 2007)"

    @model_validator(mode="after")
    def _by_needs_training(self) -> Self:
        if self.by and not self.calibrate:
            raise ValueError("by gives each level its own calibration, but calibrate is false. Remove one.")
        return self

    def _options(self, material: Material) -> dict[str, Any]:
        return {}

    def make(self, material: Material) -> Densities:
        if (pictures := self.folder or material.image.folder) is None:
            raise InputError("Saliency from the images needs the pictures. Name their folder under [image].")
        return image_densities(
            material.folder / pictures,
            training=material.data.take(~material.held_out) if self.calibrate else None,
            by=self.by,
            grid=material.grid,
            stretched=material.image.stretched,
            **self._options(material),
        )

    @property
    def origin(self) -> str:
        calibration = (
            "calibrated on training fixations on other images"
            if self.calibrate
            else "at gazewalk's defaults, which were fitted to the OSIE data (Xu et al. 2014)"
        )
        return f"{self.model}, with its blur, exponent and centre bias {calibration}{self._levels}"

    def described(self, maps: Densities) -> str:
        return f"came from {self.origin}."


class LearnedSource(ImageSource):
    fine_tune: StrictBool = False
    backbone: str | None = None
    model: ClassVar[str] = (
        "a readout of DINOv2's features (Oquab et al. 2024) trained on the OSIE data (Xu et al. 2014)"
    )

    @model_validator(mode="after")
    def _fine_tuning_needs_training(self) -> Self:
        if self.fine_tune and not self.calibrate:
            raise ValueError("fine_tune learns from the study's fixations, but calibrate is false. Remove one.")
        return self

    def _options(self, material: Material) -> dict[str, Any]:
        backbone = self.backbone and material.folder / self.backbone
        return {"method": "learned", "fine_tune": self.fine_tune, "backbone": backbone}

    @property
    def origin(self) -> str:
        return super().origin + " and fine-tuned to the same fixations" * self.fine_tune


_KEYS_OF_A_PRIOR = LearnedSource.model_fields.keys() - Source.model_fields.keys()


class FixationSource(Source):
    fixations: str | None = None
    data: dict[str, Any] = Field(default_factory=dict)
    bandwidth: Positive | Literal["scott"] | None = None
    equal_observers: StrictBool = True
    prior: Literal["learned"] | None = None
    folder: str | None = None
    calibrate: StrictBool = True
    fine_tune: StrictBool = False
    backbone: str | None = None

    @model_validator(mode="after")
    def _keys_have_a_use(self) -> Self:
        if self.data and self.fixations is None:
            raise ValueError("data describes another table, but fixations names none.")
        for key in () if self._prior else sorted(self.model_fields_set & _KEYS_OF_A_PRIOR):
            raise ValueError(f'{key} does not go with source = "fixations", unless it has a prior. Remove it.')
        return self

    @property
    def _prior(self) -> LearnedSource | None:
        keys = self.model_dump(include=set(_KEYS_OF_A_PRIOR))
        return LearnedSource(source=self.prior, by=self.by * self.calibrate, **keys) if self.prior else None

    @property
    def is_from_own_fixations(self) -> bool:
        return self.fixations is None

    def _other_table(self, name: str, material: Material) -> Sequence[Scanpaths]:
        """And its training trials. It may hold the very trials that are held out."""
        shared = material.table.model_dump(exclude={"fixations", "conditions"}, exclude_unset=True)
        other = read_scanpaths(name, TableSettings.checked(shared | self.data, "data"), material.image, material.folder)
        refuse_renamed_observers(material.data, other, name)
        unseen = set(material.data.take(material.held_out).groups(["subject", "image"]))
        viewings = zip(other.trials["subject"], other.trials["image"], strict=True)
        return other, other.take(np.array([viewing not in unseen for viewing in viewings]))

    def make(self, material: Material) -> Densities:
        own = material.data, material.data.take(~material.held_out)
        source, training = own if self.fixations is None else self._other_table(self.fixations, material)
        return estimate_densities(
            source,
            by=self.by,
            training=training,
            bandwidth=self.bandwidth,
            equal_observers=self.equal_observers,
            grid=material.grid,
            scored=material.data,
            prior=self._prior.make(material) if self._prior else None,
        )

    def described(self, maps: Densities) -> str:
        assert maps.bandwidths is not None
        median, chosen = f"(median {maps.bandwidths.median():.2f}°)", "the" if self.prior else "each image's"
        bandwidth = (
            f"each image's bandwidths by Scott's rule on training trials {median}"
            if self.bandwidth == "scott"
            else f"a bandwidth of {self.bandwidth:g}°"
            if self.bandwidth
            else f"{chosen} bandwidth chosen by leave-one-observer-out cross-validation on training trials {median}"
        )
        equal = " Levels got maps from equally many observers." if self.by and self.equal_observers else ""
        prior = self._prior and (
            f" It was joined with {self._prior.origin}. By cross-validation on training trials, that map "
            f"{'shaped the kernels and ' * bool(maps.prior_shaping)}counted for {maps.prior_weight:,.0f} fixations."
        )
        table = self.fixations or "the study's fixations"
        return (
            f"was an edge-corrected Gaussian kernel estimate{self._levels} from {table}, without each trial's first "
            "fixation and without the observer being scored, with a uniform share "
            f"of {UNIFORM_SHARE:.0%} and {bandwidth}.{equal}{prior or ''}"
        )


_SOURCES: dict[str, type[Source]] = {
    "fixations": FixationSource,
    "files": FileSource,
    "image": ImageSource,
    "learned": LearnedSource,
}


def _of_its_source(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    if not isinstance(source := given.get("source"), str) or source not in _SOURCES:
        problem = "source is missing" if source is None else f"there is no source {source!r}"
        raise ValueError(f"{problem}. {choices(str(source or ''), _SOURCES)}")
    for key in given.keys() - _SOURCES[source].model_fields.keys():
        if any(key in each.model_fields for each in _SOURCES.values()):
            raise ValueError(f'{key} does not go with source = "{source}". Remove it.')
    return _SOURCES[source].model_validate(given)


DensitySettings = Annotated[SerializeAsAny[Source], BeforeValidator(_of_its_source)]
