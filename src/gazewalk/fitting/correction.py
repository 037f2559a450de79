"""Estimates that can be compared between conditions whose maps differ.

Each condition is fitted as a whole, on its own maps, which are recalibrated together with the dynamics. That removes
most of the bias that estimated maps cause. What is left is measured by simulating the null: equal parameters on
those maps, with the maps estimated again and the fits made again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gazewalk.analysis.effects import COMMON_SD
from gazewalk.arrays import Bools, Ints, fingerprint, generator
from gazewalk.data.scanpaths import Scanpaths, concatenate
from gazewalk.density.base import Densities
from gazewalk.density.recalibrated import Recalibration
from gazewalk.fitting.conditions import ConditionFit, fit_condition
from gazewalk.fitting.method import METHOD_VERSION
from gazewalk.models.definition import NOISE
from gazewalk.models.experiment import experiment_identity
from gazewalk.models.model import Model
from gazewalk.models.simulation import simulate

NULL_SIMULATIONS = 3
MOST_CELLS = 64
# The simulated maps lack whatever detail the data could not show, so the bias is known to about this share of itself.
BIAS_DOUBT = 0.35
_FARTHEST_OBSERVER = 1.5  # in the prior's SDs
# A map's errors add to the share of random targets. Their bias is thus the same for every ζ, but not for every log ζ.
NOISE_SHARE = "zeta"


def with_comparable_timer(model: Model) -> Model:
    """t_alpha and t_beta change with how peaked the maps are, and the centred timer's parameters do not."""
    return model.variant(timing="centered") if "t_alpha" in model.timer_parameters else model


def _with_noise_share(values: pd.DataFrame) -> pd.DataFrame:
    """From a column for each parameter."""
    return values.assign(**{NOISE_SHARE: 10 ** values[NOISE]}) if NOISE in values else values


def _units_with_noise_share(units: pd.DataFrame) -> pd.DataFrame:
    """In place of the rows of its logarithm."""
    logs = units[is_noise := units["parameter"] == NOISE]
    share, error = 10 ** logs["estimate"], np.sqrt(logs["error_variance"])
    slope = share * np.sinh(np.log(10) * error) / error
    shares = logs.assign(
        **{name: share + slope * (each - logs["estimate"]) for name, each in logs.filter(like="mean").items()},
        **{name: slope**2 * logs[name] for name in ("error_variance", "prior_variance")},
        parameter=NOISE_SHARE,
        estimate=share,
        sd=slope * logs["sd"],
    )
    return pd.concat([units[~is_noise], shares]).sort_index()


