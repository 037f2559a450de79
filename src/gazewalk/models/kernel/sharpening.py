"""Raising a whole map to a power (Eq. 8), which is half of the kernel's work."""

import math

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba import config

from gazewalk.arrays import Singles
from gazewalk.models.kernel.layout import FLOOR, ON_GRID, POWER_TABLES
from gazewalk.models.kernel.vector.float_bits import by_exponent, mantissa
from gazewalk.models.kernel.vector.lanes import WIDTH, Lanes, compiled, fma, load, spread, store, total
from gazewalk.models.kernel.vector.powers import exp2, scaled_log2

# Each loop here runs through a map's lanes in memory's order, as if it were one long strip.
_LAG = 9
_SUMMED_AT_ONCE = 64  # longer sums would lose precision
_FEATURES = get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Tables pay where a register holds one, and where a map is large enough to be worth filling them.
_FEWEST_TABLED_CELLS = 4096 if "+avx512f" in _FEATURES else math.inf
_HIGHEST_TABLED = 5.0  # up to here, seven terms give m^exponent to 5e-7, and the tables fit a float32
_NODES = np.polynomial.chebyshev.chebpts1(7) / 2
_LOG2_NODES = np.log2(1.5 + _NODES)
_INTERPOLATION = np.linalg.inv(np.vander(_NODES, increasing=True)).round(10)


@compiled
def log2_raised(value: Lanes, scale: float, exponent: float) -> Lanes:
    """log₂ of ((value + floor) · scale)^exponent."""
    return scaled_log2(fma(value, scale, FLOOR * scale), exponent)


@compiled
def _note_logarithm(source: Singles, target: Singles, k: int, scale: float, exponent: float) -> None:
    store(target, 0, k, log2_raised(load(source, 0, k), scale, exponent))


@compiled
def _exponentiated(target: Singles, k: int) -> Lanes:
    values = exp2(load(target, 0, k))
    store(target, 0, k, values)
    return values


@compiled
def _through_logarithms(source: Singles, target: Singles, peak: float, exponent: float) -> float:
    # The exponentials trail the logarithms, since two short chains of operations overlap better than a long one.
    count = source.size // WIDTH
    scale, lag, whole = 1 / peak, min(_LAG, count), spread(0.0)
    for k in range(lag):
        _note_logarithm(source, target, k, scale, exponent)
    for start in range(lag, count, _SUMMED_AT_ONCE):
        part = spread(0.0)
        for k in range(start, min(start + _SUMMED_AT_ONCE, count)):
            part += _exponentiated(target, k - lag)
            _note_logarithm(source, target, k, scale, exponent)
        whole += part
    for k in range(count - lag, count):
        whole += _exponentiated(target, k)
    return total(whole)


@compiled
def _exponent_tables(lines: Singles, peak: float, exponent: float) -> Lanes:
    """The two factors of (2^e / peak)^exponent, as `by_exponent` reads them."""
    low, step = 1.0, 2.0**exponent
    for digit in range(16):
        lines[POWER_TABLES, digit], low = low, low * step
    high = 2.0 ** (-exponent * (127 + math.log2(peak)))
    for digit in range(16):
        lines[POWER_TABLES, 16 + digit], high = min(high, 1.0) if high > 2.0**-125 else 0.0, high * low
    return load(lines, POWER_TABLES, 0)


@compiled
def _coefficient(degree: int, exponent: float) -> float:
    """Of the polynomial in m − 1.5 that meets m^exponent at the nodes."""
    value = 0.0
    for node in range(len(_NODES)):
        value += _INTERPOLATION[degree, node] * 2.0 ** (exponent * _LOG2_NODES[node])
    return value


@compiled
def _through_tables(source: Singles, target: Singles, lines: Singles, peak: float, exponent: float) -> float:
    tables, count, whole = _exponent_tables(lines, peak, exponent), source.size // WIDTH, spread(0.0)
    c0, c1, c2 = _coefficient(0, exponent), _coefficient(1, exponent), _coefficient(2, exponent)
    c3, c4, c5 = _coefficient(3, exponent), _coefficient(4, exponent), _coefficient(5, exponent)
    c6 = _coefficient(6, exponent)
    for start in range(0, count, _SUMMED_AT_ONCE):
        part = spread(0.0)
        for k in range(start, min(start + _SUMMED_AT_ONCE, count)):
            x = load(source, 0, k) + FLOOR
            m = mantissa(x) - 1.5
            series = fma(m, fma(m, fma(m, fma(m, fma(m, fma(m, c6, c5), c4), c3), c2), c1), c0)
            values = series * by_exponent(tables, x)
            store(target, 0, k, values)
            part += values
        whole += part
    return total(whole)


@compiled
def raise_map(source: Singles, target: Singles, lines: Singles, peak: float, exponent: float) -> float:
    """Write ((source + floor) / its peak)^exponent into `target`, and return the sum."""
    if source.size >= _FEWEST_TABLED_CELLS and exponent <= _HIGHEST_TABLED:
        whole = _through_tables(source, target, lines, peak + FLOOR, exponent)
    else:
        whole = _through_logarithms(source, target, peak + FLOOR, exponent)
    # Every cell of the padding holds the bare floor, which is no more than any real cell.
    padding = total(1.0 - load(lines, ON_GRID, lines.shape[1] - WIDTH)) * source.shape[1]
    return whole - padding * target[-1, 0, -1]
