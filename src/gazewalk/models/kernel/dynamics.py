"""How attention and tagging move through the phases of a fixation (Eqs. 5–7).

The phases are linear, so the last fixation's pre phase and this one's post and main phases fold
into one update of each map. Committing a pre phase therefore only notes its length.
"""

import math
from typing import NamedTuple

from gazewalk.arrays import Floats, Singles
from gazewalk.models.kernel.layout import (
    ATTENTION_TERMS,
    FIXATION_WINDOW,
    POST_WINDOW,
    RETURN_ZONES,
    TAG_WINDOWS,
    TINY,
    UNIT,
    ParameterRow,
    Scanpath,
    Workspace,
    in_turn,
)
from gazewalk.models.kernel.vector.lanes import (
    WIDTH,
    Lanes,
    compiled,
    fma,
    largest,
    load,
    maximum,
    spread,
    store,
    where_positive,
)
from gazewalk.models.kernel.windows import Sums, place_start, place_windows, saliency_masses

_SHORTEST_MAIN_PHASE = 0.01


class Pending(NamedTuple):
    """What the last fixation leaves for the next update."""

    pre: float
    tag_sum: float


class Relaxations(NamedTuple):
    """The weights of one update. Attention's are in `Workspace.by_zones`, since they differ by return zone."""

    tagging_kept: float
    tag: float
    last_tag: float
    pre: float  # the length of the pre phase that follows


class Choice(NamedTuple):
    """The state at the moment when a target is chosen."""

    attention_peak: float
    tagging_peak: float
    relaxations: Relaxations
    window_sums: Sums
    normalisers: Sums


@compiled
def flushed(value: float) -> float:
    """Zero in place of what would be a denormal float32."""
    return value if value > 2.0**-125 else 0.0


@compiled
def _relaxation(rate: float, seconds: float) -> tuple[float, float]:
    """The shares of the old map and of the input after a phase, each to full relative precision."""
    exponent = -rate * seconds
    if exponent > -0.5:
        gained = -math.expm1(exponent)
        return 1 - gained, gained
    kept = math.exp(exponent)
    return kept, 1 - kept


@compiled
def reset(work: Workspace, p: ParameterRow, start_sum: float) -> Pending:
    """Set attention to the start window, if there is a central start, and tagging to zero."""
    lines = work.lines
    for strip in range(len(work.attention)):
        along_x = fma(load(lines, POST_WINDOW, strip * WIDTH), p.central_start * UNIT / start_sum, TINY)
        for i in range(work.attention.shape[1]):
            store(work.attention, strip, i, fma(along_x, lines[POST_WINDOW + 1, i], TINY))
            store(work.tagging, strip, i, TINY)
        # An earlier trial's windows have no weight, but could still show in the last bit.
        for line in range(TAG_WINDOWS, ATTENTION_TERMS):
            store(lines, line, strip * WIDTH, 0.0)
    return Pending(0.0, 1.0)


@compiled
def begin(work: Workspace, path: Scanpath, p: ParameterRow) -> Pending:
    """Set the maps to their state at image onset."""
    return reset(work, p, place_start(work.lines, path, p))


@compiled
def phases(path: Scanpath, p: ParameterRow, n: int, next_follows: bool) -> tuple[float, float, float]:
    """The seconds of fixation n's post, main and pre phases."""
    post = min(path.duration[n], p.tau_post) if path.follows[n] else 0.0
    has_pre = next_follows and path.duration[n] - post > p.tau_pre + _SHORTEST_MAIN_PHASE + 1e-9
    pre = p.tau_pre if has_pre else 0.0
    return post, path.duration[n] - post - pre, pre