@dataclass(frozen=True, eq=False)
class Correction:
    model: Model  # with any shared parameters fixed
    typical: Mapping[str, float]  # where the climbs start
    data: Scanpaths
    training: Bools  # for each trial
    units: Sequence[str]  # the columns that tell observers' fits apart
    conditions: Sequence[str]
    # From any such data to each condition's own maps, and then the study's where those are others.
    maps_of: Callable[[Scanpaths], Sequence[Densities]]
    seed: int
    also_uncorrected: bool = False

    @cached_property
    def _maps(self) -> Sequence[Densities]:
        return self.maps_of(self.data)

    @cached_property
    def _seed(self) -> str:
        labels = [self.data.trials[name].tolist() for name in ("image", *self.units, *self.conditions)]
        maps = [each.fingerprint(self.data) for each in self._maps]
        return fingerprint(
            self.data.fingerprint, self.data.recorded.fingerprint, labels, maps, self.training, self.seed
        )

    @property
    def identity(self) -> str:
        given = self.model.identity, *self.model.learned.values(), self.data.pretrial, dict(self.typical)
        read = experiment_identity(self.model, self.data, self._maps[0])
        return fingerprint(self._seed, *given, *read, self.also_uncorrected, METHOD_VERSION)

    @cached_property
    def _unit(self) -> Ints:
        return self.data.trials.groupby(list(self.units), sort=False).ngroup().to_numpy()

    @cached_property
    def _members(self) -> list[Ints]:
        """Each condition's trials."""
        return list(self.data.groups(self.conditions).values())

    def _recalibration(self, data: Scanpaths, maps: Sequence[Densities]) -> Recalibration:
        return Recalibration(data, maps, min(maps[0].cells, MOST_CELLS))

    def _fits(
        self, data: Scanpaths, start: Mapping[str, float], like: Sequence[ConditionFit], jobs: int | None
    ) -> list[ConditionFit]:
        maps, model, fits = self.maps_of(data) if like else self._maps, with_comparable_timer(self.model), []
        for k, trials in enumerate(self._members):
            own = data.take(trials := trials[self.training[trials]])
            first = like[k] if like else None
            fits.append(
                fit_condition(model, own, self._unit[trials], self._recalibration(own, maps), start, first, jobs)
            )
        return fits

    def _table(self, fits: Sequence[ConditionFit]) -> pd.DataFrame:
        table = pd.concat(dict(enumerate(fit.units for fit in fits)), names=["condition"]).reset_index(level=0)
        return table.assign(subject=self._labels["subject"].to_numpy()[table["unit"]])

    @cached_property
    def _labels(self) -> pd.DataFrame:
        """Of each unit."""
        return self.data.trials[list(self.units)].drop_duplicates().reset_index(drop=True)

    def _null_values(self, table: pd.DataFrame, center: pd.Series) -> pd.DataFrame:
        """Each observer's parameters, the same in all conditions. They vary as much as the real observers' do."""
        rows = table.assign(offset=table["mean"] - table["estimate"], noise=table["sd"] ** 2)
        observers, priors = rows.groupby(["subject", "parameter"]), with_comparable_timer(self.model).priors
        offsets, noise = observers["offset"].mean().unstack(), (observers["noise"].mean() / observers.size()).unstack()
        offsets = (offsets * np.sqrt((1 - noise.mean() / offsets.var()).clip(lower=0))).fillna(0)
        for name, offset in offsets.items():
            middle, prior = priors[name].to_normal(np.array(center[name])), priors[name]
            slope = np.diff(prior.from_normal(middle + np.array([-0.1, 0.1])))[0] / 0.2
            offsets[name] = prior.from_normal(middle + (offset / slope).clip(-_FARTHEST_OBSERVER, _FARTHEST_OBSERVER))
        return offsets

    def _null_study(
        self, fits: Sequence[ConditionFit], values: pd.DataFrame, rng: np.random.Generator, jobs: int | None
    ) -> Scanpaths:
        """All trials at their recorded length, since the maps use all of that."""
        parts = []
        for fit, trials in zip(fits, self._members, strict=True):
            template = self.data.recorded.take(trials)
            maps = self._recalibration(template, self._maps).densities(fit.coefficients)
            own = fit.model.values(
                values.reindex(template.trials["subject"])[list(fit.model.priors)].fillna(values.mean())
            )
            parts.append(simulate(fit.model, template, maps, own, rng, jobs))
        return concatenate(parts).take(np.argsort(np.concatenate(self._members))).cut_like(self.data)

    def _uncorrected(self, jobs: int | None) -> pd.DataFrame:
        """The same fits on the study's maps as they are."""
        fits = []
        for trials in self._members:
            own = self.data.take(trials := trials[self.training[trials]])
            maps = self._recalibration(own, self._maps[-1:]).densities(np.zeros(0))
            fits.append(fit_condition(self.model, own, self._unit[trials], maps, self.typical, jobs=jobs))
        return self._table(fits)[["unit", "parameter", "mean"]].rename(columns={"mean": "uncorrected"})

    def run(self, jobs: int | None = 1) -> pd.DataFrame:
        """A row for each unit and parameter, as `parameter_effects` takes it."""
        fits, rng = self._fits(self.data, self.typical, (), jobs), generator(self._seed, "null")
        table, center = self._table(fits).reset_index(drop=True), pd.DataFrame(fit.estimates for fit in fits).mean()
        values = self._null_values(table, center)
        nulls = [
            self._fits(self._null_study(fits, values, rng, jobs), center.to_dict(), fits, jobs)
            for _ in range(NULL_SIMULATIONS)
        ]
        table, values = _units_with_noise_share(table), _with_noise_share(values)
        simulated = pd.concat(pd.DataFrame(fit.estimates for fit in null) for null in nulls)
        found = _with_noise_share(simulated).groupby(level=0)
        true = pd.DataFrame(values.reindex(self.data.trials["subject"].iloc[own]).mean() for own in self._members)
        errors = pd.DataFrame({"bias": (found.mean() - true).stack(), "spread": found.var().stack()})
        table = table.join(errors, on=["condition", "parameter"])
        bias, noise = table["bias"].fillna(0), table["error_variance"]
        # Where simulations vary more than their data explain, the maps' own noise moves all observers together.
        excess = (table["spread"] / noise).groupby(table["parameter"]).transform("mean").fillna(1).clip(lower=1)
        doubt = table["prior_variance"] + noise * (excess - 1 + excess / len(nulls)) + (BIAS_DOUBT * bias) ** 2
        means = table.filter(like="mean").sub(bias, axis="index")
        converged = all(fit.converged for each in (fits, *nulls) for fit in each)
        table = table[["unit", "parameter", "sd"]].assign(**means, **{COMMON_SD: np.sqrt(doubt)}, converged=converged)
        if self.also_uncorrected:
            table = table.merge(self._uncorrected(jobs), how="left")
        labels = self._labels.take(table["unit"]).reset_index(drop=True)
        return pd.concat([labels, table.drop(columns="unit")], axis="columns")
