"""The tables on areas of interest and search targets. They need the study's files, so a run stores them."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

from gazewalk.analysis.areas import area_means, area_transitions
from gazewalk.analysis.targets_found import share_found
from gazewalk.analysis.time_course import on_clock_of
from gazewalk.data.coordinates import Coordinates
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.plots.style import OBSERVED
from gazewalk.studyfile.base import BaseStudy
from gazewalk.studyfile.study import Study


def area_groups(study: BaseStudy) -> list[str]:
    assert study.settings.areas
    by = study.settings.areas.by
    return list(dict.fromkeys([name for name in study.conditions if name != "trial"] if by is None else by))


def target_groups(study: BaseStudy) -> list[str]:
    """The kind of target, if the table has one."""
    assert study.settings.search
    return [name for name in [study.settings.search.target] if name in study.data.trials]


def _stacked(statistic: Callable[[Scanpaths], pd.DataFrame], sources: Mapping[str, Scanpaths]) -> pd.DataFrame:
    return pd.concat([statistic(paths).assign(source=name) for name, paths in sources.items()], ignore_index=True)


def place_tables(study: Study, sources: Mapping[str, Scanpaths]) -> dict[str, pd.DataFrame]:
    """`sources` has the observed scanpaths first, and then any simulated ones."""
    settings, tables = study.settings, {}
    coordinates = Coordinates(settings.data, settings.image, study.path.parent)
    if areas := settings.areas:
        observed = sources[OBSERVED]
        placed = (
            {OBSERVED: observed}
            if areas.column
            else {name: on_clock_of(each, observed) for name, each in sources.items()}
        )
        with study.located("areas"):
            options = {"areas": areas.make(coordinates), "by": area_groups(study), "overlap": areas.overlap}
            tables["area_means"] = _stacked(partial(area_means, **options), placed)  # type: ignore[arg-type]
            tables["area_transitions"] = _stacked(partial(area_transitions, **options), placed)  # type: ignore[arg-type]
    if (search := settings.search) and (position := search.position) and (radius := search.radius):
        with study.located("search"):
            found = partial(
                share_found, position=position, radius=radius, by=target_groups(study), coordinates=coordinates
            )
            tables["targets_found"] = _stacked(found, sources)
    return tables
