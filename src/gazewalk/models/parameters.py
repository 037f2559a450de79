"""Parameters and their priors. Bounds and being free are declared once, here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator
from scipy import special

from gazewalk.arrays import Floats
from gazewalk.errors import InputError, choices
from gazewalk.settings import Number, Positive, Settings

Values = Mapping[str, Floats]  # each parameter's value in each row of a batch


class Prior(Settings):
    """A normal distribution cut to the range from `low` to `high`."""

    mean: Number
    sd: Positive
    low: Number
    high: Number

    @model_validator(mode="after")
    def _has_mass(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be less than high ({self.high:g}).")
        if not self.low - 5 * self.sd < self.mean < self.high + 5 * self.sd:
            raise ValueError(f"the mean ({self.mean:g}) lies more than 5 SD outside the range. Move it, or widen sd.")
        return self

    def _tails_and_mass(self) -> tuple[float, float, float]:
        below, above = special.ndtr((self.low - self.mean) / self.sd), special.ndtr((self.mean - self.high) / self.sd)
        return below, above, 1 - below - above

    def from_normal(self, z: Floats) -> Floats:
        """The value at the same quantile as `z` has in a standard normal. Samplers work in z, which has no bounds."""
        below, above, mass = self._tails_and_mass()
        sign = np.where(z < 0, 1.0, -1.0)  # counting from the nearer tail keeps its precision
        value = self.mean + self.sd * sign * special.ndtri(np.where(z < 0, below, above) + mass * special.ndtr(-abs(z)))
        margin = 1e-12 * (self.high - self.low)  # a width's range may start at zero, but a width may not
        return np.clip(value, self.low + margin, self.high - margin)

    def to_normal(self, value: Floats) -> Floats:
        below, _, mass = self._tails_and_mass()
        return special.ndtri(np.clip((special.ndtr((value - self.mean) / self.sd) - below) / mass, 1e-15, 1 - 1e-15))

    @property
    def variance(self) -> float:
        return float(self.from_normal(special.ndtri((np.arange(10_000) + 0.5) / 10_000)).var())

    def log_density(self, value: Floats) -> Floats:
        inside = -0.5 * ((value - self.mean) / self.sd) ** 2 - math.log(
            self.sd * math.sqrt(2 * math.pi) * self._tails_and_mass()[2]
        )
        return np.where((value >= self.low) & (value <= self.high), inside, -np.inf)


def prior(mean: float, sd: float, low: float, high: float) -> Prior:
    return Prior(mean=mean, sd=sd, low=low, high=high)


@dataclass(frozen=True)
class Domain:
    """The values that mean something. Scoring takes any of them, whatever the prior."""

    low: float = -1e6
    high: float = 1e6
    excludes_low: bool = False

    def __str__(self) -> str:
        return f"{'above' if self.excludes_low else 'at least'} {self.low:g} and at most {self.high:g}"

    def holds(self, values: Floats) -> np.ndarray:
        return (values > self.low if self.excludes_low else values >= self.low) & (values <= self.high)


POSITIVE = Domain(0, 1e100, excludes_low=True)
NON_NEGATIVE = Domain(0, 1e100)


@dataclass(frozen=True)
class Parameter:
    """Free when it has a prior. Otherwise it is `default`, times the value of `follows` if that is set."""

    default: float | int  # a stored fit gives back the very number, since its text is part of a fit's seed
    meaning: str = ""
    domain: Domain = Domain()
    prior: Prior | None = None
    follows: str | None = None

    def fixed_at(self, name: str, value: float) -> Parameter:
        return replace(self, default=float(self.checked(name, value)), prior=None, follows=None)

    def freed(self, name: str, given: Prior | Mapping[str, float]) -> Parameter:
        prior = given if isinstance(given, Prior) else Prior.checked(given, f"The prior of {name}")
        if prior.low < self.domain.low or prior.high > self.domain.high:
            raise InputError(
                f"The prior of {name} runs from {prior.low:g} to {prior.high:g}, but {name} must be {self.domain}."
            )
        keeps_default = not self.follows and prior.low <= self.default <= prior.high
        return replace(
            self,
            default=self.default if keeps_default else float(prior.from_normal(np.zeros(()))),
            prior=prior,
            follows=None,
        )

    def checked(self, name: str, given: ArrayLike) -> Floats:
        try:
            values = np.asarray(given, np.float64)
        except TypeError, ValueError:
            raise InputError(f"{name} is {given!r}, which is not a number.") from None
        if not (valid := self.domain.holds(values)).all():
            raise InputError(f"{name} is {values[~valid].flat[0]:g}, but must be {self.domain}.")
        return values


def require_known(names: Mapping[str, object], parameters: Mapping[str, Parameter], model: str) -> None:
    for name in names:
        if name not in parameters:
            raise InputError(f"The model {model} has no parameter '{name}'. {choices(name, parameters)}")


def completed(parameters: Mapping[str, Parameter], given: Values) -> Values:
    """Every parameter in every row, from those that are given."""
    rows = max((np.size(values) for values in given.values()), default=1)
    values = {
        name: np.full(rows, given.get(name, parameter.default), np.float64) for name, parameter in parameters.items()
    }
    for name, parameter in parameters.items():
        if parameter.follows and name not in given:
            values[name] *= values[parameter.follows]
    return values
