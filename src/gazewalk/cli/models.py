"""Commands that use a model without fitting it."""

from typing import Annotated

import typer

from gazewalk.cli.app import (
    DensityName,
    Device,
    Jobs,
    ModelName,
    PosteriorPath,
    SetValues,
    StudyFile,
    app,
    parameter_values,
)
from gazewalk.cli.console import say, say_aside, show_table, write_csv


@app.command()
def score(
    study_file: StudyFile,
    model: ModelName = None,
    settings: SetValues = None,
    posterior: PosteriorPath = None,
    density: DensityName = None,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also information_gain, nss or auc. May be repeated.")
    ] = None,
    jobs: Jobs = None,
    device: Device = None,
) -> None:
    """Print each fixation's score in bits, as CSV."""
    from gazewalk.study.choosing import Request, for_trials
    from gazewalk.studyfile.study import load_study

    request, study = Request(model, parameter_values(settings), posterior, density), load_study(study_file)
    assigned = for_trials(study, study.data, request)
    write_csv(assigned.score(jobs, metric or (), device))
    say_aside(assigned.notes)


@app.command()
def simulate(
    study_file: StudyFile,
    model: ModelName = None,
    settings: SetValues = None,
    posterior: PosteriorPath = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="The default is the study's.")] = None,
    repeats: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Simulations of each trial.")] = 1,
    density: DensityName = None,
    jobs: Jobs = None,
) -> None:
    """Print scanpaths that mirror the study's trials, as CSV."""
    from gazewalk.study.choosing import Request, for_trials
    from gazewalk.studyfile.study import load_study

    request, study = Request(model, parameter_values(settings), posterior, density), load_study(study_file)
    assigned = for_trials(study, study.data, request)
    write_csv(assigned.simulate(study.settings.fit.seed if seed is None else seed, repeats, jobs).export())
    say_aside(assigned.notes)


@app.command()
def models(name: Annotated[str | None, typer.Argument(help="Show all of this model's parameters.")] = None) -> None:
    """List the named models, with their parameters and sources."""
    from gazewalk.models import catalogue

    for model in [catalogue.model(name)] if name else catalogue.MODELS.values():
        say(f"{model.name}: {model.summary}" + (f" ({model.source})" if model.source else ""))
        if name and model.parameters:
            show_table(model.parameter_table().dropna(axis="columns", how="all"))
            for switch, each in model.switches.items():
                say(f"Mechanism {switch}: {each.meaning}")
        elif model.priors:
            say(f"    free: {', '.join(f'{key} = {model.parameters[key].default:.4g}' for key in model.priors)}")
