"""Delimited text as people save it, and as spreadsheets can safely open it."""

import csv
import io
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from gazewalk.data import columns
from gazewalk.errors import InputError

MISSING = ["", ".", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A"]
_SEPARATORS = ",;\t| "
_HEADER_WITHIN_LINES = 50
_FORMULA = r"(?![-+][\d.]+$)[-+=@\t\r]"


def read_text(path: Path) -> str:
    match = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match).lstrip("\ufeff")


def _fields(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line.rstrip("\n")
    return [
        field.strip() for field in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    ]


def read_delimited(path: Path, declared: Mapping[str, str]) -> pd.DataFrame:
    """A file's table under its own column names, indexed by line number."""
    text = io.StringIO(read_text(path), newline=None)
    lines = list(islice(text, _HEADER_WITHIN_LINES))
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty.")

    def likeness_to_a_header(option: tuple[int, str]) -> tuple[int, int]:
        fields = _fields(lines[option[0]], option[1])
        known = columns.role_count(fields, declared)
        return known, 0 if known else len(fields)

    options = [(number, separator) for separator in _SEPARATORS for number in range(len(lines))]
    header, separator = max(options, key=likeness_to_a_header)
    names = _fields(lines[header], separator)
    first_row = next((row for line in lines[header + 1 :] if any(row := _fields(line, separator))), names)
    if len(first_row) == len(names) + 1:
        names = ["", *names] if first_row[-1] else [*names, ""]  # R's row names, or a separator at each line's end

    named = {position: name for position, name in enumerate(names) if name}
    roles = columns.candidates(list(named.values()), declared, str(path))
    numeric = {position for position, name in named.items() if any(name in roles[role] for role in columns.NUMBERS)}
    text.seek(0)
    for _ in range(header + 1):
        text.readline()
    try:
        table = pd.read_csv(
            text,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(max(len(names), len(first_row))),
            dtype={position: object for position in range(len(names)) if position not in numeric},
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, MISSING),
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        detail = re.sub(
            r"(line|row) (\d+)", lambda m: f"line {int(m[2]) + header + 1}", str(error).split("C error: ")[-1]
        )
        raise InputError(f"{path}: {detail.strip()}. Check that line's separators and quotation marks.") from None
    if table.shape[1] > len(names) and table.iloc[:, len(names) :].replace("", None).notna().any(axis=None):
        raise InputError(
            f"{path}: the rows have more values than line {header + 1} has names. Are there unquoted decimal commas?"
        )
    table.index = pd.RangeIndex(header + 2, header + 2 + len(table))
    return table[list(named)].set_axis(list(named.values()), axis="columns")


def unescaped(text: pd.Series) -> pd.Series:
    """Undo what `to_csv` does to text that looks like a formula."""
    return text.str.replace(f"^'(?={_FORMULA})", "", regex=True)


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def escaped(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value

    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype("category").map(escaped, na_action="ignore")
    return str(safe.rename(columns=escaped).to_csv(index=False, lineterminator="\n"))
