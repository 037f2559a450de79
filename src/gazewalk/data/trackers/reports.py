"""Trackers' exports that are tables, each brought to one row a fixation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gazewalk.data.columns import LEFT_OUT, simplified
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Format, Sheet
from gazewalk.data.trackers.showings import file_stem
from gazewalk.data.values import as_labels, starts_of_runs
from gazewalk.errors import InputError

_FRACTIONS = ("image-fraction", "screen-fraction")
DATA_VIEWER = Format("an EyeLink Data Viewer fixation report", ("px",), "ms", "top-left")
BEGAZE_STATISTICS = Format("an SMI BeGaze table of event statistics", ("px",), "ms", "top-left")
TOBII = Format("a Tobii Pro Lab export", ("px",), "ms", "top-left")
PUPIL_CORE = Format("a Pupil Player export of fixations on a surface", _FRACTIONS, "ms", "bottom-left")
PUPIL_NEON = Format("a Pupil Cloud or Neon Player export of fixations on a surface", _FRACTIONS, "ms", "top-left")
GAZEPOINT = Format("a Gazepoint export", _FRACTIONS[::-1], "s", "top-left")

_SURFACE_AWAY_MS = 2000  # a surface that is out of sight for longer starts a new viewing
_TOBIIS_OWN = re.compile(
    r"recording|gaze|pupil|eye|fixation|aoi|validity|sensor|event|mouse|computer|export|project|timeline|presented"
    r"|original|average|mapped|ungrouped|viewport|client|fullpage|unnamed"
)


def _find(sheet: Sheet, *patterns: str) -> str | None:
    """The column for the first pattern that matches one, whatever its case and punctuation."""
    names = {simplified(name): name for name in reversed(sheet.table.columns)}
    return next((names[name] for pattern in patterns for name in names if re.fullmatch(pattern, name)), None)


def _needed(sheet: Sheet, format_: Format, name: str, *patterns: str) -> str:
    if found := _find(sheet, *(patterns or [simplified(name)])):
        return found
    raise InputError(f"{sheet.source} is {format_.name}, but has no column '{name}'. Export it again with that one.")


def _present(sheet: Sheet, **patterns: str) -> dict[str, str]:
    """The roles that have a column. A pattern's alternatives are in order of preference."""
    return {role: name for role, pattern in patterns.items() if (name := _find(sheet, *pattern.split()))}


def _whole(sheet: Sheet, kept: pd.Series | bool = True) -> Sheet:
    """Without a line that was cut off, and without empty rows."""
    table = sheet.table
    whole = table[LEFT_OUT].isna() if LEFT_OUT in table else pd.Series(True, table.index)
    filled = np.any([as_labels(table.iloc[:, k]) != "" for k in range(min(table.shape[1], 8))], axis=0)
    return replace(sheet, table=table[whole & kept & filled].drop(columns=LEFT_OUT, errors="ignore"))


def _viewings(sheet: Sheet, names: Sequence[str | None]) -> pd.Series:
    """Each row's stretch of rows that agree in these columns, counted from 1."""
    rows = sheet.table
    starts = starts_of_runs(np.zeros(len(rows)), *(rows[name] for name in names if name))
    return pd.Series(np.cumsum(starts), rows.index)


def _result(sheet: Sheet, format_: Format, table: pd.DataFrame, roles: Mapping[str, str], **fallbacks: str) -> Sheet:
    ours = {name: name for name in ("trial", "index", "onset", "duration", "x", "y") if name in table}
    fallbacks = {"subject": file_stem(sheet.source)} | fallbacks
    return replace(sheet, table=table, format=format_, roles={**ours, **roles}, fallbacks=fallbacks)


def _without_repeats(table: pd.DataFrame, roles: Mapping[str, str]) -> pd.DataFrame:
    """A report has a row for each interest area that a fixation lies in."""
    return table.drop_duplicates(list(roles.values())) if roles.keys() & {"index", "onset"} else table


def _data_viewer(sheet: Sheet, _: TableSettings) -> Sheet:
    roles = {role: _needed(sheet, DATA_VIEWER, f"CURRENT_FIX_{role.upper()}") for role in ("x", "y", "duration")}
    roles |= _present(
        sheet,
        subject="recordingsessionlabel datafile",
        trial="trialindex triallabel",
        index="currentfixindex",
        onset="currentfixstart",
        eye="eyeused",
    )
    return _result(sheet, DATA_VIEWER, _without_repeats(sheet.table, roles), roles)


