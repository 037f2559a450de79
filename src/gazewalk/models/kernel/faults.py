"""Finds, in a user's function that does not compile, the operation at fault, and words it in the user's terms.

It reads Numba's intermediate code, which is there even where the source file is not.
"""

import inspect
import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core import errors, ir
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.typeinfer import TypeInferer
from numba.core.utils import OPERATORS_TO_BUILTINS
from numba.extending import is_jitted

from gazewalk.errors import choices
from gazewalk.models.kernel.vector.functions import NAMES
from gazewalk.models.kernel.vector.lanes import VectorType, is_logical, mask_type

# Numba passes on only the text of a helper's error, within its own.
_MARKED = re.compile("⟦(.*?)⟧")
_USABLE = f"it can use + - * / **, comparisons, & | ^ ~, and NumPy's {', '.join(NAMES)}"
_BITWISE = ("&", "|", "^", "~")


def explanation_in(error: BaseException) -> str | None:
    found = _MARKED.search(str(error))
    return found[1] if found else None


def marked(explanation: str) -> str:
    return f"⟦{explanation}⟧"


def explained(state: Any, error: Exception) -> str:
    """The text for an error of the compiler in this state, from which `explanation_in` gets a sentence about "it"."""
    known = explanation_in(error) or (state.func_ir and _Failure(state).explanation(error))
    if not known:
        code = state.func_id.code
        lines = re.findall(rf"{re.escape(code.co_filename)}(?: \(|\", line |:)(\d+)", str(error))
        place = f"line {lines[0]} in {code.co_name}" if lines else f"in {code.co_name}"
        known = f"It has code, {place}, that Numba cannot compile."
    return marked(known)


def named(code: Any, value: Any) -> Any:
    """What a global name or a module's attribute refers to."""
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if isinstance(value, ir.Expr) and value.op == "getattr":
        owner = named(code, guard(get_definition, code, value.value))
        return getattr(owner, value.attr, ir.UNDEFINED) if isinstance(owner, ModuleType) else None
    return None


