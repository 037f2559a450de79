"""Making a plan's fits, and reusing those that are stored."""

from collections.abc import Sequence
from contextlib import closing

from gazewalk.errors import InputError
from gazewalk.fitting.posterior import NewerFormatError, Posterior, load_posterior
from gazewalk.fitting.workers import run_fits
from gazewalk.output.folder import ResultsFolder
from gazewalk.progress import Progress, no_progress
from gazewalk.runs.cases import Cell
from gazewalk.runs.results import Results
from gazewalk.studyfile.study import Study


def _stored(folder: ResultsFolder, cell: Cell) -> Posterior | None:
    path = folder.stored_fit(cell.file_name)
    try:
        return load_posterior(path) if path else None
    except NewerFormatError:
        raise
    except InputError:
        folder.set_aside(cell.file_name, ".damaged")
        return None


def fit_cells(
    study: Study,
    cells: Sequence[Cell],
    stage: str = "Fitting",
    *,
    folder: ResultsFolder | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Results:
    """Fit every cell that has free parameters. With a folder, fits that it holds are reused and new ones stored."""
    wanted = [cell for cell in cells if cell.model.priors]
    posteriors = {cell: found for cell in wanted if folder and (found := _stored(folder, cell))}
    left, failures = [cell for cell in wanted if cell not in posteriors], {}
    stage += f" ({len(posteriors)} stored)" if posteriors else ""
    if wanted:
        progress(stage, 0, len(left))
    with closing(run_fits([cell.fit for cell in left], jobs, scheduler)) as outcomes:
        for done, (position, outcome) in enumerate(outcomes, 1):
            cell = left[position]
            if isinstance(outcome, Exception):
                failures[cell] = (
                    str(outcome) if isinstance(outcome, InputError) else f"{type(outcome).__name__}: {outcome}"
                )
            else:
                posteriors[cell] = outcome.with_labels(cell.labels)
                if folder:
                    folder.store_fit(cell.file_name, posteriors[cell].to_netcdf())
            progress(stage, done, len(left))
    return Results(study, cells, posteriors, {cell: failures[cell] for cell in left if cell in failures}, jobs)
