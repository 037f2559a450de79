"""Gives numba-cuda our lanes, and those of NumPy's functions on plain numbers that mechanisms use and it lacks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.cuda.extending import models, register_model
from numba.cuda.ufuncs import ufunc_db

from gazewalk.models.kernel.vector.lanes import FloatsType

_MEANINGS: dict[np.ufunc, Callable[..., Any]] = {
    np.abs: lambda x: abs(x),
    np.fabs: lambda x: abs(x),
    np.sqrt: lambda x: math.sqrt(x),
    np.square: lambda x: x * x,
    np.power: lambda x, y: x**y,
    np.exp: lambda x: math.exp(x),
    np.exp2: lambda x: 2.0**x,
    np.expm1: lambda x: math.expm1(x),
    np.log1p: lambda x: math.log1p(x),
}


def _lowering(meaning: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: context.compile_internal(builder, meaning, signature, values)


register_model(FloatsType)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.FloatType()))
for ufunc, meaning in _MEANINGS.items():
    ufunc_db().setdefault(ufunc, {"d" * ufunc.nin + "->d": _lowering(meaning)})
