"""Small compiled functions that plug into the kernel: factors on the target map, and timers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.models.compiling import compiled_address
from gazewalk.models.parameters import Parameter, Values


@dataclass(frozen=True)
class Mechanism:
    """A factor's function is `(target, step, p) -> factor`, where `p` holds its parameters by name."""

    name: str
    function: Callable[..., Any]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    learn: Callable[[Scanpaths, Densities], Floats] | None = None  # from training data to `step.table`
    source: str = ""  # a user's code, which is part of a fit's identity

    def address(self, *, is_timer: bool) -> int:
        return compiled_address(self.name, self.function, tuple(self.parameters), is_timer)


@dataclass(frozen=True)
class Family:
    """The distribution of z in log duration = log scale + spread · z. Values broadcast against z."""

    parameters: Mapping[str, Parameter]
    log_density: Callable[[Floats, Values], Floats]
    draw: Callable[[np.random.Generator, Values, int], Floats]


@dataclass(frozen=True)
class Timer:
    """A duration model. Its mechanism's function is `(step, p) -> (scale in seconds, spread)`."""

    mechanism: Mechanism
    family: Family

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {**self.mechanism.parameters, **self.family.parameters}


@dataclass(frozen=True)
class Switch:
    """A part of a model that can be turned off, by these arguments to `variant`."""

    meaning: str
    off: Mapping[str, Any]
