"""Compiling a mechanism, and saying why where it cannot be."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from gazewalk.errors import InputError
from gazewalk.models.kernel.callbacks import callback


def compiled_address(name: str, function: Callable[..., Any], parameters: tuple[str, ...], is_timer: bool) -> int:
    try:
        return int(callback(function, parameters, is_timer).address)
    except (NumbaError, UnsupportedBytecodeError) as error:
        cause = next(line for line in str(error).splitlines() if line.strip() and "Failed in nopython" not in line)
        places = re.findall(rf'File ".*{re.escape(Path(function.__code__.co_filename).name)}", (line \d+)', str(error))
        advice = "A timer returns (scale, spread)." if is_timer else "For cells, write np.where in place of if."
        raise InputError(
            f"The mechanism '{name}' does not "
            f"compile{f' ({places[0]})' if places else ''}: "
            f"{cause.strip()[:200]} "
            f"{advice} docs/mechanisms.md lists what a mechanism can use."
        ) from None