class _Failure:
    def __init__(self, state: Any) -> None:
        self.state, self.code = state, state.func_ir
        self.code._definitions = build_definitions(self.code.blocks)
        self.types: dict[str, Any] = {}

    def explanation(self, error: Exception) -> str | None:
        for statement in self._statements():
            if fault := self._unusable_name(statement):
                return fault
        if "Can't unify return type" in str(error):
            return "It returns different kinds of value in different branches. Return the same kind from each."
        if "Cannot unify" in str(error) and (location := getattr(error, "loc", None)):
            return f"It gives a variable different kinds of value in different branches, {self._place(location)}."
        self.types = self._inferred_types()
        for statement in self._statements():
            if fault := self._failed_operation(statement):
                return fault
        return None

    def _inferred_types(self) -> dict[str, Any]:
        """As far as Numba gets."""
        state = self.state
        inferer = TypeInferer(state.typingctx, self.code, errors.WarningsFixer(errors.NumbaWarning))  # type: ignore[attr-defined]
        frame = state.typingctx.callstack.register(state.targetctx.target, inferer, self.code.func_id, state.args)
        with suppress(Exception), frame:
            for index, (name, kind) in enumerate(zip(self.code.arg_names, state.args, strict=True)):
                inferer.seed_argument(name, index, kind)
            inferer.build_constraint()
            inferer.propagate(raise_errors=False)
        return {name: each.type for name, each in inferer.typevars.items() if each.defined}

    def _statements(self) -> Iterator[Any]:
        for _, block in sorted(self.code.blocks.items()):
            yield from block.body

    def _place(self, location: Any) -> str:
        return f"line {location.line} in {self.state.func_id.func_name}"

    def _spelling(self, value: Any) -> str:
        """A name or a chain of attributes as the user wrote it, and "" for any other expression."""
        if isinstance(value, ir.Var):
            is_temporary = value.name.startswith("$")
            return self._spelling(guard(get_definition, self.code, value)) if is_temporary else value.unversioned_name
        if isinstance(value, ir.Global | ir.FreeVar | ir.Arg):
            return str(value.name)
        if isinstance(value, ir.Expr) and value.op == "getattr":
            return f"{self._spelling(value.value)}.{value.attr}"
        return ""

    def _unusable_name(self, statement: Any) -> str | None:
        value = named(self.code, statement.value) if isinstance(statement, ir.Assign) else None
        if value is None:
            return None
        name, place = self._spelling(statement.value), self._place(statement.loc)
        if value is ir.UNDEFINED:
            return f"It uses the name '{name}', {place}, which is not defined."
        if isinstance(value, dict | list | set):
            return (
                f"It reads the {type(value).__name__} '{name}', {place}, from outside the function, which a mechanism "
                "cannot do. Make it a number, a tuple or a NumPy array."
            )
        try:
            self.state.typingctx.resolve_value_type(value)
        except ValueError, errors.NumbaError:
            if not callable(value):
                return f"It reads '{name}', {place}, which is not a number, a tuple or a NumPy array."
            if inspect.isfunction(value) and not value.__module__.startswith(("numpy", "scipy", "pandas")):
                return f"It calls {name}, {place}, which is plain Python. Mark that helper with @numba.njit."
            return f"It uses {name}, {place}, which a mechanism cannot do; on target's cells {_USABLE}."
        return None

    def _failed_operation(self, statement: Any) -> str | None:
        """A statement has failed if the types of its operands are known and that of its result is not."""
        place = self._place(statement.loc)
        if written := _written_to(statement):
            kind = self.types.get(written.name)
            if isinstance(kind, VectorType) and not isinstance(statement, ir.Assign):
                return f"It assigns to some of target's cells, {place}. Write np.where(condition, new, old)."
            if isinstance(kind, types.BaseNamedTuple) or (isinstance(kind, types.Array) and not kind.mutable):
                return f"It writes to {self._spelling(written)}, {place}, which it may only read."
        if not isinstance(statement, ir.Assign) or not isinstance(statement.value, ir.Expr):
            return None
        expression = statement.value
        kinds = [self.types.get(each.name) for each in expression.list_vars()]
        if statement.target.name in self.types or None in kinds or expression.op in ("phi", "cast"):
            return None
        if expression.op == "getattr":
            return self._missing_attribute(expression, kinds[0], place)
        if not any(map(holds_cells, kinds)):
            operation = self._operation(expression)
            return operation and f"It uses {operation}, {place}, in a way that Numba cannot compile."
        return self._failed_on_cells(expression, kinds, place)

    def _operation(self, expression: Any) -> str:
        if expression.op == "call":
            return self._spelling(expression.func)
        if expression.op in ("binop", "inplace_binop", "unary"):
            return str(OPERATORS_TO_BUILTINS[expression.fn])
        return "an index" if expression.op.endswith("getitem") else ""

    def _missing_attribute(self, expression: Any, owner: Any, place: str) -> str:
        name = self._spelling(expression)
        if isinstance(owner, VectorType):
            return f"It uses .{expression.attr} on target's cells, {place}, which a mechanism cannot do; {_USABLE}."
        if isinstance(owner, types.BaseNamedTuple):
            fields = [each for each in owner.fields if each != "none"]  # that stands in for a lack of parameters
            return f"It reads {name}, {place}, which does not exist. {choices(expression.attr, fields)}"
        return f"It uses {name}, {place}, which Numba cannot compile."

    def _failed_on_cells(self, expression: Any, kinds: list[Any], place: str) -> str:
        operation = self._operation(expression)
        callee = (
            named(self.code, guard(get_definition, self.code, expression.func)) if expression.op == "call" else None
        )
        if expression.op == "call" and callee is bool:
            return (
                f"It has `if`, `and`, `or` or a chained comparison on target's cells, {place}, which needs one answer "
                "for them all. Choose with np.where(condition, a, b), and join conditions as (a < b) & (b < c)."
            )
        if is_jitted(callee):
            return f"It calls {operation}, {place}, with arguments that this helper does not take."
        if expression.op == "unary" and expression.fn is operator.not_:
            return f"It uses `not` on target's cells, {place}. Write ~(a < b)."
        if expression.op in ("getitem", "static_getitem"):
            return f"It has an index on or from target's cells, {place}. A mechanism treats each cell on its own."
        if any(isinstance(each, types.Array) and each.ndim for each in kinds):
            return f"It combines target's cells with an array, {place}. Take the array's numbers one by one, in a loop."
        if operation.rstrip("=") in _BITWISE:
            return (
                f"It uses {operation} on numbers, {place}, but that is for conditions. "
                "Put each comparison in brackets, as in (a < b) & (b < c)."
            )
        if mask_type in kinds and (
            expression.op == "inplace_binop" or (operation in ("+", "-") and is_logical(*kinds))
        ):
            return f"It uses {operation} on a condition, {place}, which NumPy refuses too. Multiply it by 1.0 first."
        if callee in (min, max) or any(callee is getattr(np, name) for name in NAMES):
            return (
                f"It gives {operation} arguments that it does not take on target's cells, {place}. "
                "Each cell is treated on its own, and arguments go by position."
            )
        return f"It uses {operation or 'a loop'} on target's cells, {place}, which a mechanism cannot do; {_USABLE}."


def _written_to(statement: Any) -> Any:
    if isinstance(statement, ir.SetItem | ir.StaticSetItem | ir.SetAttr):
        return statement.target
    if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
        return statement.value.lhs if statement.value.op == "inplace_binop" else None
    return None


def holds_cells(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(holds_cells, kind))
    return holds_cells(kind.dtype) if isinstance(kind, types.List) else isinstance(kind, VectorType)
