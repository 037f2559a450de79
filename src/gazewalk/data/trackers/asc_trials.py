"""An EyeLink recording's trials, from its messages as the Data Viewer protocol defines them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from gazewalk.data.settings import TableSettings
from gazewalk.data.trackers.showings import FROM, UNTIL
from gazewalk.errors import InputError, listing

RECORDING_START, RECORDING_END = "START", "END"
_PICTURE_WORD = r"(?:display|image|img|picture|scene|stim|stimulus)[_ ]?"
_USUAL = {
    "onset_message": re.compile(rf"(?:synctime|{_PICTURE_WORD}(?:on|onset|start))\b", re.IGNORECASE),
    "end_message": re.compile(rf"(?:blank_screen|{_PICTURE_WORD}(?:off|offset|end))\b", re.IGNORECASE),
}
_DRAWING = ("!V IMGLOAD", "!V DRAW_LIST")
_TRACKERS_OWN = re.compile(r"!|TRIAL|RECCFG|ELCL|GAZE_COORDS|DISPLAY_COORDS|THRESHOLDS|PUPIL_DATA|CAMERA_LENS")
_BEFORE_TRIALID = re.compile(
    r"\nMSG[ \t]+[\d.,]+[ \t]+(?:-?\d{1,9}[ \t]+)?((?![ \t!])[^\n]{0,60}?)(?<![^\W_])TRIALID(?![^\W_])"
)
_IMAGE_LOAD = re.compile(r"!V IMGLOAD (?:FILL|CENTER|TOP_LEFT) (.+?)(?: -?[\d.]+){0,4}$")


class UnclearOnset(InputError):
    """Which of several messages marks the image's onset is for the user to say."""

    def __init__(self, path: Path, messages: list[str]) -> None:
        super().__init__(
            f"{path}: which message marks the image's onset? The recordings hold {listing(messages)}. Say which, as "
            f'in onset_message = "{messages[0]}", or set it to "{RECORDING_START}" for the start of the recording.'
        )
        self.messages = messages


@dataclass
class Trial:
    line: int
    trial_id: str | None = None
    start: float = np.nan  # of its first recording, or its own within one
    end: float = np.inf  # of its last
    messages: list[tuple[float, str]] = field(default_factory=list)

    def times(self, message: str) -> list[float]:
        """When a message was sent, by itself or before further words or punctuation."""
        if message in (RECORDING_START, RECORDING_END):
            return [self.start if message == RECORDING_START else self.end]
        rests = [(time, text[len(message) :]) for time, text in self.messages if text.startswith(message)]
        whole = [time for time, rest in rests if not rest[:1].strip()]
        return whole or [time for time, rest in rests if not re.match(r"\w", rest)]

    @property
    def while_recording(self) -> list[str]:
        return [text for time, text in self.messages if self.start <= time <= self.end]


def trial_marker(text: str) -> re.Pattern[str] | None:
    """For the message that starts a trial: TRIALID, or else TRIALID after the words that first come before it."""
    if "TRIALID" not in text:
        return None
    prefixes = [" ".join(each.split()) for each in _BEFORE_TRIALID.findall(text)]
    if not prefixes:
        return None
    return re.compile(rf"{re.escape('' if '' in prefixes else prefixes[0])} ?TRIALID(?![^\W_])[\s:=_]*(.*)")