def _begaze_statistics(sheet: Sheet, _: TableSettings) -> Sheet:
    names = {"x": "Fixation Position X [px]", "y": "Fixation Position Y [px]", "duration": "Event Duration [ms]"}
    roles = {role: _needed(sheet, BEGAZE_STATISTICS, name) for role, name in names.items()}
    roles |= _present(
        sheet, subject="participant", image="stimulus", trial="trial", onset="eventstarttrialtimems", eye="eyelr"
    )
    category = as_labels(sheet.table[_needed(sheet, BEGAZE_STATISTICS, "Category")])
    table = _whole(sheet, category.isin(["Fixation", "Visual Intake"])).table
    # "Index" counts every kind of event on its own, and the onsets give the order.
    table = table.drop(columns=[name for name in table if simplified(name) in ("index", "category")])
    return _result(sheet, BEGAZE_STATISTICS, _without_repeats(table, roles), roles)


def _tobii_milliseconds(sheet: Sheet, name: str, fixation: pd.Series, duration: pd.Series) -> pd.Series:
    """Pro Lab writes timestamps in ms or µs, often under one heading. Its durations, always in ms, tell which."""
    time = sheet.numbers(name)[name]
    spans = time.groupby(fixation).agg(["min", "max"]).diff(axis="columns")["max"]
    return time / 1000 if (spans / duration.groupby(fixation).first()).max() > 30 else time


def _tobii(sheet: Sheet, settings: TableSettings) -> Sheet:
    if _find(sheet, "gazepoint3dx.*", "gyrox.*", "mappedfixationx.*"):
        raise InputError(
            f"{sheet.source} is from Tobii's glasses, whose positions move with the head. Map the gaze onto a "
            'snapshot in Pro Lab, add [data.raw], and name the mapped gaze in columns = { x = "...", y = "..." }.'
        )
    sensor, event = _find(sheet, "sensor"), _find(sheet, "event")
    gaze = as_labels(sheet.table[sensor]) == "Eye Tracker" if sensor else True
    sheet = _whole(sheet, as_labels(sheet.table[event]) == "" if event and not sensor else gaze)
    on_media = _find(sheet, "fixationpointxmcsnorm") and (
        settings.position_unit == "image-fraction" or not _find(sheet, "fixationpointx(dacspx)?")
    )
    unit = "mcsnorm" if on_media else "(dacspx)?"
    x, y = (_needed(sheet, TOBII, f"Fixation point {axis}", f"fixationpoint{axis.lower()}{unit}") for axis in "XY")
    duration = _needed(sheet, TOBII, "Gaze event duration", "(gaze|eyemovement)eventduration(ms)?")
    time = _needed(sheet, TOBII, "Recording timestamp", "recordingtimestamp(ms|[uμ]s)?")
    number = _needed(sheet, TOBII, "Eye movement type index")
    roles = _present(sheet, subject="participantname recordingname", image="presentedstimulusname presentedmedianame")

    rows = sheet.table
    viewing = _viewings(sheet, [*roles.values(), _find(sheet, "recordingname"), _find(sheet, "presentedmedianame")])
    is_fixation = as_labels(rows[_needed(sheet, TOBII, "Eye movement type")]) == "Fixation"
    # Unclassified samples may interrupt the rows of one fixation, which keeps its number.
    fixation = pd.Series(
        np.cumsum(starts_of_runs(viewing[is_fixation], rows[number][is_fixation])), rows.index[is_fixation]
    )
    values = replace(sheet, table=rows[is_fixation]).numbers(x, y, duration).set_axis(["x", "y", "duration"], axis=1)
    times = _tobii_milliseconds(sheet, time, fixation, values["duration"])
    times -= times.groupby(viewing).transform("min")
    interval = times.diff().median()

    first = fixation.index[starts_of_runs(fixation)]
    table = values.groupby(fixation).first().set_axis(first).assign(onset=times[first], trial=viewing[first])
    # A fixation in a viewing's first row began earlier by as much as its duration exceeds its rows.
    began = times.groupby(fixation).max().set_axis(first) + interval - table["duration"]
    table["onset"] = table["onset"].mask((table["onset"] == 0) & (began < -interval), began)
    further = [name for name in rows if name in roles.values() or not _TOBIIS_OWN.match(simplified(name))]
    declared = [name for name in settings.columns.values() if name in rows]
    labels = rows.loc[first, [name for name in dict.fromkeys([*further, *declared]) if name not in table]]
    format_ = replace(TOBII, position_units=("image-fraction",)) if on_media else TOBII
    result = _result(sheet, format_, labels.join(table), roles)
    width, height = (_find(sheet, f"recordingresolution{side}(px)?") for side in ("width", "height"))
    if width and height and len(sizes := sheet.numbers(width, height).dropna()):
        return replace(result, screen_px=tuple(sizes.iloc[0]))
    return result


