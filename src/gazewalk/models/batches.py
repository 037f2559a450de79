"""From a model, data and parameter values to calls of the kernel."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gazewalk.arrays import Floats, Ints, Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.models import gpu
from gazewalk.models.definition import NOISE, Definition
from gazewalk.models.experiment import experiment_of
from gazewalk.models.failures import call_kernel
from gazewalk.models.kernel.guide import Fine, guess
from gazewalk.models.kernel.layout import PARAMETER_ROW, Hooks, Trials, workspace
from gazewalk.models.kernel.walk import walk
from gazewalk.models.parameters import Values

_NO_PROBABILITIES, _NO_MAPS, _NO_NOISE = np.zeros(0), np.zeros((0, 0, 0, 0), np.float32), np.zeros((0, 0))
_CELLS_WORTH_A_THREAD = 2_000_000  # about a millisecond
_PIECES_PER_THREAD = 8
_CHUNK_BYTES = 128 << 20
Jobs = int | Callable[[], int] | None  # a number of threads, one that changes, or all cores


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(jobs: Jobs) -> int:
    return jobs() if callable(jobs) else jobs or available_cores()


def trials_per_chunk(maps: Densities) -> int:
    """How many trials' maps to hold at once."""
    return _CHUNK_BYTES // (4 * maps.cells**2 * (1 + len(maps.further)))


def kernel_trials(model: Definition, data: Scanpaths, maps: Densities) -> Trials:
    """Copies throughout: the kernel compiles once, for writable arrays, and a simulation writes into them."""
    if model.is_outside:
        raise InputError(f"The outside model {model.name} can be scored and simulated, but not taken apart.")
    x, y, duration = (data.column(name).copy() for name in ("x", "y", "duration"))
    if model.counts_pretrial:
        duration[data.bounds[:-1]] += data.pretrial
    flags = data.follows.copy(), data.position_scored.copy()
    return Trials(
        x,
        y,
        duration,
        *flags,
        data.bounds.copy(),
        data.size.copy(),
        *model.saliency_maps(maps).stack(data),
        np.zeros(len(data.trials), np.int64),
        **experiment_of(model, data, maps)._asdict(),
    )


def row_count(values: Values) -> int:
    return max(map(len, values.values()), default=1)


def kernel_settings(model: Definition, values: Values, rows: int) -> np.ndarray:
    settings = np.zeros(rows, PARAMETER_ROW)
    if model.dynamics:
        known = {**values, **model.constants}
        for name in set(PARAMETER_ROW.names or ()) & set(known):
            settings[name] = known[name]
        settings["dynamic"] = 1
        settings["central_start"] = model.dynamics.start == "center"
        settings["divisive"] = model.dynamics.inhibition == "divisive"
    if NOISE in values:
        settings["zeta" if model.mixes_noise else "zeta_floor"] = 10 ** values[NOISE]
    return settings


def kernel_hooks(model: Definition, values: Values, rows: int, timed: bool) -> Hooks:
    mechanisms = model.mechanisms if timed else model.factors
    columns = [values[name] for mechanism in mechanisms for name in mechanism.parameters]
    tables = [np.ravel(model.learned.get(mechanism.name, ())) for mechanism in mechanisms]
    return Hooks(
        np.array(
            [each.compiled(is_timer=k == len(model.factors)).address for k, each in enumerate(mechanisms)],
            np.int64,
        ),
        np.column_stack([*columns, np.zeros(rows)]),  # a mechanism without parameters still reads one
        np.cumsum([0, *(len(mechanism.parameters) for mechanism in mechanisms)], dtype=np.int64),
        np.concatenate([*tables, [0]]).astype(np.float32),
        np.cumsum([0, *map(len, tables)], dtype=np.int64),
        len(mechanisms) > len(model.factors),
    )


def all_pairs(rows: int, trials: Trials) -> Ints:
    """Every row with every trial, for an output of shape [row, fixation]. Trials go outermost, so a map loads once."""
    trial, row = np.divmod(np.arange(rows * len(trials.size)), rows)
    return np.column_stack([row, trial, row * len(trials.x) + trials.bounds[trial]])


def run(
    model: Definition,
    values: Values,
    trials: Trials,
    pairs: Ints,
    jobs: Jobs,
    *,
    probability: Floats = _NO_PROBABILITIES,
    maps: Singles = _NO_MAPS,
    noise: Floats = _NO_NOISE,
    fine: Fine | None = None,
) -> None:
    """Run (row, trial, offset) pairs on `jobs` threads, or on all cores. The result does not depend on how many.

    With `fine`, the trials' maps are coarse and the probabilities are a guide's.
    """
    rows, cells = max(row_count(values), int(pairs[:, 0].max()) + 1), trials.saliency.shape[1]
    settings, hooks = kernel_settings(model, values, rows), kernel_hooks(model, values, rows, timed=len(noise) > 0)

    def run_piece(piece: Ints, probability: Floats = probability) -> None:
        if fine:
            call_kernel(
                model, values, guess, *fine.workspaces(trials), fine, trials, settings, hooks, piece, probability
            )
        else:
            work = workspace(cells, cells, trials.further_index.shape[1])
            call_kernel(model, values, walk, work, trials, settings, hooks, piece, probability, maps, noise)

    size = len(pairs) * len(trials.x) // len(trials.size) * cells**2
    threads = min(thread_count(jobs), size // _CELLS_WORTH_A_THREAD)
    if model.device == "cuda" and len(probability):
        inhibition = model.dynamics.inhibition if model.dynamics else None
        gpu.score(inhibition, model.factors, trials, settings, hooks, pairs, probability, run_piece)
    elif threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(run_piece, np.array_split(pairs, threads * _PIECES_PER_THREAD)))
    else:
        run_piece(pairs)