class Timeline:
    """Trials from the lines of a file, in order. A recording may hold part of a trial, one trial, or many."""

    def __init__(self, marker: re.Pattern[str] | None) -> None:
        self._marker, self._trials = marker, [Trial(0)]  # the first holds whatever comes before any trial
        self._recording: Trial | None = None  # from its START to its first TRIALID, while it runs
        self._earlier_end = np.nan  # of the last trial, if it had a recording before this one
        self._inside: list[Trial] = []  # those that began during this recording
        self._is_unused = False  # whether the last trial began during a recording, and has no fixation yet

    def start(self, line: int, time: float) -> None:
        self._close(time)
        if not self._marker:
            self._trials.append(Trial(line))
        trial = self._trials[-1]
        self._earlier_end = np.nan if np.isnan(trial.start) else trial.end
        trial.start, trial.end = time if self._is_unused else np.fmin(trial.start, time), np.inf
        self._recording, self._is_unused = Trial(line, start=time), False

    def fixation(self) -> None:
        self._is_unused = False

    def message(self, line: int, time: float, text: str) -> None:
        if self._marker and (named := self._marker.match(text)):
            self._trials.append(Trial(line, named[1]))
            self._is_unused = self._recording is not None
            if self._recording:
                self._trials[-2].end, self._trials[-1].start = min(self._trials[-2].end, time), time
                self._inside.append(self._trials[-1])
            return
        trial = self._trials[-1]
        trial.messages.append((time, text))
        if self._recording and not self._inside:
            self._recording.messages.append((time, text))
        if self._recording and text.startswith("TRIAL_RESULT") and time > trial.start:
            trial.end = time

    def end(self, time: float) -> None:
        self._trials[-1].end = min(self._trials[-1].end, time)
        self._close(time)

    def _close(self, time: float) -> None:
        """A recording belongs whole to a trial whose TRIALID comes early in it, unless another trial has a claim."""
        recording, inside, self._recording, self._inside = self._recording, self._inside, None, []
        if not recording or len(inside) != 1:
            return
        trial, before = inside[0], self._trials[-2]
        is_claimed = before.trial_id is not None and np.isnan(self._earlier_end)
        if not is_claimed and trial.start - recording.start <= max(time - trial.start, 0):
            del before.messages[len(before.messages) - len(recording.messages) :]
            trial.start, trial.messages = recording.start, recording.messages + trial.messages
            before.end, self._is_unused = self._earlier_end, False

    def recorded_trials(self) -> list[Trial]:
        self._close(np.inf)
        return [each for each in self._trials[1:] if not np.isnan(each.start)]


def _usual(trials: list[Trial], key: str) -> list[str]:
    matches = (_USUAL[key].match(text) for trial in trials for text in trial.while_recording)
    return list(dict.fromkeys(match[0] for match in matches if match))


def _onset_message(trials: list[Trial], path: Path) -> str:
    if len(usual := _usual(trials, "onset_message")) == 1:
        return usual[0]
    sent = [trial.while_recording for trial in trials]
    drawn = [command for command in _DRAWING if any(text.startswith(command) for texts in sent for text in texts)]
    if not usual and drawn and all(sum(text.startswith(_DRAWING) for text in texts) <= 1 for texts in sent):
        return drawn[0]
    others = Counter(text.split()[0] for texts in sent for text in texts if text and not _TRACKERS_OWN.match(text))
    if options := usual or [*others, *drawn]:
        raise UnclearOnset(path, options)
    return RECORDING_START


def chosen_messages(trials: list[Trial], path: Path, settings: TableSettings) -> tuple[str, str]:
    """The messages that mark the image's onset and its end."""
    for key in _USUAL:
        if (message := getattr(settings, key)) is not None and not any(trial.times(message) for trial in trials):
            sent = dict.fromkeys(text for trial in trials for text in trial.while_recording if text[:1] != "!")
            raise InputError(f"{path}: no trial has the {key} '{message}'. Choose from: {listing(sent)}.")
    ends = _usual(trials, "end_message")
    end = settings.end_message or (ends[0] if len(ends) == 1 else RECORDING_END)
    return settings.onset_message or _onset_message(trials, path), end


def _labels(trial: Trial) -> dict[str, str]:
    """The trial variables, and the picture that Data Viewer would draw unless there are several."""
    labels, pictures = {}, set()
    for _, text in trial.messages:
        if text.startswith("!V TRIAL_VAR "):
            name, _, value = text.removeprefix("!V TRIAL_VAR ").partition(" ")
            labels[name] = value
        elif load := _IMAGE_LOAD.match(text):
            pictures.add(PureWindowsPath(load[1]).name)
    return labels | ({"IMGLOAD": pictures.pop()} if len(pictures) == 1 else {})


def showings(trials: list[Trial], onset_message: str, end_message: str) -> pd.DataFrame:
    """A row for each trial whose image appeared, indexed by line."""
    rows = {}
    for number, trial in enumerate(trials, 1):
        if onsets := trial.times(onset_message):
            until = min([time for time in trial.times(end_message) if time > onsets[0]], default=trial.end)
            named = {} if trial.trial_id is None else {"TRIALID": trial.trial_id}
            rows[trial.line] = {FROM: onsets[0], UNTIL: until, **_labels(trial), **named, "TRIAL_INDEX": number}
    return pd.DataFrame(list(rows.values()), list(rows))
