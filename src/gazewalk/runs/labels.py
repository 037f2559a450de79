"""What tells a study's fits apart, and finding a fit by it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import filterfalse
from typing import Self

import pandas as pd

from gazewalk.data.values import label
from gazewalk.errors import InputError, choices, listing

EVERYONE = "(all)"


@dataclass(frozen=True, repr=False)
class FitName:
    """A fit's model, density, levels of the study's `by` columns, and any fold."""

    pairs: tuple[tuple[str, str], ...]
    is_shared: bool = False  # what a joint fit's groups have in common: shared parameters, and any population

    @classmethod
    def of(cls, labels: Mapping[str, str], is_shared: bool = False) -> Self:
        return cls(tuple(labels.items()), is_shared)

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.pairs)

    @property
    def file_stem(self) -> str:
        """Readable, and safe on every file system whatever the labels are."""
        return "-".join(re.sub(r"[^A-Za-z0-9]+", "_", level)[:24] for _, level in self.pairs)[:100]

    def __str__(self) -> str:
        return ", ".join(f"{name} {level}" for name, level in self.pairs)

    def __repr__(self) -> str:
        return f"<{self}>"


def label_columns(table: pd.DataFrame, first_other: str = "parameter") -> list[str]:
    """A table of fits starts with their labels."""
    return list(table.columns[: table.columns.get_loc(first_other)])


def names_in(table: pd.DataFrame, first_other: str = "parameter") -> list[FitName]:
    labels = table[label_columns(table, first_other)].drop_duplicates()
    return [FitName.of(row, EVERYONE in row.values()) for row in labels.to_dict("records")]


def unconverged_in(parameters: pd.DataFrame) -> list[FitName]:
    return names_in(parameters[~parameters["converged"].astype(bool)])


def matching(names: Collection[FitName], wanted: Mapping[str, object]) -> list[FitName]:
    """The fits with these labels, or with any of a list. A fit of shared parameters counts only where no other does."""
    found = list(names)
    if not found:
        raise InputError("These results have no fits, since none of their models has free parameters.")
    for name, value in wanted.items():
        if name not in found[0].labels:
            raise InputError(f"Fits have no label '{name}'. {choices(name, found[0].labels)}")
        levels = dict.fromkeys(each.labels[name] for each in found)
        given = value if isinstance(value, list) else [value]
        chosen = [each if isinstance(each, str) and each in levels else label(each) for each in given]
        for level in filterfalse(levels.__contains__, chosen):
            others = " with those labels" if len(found) < len(names) else ""
            raise InputError(f"No fit{others} has {name} '{level}'. {choices(level, levels)}")
        found = [each for each in found if each.labels[name] in chosen]
    models_with_own = {each.labels["model"] for each in found if not each.is_shared}
    return [each for each in found if not (each.is_shared and each.labels["model"] in models_with_own)]


def the_one(names: Collection[FitName], wanted: Mapping[str, object]) -> FitName:
    found = matching(names, wanted)
    if len(found) > 1:
        levels = {name: dict.fromkeys(each.labels[name] for each in found) for name in found[0].labels}
        open_labels = "; ".join(f"{name} ({listing(each, most=6)})" for name, each in levels.items() if len(each) > 1)
        raise InputError(f"{len(found)} fits have these labels. Also give {open_labels}.")
    return found[0]
