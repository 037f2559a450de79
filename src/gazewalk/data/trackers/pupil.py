"""Pupil Labs' exports of fixations on a surface or in a reference image."""

import re
from dataclasses import replace

import pandas as pd

from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Format, Sheet
from gazewalk.data.trackers.exports import FRACTIONS, find, needed, numbers, present, result, viewings, whole
from gazewalk.data.trackers.showings import file_stem
from gazewalk.data.values import starts_of_runs
from gazewalk.errors import InputError

_CORE = Format("a Pupil Player export of fixations on a surface", FRACTIONS, "ms", "bottom-left", cuts_fixations=True)
_NEON = Format("a Pupil Cloud or Neon Player export of fixations on a surface", FRACTIONS, "ms", "top-left")
_MAPPED = Format(
    "a Pupil Cloud export of fixations in a reference image", ("px",), "ms", "top-left", of_the_screen=False
)
_SURFACE_AWAY_MS = 2000  # a surface that is out of sight for longer starts a new viewing


def _on_a_surface(values: pd.DataFrame, recording: pd.Series) -> pd.DataFrame:
    """Pupil Labs repeats a fixation for each video frame that it spans, at that frame's position of the surface."""
    groups = values.groupby([recording, values["index"]], sort=False, dropna=False)
    table = values.assign(x=groups["x"].transform("mean"), y=groups["y"].transform("mean"))[groups.cumcount() == 0]
    pause = table["onset"] - (table["onset"] + table["duration"]).shift()
    returns = (table["index"].diff() != 1) & (pause > _SURFACE_AWAY_MS)
    viewing = (starts_of_runs(recording[table.index]) | returns).cumsum()
    start = table[["index", "onset"]].groupby(viewing).transform("min")
    table = table.assign(
        trial=viewing, index=table["index"] - start["index"] + 1, onset=table["onset"] - start["onset"]
    )
    # A spreadsheet saves a timestamp in nanoseconds as 1.67E+18, which tells no two fixations apart.
    return table.drop(columns="onset") if table.dropna().duplicated(["trial", "onset"]).any() else table


def _result(sheet: Sheet, format_: Format, table: pd.DataFrame, roles: dict[str, str]) -> Sheet:
    """A file is named after its surface, and all surfaces in one folder are from one recording."""
    surface = re.fullmatch(r"fixations_on_surface_(.+)", file_stem(sheet.source), re.IGNORECASE)
    if not surface:
        return result(sheet, format_, table, roles)
    return replace(result(sheet, format_, table, roles, subject="1", image=surface[1]), is_named_by_folder=True)


def read_core(sheet: Sheet, _: TableSettings) -> Sheet:
    sheet, names = whole(sheet), {"index": "fixation_id", "onset": "start_timestamp", "duration": "duration"}
    values = numbers(sheet, _CORE, **names, x="norm_pos_x", y="norm_pos_y")
    return _result(sheet, _CORE, _on_a_surface(values.assign(onset=1000 * values["onset"]), viewings(sheet, [])), {})


def read_neon(sheet: Sheet, _: TableSettings) -> Sheet:
    format_, unit = (_NEON, "normalized") if find(sheet, "fixationxnormalized") else (_MAPPED, "px")
    sheet, names = whole(sheet), {"index": "fixation id", "onset": "start timestamp [ns]", "duration": "duration [ms]"}
    positions = {axis: needed(sheet, format_, f"fixation {axis} [{unit}]") for axis in "xy"}
    values, roles = numbers(sheet, format_, **names, **positions), present(sheet, subject="recordingid")
    sections = viewings(sheet, [*roles.values(), find(sheet, "sectionid")])
    table = _on_a_surface(values.assign(onset=(values["onset"] - values["onset"].min()) / 1e6), sections)
    return _result(sheet, format_, table.join(sheet.table[list(roles.values())]), roles)


def refuse_scene_camera(sheet: Sheet, _: TableSettings) -> Sheet:
    raise InputError(
        f"{sheet.source} holds Pupil Labs fixations in the scene camera's frame, which moves with the head. Define "
        "the stimulus as a surface or a reference image, and give the export of the fixations on that."
    )
