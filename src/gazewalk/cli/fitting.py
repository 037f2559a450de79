"""Commands that fit models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazewalk.cli.app import Device, FittedModel, Jobs, Out, Scheduler, SetValues, StudyFile, app, parameter_values
from gazewalk.cli.console import say, say_aside, show_table
from gazewalk.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from gazewalk.runs.results import Results


def _show_summary(results: Results, out: Path) -> None:
    from gazewalk.report.summary import headlines

    say_aside(results.notes)
    for line in headlines(results):
        say(line.text, warning=line.warning)
    say(f"The report is {out / 'report.html'}")


def _finish(results: Results, out: Path, recovery: pd.DataFrame | None = None) -> None:
    if recovery is not None:
        show_table(recovery)
    if (nulls := results.tables.get("null_effects")) is not None:
        from gazewalk.report.recovery import false_effects

        say((line := false_effects(nulls)).text, warning=line.warning)
    _show_summary(results, out)
    if results.failures:
        raise typer.Exit(1)


@app.command()
def demo(
    paper: Annotated[bool, typer.Option("--paper", help="The paper's whole design, with 256 fits.")] = False,
    out: Out = Path("gazewalk-demo"),
    jobs: Jobs = None,
    device: Device = None,
) -> None:
    """Simulate a study, fit it, and show the true parameters beside the recovered ones."""
    from gazewalk.study.demo import PAPER, SMALL, run_demo

    with progress_bar() as progress:
        results, recovery = run_demo(out, PAPER if paper else SMALL, jobs=jobs, device=device, progress=progress)
    _finish(results, out, recovery)


@app.command()
def run(
    study_file: StudyFile,
    out: Out = Path("results"),
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Fit the models, score them on held-out trials and write the report. It goes on from any stored fits."""
    from gazewalk.study.running import run_study
    from gazewalk.studyfile.study import load_study

    study = load_study(study_file)
    with progress_bar() as progress:
        results = run_study(study, out, jobs=jobs, scheduler=scheduler, device=device, progress=progress)
    _finish(results, out)


@app.command()
def report(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="The folder that run, demo or recover wrote.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the report here, and not there.")] = None,
) -> None:
    """Write the report of a finished run again, from its folder alone and without fitting."""
    from gazewalk.study.reporting import write_report

    with progress_bar() as progress:
        progress("Writing the report", 0, None)
        loaded = write_report(results, out)
    _show_summary(loaded, out or results)


@app.command()
def recover(
    study_file: StudyFile,
    model: FittedModel = None,
    settings: SetValues = None,
    from_prior: Annotated[bool, typer.Option("--from-prior", help="Draw each fit's truth from the prior.")] = False,
    repeats: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Simulations of the whole design.")] = 1,
    nulls: Annotated[int, typer.Option(min=0, max=1000, metavar="N", help="Studies without an effect to test.")] = 10,
    out: Out = Path("recovery"),
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Simulate the study's design from known parameters, and see how well fits recover them."""
    from gazewalk.study import recovery
    from gazewalk.studyfile.study import load_study

    study, values = load_study(study_file), parameter_values(settings)
    with progress_bar() as progress:
        results, summary = recovery.recover(
            study,
            out,
            model=model,
            values=values,
            from_prior=from_prior,
            repeats=repeats,
            nulls=nulls,
            jobs=jobs,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    _finish(results, out, summary)
