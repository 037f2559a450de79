"""Tables that are not text: Excel workbooks, Parquet files and data frames."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from gazewalk.data import columns, limits
from gazewalk.data.delimited import HEADER_WITHIN_LINES
from gazewalk.data.sheet import Sheet
from gazewalk.data.values import label
from gazewalk.errors import InputError, choices, listing, missing_extra

_ZIP = b"PK\x03\x04"
WORKBOOK_STARTS = (_ZIP, b"\xd0\xcf\x11\xe0")
PARQUET_START = b"PAR1"


class UnclearSheet(InputError):
    def __init__(self, path: Path, names: list[str]) -> None:
        super().__init__(
            f'{path}: the sheets {listing(names)} could each hold the data. Say which, as in sheet = "{names[0]}".'
        )
        self.names = names


def _cells(content: bytes, path: Path, wanted: str | None) -> dict[str, list[list[Any]]]:
    try:
        if content.startswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                limits.check_file_size(sum(member.file_size for member in archive.infolist()), path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{wanted}'. {choices(wanted, book.sheet_names)}")
        names = book.sheet_names if wanted is None else [wanted]
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV.") from None


def read_workbook(content: bytes, path: Path, declared: Mapping[str, str], wanted: str | None) -> Sheet:
    sheets = {name: rows for name, rows in _cells(content, path, wanted).items() if rows}
    if not sheets:
        raise InputError(f"{path} is empty.")
    likeness = {
        name: [
            (columns.role_count(map(label, row), declared), sum(cell != "" for cell in row))
            for row in rows[:HEADER_WITHIN_LINES]
        ]
        for name, rows in sheets.items()
    }
    with_header = [name for name in sheets if max(likeness[name])[0] > 2] or list(sheets)
    if len(with_header) > 1:
        raise UnclearSheet(path, with_header)
    name = with_header[0]
    rows, header = sheets[name], likeness[name].index(max(likeness[name]))
    table = pd.DataFrame(rows[header + 1 :], range(header + 2, len(rows) + 1), map(label, rows[header]), object)
    return _named(table, str(path))


def read_parquet(content: bytes, path: Path) -> Sheet:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise missing_extra("Reading Parquet", "parquet") from None
    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        groups = (file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups))
        limits.check_file_size(max(sum(groups), 8 * file.metadata.num_rows * file.metadata.num_columns), path)
        return from_frame(file.read().to_pandas(), str(path))
    except (ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Save it again.") from None


def from_frame(frame: Any, source: str = "the DataFrame") -> Sheet:
    """From pandas or polars."""
    if type(frame).__module__.startswith("polars"):
        frame = pd.DataFrame({column.name: column.to_numpy() for column in frame.lazy().collect()})
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Fixations come from a file's name or a DataFrame, not from a {type(frame).__name__}.")
    only_in_index = [name for name in frame.index.names if name is not None and name not in frame]
    table = frame.reset_index(only_in_index) if only_in_index else frame
    return _named(table.reset_index(drop=True).rename(columns=label), source)


def _named(table: pd.DataFrame, source: str) -> Sheet:
    table = table.loc[:, table.columns != ""]
    columns.check_distinct(list(table), source)
    return Sheet(source, table, "row")
