"""Slips that would put one person or level under two names, and so change results without any error."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import combinations
from typing import NoReturn

import numpy as np
import pandas as pd

from gazewalk.data.pictures import PICTURE_SUFFIXES
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError

_SIGNATURE, _FEWEST_COPIED = 4, 30  # fixations that identify a trial, and that two observers cannot share by chance


def without_leading_zeros(name: str) -> str:
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", name)


def _two_spellings(name: str, one: str, other: str, source: str) -> NoReturn:
    raise InputError(f"{source} has the {name}s '{one}' and '{other}'. Spell them alike, or give them distinct names.")


def refuse_two_spellings(name: str, labels: Iterable[str], source: str) -> None:
    """Labels that differ in letter case, a full stop or an extension alone are probably one."""
    seen: dict[str, str] = {}
    for text in labels:
        if (
            text
            and (other := seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)) != text
        ):
            _two_spellings(name, text, other, source)
    for plain, text in seen.items():
        if plain.endswith(PICTURE_SUFFIXES) and (stem := plain.rpartition(".")[0]) in seen:
            _two_spellings(name, text, seen[stem], source)


def _signatures(data: Scanpaths) -> pd.DataFrame:
    """For each trial that is long enough, its first steps. A copy with another offset has the same."""
    data = data.recorded
    long = np.flatnonzero(data.counts >= _SIGNATURE)
    first = data.bounds[long, None] + np.arange(_SIGNATURE)
    steps = np.hstack([np.diff(data.column(axis)[first]) for axis in "xy"]).round(3) + 0.0
    table = data.trials[["subject", "image"]].take(long).reset_index(drop=True)
    table = table.assign(steps=pd.util.hash_pandas_object(pd.DataFrame(steps), index=False), count=data.counts[long])
    return table[(steps != 0).sum(axis=1) > _SIGNATURE]


def _copies(signatures: pd.DataFrame) -> tuple[str, str] | None:
    shared: dict[tuple[str, str], int] = {}
    twice = signatures[signatures.duplicated(["image", "steps"], keep=False)]
    for _, rows in twice.groupby(["image", "steps"]):
        for pair in combinations(sorted(set(rows["subject"]))[:3], 2):
            shared[pair] = shared.get(pair, 0) + rows["count"].min()
            if shared[pair] >= _FEWEST_COPIED:
                return pair
    return None


def refuse_copied_observers(data: Scanpaths, source: str) -> None:
    if data.trials["subject"].nunique() > 1 and (pair := _copies(_signatures(data))):
        raise InputError(
            f"{source}: the observers '{pair[0]}' and '{pair[1]}' have the same scanpaths, so each would enter the "
            "other's maps. Remove the copy, or leave it out with drop under [data.cleaning]."
        )


def refuse_renamed_observers(data: Scanpaths, other: Scanpaths, source: str) -> None:
    """A map from another table leaves an observer out by name, so both tables must spell it alike."""
    known = set(data.trials["subject"])
    plain = {without_leading_zeros(name).casefold(): name for name in sorted(known)}
    names = [name for name in other.trials["subject"].unique() if name not in known]
    pairs = [(plain[alike], name) for name in names if (alike := without_leading_zeros(name).casefold()) in plain]
    if pair := pairs[0] if pairs else _copies(pd.concat([_signatures(data), _signatures(other)])):
        raise InputError(
            f"'{pair[0]}' and '{pair[1]}' seem to be one observer, named one way in the study and another in {source}. "
            "Their fixations would enter their own maps. Name each observer alike in both, and different people apart."
        )
