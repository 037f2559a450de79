"""Whatever would stop a run after its fits, found before them."""

from gazewalk.plots.style import OBSERVED
from gazewalk.report import search, statistics
from gazewalk.runs import pooling
from gazewalk.runs.spectra import fixated_spectra
from gazewalk.studyfile import design
from gazewalk.studyfile.study import Study


def check(study: Study) -> None:
    """Raise now for whatever would stop the report after the fits."""
    for module in (design, pooling, statistics, search):
        module.check(study)
    fixated_spectra(study, {OBSERVED: study.data})
