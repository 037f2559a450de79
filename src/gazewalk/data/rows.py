"""From files to one table under our column names, which remembers where each row came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.data import columns
from gazewalk.data.mixups import refuse_two_spellings
from gazewalk.data.patterns import matching_files
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import TABLE, Format, Sheet
from gazewalk.data.sources import open_sheet
from gazewalk.data.spreadsheets import from_frame
from gazewalk.data.trackers.reports import converted
from gazewalk.data.values import as_labels, with_one_spelling_a_number
from gazewalk.errors import InputError, choices

type Source = str | PathLike[str] | pd.DataFrame | Any  # or a polars frame
Place = Callable[[int], str]  # names a row's file and line

_NO_LABEL = frozenset([".", "NA", "N/A", "#N/A", "NaN", "nan", "UNDEFINEDnull"])
_BLOCKS = frozenset("block blockid blocknr blocknumber blockindex session sessionid sessionnr".split())  # noqa: SIM905


@dataclass(frozen=True)
class Rows:
    """Numbers as floats and all else as labels, numbered from 0."""

    table: pd.DataFrame
    source: str
    place: Place
    screen_px: tuple[float, float] | None = None  # where a tracker's file tells it
    format: Format = TABLE
    new_names: Mapping[str, str] = field(default_factory=dict)  # from the files' headings


def read_rows(source: Source, settings: TableSettings, roles: columns.Roles, folder: Path) -> Rows:
    if isinstance(source, str | PathLike):
        name = str(folder / source)
        sheets = (
            (open_sheet(path, settings, roles), fields) for path, fields in matching_files(source, folder).items()
        )
    else:
        name = "the DataFrame"
        sheets = ((converted(from_frame(frame), settings, roles), {}) for frame in [source])
    parts, places = [], []
    new_names: dict[str, str] = {}
    named_by_file: dict[str, str] = {}
    for sheet, fields in sheets:
        _check_units(sheet, settings)
        given = settings.constants | fields
        fallbacks = used_fallbacks(sheet, settings.columns, given, roles)
        if "subject" in fallbacks:
            other = named_by_file.setdefault(fallbacks["subject"], sheet.source)
            if other != sheet.source and not (
                sheet.is_named_by_folder and Path(other).parent == Path(sheet.source).parent
            ):
                raise InputError(
                    f"{other} and {sheet.source} name no observer, and have one name. "
                    'Mark the observer in the pattern, as in "recordings/{subject}/fixations.csv".'
                )
        part, renamed = _tidied(sheet, settings.columns, given | fallbacks, roles)
        parts.append(part)
        new_names |= renamed
        places.append(sheet.place)
    ends, lines = np.cumsum([len(part) for part in parts]), np.concatenate([part.index for part in parts])

    def place(row: int) -> str:
        return f"{places[np.searchsorted(ends, row, side='right')]} {lines[row]}"

    table = _joined(parts, places, ragged=sheet.format != TABLE or sheet.row_word == "record")
    for column, labels in table.select_dtypes("category").items():
        if (
            alike := with_one_spelling_a_number(labels, is_identifier=column in ("subject", "image", "trial"))
        ) is not labels:
            table[column] = alike
    return Rows(table, name, place, sheet.screen_px, sheet.format, new_names)


def _check_units(sheet: Sheet, settings: TableSettings) -> None:
    fixed = sheet.format
    allowed = {
        "position_unit": fixed.position_units,
        "duration_unit": (fixed.duration_unit,),
        "onset_unit": (fixed.duration_unit,),
        "origin": (fixed.origin,),
    }
    for key, values in allowed.items():
        if fixed != TABLE and values[0] and getattr(settings, key) not in (*values, None):
            raise InputError(
                f'{sheet.source} is {fixed.name}, in which {key} is not "{getattr(settings, key)}". '
                f'Set {key} = "{values[0]}".'
            )


def declared_roles(sheet: Sheet, declared: Mapping[str, str]) -> dict[str, str]:
    """The format's columns, except where the user says otherwise."""
    return {role: name for role, name in sheet.roles.items() if name not in declared.values()} | dict(declared)


