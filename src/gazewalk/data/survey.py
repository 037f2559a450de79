"""What a file tells of itself before anything is declared."""

import glob
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.data import columns
from gazewalk.data.pictures import PICTURE_SUFFIXES, FileIndex, bare_name, picture_size
from gazewalk.data.settings import RawSettings, TableSettings
from gazewalk.data.sheet import TABLE, NoFixations, Sheet
from gazewalk.data.sources import open_sheet
from gazewalk.data.spreadsheets import UnclearSheet
from gazewalk.data.trackers.asc_trials import RECORDING_START, UnclearOnset
from gazewalk.data.trackers.reports import holds_samples
from gazewalk.data.values import as_labels, natural_order, starts_of_runs

_MOST_PICTURES, _MOST_LEVELS = 200, 12


@dataclass(frozen=True)
class Survey:
    sheet: Sheet
    raw: bool
    found: dict[str, list[str]]  # for each role, the columns that could play it
    open_choices: dict[str, list[str]]  # keys that only the user can set, with their options

    @property
    def unclear(self) -> list[str]:
        """The roles that have several columns, or need one and have none."""
        required = {*(columns.SAMPLES if self.raw else columns.FIXATIONS).required} - set(self.sheet.fallbacks)
        if self.raw and not (self.found["x_left"] or self.found["x_right"]):
            required |= {"x", "y"}
        return [role for role, names in self.found.items() if len(names) > 1 or (not names and role in required)]

    def labels(self, role: str) -> list[str]:
        if len(self.found[role]) != 1:
            return [self.sheet.fallbacks[role]] if role in self.sheet.fallbacks else []
        return [each for each in as_labels(self.sheet.table[self.found[role][0]]).unique() if each]

    @property
    def possible_conditions(self) -> dict[str, list[str]]:
        """The columns with a few levels that each trial has one of, with those levels. A task's is among them."""
        table, taken = (
            self.sheet.table,
            {name for role, names in self.found.items() if role != "task" for name in names},
        )
        identifiers = [table[names[0]] for role in columns.IDENTIFIERS if len(names := self.found[role]) == 1]
        trials = starts_of_runs(np.zeros(len(table)), *identifiers).sum()
        found: dict[str, list[str]] = {}
        for name in table.columns.difference([*taken, columns.LEFT_OUT], sort=False):
            has_few = name in self.found["task"] or 1 < table[name].nunique() <= _MOST_LEVELS + 1
            if has_few and starts_of_runs(table[name]).sum() <= 1.1 * trials:
                levels = sorted(set(as_labels(table[name]).unique()) - {"", "."}, key=natural_order)
                found |= {name: levels} if len(levels) > 1 else {}
        return found

    def numbers(self) -> pd.DataFrame:
        roles = [role for role in ("x", "y", "duration", "time") if len(self.found.get(role, ())) == 1]
        return self.sheet.numbers(*(self.found[role][0] for role in roles)).set_axis(roles, axis="columns")

    @property
    def has_two_eyes(self) -> bool:
        in_columns = self.raw and self.found["x_left"] and self.found["x_right"] and not self.found["x"]
        return bool(in_columns) or {"l", "r"} <= {each[0].lower() for each in self.labels("eye")}


def survey(path: Path) -> Survey:
    """Reading goes on with a stand-in for each choice that is the user's, to learn the rest."""
    settings, open_choices = TableSettings(position_unit="px", duration_unit="ms"), {}
    roles = columns.FIXATIONS
    while True:
        try:
            sheet = open_sheet(path, settings, roles)
            if roles is columns.FIXATIONS and holds_samples(sheet):
                raise NoFixations
            break
        except UnclearOnset as unclear:
            open_choices["onset_message"] = [*unclear.messages, RECORDING_START]
            settings = settings.model_copy(update={"onset_message": RECORDING_START})
        except UnclearSheet as unclear:
            open_choices["sheet"] = unclear.names
            settings = settings.model_copy(update={"sheet": unclear.names[0]})
        except NoFixations:
            settings, roles = settings.model_copy(update={"raw": RawSettings()}), columns.SAMPLES
    names = [name for name in sheet.table if name != columns.LEFT_OUT]
    found = columns.candidates(names, sheet.roles, sheet.source, roles)
    if sheet.format == TABLE and not found["duration"]:
        as_samples = columns.candidates(names, {}, sheet.source, columns.SAMPLES)
        if as_samples["time"] and not (found["index"] or found["onset"]):
            return Survey(sheet, True, as_samples, open_choices)
    return Survey(sheet, roles is columns.SAMPLES, found, open_choices)


def pictures_near(path: Path, images: list[str]) -> tuple[Path, set[tuple[int, int]]] | None:
    """The folder beside a file, or beside its folder, that has most of these images, and their sizes."""
    wanted = {bare_name(image) for image in images}
    here = path.absolute().parent
    counts: Counter[Path] = Counter()
    for folder in (here, *here.glob("*/"), *here.parent.glob("*/")):
        names = map(Path, glob.glob("*", root_dir=folder))  # noqa: PTH207 (it passes over folders that cannot be read)
        counts[folder] = len(wanted & {name.stem for name in names if name.suffix.lower() in PICTURE_SUFFIXES})
    folder, count = counts.most_common(1)[0]
    if count <= len(wanted) / 2:
        return None
    index = FileIndex(folder, PICTURE_SUFFIXES)
    return folder, {picture_size(file) for image in images[:_MOST_PICTURES] if (file := index.find(image))}
