"""One estimate of a model's parameters from all of a condition's trials, on maps that are recalibrated with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.recalibrated import Recalibration
from gazewalk.fitting.blocks import Block, blocks
from gazewalk.inference.influence import influence
from gazewalk.inference.optimise import Peak, Surface, climb
from gazewalk.inference.sensitivity import POWERS
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.model import Model

_TOLERANCE = 0.05  # nats


@dataclass(frozen=True)
class _Summit:
    block: Block
    surface: Surface  # over the block's coordinates, and then any others
    peak: Peak
    unit: Ints  # of each observation

    @property
    def estimates(self) -> dict[str, float]:
        own = self.peak.point[0, : len(self.block.priors)]
        return dict(zip(self.block.priors, self.block.to_parameters(own).tolist(), strict=True))

    def units(self) -> pd.DataFrame:
        units, numbers, sizes = np.unique(self.unit, return_inverse=True, return_counts=True)
        block, count, found = self.block, len(self.block.priors), influence(self.surface, self.peak, numbers)
        point, covariance = found.point[:count], found.covariance[:count, :count]
        value, sd = block.to_parameters(point), np.sqrt(covariance.diagonal())
        slope = (block.to_parameters(point + sd) - block.to_parameters(point - sd)) / (2 * sd)
        by_prior = slope * (covariance @ (block.log_priors(point + 1e-4) - block.log_priors(point - 1e-4)) / 2e-4)
        means = value + slope * found.pulls[:, :count]
        columns = {
            "unit": units[:, None],
            "parameter": np.array(list(block.priors)),
            "estimate": value,
            "mean": means,
            **{f"mean_{name}": means + by_prior * (power - 1) for name, power in POWERS.items()},
            "sd": slope * sd * np.sqrt(sizes.sum() / sizes)[:, None],
            "error_variance": (slope * sd) ** 2,
            "prior_variance": slope**2 * found.prior_variance[:count],
        }
        return pd.DataFrame({name: np.broadcast_to(each, means.shape).ravel() for name, each in columns.items()})


@dataclass(frozen=True)
class ConditionFit:
    model: Model
    estimates: dict[str, float]
    coefficients: Floats  # of the recalibration
    converged: bool
    units: pd.DataFrame | None
    """A row for each unit and parameter. Its `mean` is where that unit alone would put the estimate, to first order,
    and `sd` is that value's error. The units' spread thus gives the estimate's error, the recalibration's included."""


def _with_recalibration(block: Block, maps: Recalibration) -> Surface:
    """Its coefficients are the last coordinates."""
    count, likelihood = len(block.priors), block.likelihood

    @lru_cache(maxsize=1)
    def on_maps(*coefficients: float) -> Likelihood:
        return replace(likelihood, trials=likelihood.trials._replace(saliency=maps.stack(np.array(coefficients))))

    def terms(points: Floats) -> Floats:
        return np.vstack([on_maps(*each[count:]).spatial(block.values(each[:count])) for each in points[:, 0]])

    return Surface(terms, np.zeros(count + len(maps), bool))


def _climbed(block: Block, surface: Surface, start: Mapping[str, float], further: Floats, unit: Ints) -> _Summit:
    """The coordinates that follow the block's own start at `further`."""
    defaults = block.likelihood.model.parameters
    point = [prior.to_normal(np.array(start.get(name, defaults[name].default))) for name, prior in block.priors.items()]
    return _Summit(
        block, surface, climb(surface, np.r_[np.clip(point, -3, 3), further][None, None], _TOLERANCE)[0], unit
    )


def fit_condition(
    model: Model,
    data: Scanpaths,
    unit: Ints,
    maps: Densities | Recalibration,
    start: Mapping[str, float],
    like: ConditionFit | None = None,
    jobs: int | None = 1,
) -> ConditionFit:
    """`unit` has a number for each trial. A simulation's fit starts from the maps of the one that it is `like`."""
    of_fixation, summits = unit[data.trial_of], []
    coefficients: Floats = np.zeros(0)
    if isinstance(maps, Recalibration):
        first = like.coefficients if like else np.zeros(len(maps))
        untimed = model.with_timer(None).completed_on(data, at_first := maps.densities(first))
        likelihood = Likelihood.of(untimed, data, at_first, jobs)
        block = blocks(likelihood).get("space", Block(likelihood, {}, is_timer=False))
        surface = _with_recalibration(block, maps)
        summits.append(_climbed(block, surface, start, first, of_fixation[data.position_scored]))
        coefficients = summits[0].peak.point[0, len(block.priors) :]
        model, maps = model.with_learned(untimed.learned), maps.densities(coefficients)
    model = (model if data.duration_scored.any() else model.with_timer(None)).completed_on(data, maps)
    for block in blocks(Likelihood.of(model, data, maps, jobs)).values():
        if block.is_timer or not len(coefficients):
            observed = of_fixation[data.duration_scored if block.is_timer else data.position_scored]
            summits.append(_climbed(block, block.surface(exact=True), start, np.zeros(0), observed))
    return ConditionFit(
        model,
        {name: value for each in summits for name, value in each.estimates.items()},
        coefficients,
        all(each.peak.reached for each in summits),
        None if like else pd.concat([each.units() for each in summits if each.block.priors], ignore_index=True),
    )
