"""Calling the kernel, and saying why where a mechanism fails in it."""

from collections.abc import Callable
from typing import Any

from gazewalk.errors import InputError
from gazewalk.models.definition import Definition
from gazewalk.models.kernel.hooks import ALL_WELL, VANISHED
from gazewalk.models.kernel.layout import Workspace
from gazewalk.models.parameters import Values

_INDEXING = (
    "step.xs[-1] and step.ys[-1] are this fixation and [-2] the one before, and step.durations[-1] is the one before. "
    "Count from the end like this, and check the length first, as in `if len(step.xs) > 1:`."
)
_VANISHING = "Only its shape matters, so scale it up, or write it with np.exp(...), which may be of any size."


def call_kernel(model: Definition, values: Values, entry: Callable[..., int], work: Workspace, *arguments: Any) -> None:
    """Call one of the kernel's entry points, and raise an InputError if a mechanism fails."""
    work.last_call[0] = -1
    try:
        status = entry(work, *arguments)
    except Exception as error:
        if work.last_call[0] < 0:
            raise
        if isinstance(error, IndexError):
            cause = "used an index past the trial so far, before its start, or outside another array"
            raise _failure(model, values, work, cause, _INDEXING) from None
        detail = f": {str(error).rstrip('.')}" if str(error) else ""
        raise _failure(model, values, work, f"raised {type(error).__name__}", detail=detail) from None
    if status == VANISHED:
        raise _failure(model, values, work, "gave a factor too small for a float32", _VANISHING)
    if status != ALL_WELL:
        is_timer = work.last_call[0] == len(model.factors)
        value = "a scale or spread that is not a positive number" if is_timer else "a negative, infinite or NaN factor"
        suspects = ", ".join(model.mechanisms[work.last_call[0]].parameters) or "its code"
        raise _failure(model, values, work, f"gave {value}", f"Check {suspects}.")


def _failure(
    model: Definition, values: Values, work: Workspace, cause: str, advice: str = "", detail: str = ""
) -> InputError:
    k, row, number = work.last_call
    mechanism, kind = model.mechanisms[k], "timer" if k == len(model.factors) else "mechanism"
    settings = ", ".join(f"{name} = {values[name][row]:.4g}" for name in mechanism.parameters)
    when = f"at fixation {number} of a trial{f', with {settings}' if settings else ''}"
    return InputError(f"The {kind} '{mechanism.name}' {cause} {when}{detail}. {advice}".strip())
