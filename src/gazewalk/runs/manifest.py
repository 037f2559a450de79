"""A results folder's `manifest.json`: which command made it, its fits, and the hash of each file."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gazewalk.arrays import fingerprint
from gazewalk.errors import InputError
from gazewalk.runs.results import Command

MANIFEST = "manifest.json"
FORMAT_VERSION = 2  # of the folder. Format 1 had no manifest
POSTERIORS = "posteriors"
SPARE_FITS = ".gazewalk/superseded"  # those that the tables do not show. They cost too much to delete


def manifest_bytes(command: Command, **contents: object) -> bytes:
    """Without contents, it claims the folder for a command that has yet to finish."""
    entries = {"format_version": FORMAT_VERSION, "gazewalk_version": version("gazewalk"), "command": command} | contents
    return json.dumps(entries | {"checksum": fingerprint(entries)}, indent=1, ensure_ascii=False).encode()


def read_manifest(folder: Path) -> dict[str, Any] | None:
    if not (path := folder / MANIFEST).exists():
        return None
    try:
        entries = dict(json.loads(path.read_bytes()))
    except ValueError, TypeError:
        entries = {}
    if entries.pop("checksum", None) != fingerprint(entries):
        raise InputError(
            f"{path} is not gazewalk's, or has changed since it was written. "
            "Move it and run the study again, or choose another --out."
        )
    if entries["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by gazewalk {entries['gazewalk_version']}. Upgrade to open it.")
    return entries


def command_of(folder: Path) -> Command | None:
    """The command whose results lie in the folder, or are being made there."""
    if manifest := read_manifest(folder):
        return manifest["command"]
    if not (folder / "scores.csv").exists():
        return None
    if not (folder / "tables/recovery.csv").exists():
        return "run"
    return "demo" if (folder / "study/truth.csv").exists() else "recover"


def require_no_results(folder: Path, *, but_of: tuple[Command, ...] = ()) -> None:
    if (command := command_of(folder)) and command not in but_of:
        raise InputError(
            f"{folder} holds the results of `gazewalk {command}`, which this would replace. Choose another --out."
        )
