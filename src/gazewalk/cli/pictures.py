"""Commands that make and use pictures."""

from pathlib import Path
from typing import Annotated

import typer

from gazewalk.cli.app import DensityName, ModelName, Out, PosteriorPath, SetValues, StudyFile, app, parameter_values
from gazewalk.cli.console import say, say_aside
from gazewalk.errors import InputError, missing_extra
from gazewalk.progress import progress_bar, tracked

_DEFAULT_MODEL = "scenewalk2023"  # for --set without --model
_NOT_YOUR_OBSERVERS = (
    "This used the default parameters, which describe free viewing and were not fitted to your data. To use fitted "
    "ones, give the results folder as --posterior."
)

Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the random numbers.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=LEVEL", help="Only these trials, as in --where image=3. May be repeated."),
]


def _levels(where: list[str] | None) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {}
    for each in where or ():
        name, equals, level = each.partition("=")
        if not equals:
            raise InputError(f"--where {each} is not COLUMN=LEVEL, as in --where subject=1.")
        levels.setdefault(name.strip(), []).append(level)
    return levels


@app.command()
def stimuli(
    scenes: Annotated[list[Path], typer.Argument(help="Pictures at the size they are shown, or folders of them.")],
    pixels_per_degree: Annotated[float, typer.Option(metavar="N", help="Of the display, at the viewing distance.")],
    gamma: Annotated[float, typer.Option(metavar="N", help="The monitor's exponent from level to luminance.")],
    alpha: Annotated[
        float | None, typer.Option(metavar="N", help="The targets' amplitude as a share of white. The default is 0.1.")
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this target. May be repeated. The default is all six."),
    ] = None,
    margin: Annotated[
        int | None, typer.Option(metavar="PX", help="From a target's centre to the border. The default is 100.")
    ] = None,
    snr: Annotated[bool, typer.Option(help="Give each target's signal-to-noise ratio in the table.")] = True,
    seed: Seed = 1,
    out: Out = Path("search-stimuli"),
) -> None:
    """Hide search targets in scenes, and write the stimuli and their table."""
    from gazewalk.stimuli.embedding import DEFAULT_ALPHA
    from gazewalk.stimuli.targets import TARGETS
    from gazewalk.study.search_stimuli import TABLE, write_stimuli

    with progress_bar() as progress:
        table = write_stimuli(
            scenes,
            out,
            pixels_per_degree=pixels_per_degree,
            gamma=gamma,
            seed=seed,
            alpha=DEFAULT_ALPHA if alpha is None else alpha,
            targets=target or list(TARGETS),
            margin=margin,
            snr=snr,
            progress=progress,
        )
    say(f"Wrote {len(table):,} stimuli from {table['image'].nunique()} scene(s). Their table is {out / TABLE}")


@app.command()
def predict(
    image: Annotated[Path, typer.Argument(help="A picture, or a folder of pictures.")],
    saliency: Annotated[
        str | None,
        typer.Option(metavar="learned|graph|FILE", help="The default is learned if that extra is installed."),
    ] = None,
    backbone: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The learned saliency's, in place of Hugging Face.")
    ] = None,
    width_deg: Annotated[
        float | None, typer.Option(metavar="N", help="Its width in degrees. By default its longer side is 32°.")
    ] = None,
    pixels_per_degree: Annotated[float | None, typer.Option(metavar="N", help="In place of --width-deg.")] = None,
    observers: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Scanpaths to simulate.")] = 20,
    fixations: Annotated[int, typer.Option(min=2, max=1000, metavar="N", help="Fixations in each.")] = 12,
    model: ModelName = None,
    settings: SetValues = None,
    posterior: PosteriorPath = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=LEVEL", help="Only these fits of a results folder, as in --where task=count."),
    ] = None,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The study file that names a variant or your own mechanisms.")
    ] = None,
    seed: Seed = 1,
    out: Out = Path("prediction"),
) -> None:
    """Predict scanpaths on a picture that nobody has viewed."""
    import numpy as np

    from gazewalk.data.pictures import picture_files
    from gazewalk.density.learned.maps import is_installed
    from gazewalk.study.choosing import Request, for_picture
    from gazewalk.study.prediction import predict_scanpaths
    from gazewalk.studyfile.study import load_study

    request = Request(model or (None if posterior else _DEFAULT_MODEL), parameter_values(settings), posterior)
    chosen, parameters, notes = for_picture(
        request, load_study(study) if study else None, _levels(where), observers, np.random.default_rng(seed)
    )
    is_chosen = bool(model or posterior or settings)
    pictures = list(picture_files([image]).values())
    if len(pictures) > 1 and saliency and Path(saliency).is_file():
        raise InputError(f"{saliency} is one map, but there are {len(pictures)} pictures. Give a folder of maps.")

    def written(picture: Path) -> tuple[str, str]:
        prediction = predict_scanpaths(
            picture,
            seed=seed,
            width_deg=width_deg,
            pixels_per_degree=pixels_per_degree,
            observers=observers,
            fixations=fixations,
            model=chosen if is_chosen and not posterior else None,
            parameters=parameters if is_chosen else None,
            saliency=saliency,
            backbone=backbone,
        )
        dynamics = prediction.model.name + ", as fitted to the observers of the OSIE data," * (not is_chosen)
        size = "a picture of {:.1f}° × {:.1f}°".format(*prediction.scanpaths.size[0])
        where = size if len(pictures) == 1 else f"each of {len(pictures)} pictures"
        files = ", ".join(map(str, prediction.write(out)))
        return f"{dynamics} and {prediction.saliency_name} on {where}", files

    what, files = tracked(written, pictures, "Predicting")[0]
    assumed = "" if width_deg or pixels_per_degree else " That size is assumed: give the real one with --width-deg."
    say(f"Simulated {observers} scanpath(s) with {what}.{assumed}")
    if not chosen.timer:
        say(f"{chosen.name} has no timing, so every fixation has the same duration.")
    say(f"Wrote {files}{', and the same for the others' * (len(pictures) > 1)}")
    if not saliency and not backbone and not is_installed():
        say(f"The learned saliency, which knows faces and text, predicts far better. {missing_extra('It', 'learned')}")
    say_aside(notes if is_chosen else [_NOT_YOUR_OBSERVERS])


