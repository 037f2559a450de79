"""Giving one of Python's or NumPy's functions a meaning on vectors."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from gazewalk.models.kernel.vector.lanes import are_operands

Rule = Callable[..., Any]


def on_vectors(*functions: Callable[..., Any]) -> Callable[[Rule], Rule]:
    """Decorate a rule, which takes the operands' types and returns a function to compile, or None to refuse them."""

    def register(rule: Rule) -> Rule:
        def checked(*operands: Any) -> Any:
            return rule(*operands) if are_operands(*operands) else None

        # Numba wants the two signatures of an overload to match, and operators take no *args.
        select = (lambda x: checked(x), lambda x, y: checked(x, y), lambda x, y, z: checked(x, y, z))
        for function in functions:
            overload(function, jit_options={"forceinline": True, "error_model": "numpy"})(
                select[rule.__code__.co_argcount - 1]
            )
        return rule

    return register
