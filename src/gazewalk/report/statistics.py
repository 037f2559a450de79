"""The sections on scanpath statistics that the study file asks for."""

from collections.abc import Mapping
from dataclasses import replace

from gazewalk.analysis.grouping import column_names
from gazewalk.analysis.start_position import with_start_columns
from gazewalk.analysis.time_course import fixation_times, on_clock_of
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.plots.style import OBSERVED
from gazewalk.report import central_bias, clustering, saccades, start_position
from gazewalk.report.items import Section, Text
from gazewalk.report.overlay import Overlay
from gazewalk.studyfile.base import BaseStudy
from gazewalk.studyfile.statistics_settings import Topic

_SECTIONS = {
    "saccades": ("Saccades", saccades.items),
    "start_position": ("The start position", start_position.items),
    "central_bias": ("The central bias", central_bias.items),
    "clustering": ("Clustering", clustering.items),
}
_OVER_TIME = {"start_position", "central_bias"}


def _topics(study: BaseStudy) -> list[Topic]:
    asked = "statistics" in study.settings.model_fields_set
    return list(dict.fromkeys(study.settings.statistics.show)) if asked else []


def _by(study: BaseStudy) -> list[str]:
    by = study.settings.statistics.by
    return column_names([name for name in study.conditions if name not in ("image", "trial")] if by is None else by)


def check(study: BaseStudy) -> None:
    """Raise now for whatever would stop these sections after the fits."""
    settings, topics = study.settings.statistics, set(_topics(study))
    if not topics:
        return
    with study.located():
        study.data.require_columns(_by(study), "statistics.by")
        if topics & _OVER_TIME:
            fixation_times(study.data)
        if "central_bias" in topics:
            _ = study.data.pretrial
    if settings.focus is not None:
        with study.located("statistics"):
            with_start_columns(study.data, settings.focus)
    if settings.density is not None:
        study.densities(settings.density)


def sections(study: BaseStudy, sources: Mapping[str, Scanpaths]) -> list[Section]:
    """`sources` has the observed scanpaths first, and then any simulated ones."""
    if not (topics := _topics(study)):
        return []
    data = sources[OBSERVED]
    if _OVER_TIME.intersection(topics):
        sources = {name: on_clock_of(paths, data) for name, paths in sources.items()}
    # A fit's range of scored fixations says nothing about which to describe.
    sources = {name: replace(paths, first_scored=2) for name, paths in sources.items()}
    overlay, notes = Overlay(study, sources, _by(study)), []
    if len(data) < len(data.recorded):
        notes.append(
            Text(
                f"Like the fits and simulations, this uses each trial's first {data.counts.max()} fixations. "
                "The command “gazewalk stats” uses them all."
            )
        )
    return [Section(title, [*notes, *items(overlay)]) for title, items in map(_SECTIONS.__getitem__, topics)]


def movies(study: BaseStudy) -> dict[str, bytes]:
    """Files that move, and so are not on the page."""
    if "central_bias" not in _topics(study):
        return {}
    return central_bias.movie_file(Overlay(study, {OBSERVED: study.data}, _by(study)))
