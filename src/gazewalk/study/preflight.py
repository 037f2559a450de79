"""Whatever would stop a run after its fits, found before them."""

from gazewalk.analysis.overview import tally
from gazewalk.errors import InputError
from gazewalk.plots.style import OBSERVED
from gazewalk.report import search, statistics
from gazewalk.runs import pooling
from gazewalk.runs.places import place_tables
from gazewalk.runs.spectra import fixated_spectra
from gazewalk.studyfile import design
from gazewalk.studyfile.study import Study


def check(study: Study) -> None:
    """Raise now for whatever would stop the report after the fits."""
    if not study.data.position_scored.any():
        counts = "; ".join(f"{what}: {rows}" for what, rows in tally(study.data).to_numpy()[1:-2] if rows)
        raise InputError(f"{study.path} has nothing to score: no two fixations in a row lie on an image ({counts}).")
    for module in (design, pooling, statistics, search):
        module.check(study)
    fixated_spectra(study, {OBSERVED: study.data})
    place_tables(study, {OBSERVED: study.data})