def used_fallbacks(
    sheet: Sheet, declared: Mapping[str, str], given: Mapping[str, str], roles: columns.Roles
) -> dict[str, str]:
    found = columns.candidates(list(sheet.table), declared_roles(sheet, declared), sheet.source, roles)
    return {role: value for role, value in sheet.fallbacks.items() if not found[role] and role not in given}


def _no_label(table: pd.DataFrame, name: str, role: str | None) -> frozenset[str]:
    """The words that stand for a missing label. An NA with as many rows as an observer has is someone's initials."""
    if role == "subject" and (counts := table[name].value_counts()).get("NA", 0) >= counts.median() / 2:
        return _NO_LABEL - {"NA"}
    return _NO_LABEL


def _tidied(
    sheet: Sheet, declared: Mapping[str, str], given: Mapping[str, str], roles: columns.Roles
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Our column names and types without empty rows, and the renaming. `given` holds for the whole file."""
    for name in given.keys() & roles.numbers.keys():
        raise InputError(f"{sheet.source}: {name} cannot come from the file's name or from constants. Add its column.")
    reasons = [columns.LEFT_OUT] if columns.LEFT_OUT in sheet.table else []
    names = [name for name in sheet.table if name not in (*given, *reasons)]
    declared = declared_roles(sheet, declared) | {name: name for name in given if name in roles.labels}
    new_names = columns.renaming([*names, *given], declared, sheet.source, roles)
    numeric = [name for name in names if new_names[name] in roles.numbers]
    numbers = sheet.numbers(*numeric)
    labels = {
        name: as_labels(sheet.table[name], _no_label(sheet.table, name, new_names.get(name))).array
        for name in (*names, *reasons)
        if name not in numeric
    }
    empty = numbers.isna().all(axis="columns").to_numpy()
    for values in labels.values():
        empty = empty & (values == "")
    for name, value in given.items():
        labels[name] = as_labels(pd.Series([value])).array.take(np.zeros(len(numbers), int))
    table = pd.DataFrame(labels | {name: numbers[name].to_numpy() for name in numeric}, sheet.table.index, copy=False)
    return (table[~empty] if empty.any() else table).rename(columns=new_names), new_names


def _joined(parts: list[pd.DataFrame], places: Sequence[str], ragged: bool) -> pd.DataFrame:
    """`ragged` files may differ in their further columns, as one session's trial variables do from another's."""
    if len(parts) == 1:
        return parts[0].reset_index(drop=True)
    joined = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        has = [name in part for part in parts]
        numeric = pd.api.types.is_numeric_dtype(parts[has.index(True)][name])
        if not all(has) and name != columns.LEFT_OUT and (numeric or not ragged):
            with_it, without = (places[has.index(choice)].rpartition(",")[0] for choice in (True, False))
            raise InputError(
                f"Only one of {with_it} and {without} has the column '{name}'. Give every file the same columns."
            )
        if numeric:
            joined[name] = np.concatenate([part[name] for part in parts])
            continue
        pieces = [part[name] if name in part else as_labels(pd.Series([""] * len(part))) for part in parts]
        labels = pd.Index(sorted({each for piece in pieces for each in piece.cat.categories}))
        codes = [labels.get_indexer(piece.cat.categories).astype(np.int32)[piece.cat.codes] for piece in pieces]
        joined[name] = pd.Categorical.from_codes(np.concatenate(codes), labels)
    return pd.DataFrame(joined, copy=False)


def trial_keys(rows: Rows, conditions: Sequence[str]) -> list[str]:
    """The columns that tell trials apart. Trial numbers often restart in each block or session."""
    table, conditions = rows.table, [columns.ours(name, rows.new_names) for name in conditions]
    labels = table.select_dtypes("category")
    further = [name for name in labels if name not in ("subject", "image", "trial", columns.LEFT_OUT)]
    for name in conditions:
        if name not in further:
            raise InputError(
                f"{rows.source}: conditions names '{name}', which is not a further column. {choices(name, further)}"
            )
    for name in ("subject", "task", "image", *conditions):
        if name in table:
            refuse_two_spellings(name, table[name].cat.categories, rows.source)
    named = (table["subject"] != "") & (table["image"] != "")
    blocks = [name for name in further if columns.simplified(name) in _BLOCKS and (table[name][named] != "").all()]
    return [
        name for name in dict.fromkeys(("subject", "task", *conditions, *blocks, "image", "trial")) if name in table
    ]
