"""Exports that have a row for each fixation or sample already, and so need little but their columns' names."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazewalk.data import columns
from gazewalk.data.delimited import MISSING
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Format, Sheet
from gazewalk.data.trackers.exports import FRACTIONS, find, needed, present, result, says, whole
from gazewalk.data.values import starts_of_runs

_REPEAT = "repeats a fixation, as for another interest area"


@dataclass(frozen=True)
class Listing:
    """Patterns are for names in lower case and without punctuation, in order of preference."""

    format: Format
    required: Mapping[str, tuple[str, str]]  # by role: the usual heading, and patterns for others
    optional: Mapping[str, str]
    rows: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # a column's values in the rows that are wanted
    unwanted: str = ""  # a pattern for the columns that mean something else here

    def __call__(self, sheet: Sheet, settings: TableSettings) -> Sheet:
        roles = {role: needed(sheet, self.format, *names) for role, names in self.required.items()}
        roles |= present(sheet, **self.optional)
        for heading, values in self.rows.items():
            sheet = whole(sheet, says(sheet.table[needed(sheet, self.format, heading)], *values))
        while name := find(sheet, self.unwanted):
            sheet = Sheet(sheet.source, sheet.table.drop(columns=name), sheet.row_word)
        table = sheet.table
        if roles.keys() & {"index", "onset"}:
            reasons = pd.Series(_REPEAT, table.index, object).where(_repeats(sheet, roles, settings))
            table = table.assign(**{columns.LEFT_OUT: table.get(columns.LEFT_OUT, reasons).fillna(reasons)})
        return result(sheet, self.format, table, roles)


def _repeats(sheet: Sheet, roles: Mapping[str, str], settings: TableSettings) -> np.ndarray:
    """Rows of different trials can be equal by chance. Where nothing names the trial, only neighbours can repeat."""
    names = [name for name in sheet.table if name != columns.LEFT_OUT]
    found = columns.candidates(names, {**roles, **settings.columns}, sheet.source)
    rows = sheet.table[[name for each in found.values() for name in each]]
    is_fixation = ~rows[roles["x"]].fillna("").isin(MISSING).to_numpy()
    if found["trial"] and found["subject"]:
        return np.asarray(rows.duplicated() & is_fixation)
    return ~starts_of_runs(*(rows[name] for name in rows)) & is_fixation


DATA_VIEWER = Listing(
    Format("an EyeLink Data Viewer fixation report", ("px",), "ms", "top-left"),
    {role: (f"CURRENT_FIX_{role.upper()}", "") for role in ("x", "y", "duration")},
    {
        "subject": "recordingsessionlabel datafile",
        "trial": "trialindex triallabel",
        "index": "currentfixindex",
        "onset": "currentfixstart",
        "eye": "eyeused",
    },
)
_BEGAZE_LABELS = {"subject": "participant", "image": "stimulus", "trial": "trial"}
BEGAZE_STATISTICS = Listing(
    Format("an SMI BeGaze table of event statistics", ("px",), "ms", "top-left"),
    {axis: (f"Fixation Position {axis.upper()} [px]", f"visualintakeposition{axis}px") for axis in "xy"}
    | {"duration": ("Event Duration [ms]", "")},
    _BEGAZE_LABELS | {"onset": "eventstarttrialtimems", "eye": "eyelr"},
    {"Category": ("fixation", "visualintake")},
    "index category",  # its index counts every kind of event on its own, and the onsets give the order
)
TOBII_STUDIO_2 = Listing(
    Format("a Tobii Studio table of fixation data", ("px",), "ms", "top-left", of_the_screen=False),
    {axis: (f"MappedFixationPoint{axis.upper()}", "") for axis in "xy"} | {"duration": ("FixationDuration", "")},
    {"index": "fixationindex", "onset": "timestamp", "image": "stimuliname"},
)
SMI_SAMPLES = Listing(
    Format("an SMI export of samples", ("px",), "us", "top-left"),
    {"time": ("Time", "")},
    {f"{axis}_{eye}": f"{eye[0]}por{axis}px" for eye in ("left", "right") for axis in "xy"}
    | {axis: f"bpor{axis}px" for axis in "xy"},
    {"Type": ("smp",)},
    "type [lrb](raw|dia|mapped|cr|epos|gvec|pupil|validity|plane|aoi|event).* timing latency frame aux.*",
)
_NEON_LABELS = {"subject": "recordingid", "trial": "sectionid"}
NEON_GAZE_ON_A_SURFACE = Listing(
    Format("a Pupil Cloud or Neon Player export of gaze on a surface", FRACTIONS, "ns", "top-left"),
    {axis: (f"gaze position on surface {axis} [normalized]", "") for axis in "xy"} | {"time": ("timestamp [ns]", "")},
    _NEON_LABELS,
    unwanted="fixationid blinkid gazedetected.*",
)
NEON_GAZE_ON_AN_IMAGE = Listing(
    Format("a Pupil Cloud export of gaze in a reference image", ("px",), "ns", "top-left", of_the_screen=False),
    {axis: (f"gaze position in reference image {axis} [px]", "") for axis in "xy"} | {"time": ("timestamp [ns]", "")},
    _NEON_LABELS,
    unwanted="fixationid blinkid gazedetected.*",
)
