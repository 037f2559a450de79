"""How a user describes a fixation table and the images. docs/data.md describes each key."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from gazewalk.data.values import label
from gazewalk.settings import Count, Number, Positive, Settings

_UNITS = {
    "position_unit": '"px" or "deg" (or "screen-fraction" or "image-fraction")',
    "duration_unit": '"ms" or "s" (or "us" or "ns")',
}

TimeUnit = Annotated[
    Literal["ms", "s", "us", "ns"], BeforeValidator(lambda unit: "us" if unit in ("µs", "μs") else unit)
]
Label = Annotated[str, BeforeValidator(label)]
Labels = Annotated[tuple[Label, ...], BeforeValidator(lambda one: one if isinstance(one, list | tuple) else [one])]
Size = tuple[Positive, Positive]


class CleaningSettings(Settings):
    """What to leave out. Nothing is, unless it is declared here."""

    shortest_ms: Positive | None = None
    merge_within_deg: Positive | None = None
    longest_ms: Positive | None = None
    window_ms: tuple[Number, Number] | None = None
    keep: dict[str, Labels] = Field(default_factory=dict)
    drop: dict[str, Labels] = Field(default_factory=dict)
    min_observers: Count | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.merge_within_deg and not self.shortest_ms:
            raise ValueError("merge_within_deg merges the fixations under shortest_ms, which is missing. Add it.")
        if self.shortest_ms and self.longest_ms and self.shortest_ms >= self.longest_ms:
            raise ValueError("shortest_ms is not below longest_ms. Correct one.")
        if self.window_ms and not 0 <= self.window_ms[0] < self.window_ms[1]:
            raise ValueError("window_ms should be [from, to], counted from the image's onset, as in [0, 5000].")
        return self


class RawSettings(Settings):
    """How fixations are found in gaze samples. The defaults are those of Rothkegel (2018)."""

    sampling_rate_hz: Positive | None = None
    threshold_sd: Positive = 6.0
    min_samples: Count | None = None
    min_amplitude_deg: Annotated[Number, Field(ge=0)] = 0.5
    oscillation_ms: Annotated[Number, Field(ge=0, le=1000)] = 40.0
    bridge_ms: Annotated[Number, Field(ge=0, le=1000)] = 75.0
    corners: StrictBool | str = False


class TableSettings(Settings):
    """What the numbers in a fixation table mean."""

    position_unit: Literal["px", "deg", "screen-fraction", "image-fraction"]
    duration_unit: TimeUnit
    onset_unit: TimeUnit | None = None
    origin: Literal["top-left", "bottom-left", "center"] = "top-left"
    y_axis: Literal["up", "down"] | None = None
    offset: tuple[Number, Number] | Literal["centered"] = (0.0, 0.0)
    check_geometry: StrictBool = True
    columns: dict[str, str] = Field(default_factory=dict)
    constants: dict[str, Label] = Field(default_factory=dict)
    conditions: tuple[str, ...] = ()
    sheet: str | None = None
    eye: Literal["left", "right", "mean"] | None = None
    onset_message: str | None = None
    end_message: str | None = None
    cleaning: CleaningSettings = CleaningSettings()
    raw: RawSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _units_are_declared(cls, given: Any) -> Any:
        # A misspelt key is the likelier cause, and has a better message.
        if isinstance(given, dict) and set(given) <= set(cls.model_fields):
            for key, options in _UNITS.items():
                if not given.get(key):
                    raise ValueError(f"{key} is missing. Units are never guessed: set it to {options}.")
        return given

    @field_validator("offset", mode="wrap")
    @classmethod
    def _offset_in_plain_words(cls, given: Any, validate: Any) -> Any:
        return _either(given, validate, 'a list such as [112, 84], or "centered"')

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.y_axis and self.origin != "center":
            raise ValueError(
                'y_axis goes with origin = "center" only. For a corner, choose "top-left" or "bottom-left".'
            )
        if self.eye == "mean" and self.raw is None:
            raise ValueError('eye = "mean" is for raw gaze. For fixations, choose "left" or "right".')
        for key in ("sheet", "onset_message", "end_message"):
            if getattr(self, key) == "":
                raise ValueError(f"{key} is blank. Fill it in.")
        for key, values in ("columns", self.columns), ("constants", self.constants):
            for name in (name for name, value in values.items() if not value):
                raise ValueError(f"{key}.{name} is blank. Fill it in.")
        return self

    @property
    def y_points_up(self) -> bool:
        return self.origin != "top-left" and self.y_axis != "down"


class ImageSettings(Settings):
    """How large the images were."""

    size_px: Size | None = None
    sizes_px: dict[str, Size] | str | None = None
    scale: Positive | Literal["fit"] = 1.0
    size_deg: Size | None = None
    pixels_per_degree: Positive | None = None
    screen_size_px: Size | None = None
    screen_size_cm: Size | None = None
    distance_cm: Positive | None = None
    folder: str | None = None
    stretched: StrictBool = False

    @field_validator("scale", mode="wrap")
    @classmethod
    def _scale_in_plain_words(cls, given: Any, validate: Any) -> Any:
        return _either(given, validate, 'a positive number, or "fit"')

    @field_validator("sizes_px", mode="wrap")
    @classmethod
    def _sizes_in_plain_words(cls, given: Any, validate: Any) -> Any:
        return _either(given, validate, "a file's name, or a table such as { forest = [800, 600] }")

    @model_validator(mode="after")
    def _one_way_to_degrees(self) -> Self:
        if (self.screen_size_cm or self.distance_cm) and not (
            self.screen_size_px and self.screen_size_cm and self.distance_cm
        ):
            raise ValueError("screen_size_px, screen_size_cm and distance_cm go together. Give all three.")
        if sum(map(bool, (self.size_deg, self.pixels_per_degree, self.distance_cm))) != 1:
            raise ValueError(
                "the image's size in degrees needs exactly one of size_deg, pixels_per_degree, "
                "or screen_size_px with screen_size_cm and distance_cm."
            )
        if self.size_deg and self.sizes_px:
            raise ValueError("size_deg is one size for all images. With sizes_px, give pixels_per_degree instead.")
        if not (self.size_deg or self.size_px or self.sizes_px or self.folder):
            raise ValueError(
                "size_px is missing. Give the image's [width, height] in pixels, or the folder of the pictures."
            )
        if self.stretched and not (self.size_px or self.sizes_px or self.size_deg):
            raise ValueError("stretched needs the size that the pictures were stretched to. Add size_px.")
        if self.scale == "fit" and not self.screen_size_px:
            raise ValueError('scale = "fit" needs screen_size_px. Add it.')
        return self


def _either(given: Any, validate: Any, options: str) -> Any:
    """One message for a key that takes two kinds of value, where pydantic has one for each kind."""
    try:
        return validate(given)
    except ValueError:
        raise ValueError(f"{given!r} should be {options}.") from None
