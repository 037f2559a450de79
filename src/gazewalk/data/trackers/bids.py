"""BIDS eye tracking: samples without a header, the JSON files that describe them, and the task's events."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazewalk.data import columns
from gazewalk.data.delimited import parse_delimited, read_text
from gazewalk.data.geometry import PER_SECOND
from gazewalk.data.nested import parsed_json
from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import TABLE, Format, NoFixations, Sheet
from gazewalk.data.trackers.showings import FROM, UNTIL, samples_during
from gazewalk.errors import InputError

_ROLES = {"time": "timestamp", "x": "x_coordinate", "y": "y_coordinate"}
_ORIGINS = {"top left": "top-left", "bottom left": "bottom-left", "center center": "center"}
_POSITION_UNITS = {"pixel": "px", "pixels": "px", "px": "px", "deg": "deg", "degree": "deg", "degrees": "deg"}
_DEEPEST = 4  # a data set, a subject, a session and a kind of data


def recognises(path: Path) -> bool:
    return path.name.endswith(("_physio.tsv", "_physio.tsv.gz"))


def _entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"([a-z]+)-([^_]+)_", path.name))


def _inherited(path: Path, ending: str) -> list[Path]:
    """The files that apply to this one, from the most general to the most particular."""
    found: list[Path] = []
    for folder in path.absolute().parents[:_DEEPEST]:
        own = [each for each in folder.glob(f"*{ending}") if _entities(each).items() <= _entities(path).items()]
        found = [*sorted(own, key=lambda each: len(each.name)), *found]
        if (folder / "dataset_description.json").exists():
            break
    return found


def _stated(path: Path, ending: str) -> dict[str, Any]:
    """Each value of the JSON files that apply, under a name such as "timestamp.Units"."""
    stated: dict[str, Any] = {}
    for file in _inherited(path, ending):
        if not isinstance(entries := parsed_json(read_text(file), file), dict):
            raise InputError(f"{file} should hold one JSON object, with keys such as Columns.")
        stated |= pd.json_normalize(entries, max_level=1).to_dict("records")[0] if entries else {}
    return stated


def _format(physio: dict[str, Any], events: dict[str, Any]) -> Format:
    position, time = _POSITION_UNITS.get(str(physio.get("x_coordinate.Units"))), str(physio.get("timestamp.Units"))
    origin = _ORIGINS.get(" ".join(map(str, np.ravel(events.get("StimulusPresentation.ScreenOrigin", "")))))
    return Format("a BIDS eye-tracking file", (position,), time, origin) if position and time in PER_SECOND else TABLE


def _showings(path: Path, settings: TableSettings) -> pd.DataFrame | None:
    """The events that show an image, in seconds, if the task's events name any."""
    for file in _inherited(path, "_events.tsv")[-1:]:
        events = Sheet(str(file), parse_delimited(read_text(file), str(file), {}, columns.FIXATIONS))
        image = settings.columns.get("image", "stim_file")
        if {"onset", "duration", image} <= set(events.table) and "image" not in settings.constants:
            times, labels = events.numbers("onset", "duration"), events.table.drop(columns=["onset", "duration"])
            labels[image] = labels[image].str.rpartition("/")[2]
            shown = labels.assign(**{FROM: times["onset"], UNTIL: times["onset"] + times["duration"].fillna(np.inf)})
            shown = shown[~labels[image].isin(["", "n/a"]) & times["onset"].notna()].sort_values(FROM)
            return shown.replace("n/a", "").assign(trial=range(1, len(shown) + 1))
    return None


def read_samples(text: str, path: Path, settings: TableSettings) -> Sheet:
    physio, events = _stated(path, "_physio.json"), _stated(path, "_events.json")
    names = physio.get("Columns")
    if not isinstance(names, list) or not all(name in names for name in _ROLES.values()):
        raise InputError(
            f"{path} is a BIDS file without a header. Keep its _physio.json with it, whose Columns name "
            f"{', '.join(_ROLES.values())}."
        )
    if settings.raw is None:
        raise NoFixations(f"{path} holds gaze samples. Add a section [data.raw] to find the fixations in them.")
    if (system := physio.get("SampleCoordinateSystem", "gaze-on-screen")) != "gaze-on-screen":
        raise InputError(f"{path} has positions as {system}. Only gaze-on-screen can be placed on an image.")
    table = parse_delimited("\t".join(map(str, names)) + "\n" + text, str(path), _ROLES, columns.SAMPLES)
    sheet = Sheet(str(path), table.set_axis(table.index - 1))
    table = sheet.numbers(*_ROLES.values()).join(sheet.table.filter([columns.LEFT_OUT]))
    roles, entities, format_ = dict(_ROLES), _entities(path), _format(physio, events)
    if (shown := _showings(path, settings)) is not None and len(table):
        first, per_second = table["timestamp"].min(), PER_SECOND[format_.duration_unit or settings.duration_unit]
        start = pd.to_numeric(pd.Series([physio.get("StartTime", 0)]), errors="coerce")[0]
        shown[[FROM, UNTIL]] = first + (shown[[FROM, UNTIL]] - start) * per_second
        table, roles["trial"] = samples_during(table, table["timestamp"], shown), "trial"
        if table.empty:
            raise InputError(f"{path} has no samples during the events that show an image. Check its StartTime.")
        roles |= {"image": "stim_file"} if "stim_file" in table else {}
    labels = {"subject": entities.get("sub"), "session": entities.get("ses"), "block": entities.get("run")}
    labels |= {"task": entities.get("task"), "eye": physio.get("RecordedEye")}
    table = table.assign(**{name: str(value) for name, value in labels.items() if value and name not in table})
    return Sheet(str(path), table, "line", format_, roles)
