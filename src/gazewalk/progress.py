"""How long work tells of its progress."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import rich.progress
from rich.console import Console

Progress = Callable[[str, int, int | None], None]  # a stage, and how much of how much is done
_SHOWN: ContextVar[Progress | None] = ContextVar("shown", default=None)
_PATIENCE = 3.0  # seconds


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left on a terminal, and a line for each tenth in a log."""
    console = Console(stderr=True)
    columns = (
        rich.progress.TextColumn("{task.description}"),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TimeRemainingColumn(),
    )
    with rich.progress.Progress(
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

        token = _SHOWN.set(update)
        try:
            yield update
        finally:
            _SHOWN.reset(token)


def tracked[Item, Result](function: Callable[[Item], Result], items: Sequence[Item], stage: str) -> list[Result]:
    """For work that is quick if its results are cached. If it proves slow, it takes the bar on show or opens one."""
    start, progress, results = time.monotonic(), None, list[Result]()
    with ExitStack() as stack:
        for item in items:
            if not progress and time.monotonic() - start > _PATIENCE:
                progress = _SHOWN.get() or stack.enter_context(progress_bar())
            results.append(function(item))
            if progress:
                progress(stage, len(results), len(items))
    return results
