"""Windows, return zones and the oculomotor cross, each kept as two profiles whose outer product it is."""

import math
from typing import NamedTuple

from gazewalk.arrays import Singles
from gazewalk.models.kernel.layout import (
    CROSS,
    FIXATION_WINDOW,
    ON_GRID,
    POST_WINDOW,
    RETURN_ZONES,
    TAG_WINDOWS,
    TINY,
    UNIT,
    ParameterRow,
    Scanpath,
    in_turn,
)
from gazewalk.models.kernel.vector.lanes import (
    WIDTH,
    compiled,
    counting_from,
    fma,
    load,
    magnitude,
    maximum,
    spread,
    store,
    total,
    where_positive,
)
from gazewalk.models.kernel.vector.powers import lifted_exp2, power

_PEAK_LOG2 = math.log2(UNIT) / 2


class Sums(NamedTuple):
    """One number for each of a fixation's three windows."""

    fixation: float
    post: float
    tag: float


@compiled
def cell_of(position: float, extent: float, cells: int) -> int:
    """The cell that holds a position, or the nearest one."""
    return int(min(max(position / extent * cells, 0.0), cells - 1.0))


@compiled
def _profile(lines: Singles, line: int, center: float, sigma: float, extent: float, cells: int) -> float:
    # Counting from the nearest cell keeps narrow and far-away windows exact in float32.
    nearest = cell_of(center, extent, cells)
    twice_offset = 2 * (nearest + 0.5 - center / extent * cells)
    curvature = -min((extent / cells / sigma) ** 2 / (2 * math.log(2)), 1e30)
    area = spread(0.0)
    for j in range(0, lines.shape[1], WIDTH):
        steps = counting_from(j - nearest)
        on_grid = load(lines, ON_GRID, j)
        values = lifted_exp2(steps * on_grid * (steps + twice_offset) * curvature, _PEAK_LOG2) * on_grid
        store(lines, line, j, values)
        area += values
    return total(area)


@compiled
def _place_window(
    lines: Singles, line: int, path: Scanpath, x: float, y: float, sigma_x: float, sigma_y: float
) -> float:
    """Write a Gaussian whose largest cell is UNIT into two lines, and return its sum."""
    along_x = _profile(lines, line, x, sigma_x, path.width, path.cells)
    return along_x * _profile(lines, line + 1, y, sigma_y, path.height, path.cells)


@compiled
def place_start(lines: Singles, path: Scanpath, p: ParameterRow) -> float:
    """The central start borrows the post window's lines, which the first fixation does not need."""
    x, y = path.width / 2 + p.center_x, path.height / 2 + p.center_y
    return _place_window(lines, POST_WINDOW, path, x, y, p.sigma_cb_x, p.sigma_cb_y)


@compiled
def _mark_zone(lines: Singles, line: int, center: float, reach: float, extent: float, cells: int) -> None:
    for j in range(0, lines.shape[1], WIDTH):
        store(lines, line, j, 0.0)
    first = int(min(max((center - reach) / extent * cells - 1, 0.0), cells))
    last = int(min(max((center + reach) / extent * cells + 1, 0.0), cells))
    for k in range(first, last):
        lines[line, k] = abs((k + 0.5) * extent / cells - center) < reach


@compiled
def place_windows(lines: Singles, path: Scanpath, p: ParameterRow, n: int) -> Sums:
    """Place fixation n's three windows and its return zone."""
    x, y = path.x[n], path.y[n]
    last_x, last_y, reach = (path.x[n - 1], path.y[n - 1], p.nu) if path.follows[n] else (x, y, 0.0)
    zone = in_turn(RETURN_ZONES, n)[0]
    _mark_zone(lines, zone, last_x, reach, path.width, path.cells)
    _mark_zone(lines, zone + 1, last_y, reach, path.height, path.cells)
    ahead_x, ahead_y = x + p.eta * (x - last_x), y + p.eta * (y - last_y)
    return Sums(
        _place_window(lines, FIXATION_WINDOW, path, x, y, p.sigma_a, p.sigma_a),
        _place_window(lines, POST_WINDOW, path, ahead_x, ahead_y, p.sigma_post, p.sigma_post),
        _place_window(lines, in_turn(TAG_WINDOWS, n)[0], path, x, y, p.sigma_f, p.sigma_f),
    )


@compiled
def saliency_masses(saliency: Singles, lines: Singles) -> tuple[float, float]:
    """The sums of saliency × the fixation window and × the post window, in one pass over the map."""
    fixation_mass = post_mass = spread(TINY)
    for strip in range(len(saliency)):
        fixation_sums = post_sums = spread(TINY)
        for i in range(saliency.shape[1]):
            values = load(saliency, strip, i)
            fixation_sums = fma(values, lines[FIXATION_WINDOW + 1, i], fixation_sums)
            post_sums = fma(values, lines[POST_WINDOW + 1, i], post_sums)
        fixation_mass = fma(fixation_sums, load(lines, FIXATION_WINDOW, strip * WIDTH), fixation_mass)
        post_mass = fma(post_sums, load(lines, POST_WINDOW, strip * WIDTH), post_mass)
    return total(fixation_mass), total(post_mass)


@compiled
def _cross_arm(lines: Singles, line: int, fixated: int, cells: int, chi: float) -> float:
    whole = spread(0.0)
    for j in range(0, lines.shape[1], WIDTH):
        distance = magnitude(counting_from(j - fixated)) * load(lines, ON_GRID, j)
        share = power(maximum(distance, 1.0) * (1 / max(fixated, cells - 1 - fixated)), 2 * chi)
        share = where_positive(distance, share, 0.0)
        store(lines, line, j, share)
        whole += share
    return total(whole)


@compiled
def place_cross(lines: Singles, path: Scanpath, p: ParameterRow, n: int) -> float:
    """Place P / max P, and return the weight that gives 1 − P / max P the sum psi."""
    across = _cross_arm(lines, CROSS, cell_of(path.x[n], path.width, path.cells), path.cells, p.chi)
    down = _cross_arm(lines, CROSS + 1, cell_of(path.y[n], path.height, path.cells), path.cells, p.chi)
    return p.psi / (path.cells**2 - across * down)
