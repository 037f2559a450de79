"""A close approximation of the likelihood at about a sixth of the cost, to steer samplers.

A cell's probability is its own value over sums across the grid. The sums are smooth, so a coarse grid gives them.
The value is not, since inhibition cuts it off at zero, so it is followed exactly: the trial's fixated cells are
laid side by side as a map of one row, the probes, and go through the same step with the coarse grid's sums.
"""

import math
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats, Ints, Singles
from gazewalk.models.kernel.caching import entry_point
from gazewalk.models.kernel.choice import combine, sharpen
from gazewalk.models.kernel.context import Context, Local
from gazewalk.models.kernel.dynamics import advance, begin, commit, flushed, reset, update_attention, update_tagging
from gazewalk.models.kernel.hooks import ALL_WELL, INVALID, apply_factors, local_saliency
from gazewalk.models.kernel.layout import (
    CROSS,
    FIXATION_WINDOW,
    POST_WINDOW,
    RETURN_ZONES,
    TAG_WINDOWS,
    Cells,
    Hooks,
    Scanpath,
    Trials,
    Workspace,
    at,
    in_turn,
    workspace,
)
from gazewalk.models.kernel.vector.lanes import compiled
from gazewalk.models.kernel.walk import finish_map, load_maps, path_of
from gazewalk.models.kernel.windows import Sums, place_cross, place_start, place_windows


class Fine(NamedTuple):
    """The full grid, and each fixation's cell and saliency on it."""

    cells: int
    rows: Ints
    columns: Ints
    saliency: Singles
    coarse_further: Singles  # the further maps on the coarse grid

    def workspaces(self, trials: Trials) -> tuple[Workspace, Workspace, Singles]:
        """The coarse grid's, the probes', and lines on the full grid."""
        cells, slots = trials.saliency.shape[1], trials.further_index.shape[1]
        coarse, probes = workspace(cells, cells, slots), workspace(1, int(np.diff(trials.bounds).max()), slots)
        return (
            coarse,
            probes._replace(by_zones=coarse.by_zones, last_call=coarse.last_call, further_here=coarse.further_here),
            workspace(0, self.cells).lines,
        )


@compiled
def _probe(probes: Workspace, lines: Singles, line: int, rows: Ints, columns: Ints, first: int) -> None:
    """Read a pair of profiles at the cells of the fixations from `first` on."""
    probes.lines[line + 1, 0] = 1
    for m in range(first, len(rows)):
        probes.lines[line, m] = flushed(float(lines[line, columns[m]]) * float(lines[line + 1, rows[m]]))


@compiled
def _average_cross(coarse: Singles, coarse_cells: int, lines: Singles, cells: int) -> None:
    """The cross is too sharp to be placed on the coarse grid itself."""
    for j in range(coarse_cells):
        first, end = j * cells // coarse_cells, (j + 1) * cells // coarse_cells
        across = down = 0.0
        for k in range(first, end):
            across, down = across + lines[CROSS, k], down + lines[CROSS + 1, k]
        coarse[CROSS, j], coarse[CROSS + 1, j] = across / (end - first), down / (end - first)


@entry_point
def guess(
    work: Workspace,
    probes: Workspace,
    lines: Singles,
    fine: Fine,
    trials: Trials,
    settings: np.ndarray,
    hooks: Hooks,
    pairs: Ints,
    probability: Floats,
) -> int:
    """Like `walk`, for the probabilities before ζ. The probes' values are per coarse cell, as the sums are."""
    loaded, area = -1, (fine.cells / trials.saliency.shape[1]) ** 2
    for pair in range(len(pairs)):
        row, trial, offset = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
        p, path, start, end = settings[row], path_of(trials, trial), trials.bounds[trial], trials.bounds[trial + 1]
        full = Scanpath(
            path.x,
            path.y,
            path.duration,
            path.follows,
            path.width,
            path.height,
            fine.cells,
            path.saliency,
            path.skipped,
            path.columns,
            path.further,
            path.further_index,
        )
        rows, columns = fine.rows[start:end], fine.columns[start:end]
        if trial != loaded:
            loaded = trial
            load_maps(work, path, fine.coarse_further)
            for m in range(end - start):
                probes.saliency[at(0, m)] = fine.saliency[start + m] * area
                for slot in range(len(path.further_index)):
                    probes.further[slot][at(0, m)] = path.further[path.further_index[slot], rows[m], columns[m]]

        start_sum = place_start(lines, full, p)
        _probe(probes, lines, POST_WINDOW, rows, columns, 1)
        pending, last_tag_sum = begin(work, path, p), reset(probes, p, start_sum / area).tag_sum
        for n in range(end - start - 1):
            choice = advance(work, path, p, n, pending, path.follows[n + 1])
            sums, cross = place_windows(lines, full, p, n), place_cross(lines, full, p, n) * area
            for line in (FIXATION_WINDOW, POST_WINDOW, in_turn(TAG_WINDOWS, n)[0], in_turn(RETURN_ZONES, n)[0], CROSS):
                _probe(probes, lines, line, rows, columns, n + 1)
            # The mean saliency under a window comes from the coarse grid, and the window's own sum from the full one.
            normalisers = Sums(
                choice.normalisers.fixation / choice.window_sums.fixation * sums.fixation / area,
                choice.normalisers.post / choice.window_sums.post * sums.post / area,
                sums.tag / area,
            )
            update_attention(probes, n, normalisers)
            update_tagging(probes, n, choice.relaxations, normalisers.tag, last_tag_sum)
            pending, last_tag_sum = commit(choice), normalisers.tag
            if not trials.wanted[start + n + 1]:
                continue

            weights = sharpen(work, p, choice, path.cells, math.nan)
            _average_cross(work.lines, path.cells, lines, fine.cells)
            whole, status = finish_map(work, path, p, hooks, row, n, combine(work, weights, cross))
            if status == INVALID:  # a factor that vanishes may only have fallen between the coarse cells
                return status
            sharpen(probes, p, choice, path.cells, weights.top)
            combine(probes, weights, cross)
            x, y = (columns[n + 1] + 0.5) / fine.cells * path.width, (rows[n + 1] + 0.5) / fine.cells * path.height
            here = min(fine.saliency[start + n] * (fine.cells / 128) ** 2, 1.0)
            local = Local(here, local_saliency(path, n).peak_share)
            context = Context(hooks, probes, path, n, local, Cells(x, y, 1, 1, n + 1))
            value, _ = apply_factors(context, row, probes.priority[at(0, n + 1)])
            if probes.returned[0] != work.returned[0]:
                value *= 2.0 ** (probes.returned[0] - work.returned[0])
            # Windows far narrower than a coarse cell can overflow the probes.
            estimate = min(value / whole / area, 1.0) if value >= 0 else 0.0
            probability[offset + n + 1] = max(estimate, p.zeta_floor / fine.cells**2)
    return ALL_WELL
