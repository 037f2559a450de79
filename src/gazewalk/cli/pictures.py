"""Commands that make and use pictures."""

from pathlib import Path
from typing import Annotated

import typer

from gazewalk.cli.app import DensityName, ModelName, Out, SetValues, StudyFile, app, parameter_values
from gazewalk.cli.console import progress_bar, say
from gazewalk.errors import InputError

_DEFAULT_MODEL = "scenewalk2023"

Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the random numbers.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=LEVEL", help="Only these trials, as in --where image=3. May be repeated."),
]
PosteriorFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take the parameters from a file in a run's posteriors folder.")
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
            progress=progress,
        )
    say(f"Wrote {len(table):,} stimuli from {table['image'].nunique()} scene(s). Their table is {out / TABLE}")


@app.command()
def predict(
    image: Annotated[Path, typer.Argument(help="A picture.")],
    width_deg: Annotated[
        float | None, typer.Option(metavar="N", help="Its width in degrees. By default its longer side is 32°.")
    ] = None,
    pixels_per_degree: Annotated[float | None, typer.Option(metavar="N", help="In place of --width-deg.")] = None,
    observers: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Scanpaths to simulate.")] = 20,
    fixations: Annotated[int, typer.Option(min=2, max=1000, metavar="N", help="Fixations in each.")] = 12,
    model: Annotated[str, typer.Option(metavar="NAME", help="A named model.")] = _DEFAULT_MODEL,
    settings: SetValues = None,
    posterior: PosteriorFile = None,
    seed: Seed = 1,
    out: Out = Path("prediction"),
) -> None:
    """Predict scanpaths on a picture that nobody has viewed."""
    from gazewalk.models import catalogue
    from gazewalk.study.drawing import chosen_parameters
    from gazewalk.study.prediction import predict_scanpaths

    chosen = catalogue.model(model)
    prediction = predict_scanpaths(
        image,
        seed=seed,
        width_deg=width_deg,
        pixels_per_degree=pixels_per_degree,
        observers=observers,
        fixations=fixations,
        model=chosen,
        parameters=chosen_parameters(chosen, parameter_values(settings), posterior),
    )
    files, (width, height) = prediction.write(out), prediction.scanpaths.size[0]
    assumed = "" if width_deg or pixels_per_degree else " That size is assumed: give the real one with --width-deg."
    say(f"Simulated {observers} scanpath(s) with {model} on a picture of {width:.1f}° × {height:.1f}°.{assumed}")
    if not chosen.timer:
        say(f"{model} has no timing, so every fixation has the same duration.")
    say(f"Wrote {', '.join(map(str, files))}")


@app.command()
def draw(
    study_file: StudyFile,
    where: Where = None,
    density: DensityName = None,
    no_density: Annotated[bool, typer.Option("--no-density", help="Draw the scanpaths alone.")] = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Add this model's simulations.")] = None,
    settings: SetValues = None,
    posterior: PosteriorFile = None,
    seed: Seed = 1,
    pdf: Annotated[bool, typer.Option("--pdf", help="Write PDF in place of PNG.")] = False,
    out: Out = Path("pictures"),
) -> None:
    """Draw each image's scanpaths and density over the stimulus."""
    from gazewalk.study.drawing import chosen_parameters, draw_study
    from gazewalk.studyfile.study import load_study

    if model is None and (settings or posterior):
        raise InputError("--set and --posterior give a model's parameters. Name the model with --model.")
    study = load_study(study_file)
    chosen = None if model is None else study.model(model)
    with progress_bar() as progress:
        names = draw_study(
            study,
            out,
            _levels(where),
            density=density,
            show_density=not no_density,
            model=chosen,
            parameters=chosen and chosen_parameters(chosen, parameter_values(settings), posterior),
            seed=seed,
            kind="pdf" if pdf else "png",
            progress=progress,
        )
    plain = "" if study.stimuli else " To draw over the stimuli, name their folder under [image]."
    say(f"Drew {len(names)} picture(s), starting with {out / names[0]}.{plain}")


@app.command()
def animate(
    study_file: StudyFile,
    where: Where = None,
    model: ModelName = _DEFAULT_MODEL,
    settings: SetValues = None,
    posterior: PosteriorFile = None,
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

    from gazewalk.study.drawing import animate_study_trial, chosen_parameters
    from gazewalk.studyfile.study import load_study

    study = load_study(study_file)
    matching, chosen = study.data.select(**_levels(where)), study.model(model)
    path = animate_study_trial(
        study,
        out,
        matching.take(np.array([0])).first(fixations),
        chosen,
        chosen_parameters(chosen, parameter_values(settings), posterior),
        density=density,
        seed=seed if simulate else None,
        step=step_ms / 1000,
        speed=speed,
    )
    others = f", the first of {len(matching.trials):,} trials (choose with --where)" if len(matching.trials) > 1 else ""
    say(f"Animated {matching.describe(0)}{others} in {path}")
