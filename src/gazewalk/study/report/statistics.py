"""The sections on statistics."""

from collections.abc import Mapping

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.study.report.blocks import Section
from gazewalk.study.study import Study


def check(study: Study) -> None:
    """Raise now for whatever would stop these sections after the fits."""


def sections(study: Study, sources: Mapping[str, Scanpaths]) -> list[Section]:
    """`sources` has the observed scanpaths first, and then any simulated ones."""
    return []
