"""Compiles users' functions so that they raise where Python would, and where Numba alone reads on in silence."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from numba import config, njit, types
from numba.core import ir
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import ForceLiteralArg, NumbaError, TypingError
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import InlineInlinables
from numba.extending import is_jitted

from gazewalk.models.kernel.faults import explained, holds_cells, marked, named


@contextmanager
def checking_indices() -> Iterator[None]:
    """Numba's `boundscheck` option does not pass to the functions that one calls. Its global setting does."""
    with global_compiler_lock:
        before, config.BOUNDSCHECK = config.BOUNDSCHECK, 1
        try:
            yield
        finally:
            config.BOUNDSCHECK = before


def checked(function: Callable[..., Any], **options: Any) -> Any:
    """A user's function, to be compiled within `checking_indices`."""
    return njit(pipeline_class=_CheckingCompiler, **options)(function)


@cache
def _checked_copy(helper: Any) -> Any:
    """The helper itself may hold unchecked code already, from an earlier call or from the disk."""
    options = {name: value for name, value in helper.targetoptions.items() if name not in ("nopython", "parallel")}
    return checked(helper.py_func, locals=helper.locals, **options)


def _with_declared_types(helper: Any) -> Any:
    """The copy, held to the helper's signatures if it declares any. The trial so far is read-only."""
    copy = _checked_copy(helper)
    if not helper._can_compile and not copy.signatures and not copy.is_compiling:
        for declared in helper.nopython_signatures:
            reading = [each.copy(readonly=True) if isinstance(each, types.Array) else each for each in declared.args]
            with suppress(NumbaError):
                copy.compile(declared.return_type(*reading))
                continue
            copy.compile(declared)
        copy.disable_compile()
    return copy


@register_pass(mutates_CFG=False, analysis_only=False)
class _CallCheckedHelpers(FunctionPass):
    _name = "gazewalk_call_checked_helpers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        code._definitions = build_definitions(code.blocks)
        for block in code.blocks.values():
            for statement in block.find_insts(ir.Assign):
                if is_jitted(helper := named(code, statement.value)):
                    statement.value = ir.Global(helper.__name__, _with_declared_types(helper), statement.loc)
        code._definitions = build_definitions(code.blocks)
        return True


def _require_whole_result(exponent: int) -> None:
    if exponent < 0:
        raise ValueError("a whole number cannot take a negative whole power. Write 2.0 in place of 2")


def _require_length(mask: Any, array: Any) -> None:
    if len(mask) != len(array):
        raise IndexError


def _require_within(flat: Any, index: int) -> None:
    if not 0 <= index < len(flat):
        raise IndexError


class _CheckedLower(Lower):
    """The checks that Numba lacks, even with `boundscheck`."""

    def _require(self, check: Callable[..., None], *variables: Any) -> None:
        signature = types.none(*(self.typeof(each.name) for each in variables))
        self.context.compile_internal(self.builder, check, signature, [self.loadvar(each.name) for each in variables])

    def lower_binop(self, result_type: Any, expression: Any, function: Any) -> Any:
        operands = self.typeof(expression.lhs.name), self.typeof(expression.rhs.name)
        if function is operator.pow and all(isinstance(each, types.Integer) for each in operands):
            self._require(_require_whole_result, expression.rhs)  # Numba's 2 ** -1 is 0
        return super().lower_binop(result_type, expression, function)

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        array_type, index_type = signature.args
        if isinstance(array_type, types.NumpyFlatType):
            self._require(_require_within, array, index)
        elif isinstance(index_type, types.Array) and index_type.ndim and index_type.dtype == types.boolean:
            self._require(_require_length, index, array)
        return super().lower_getitem(result_type, expression, array, index, signature)

    def lower_print(self, statement: Any) -> None:
        if any(holds_cells(self.typeof(each.name)) for each in statement.list_vars()):
            cause = f"It prints target's cells, line {statement.loc.line}. A model's `predict` shows them."
            raise TypingError(marked(cause))
        super().lower_print(statement)


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckedLowering(NativeLowering):
    _name = "gazewalk_checked_lowering"
    lowering_class = _CheckedLower


class _CheckingCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        kinds = [kind for kind, _ in pipeline.passes]
        pipeline.passes[kinds.index(NativeLowering)] = _CheckedLowering, "lower with checks"
        pipeline.passes.insert(kinds.index(InlineInlinables), (_CallCheckedHelpers, "call checked helpers"))
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        try:
            return super().compile_extra(function)
        except ForceLiteralArg:  # Numba's request to try again
            raise
        except Exception as error:  # Numba lets errors of any type out
            raise TypingError(explained(self.state, error)) from None
