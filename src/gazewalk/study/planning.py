"""Planning a study: how many observers and trials a contrast needs."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazewalk.analysis.effects import COMMON_SD
from gazewalk.analysis.power import Effect, Pilot, power
from gazewalk.arrays import Ints, generator
from gazewalk.density.base import Densities, ReadyDensities
from gazewalk.errors import InputError, choices
from gazewalk.fitting.correction import NOISE_SHARE
from gazewalk.fitting.fit import checked_fit
from gazewalk.fitting.method import Method
from gazewalk.fitting.workers import run_fits
from gazewalk.models.definition import NOISE
from gazewalk.models.experiment import columns_read
from gazewalk.models.model import Model
from gazewalk.progress import Progress, no_progress
from gazewalk.runs.correction import correction_of, needs_correction
from gazewalk.runs.effects import tested_parameters
from gazewalk.runs.pooling import contrast_names
from gazewalk.study.recovery import simulate_groups
from gazewalk.studyfile.densities import FixationSource
from gazewalk.studyfile.study import Study

_BY = ["subject", "task"]


@dataclass(frozen=True)
class _Pilots:
    """Simulated fits to trials like the study's, on its first density. Each comes with whether all converged."""

    study: Study
    model: Model
    parameter: str
    effect: Effect
    typical: Mapping[str, float]
    rng: np.random.Generator
    jobs: int | None

    def _trials(self, candidates: Ints, count: int) -> Ints:
        return self.rng.choice(candidates, count, replace=count > len(candidates))

    @property
    def _usable(self) -> Ints:
        return np.flatnonzero(self.study.data.per_trial(self.study.data.position_scored))

    def of_posterior_means(self, trials: int, fits: int) -> tuple[Pilot, bool]:
        model, effect, maps = self.study.prepared(self.model), self.effect, self.study.densities()
        # Neither the shared parameters nor those of the other block bear on this one's error.
        is_timer = self.parameter in model.timer_parameters
        free = {name for name in model.priors if (name in model.timer_parameters) == is_timer} - set(model.shared)
        fixed = {name: value for name, value in self.typical.items() if name not in {*free, self.parameter}}
        model, prior, center = model.variant(fixed=fixed), model.priors[self.parameter], self.typical[self.parameter]
        reach = abs(effect.difference) / 2 + 2 * np.hypot(effect.observer_sd, effect.interaction_sd)
        reach = max(reach, 0.5 * prior.variance**0.5)
        ends = max(center - reach, (center + 3 * prior.low) / 4), min(center + reach, (center + 3 * prior.high) / 4)
        planned, truths, method = [], np.linspace(*ends, fits), Method(seed=self.study.settings.fit.seed)
        for truth in truths:
            template = self.study.data.take(self._trials(self._usable, trials))
            data = model.simulate(template, maps, {**self.typical, self.parameter: truth}, seed=self.rng)
            planned.append(checked_fit(model, data, maps, method))
        estimates, converged = np.zeros(fits), True
        with closing(run_fits(planned, self.jobs)) as outcomes:
            for position, outcome in outcomes:
                if isinstance(outcome, Exception):
                    raise outcome
                estimates[position] = outcome[0].chains[self.parameter].mean()
                converged &= outcome[0].converged
        return Pilot(truths, estimates), converged

    def _whole_study(self, observers: int, trials: int) -> pd.DataFrame:
        """Two conditions on the same images, with the maps estimated and the estimates corrected."""
        real, effect, settings = self.study.data, self.effect, self.study.settings
        viewed = round(trials / (1 - (0 if settings.fit.folds else settings.fit.test_fraction)))
        chosen = self._trials(real.trials.iloc[self._usable].drop_duplicates("image").index.to_numpy(), viewed)

        def renumbered(original: Densities) -> Densities:
            stack, index = original.stack(real.take(chosen))
            return ReadyDensities.from_stored(["image"], [[str(k)] for k in range(viewed)], stack[index])

        further_maps = {name: renumbered(each) for name, each in self.study.further_maps().items()}
        maps = renumbered(self.study.densities()).with_maps(**further_maps)
        person, task, image = (each.ravel() for each in np.indices((observers, 2, viewed)))
        person += task * observers * effect.between
        labels = pd.DataFrame({"subject": person, "task": task, "image": image, "trial": 1}).astype(str)
        copies = real.recorded.take(chosen[image])
        further = copies.trials.filter({"pretrial", *columns_read(self.model, real)} - set(labels))
        template = replace(copies, trials=pd.concat([labels[_BY], further, labels[["image", "trial"]]], axis="columns"))

        truths, prior = labels[_BY].drop_duplicates().assign(**self.typical), self.model.priors[self.parameter]
        values = self.rng.normal(self.typical[self.parameter], effect.observer_sd, 2 * observers)[person[truths.index]]
        values += self.rng.normal((task[truths.index] - 0.5) * effect.difference, effect.interaction_sd)
        truths[self.parameter] = values.clip(*prior.from_normal(np.array([-4.0, 4.0])))
        bandwidth = getattr(self.study.density_settings[self.study.density_names[0]], "bandwidth", None)
        changes = {"models": (self.model.name,), "by": tuple(_BY), "split": "trial", "pooling": "none"}
        changed = {
            "fit": settings.fit.model_copy(update=changes),
            "densities": {"maps": FixationSource(source="fixations", by=("task",), bandwidth=bandwidth)},
            "maps": {name: each.model_copy(update={"by": ()}) for name, each in settings.maps.items()},
            "contrasts": {},
            "analysis": settings.analysis.model_copy(update={"covariates": ()}),
        }
        data = simulate_groups(self.model, template, maps, truths, _BY, self.rng)
        study = Study(self.study.path, settings.model_copy(update=changed), data, further=further_maps)
        rows = correction_of(study, self.model, "maps", self.typical).run(self.jobs)
        tested = NOISE_SHARE if self.parameter == NOISE else self.parameter
        rows = rows[rows["parameter"] == tested].merge(truths[_BY].assign(truth=truths[self.parameter]))
        if self.parameter == NOISE:  # a linear change of scale leaves the test as it is
            rows[["mean", COMMON_SD]] /= np.log(10) * 10 ** self.typical[NOISE]
        # What a condition's estimates have in common is in `common_sd`.
        return rows.assign(mean=rows["mean"] - (rows["mean"] - rows["truth"]).groupby(rows["task"]).transform("mean"))

    def of_corrected_estimates(self, observers: int, trials: int, fits: int) -> tuple[Pilot, bool]:
        rows = pd.concat(self._whole_study(observers, trials) for _ in range(-(-fits // (2 * observers))))
        common_sd = float((rows[COMMON_SD] ** 2).mean() ** 0.5)
        return Pilot(rows["truth"].to_numpy(), rows["mean"].to_numpy(), common_sd), bool(rows["converged"].all())


def _tests(study: Study, model: Model) -> int:
    """How many the report would make. A study of one condition stands for one of two."""
    terms = len(contrast_names(study)) if study.by else 0
    return max(terms, 1) * max(len(tested_parameters(study, model)), 1)


def plan_study(
    study: Study,
    parameter: str,
    effect: Effect,
    observers: Sequence[int],
    trials: Sequence[int],
    *,
    model: str | None = None,
    values: Mapping[str, float] | None = None,
    fits: int = 40,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Estimate the power of the report's test of a difference in one parameter.

    Parameters
    ----------
    study : Study
        Trials like its own are simulated on its first density. Maps are estimated from them if the study's are.
    parameter : str
    effect : Effect
    observers, trials : list of int
        The numbers of observers and of training trials in a condition.
    model : str, optional
        The default is the study's last with free parameters.
    values : dict, optional
        True values, in place of the model's defaults.
    fits : int, optional
        At least so many simulated observers and conditions are fitted. More narrow the power's interval.
    jobs : int, optional
    progress : callable, optional

    Returns
    -------
    pandas.DataFrame
        A row for each number of observers and trials. `power` is after Holm's correction for all the report's
        `tests`, and has the 95% interval from `power_low` to `power_high`.
    """
    chosen, density = study.model_to_fit(model), study.density_names[0]
    chosen.values(values or {})
    if parameter not in chosen.priors:
        raise InputError(f"{parameter} is not a free parameter of {chosen.name}. {choices(parameter, chosen.priors)}")
    typical = {name: chosen.parameters[name].default for name in chosen.priors} | dict(values or {})
    prior, center = chosen.priors[parameter], typical[parameter]
    if not all(prior.low < center + side * effect.difference / 2 < prior.high for side in (-1, 1)):
        raise InputError(
            f"{parameter} = {center:g} ± {abs(effect.difference) / 2:g} leaves its "
            "prior's range. Use --set, or a smaller effect."
        )
    is_estimated = study.density_settings[density].source == "fixations" and chosen.saliency == "given"
    is_corrected = parameter in tested_parameters(study, chosen) and (
        needs_correction(study, chosen, density) or (is_estimated and study.settings.analysis.correction != "none")
    )
    pilots = _Pilots(study, chosen, parameter, effect, typical, generator("planning", study.settings.fit.seed), jobs)
    tests = _tests(study, chosen)
    rows: list[dict[str, float]] = []
    for count in trials:
        for k, people in enumerate(observers):
            progress("Fitting simulated observers", len(rows), len(trials) * len(observers))
            if is_corrected:  # the maps improve with the number of observers
                pilot, converged = pilots.of_corrected_estimates(people, count, fits)
            elif not k:
                pilot, converged = pilots.of_posterior_means(count, fits)
            found = power(pilot, effect, people, tests, pilots.rng)
            rows.append({"observers": people, "trials": count, **found, "converged": converged})
    return pd.DataFrame(rows)
