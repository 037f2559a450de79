"""What was read, and what was left out."""

import pandas as pd

from gazewalk.data.scanpaths import Scanpaths


def tally(data: Scanpaths) -> pd.DataFrame:
    """Where every row of the table went."""
    first = data.position_in_trial == 0
    counts = {
        "rows read": len(data.recorded) + len(data.dropped),
        **{f"dropped: {reason}": count for reason, count in data.dropped["reason"].value_counts().items()},
        "beyond max_fixations (they still enter densities)": len(data.recorded) - len(data),
        "not scored: first of a trial": first.sum(),
        "not scored: after a gap": (~data.follows & ~first).sum(),
        "not scored: off the image": (data.follows & ~data.on_image).sum(),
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
    table = table.join(data.dropped["subject"].value_counts().rename("dropped"), how="outer").fillna(0).astype(int)
    table["median_duration_ms"] = 1000 * data.fixations["duration"].groupby(subject).median()
    return table.loc[list(dict.fromkeys([*data.trials["subject"], *table.index]))].rename_axis("subject").reset_index()
