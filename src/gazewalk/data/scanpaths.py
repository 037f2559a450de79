"""Validated scanpaths, and the rules for what is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.arrays import Bools, Floats, Ints, fingerprint
from gazewalk.data.geometry import on_image
from gazewalk.data.values import as_numbers, label, natural_order
from gazewalk.errors import InputError, choices

DROPPED_COLUMNS = ["subject", "image", "place", "reason"]
FILTERED = "filtered by"  # how the reason starts, for a row that the study file leaves out


@dataclass(frozen=True, eq=False, repr=False)
class Scanpaths:
    """Trials of fixations, in degrees from the image's top-left corner with y down, and in seconds."""

    trials: pd.DataFrame  # a row a trial, all text: subject, the conditions, image, trial
    size: Floats  # each trial's image as (width, height)
    counts: Ints  # each trial's number of fixations
    fixations: pd.DataFrame  # the trials end to end: index, x, y, duration, and further columns
    went_on: Bools  # for each trial, whether it recorded anything after the last fixation here
    uncut: Scanpaths | None = None  # the same trials before `first`
    dropped: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=DROPPED_COLUMNS))
    first_scored: int = 2  # counting a trial's fixations from 1

    def __len__(self) -> int:
        return len(self.fixations)

    def __repr__(self) -> str:
        observers, images = self.trials["subject"].nunique(), self.trials["image"].nunique()
        return (
            f"<Scanpaths: {len(self):,} fixations in {len(self.trials):,} "
            f"trials, {observers} observers, {images} images>"
        )

    @property
    def conditions(self) -> list[str]:
        return list(self.trials.columns[1:-2])

    @property
    def recorded(self) -> Scanpaths:
        """These trials with all their fixations, whatever `first` has cut."""
        return self if self.uncut is None else self.uncut

    def column(self, name: str) -> Floats:
        return np.ascontiguousarray(self.fixations[name].to_numpy(np.float64))

    @cached_property
    def bounds(self) -> Ints:
        """Trial t is the fixations from `bounds[t]` up to `bounds[t + 1]`."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @cached_property
    def trial_of(self) -> Ints:
        return np.repeat(np.arange(len(self.trials)), self.counts)

    @cached_property
    def position_in_trial(self) -> Ints:
        """From 0."""
        return np.arange(len(self)) - self.bounds[self.trial_of]

    @cached_property
    def follows(self) -> Bools:
        """Whether a fixation comes directly after a known one of its trial."""
        return (np.diff(self.column("index"), prepend=np.nan) == 1) & (self.position_in_trial > 0)

    @cached_property
    def on_image(self) -> Bools:
        return on_image(self.column("x"), self.column("y"), *(np.repeat(extent, self.counts) for extent in self.size.T))

    @cached_property
    def position_scored(self) -> Bools:
        return self.follows & self.on_image & (self.position_in_trial + 1 >= self.first_scored)

    @cached_property
    def duration_scored(self) -> Bools:
        scored = self.position_scored.copy()
        scored[self.bounds[1:] - 1] &= self.went_on
        return scored

    @cached_property
    def pretrial(self) -> Floats:
        """Each trial's seconds from image onset until the eyes might move. The column `pretrial` holds them in ms."""
        if "pretrial" in self.fixations:
            raise InputError("The column pretrial changes within a trial. Give each trial one value.")
        if "pretrial" not in self.trials:
            return np.zeros(len(self.trials))
        milliseconds = pd.to_numeric(self.trials["pretrial"], errors="coerce")
        for trial in np.flatnonzero(~milliseconds.between(0, 1e6)).tolist():
            raise InputError(
                f"pretrial is '{self.trials['pretrial'].iloc[trial]}' for "
                f"{self.describe(trial)}. Give a time of 0 or more."
            )
        return milliseconds.to_numpy(np.float64) / 1000

    def cells(self, count: int) -> tuple[Ints, Ints]:
        """Each fixation's row and column on a grid, or the nearest."""
        column, row = (
            np.clip(self.column(axis) / np.repeat(extent, self.counts) * count, 0, count - 1).astype(np.int64)
            for axis, extent in zip("xy", self.size.T, strict=True)
        )
        return row, column

    def per_trial(self, values: Floats | Bools) -> Floats:
        """Sums over each trial's fixations."""
        return np.bincount(self.trial_of, values, len(self.trials)).astype(np.float64)

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a row a fixation, behind the columns that name each one's trial."""
        return pd.concat([self.trials.take(self.trial_of).reset_index(drop=True), table], axis="columns")

    @property
    def table(self) -> pd.DataFrame:
        """A row a fixation, in degrees and seconds."""
        return self.labelled(self.fixations)

    def export(self) -> pd.DataFrame:
        """A fixation table in degrees and milliseconds, with the origin at the top left."""
        table = self.table
        for name in {"duration", "onset"} & set(table):
            milliseconds = table[name] * 1000
            table[name] = milliseconds.round(9).where(milliseconds.abs() > 1e-3, milliseconds)
        return table

    def require_columns(self, names: Sequence[str], purpose: str) -> None:
        """Refuse names that cannot group trials."""
        for name in names:
            if name in self.fixations:
                raise InputError(
                    f"{purpose} names '{name}', which changes within a trial. If it tells two viewings of an image "
                    f'apart, set conditions = ["{name}"] under [data].'
                )
            if name not in self.trials:
                raise InputError(f"{purpose} names '{name}', which is not a column. {choices(name, self.trials)}")
            if len(blank := np.flatnonzero(self.trials[name] == "")):
                raise InputError(f"{purpose} names '{name}', which is empty for {self.describe(blank[0])}. Fill it in.")

    def numbers(self, name: str, reader: str) -> Floats:
        """A column of the trials, in which every trial must have a number."""
        self.require_columns([name], reader)
        distinct = self.trials.drop_duplicates(name)
        places = "subject " + distinct["subject"] + ", image " + distinct["image"]
        values = as_numbers(distinct[[name]].set_axis(places), f"{reader} needs a number for")[name]
        for trial in values.index[values.isna()]:
            raise InputError(f"{reader} names '{name}', which is missing for {trial}. Fill it in.")
        return values.to_numpy()[pd.factorize(self.trials[name])[0]]

    def describe(self, trial: int) -> str:
        return ", ".join(f"{name} {self.trials[name].iloc[trial]}" for name in ("subject", "image", "trial"))

    def take(self, trials: Ints | Bools) -> Scanpaths:
        """The trials at these positions, or where a mask is true."""
        chosen = np.arange(len(self.trials))[trials]
        counts = self.counts[chosen]
        rows = np.repeat(self.bounds[chosen] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        return Scanpaths(
            self.trials.take(chosen).reset_index(drop=True),
            self.size[chosen],
            counts,
            self.fixations.take(rows).reset_index(drop=True),
            self.went_on[chosen],
            None if self.uncut is None else self.uncut.take(chosen),
            first_scored=self.first_scored,
        )

    def select(self, **levels: object) -> Scanpaths:
        """The trials with these values, as in `select(subject="1", task=["count", "guess"])`."""
        chosen = np.ones(len(self.trials), bool)
        for name, wanted in levels.items():
            if name not in self.trials:
                raise InputError(f"There is no column '{name}' to select by. {choices(name, self.trials)}")
            labels = [label(value) for value in (wanted if pd.api.types.is_list_like(wanted) else [wanted])]  # type: ignore[attr-defined]
            known = self.trials[name].unique()
            for unknown in set(labels) - set(known):
                raise InputError(f"There is no {name} '{unknown}'. {choices(unknown, known)}")
            chosen &= self.trials[name].isin(labels).to_numpy()
        if not chosen.any():
            raise InputError(f"No trial has {' and '.join(f'{name} = {value!r}' for name, value in levels.items())}.")
        return self.take(chosen)

    def groups(self, by: Sequence[str]) -> dict[tuple[str, ...], Ints]:
        """The positions of the trials of each combination of levels, in natural order."""
        if not by:
            return {(): np.arange(len(self.trials))}
        found = self.trials.groupby(list(by), sort=False).indices
        keyed = {(key if isinstance(key, tuple) else (key,)): trials for key, trials in found.items()}
        return {key: keyed[key] for key in sorted(keyed, key=lambda key: [natural_order(level) for level in key])}

    def chunks(self, most_trials: int) -> Iterator[Scanpaths]:
        if len(self.trials) <= most_trials:
            yield self
            return
        for start in range(0, len(self.trials), most_trials):
            yield replace(self, uncut=None).take(np.arange(start, min(start + most_trials, len(self.trials))))

    def first(self, count: int | Ints | None) -> Scanpaths:
        """Each trial's first `count` fixations, which may be a number for each. Densities still use them all."""
        if count is None:
            return self
        if np.min(count) < 1:
            raise InputError(f"A trial must keep at least one fixation, not {count}.")
        return replace(
            self,
            counts=np.minimum(self.counts, count),
            fixations=self.fixations[
                self.position_in_trial < np.minimum(self.counts, count)[self.trial_of]
            ].reset_index(drop=True),
            went_on=self.went_on | (self.counts > count),
            uncut=self.recorded,
        )

    def between(self, first: int, last: int) -> Scanpaths:
        """Score only each trial's fixations `first` to `last`. The earlier ones still drive the maps."""
        if not 2 <= first <= last:
            raise InputError(
                f"Fixations {first} to {last} are no range to score. It starts "
                "at 2 or later, and cannot end before that."
            )
        return replace(self.first(last), first_scored=first)

    def cut_like(self, other: Scanpaths) -> Scanpaths:
        """These whole trials, cut and scored as the same trials are in `other`."""
        return replace(self.first(other.counts), first_scored=other.first_scored)

    def stored(self) -> dict[str, Any]:
        """The fields, as `from_stored` takes them."""
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return own | {"uncut": None if self.uncut is None else self.uncut.stored()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Scanpaths:
        return replace(cls(**stored), uncut=stored["uncut"] and cls.from_stored(stored["uncut"]))

    @cached_property
    def fingerprint(self) -> str:
        """Changes with whatever a likelihood depends on."""
        positions = (self.column(name) for name in ("x", "y", "duration"))
        return fingerprint(*positions, self.counts, self.size, self.follows, self.position_scored, self.duration_scored)


def concatenate(parts: Sequence[Scanpaths]) -> Scanpaths:
    """Several sets of trials as one."""
    return Scanpaths(
        pd.concat([part.trials for part in parts], ignore_index=True),
        np.concatenate([part.size for part in parts]),
        np.concatenate([part.counts for part in parts]),
        pd.concat([part.fixations for part in parts], ignore_index=True),
        np.concatenate([part.went_on for part in parts]),
        first_scored=parts[0].first_scored,
    )
