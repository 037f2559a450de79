"""Which model and parameters a command uses: its defaults, a stored fit, or each trial's own fit in a run's results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from gazewalk.arrays import Ints
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError, listing
from gazewalk.models import catalogue
from gazewalk.models.model import Model, Parameters
from gazewalk.models.record import require_same_variant
from gazewalk.runs.labels import FitName, matching
from gazewalk.runs.loading import load_results
from gazewalk.runs.results import Results
from gazewalk.study.portions import Assigned, Portion
from gazewalk.studyfile.study import Study

if TYPE_CHECKING:
    from gazewalk.fitting.posterior import Posterior


@dataclass(frozen=True)
class Request:
    """A command's --model, --set, --posterior and --density."""

    model: str | None
    values: Mapping[str, float] = field(default_factory=dict)
    posterior: Path | None = None
    density: str | None = None

    def __post_init__(self) -> None:
        if self.values and self.posterior:
            raise InputError("--set and --posterior each give the parameters. Remove one.")
        if self.posterior and not self.posterior.exists():
            raise InputError(f"--posterior names {self.posterior}, which is neither a stored fit nor a results folder.")
        if not self.model and not self.posterior:
            raise InputError("Name the model with --model, or give a fit of it with --posterior.")


class ForPicture(NamedTuple):
    model: Model
    parameters: Parameters | Sequence[Posterior]
    notes: list[str]


def _named(request: Request, study: Study | None) -> Model:
    assert request.model
    return study.model(request.model) if study else catalogue.model(request.model)


def _on_defaults(model: Model, request: Request) -> list[str]:
    if not (left := [name for name in model.priors if name not in request.values]):
        return []
    return [
        f"This used the default parameters of {model.name}{f' for {listing(left)}' * bool(request.values)}, which "
        "were not fitted to your data. To use fitted ones, give the results folder as --posterior."
    ]


def _on_fits(request: Request, fits: Sequence[Posterior]) -> list[str]:
    density = fits[0].settings.get("labels", {}).get("density")
    which = f"{len(fits)} fit(s) of {fits[0].settings['model']}" + f" with the density “{density}”" * bool(density)
    notes = [f"This used {which}, from {request.posterior}"]
    if doubtful := sum(not each.converged for each in fits):
        notes.append(f"{doubtful} of them did not converge. Do not rely on the result.")
    return notes


def _checked(posterior: Posterior, request: Request, study: Study | None) -> Posterior:
    """A --model must be the variant that was fitted. The fit's own name serves even where nothing else defines it."""
    known = study.known_models if study else catalogue.MODELS
    if request.model and (request.model in known or request.model != posterior.settings["model"]):
        require_same_variant(posterior.record, _named(request, study))
    return posterior


def _from_file(request: Request, study: Study | None) -> Posterior:
    from gazewalk.fitting.posterior import load_posterior  # its libraries would slow every other start

    assert request.posterior
    return _checked(load_posterior(request.posterior), request, study)


def _fits_in(results: Results, request: Request, where: Mapping[str, list[str]]) -> list[FitName]:
    """Of one model and density: by default the last model with free parameters, and its first density."""
    names = matching([*results.posteriors, *results.failures], where)
    models = [name.labels["model"] for name in names if name in results.posteriors] or [names[0].labels["model"]]
    names = matching(names, {"model": request.model or models[-1]})
    densities = list(dict.fromkeys(name.labels["density"] for name in names))
    return matching(names, {"density": request.density if request.density and densities[1:] else densities[0]})


def _folds(results: Results, data: Scanpaths) -> pd.Series:
    """For each trial, the fold that held it out. Any other trial takes the first."""
    keys = [name for name in data.trials if name in results.scores]
    held_out = results.scores[[*keys, "fold"]].drop_duplicates(keys)
    return data.trials[keys].merge(held_out, how="left")["fold"].fillna("1")


def _own_fits(results: Results, request: Request, data: Scanpaths) -> dict[FitName, Ints]:
    names = _fits_in(results, request, {})
    columns = [name for name in names[0].labels if name not in ("model", "density", "fold")] * (not names[0].is_shared)
    data.require_columns(columns, f"The fits' by, in {request.posterior},")
    labels = data.trials[columns].assign(model=names[0].labels["model"])
    if "fold" in names[0].labels:
        labels["fold"] = _folds(results, data)
    by_levels = {tuple(name.labels[column] for column in labels): name for name in names}
    trials: dict[FitName, list[int]] = {}
    for trial, levels in enumerate(labels.itertuples(index=False, name=None)):
        if levels not in by_levels:
            raise InputError(
                f"{request.posterior} has no fit for {FitName(tuple(zip(labels, levels, strict=True)))}. Run the "
                "study again, or give one file from its posteriors folder to use that fit for all trials."
            )
        trials.setdefault(by_levels[levels], []).append(trial)
    return {name: np.array(own) for name, own in trials.items()}


def for_trials(study: Study, data: Scanpaths, request: Request) -> Assigned:
    """The model, maps and parameters for each of these trials of a study."""
    everything, path = np.arange(len(data.trials)), request.posterior
    results = load_results(path) if path and path.is_dir() else None
    is_baseline = request.model in study.known_models and not _named(request, study).priors
    if path is None or (results and is_baseline):
        model, maps = study.prepared(_named(request, study), request.density), study.densities(request.density)
        portion = Portion(everything, model, maps, request.values)
        return Assigned(data, [portion], request.density or study.density_names[0], _on_defaults(model, request))

    if results:
        own = _own_fits(results, request, data)
        fits = [(_checked(results.posterior_of(name), request, study), trials) for name, trials in own.items()]
    else:
        fits = [(_from_file(request, study), everything)]
    fitted_with = fits[0][0].settings.get("labels", {}).get("density")
    density = request.density or (fitted_with if fitted_with in study.density_names else study.density_names[0])
    portions, training = [], cache(study.training)
    for posterior, trials in fits:
        fold = int(posterior.settings.get("labels", {}).get("fold", 1)) - 1
        maps = study.densities(density, fold := fold if fold in study.folds else 0)
        portions.append(Portion(trials, posterior.model.completed_on(training(fold), maps), maps, posterior))
    return Assigned(data, portions, density, _on_fits(request, [posterior for posterior, _ in fits]))


def for_picture(
    request: Request, study: Study | None, where: Mapping[str, list[str]], observers: int, rng: np.random.Generator
) -> ForPicture:
    """From a results folder, each simulated observer takes one of the fits that match `where`, chosen at random."""
    if where and not (request.posterior and request.posterior.is_dir()):
        raise InputError("--where chooses among the fits of a results folder. Give one as --posterior.")
    if request.posterior is None:
        return ForPicture(model := _named(request, study), request.values, _on_defaults(model, request))
    if request.posterior.is_dir():
        results = load_results(request.posterior)
        names = _fits_in(results, request, where)
        names = [name for name in names if name in results.posteriors] or names
        fits = [
            _checked(results.posterior_of(names[k]), request, study) for k in rng.permutation(len(names))[:observers]
        ]
    else:
        fits = [_from_file(request, study)]
    return ForPicture(fits[0].model, fits, _on_fits(request, fits))
