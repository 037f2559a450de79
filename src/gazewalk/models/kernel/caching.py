"""Numba's disk cache, keyed on every source file that a compiled function may call into."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import njit

from gazewalk.arrays import fingerprint


@cache
def _sources_digest() -> str:
    return fingerprint([path.read_text("utf-8") for path in sorted(Path(__file__).parent.rglob("*.py"))])


@cache
def can_cache() -> bool:
    """Not where the install and the home folder are both read-only, as in some containers. Each start then compiles."""
    try:
        njit(cache=True)(lambda: None)
    except RuntimeError:
        return False
    return True


def keyed_on_sources[Function: Callable[..., Any]](function: Function, *more: object) -> Function:
    """Numba notices edits to a function's own file only, but names its cache after `__qualname__`."""
    function.__qualname__ += f"_{fingerprint(_sources_digest(), *more)[:12]}"
    return function


def with_constants(template: Callable[..., Any], **constants: Any) -> Any:
    """A copy with other values for some global names. A closure would miss the disk cache on every start."""
    return FunctionType(template.__code__, template.__globals__ | constants)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    return njit(cache=can_cache(), nogil=True, error_model="numpy", _nrt=False)(keyed_on_sources(function))
