"""Commands that get data into a study."""

from pathlib import Path
from typing import Annotated

import typer

from gazewalk.cli.app import StudyFile, app
from gazewalk.cli.console import say, show_table


@app.command()
def init(
    fixations: Annotated[str, typer.Argument(help="A fixation table, or a quoted pattern of them.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The study file to write.")] = Path("study.toml"),
) -> None:
    """Write a commented study file for a fixation table."""
    from gazewalk.study.template import study_template, write_new

    write_new(out, study_template(fixations, out).encode())
    say(f"Wrote {out}. Fill in what is marked TODO, then run: gazewalk check {out}")


@app.command()
def check(
    study_file: StudyFile,
    export: Annotated[Path | None, typer.Option(metavar="CSV", help="Write what was read, in degrees and ms.")] = None,
    picture: Annotated[Path, typer.Option(metavar="PNG", help="Where to draw example trials.")] = Path(
        "gazewalk-check.png"
    ),
) -> None:
    """Show what was read, what was left out and why, and a picture."""
    from gazewalk.analysis.overview import by_observer, tally
    from gazewalk.data.delimited import to_csv
    from gazewalk.study.checking import count_fits, draw_picture
    from gazewalk.study.report.data import description
    from gazewalk.study.study import load_study
    from gazewalk.study.template import write_new

    study = load_study(study_file)
    fits = count_fits(study)
    if export:
        write_new(export, to_csv(study.data.recorded.export()).encode())
    draw_picture(study, picture)
    say(description(study))
    show_table(tally(study.data))
    show_table(by_observer(study.data))
    say(f"A run would make {fits} fit(s). Example trials are drawn in {picture}")
