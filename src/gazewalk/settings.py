"""The base of every group of settings, and its errors in plain words."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gazewalk.errors import InputError, choices

Positive = Annotated[float, Field(gt=0, strict=True)]
Number = Annotated[float, Field(strict=True)]
Count = Annotated[int, Field(ge=1, strict=True)]


class Settings(BaseModel):
    """Settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"there is no key '{key}'. {choices(str(key), cls.model_fields)}")
        return given

    @classmethod
    def checked(cls, given: Mapping[str, Any], source: str) -> Self:
        """Validate settings. `source` names the file or function in the message."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{source}: {_in_plain_words(error.errors()[0])}") from None


def _in_plain_words(problem: Any) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "value_error":
        return f"in {key}, {problem['ctx']['error']}" if key else str(problem["ctx"]["error"])
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], str):
        return f"{key} is missing. Add it."
    if problem["type"] in ("missing", "too_long", "tuple_type"):
        return (
            f'{key} is {problem["input"]!r}, but should be a list, such as [800, 600] or ["task"], of the right length.'
        )
    return f"{key} is {problem['input']!r}, but {problem['msg'].removeprefix('Input ')}."
