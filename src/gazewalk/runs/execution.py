"""Making the cases' fits, and reusing those that are stored."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from gazewalk.errors import InputError
from gazewalk.fitting.cluster import Cluster
from gazewalk.fitting.workers import run_fits
from gazewalk.progress import Progress, no_progress
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits
from gazewalk.runs.folder import ResultsFolder
from gazewalk.runs.manifest import SPARE_FITS
from gazewalk.studyfile.study import Study


def fit_cases(
    study: Study,
    cases: Sequence[Case],
    stage: str = "Fitting",
    *,
    folder: ResultsFolder | None = None,
    place: str = SPARE_FITS,
    jobs: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress = no_progress,
) -> Fits:
    """Fit every case that has free parameters. With a folder, its fits are reused and new ones stored in `place`."""
    wanted = [case for case in cases if case.model.priors]
    posteriors = {case: found for case in wanted if folder and (found := folder.stored_fit(case.file_name))}
    left, failures = [case for case in wanted if case not in posteriors], {}
    stage += f" ({len(posteriors)} stored)" if posteriors else ""
    if wanted:
        progress(stage, 0, len(left))
    with closing(run_fits([case.fit for case in left], jobs, cluster)) as outcomes:
        for done, (position, outcome) in enumerate(outcomes, 1):
            case = left[position]
            if isinstance(outcome, Exception):
                failures[case] = (
                    str(outcome) if isinstance(outcome, InputError) else f"{type(outcome).__name__}: {outcome}"
                )
            else:
                converged = outcome.converged and not case.rests_on_unconverged
                posteriors[case] = replace(outcome.with_labels(case.labels), converged=converged)
                if folder:
                    folder.store_fit(case.file_name, posteriors[case], place)
            progress(stage, done, len(left))
    return Fits(study, cases, posteriors, {case: failures[case] for case in left if case in failures}, jobs)
