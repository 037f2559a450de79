"""Fixation tables in; validated scanpaths out."""

import glob
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gazewalk.data import columns, geometry
from gazewalk.data.delimited import read_delimited
from gazewalk.data.scanpaths import DROPPED_COLUMNS, Scanpaths
from gazewalk.data.settings import ImageSettings, TableSettings
from gazewalk.data.trials import Place, arrange, fill_lost_identifiers
from gazewalk.data.values import as_labels, as_numbers, natural_order
from gazewalk.errors import InputError, choices

Source: TypeAlias = str | PathLike[str] | pd.DataFrame


def read_fixations(source: Source, **settings: Any) -> Scanpaths:
    """Read a file, a pattern of files or a DataFrame.

    The settings are the study file's keys under `[data]` and `[image]`, as in
    `read_fixations("fixations.csv", position_unit="deg", duration_unit="ms", size_deg=(32, 24))`.
    """
    of_image = {key: settings.pop(key) for key in ImageSettings.model_fields if key in settings}
    table = TableSettings.checked(settings, "read_fixations")
    return read_scanpaths(source, table, ImageSettings.checked(of_image, "read_fixations"))


def matching_files(pattern: str | PathLike[str], folder: Path = Path()) -> list[Path]:
    if (folder / pattern).is_file():
        return [folder / pattern]
    names = sorted(glob.glob(str(pattern), root_dir=folder, recursive=True), key=natural_order)  # noqa: PTH207
    if files := [folder / name for name in names if (folder / name).is_file()]:
        return files
    raise InputError(f"There is no file {folder / pattern}. Check its name and folder.")


def read_scanpaths(source: Source, table: TableSettings, image: ImageSettings, folder: Path = Path()) -> Scanpaths:
    """Read with settings that are already validated. Relative paths start from `folder`."""
    if isinstance(source, str | PathLike):
        name = str(folder / source)
        parts = {
            f"{path}, line": _tidied(read_delimited(path, table.columns), table, str(path), "line")
            for path in matching_files(source, folder)
        }
    else:
        name = "the DataFrame"
        frame = source.reset_index(drop=not any(source.index.names))
        parts = {f"{name}, row": _tidied(frame.rename(columns=str), table, name, "row")}

    rows = _joined(parts)
    ends, lines = (
        np.cumsum([len(part) for part in parts.values()]),
        np.concatenate([part.index for part in parts.values()]),
    )

    def place(row: int) -> str:
        return f"{list(parts)[np.searchsorted(ends, row, side='right')]} {lines[row]}"

    return _assembled(rows, table, image, name, place)


def _tidied(raw: pd.DataFrame, table: TableSettings, source: str, row_word: str) -> pd.DataFrame:
    """Our column names, numbers as floats and all else as labels, without empty rows."""
    renamed = raw.rename(columns=columns.renaming(list(raw.columns), table.columns, source))
    numeric = [name for name in columns.NUMBERS if name in renamed]
    numbers = as_numbers(renamed[numeric], f"{source}, {row_word}")
    labels = pd.DataFrame({name: as_labels(renamed[name]) for name in renamed if name not in numeric})
    empty = numbers.isna().all(axis="columns") & (labels == "").all(axis="columns")
    return pd.concat([labels, numbers], axis="columns")[~empty]


def _joined(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    (first_name, first), *others = parts.items()
    for name, part in others:
        for column in set(first) ^ set(part):
            files = (place.removesuffix(", line") for place in (first_name, name))
            raise InputError(
                f"Only one of {' and '.join(files)} has the column '{column}'. Give every file the same columns."
            )
    rows = pd.concat(parts.values(), ignore_index=True)
    return rows.assign(**{name: as_labels(rows[name]) for name in rows if others and name not in columns.NUMBERS})


def _trial_keys(rows: pd.DataFrame, conditions: Sequence[str], source: str) -> list[str]:
    further = [name for name in rows if name not in (*columns.NUMBERS, "subject", "image", "trial")]
    for name in conditions:
        if name not in further:
            raise InputError(
                f"{source}: conditions names '{name}', which is not a further column. {choices(name, further)}"
            )
    return [name for name in dict.fromkeys(("subject", "task", *conditions, "image", "trial")) if name in rows]


def _assembled(rows: pd.DataFrame, table: TableSettings, image: ImageSettings, source: str, place: Place) -> Scanpaths:
    keys = _trial_keys(rows, table.conditions, source)
    if len(negative := rows.index[rows["duration"] < 0]):
        raise InputError(
            f"{place(negative[0])}: duration is {rows.at[negative[0], 'duration']:g}. Correct it, or leave it empty."
        )

    reasons = pd.Series(None, index=rows.index, dtype=object).mask(rows["duration"] == 0, "duration of zero")
    ordered_by = [name for name in ("index", "onset") if name in rows][:1]
    for name in ("duration", "y", "x", *ordered_by, *keys):
        reasons = reasons.mask(rows[name] == "" if name in keys else rows[name].isna(), f"missing {name}")
    dropped = rows.loc[reasons.notna(), ["subject", "image"]].astype(str)
    dropped = dropped.assign(place=[place(row) for row in dropped.index], reason=reasons.dropna())
    if len(dropped) == len(rows):
        first = f" The first, {place(0)}, has a {reasons[0]}." if len(rows) else ""
        raise InputError(f"{source} has no usable fixations.{first}")

    rows = fill_lost_identifiers(rows, keys)
    placeable = (rows[keys] != "").all(axis="columns") & (rows["index"].notna() if "index" in rows else True)
    rows, trial = arrange(rows[placeable], keys, place)
    kept = reasons.isna().to_numpy()[rows.index]
    is_last = np.append(trial[1:] != trial[:-1], True)
    rows, trial, is_last = rows[kept].reset_index(drop=True), trial[kept], is_last[kept]
    _, starts, counts = np.unique(trial, return_index=True, return_counts=True)

    further = [name for name in rows if name not in (*keys, *columns.NUMBERS)]
    constant = [
        name
        for name in further
        if (rows[name].cat.codes == np.repeat(rows[name].cat.codes.to_numpy()[starts], counts)).all()
    ]
    conditions = [name for name in keys if name not in ("subject", "image", "trial")] + constant
    trials = rows.take(starts).reindex(columns=["subject", *conditions, "image", "trial"], fill_value="1").astype(str)

    x, y = geometry.to_degrees(rows["x"].to_numpy(), rows["y"].to_numpy(), table, image, source)
    duration = geometry.to_seconds(rows["duration"].to_numpy(), table, source)
    fixations = pd.DataFrame({"index": rows["index"].astype(np.int64), "x": x, "y": y, "duration": duration})
    if "onset" in rows:
        fixations["onset"] = rows["onset"] * geometry.SECONDS[table.duration_unit]
    return Scanpaths(
        trials.reset_index(drop=True),
        np.tile(geometry.size_in_degrees(image), (len(trials), 1)).astype(np.float64),
        counts,
        fixations.join(rows[[name for name in further if name not in constant]]),
        went_on=~is_last[starts + counts - 1],
        dropped=dropped[DROPPED_COLUMNS].reset_index(drop=True),
    )
