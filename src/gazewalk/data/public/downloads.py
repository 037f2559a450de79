"""Files from a pinned commit, each checked against its hash in `<name>.sha256`."""

from importlib.resources import files
from pathlib import Path

import pooch

from gazewalk.errors import InputError
from gazewalk.progress import Progress

REPOSITORIES = {
    "potsdam": "noashin/local_global_attention_model/531e6a4cc1dc364a6a4168de1b9f972727a8aeb1",
    "osie": "NUS-VIP/predicting-human-gaze-beyond-pixels/4a467890fcb40a2fec04cdded552760942bac7a4",
}


def registry(name: str) -> dict[str, str]:
    """Each file's path in its repository, and its hash."""
    lines = files(__package__).joinpath(f"{name}.sha256").read_text(encoding="utf-8").splitlines()
    return {path: digest for digest, path in map(str.split, lines)}


def download(name: str, wanted: dict[str, str], folder: Path, mirror: str | None, progress: Progress) -> None:
    """Files that are already there and whole are kept, so an interrupted download resumes."""
    base = (mirror or f"https://raw.githubusercontent.com/{REPOSITORIES[name]}").rstrip("/")
    pooch.get_logger().setLevel("WARNING")
    for done, (path, digest) in enumerate(wanted.items()):
        progress("Downloading", done, len(wanted))
        url, target = f"{base}/{path}", folder / path
        try:
            pooch.retrieve(url, f"sha256:{digest}", target.name, target.parent)
        except OSError as error:
            raise InputError(f"{url} could not be downloaded ({error}). Check the connection and try again.") from None
        except ValueError as error:
            raise InputError(f"{url} was refused: {error} Try again, or try another --mirror.") from None
    progress("Downloading", len(wanted), len(wanted))
