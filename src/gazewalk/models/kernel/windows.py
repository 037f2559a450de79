"""Windows, return zones and the oculomotor cross, each kept as two profiles whose outer product it is."""

import math
from typing import NamedTuple

from gazewalk.arrays import Floats, Singles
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
    Lanes,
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
def bell(center: float, sigma: float, extent: float, cells: int) -> tuple[int, float, float]:
    """A Gaussian's nearest cell, twice that cell's offset, and its curvature in log₂.

    Counting from the nearest cell keeps narrow and far-away windows exact in float32.
    """
    nearest = cell_of(center, extent, cells)
    twice_offset = 2 * (nearest + 0.5 - center / extent * cells)
    return nearest, twice_offset, -min((extent / cells / sigma) ** 2 / (2 * math.log(2)), 1e30)


@compiled
def bell_at(steps: Lanes, twice_offset: float, curvature: float) -> Lanes:
    """exp(−d² / 2σ²), scaled to √UNIT at the nearest cell, so many steps from that cell."""
    return lifted_exp2(steps * (steps + twice_offset) * curvature, _PEAK_LOG2)


@compiled
def _profile(lines: Singles, line: int, center: float, sigma: float, extent: float, cells: int) -> float:
    nearest, twice_offset, curvature = bell(center, sigma, extent, cells)
    area = spread(0.0)
    for j in range(0, lines.shape[1], WIDTH):
        on_grid = load(lines, ON_GRID, j)
        values = bell_at(counting_from(j - nearest) * on_grid, twice_offset, curvature) * on_grid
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
def start_center(path: Scanpath, p: ParameterRow) -> tuple[float, float]:
    return path.width / 2 + p.center_x, path.height / 2 + p.center_y


@compiled
def place_start(lines: Singles, path: Scanpath, p: ParameterRow) -> float:
    """The central start borrows the post window's lines, which the first fixation does not need."""
    x, y = start_center(path, p)
    return _place_window(lines, POST_WINDOW, path, x, y, p.sigma_cb_x, p.sigma_cb_y)


@compiled
def zone_and_ahead(positions: Floats, path: Scanpath, p: ParameterRow, n: int, extent: float) -> tuple[int, int, float]:
    """Along one axis: the first and end cells within ν of the last fixation, and the post window's centre."""
    here, cells = positions[n], path.cells
    last, reach = (positions[n - 1], p.nu) if path.follows[n] else (here, 0.0)
    first = int(min(max((last - reach) / extent * cells - 1, 0.0), cells))
    end = int(min(max((last + reach) / extent * cells + 1, 0.0), cells))
    while first < end and not abs((first + 0.5) * extent / cells - last) < reach:
        first += 1
    while first < end and not abs((end - 0.5) * extent / cells - last) < reach:
        end -= 1
    return first, end, here + p.eta * (here - last)


@compiled
def _mark_zone(lines: Singles, line: int, first: int, end: int) -> None:
    for j in range(0, lines.shape[1], WIDTH):
        store(lines, line, j, 0.0)
    for k in range(first, end):
        lines[line, k] = 1.0


@compiled
def place_windows(lines: Singles, path: Scanpath, p: ParameterRow, n: int) -> Sums:
    """Place fixation n's three windows and its return zone."""
    x, y, zone = path.x[n], path.y[n], in_turn(RETURN_ZONES, n)[0]
    left, right, ahead_x = zone_and_ahead(path.x, path, p, n, path.width)
    top, bottom, ahead_y = zone_and_ahead(path.y, path, p, n, path.height)
    _mark_zone(lines, zone, left, right)
    _mark_zone(lines, zone + 1, top, bottom)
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
def cross_scale(fixated: int, cells: int) -> float:
    """One over the distance to the farthest cell."""
    return 1 / max(fixated, cells - 1 - fixated)


@compiled
def cross_at(steps: Lanes, scale: float, exponent: float) -> Lanes:
    """P / max P along one axis: (distance / the largest distance)^2χ."""
    return where_positive(magnitude(steps), power(maximum(magnitude(steps), 1.0) * scale, exponent), 0.0)


@compiled
def cross_weight(p: ParameterRow, cells: int, summed: float) -> float:
    """From the sum of P / max P, the weight that gives 1 − P / max P the sum ψ."""
    return p.psi / (cells**2 - summed)


@compiled
def _cross_arm(lines: Singles, line: int, fixated: int, cells: int, chi: float) -> float:
    whole = spread(0.0)
    for j in range(0, lines.shape[1], WIDTH):
        share = cross_at(counting_from(j - fixated) * load(lines, ON_GRID, j), cross_scale(fixated, cells), 2 * chi)
        store(lines, line, j, share)
        whole += share
    return total(whole)


@compiled
def place_cross(lines: Singles, path: Scanpath, p: ParameterRow, n: int) -> float:
    """Place P / max P, and return its weight."""
    across = _cross_arm(lines, CROSS, cell_of(path.x[n], path.width, path.cells), path.cells, p.chi)
    down = _cross_arm(lines, CROSS + 1, cell_of(path.y[n], path.height, path.cells), path.cells, p.chi)
    return cross_weight(p, path.cells, across * down)
