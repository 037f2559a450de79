"""Pictures and animations of a study's trials, as files."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gazewalk.arrays import Floats, Singles, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.stimulus_folder import Pictures, colours_of
from gazewalk.errors import InputError
from gazewalk.output.folder import OutputFolder
from gazewalk.plots.drawing import draw_scanpaths
from gazewalk.plots.style import OBSERVED, styled
from gazewalk.progress import Progress, no_progress
from gazewalk.report.page import figure_bytes
from gazewalk.study.animation import animate_trial
from gazewalk.study.portions import Assigned
from gazewalk.studyfile.study import Study

_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,79}")


def file_stem(*labels: str) -> str:
    """Users' labels as a file's name. A hash keeps apart those that had to change, or that differ only in case."""
    text = "_".join(labels)
    if _PLAIN_NAME.fullmatch(text):
        return text
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', text)[:80]}_{fingerprint(labels)[:6]}"


def _stimulus(study: Study, trials: Scanpaths) -> Singles | None:
    if study.stimuli is None:
        return None
    return colours_of(
        Pictures(study.stimuli.folder, study.settings.image.stretched).open(
            trials.trials["image"].iloc[0], trials.size[0]
        )
    )


def _mean_map(study: Study, density: str | None, trials: Scanpaths) -> Floats:
    """Each observer may have a map of their own."""
    try:
        stack, index = study.densities(density).stack(trials)
    except InputError as error:
        raise InputError(f"{error} To draw the scanpaths alone, add --no-density.") from None
    return np.average(stack, axis=0, weights=np.bincount(index))


def draw_study(
    study: Study,
    out: Path,
    where: Mapping[str, list[str]],
    *,
    density: str | None = None,
    show_density: bool = True,
    assigned: Assigned | None = None,
    seed: int,
    kind: str = "png",
    progress: Progress = no_progress,
) -> list[str]:
    """A picture for each image among the chosen trials, with simulations of any `assigned`. Returns the names."""
    data, title = study.data.select(**where), f"density “{density or study.density_names[0]}”"
    sources = {OBSERVED: data}
    if assigned:
        sources[f"simulated by {assigned.model_name}"] = assigned.simulate(seed)
    others = [part for name, levels in where.items() if name != "image" for part in (name, *levels)]
    images = {
        f"{file_stem('image', image, *others, *([assigned.model_name] if assigned else []))}.{kind}": trials
        for (image,), trials in data.groups(["image"]).items()
    }
    with OutputFolder(out) as folder, styled():
        folder.require_free(images)
        for done, (name, trials) in enumerate(images.items()):
            progress("Drawing", done, len(images))
            shown = {source: paths.take(trials) for source, paths in sources.items()}
            mean = _mean_map(study, density, shown[OBSERVED]) if show_density else None
            figure = draw_scanpaths(shown, _stimulus(study, shown[OBSERVED]), mean, density_title=title)
            figure.suptitle(f"image {data.trials['image'].iloc[trials[0]][:60]}, {len(trials)} trial(s)")
            folder.write({name: figure_bytes(figure, kind)})
    return list(images)


def animate_study_trial(
    study: Study,
    out: Path,
    assigned: Assigned,
    *,
    seed: int | None = None,
    step: float,
    speed: float,
) -> Path:
    """Write the animation of one trial or, with a `seed`, of a simulation that starts like it."""
    trial, ((_, model, maps, parameters),) = assigned.data, assigned.portions
    labels = [model.name, *(f"{name}-{trial.trials[name].iloc[0]}" for name in ("subject", "image", "trial"))]
    labels += [trial.trials[name].iloc[0] for name in ("task", *study.settings.data.conditions) if name in trial.trials]
    if seed is not None:
        trial, labels = model.simulate(trial, maps, parameters, seed=seed), [*labels, f"seed-{seed}"]
    name = f"{file_stem(*labels)}.gif"
    content = animate_trial(model, trial, maps, parameters, picture=_stimulus(study, trial), step=step, speed=speed)
    with OutputFolder(out) as folder:
        folder.write({name: content})
    return out / name