@compiled
def relax(
    by_zones: Floats, path: Scanpath, p: ParameterRow, n: int, last_pre: float, next_follows: bool
) -> Relaxations:
    """Fill `by_zones[2 · in the last zone + in this zone]` with the weights of old attention and of its two windows."""
    post, main, pre = phases(path, p, n, next_follows)
    main_rate = p.omega_cb if n == 0 and p.central_start else p.omega_a
    pre_phases = _relaxation(p.omega_a, last_pre), _relaxation(p.omega_for, last_pre)
    post_phases = _relaxation(p.omega_a, post), _relaxation(p.omega_for, post)
    main_phases = _relaxation(main_rate, main), _relaxation(p.omega_for, main)
    for zones in range(4):
        pre_kept, pre_gained = pre_phases[zones // 2]
        post_kept, post_gained = post_phases[zones % 2]
        main_kept, main_gained = main_phases[zones % 2]
        by_zones[zones, 0] = pre_kept * post_kept * main_kept
        by_zones[zones, 1] = pre_gained * post_kept * main_kept + main_gained
        by_zones[zones, 2] = post_gained * main_kept

    pre_kept, pre_gained = _relaxation(p.omega_f, last_pre)
    kept, gained = _relaxation(p.omega_f, post + main)
    return Relaxations(flushed(pre_kept * kept), gained, pre_gained * kept, pre)


@compiled
def _weigh_zones(work: Workspace, n: int, normalisers: Sums) -> None:
    """Fill the lines of ATTENTION_TERMS."""
    lines, (zone, last_zone) = work.lines, in_turn(RETURN_ZONES, n)
    scales = 1.0, UNIT / normalisers.fixation, UNIT / normalisers.post
    for term in range(3):
        neither, this = (
            flushed(work.by_zones[0, term] * scales[term]),
            flushed(work.by_zones[1, term] * scales[term]),
        )
        last, both = (
            flushed(work.by_zones[2, term] * scales[term]),
            flushed(work.by_zones[3, term] * scales[term]),
        )
        for j in range(0, lines.shape[1], WIDTH):
            in_zone, in_last_zone = load(lines, zone, j), load(lines, last_zone, j)
            shape = load(lines, FIXATION_WINDOW if term == 1 else POST_WINDOW, j) if term else spread(1.0)
            in_this_row = where_positive(in_zone, this, neither)
            in_both_rows = where_positive(in_last_zone, where_positive(in_zone, both, last), in_this_row)
            by_row = spread(neither), in_this_row, where_positive(in_last_zone, last, neither), in_both_rows
            for zones in range(4):
                store(lines, ATTENTION_TERMS + 3 * zones + term, j, fma(by_row[zones], shape, TINY if term else 0.0))


@compiled
def _zones_of_row(lines: Singles, n: int, row: int) -> int:
    zone, last_zone = in_turn(RETURN_ZONES, n)
    return int(lines[zone + 1, row] + 2 * lines[last_zone + 1, row])


@compiled
def attended(old: Lanes, kept: Lanes, saliency: Lanes, x: Lanes, y: float, post_x: Lanes, post_y: float) -> Lanes:
    """A ← kept · A + S · (fixation window + post window). A window is its weighted profiles' product."""
    return fma(saliency, fma(x, y, fma(post_x, post_y, TINY)), fma(old, kept, TINY))


@compiled
def tagged(old: Lanes, kept: float, x: Lanes, y: float, last_x: Lanes, last_y: float) -> Lanes:
    """F ← kept · F + this fixation's tag + the last one's."""
    return fma(old, kept, fma(x, y, fma(last_x, last_y, TINY)))


@compiled
def update_attention(work: Workspace, n: int, normalisers: Sums) -> float:
    """Returns the largest cell."""
    _weigh_zones(work, n, normalisers)
    lines, rows, peak, first = work.lines, work.attention.shape[1], spread(0.0), 0
    while first < rows:
        zones, end = _zones_of_row(lines, n, first), first + 1
        while end < rows and _zones_of_row(lines, n, end) == zones:
            end += 1
        terms = ATTENTION_TERMS + 3 * zones
        for strip in range(len(work.attention)):
            j = strip * WIDTH
            keep, fixation, post = load(lines, terms, j), load(lines, terms + 1, j), load(lines, terms + 2, j)
            for i in range(first, end):
                old, saliency = load(work.attention, strip, i), load(work.saliency, strip, i)
                down, post_down = lines[FIXATION_WINDOW + 1, i], lines[POST_WINDOW + 1, i]
                values = attended(old, keep, saliency, fixation, down, post, post_down)
                store(work.attention, strip, i, values)
                peak = maximum(peak, values)
        first = end
    return largest(peak)


@compiled
def update_tagging(work: Workspace, n: int, weights: Relaxations, tag_sum: float, last_tag_sum: float) -> float:
    """Returns the largest cell."""
    lines, (tag, last_tag) = work.lines, in_turn(TAG_WINDOWS, n)
    weight, last_weight = flushed(weights.tag * UNIT / tag_sum), flushed(weights.last_tag * UNIT / last_tag_sum)
    peak = spread(0.0)
    for strip in range(len(work.tagging)):
        along_x = fma(load(lines, tag, strip * WIDTH), weight, TINY)
        last_along_x = fma(load(lines, last_tag, strip * WIDTH), last_weight, TINY)
        for i in range(work.tagging.shape[1]):
            old, down, last_down = load(work.tagging, strip, i), lines[tag + 1, i], lines[last_tag + 1, i]
            values = tagged(old, weights.tagging_kept, along_x, down, last_along_x, last_down)
            store(work.tagging, strip, i, values)
            peak = maximum(peak, values)
    return largest(peak)


@compiled
def advance(work: Workspace, path: Scanpath, p: ParameterRow, n: int, pending: Pending, next_follows: bool) -> Choice:
    """Move the maps to the end of fixation n's main phase."""
    relaxations = relax(work.by_zones, path, p, n, pending.pre, next_follows)
    sums = place_windows(work.lines, path, p, n)
    fixation_mass, post_mass = saliency_masses(work.saliency, work.lines)
    normalisers = Sums(fixation_mass, post_mass, sums.tag)
    attention_peak = update_attention(work, n, normalisers)
    tagging_peak = update_tagging(work, n, relaxations, sums.tag, pending.tag_sum)
    return Choice(attention_peak, tagging_peak, relaxations, sums, normalisers)


@compiled
def commit(choice: Choice) -> Pending:
    """Commit the pre phase, now that the next fixation is known."""
    return Pending(choice.relaxations.pre, choice.window_sums.tag)
