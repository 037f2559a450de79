"""The study file's `[search]`: which columns describe a search experiment."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from gazewalk.analysis.patches import PATCH_PX
from gazewalk.settings import Count, Number, Positive, Settings
from gazewalk.stimuli.embedding import checked_gamma


class SearchSettings(Settings):
    target: str = "target"
    session: str | None = None  # a column named "session" is found without this
    performance: StrictBool = True
    present: str = "present"
    response: str = "response"
    time: str | None = None
    time_unit: Literal["ms", "s"] | None = None
    difficulty: str | None = None
    difficulty_bins: Annotated[Count, Field(le=100)] = 5
    position: tuple[str, str] | None = None
    radius: Positive | None = None
    spectra: StrictBool = False
    gamma: Number | None = None
    patch_px: Annotated[Count, Field(ge=3, le=511)] = PATCH_PX

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.spectra and self.gamma is None:
            raise ValueError("gamma is missing. Spectra are of luminance, so give the monitor's gamma, such as 2.2.")
        if bool(self.position) != bool(self.radius):
            raise ValueError("position and radius go together: the target's two columns, and a distance in degrees.")
        if self.gamma is not None:
            checked_gamma(self.gamma)
        if self.patch_px % 2 == 0:
            raise ValueError(f"patch_px is {self.patch_px}, but should be odd, so that a patch has a central pixel.")
        needs = {"gamma": "spectra", "patch_px": "spectra", "time_unit": "time", "difficulty_bins": "difficulty"}
        needs |= dict.fromkeys(("session", "present", "response", "time", "difficulty"), "performance")
        for key, needed in needs.items():
            if key in self.model_fields_set and not getattr(self, needed):
                raise ValueError(f"{key} has no effect without {needed}. Set {needed}, or remove {key}.")
        return self
