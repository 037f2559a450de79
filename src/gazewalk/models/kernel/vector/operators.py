"""Python's operators on vectors, by NumPy's rules for arrays of numbers and of truth values."""

import math
import operator
from typing import Any

import numpy as np
from numba import types

from gazewalk.models.kernel.vector.exponentials import (
    exponential_type,
    product,
    quotient,
    raised,
    raised_to_number,
    summed,
)
from gazewalk.models.kernel.vector.lanes import are_plain, is_logical, lanes_type, mask_type, spread
from gazewalk.models.kernel.vector.logarithms import whole_power
from gazewalk.models.kernel.vector.masks import at_most, below, both, either, equal, unequal
from gazewalk.models.kernel.vector.overloading import Rule, on_vectors


def _arithmetic(symbol: Any, in_place: Any, on_masks: Any, on_exponentials: Any = None) -> Rule:
    def rule(x: Any, y: Any) -> Any:
        if is_logical(x, y):
            return on_masks
        # A sum with a plain number is seldom tiny, and is quicker without the powers.
        if on_exponentials and (x == y == exponential_type if symbol is operator.add else exponential_type in (x, y)):
            return on_exponentials
        return lambda x, y: symbol(spread(x), spread(y))

    # Plain lanes have theirs from `lanes.py`.
    on_vectors(symbol)(lambda x, y: None if are_plain(x, y) else rule(x, y))
    on_vectors(in_place)(lambda x, y: None if are_plain(x, y) or _overfills(x, y) else rule(x, y))
    return rule


def _overfills(x: Any, y: Any) -> bool:
    """NumPy does not write numbers into an array of truth values."""
    return bool(x == mask_type) and not is_logical(y)


on_vectors(np.add)(_arithmetic(operator.add, operator.iadd, lambda x, y: either(x, y), lambda x, y: summed(x, y)))
on_vectors(np.subtract)(_arithmetic(operator.sub, operator.isub, None))
on_vectors(np.multiply)(_arithmetic(operator.mul, operator.imul, lambda x, y: both(x, y), lambda x, y: product(x, y)))
on_vectors(np.divide)(
    _arithmetic(operator.truediv, operator.itruediv, lambda x, y: spread(x) / spread(y), lambda x, y: quotient(x, y))
)


@on_vectors(operator.pow, operator.ipow, pow, np.power, math.pow)
def _power(x: Any, y: Any) -> Any:
    if x != exponential_type and isinstance(y, types.Integer):
        return lambda x, y: whole_power(spread(x), np.int64(y))
    if x == lanes_type and isinstance(y, types.Float):
        return lambda x, y: raised_to_number(x, y)
    return lambda x, y: raised(x, spread(y))


on_vectors(operator.neg, np.negative)(lambda x: None if is_logical(x) else lambda x: x * -1.0)
on_vectors(operator.pos)(lambda x: None if is_logical(x) else lambda x: x)

on_vectors(operator.lt)(lambda x, y: lambda x, y: below(x, y))
on_vectors(operator.gt)(lambda x, y: lambda x, y: below(y, x))
on_vectors(operator.le)(lambda x, y: lambda x, y: at_most(x, y))
on_vectors(operator.ge)(lambda x, y: lambda x, y: at_most(y, x))
on_vectors(operator.eq)(lambda x, y: lambda x, y: equal(x, y))
on_vectors(operator.ne)(lambda x, y: lambda x, y: unequal(x, y))

on_vectors(operator.and_, operator.iand)(lambda x, y: (lambda x, y: both(x, y)) if is_logical(x, y) else None)
on_vectors(operator.or_, operator.ior)(lambda x, y: (lambda x, y: either(x, y)) if is_logical(x, y) else None)
on_vectors(operator.xor, operator.ixor)(lambda x, y: (lambda x, y: unequal(x, y)) if is_logical(x, y) else None)
on_vectors(operator.invert)(lambda x: (lambda x: equal(x, 0.0)) if is_logical(x) else None)
