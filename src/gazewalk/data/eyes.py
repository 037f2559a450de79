"""One eye of two, never both mixed."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools
from gazewalk.errors import InputError

_NAMES = {"left": ("l", "left"), "right": ("r", "right")}


def ask_for_an_eye(source: str) -> NoReturn:
    raise InputError(f'{source} holds both eyes, which must not be mixed. Set eye = "left" or "right" under [data].')


def _is(table: pd.DataFrame, eye: str) -> pd.Series:
    return table["eye"].isin([name for name in table["eye"].cat.categories if name.casefold() in _NAMES[eye]])


def other_eye(table: pd.DataFrame, keys: Sequence[str], eye: str | None, source: str) -> Bools:
    """The rows to leave out. A trial that recorded one eye keeps it, whichever it is."""
    if "eye" not in table:
        return np.zeros(len(table), bool)
    sides = pd.DataFrame({side: _is(table, side) for side in _NAMES})
    trials = sides.groupby([table[key] for key in keys if key != "eye"], observed=True)
    both = trials.transform("any").all(axis="columns")
    if not both.any():
        return np.zeros(len(table), bool)
    if eye not in _NAMES:
        ask_for_an_eye(source)
    return np.asarray(both & ~sides[eye])
