"""The error that users see, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something is wrong with the user's files or settings. The message names the cause and the fix."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def choices(name: str, known: Iterable[str]) -> str:
    """A sentence that follows an unknown name: the nearest valid one, and all of them."""
    known = list(known)
    if not known:
        return "There are none to choose from."
    nearest = get_close_matches(name, known, n=1)
    suggestion = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{suggestion}Choose from: {listing(known, most=30)}."


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(f'{feature} needs the extra "{extra}". In the gazewalk folder, run: pip install ".[{extra}]"')
