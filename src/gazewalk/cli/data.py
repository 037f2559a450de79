"""Commands that get data into a study."""

from pathlib import Path
from typing import Annotated

import typer

from gazewalk.cli.app import StudyFile, app
from gazewalk.cli.console import say, say_aside, show_table
from gazewalk.progress import progress_bar


@app.command()
def init(
    fixations: Annotated[str, typer.Argument(help="A table or a tracker's export, or a quoted pattern of them.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The study file to write.")] = Path("study.toml"),
) -> None:
    """Write a commented study file with all that the data tell."""
    from gazewalk.output.new_files import write_new
    from gazewalk.studyfile.template import study_template

    text, found = study_template(fixations, out)
    write_new(out, text.encode())
    for line in found:
        say(line)
    say(f"Wrote {out}. Fill in what is marked TODO, then run: gazewalk check {out}")


@app.command()
def check(
    study_file: StudyFile,
    export: Annotated[Path | None, typer.Option(metavar="CSV", help="Write what was read, in degrees and ms.")] = None,
    picture: Annotated[Path, typer.Option(metavar="PNG", help="Where to draw the fixations.")] = Path(
        "gazewalk-check.png"
    ),
) -> None:
    """Show what was read, what was left out and why, and a picture."""
    from gazewalk.analysis.overview import by_observer, dropped_by_observer, levels_of_conditions, tally
    from gazewalk.data.delimited import to_csv
    from gazewalk.output.new_files import write_new
    from gazewalk.report.data import description
    from gazewalk.study.checking import count_fits, draw_picture, notes, planned_tests
    from gazewalk.studyfile.study import load_study

    study = load_study(study_file)
    if export:
        write_new(export, to_csv(study.data.recorded.export()).encode())
    say(description(study))
    show_table(tally(study.data))
    show_table(by_observer(study.data))
    for table in dropped_by_observer(study.data), levels_of_conditions(study.data, study.by):
        if len(table):
            show_table(table)
    say_aside(notes(study))
    draw_picture(study, picture)
    say(f"The fixations on a few images are drawn in {picture}")
    say(f"A run would make {count_fits(study)} fit(s), by {' and '.join(study.by) or 'model alone'}.")
    say(planned_tests(study))


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="potsdam or osie.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to fill. The default is NAME.")] = None,
    stimuli: Annotated[bool, typer.Option("--stimuli", help="Also download OSIE's pictures (49 MB).")] = False,
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="Download from a copy of the repository.")] = None,
) -> None:
    """Download a public data set, and write a study for it."""
    from gazewalk.study.public import fetch_study

    folder = out or Path(name)
    with progress_bar() as progress:
        citation = fetch_study(name, folder, stimuli=stimuli, mirror=mirror, progress=progress)
    say(f"If you use these data, cite:\n  {citation}\nNext: gazewalk run {(folder / 'study.toml').as_posix()}")
