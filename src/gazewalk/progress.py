"""How long work tells of its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]  # a stage, and how much of how much is done


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass
