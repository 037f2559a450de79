"""Recognising a tracker's table by its columns."""

import re
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from gazewalk.data.columns import FIXATIONS, LEFT_OUT, SAMPLES, Roles, simplified
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Sheet
from gazewalk.data.trackers import gazepoint, listings, pupil, tobii

# The kind of rows, the columns that mark the format, a pattern for its own column of x, and its reader.
_READERS: tuple[tuple[Roles, str, str, Callable[[Sheet, TableSettings], Sheet]], ...] = (
    (FIXATIONS, "currentfixx", "currentfixx", listings.DATA_VIEWER),
    (FIXATIONS, "fixationpositionxpx category", "fixationpositionxpx", listings.BEGAZE_STATISTICS),
    (FIXATIONS, "visualintakepositionxpx category", "visualintakepositionxpx", listings.BEGAZE_STATISTICS),
    (FIXATIONS, "eyemovementtype", "fixationpointx(dacspx|mcsnorm)?", tobii.read_export),
    (FIXATIONS, "gazeeventtype", "fixationpointxmcspx", tobii.read_export),
    (FIXATIONS, "mappedfixationpointx fixationindex", "mappedfixationpointx", listings.TOBII_STUDIO_2),
    (FIXATIONS, "fixationid normposx onsurf", "", pupil.read_core),
    (FIXATIONS, "fixationid fixationxnormalized", "", pupil.read_neon),
    (FIXATIONS, "fixationid fixationdetectedinreferenceimage", "", pupil.read_neon),
    (FIXATIONS, "startframeindex normposx", "", pupil.refuse_scene_camera),
    (FIXATIONS, "fixationid fixationxpx starttimestampns", "", pupil.refuse_scene_camera),
    (FIXATIONS, "fpogx", "", gazepoint.read_export),
    *((SAMPLES, f"type time {eye}porxpx", "[lrb]porxpx", listings.SMI_SAMPLES) for eye in "lrb"),
    (SAMPLES, "gazepositiononsurfacexnormalized", "gazeposition.*", listings.NEON_GAZE_ON_A_SURFACE),
    (SAMPLES, "gazepositioninreferenceimagexpx", "gazeposition.*", listings.NEON_GAZE_ON_AN_IMAGE),
)


def holds_samples(sheet: Sheet) -> bool:
    names = set(map(simplified, sheet.table))
    return any(roles is SAMPLES and set(marks.split()) <= names for roles, marks, *_ in _READERS)


def converted(sheet: Sheet, settings: TableSettings, wanted: Roles) -> Sheet:
    """A table with an x and a y of the user's own is taken as it is."""
    names = set(map(simplified, sheet.table))
    for roles, marks, own_x, read in _READERS:
        is_the_formats = "x" in settings.columns and re.fullmatch(own_x, simplified(settings.columns["x"]))
        has_others = {"x", "y"} <= names | settings.columns.keys() and not is_the_formats
        if roles is wanted and set(marks.split()) <= names and not has_others:
            result = read(sheet, settings)
            if LEFT_OUT in sheet.table:
                cut = sheet.table[[LEFT_OUT]].dropna()
                return replace(result, table=pd.concat([result.table.drop(cut.index, errors="ignore"), cut]))
            return result
    return sheet
