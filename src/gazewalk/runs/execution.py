"""Making the cases' fits, and reusing those that are stored."""

from collections.abc import Sequence
from contextlib import closing

from gazewalk.errors import InputError
from gazewalk.fitting.posterior import NewerFormatError, Posterior, load_posterior
from gazewalk.fitting.workers import run_fits
from gazewalk.output.folder import OutputFolder
from gazewalk.progress import Progress, no_progress
from gazewalk.runs.cases import Case
from gazewalk.runs.results import Results
from gazewalk.studyfile.study import Study


def _stored(folder: OutputFolder, case: Case) -> Posterior | None:
    path = folder.stored_fit(case.file_name)
    try:
        return load_posterior(path) if path else None
    except NewerFormatError:
        raise
    except InputError:
        folder.set_aside(case.file_name, ".damaged")
        return None


def fit_cases(
    study: Study,
    cases: Sequence[Case],
    stage: str = "Fitting",
    *,
    folder: OutputFolder | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Results:
    """Fit every case that has free parameters. With a folder, fits that it holds are reused and new ones stored."""
    wanted = [case for case in cases if case.model.priors]
    posteriors = {case: found for case in wanted if folder and (found := _stored(folder, case))}
    left, failures = [case for case in wanted if case not in posteriors], {}
    stage += f" ({len(posteriors)} stored)" if posteriors else ""
    if wanted:
        progress(stage, 0, len(left))
    with closing(run_fits([case.fit for case in left], jobs, scheduler)) as outcomes:
        for done, (position, outcome) in enumerate(outcomes, 1):
            case = left[position]
            if isinstance(outcome, Exception):
                failures[case] = (
                    str(outcome) if isinstance(outcome, InputError) else f"{type(outcome).__name__}: {outcome}"
                )
            else:
                posteriors[case] = outcome.with_labels(case.labels)
                if folder:
                    folder.store_fit(case.file_name, posteriors[case].to_netcdf())
            progress(stage, done, len(left))
    return Results(study, cases, posteriors, {case: failures[case] for case in left if case in failures}, jobs)
