"""Commands that describe scanpaths without fitting."""

from pathlib import Path

from gazewalk.cli.app import Out, StudyFile, app
from gazewalk.cli.console import say
from gazewalk.progress import progress_bar


@app.command()
def stats(study_file: StudyFile, out: Out = Path("statistics")) -> None:
    """Write a report of the study's scanpath statistics, without fitting."""
    from gazewalk.report.items import Text
    from gazewalk.study.describing import describe_study
    from gazewalk.studyfile.study import load_study

    study = load_study(study_file)
    with progress_bar() as progress:
        progress("Computing the statistics and drawing them", 0, None)
        sections = describe_study(study, out)
    for section in sections:
        for item in section.items:
            if isinstance(item, Text) and item.warning:
                say(f"{section.title}: {item.text}", warning=True)
    say(f"The report is {out / 'report.html'}")
