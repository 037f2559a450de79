"""What was read, and what was left out."""

from collections.abc import Sequence

import pandas as pd

from gazewalk.data.mixups import without_leading_zeros
from gazewalk.data.scanpaths import FILTERED, Scanpaths
from gazewalk.data.values import natural_order
from gazewalk.errors import listing

_MOST_LEVELS = 12


def tally(data: Scanpaths) -> pd.DataFrame:
    """Where every row of the table went."""
    first = data.position_in_trial == 0
    early = (data.follows & data.on_image & ~data.position_scored).sum()
    counts = {
        "rows read": len(data.recorded) + len(data.dropped),
        **{f"dropped: {reason}": count for reason, count in data.dropped["reason"].value_counts().items()},
        "beyond the last fixation that is kept (they still enter densities)": len(data.recorded) - len(data),
        "not scored: first of a trial": first.sum(),
        "not scored: after a gap": (~data.follows & ~first).sum(),
        "not scored: off the image": (data.follows & ~data.on_image).sum(),
        **({"not scored: before fixation_range": early} if early else {}),
        "positions scored": data.position_scored.sum(),
        "durations scored": data.duration_scored.sum(),
    }
    return pd.DataFrame({"what": list(counts), "rows": list(counts.values())})


def lost(data: Scanpaths) -> pd.DataFrame:
    """The dropped rows, without those of observers whom the study file leaves out altogether."""
    is_filtered = data.dropped["reason"].astype(str).str.startswith(FILTERED)
    left_out = set(data.dropped["subject"][is_filtered]) - set(data.trials["subject"])
    return data.dropped[~data.dropped["subject"].isin(left_out)]


def levels_of_conditions(data: Scanpaths, by: Sequence[str]) -> pd.DataFrame:
    """The levels of the columns that tell fits apart, and of any other with a few."""
    rows = [
        (name, level, own["subject"].nunique(), own["image"].nunique(), len(own), "yes" if name in by else "no")
        for name in data.conditions
        if name in by or 1 < data.trials[name].nunique() <= _MOST_LEVELS
        for (level,), trials in data.groups([name]).items()
        for own in [data.trials.take(trials)]
    ]
    return pd.DataFrame(rows, columns=["condition", "level", "observers", "images", "trials", "own_fits"])


def by_observer(data: Scanpaths) -> pd.DataFrame:
    subject = data.trials["subject"].to_numpy()[data.trial_of]
    fixations = pd.DataFrame({"fixations": 1, "scored": data.position_scored, "off_image": ~data.on_image})
    table = fixations.groupby(subject, sort=False).sum()
    table.insert(0, "trials", data.trials["subject"].value_counts())
    # An observer may have lost every row.
    dropped = lost(data)["subject"].value_counts().drop("", errors="ignore")
    table = table.join(dropped.rename("dropped"), how="outer").fillna(0).astype(int)
    table["median_duration_ms"] = 1000 * data.fixations["duration"].groupby(subject).median()
    return table.loc[list(dict.fromkeys([*data.trials["subject"], *table.index]))].rename_axis("subject").reset_index()


def dropped_by_observer(data: Scanpaths) -> pd.DataFrame:
    """How many rows each observer lost for each reason, and where the first of them is."""
    groups = lost(data).groupby(["subject", "reason"], sort=False)["place"]
    table = groups.agg(rows="size", first="first").reset_index()
    return table.take(sorted(table.index, key=lambda row: natural_order(table.at[row, "subject"])))


def look_alikes(data: Scanpaths) -> list[str]:
    """Identifiers that differ in leading zeros alone. They count as different, which may be a slip."""
    notes = []
    for name in ("subject", "image"):
        labels = pd.Series(data.trials[name].unique())
        plain = labels.map(without_leading_zeros)
        for _, alike in labels[plain.duplicated(keep=False)].groupby(plain):
            notes.append(
                f"The {name}s {listing(alike)} count as different ones. If they are the same, spell them alike."
            )
    return notes