def _on_a_surface(values: pd.DataFrame, recording: pd.Series) -> pd.DataFrame:
    """Pupil Labs repeats a fixation for each video frame that it spans, at that frame's position of the surface."""
    groups = values.groupby([recording, values["index"]], sort=False, dropna=False)
    table = values.assign(x=groups["x"].transform("mean"), y=groups["y"].transform("mean"))[groups.cumcount() == 0]
    pause = table["onset"] - (table["onset"] + table["duration"]).shift()
    returns = (table["index"].diff() != 1) & (pause > _SURFACE_AWAY_MS)
    viewing = (starts_of_runs(recording[table.index]) | returns).cumsum()
    start = table[["index", "onset"]].groupby(viewing).transform("min")
    return table.assign(trial=viewing, index=table["index"] - start["index"] + 1, onset=table["onset"] - start["onset"])


def _numbers(sheet: Sheet, format_: Format, **names: str) -> pd.DataFrame:
    found = [_needed(sheet, format_, name) for name in names.values()]
    return sheet.numbers(*found).set_axis(list(names), axis="columns")


def _pupil_core(sheet: Sheet, _: TableSettings) -> Sheet:
    sheet = _whole(sheet)
    names = {"index": "fixation_id", "onset": "start_timestamp", "duration": "duration"}
    values = _numbers(sheet, PUPIL_CORE, **names, x="norm_pos_x", y="norm_pos_y")
    table = _on_a_surface(values.assign(onset=1000 * values["onset"]), _viewings(sheet, []))
    surface = re.fullmatch(r"fixations_on_surface_(.+)", file_stem(sheet.source))
    return _result(sheet, PUPIL_CORE, table, {}, **({"image": surface[1]} if surface else {}))


def _pupil_neon(sheet: Sheet, _: TableSettings) -> Sheet:
    sheet = _whole(sheet)
    names = {"index": "fixation id", "onset": "start timestamp [ns]", "duration": "duration [ms]"}
    values = _numbers(sheet, PUPIL_NEON, **names, x="fixation x [normalized]", y="fixation y [normalized]")
    roles = _present(sheet, subject="recordingid")
    sections = _viewings(sheet, [*roles.values(), _find(sheet, "sectionid")])
    table = _on_a_surface(values.assign(onset=(values["onset"] - values["onset"].min()) / 1e6), sections)
    return _result(sheet, PUPIL_NEON, table.join(sheet.table[list(roles.values())]), roles)


def _scene_camera(sheet: Sheet, _: TableSettings) -> Sheet:
    raise InputError(
        f"{sheet.source} holds Pupil Labs fixations in the scene camera's frame, which moves with the head. Define "
        "the stimulus as a surface, and give the export of the fixations on that surface."
    )


def _gazepoint(sheet: Sheet, _: TableSettings) -> Sheet:
    sheet = _whole(sheet)
    roles = _present(sheet, image="medianame mediaid")
    viewing = _viewings(sheet, [*roles.values(), _find(sheet, "mediaid")])
    values = _numbers(
        sheet, GAZEPOINT, id="FPOGID", valid="FPOGV", onset="FPOGS", duration="FPOGD", x="FPOGX", y="FPOGY"
    )
    if clock := _find(sheet, r"time\d*"):
        # The clock restarts with each medium, so a fixation that is older than it began before the image.
        began = sheet.numbers(clock)[clock] - values["duration"]
        values["onset"] = values["onset"].mask(began < 0, began)
    # A fixation's duration grows and its position settles from row to row, so its last valid row holds.
    table = values.assign(trial=viewing)[values["valid"] == 1].drop_duplicates(["trial", "id"], keep="last")
    table = table.assign(index=table["id"] - table["id"].groupby(table["trial"]).transform("min") + 1)
    table = table.drop(columns=["id", "valid"]).join(sheet.table[list(roles.values())])
    subject = re.sub(r"_(fixations|all_gaze)$", "", file_stem(sheet.source))
    return _result(sheet, GAZEPOINT, table, roles, subject=subject)


_READERS = (
    ({"currentfixx"}, _data_viewer),
    ({"fixationpositionxpx", "category"}, _begaze_statistics),
    ({"eyemovementtype"}, _tobii),
    ({"fixationid", "normposx", "onsurf"}, _pupil_core),
    ({"fixationid", "fixationxnormalized"}, _pupil_neon),
    ({"startframeindex", "normposx"}, _scene_camera),
    ({"fixationid", "fixationxpx", "starttimestampns"}, _scene_camera),
    ({"fpogx"}, _gazepoint),
)


def converted(sheet: Sheet, settings: TableSettings) -> Sheet:
    """A table that has its own x and y, or for which they are declared, is taken as it is."""
    names = {simplified(name) for name in sheet.table}
    for signature, read in _READERS:
        if signature <= names and not {"x", "y"} <= names | settings.columns.keys():
            result = read(sheet, settings)
            if LEFT_OUT in sheet.table and LEFT_OUT not in result.table:
                cut = sheet.table[[LEFT_OUT]].dropna()
                return replace(result, table=pd.concat([result.table, cut]))
            return result
    return sheet
