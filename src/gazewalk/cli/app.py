"""The application, and the options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from gazewalk.cli.console import say
from gazewalk.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads to use. The default is all cores.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the fits to this Dask scheduler.")]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="cuda for a GPU. The default is cpu.")]
ModelName = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="NAME", help="A named model, or a variant from the study file. --posterior brings its own."
    ),
]
PosteriorPath = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Use fitted parameters: a run's results folder, or one file of its posteriors."),
]
SetValues = Annotated[
    list[str] | None, typer.Option("--set", metavar="PARAMETER=VALUE", help="Set a parameter. May be repeated.")
]
DensityName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="One of the study's densities. The default is the fit's, or the first."),
]
FittedModel = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="The default is the study's last with free parameters.")
]


def parameter_values(settings: list[str] | None) -> dict[str, float]:
    values = {}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        try:
            values[name.strip()] = float(value)
        except ValueError:
            raise InputError(f"--set {setting} is not PARAMETER=NUMBER, as in --set sigma_a=6.5.") from None
    return values


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"gazewalk {version('gazewalk')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Fit, compare and simulate SceneWalk models of where and when people look at scenes."""
