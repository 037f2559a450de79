"""The study file's `[statistics]`: which scanpath statistics the report has."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from gazewalk.settings import Count, Number, Positive, Settings

Topic = Literal["saccades", "start_position", "central_bias", "clustering"]


class StatisticsSettings(Settings):
    show: tuple[Topic, ...] = get_args(Topic)
    by: tuple[str, ...] | None = None
    density: str | None = None
    amplitudes: tuple[Annotated[Number, Field(ge=0)], Positive] = (3.0, 8.0)
    focus: str | None = None
    until: Annotated[Positive, Field(le=120)] = 6.0
    bootstrap: Annotated[Count, Field(ge=20, le=10_000)] = 1000

    @model_validator(mode="after")
    def _amplitudes_rise(self) -> Self:
        if self.amplitudes[0] >= self.amplitudes[1]:
            raise ValueError("amplitudes should be a shortest and a longest, such as [3, 8].")
        return self
