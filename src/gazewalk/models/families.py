"""The families of z in log duration = log scale + spread · z."""

import math

import numpy as np
from scipy import special

from gazewalk.arrays import Floats
from gazewalk.models.mechanisms import Family
from gazewalk.models.parameters import POSITIVE, Domain, Parameter, Values, prior

_DEGREES, _STRAY_WIDTH = 12, 4


def _log_gamma_density(z: Floats, p: Values) -> Floats:
    return p["q"] * z - np.exp(z) - special.gammaln(p["q"])


def _draw_log_gamma(rng: np.random.Generator, p: Values, count: int) -> Floats:
    # Gamma(q) = Gamma(q + 1) · U^(1/q), whose logarithm does not underflow at a small q.
    return np.log(rng.standard_gamma(p["q"] + 1, count)) - rng.standard_exponential(count) / p["q"]


GAMMA = Family(
    "gamma",
    {"q": Parameter(5, "shape of the Gamma distribution of durations", POSITIVE, prior(3, 3, 0, 15))},
    _log_gamma_density,
    _draw_log_gamma,
)


def _log_normal(z: Floats, _: Values) -> Floats:
    return -0.5 * (z**2 + math.log(2 * math.pi))


def _draw_normal(rng: np.random.Generator, _: Values, count: int) -> Floats:
    return rng.normal(size=count)


def _draw_logistic(rng: np.random.Generator, _: Values, count: int) -> Floats:
    return rng.logistic(size=count)


def _log_logistic(z: Floats, _: Values) -> Floats:
    return -abs(z) - 2 * np.log1p(np.exp(-abs(z)))


def _student_t(z: Floats) -> Floats:
    height = math.exp(math.lgamma((_DEGREES + 1) / 2) - math.lgamma(_DEGREES / 2)) / math.sqrt(_DEGREES * math.pi)
    return height * (1 + z**2 / _DEGREES) ** (-(_DEGREES + 1) / 2)


def _log_skewed_t(z: Floats, p: Values) -> Floats:
    """Two halves of Student's t, one stretched and one squeezed, and a share of strays from a much wider one."""
    stretch, stray = np.exp(p["t_skew"]), p["t_stray"]
    usual = _student_t(np.maximum(z / stretch, -z * stretch)) * (2 / (stretch + 1 / stretch))
    with np.errstate(divide="ignore"):
        return np.log((1 - stray) * usual + stray / _STRAY_WIDTH * _student_t(z / _STRAY_WIDTH))


def _draw_skewed_t(rng: np.random.Generator, p: Values, count: int) -> Floats:
    stretch, z = np.exp(p["t_skew"]), rng.standard_t(_DEGREES, count)
    usual = np.where(rng.random(count) < stretch**2 / (1 + stretch**2), abs(z) * stretch, -abs(z) / stretch)
    return np.where(rng.random(count) < p["t_stray"], _STRAY_WIDTH * z, usual)


_SKEWED = {
    "t_skew": Parameter(
        0, "how much further long durations reach than short ones", Domain(-20, 20), prior(0, 0.5, -2, 2)
    ),
    "t_stray": Parameter(0.05, "share of durations that stray far from the rest", Domain(0, 1), prior(0, 0.1, 0, 1)),
}
FAMILIES = {
    family.name: family
    for family in (
        GAMMA,
        Family("log-normal", {}, _log_normal, _draw_normal),
        Family("log-logistic", {}, _log_logistic, _draw_logistic),
        Family("skewed log-t", _SKEWED, _log_skewed_t, _draw_skewed_t),
    )
}
