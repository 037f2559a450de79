"""What users do with a model: score, predict and simulate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazewalk.arrays import Floats, Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.density.center_bias import center_bias
from gazewalk.density.supplied import densities_from_arrays
from gazewalk.errors import InputError, listing
from gazewalk.models import batches, scoring, simulation
from gazewalk.models.definition import Definition
from gazewalk.models.metrics import INFORMATION_GAIN, checked_metrics, map_metrics
from gazewalk.models.parameters import Values, completed, require_known
from gazewalk.models.record import ModelRecord, require_same_variant

SCORED_DRAWS = 200
_MOST_MAP_BYTES = 2 << 30


class Fitted(Protocol):
    """A posterior, as a model sees it."""

    @property
    def draws(self) -> pd.DataFrame: ...

    @property
    def chains(self) -> Mapping[str, Floats]: ...

    @property
    def learned(self) -> Mapping[str, Floats]: ...

    @property
    def learned_maps(self) -> Densities | None: ...

    @property
    def fixed(self) -> Mapping[str, float]: ...

    @property
    def record(self) -> ModelRecord: ...

    @property
    def model(self) -> Model: ...


Maps = Densities | Mapping[Any, ArrayLike]
type Parameters = Mapping[str, ArrayLike] | pd.DataFrame | Fitted | None


def is_fitted(parameters: object) -> TypeGuard[Fitted]:
    return hasattr(parameters, "learned") and not isinstance(parameters, pd.DataFrame | pd.Series)


def as_densities(maps: Maps) -> Densities:
    return maps if isinstance(maps, Densities) else densities_from_arrays(maps)


class Model(Definition):
    """A scanpath model. Baselines and SceneWalk alike are one of these.

    `maps` are densities, or a dict from image to array. `parameters` are values by name, with defaults for the
    rest, or a posterior of this variant. `jobs` is the number of threads, and defaults to all cores.
    """

    def score(
        self,
        data: Scanpaths,
        maps: Maps,
        parameters: Parameters = None,
        *,
        metrics: Sequence[str] = (),
        baseline: Densities | None = None,
        jobs: int | None = None,
        device: str | None = None,
    ) -> pd.DataFrame:
        """Score each fixation, given those before it.

        Parameters
        ----------
        data : Scanpaths
        maps : Densities or dict
        parameters : dict, DataFrame or Posterior, optional
            With a posterior, a trial's bits add up to log₂ of its mean likelihood over 200 of the draws.
        metrics : list of str
            Further columns: "information_gain" in bits over the baseline, and "nss" and "auc" of `predict`'s map.
        baseline : Densities, optional
            For the information gain. The default is the centre bias, from the fixations in `data` on other images.
        jobs : int, optional
            The number of threads. The default is all cores.
        device : {"cpu", "cuda"}, optional
            "cuda" scores on a GPU, and needs the extra `gpu`.

        Returns
        -------
        pandas.DataFrame
            A row for each fixation, with log₂ of its cell's probability as `spatial_bits` and of its duration's
            density as `temporal_bits`. A fixation that is not scored has NaN.
        """
        metrics, (model, maps, values) = checked_metrics(metrics), self.on(device).resolved(data, maps, parameters)
        spatial, temporal = model.bits(data, maps, values := thinned(values), jobs).T
        further = pd.DataFrame(index=data.fixations.index)
        if set(metrics) - {INFORMATION_GAIN}:
            further = map_metrics(data, maps.cells, lambda some: model._maps(some, maps, values, 1, jobs)[:, 0])
        if INFORMATION_GAIN in metrics:
            baseline = baseline or center_bias(data, maps.cells)
            further[INFORMATION_GAIN] = spatial - np.log2(
                baseline.at_fixations(data) * (baseline.cells / maps.cells) ** 2
            )
        table = pd.DataFrame({"index": data.fixations["index"], "spatial_bits": spatial, "temporal_bits": temporal})
        return data.labelled(table.join(further[metrics]))

    def log_likelihood(
        self,
        data: Scanpaths,
        maps: Maps,
        draws: Parameters = None,
        *,
        jobs: int | None = None,
        device: str | None = None,
    ) -> Floats:
        """Evaluate each trial's likelihood for many sets of parameters at once, as a sampler of your own needs.

        Parameters
        ----------
        data : Scanpaths
        maps : Densities or dict
        draws : DataFrame, dict of arrays or Posterior, optional
            A row for each set. Parameters that are left out take their defaults.
        jobs : int, optional
            The number of threads. The default is all cores.
        device : {"cpu", "cuda"}, optional

        Returns
        -------
        numpy.ndarray
            Natural logarithms as [draw, trial], of positions and, with a timer, durations. Values that give our own
            timer no valid rate have minus infinity.
        """
        model, maps, values = self.on(device).resolved(data, maps, draws)
        return model.trial_log_likelihoods(data, maps, values, jobs)

    def predict(
        self, data: Scanpaths, maps: Maps, parameters: Parameters = None, *, jobs: int | None = None
    ) -> Singles:
        """For each fixation, the probability of each cell being fixated next, as [fixation, y, x].

        With a posterior, this is the mean map over 200 of the draws.
        """
        model, maps, values = self.resolved(data, maps, parameters)
        return model._maps(data, maps, thinned(values), 1, jobs)[:, 0]

    def states(self, data: Scanpaths, maps: Maps, parameters: Parameters = None) -> dict[str, Singles]:
        """The target, attention and tagging maps at the moments when targets are chosen, each as [fixation, y, x]."""
        if not self.dynamics:
            raise InputError(f"The model {self.name} has no attention or tagging. Use predict for its target maps.")
        model, maps, values = self.resolved(data, maps, parameters)
        layers = model._maps(data, maps, thinned(values), 3, None)
        return {name: layers[:, k] for k, name in enumerate(("target", "attention", "tagging"))}

    def simulate(
        self,
        data: Scanpaths,
        maps: Maps,
        parameters: Parameters = None,
        *,
        seed: int | np.random.Generator,
        repeats: int = 1,
        jobs: int | None = None,
    ) -> Scanpaths:
        """Scanpaths with the start, first duration and length of the observed ones.

        With a posterior, each trial takes a draw of its own.
        """
        model, maps, values = self.resolved(data, maps, parameters)
        rng, template = np.random.default_rng(seed), simulation.repeated(data, repeats)
        rows = rng.integers(batches.row_count(values), size=len(template.trials))
        return model.draw(template, maps, {name: column[rows] for name, column in values.items()}, rng, jobs)

    def parameter_table(self) -> pd.DataFrame:
        """Each parameter's default, its prior if it is free, and its meaning."""
        rows = [
            {
                "parameter": name,
                "default": f"{each.default:.4g}" + (f" × {each.follows}" if each.follows else ""),
                "meaning": each.meaning,
            }
            | {f"prior_{key}": value for key, value in each.prior or ()}
            for name, each in self.parameters.items()
        ]
        return pd.DataFrame(
            rows, columns=["parameter", "default", "prior_mean", "prior_sd", "prior_low", "prior_high", "meaning"]
        )

    def values(self, given: Mapping[str, ArrayLike] | pd.DataFrame) -> Values:
        """All parameters' values, checked."""
        named = {name: given[name] for name in given.keys()}  # noqa: SIM118 (a Series iterates over its values)
        require_known(named, self.parameters, self.name)
        checked = {name: self.parameters[name].checked(name, value).ravel() for name, value in named.items()}
        if len({len(column) for column in checked.values()} - {1}) > 1:
            raise InputError("Each parameter takes one value, or as many as the others.")
        return completed(self.parameters, checked)

    def as_fitted(self, posterior: Fitted) -> Self:
        """With what the fit learnt from its training data. A posterior of another variant is refused."""
        require_same_variant(posterior.record, self)
        if lacking := [name for name in posterior.record.free if name not in posterior.chains]:
            raise InputError(
                f"This posterior holds only what a study's fits have in common, and so no {listing(lacking, most=3)}. "
                "Use one observer's fit, which has the shared parameters too."
            )
        return replace(self, learned_maps=posterior.learned_maps or self.learned_maps).with_learned(posterior.learned)

    def resolved(self, data: Scanpaths, maps: Maps, parameters: Parameters) -> tuple[Self, Densities, Values]:
        """The model prepared, the maps as densities, and every parameter's values, from what a user may pass."""
        if not len(data):
            raise InputError("There are no trials.")
        model, maps = self, as_densities(maps)
        given: Any = {} if parameters is None else parameters
        if is_fitted(given):
            # What is free here but was held fixed in the fit, takes the fit's value.
            held = {name: value for name, value in given.fixed.items() if name in self.priors}
            model, given = self.as_fitted(given), given.draws.assign(**held)
        return model.completed_on(data, maps), maps, self.values(given)

    def _maps(self, data: Scanpaths, maps: Densities, values: Values, layers: int, jobs: int | None) -> Singles:
        shape = len(data), layers, maps.cells, maps.cells
        if 4 * np.prod(shape) > _MOST_MAP_BYTES:
            raise InputError(
                f"Maps for {len(data):,} fixations would take over 2 GB. Choose some trials with data.select."
            )
        summed = np.zeros(shape, np.float32)
        self.add_maps(data, maps, values, summed, jobs)
        return summed if (rows := batches.row_count(values)) == 1 else np.divide(summed, rows, out=summed)

    # The four things that an outside model does in its own way. They take what `resolved` gives.

    def bits(self, data: Scanpaths, maps: Densities, values: Values, jobs: int | None) -> Floats:
        """As [fixation, (spatial, temporal)]."""
        return scoring.bits(self, data, maps, values, jobs)

    def trial_log_likelihoods(self, data: Scanpaths, maps: Densities, values: Values, jobs: int | None) -> Floats:
        return scoring.trial_log_likelihoods(self, data, maps, values, jobs)

    def add_maps(self, data: Scanpaths, maps: Densities, values: Values, summed: Singles, jobs: int | None) -> None:
        """Those of every row of values, to [fixation, layer, y, x]."""
        trials = batches.kernel_trials(self, data, maps)
        pairs = batches.all_pairs(1, trials)
        for row in range(batches.row_count(values)):  # one at a time, so that no two threads add to one map
            one = {name: column[[row]] for name, column in values.items()}
            batches.run(self, one, trials, pairs, jobs, maps=summed)

    def draw(
        self, data: Scanpaths, maps: Densities, values: Values, rng: np.random.Generator, jobs: int | None
    ) -> Scanpaths:
        """`values` has a row for each trial."""
        return simulation.simulate(self, data, maps, values, rng, jobs)


def thinned(values: Values, most: int = SCORED_DRAWS) -> Values:
    rows = batches.row_count(values)
    kept = np.linspace(0, rows, min(rows, most), endpoint=False).astype(np.int64)
    return {name: column[kept] for name, column in values.items()}
