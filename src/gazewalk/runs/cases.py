"""The fits that a study asks for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from gazewalk.arrays import Ints, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.fitting.fit import Fit, checked_fit
from gazewalk.fitting.joint import AnyFit, JointFit
from gazewalk.fitting.method import Method
from gazewalk.models.model import Model
from gazewalk.runs.labels import FitName
from gazewalk.studyfile.study import Study


@dataclass(frozen=True, eq=False)
class Case:
    """One model with one density, on one group's trials in one fold."""

    study: Study
    model: Model
    density: str
    fold: int
    levels: tuple[str, ...]  # of the study's `by`
    trials: Ints
    method: Method
    joint: JointFit | None = None
    position: int = 0  # among the posteriors that its fit gives

    @property
    def is_shared(self) -> bool:
        """Whether this is what a joint fit's groups have in common."""
        return self.joint is not None and self.position == 0

    @property
    def reported(self) -> list[str]:
        """The parameters that the tables list under its labels."""
        shared = self.model.shared if self.joint else ()
        return [name for name in self.model.priors if (name in shared) == self.is_shared]

    @property
    def labels(self) -> dict[str, str]:
        fold = {"fold": str(self.fold + 1)} if self.study.settings.fit.folds else {}
        return {
            "model": self.model.name,
            "density": self.density,
            **dict(zip(self.study.by, self.levels, strict=True)),
            **fold,
        }

    @property
    def name(self) -> FitName:
        return FitName.of(self.labels, self.is_shared)

    def __str__(self) -> str:
        return str(self.name)

    @property
    def maps(self) -> Densities:
        return self.study.densities(self.density, self.fold)

    @property
    def training_trials(self) -> Ints:
        return self.trials[~self.study.held_out[self.fold, self.trials]]

    @property
    def test_trials(self) -> Ints:
        return self.trials[self.study.held_out[self.fold, self.trials]]

    @property
    def training(self) -> Scanpaths:
        return self.study.data.take(self.training_trials)

    @cached_property
    def fit(self) -> Fit:
        return checked_fit(self.model, self.training, self.maps, self.method)

    @property
    def whole_fit(self) -> AnyFit:
        return self.joint or self.fit

    @property
    def file_name(self) -> str:
        """Unique to the fit and its labels."""
        return f"{self.name.file_stem}-{fingerprint(self.whole_fit.identity, self.labels)[:16]}.nc"


def _cases(study: Study, models: Mapping[str, Model], method: Method) -> Iterator[Case]:
    groups = study.data.groups(study.by)
    for model in models.values():
        for density in study.density_names:
            for fold in study.folds:
                # Counts of saccades need everyone's data. A timer is centred on its own fit's.
                prepared = study.prepared(model.with_timer(None), density, fold)
                ready = replace(prepared, timer=model.timer, parameters=model.parameters)
                yield from (Case(study, ready, density, fold, *group, method) for group in groups.items())


def cases_of(study: Study, models: Mapping[str, Model] | None = None, method: Method | None = None) -> list[Case]:
    """Every case of the study's models, or of others by another method. Raises for anything that would stop a fit."""
    scored = study.data.per_trial(study.data.position_scored)
    cases = list(_cases(study, study.models if models is None else models, method or study.settings.fit.method))
    for case in {
        case.model.name: case for case in cases if any(each.source for each in case.model.mechanisms)
    }.values():
        case.model.score(study.data.take(case.trials), case.maps)  # so that a fault in a user's code shows at once
    for case in {case.model.name: case for case in cases if case.model.is_outside}.values():
        case.model.score(study.data.take(case.trials[:1]), case.maps)
    for case in cases:
        if case.model.priors and not scored[case.training_trials].any():
            raise InputError(
                f"{study.path}: there is nothing to fit for {case}. Its trials are all held out, or none has two "
                "fixations in a row on the image. Change fit.split or fit.by, or leave those trials out."
            )
    return cases
