"""Small compiled functions that plug into the kernel: factors on the target map, and timers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any

import cloudpickle
import numpy as np

from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.models.code_digest import bytecode_digest, source_digest
from gazewalk.models.compiling import compiled_mechanism
from gazewalk.models.kernel.callbacks import Callback
from gazewalk.models.parameters import Parameter, Values


@dataclass(frozen=True)
class Mechanism:
    """A factor's function is `(target, step, p) -> factor`, where `p` holds its parameters by name."""

    name: str
    function: Callable[..., Any]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    learn: Callable[[Scanpaths, Densities], Floats] | None = None  # from training data to `step.table`
    source: str = ""  # a user's code, which is part of a fit's identity
    imported: str = ""  # a hash of the text of all the user's files that were run to declare it

    @cached_property
    def digest(self) -> str:
        """Of its code and values as they were at its first use, which is also when Numba freezes them."""
        return source_digest(self.function)

    @cached_property
    def identity(self) -> list[str]:
        """Its part in a fit's identity. Unlike `digest`, it errs on the side of changing."""
        return [self.digest, *([bytecode_digest(self.function), self.imported] if self.source else [])]

    @property
    def _given(self) -> tuple[Any, ...]:
        """Without the hashes, which a worker takes from the code that it really has."""
        return tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _pickled(self) -> bytes:
        return bytes(cloudpickle.dumps((self._given, self.digest)))

    def __reduce__(self) -> Any:
        """A user's mechanism travels with all the code and values that it reaches, since a worker has no files."""
        return (_unpickled, (type(self), self._pickled)) if self.source else (type(self), self._given)

    def compiled(self, *, is_timer: bool) -> Callback:
        if self.source:
            _ = self.identity
        return compiled_mechanism(self.name, self.function, tuple(self.parameters), is_timer)


@cache
def _unpickled(kind: type[Mechanism], content: bytes) -> Mechanism:
    """Once in a process, so that a worker compiles a mechanism once."""
    given, digest = cloudpickle.loads(content)
    mechanism = kind(*given)
    vars(mechanism)["digest"] = digest
    return mechanism


@dataclass(frozen=True)
class Family:
    """The distribution of z in log duration = log scale + spread · z. Values broadcast against z."""

    name: str
    parameters: Mapping[str, Parameter]
    log_density: Callable[[Floats, Values], Floats]
    draw: Callable[[np.random.Generator, Values, int], Floats]

    @cached_property
    def digest(self) -> str:
        return source_digest(self.log_density)


@dataclass(frozen=True)
class Timer:
    """A duration model. Its mechanism's function is `(step, p) -> (scale in seconds, spread)`."""

    mechanism: Mechanism
    family: Family

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {**self.mechanism.parameters, **self.family.parameters}


def mechanism_of(part: Mechanism | Timer) -> Mechanism:
    return part.mechanism if isinstance(part, Timer) else part


@dataclass(frozen=True)
class Switch:
    """A part of a model that can be turned off, by these arguments to `variant`."""

    meaning: str
    off: Mapping[str, Any]
