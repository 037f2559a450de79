"""How to fit. It stands apart so that a study file loads without the samplers' libraries."""

from typing import Literal

from pydantic import Field

from gazewalk.inference import DEFAULT_BUDGET
from gazewalk.settings import Settings

# Part of every fit's identity. Raise it with any fix to the kernel, a sampler or pooling that changes results, and
# stored fits are made again.
METHOD_VERSION = 2


class Method(Settings):
    seed: int = Field(default=1, ge=0, strict=True)
    sampler: Literal["importance", "dream", "laplace", "map", "ml"] = "importance"
    max_evaluations: int = Field(default=DEFAULT_BUDGET, ge=200, strict=True)

    @property
    def gives_draws(self) -> bool:
        return self.sampler in ("importance", "dream")
