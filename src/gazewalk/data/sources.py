"""Recognising a file by what is in it, and handing it to its reader."""

from pathlib import Path

from gazewalk.data import columns, files, spreadsheets
from gazewalk.data.delimited import parse_delimited
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Sheet
from gazewalk.data.trackers import asc, begaze, reports
from gazewalk.errors import InputError

_CONVERSIONS = {
    ".edf": "is an EyeLink EDF file, which only SR Research's software reads. Convert it with edf2asc from the EyeLink "
    "Developers Kit (edf2asc FILE.edf) and give the .asc file, or export a fixation report from Data Viewer.",
    ".idf": "is an SMI IDF file, which only SMI's software reads. Export its events from BeGaze as text.",
    ".mat": "is a MATLAB file. Save the fixations from MATLAB with writetable, as CSV.",
}
_STARTS = {b"SR_RESEARCH": ".edf", b"MATLAB ": ".mat"}
_HEAD_CHARACTERS = 100_000


def roles_of(settings: TableSettings) -> columns.Roles:
    return columns.FIXATIONS if settings.raw is None else columns.SAMPLES


def _refuse_closed_formats(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(16)
    suffix = next((suffix for start, suffix in _STARTS.items() if head.startswith(start)), path.suffix.lower())
    if suffix in _CONVERSIONS:
        raise InputError(f"{path} {_CONVERSIONS[suffix]}")


def open_sheet(path: Path, settings: TableSettings, roles: columns.Roles) -> Sheet:
    _refuse_closed_formats(path)
    content = files.read_bytes(path)
    if content.startswith(spreadsheets.WORKBOOK_STARTS):
        return recognised(spreadsheets.read_workbook(content, path, settings.columns, settings.sheet), settings, roles)
    if content.startswith(spreadsheets.PARQUET_START):
        return recognised(spreadsheets.read_parquet(content, path), settings, roles)
    text = files.decoded(content, path)
    del content
    if asc.recognises(text[:_HEAD_CHARACTERS]):
        return asc.read_asc(text, path, settings)
    if begaze.recognises(text[:_HEAD_CHARACTERS]):
        return begaze.read_events(text, path)
    return recognised(Sheet(str(path), parse_delimited(text, str(path), settings.columns, roles)), settings, roles)


def recognised(sheet: Sheet, settings: TableSettings, roles: columns.Roles) -> Sheet:
    """A tracker's report as a row a fixation. Any other table as it is."""
    return reports.converted(sheet, settings) if roles is columns.FIXATIONS else sheet
