"""Each measure for many pairs of scanpaths. A scanpath is rows of x, y and duration, in degrees and seconds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from gazewalk.arrays import Floats, Ints
from gazewalk.models.kernel.caching import can_cache

_compiled: Callable[[Callable[..., Any]], Any] = njit(cache=can_cache(), nogil=True, error_model="numpy")


@_compiled
def _distances(first: Floats, second: Floats) -> Floats:
    distances = np.empty((len(first), len(second)))
    for i in range(len(first)):
        for j in range(len(second)):
            distances[i, j] = math.sqrt((first[i, 0] - second[j, 0]) ** 2 + (first[i, 1] - second[j, 1]) ** 2)
    return distances


@_compiled
def _step_back(totals: Floats, i: int, j: int) -> tuple[int, int]:
    if i == 0 or j == 0:
        return max(i - 1, 0), max(j - 1, 0)
    if totals[i - 1, j - 1] <= min(totals[i - 1, j], totals[i, j - 1]):
        return i - 1, j - 1
    return (i - 1, j) if totals[i - 1, j] <= totals[i, j - 1] else (i, j - 1)


@_compiled
def _cheapest(costs: Floats) -> Floats:
    """In place: the least sum along a path from the first pair to each, which never goes back in either scanpath."""
    for i in range(costs.shape[0]):
        for j in range(i == 0, costs.shape[1]):
            costs[i, j] += costs[_step_back(costs, i, j)]
    return costs


@_compiled
def _median(values: Floats, count: int) -> float:
    """Of the first so many, which it sorts. NumPy's takes seconds to compile."""
    for k in range(1, count):
        while k and values[k - 1] > values[k]:
            values[k - 1], values[k] = values[k], values[k - 1]
            k -= 1
    return (values[(count - 1) // 2] + values[count // 2]) / 2


@_compiled
def multimatch(one: Floats, other: Floats, spans: Ints, out: Floats) -> None:
    """Medians over the aligned saccades, whose rows are dx, dy, direction, length, x, y and duration at the start."""
    for pair in range(len(spans)):
        first, second = one[spans[pair, 0] : spans[pair, 1] - 1], other[spans[pair, 2] : spans[pair, 3] - 1]
        if min(len(first), len(second)) < 2:
            continue
        totals, gaps = _cheapest(_distances(first, second)), np.empty((5, len(first) + len(second)))
        i, j, count = len(first) - 1, len(second) - 1, 0
        while True:
            a, b = first[i], second[j]
            gaps[0, count] = math.hypot(a[0] - b[0], a[1] - b[1])
            gaps[1, count] = min(abs(a[2] - b[2]), 2 * math.pi - abs(a[2] - b[2]))
            gaps[2, count] = abs(a[3] - b[3])
            gaps[3, count] = math.hypot(a[4] - b[4], a[5] - b[5])
            gaps[4, count] = abs(a[6] - b[6]) / max(a[6], b[6])
            count += 1
            if i == j == 0:
                break
            i, j = _step_back(totals, i, j)
        for k in range(5):
            out[pair, k] = _median(gaps[k], count)


@_compiled
def warping(one: Floats, other: Floats, spans: Ints, out: Floats) -> None:
    for pair in range(len(spans)):
        first, second = one[spans[pair, 0] : spans[pair, 1]], other[spans[pair, 2] : spans[pair, 3]]
        out[pair, 0] = _cheapest(_distances(first, second))[-1, -1]


@_compiled
def time_delay(one: Floats, other: Floats, spans: Ints, out: Floats) -> None:
    """The mean over k of exp(−d / k), where d is how far the second's runs of k lie from the first's nearest."""
    for pair in range(len(spans)):
        first, second = one[spans[pair, 0] : spans[pair, 1]], other[spans[pair, 2] : spans[pair, 3]]
        distances, squares = _distances(second, first), np.zeros((len(second), len(first)))
        longest, total = min(len(first), len(second)), 0.0
        for k in range(longest):
            summed = 0.0
            for i in range(len(second) - k):
                nearest = math.inf
                for j in range(len(first) - k):
                    squares[i, j] += distances[i + k, j + k] ** 2
                    nearest = min(nearest, squares[i, j])
                summed += math.sqrt(nearest)
            total += math.exp(-summed / (len(second) - k) / (k + 1))
        out[pair, 0] = total / longest


@_compiled
def alignment(rewards: Floats, gap: float, one: Ints, other: Ints, spans: Ints, out: Floats) -> None:
    """The highest sum of `rewards` for pairs of letters and `gap` for each left alone (Needleman & Wunsch 1970)."""
    for pair in range(len(spans)):
        first, second = one[spans[pair, 0] : spans[pair, 1]], other[spans[pair, 2] : spans[pair, 3]]
        best = np.zeros(len(second) + 1)  # less the gaps that would leave every letter so far alone
        for letter in first:
            own, diagonal, left = rewards[letter], 0.0, 0.0
            for j in range(len(second)):
                above = best[j + 1]
                left = max(left, max(above, diagonal + own[second[j]] - 2 * gap))
                best[j + 1], diagonal = left, above
        out[pair, 0] = best[-1] + gap * (len(first) + len(second))
