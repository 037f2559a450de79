"""What was read, and what was left out."""

import pandas as pd

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.values import natural_order
from gazewalk.errors import listing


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


def by_observer(data: Scanpaths) -> pd.DataFrame:
    subject = data.trials["subject"].to_numpy()[data.trial_of]
    fixations = pd.DataFrame({"fixations": 1, "scored": data.position_scored, "off_image": ~data.on_image})
    table = fixations.groupby(subject, sort=False).sum()
    table.insert(0, "trials", data.trials["subject"].value_counts())
    # An observer may have lost every row.
    dropped = data.dropped["subject"][data.dropped["subject"] != ""].value_counts()
    table = table.join(dropped.rename("dropped"), how="outer").fillna(0).astype(int)
    table["median_duration_ms"] = 1000 * data.fixations["duration"].groupby(subject).median()
    return table.loc[list(dict.fromkeys([*data.trials["subject"], *table.index]))].rename_axis("subject").reset_index()


def dropped_by_observer(data: Scanpaths) -> pd.DataFrame:
    """How many rows each observer lost for each reason, and where the first of them is."""
    groups = data.dropped.groupby(["subject", "reason"], sort=False)["place"]
    table = groups.agg(rows="size", first="first").reset_index()
    return table.take(sorted(table.index, key=lambda row: natural_order(table.at[row, "subject"])))


def look_alikes(data: Scanpaths) -> list[str]:
    """Identifiers that differ in leading zeros alone. They count as different, which may be a slip."""
    notes = []
    for name in ("subject", "image"):
        labels = pd.Series(data.trials[name].unique())
        plain = labels.str.replace(r"(?<![0-9])0+(?=[0-9])", "", regex=True)
        for _, alike in labels[plain.duplicated(keep=False)].groupby(plain):
            notes.append(
                f"The {name}s {listing(alike)} count as different ones. If they are the same, spell them alike."
            )
    return notes
