"""How a user describes a fixation table and the images."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gazewalk.settings import Number, Positive, Section

_UNITS = {"position_unit": '"px" or "deg"', "duration_unit": '"ms" or "s"'}


class TableSettings(Section):
    """What the numbers in a fixation table mean."""

    position_unit: Literal["px", "deg"]
    duration_unit: Literal["ms", "s"]
    origin: Literal["top-left", "bottom-left", "center"] = "top-left"
    y_axis: Literal["up", "down"] | None = None
    offset: tuple[Number, Number] = (0.0, 0.0)
    columns: dict[str, str] = Field(default_factory=dict)
    conditions: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _units_are_declared(cls, given: Any) -> Any:
        # A misspelt key is the likelier cause, and has a better message.
        if isinstance(given, dict) and set(given) <= set(cls.model_fields):
            for key, options in _UNITS.items():
                if not given.get(key):
                    raise ValueError(f"{key} is missing. Units are never guessed: set it to {options}.")
        return given

    @model_validator(mode="after")
    def _corners_fix_the_y_axis(self) -> Self:
        if self.y_axis and self.origin != "center":
            raise ValueError(
                'y_axis goes with origin = "center" only. For a corner, choose "top-left" or "bottom-left".'
            )
        return self

    @property
    def y_points_up(self) -> bool:
        return self.origin != "top-left" and self.y_axis != "down"


class ImageSettings(Section):
    """How large the images were."""

    size_px: tuple[Positive, Positive] | None = None
    size_deg: tuple[Positive, Positive] | None = None
    pixels_per_degree: Positive | None = None
    screen_size_px: tuple[Positive, Positive] | None = None
    screen_size_cm: tuple[Positive, Positive] | None = None
    distance_cm: Positive | None = None
    folder: str | None = None

    @model_validator(mode="after")
    def _one_way_to_degrees(self) -> Self:
        screen = self.screen_size_px, self.screen_size_cm, self.distance_cm
        if any(screen) and not all(screen):
            raise ValueError("screen_size_px, screen_size_cm and distance_cm go together. Give all three.")
        if sum(map(bool, (self.size_deg, self.pixels_per_degree, self.distance_cm))) != 1:
            raise ValueError(
                "the image's size in degrees needs exactly one of size_deg, pixels_per_degree, "
                "or screen_size_px with screen_size_cm and distance_cm."
            )
        if not self.size_deg and not self.size_px:
            raise ValueError("size_px is missing. Give the image's [width, height] in pixels.")
        return self
