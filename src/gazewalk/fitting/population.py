"""The design of a partially pooled fit, and the population's quantities in the parameters' own units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gazewalk.arrays import Floats, Ints, fingerprint
from gazewalk.inference.joint.hierarchy import Hierarchy
from gazewalk.models.parameters import Prior


class Contrast(NamedTuple):
    """Weights on a typical observer's values at these rows of predictors."""

    name: str
    rows: Floats
    weights: Floats


class Quantity(NamedTuple):
    parameter: str
    kind: str
    term: str


@dataclass(frozen=True, eq=False)
class Population:
    observer: Ints  # of each unit, counted from 0 and in order
    predictors: Floats  # [unit, predictor], with the intercept first
    contrasts: tuple[Contrast, ...] = ()

    @property
    def identity(self) -> str:
        return fingerprint(self.observer, self.predictors, *(part for each in self.contrasts for part in each))

    def _sd_terms(self) -> list[str]:
        return ["observer × condition", "observer"] if self.observer[-1] + 1 < len(self.observer) else ["observer"]

    def names(self, parameters: Mapping[str, Prior]) -> Iterator[tuple[str, Quantity]]:
        """Each quantity's name in a stored posterior, and what it is."""
        for name in parameters:
            yield f"{name}.mean", Quantity(name, "mean", "population")
            for term in self._sd_terms():
                yield f"{name}.sd_{term.split()[-1]}", Quantity(name, "sd", term)
            for number, contrast in enumerate(self.contrasts, 1):
                yield f"{name}.contrast{number}", Quantity(name, "contrast", contrast.name)

    def values(self, hierarchy: Hierarchy, priors: Mapping[str, Prior], coefficients: Floats, roots: Floats) -> Floats:
        """As [..., quantity], in the order of `names`."""
        effects, sds = hierarchy.effects(coefficients), roots.reshape(*roots.shape[:-1], -1, len(priors)) ** 2
        parts = []
        for k, prior in enumerate(priors.values()):
            center, sd = effects[..., :1, k], sds[..., k]
            parts += [prior.from_normal(center), (prior.from_normal(center + sd) - prior.from_normal(center - sd)) / 2]
            parts += [
                prior.from_normal(effects[..., k] @ each.rows.T) @ each.weights[:, None] for each in self.contrasts
            ]
        return np.concatenate(parts, axis=-1)
