"""Compiling a mechanism, and saying why where it cannot be."""

from collections.abc import Callable
from typing import Any

from numba.core.errors import NumbaError

from gazewalk.errors import InputError
from gazewalk.models.kernel.callbacks import Callback, WrongReturn, callback
from gazewalk.models.kernel.faults import explanation_in


def compiled_mechanism(
    name: str, function: Callable[..., Any], parameters: tuple[str, ...], is_timer: bool
) -> Callback:
    try:
        return callback(function, parameters, is_timer)
    except WrongReturn as error:
        rule = "A timer returns (scale, spread), two numbers." if is_timer else "A factor returns one weight a cell."
        cause = f"{error} {rule}"
    except NumbaError as error:
        cause = explanation_in(error) or "It has code that Numba cannot compile."
    raise InputError(f"The mechanism '{name}' does not compile. {cause} docs/mechanisms.md says what works.")
