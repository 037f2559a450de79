"""EyeLink ASC files, as edf2asc writes them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gazewalk.data import columns
from gazewalk.data.delimited import CUT_OFF
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Format, NoFixations, Sheet
from gazewalk.data.trackers import asc_trials
from gazewalk.data.trackers.showings import FROM, during, file_stem, samples_during
from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError

ASC = Format("an EyeLink ASC file", ("px",), "ms", "top-left")
_EVENT = re.compile(r"\n((?:MSG|EFIX|START|END|EVENTS|SAMPLES)[ \t][^\n]*)")
_NOT_A_SAMPLE = re.compile(r"\n[^\d\n][^\n]*")
_FIXATION_FIELDS = ["eye", "onset", "end", "duration", "x", "y"]


def recognises(head: str) -> bool:
    return bool(re.search(r"^(?:\*\*\sCONVERTED\sFROM|START\s+\d+[\s.]|EFIX\s+[LR]\s)", head, re.MULTILINE))


@dataclass
class _Recording:
    """The lines from a START to its END."""

    line: int
    eyes: list[str]
    begins: int  # positions in the text
    ends: int


@dataclass
class _Events:
    trials: list[asc_trials.Trial] = field(default_factory=list)
    recordings: list[_Recording] = field(default_factory=list)
    fixations: dict[int, list[str]] = field(default_factory=dict)
    screen_px: tuple[float, float] | None = None


def _event_lines(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """The number, the position and the words of each line of interest. `text` starts with a line end."""
    line = counted = 0
    for match in _EVENT.finditer(text):
        line += text.count("\n", counted, match.start() + 1)
        counted = match.start() + 1
        yield line, match.start(), match[1].split()


def _number(words: list[str], position: int, place: str) -> float:
    word = words[position] if position < len(words) else ""
    if not re.fullmatch(r"-?\d{1,15}(?:[.,]\d*)?", word):
        raise InputError(f"{place}: {words[0]} has '{word[:40]}' where a number belongs. Convert the EDF file again.")
    return float(word.replace(",", "."))


def _message(words: list[str], place: str) -> tuple[float, str]:
    """A number before a message's text says how long before it the event happened."""
    if len(words) > 3 and re.fullmatch(r"-?\d{1,9}", words[2]):
        return _number(words, 1, place) - int(words[2]), " ".join(words[3:])
    return _number(words, 1, place), " ".join(words[2:])


def _events(text: str, path: Path) -> _Events:
    events, timeline = _Events(), asc_trials.Timeline(asc_trials.trial_marker(text))
    for line, position, words in _event_lines(text):
        kind, place = words[0], f"{path}, line {line}"
        if kind == "EFIX":
            events.fixations[line] = [*words[1:7], *[""] * 6][:6]
            timeline.fixation()
        elif kind == "MSG":
            time, message = _message(words, place)
            if message.startswith("GAZE_COORDS ") and len(words) >= 7:
                left, top, right, bottom = (_number(words, len(words) - k, place) for k in (4, 3, 2, 1))
                events.screen_px = right - left + 1, bottom - top + 1
            timeline.message(line, time, message)
        elif kind == "START":
            timeline.start(line, _number(words, 1, place))
            eyes = [eye.lower() for eye in ("LEFT", "RIGHT") if eye in words]
            if events.recordings:
                events.recordings[-1].ends = min(events.recordings[-1].ends, position)
            events.recordings.append(_Recording(line, eyes, position, len(text)))
        elif kind == "END" and events.recordings:
            timeline.end(_number(words, 1, place))
            events.recordings[-1].ends = position
        elif "HREF" in words[1:2] or "PUPIL" in words[1:2]:
            raise InputError(
                f"{place}: positions are {words[1]}, not screen pixels. Convert again with edf2asc -sg -eg."
            )
    events.trials = timeline.recorded_trials()
    if not events.trials:
        raise InputError(f"{path} has no recording: no trial has a START line. Convert the EDF file again, whole.")
    return events


