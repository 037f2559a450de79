"""A hash of what a function does: its code, and every value and function that it reaches."""

import dis
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, EnumType
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gazewalk.arrays import fingerprint

# What these offer counts by its name alone.
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "numba", "llvmlite"}


def source_digest(function: Callable[..., Any]) -> str:
    """The same on every version of Python, wherever the function's text can be found."""
    return fingerprint(_described(function, _as_text))


def bytecode_digest(function: Callable[..., Any]) -> str:
    """Of the code that runs, even where its file has been edited since it was imported."""
    return fingerprint(_described(function, _as_bytecode))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _as_bytecode(code: CodeType) -> object:
    return [[each.co_code.hex(), each.co_names, _described(each.co_consts, _as_bytecode)] for each in _with_inner(code)]


def _as_text(code: CodeType) -> object:
    try:
        # Lambdas may share a line, which is all the text that Python finds for one.
        return _as_bytecode(code) if code.co_name == "<lambda>" else inspect.getsource(code)
    except OSError:
        return _as_bytecode(code)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _reached(function: FunctionType) -> list[object]:
    """Its defaults, its closure's values and the globals that it reads."""
    instructions = (each for code in _with_inner(function.__code__) for each in dis.get_instructions(code))
    read = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    return [
        function.__defaults__,
        function.__kwdefaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        {name: function.__globals__[name] for name in sorted(read & function.__globals__.keys())},
    ]


def _described(start: object, describe_code: Callable[[CodeType], object]) -> object:
    """In a form that JSON holds. Of a module, only the attributes count that the function names."""

    def describe(value: Any, attributes: frozenset[str], above: tuple[int, ...]) -> object:
        if id(value) in above:
            return above.index(id(value))

        def inner(part: object, names: frozenset[str] = attributes) -> object:
            return describe(part, names, (*above, id(value)))

        if value is None or isinstance(value, int | float | complex | str | bytes | range | slice | np.dtype | Enum):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return inner(value.tolist()) if value.dtype.hasobject else fingerprint(np.asarray(value))
        if isinstance(value, set | frozenset):
            return sorted(fingerprint(inner(part)) for part in value)
        if isinstance(value, tuple | list | EnumType):
            return [getattr(value, "_fields", None), *map(inner, value)]
        if isinstance(value, Mapping):
            return [inner(pair) for pair in value.items()]
        if isinstance(value, ModuleType):
            named = sorted(attributes & vars(value).keys())
            return value.__name__ if _is_library(value.__name__) else inner({each: vars(value)[each] for each in named})
        if hasattr(value, "__wrapped__") and not isinstance(value, FunctionType):  # as Numba's decorators give
            return inner(value.__wrapped__)
        if isinstance(value, FunctionType) and not _is_library(value.__module__):
            names = frozenset(name for code in _with_inner(value.__code__) for name in code.co_names)
            return [describe_code(value.__code__), inner(_reached(value), names)]
        return [getattr(value, "__name__", type(value).__name__), getattr(value, "_fields", None)]

    return describe(start, frozenset(), ())
