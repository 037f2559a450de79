"""The steps that the readers of trackers' tables share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gazewalk.data.columns import LEFT_OUT, simplified
from gazewalk.data.sheet import Format, Sheet
from gazewalk.data.trackers.showings import file_stem
from gazewalk.data.values import as_labels, starts_of_runs
from gazewalk.errors import InputError

FRACTIONS = ("image-fraction", "screen-fraction")


def find(sheet: Sheet, patterns: str) -> str | None:
    """The column for the first of these patterns that matches one, whatever its case and punctuation."""
    names = {simplified(name): name for name in reversed(sheet.table.columns)}
    return next((names[name] for each in patterns.split() for name in names if re.fullmatch(each, name)), None)


def needed(sheet: Sheet, format_: Format, name: str, patterns: str = "") -> str:
    if found := find(sheet, f"{simplified(name)} {patterns}"):
        return found
    raise InputError(f"{sheet.source} is {format_.name}, but has no column '{name}'. Export it again with that one.")


def present(sheet: Sheet, **patterns: str) -> dict[str, str]:
    """The roles that have a column."""
    return {role: name for role, each in patterns.items() if (name := find(sheet, each))}


def numbers(sheet: Sheet, format_: Format, **names: str) -> pd.DataFrame:
    found = [needed(sheet, format_, name) for name in names.values()]
    return sheet.numbers(*found).set_axis(list(names), axis="columns")


def says(column: pd.Series, *words: str) -> pd.Series:
    """Whether each cell is one of these words, whatever its case and punctuation."""
    labels = as_labels(column)
    return labels.isin([each for each in labels.cat.categories if simplified(each) in words])


def whole(sheet: Sheet, kept: pd.Series | bool = True) -> Sheet:
    """Without a line that was cut off, and without empty rows."""
    table = sheet.table
    is_whole = table[LEFT_OUT].isna() if LEFT_OUT in table else pd.Series(True, table.index)
    filled = np.any([as_labels(table.iloc[:, k]) != "" for k in range(min(table.shape[1], 8))], axis=0)
    return replace(sheet, table=table[is_whole & kept & filled].drop(columns=LEFT_OUT, errors="ignore"))


def viewings(sheet: Sheet, names: Sequence[str | None]) -> pd.Series:
    """Each row's stretch of rows that agree in these columns, counted from 1."""
    rows = sheet.table
    starts = starts_of_runs(np.zeros(len(rows)), *(as_labels(rows[name]) for name in names if name))
    return pd.Series(np.cumsum(starts), rows.index)


def result(sheet: Sheet, format_: Format, table: pd.DataFrame, roles: Mapping[str, str], **fallbacks: str) -> Sheet:
    ours = {name: name for name in ("trial", "index", "onset", "duration", "x", "y") if name in table}
    fallbacks = {"subject": file_stem(sheet.source)} | fallbacks
    return replace(sheet, table=table, format=format_, roles={**ours, **roles}, fallbacks=fallbacks)
