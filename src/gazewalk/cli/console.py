"""What the command prints."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    import pandas as pd


def say(text: str, *, warning: bool = False) -> None:
    """Print text as it is: a user's brackets are not markup."""
    Console(stderr=warning, soft_wrap=True).print(
        text, markup=False, highlight=False, emoji=False, style="red" if warning else None
    )


def say_aside(notes: Iterable[str]) -> None:
    """On standard error, so that they never end up in a table that is printed."""
    for note in notes:
        say(note, warning=True)


def show_table(table: pd.DataFrame) -> None:
    say(f"\n{table.to_string(index=False, float_format='{:.3g}'.format, na_rep='')}\n")


def write_csv(table: pd.DataFrame) -> None:
    """To standard output, in UTF-8 whatever the terminal's encoding."""
    from gazewalk.data.delimited import to_csv

    sys.stdout.buffer.write(to_csv(table).encode())
    sys.stdout.buffer.flush()
