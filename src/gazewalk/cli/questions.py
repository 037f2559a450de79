"""Commands that put further questions to a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazewalk.cli.app import Device, FittedModel, Jobs, Scheduler, SetValues, StudyFile, app, parameter_values
from gazewalk.cli.console import say, say_aside, show_table
from gazewalk.progress import progress_bar

if TYPE_CHECKING:
    from gazewalk.study.questions import Answer

RunFolder = Annotated[
    Path, typer.Option(metavar="DIR", help="The results folder. Fits that are stored there are reused.")
]


def _show(answer: Answer, folder: Path) -> None:
    say_aside(answer[0].notes)
    show_table(answer[1].drop(columns="meaning", errors="ignore"))
    say(f"The report is {folder / 'report.html'}")


@app.command()
def ablate(
    study_file: StudyFile,
    model: FittedModel = None,
    mechanism: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this one. May be repeated.")] = None,
    out: RunFolder = Path("results"),
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Fit a model again with each mechanism off, and show what each is worth and where the model fails."""
    from gazewalk.study import questions
    from gazewalk.studyfile.study import load_study

    with progress_bar() as progress:
        answer = questions.ablate(
            load_study(study_file),
            out,
            model,
            mechanism or (),
            jobs=jobs,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    _show(answer, out / "ablation")


@app.command()
def markov(
    study_file: StudyFile,
    model: FittedModel = None,
    order: Annotated[
        list[int] | None, typer.Option(min=1, metavar="K", help="Fixations to remember. May be repeated.")
    ] = None,
    out: RunFolder = Path("results"),
    jobs: Jobs = None,
) -> None:
    """Show the held-out gain when a model remembers only the last few fixations."""
    from gazewalk.study import questions
    from gazewalk.studyfile.study import load_study

    with progress_bar() as progress:
        answer = questions.markov_order(
            load_study(study_file), out, model, order or questions.DEFAULT_ORDERS, jobs=jobs, progress=progress
        )
    _show(answer, out / "markov")


@app.command()
def identify(
    study_file: StudyFile,
    column: Annotated[
        str, typer.Option(metavar="NAME", help="What to identify: subject, task, or another column of fit.by.")
    ] = "subject",
    model: FittedModel = None,
    out: RunFolder = Path("results"),
    jobs: Jobs = None,
) -> None:
    """Tell which observer or task each held-out scanpath came from."""
    from gazewalk.study import questions
    from gazewalk.studyfile.study import load_study

    with progress_bar() as progress:
        answer = questions.identify(load_study(study_file), out, column, model, jobs=jobs, progress=progress)
    _show(answer, out / "identification")


@app.command()
def plan(
    study_file: StudyFile,
    parameter: Annotated[str, typer.Option(metavar="NAME", help="The parameter in which two conditions differ.")],
    effect: Annotated[float, typer.Option(help="By how much, in its own units.")],
    observer_sd: Annotated[float, typer.Option(min=0, help="Its SD between observers.")],
    interaction_sd: Annotated[float, typer.Option(min=0, help="Its further SD between an observer's conditions.")],
    observers: Annotated[
        list[int], typer.Option(min=3, max=1000, metavar="N", help="Observers in a condition. May be repeated.")
    ] = [10, 20, 40],  # noqa: B006
    trials: Annotated[
        list[int], typer.Option(min=1, max=1000, metavar="N", help="Training trials in a condition. May be repeated.")
    ] = [10],  # noqa: B006
    between: Annotated[bool, typer.Option("--between", help="Each observer has only one of the conditions.")] = False,
    model: FittedModel = None,
    settings: SetValues = None,
    fits: Annotated[int, typer.Option(min=10, metavar="N", help="Simulated fits for each number of trials.")] = 40,
    jobs: Jobs = None,
) -> None:
    """Estimate by simulation the precision and power of a contrast, for trials like the study's."""
    from gazewalk.analysis.power import Effect
    from gazewalk.study.planning import plan_study
    from gazewalk.studyfile.study import load_study

    study, wanted, values = (
        load_study(study_file),
        Effect(effect, observer_sd, interaction_sd, between),
        parameter_values(settings),
    )
    with progress_bar() as progress:
        show_table(
            plan_study(
                study,
                parameter,
                wanted,
                observers,
                trials,
                model=model,
                values=values,
                fits=fits,
                jobs=jobs,
                progress=progress,
            )
        )
    say("Power is for a two-sided test at 5% after Holm's correction for all tests, with its own 95% interval.")
