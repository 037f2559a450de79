"""What a section of the report is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Table:
    """Shown on the page, and written to `tables/<name>.csv`."""

    name: str
    caption: str
    table: pd.DataFrame
    shown: Sequence[str] | None = None  # the page's columns, where the file has more
    folded: bool = False  # hidden behind a click, as a long table always is
    rests_on_fits: bool = True


@dataclass(frozen=True)
class Picture:
    """Shown on the page, and written to `figures/<name>.pdf` with its numbers in `tables/<name>.csv`."""

    name: str
    caption: str
    table: pd.DataFrame
    draw: Callable[[], Figure]


Item = Text | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Item]
    unconverged: Sequence[str] = ()  # fits that it rests on and that did not converge; each table and figure says so
