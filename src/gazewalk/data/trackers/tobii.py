"""Tobii Pro Lab's and Tobii Studio 3's exports, which repeat each fixation for all its samples."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazewalk.data.columns import simplified
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Format, Sheet
from gazewalk.data.trackers.exports import find, needed, present, result, says, viewings, whole
from gazewalk.data.values import starts_of_runs
from gazewalk.errors import InputError

_TOBIIS_OWN = re.compile(
    r"recording|gaze|pupil|eye|fixation|aoi|validity|sensor|event|mouse|computer|export|project|timeline|presented"
    r"|original|average|mapped|ungrouped|viewport|client|fullpage|unnamed|studio|media|saccad|segment|scene|local"
    r"|key|pdf|external|cam|distance|absolute|relative|strict|irmarker"
)


@dataclass(frozen=True)
class _Program:
    format: Format
    kind: str  # the headings of an event's type and number
    number: str
    position: str  # the heading, and then a pattern for others, with {} for the axis
    other_positions: str
    image: str


_PRO_LAB = _Program(
    Format("a Tobii Pro Lab export", ("px",), "ms", "top-left"),
    "Eye movement type",
    "Eye movement type index",
    "Fixation point {}",
    "fixationpoint{}dacspx",
    "presentedstimulusname presentedmedianame",
)
_PRO_LAB_ON_MEDIA = replace(
    _PRO_LAB,
    format=replace(_PRO_LAB.format, position_units=("image-fraction",)),
    position="Fixation point {} (MCSnorm)",
    other_positions="",
)
_STUDIO = _Program(
    Format("a Tobii Studio export", ("px",), "ms", "top-left", of_the_screen=False),
    "GazeEventType",
    "FixationIndex",
    "FixationPoint{} (MCSpx)",
    "",
    "medianame",
)


def _program(sheet: Sheet, settings: TableSettings) -> _Program:
    if find(sheet, "gazepoint3dx.* gyrox.* mappedfixationx.*"):
        raise InputError(
            f"{sheet.source} is from Tobii's glasses, whose positions move with the head. Map the gaze onto a "
            'snapshot in Pro Lab, add [data.raw], and name the mapped gaze in columns = { x = "...", y = "..." }.'
        )
    if find(sheet, "gazeeventtype"):
        return _STUDIO
    wants_media = settings.position_unit == "image-fraction" or not find(sheet, "fixationpointx(dacspx)?")
    return _PRO_LAB_ON_MEDIA if find(sheet, "fixationpointxmcsnorm") and wants_media else _PRO_LAB


def _milliseconds(sheet: Sheet, name: str, fixation: pd.Series, duration: pd.Series) -> pd.Series:
    """Pro Lab writes timestamps in ms or µs, often under one heading. Its durations, always in ms, tell which."""
    time = sheet.numbers(name)[name]
    spans = time.groupby(fixation).agg(["min", "max"]).diff(axis="columns")["max"]
    ratio = (spans / duration.groupby(fixation).first()).max()
    if 0 < ratio < 1 / 30:
        raise InputError(
            f"{sheet.source}: {name} runs far too slowly for the durations. Remove any thousands separators."
        )
    return time / 1000 if ratio > 30 else time


def read_export(sheet: Sheet, settings: TableSettings) -> Sheet:
    program, sensor, event = _program(sheet, settings), find(sheet, "sensor"), find(sheet, "event studioevent")
    gaze = says(sheet.table[sensor], "eyetracker") if sensor else says(sheet.table[event], "") if event else True
    sheet, format_ = whole(sheet, gaze), program.format
    x, y = (needed(sheet, format_, program.position.format(a.upper()), program.other_positions.format(a)) for a in "xy")
    duration = needed(sheet, format_, "Gaze event duration", "(gaze|eyemovement)eventduration(ms)?")
    time = needed(sheet, format_, "Recording timestamp", "recordingtimestamp(ms|[uμ]s)?")
    number = needed(sheet, format_, program.number)
    roles = present(sheet, subject="participantname recordingname", image=program.image)

    rows = sheet.table
    viewing = viewings(sheet, [*roles.values(), find(sheet, "recordingname"), find(sheet, "presentedmedianame")])
    is_fixation = says(rows[needed(sheet, format_, program.kind)], "fixation")
    # Unclassified samples may interrupt the rows of one fixation, which keeps its number.
    fixation = pd.Series(
        np.cumsum(starts_of_runs(viewing[is_fixation], rows[number][is_fixation])), rows.index[is_fixation]
    )
    values = replace(sheet, table=rows[is_fixation]).numbers(x, y, duration)
    times = _milliseconds(sheet, time, fixation, values[duration])
    times -= times.groupby(viewing).transform("min")
    interval = times.diff().median()

    first = fixation.index[starts_of_runs(fixation)]
    table = values.groupby(fixation).first().set_axis(first).assign(onset=times[first], trial=viewing[first])
    # A fixation in a viewing's first row began earlier by as much as its duration exceeds its rows.
    began = times.groupby(fixation).max().set_axis(first) + interval - table[duration]
    table["onset"] = table["onset"].mask((table["onset"] == 0) & (began < -interval), began)
    further = [name for name in rows if name in roles.values() or not _TOBIIS_OWN.match(simplified(name))]
    declared = [name for name in settings.columns.values() if name in rows]
    labels = rows.loc[first, [name for name in dict.fromkeys([*further, *declared]) if name not in table]]
    found = result(sheet, format_, labels.join(table), roles | {"x": x, "y": y, "duration": duration})
    width, height = (find(sheet, f"recordingresolution{side}(px)?") for side in ("width", "height"))
    if width and height and len(sizes := sheet.numbers(width, height).dropna()):
        return replace(found, screen_px=tuple(sizes.iloc[0]))
    return found
