"""SMI's event export, from BeGaze or the IDF Event Detector."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.data.columns import LEFT_OUT
from gazewalk.data.delimited import CUT_OFF
from gazewalk.data.pictures import PICTURE_SUFFIXES
from gazewalk.data.sheet import Format, Sheet
from gazewalk.data.trackers.showings import FROM, UNTIL, during, file_stem
from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError

EVENTS = Format("an SMI BeGaze event export", ("px",), "us", "top-left")
_HEADER = re.compile(r"^Table Header for Fixations:.*\n+(Event Type(.).*)", re.MULTILINE)
_FIELDS = {"Trial": "trial", "Start": "onset", "Duration": "duration", "Location X": "x", "Location Y": "y"}
_STIMULUS_SUFFIXES = (*PICTURE_SUFFIXES, ".avi", ".mp4", ".wmv", ".rtf", ".pdf")


def recognises(head: str) -> bool:
    return bool(_HEADER.search(head))


def _stated(text: str, key: str) -> str:
    match = re.search(rf"^{key}:[\t,; ]*([^\t\n]*)", text[: text.index("Table Header")], re.MULTILINE)
    return match[1].strip(",; ") if match else ""


def _showings(events: pd.DataFrame, stimulus: str) -> pd.DataFrame:
    """The tracker announces each stimulus by a message. A trial without one shows the header's from its start."""
    announced = events["message"].str.lower().str.endswith(_STIMULUS_SUFFIXES)
    silent = events[~events["trial"].isin(events["trial"][announced])].sort_values("onset").drop_duplicates("trial")
    # The header's stimulus is the first trial's. Those of further trials are unknown.
    silent = silent.assign(message=stimulus if events["trial"].nunique() == 1 else "")
    starts = pd.concat([events[announced], silent]).sort_values("onset")
    return pd.DataFrame(
        {FROM: starts["onset"], UNTIL: np.inf, "Stimulus": starts["message"], "trial": range(1, len(starts) + 1)}
    )


def read_events(text: str, path: Path) -> Sheet:
    header = _HEADER.search(text)
    assert header
    separator = header[2]
    names = [name.strip() for name in header[1].split(separator)]
    for name in _FIELDS.keys() - set(names):
        raise InputError(f"{path}: the header for fixations has no '{name}'. Export the events again with it.")
    positions = [names.index(name) for name in _FIELDS]
    width = len([name for name in names if name])

    fixations, events, cut = {}, {}, []
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        fields = line.split(separator)
        if line.startswith("Fixation"):
            if number == len(lines) and len(fields) < width:
                cut.append(number)
                continue
            if len(fields) <= max(positions) or any(fields[width:]):
                raise InputError(
                    f"{path}, line {number} has {len(fields)} values, but its header has {width}. "
                    "Export the events again, with tabs between the values."
                )
            fixations[number] = [*(fields[k] for k in positions), fields[0].removeprefix("Fixation").strip()]
        if line.startswith(("Fixation", "Saccade", "Blink", "UserEvent")) and len(fields) > 4:
            message = separator.join(fields[4:]) if line.startswith("UserEvent") else ""
            events[number] = [fields[1], fields[3], message.removeprefix("# Message:").strip(f"{separator} ")]
    if not fixations or not events:
        raise InputError(f"{path} has no fixations. Export the events again with them.")

    place = f"{path}, line"
    table = pd.DataFrame(list(fixations.values()), list(fixations), [*_FIELDS.values(), "eye"], object)
    table = as_numbers(table[["onset", "duration", "x", "y"]], place).assign(eye=table["eye"])
    timeline = pd.DataFrame(list(events.values()), list(events), ["trial", "onset", "message"], object)
    timeline = timeline.assign(onset=as_numbers(timeline[["onset"]], place)["onset"]).dropna()
    table = during(table, _showings(timeline, _stated(text, "Stimulus")))
    if cut:
        table = pd.concat([table, pd.DataFrame({LEFT_OUT: CUT_OFF}, cut)])
    if table["Stimulus"].fillna("").eq("").all():
        table = table.drop(columns="Stimulus")
    if subject := _stated(text, "Subject"):
        table["Subject"] = subject
    return Sheet(str(path), table, "line", EVENTS, fallbacks={"subject": file_stem(path)})
