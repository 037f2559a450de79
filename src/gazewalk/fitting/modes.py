"""Whether draws fall into several modes, and whether the fits of a study fall into different ones."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from gazewalk.arrays import Floats

_BINS, _SMOOTHING = 128, 4
_DEEP_VALLEY, _LEAST_SHARE = 0.25, 0.03  # of the lower of the two tops, and of the draws on either side
_LEAST_GAP = 1.0  # in the prior's SDs
_MOST_IN_GAP = 0.005  # of all fits' draws


def _count(heights: Floats, total: float) -> int:
    lower_top = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    lesser_side = np.minimum(heights.cumsum(), heights[::-1].cumsum()[::-1])
    depths = np.where(lesser_side >= _LEAST_SHARE * total, heights / np.maximum(lower_top, 1e-300), 1)
    if depths[cut := depths.argmin()] > _DEEP_VALLEY:
        return 1
    return _count(heights[:cut], total) + _count(heights[cut:], total)


def count_modes(draws: Floats) -> int:
    """Parts of one parameter's draws that deep valleys keep apart."""
    low, high = np.quantile(draws, [0.005, 0.995])
    if high - low <= 1e-9 * abs(high):
        return 1
    heights = ndimage.gaussian_filter1d(np.histogram(draws, _BINS, (low, high))[0].astype(float), _SMOOTHING)
    return _count(heights, heights.sum())


def dividing_value(draws: Floats, peaks: Sequence[Floats], cell: float = -np.inf) -> float | None:
    """The middle of a wide and empty gap between fits, if it divides modes. `draws` are [fit, draw].

    It does where one fit has competing peaks on both sides, or where one side's windows are narrower than a `cell`.
    Otherwise the fits may just differ much. All values are on the scale where the prior is standard normal.
    """
    ordered = np.sort(np.median(draws, axis=1))
    if len(ordered) < 2 or (gaps := np.diff(ordered)).max() < _LEAST_GAP:
        return None
    low, high = ordered[gaps.argmax() :][:2]
    middle, margin = float(low + high) / 2, (high - low) / 6
    is_empty = (abs(draws - middle) < margin).mean() < _MOST_IN_GAP
    has_both = any((own < middle - margin).any() and (own > middle + margin).any() for own in peaks)
    return middle if is_empty and (has_both or low < cell < high) else None
