"""Timing and memory, and the baseline that ratios are taken against."""

import runpy
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
OFF_DEFAULT = {"gamma": 0.93, "sigma_a": 6.5, "sigma_f": 8.0, "omega_a": 12.0, "eta": 0.6}  # no exponent of 1


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float  # of this process
    peak_mb: float  # with its children
    result: object


def measured(work, own_memory=True):
    """Without `own_memory`, the peak is that of the processes that `work` starts."""
    process, done, peak = psutil.Process(), threading.Event(), [0]

    def watch():
        while True:
            with suppress(psutil.Error):
                peak[0] = max(
                    peak[0], sum(each.memory_info().rss for each in [process] * own_memory + process.children())
                )
            if done.wait(0.05):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    start, cpu_start = time.perf_counter(), time.process_time()
    try:
        result = work()
    finally:
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        done.set()
        watcher.join()
    return Measured(seconds, cpu_seconds, peak[0] / 2**20, result)


def best_seconds(*works, repeats=5):
    """Each one's least time after a first call. They take turns, so that a drift in the machine's speed touches all."""
    times = [[] for _ in works]
    for _ in range(repeats + 1):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [min(own[1:]) for own in times]


def trial_arrays(data, maps):
    """Each trial's x, y, duration, map and size."""
    stack, index = maps.stack(data)
    for trial, (start, end) in enumerate(zip(data.bounds, data.bounds[1:], strict=False)):
        yield (
            *(data.column(name)[start:end] for name in ("x", "y", "duration")),
            stack[index[trial]].astype(float),
            data.size[trial],
        )


def plain_evaluation(data, maps, parameters=OFF_DEFAULT):
    """A function that evaluates the baseline, plain_model.py, once on these trials."""
    spatial_bits = runpy.run_path(str(SHARED / "reference/plain_model.py"))["spatial_bits"]
    trials = list(trial_arrays(data, maps))
    return lambda: [spatial_bits(*trial, parameters) for trial in trials]
