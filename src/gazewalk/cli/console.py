"""What the command prints."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from gazewalk.progress import Progress as ProgressCallback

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


def show_table(table: "pd.DataFrame") -> None:
    say(f"\n{table.to_string(index=False, float_format='{:.3g}'.format, na_rep='')}\n")


def write_csv(table: "pd.DataFrame") -> None:
    """To standard output, in UTF-8 whatever the terminal's encoding."""
    from gazewalk.data.delimited import to_csv

    sys.stdout.buffer.write(to_csv(table).encode())
    sys.stdout.buffer.flush()


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """A bar with the time left on a terminal, and a line for each tenth in a log."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, speed_estimate_period=600, disable=not console.is_terminal
    ) as bar:

        def update(stage: str, done: int, total: int | None) -> None:
            if not bar.tasks or bar.tasks[-1].description != stage:
                for earlier in bar.task_ids:
                    bar.remove_task(earlier)
                bar.add_task(stage, total=total)
            task = bar.tasks[-1]
            bar.update(task.id, completed=done)
            if not console.is_terminal and (not total or done in (0, total) or done % max(total // 10, 1) == 0):
                left = f", about {task.time_remaining:.0f} s left" if task.time_remaining else ""
                console.print(f"{stage}: {done}/{total}{left}" if total else stage, markup=False, highlight=False)

        yield update
