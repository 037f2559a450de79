"""Factors that follow the training data's own saccades (chapter 2 of Rothkegel 2018)."""

from typing import Any

import numpy as np
from scipy import ndimage

from gazewalk.arrays import Floats
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.models.kernel.vector.angles import finite_angle
from gazewalk.models.kernel.vector.lanes import Lanes, lookup
from gazewalk.models.kernel.vector.powers import ROUNDER
from gazewalk.models.kernel.views import Candidates, Step
from gazewalk.models.mechanisms import Mechanism

_LONGEST = 20.0  # degrees
_RINGS, _SECTORS = 200, 180
_FLOOR = 0.01  # the share of the probability that is spread evenly
_LEAST_TURNS = 10


def _turns(training: Scanpaths) -> tuple[Floats, Floats]:
    """The amplitude of each saccade that follows another, and its turning angle in radians."""
    steps = np.diff(training.column("x") - 1j * training.column("y"))
    known = training.follows[1:] & (steps != 0)
    second = np.flatnonzero(known[1:] & known[:-1] & (abs(steps[1:]) < _LONGEST)) + 1
    if len(second) < _LEAST_TURNS:
        raise InputError(
            "Momentum is learnt from pairs of saccades, but the training data "
            f"have {len(second)}. It needs {_LEAST_TURNS}."
        )
    return abs(steps[second]), np.angle(steps[second] / steps[second - 1])


def _sectors_to_smooth(count: int, dimensions: int) -> float:
    """Scott's rule, for a spread of 45°: the peaks straight on and back are far narrower than the whole circle."""
    return float(_SECTORS / 8 * count ** (-1 / (dimensions + 4)))


def _learn_turns(training: Scanpaths, _: Densities) -> Floats:
    angles = _turns(training)[1]
    counts = np.histogram(angles, _SECTORS, (-np.pi, np.pi))[0].astype(np.float64)
    smooth = ndimage.gaussian_filter1d(counts, _sectors_to_smooth(len(angles), 1), mode="wrap")
    return (1 - _FLOOR) * smooth / smooth.mean() + _FLOOR


def _learn_amplitudes_and_turns(training: Scanpaths, _: Densities) -> Floats:
    """A density by area, as [ring, sector]. An extra ring lies beyond 20°, and an extra sector has no direction."""
    amplitudes, angles = _turns(training)
    counts = np.histogram2d(amplitudes, angles, (_RINGS, _SECTORS), ((0, _LONGEST), (-np.pi, np.pi)))[0]
    rings = 0.5 * amplitudes.std() * len(angles) ** (-1 / 6) / _LONGEST * _RINGS
    smooth = ndimage.gaussian_filter(
        counts, (max(rings, 1), _sectors_to_smooth(len(angles), 2)), mode=("reflect", "wrap")
    )
    # A ring's area grows with its radius, so the same count is spread more thinly there.
    areas = (2 * np.arange(_RINGS)[:, None] + 1) / _RINGS**2 / _SECTORS
    by_area = smooth / smooth.sum() / areas
    table = np.pad(np.column_stack([by_area, by_area.mean(axis=1)]), ((0, 1), (0, 0)))
    return ((1 - _FLOOR) * table + _FLOOR).ravel()


def _turn(target: Candidates, step: Step, _: Any) -> Lanes:
    """Turns are as likely as in the training data."""
    sector = (finite_angle(target.sin_turn, target.cos_turn) / (2 * np.pi) + 0.5) * _SECTORS
    return np.where(step.last_amplitude > 0, lookup(step.table, sector), 1.0)


def _amplitude_and_turn(target: Candidates, step: Step, _: Any) -> Lanes:
    sector = np.minimum((finite_angle(target.sin_turn, target.cos_turn) / (2 * np.pi) + 0.5) * _SECTORS, _SECTORS - 0.5)
    ring = np.minimum(target.amplitude * (_RINGS / _LONGEST) - 0.5 + ROUNDER - ROUNDER, _RINGS)
    return lookup(step.table, ring * (_SECTORS + 1) + np.where(step.last_amplitude > 0, sector, _SECTORS))


TURN = Mechanism("turning_angles", _turn, learn=_learn_turns)
AMPLITUDE_AND_TURN = Mechanism("amplitudes_and_turning_angles", _amplitude_and_turn, learn=_learn_amplitudes_and_turns)
