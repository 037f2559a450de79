"""What `gazewalk check` does: everything that a run would refuse, and a picture to catch the rest."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from gazewalk.analysis.overview import look_alikes
from gazewalk.errors import InputError, listing
from gazewalk.output.new_files import write_whole
from gazewalk.plots.style import styled
from gazewalk.report.data import examples
from gazewalk.report.page import PNG_AUTHOR, figure_bytes
from gazewalk.runs.cases import cases_of
from gazewalk.runs.pooling import contrast_names
from gazewalk.study import preflight
from gazewalk.studyfile import design
from gazewalk.studyfile.study import Study


def count_fits(study: Study) -> int:
    """The number of fits that a run would make. Raises for whatever would stop it."""
    preflight.check(study)
    return sum(bool(case.model.priors) for case in cases_of(study))


def planned_tests(study: Study) -> str:
    if not design.has_tests(study):
        return "It would test no effects, which need a condition or covariate, and subject in fit.by."
    return f"It would test: {listing(contrast_names(study).values(), most=30)}."


def _apart(study: Study) -> Iterator[str]:
    """Levels that share neither observers nor images are often two experiments in one file."""
    trials = study.data.trials
    for name in study.conditions:
        if trials[name].nunique() > 1 and all(
            trials.groupby(each)[name].nunique().max() == 1 for each in ("subject", "image")
        ):
            yield (
                f"The levels of {name} share no observer and no image. If they are separate experiments, choose one "
                "with keep under [data.cleaning], and name the real condition in fit.by."
            )


def _is_our_picture(path: Path) -> bool:
    try:
        with Image.open(path) as picture:
            return picture.info.get("Author") == PNG_AUTHOR
    except OSError:
        return False


def draw_picture(study: Study, path: Path) -> None:
    if path.exists() and not _is_our_picture(path):
        raise InputError(
            f"{path} exists, and gazewalk never overwrites your files. Move it, or choose another --picture."
        )
    try:
        picture = examples(study, study.density_names[0], everyone=True)
    except InputError:  # the picture may show why there are no maps, which `count_fits` goes on to report
        picture = examples(study, None, everyone=True)
    with styled():
        write_whole(path, figure_bytes(picture.draw(), "png"))


def notes(study: Study) -> list[str]:
    """What would not stop a run, but may be a slip."""
    pictures = study.stimuli
    missing = [image for image in study.data.trials["image"].unique() if pictures and not pictures.find(image)]
    lacking = [f"{pictures.folder} has no picture for {listing(missing)}."] if pictures and missing else []
    return [*look_alikes(study.data), *lacking, *_apart(study)]
