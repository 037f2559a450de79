"""Fixations in one trial's samples: what lies between Engbert–Kliegl saccades and losses of the eye."""

import math

import numpy as np

from gazewalk.arrays import Bools, Floats, Ints
from gazewalk.data.settings import RawSettings
from gazewalk.errors import missing_extra

FEWEST_IN_A_TRIAL = 7  # samples, for a velocity
_THESIS_SAMPLES = 6  # 6 ms at its 1000 Hz, and 12 ms at its 500 Hz
_SHORTEST_SACCADE_SECONDS = (0.006, 0.012)
_FIVE_POINT_FROM_HZ = 150  # below this, five samples span more than a small saccade
_FIXED_THRESHOLD = 30.0  # °/s, EyeLink's, for gaze so coarsely rounded that its median-based SD is zero
_SHORTEST_FIXATION_SECONDS = 0.04


def _runs(mask: Bools) -> Ints:
    """The stretches where a mask is true, as rows of (first, one past the last)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _covered(runs: Ints, length: int) -> Bools:
    steps = np.bincount(runs[:, 0], minlength=length + 1) - np.bincount(runs[:, 1], minlength=length + 1)
    return np.cumsum(steps)[:-1] > 0


def fewest_samples(rate_hz: float) -> int:
    """The thesis's six samples, or as many as keep the shortest saccade within its 6 to 12 ms."""
    least, most = (math.ceil(round(seconds * rate_hz, 1)) for seconds in _SHORTEST_SACCADE_SECONDS)
    return max(min(_THESIS_SAMPLES, most), least, 1)


def bridged(gaze: Floats, longest: float) -> Floats:
    """With straight lines across losses of up to `longest` samples, which are too short for a blink."""
    lost = np.isnan(gaze.sum(axis=1))
    gaps = _runs(lost)
    gaps = gaps[(np.diff(gaps)[:, 0] <= longest) & (gaps[:, 0] > 0) & (gaps[:, 1] < len(gaze))]
    gaze = np.where(lost[:, None], np.nan, gaze)
    if len(gaps):
        missing, known = np.flatnonzero(_covered(gaps, len(gaze))), np.flatnonzero(~lost)
        for values in gaze.T:
            values[missing] = np.interp(missing, known, values[known])
    return gaze


def _fast_runs(gaze: Floats, measured: Bools, rate_hz: float, settings: RawSettings) -> Ints:
    """Every stretch above the velocity threshold, however short."""
    try:
        from pymovements.events.detection.microsaccades import compute_threshold, microsaccades
        from pymovements.transforms.numpy import pos2vel
    except ImportError:
        raise missing_extra("Finding fixations in raw gaze", "raw") from None
    velocity = pos2vel(gaze, rate_hz, "smooth" if rate_hz >= _FIVE_POINT_FROM_HZ else "neighbors")
    known = velocity[measured & ~np.isnan(velocity).any(axis=1)]
    with np.errstate(invalid="ignore"):  # in a steady drift, that variance can be negative
        spread = compute_threshold(known, "engbert2003") if len(known) else np.zeros(2)
    spread = np.where(spread > 1e-6, spread, _FIXED_THRESHOLD / settings.threshold_sd)
    found = microsaccades(velocity, minimum_duration=0, threshold=spread, threshold_factor=settings.threshold_sd).frame
    return np.column_stack([found["onset"].to_numpy(), found["offset"].to_numpy() + 1]).astype(np.int64)


def _interruptions(gaze: Floats, fast: Ints, rate_hz: float, settings: RawSettings) -> Bools:
    """Saccades with their oscillations, and losses with the lid's movements around them."""
    fewest = settings.min_samples or fewest_samples(rate_hz)
    saccades = [
        (first, end)
        for first, end in fast[np.diff(fast)[:, 0] >= fewest].tolist()
        if math.hypot(*np.ptp(gaze[first:end], axis=0)) >= settings.min_amplitude_deg
        or math.dist(gaze[max(first - 1, 0)], gaze[min(end, len(gaze) - 1)]) >= settings.min_amplitude_deg
    ]
    losses = _runs(np.isnan(gaze[:, 0]))
    events = np.concatenate([np.array(saccades, np.int64).reshape(-1, 2), losses])
    # An event takes in whatever fast movement starts soon after its end. The lid moves before a loss too.
    window = settings.oscillation_ms / 1000 * rate_hz
    if len(fast):
        last = np.searchsorted(fast[:, 0], events[:, 1] + window) - 1
        events[:, 1] = np.maximum(events[:, 1], np.where(last >= 0, fast[last, 1], 0))
        first = np.searchsorted(fast[:, 1], losses[:, 0] - window, side="right")
        events[len(saccades) :, 0] = np.minimum(losses[:, 0], np.append(fast[:, 0], len(gaze))[first])
    return _covered(events, len(gaze))


def detect(gaze: Floats, rate_hz: float, settings: RawSettings) -> tuple[Ints, Bools]:
    """Fixations as rows of (first sample, one past the last), and whether the eye was lost since the one before.

    `gaze` has a row of x and y in degrees for each tick of the clock, with NaN where the eye was lost.
    """
    measured = ~np.isnan(gaze.sum(axis=1))
    gaze = bridged(gaze, settings.bridge_ms / 1000 * rate_hz)
    still = _runs(~_interruptions(gaze, _fast_runs(gaze, measured, rate_hz, settings), rate_hz, settings))
    measured_before = np.append(0, np.cumsum(measured))
    long_enough = np.diff(still)[:, 0] >= _SHORTEST_FIXATION_SECONDS * rate_hz
    fixations = still[long_enough & (np.diff(measured_before[still])[:, 0] > 0)]
    lost_so_far = np.cumsum(np.isnan(gaze[:, 0]))[fixations[:, 0]]
    return fixations, np.diff(lost_so_far, prepend=lost_so_far[:1]) > 0
