"""Delimited text as people save it, and as spreadsheets can safely open it."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from gazewalk.data import columns, files
from gazewalk.errors import InputError

MISSING = ["", ".", "-", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A", "<NA>", "NaT"]
HEADER_WITHIN_LINES = 50
CUT_OFF = "line cut off"
_SEPARATORS = ",;\t| "
_LONGEST_HEADER = 100_000
_FORMULA = r"(?![-+][\d.]+$)[-+=@\t\r]"


def read_text(path: Path) -> str:
    return files.decoded(files.read_bytes(path), path)


def split_line(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.rstrip("\n")
    rows = csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in next(rows, [])]


def _header(lines: list[str], declared: Mapping[str, str]) -> tuple[int, str]:
    """The line and the separator that give the most known names, or else the most fields."""

    def likeness_to_a_header(option: tuple[int, str]) -> tuple[int, int]:
        fields = split_line(lines[option[0]], option[1])
        known = columns.role_count(fields, declared)
        # Spaces would split one name such as "Fixation point X" into several known ones.
        if option[1] == " " and any(len(split_line(lines[option[0]], other)) > 3 for other in _SEPARATORS[:-1]):
            return 0, 0
        return known, 0 if known else len(fields)

    return max(((number, each) for each in _SEPARATORS for number in range(len(lines))), key=likeness_to_a_header)


def parse_delimited(text: str, source: str, declared: Mapping[str, str], roles: columns.Roles) -> pd.DataFrame:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line} holds binary data. Export the file again as text.")
    stream = io.BytesIO(text.encode())
    lines = [stream.readline().decode() for _ in range(HEADER_WITHIN_LINES)]
    if not any(line.strip() for line in lines):
        raise InputError(f"{source} is empty.")
    header, separator = _header(lines, declared)
    names = split_line(lines[header], separator)
    first_row = next((row for line in lines[header + 1 :] if any(row := split_line(line, separator))), names)
    if len(first_row) == len(names) + 1:
        names = ["", *names] if first_row[-1] else [*names, ""]  # R's row names, or a separator at each line's end

    named = {position: name for position, name in enumerate(names) if name}
    numbers = columns.numeric_names(names, declared, roles)
    numeric = {position for position, name in named.items() if name in numbers}
    width = max(len(names), len(first_row), 1)
    stream.seek(sum(len(line.encode()) for line in lines[: header + 1]))
    try:
        table = pd.read_csv(
            stream,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(width),
            dtype={position: object for position in range(width) if position not in numeric},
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
        raise InputError(f"{source}: {detail.strip()}. Check that line's separators and quotation marks.") from None
    surplus = table.iloc[:, len(names) :].astype(object)
    if not isinstance(table.index, pd.RangeIndex) or (surplus.notna() & (surplus != "")).any(axis=None):
        raise InputError(
            f"{source}: the rows have more values than line {header + 1} has names. Are there unquoted decimal commas?"
        )
    table.index = pd.RangeIndex(header + 2, header + 2 + len(table))
    table = table[list(named)].set_axis(list(named.values()), axis="columns")
    columns.check_distinct(list(table), source)

    *_, before, last = ["", *text[-2 * _LONGEST_HEADER :].rsplit("\n", 2)]
    if len(table) > 1 and last.strip():
        whole = len(split_line(last, separator)) - 1  # the line's last value may be half of one
        if whole < min(len(split_line(before, separator)) - 1, max(named, default=0)):
            table.iloc[-1, [k for k, position in enumerate(named) if position >= whole]] = None
            table[columns.LEFT_OUT] = pd.Series({table.index[-1]: CUT_OFF})
    return table


def unescaped(text: str) -> str:
    """Undo what `to_csv` does to text that looks like a formula."""
    return text[1:] if text.startswith("'") and re.match(_FORMULA, text[1:]) else text


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def escaped(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value

    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype("category").map(escaped, na_action="ignore")
    return str(safe.rename(columns=escaped).to_csv(index=False, lineterminator="\n"))
