"""What one file holds, under its own column names."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError


@dataclass(frozen=True)
class Format:
    """A kind of file, and the units and origin that it fixes. Where it allows several, the first is the usual one."""

    name: str
    position_units: tuple[str, ...] = ()
    duration_unit: str | None = None
    origin: str | None = None
    of_the_screen: bool = True  # whether its pixels are the screen's, and not the image's
    cuts_fixations: bool = False  # into pieces of a longest duration


TABLE = Format("a table", of_the_screen=False)


class NoFixations(InputError):
    """The file may still have samples."""


@dataclass(frozen=True)
class Sheet:
    source: str
    table: pd.DataFrame  # indexed by line or row number
    row_word: str = "line"
    format: Format = TABLE
    roles: Mapping[str, str] = field(default_factory=dict)  # the columns that the format names
    fallbacks: Mapping[str, str] = field(default_factory=dict)  # identifiers for which nothing else has a value
    screen_px: tuple[float, float] | None = None
    is_named_by_folder: bool = False  # whether the files in one folder are all one observer's

    @property
    def place(self) -> str:
        """The start of a message, which a row's label completes."""
        return f"{self.source}, {self.row_word}"

    def numbers(self, *names: str) -> pd.DataFrame:
        return as_numbers(self.table[list(names)], self.place)
