"""Recognising a file by what is in it, and handing it to its reader."""

import re
from pathlib import Path

from gazewalk.data import columns, files, nested, pysaliency, spreadsheets
from gazewalk.data.delimited import parse_delimited
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Sheet
from gazewalk.data.trackers import asc, begaze, bids, reports
from gazewalk.errors import InputError

_AS_CSV = "and save the fixations as CSV"
# Files that are not read: a pattern for their first bytes, their extensions, and what to do.
_CONVERSIONS = (
    (
        rb"SR_RESEARCH",
        ".edf",
        "an EyeLink EDF file, which only SR Research's software reads. Convert it with edf2asc from the EyeLink "
        "Developers Kit (edf2asc FILE.edf) and give the .asc file, or export a fixation report from Data Viewer",
    ),
    (None, ".idf", "an SMI IDF file, which only SMI's software reads. Export its events from BeGaze as text"),
    (rb"RD[XAB][23]\n|X\n\0\0\0", ".rda .rds .rdata", f"a file of R's. Load it there, {_AS_CSV} with write.csv"),
    (rb"\x93NUMPY", ".npy .npz", f"a NumPy file. Load it in Python, {_AS_CSV} or pass a DataFrame"),
    (rb"\x80[\x02-\x05]", ".pkl .pickle", f"a Python pickle, which can run code. If you trust it, load it {_AS_CSV}"),
    (rb"ARROW1|FEA1", ".feather .arrow", f"an Arrow file. Load it with pandas.read_feather, {_AS_CSV}"),
    (rb"SQLite format", "", f"an SQLite database. Open it, {_AS_CSV}"),
    (rb"\$FL[23]", ".sav", f"an SPSS file. Open it there, {_AS_CSV}"),
    (rb"<stata_dta>", ".dta", f"a Stata file. Open it there, {_AS_CSV}"),
    (rb"XDF:", ".xdf", "a Lab Streaming Layer recording. Load it with pyxdf, and save the gaze as CSV"),
    (None, ".pldata", "a Pupil Labs recording. Export it from Pupil Player"),
    (rb"\xfd7zXZ|BZh\d1AY|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd", ".zip", "an archive. Unpack it, and name the files in it"),
    (rb"\x89PNG|\xff\xd8\xff|%PDF", "", "a picture or a PDF. Name the file that holds the fixations"),
)
_HEAD_CHARACTERS = 100_000


def roles_of(settings: TableSettings) -> columns.Roles:
    return columns.FIXATIONS if settings.raw is None else columns.SAMPLES


def _refuse_closed_formats(head: bytes, path: Path) -> None:
    for start, suffixes, advice in _CONVERSIONS:
        if (start and re.match(start, head)) or path.suffix.lower() in suffixes.split():
            raise InputError(f"{path} is {advice}.")


def _as_stored(path: Path, settings: TableSettings, roles: columns.Roles) -> Sheet:
    with path.open("rb") as file:
        _refuse_closed_formats(file.read(16), path)
    content = files.read_bytes(path)
    _refuse_closed_formats(content[:16], path)  # it may have been packed
    if content.startswith(spreadsheets.WORKBOOK_STARTS):
        return spreadsheets.read_workbook(content, path, settings.columns, settings.sheet)
    if content.startswith(spreadsheets.PARQUET_START):
        return spreadsheets.read_parquet(content, path)
    if content.startswith(b"MATLAB "):
        return nested.read_matlab(content, path, settings.columns)
    if content.startswith(pysaliency.HDF5_START):
        return pysaliency.read_hdf5(content, path)
    text = files.decoded(content, path)
    del content
    head = text[:_HEAD_CHARACTERS]
    if bids.recognises(path):
        return bids.read_samples(text, path, settings)
    if asc.recognises(head):
        return asc.read_asc(text, path, settings)
    if begaze.recognises(head):
        return begaze.read_events(text, path)
    if re.match(r'\s*(\[\s*[\[{]|\{\s*")', head):
        return nested.read_json(text, path, settings.columns)
    return Sheet(str(path), parse_delimited(text, str(path), settings.columns, roles))


def open_sheet(path: Path, settings: TableSettings, roles: columns.Roles) -> Sheet:
    """A tracker's table as a row a fixation or sample, and any other as it is."""
    return reports.converted(_as_stored(path, settings, roles), settings, roles)
