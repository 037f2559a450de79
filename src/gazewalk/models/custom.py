"""Users' own mechanisms: the decorators that declare them, and loading them from a file."""

import inspect
import keyword
import linecache
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from gazewalk.data.delimited import read_text
from gazewalk.errors import InputError, choices
from gazewalk.models.families import FAMILIES
from gazewalk.models.mechanisms import Mechanism, Timer
from gazewalk.models.parameters import Parameter, Prior

Declared = Prior | Parameter | float


def _parameter(name: str, declared: Declared) -> Parameter:
    if name.startswith("_") or keyword.iskeyword(name):
        raise InputError(f"A parameter cannot be named '{name}'.")
    if isinstance(declared, Prior):
        return Parameter(declared.mean).freed(name, declared)
    return declared if isinstance(declared, Parameter) else Parameter(0).fixed_at(name, declared)


def _mechanism(function: Callable[..., Any], arguments: str, parameters: dict[str, Declared]) -> Mechanism:
    if len(inspect.signature(function).parameters) != len(arguments.split(",")):
        raise InputError(f"The mechanism '{function.__name__}' must take the arguments ({arguments}).")
    source = "".join(linecache.getlines(function.__code__.co_filename)) or function.__code__.co_code.hex()
    return Mechanism(
        function.__name__, function, {name: _parameter(name, each) for name, each in parameters.items()}, source=source
    )


def factor(**parameters: Declared) -> Callable[[Callable[..., Any]], Mechanism]:
    """Declare `function(target, step, p)` a factor on the target map. A prior frees a parameter; a number fixes it."""
    return lambda function: _mechanism(function, "target, step, p", parameters)


def timer(family: str = "log-normal", **parameters: Declared) -> Callable[[Callable[..., Any]], Timer]:
    """Declare `function(step, p)` a duration model. It returns (scale, spread), and log T = log scale + spread · z."""
    if family not in FAMILIES:
        raise InputError(f"There is no family '{family}'. {choices(str(family), FAMILIES)}")
    return lambda function: Timer(_mechanism(function, "step, p", parameters), FAMILIES[family])


@cache
def _run(source: str, file: str) -> dict[str, Any]:
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names: dict[str, Any] = {"__name__": "gazewalk_user_file", "__file__": file}
    try:
        exec(compile(source, file, "exec"), names)
    except Exception as error:
        raise InputError(f"{file} failed when it was run. {type(error).__name__}: {error}") from None
    return names


@dataclass(frozen=True)
class _FromFile(Mechanism):
    """Travels to a worker as its file's text, since the worker has neither the file nor the compiled code."""

    file: str = ""
    variable: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return _declared_mechanism, (self.source, self.file, self.variable)


def _declared_mechanism(source: str, file: str, variable: str) -> Mechanism:
    found = _run(source, file)[variable]
    return _FromFile(**vars(found.mechanism if isinstance(found, Timer) else found), file=file, variable=variable)


def load_mechanism(reference: str, folder: Path) -> Any:
    """The factor or timer that `file.py:name` refers to. This runs the file."""
    file, _, name = reference.rpartition(":")
    if not (folder / file).is_file():
        raise InputError(f"'{reference}' should be an existing file and a name in it, as in \"mine.py:leftward\".")
    source, path = read_text(folder / file), str(folder / file)
    declared = {key: value for key, value in _run(source, path).items() if isinstance(value, Mechanism | Timer)}
    if name not in declared:
        raise InputError(
            f"{path} has no '{name}' marked with @gw.factor(...) or @gw.timer(...). {choices(name, declared)}"
        )
    found, mechanism = declared[name], _declared_mechanism(source, path, name)
    return replace(found, mechanism=mechanism) if isinstance(found, Timer) else mechanism
