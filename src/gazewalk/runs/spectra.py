"""The spectra of fixated patches. They need the study's pictures, so a run keeps them for its report."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from gazewalk.analysis.patches import patch_spectra
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError
from gazewalk.studyfile.study import Study


class Spectra(NamedTuple):
    tables: Mapping[str, pd.DataFrame]  # of `patch_spectra`, by source, with the observed one first
    warnings: list[str]


def fixated_spectra(study: Study, sources: Mapping[str, Scanpaths]) -> Spectra:
    """Empty unless the study file asks for them."""
    if (search := study.settings.search) is None or search.gamma is None:
        return Spectra({}, [])
    with study.located("search"), warnings.catch_warnings(record=True) as caught:
        if study.stimuli is None:
            raise InputError("Patch spectra need the pictures. Name their folder under [image].")
        warnings.simplefilter("always", UserWarning)
        tables = {
            source: patch_spectra(
                data,
                study.stimuli.folder,
                [search.target],
                gamma=search.gamma,
                size=search.patch_px,
                stretched=study.settings.image.stretched,
            )
            for source, data in sources.items()
        }
    return Spectra(tables, list(dict.fromkeys(str(each.message) for each in caught)))
