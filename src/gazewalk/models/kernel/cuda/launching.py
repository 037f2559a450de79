"""Compiling the kernel for the GPU at hand, and running a batch on it."""

import inspect
import warnings
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from weakref import finalize

import numpy as np
from numba import cuda, typeof

from gazewalk.arrays import Floats, Ints
from gazewalk.models.kernel.caching import can_cache, keyed_on_sources
from gazewalk.models.kernel.callbacks import is_ours
from gazewalk.models.kernel.cuda.factors import Factor
from gazewalk.models.kernel.cuda.layout import MOST_CELLS, Batch, warps_and_strips
from gazewalk.models.kernel.cuda.walk import kernel_for
from gazewalk.models.kernel.layout import Hooks, Trials
from gazewalk.models.kernel.vector.lanes import WIDTH

__all__ = ["MOST_CELLS", "CannotCompile", "Variant", "has_gpu", "is_uploaded", "probabilities"]

warnings.filterwarnings("ignore", ".*Grid size .* low occupancy")  # a search's batches are small
_uploads: dict[int, tuple[Trials, Any]] = {}
_kernels: dict[Variant, Any] = {}
_compiling = Lock()


class Variant(NamedTuple):
    """What a kernel is compiled for."""

    cells: int
    inhibition: str | None
    factors: tuple[Factor, ...]
    slots: int  # of further maps


class CannotCompile(Exception):
    """A user's mechanism has code that only a processor can run."""


@cache
def has_gpu() -> bool:
    return bool(cuda.is_available())


def _uploaded(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return array
    return cuda.to_device(np.ascontiguousarray(array), stream=cuda.per_thread_default_stream())


def is_uploaded(trials: Trials) -> bool:
    return id(trials.x) in _uploads


def _uploaded_trials(trials: Trials) -> tuple[Trials, Any]:
    """With their maps flat. They stay on the GPU for as long as they exist here."""
    if not is_uploaded(trials):
        on_gpu = Trials(*map(_uploaded, trials))
        cuda.per_thread_default_stream().synchronize()
        _uploads[id(trials.x)] = on_gpu, on_gpu.saliency.ravel()
        finalize(trials.x, _uploads.pop, id(trials.x), None)
    return _uploads[id(trials.x)]


def _compiled(variant: Variant, example: Batch) -> Any:
    function, ours = kernel_for(*variant), all(is_ours(each) for each, _ in variant.factors)
    if ours:
        files = [Path(inspect.getfile(each)).read_text("utf-8") for each, _ in variant.factors]
        keyed_on_sources(
            function, variant.cells, variant.inhibition, [(f.__name__, p) for f, p in variant.factors], files
        )
    threads = WIDTH * warps_and_strips(variant.cells)[0]
    try:
        return cuda.jit((typeof(example),), launch_bounds=threads, cache=ours and can_cache())(function)
    except Exception as error:  # Numba lets errors of any type out
        if ours:
            raise
        raise CannotCompile from error


def probabilities(variant: Variant, trials: Trials, settings: np.ndarray, hooks: Hooks, pairs: Ints) -> Floats:
    """As [row, fixation], flat. It is NaN where none is wanted, and where a factor has failed."""
    stream, found = cuda.per_thread_default_stream(), np.full(len(settings) * len(trials.x), np.nan)
    with _compiling:
        if variant not in _kernels:
            _kernels[variant] = _compiled(
                variant, Batch(trials, trials.saliency.ravel(), settings, hooks, pairs, found)
            )
    on_gpu = _uploaded(found)
    batch = Batch(
        *_uploaded_trials(trials), _uploaded(settings), Hooks(*map(_uploaded, hooks)), _uploaded(pairs), on_gpu
    )
    _kernels[variant][len(pairs), (WIDTH, warps_and_strips(variant.cells)[0]), stream](batch)
    on_gpu.copy_to_host(found, stream)
    stream.synchronize()
    return found
