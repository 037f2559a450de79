"""Users' own mechanisms: the decorators that declare them, and loading them from a file."""

import inspect
import keyword
import linecache
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from gazewalk.arrays import fingerprint
from gazewalk.errors import InputError, choices
from gazewalk.models.families import FAMILIES
from gazewalk.models.mechanisms import Mechanism, Timer, mechanism_of
from gazewalk.models.parameters import Parameter, Prior
from gazewalk.models.user_files import run_file

Declared = Prior | Parameter | float
_DECLARED: list[Mechanism | Timer] = []


def _parameter(name: str, declared: Declared) -> Parameter:
    if name.startswith("_") or keyword.iskeyword(name):
        raise InputError(f"A parameter cannot be named '{name}'.")
    if isinstance(declared, Prior):
        return Parameter(declared.mean).freed(name, declared)
    return declared if isinstance(declared, Parameter) else Parameter(0).fixed_at(name, declared)


def _mechanism(function: Callable[..., Any], arguments: str, parameters: dict[str, Declared]) -> Mechanism:
    function = getattr(function, "py_func", function)  # it may also be marked with @numba.njit
    if len(inspect.signature(function).parameters) != len(arguments.split(",")):
        raise InputError(f"The mechanism '{function.__name__}' must take the arguments ({arguments}).")
    code = function.__code__
    linecache.checkcache(code.co_filename)
    source = "".join(linecache.getlines(code.co_filename)) or code.co_code.hex()
    # Compiled code is kept for each function object, and would still hold the values that its globals had before.
    fresh = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, function.__closure__)
    return Mechanism(
        function.__name__, fresh, {name: _parameter(name, each) for name, each in parameters.items()}, source=source
    )


def _noted[Part: (Mechanism, Timer)](part: Part) -> Part:
    _DECLARED.append(part)
    return part


def declared() -> Sequence[Mechanism | Timer]:
    """Every factor and timer that this program has declared. A stored fit finds its own among them."""
    return _DECLARED


def factor(**parameters: Declared) -> Callable[[Callable[..., Any]], Mechanism]:
    """Declare `function(target, step, p)` a factor on the target map. A prior frees a parameter; a number fixes it."""
    return lambda function: _noted(_mechanism(function, "target, step, p", parameters))


def timer(family: str = "log-normal", **parameters: Declared) -> Callable[[Callable[..., Any]], Timer]:
    """Declare `function(step, p)` a duration model. It returns (scale, spread), and log T = log scale + spread · z."""
    if family not in FAMILIES:
        raise InputError(f"There is no family '{family}'. {choices(str(family), FAMILIES)}")
    return lambda function: _noted(Timer(_mechanism(function, "step, p", parameters), FAMILIES[family]))


def _defined_in(path: Path) -> dict[str, Any]:
    """All its names. Factors and timers carry a hash of what was imported."""
    count = len(_DECLARED)
    names, texts = run_file(path)
    for part in _DECLARED[count:]:
        _ = mechanism_of(part).digest  # now, before the files can be edited
    found = {name: value for name, value in names.items() if isinstance(value, Mechanism | Timer)}
    for name, part in found.items():
        mechanism = replace(mechanism_of(part), imported=fingerprint(texts))
        _ = mechanism.identity
        found[name] = replace(part, mechanism=mechanism) if isinstance(part, Timer) else mechanism
    return names | found


class MechanismFiles:
    """The Python files that a study names, from its folder. Each is run once, when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._defined_in = folder, cache(_defined_in)

    def _find(self, reference: str, kinds: Any, wanted: str) -> Any:
        file, _, name = reference.rpartition(":")
        if not (path := self._folder / file).is_file():
            raise InputError(f"'{reference}' should be an existing file and a name in it, as in \"mine.py:leftward\".")
        found = {
            key: value for key, value in self._defined_in(path).items() if isinstance(value, kinds) and key[:2] != "__"
        }
        if name not in found:
            raise InputError(f"{path} has no '{name}'{wanted}. {choices(name, found)}")
        return found[name]

    def load(self, reference: str) -> Any:
        """The factor or timer that `file.py:name` refers to."""
        return self._find(reference, Mechanism | Timer, " marked with @gw.factor(...) or @gw.timer(...)")

    def load_anything(self, reference: str) -> Any:
        return self._find(reference, object, "")