def _fixations(events: _Events, path: Path) -> pd.DataFrame:
    if not events.fixations:
        raise NoFixations(
            f"{path} has no fixations (EFIX lines). Convert the EDF file with its events, or add a section [data.raw] "
            "to find fixations in the samples."
        )
    table = pd.DataFrame(list(events.fixations.values()), list(events.fixations), _FIXATION_FIELDS, object)
    return as_numbers(table[["onset", "duration", "x", "y"]], f"{path}, line").assign(eye=table["eye"])


def _samples(text: str, recording: _Recording, path: Path, eye: str | None) -> pd.DataFrame:
    # Each eye has x, y and the pupil's size. With one eye there is nothing to choose.
    sides = {"": 1} if len(recording.eyes) < 2 else {"_left": 1, "_right": 4}
    sides = {"": sides[f"_{eye}"]} if f"_{eye}" in sides else sides
    names = {0: "time"} | {first + k: axis + side for side, first in sides.items() for k, axis in enumerate("xy")}
    lines = _NOT_A_SAMPLE.sub("\n", text[recording.begins : recording.ends])
    header = " ".join(map(str, range(max(names) + 1)))
    try:
        table = pd.read_csv(
            io.BytesIO((header + lines).encode()),
            sep=r"\s+",
            usecols=list(names),
            index_col=False,
            na_values=".",
            skip_blank_lines=False,
            quoting=csv.QUOTE_NONE,
            low_memory=False,
        ).set_axis(list(names.values()), axis="columns")
    except pd.errors.ParserError:
        raise InputError(f"{path}: the samples after line {recording.line} are damaged. Convert it again.") from None
    table.index += recording.line
    samples = as_numbers(table, f"{path}, line").dropna(subset="time")
    # At 2000 Hz two samples share each whole millisecond.
    samples = samples.assign(time=samples["time"] + 0.5 * (samples["time"].diff() == 0))
    if eye == "mean" and "x" not in samples:
        return samples[["time"]].assign(**{a: (samples[f"{a}_left"] + samples[f"{a}_right"]) / 2 for a in "xy"})
    return samples


def _shown_samples(text: str, events: _Events, shown: pd.DataFrame, path: Path, eye: str | None) -> pd.DataFrame:
    samples = pd.concat([_samples(text, recording, path, eye) for recording in events.recordings])
    if "x_left" in samples:
        samples = samples.drop(columns=["x", "y"], errors="ignore")  # so that the user is asked for an eye
    samples = samples_during(samples, samples["time"], shown)
    if samples.empty:
        raise InputError(f"{path} has no samples in its trials. Convert the EDF file with them, or remove [data.raw].")
    return samples


def read_asc(text: str, path: Path, settings: TableSettings) -> Sheet:
    """The tracker's fixations or, for `[data.raw]`, its samples."""
    text = text.replace("\xa0", " ")  # as pasting through a word processor leaves
    earlier, _, last = text.rstrip().rpartition("\n")
    # Only a fixation's line shows whether it is whole: its last field follows all that is read.
    cut_fixation = last.startswith("EFIX") and len(last.split()) < 8
    is_whole = not cut_fixation if last.startswith("EFIX") else text.endswith("\n")
    text = "\n" + (text if is_whole else earlier)
    events = _events(text, path)
    shown = asc_trials.showings(events.trials, *asc_trials.chosen_messages(events.trials, path, settings))
    if len(backwards := shown.index[shown[FROM].diff() < 0]):
        raise InputError(f"{path}, line {backwards[0]}: the clock runs backwards. Give each recording its own file.")
    own = ["time", "x", "y", "image_onset", "x_left", "y_left", "x_right", "y_right", *_FIXATION_FIELDS]
    shown = shown.rename(columns={name: f"{name}_" for name in own if f"{name}_" not in shown})
    if settings.raw is None:
        table = during(_fixations(events, path), shown)
        if cut_fixation:
            table = pd.concat([table, pd.DataFrame({columns.LEFT_OUT: CUT_OFF}, [text.count("\n") + 1])])
    else:
        table = _shown_samples(text, events, shown, path, settings.eye)
    roles = {name: name for name in own if name in table} | {"trial": "TRIAL_INDEX"}
    if "IMGLOAD" in table and not columns.candidates(list(shown), {}, str(path))["image"]:
        roles["image"] = "IMGLOAD"
    return Sheet(str(path), table, "line", ASC, roles, {"subject": file_stem(path)}, events.screen_px)
