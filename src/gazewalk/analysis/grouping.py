"""Groups of trials, held as numbers so that no user's column meets a statistic's own until the table is done."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, Ints
from gazewalk.data.mixups import refuse_two_spellings
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.values import natural_order
from gazewalk.errors import InputError, listing

By = str | Sequence[str]


def column_names(by: By) -> list[str]:
    return [by] if isinstance(by, str) else list(dict.fromkeys(by))


def level_order(level: str) -> tuple[float, object]:
    """A sort key like `natural_order` that also puts 0.125 before 0.25."""
    try:
        number = float(level)
    except ValueError:
        number = np.inf
    return number if np.isfinite(number) else np.inf, natural_order(level)


def moved_aside(names: Collection[str], ours: Collection[str]) -> dict[str, str]:
    """Users' column names, with trailing underscores on those that a result needs for itself."""
    new_names: dict[str, str] = {}
    for name in names:
        free = name
        while free in ours or (free != name and free in names) or free in new_names.values():
            free += "_"
        new_names[name] = free
    return new_names


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < np.inf:
            raise InputError(f"{name} is {value}, but should be a positive number.")


class Groups:
    """The combinations of levels that occur in the columns `by`."""

    def __init__(self, data: Scanpaths, by: By) -> None:
        if not len(data):
            raise InputError("There are no trials.")
        names = column_names(by)
        data.require_columns(names, "by")
        for name in names:
            refuse_two_spellings(name, data.trials[name].unique(), "The table")
        members = data.groups(names)
        keys = sorted(members, key=lambda key: [level_order(level) for level in key])
        self.labels = pd.DataFrame(keys, columns=names)
        self.of_trial = np.zeros(len(data.trials), np.int64)
        for group, key in enumerate(keys):
            self.of_trial[members[key]] = group
        self.of_fixation = self.of_trial[data.trial_of]
        self._subjects = data.trials["subject"]

    def __len__(self) -> int:
        return len(self.labels)

    def by_observer(self) -> tuple[Ints, Ints, Ints]:
        """Numbers the pairs of group and observer. Returns each trial's pair, and each pair's group and observer."""
        observer, subjects = pd.factorize(self._subjects, sort=True)
        pairs, pair_of_trial = np.unique(self.of_trial * len(subjects) + observer, return_inverse=True)
        return pair_of_trial, pairs // len(subjects), pairs % len(subjects)

    def require_filled(self, group: Ints, what: str) -> None:
        """Refuse groups that have none of `what`, whose results would be NaN. `group` is that of each one found."""
        if not len(group):
            raise InputError(f"There are no {what}.")
        empty = self.labels[np.bincount(group, minlength=len(self)) == 0]
        if len(empty):
            names = (", ".join(f"{name} {level}" for name, level in row.items()) for _, row in empty.iterrows())
            raise InputError(
                f"There are no {what} for {listing((f'({name})' for name in names), most=3)}. "
                "Leave those trials out, or group by fewer columns."
            )

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with the grouping columns first, in place of its column `group`."""
        results = table.drop(columns="group").reset_index(drop=True)
        labels = self.labels.rename(columns=moved_aside(self.labels.columns, results.columns))
        return pd.concat([labels.take(table["group"]).reset_index(drop=True), results], axis="columns")

    def means(self, trial: Ints, values: Floats, what: str, **bins: Floats | Ints) -> pd.DataFrame:
        """The `mean` and `count` of the values in each group and bin, given each one's trial. An empty bin has no row.

        `se` is over the `observers` or, in a group of one observer, over their trials. `df` is their number less one.
        """
        self.require_filled(group := self.of_trial[trial], what)
        pair, group_of_pair, _ = self.by_observer()
        cluster = np.where(np.bincount(group_of_pair)[group] > 1, pair[trial], trial)
        rows = pd.DataFrame({"group": group, **bins, "cluster": cluster, "observer": pair[trial], "value": values})
        keys = ["group", *bins]
        table = rows.groupby(keys).agg(
            mean=("value", "mean"), count=("value", "size"), observers=("observer", "nunique")
        )
        parts = (
            rows.groupby([*keys, "cluster"])["value"].agg(own="mean", size="size").reset_index().join(table, on=keys)
        )
        share = parts["size"] / parts["count"]
        # A cluster pulls the mean towards itself, and the divisor undoes that.
        squares = (share * (parts["own"] - parts["mean"])) ** 2 / (1 - share).where(share < 1)
        table.insert(1, "se", np.sqrt(squares.groupby([parts[name] for name in keys]).sum(min_count=1)))
        table["df"] = parts.groupby(keys).size() - 1
        return self.labelled(table.reset_index())
