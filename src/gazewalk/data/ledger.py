"""The record of which rows are left out, and why."""

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools
from gazewalk.data.columns import LEFT_OUT
from gazewalk.data.rows import Rows
from gazewalk.data.scanpaths import DROPPED_COLUMNS
from gazewalk.errors import InputError


class Ledger:
    """A row keeps the first reason that it is given. The readers' own come first."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._reasons: list[str] = []
        self._codes = np.full(len(rows.table), -1, np.int16)
        if LEFT_OUT in rows.table:
            for reason in set(rows.table[LEFT_OUT].unique()) - {""}:
                self.drop(rows.table, rows.table[LEFT_OUT] == reason, reason)

    def drop(self, table: pd.DataFrame, where: Bools | pd.Series, reason: str) -> None:
        """`table` is any part of the rows, in any order."""
        chosen = table.index[np.flatnonzero(where)].to_numpy()
        self._codes[chosen[self._codes[chosen] < 0]] = len(self._reasons)
        self._reasons.append(reason)

    def kept(self, table: pd.DataFrame) -> Bools:
        return np.asarray(self._codes[table.index] < 0)

    def require_some(self) -> None:
        if (self._codes >= 0).all():
            counts = pd.Series(np.array(self._reasons, object)[self._codes]).value_counts()
            why = "; ".join(f"{reason}: {count}" for reason, count in counts.items())
            first = f" Its rows, from {self._rows.place(0)} on, were all left out ({why})." if why else ""
            raise InputError(f"{self._rows.source} has no usable fixations.{first}")

    def dropped(self) -> pd.DataFrame:
        rows = np.flatnonzero(self._codes >= 0)
        table = self._rows.table[["subject", "image"]].take(rows).astype(str).reset_index(drop=True)
        reasons = np.array(self._reasons, object)[self._codes[rows]]
        return table.assign(place=[self._rows.place(row) for row in rows.tolist()], reason=reasons)[DROPPED_COLUMNS]
