"""Making the cases' fits, and reusing those that are stored."""

from collections.abc import Sequence
from contextlib import closing

from gazewalk.errors import InputError
from gazewalk.fitting.cluster import Cluster
from gazewalk.fitting.joint import AnyFit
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
    members: dict[AnyFit, list[Case]] = {}
    for case in wanted:
        members.setdefault(case.whole_fit, []).append(case)
    # A joint fit's posteriors belong together draw by draw, so all are made again if one is missing.
    left = [fit for fit, own in members.items() if not all(case in posteriors for case in own)]
    for fit in left:
        for case in members[fit]:
            posteriors.pop(case, None)
    stage, failures = stage + (f" ({len(posteriors)} stored)" if posteriors else ""), {}
    if wanted:
        progress(stage, 0, len(left))
    with closing(run_fits(left, jobs, cluster)) as outcomes:
        for done, (position, outcome) in enumerate(outcomes, 1):
            for case in members[left[position]]:
                if isinstance(outcome, Exception):
                    kind = "" if isinstance(outcome, InputError) else f"{type(outcome).__name__}: "
                    failures[case] = f"{kind}{outcome}"
                else:
                    posteriors[case] = outcome[case.position].with_labels(case.labels)
                    if folder:
                        folder.store_fit(case.file_name, posteriors[case], place)
            progress(stage, done, len(left))
    return Fits(study, cases, posteriors, {case: failures[case] for case in wanted if case in failures}, jobs)
