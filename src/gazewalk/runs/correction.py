"""When a study's comparisons need correcting, and that correction as it is made and stored."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import pandas as pd

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities, FirstAvailable
from gazewalk.density.estimated import estimate_densities
from gazewalk.errors import InputError
from gazewalk.fitting.correction import MOST_CELLS, Correction
from gazewalk.models.model import Model
from gazewalk.output.archive import archived, unarchived
from gazewalk.progress import Progress
from gazewalk.runs.folder import ResultsFolder
from gazewalk.runs.labels import FitName
from gazewalk.runs.manifest import SPARE_FITS
from gazewalk.studyfile import design
from gazewalk.studyfile.base import BaseStudy
from gazewalk.studyfile.study import Study

_MOST_IMBALANCE = 1.25  # of conditions' numbers of training fixations a fit. Priors shrink smaller fits more


def needs_correction(study: BaseStudy, model: Model, density: str) -> bool:
    """Not where all conditions have the same supplied maps and about as many data, since they then err alike."""
    wanted, conditions, data = study.settings.analysis.correction, design.compared_columns(study), study.data
    if wanted == "none" or not design.has_tests(study) or not conditions or model.saliency != "given":
        return False
    sources = study.density_settings[density], *study.settings.maps.values()
    if wanted == "always" or any(each.source == "fixations" or each.by for each in sources):
        return True
    scored, members = data.per_trial(data.position_scored) * study.trains, data.groups(conditions).values()
    sizes = [scored[trials].sum() / len(data.take(trials).groups(study.by)) for trials in members]
    images = {frozenset(data.trials["image"].iloc[trials]) for trials in members}
    return len(images) > 1 or bool(max(sizes) > _MOST_IMBALANCE * min(sizes))


def condition_maps(study: Study, density: str, data: Scanpaths, grid: int) -> Sequence[Densities]:
    """For the study's data or a simulation of them: each condition's own maps, and then the study's if they differ."""
    settings, conditions = study.density_settings[density], design.compared_columns(study)
    maps = study.densities_for(density, data, grid)
    if not (settings.is_from_own_fixations and set(conditions) <= set(settings.by)):
        with suppress(InputError):  # no image has two observers in one condition
            by, training = list(dict.fromkeys([*settings.by, *conditions])), data.take(study.trains)
            own = FirstAvailable([estimate_densities(data, by=by, training=training, grid=grid), maps])
            return own.with_maps(**maps.further), maps
    return [maps]


def correction_of(study: Study, model: Model, density: str, typical: Mapping[str, float]) -> Correction:
    """`typical` has a value for each free parameter, and shared ones stay there."""
    fit = study.settings.fit
    # A timer is centred on each condition's own data, unless it has shared parameters.
    has_shared_timer = set(model.timer_parameters) & set(model.free_and_shared)
    learned = study.prepared(model if has_shared_timer else model.with_timer(None), density).learned
    return Correction(
        model.with_learned(learned).variant(fixed={name: typical[name] for name in model.free_and_shared}),
        typical,
        study.data,
        study.trains,
        study.by,
        design.compared_columns(study),
        partial(condition_maps, study, density, grid=min(fit.grid, MOST_CELLS)),
        fit.seed,
        also_uncorrected=fit.pooling == "partial",
    )


def stored_or_made(
    correction: Correction, name: FitName, folder: ResultsFolder, jobs: int | None, progress: Progress
) -> pd.DataFrame:
    path = f"{SPARE_FITS}/{name.file_stem}-correction-{correction.identity[:16]}.npz"
    folder.set_aside_if_damaged(path)
    if not folder.is_ours(path):
        progress(f"Correcting the effects of {name}", 0, None)
        folder.write({path: archived(correction.run(jobs))})
    return unarchived((folder.path / path).read_bytes())