@app.command()
def draw(
    study_file: StudyFile,
    where: Where = None,
    density: DensityName = None,
    no_density: Annotated[bool, typer.Option("--no-density", help="Draw the scanpaths alone.")] = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Add this model's simulations.")] = None,
    settings: SetValues = None,
    posterior: PosteriorPath = None,
    seed: Seed = 1,
    pdf: Annotated[bool, typer.Option("--pdf", help="Write PDF in place of PNG.")] = False,
    out: Out = Path("pictures"),
) -> None:
    """Draw each image's scanpaths and density over the stimulus."""
    from gazewalk.study.choosing import Request, for_trials
    from gazewalk.study.drawing import draw_study
    from gazewalk.studyfile.study import load_study

    study, levels, assigned = load_study(study_file), _levels(where), None
    if model or settings or posterior:
        request = Request(model, parameter_values(settings), posterior, density)
        assigned = for_trials(study, study.data.select(**levels), request)
    with progress_bar() as progress:
        names = draw_study(
            study,
            out,
            levels,
            density=assigned.density if assigned else density,
            show_density=not no_density,
            assigned=assigned,
            seed=seed,
            kind="pdf" if pdf else "png",
            progress=progress,
        )
    plain = "" if study.stimuli else " To draw over the stimuli, name their folder under [image]."
    say(f"Drew {len(names)} picture(s), starting with {out / names[0]}.{plain}")
    say_aside(assigned.notes if assigned else ())


@app.command()
def animate(
    study_file: StudyFile,
    where: Where = None,
    model: ModelName = None,
    settings: SetValues = None,
    posterior: PosteriorPath = None,
    density: DensityName = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Show a simulation that starts like the trial.")] = False,
    seed: Seed = 1,
    fixations: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after so many fixations.")] = None,
    step_ms: Annotated[float, typer.Option(metavar="MS", help="The trial's time between frames.")] = 50,
    speed: Annotated[float, typer.Option(metavar="N", help="1 plays in real time.")] = 0.5,
    out: Out = Path("pictures"),
) -> None:
    """Animate the attention, tagging and target maps through a trial, as a GIF."""
    import numpy as np

    from gazewalk.study.choosing import Request, for_trials
    from gazewalk.study.drawing import animate_study_trial
    from gazewalk.studyfile.study import load_study

    request = Request(model or (None if posterior else _DEFAULT_MODEL), parameter_values(settings), posterior, density)
    study = load_study(study_file)
    matching = study.data.select(**_levels(where))
    assigned = for_trials(study, matching.take(np.array([0])).first(fixations), request)
    path = animate_study_trial(study, out, assigned, seed=seed if simulate else None, step=step_ms / 1000, speed=speed)
    others = f", the first of {len(matching.trials):,} trials (choose with --where)" if len(matching.trials) > 1 else ""
    say(f"Animated {matching.describe(0)}{others} in {path}")
    say_aside(assigned.notes)
