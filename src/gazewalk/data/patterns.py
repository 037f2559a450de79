"""Which files a pattern names, and what their names say."""

import glob
import re
from os import PathLike
from pathlib import Path

from gazewalk.data.values import natural_order
from gazewalk.errors import InputError

_FIELD = r"\{([^\W\d]\w*)\}"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _expression(pattern: str, shortest: bool) -> re.Pattern[str]:
    parts, seen = [], set()
    for token in re.findall(r"\{[^\W\d]\w*\}|\*\*/?|\[[^]/]+\]|.", pattern, re.DOTALL):
        if field := re.fullmatch(_FIELD, token):
            name = field[1]
            parts.append(f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+{'?' * shortest})")
            seen.add(name)
        else:
            parts.append(_WILDCARDS.get(token, re.escape(token) if len(token) == 1 else "[^/]"))
    return re.compile("".join(parts), re.IGNORECASE)


def _fields(pattern: str, name: str) -> dict[str, str] | None:
    shortest, longest = (_expression(pattern, choice).fullmatch(name) for choice in (True, False))
    if shortest is None or longest is None:
        return None
    if shortest.groupdict() != longest.groupdict():
        raise InputError(
            f"{name} fits the pattern {pattern} in two ways: {shortest.groupdict()} and {longest.groupdict()}. "
            "Make the pattern more exact, or rename the files."
        )
    return shortest.groupdict()


def matching_files(pattern: str | PathLike[str], folder: Path = Path()) -> dict[Path, dict[str, str]]:
    """The files in natural order, each with the values that its name gives to fields such as {subject}."""
    if (folder / pattern).is_file():
        return {folder / pattern: {}}
    wanted = Path(pattern).as_posix()
    names = glob.glob(re.sub(f"(?:{_FIELD})+", "*", wanted), root_dir=folder, recursive=True)  # noqa: PTH207
    files = {}
    for name in sorted((Path(name) for name in names), key=lambda name: natural_order(name.as_posix())):
        # Excel keeps a lock file beside each open workbook.
        if (folder / name).is_file() and not name.name.startswith("~$"):
            fields = _fields(wanted, name.as_posix()) if re.search(_FIELD, wanted) else {}
            if fields is not None:
                files[folder / name] = fields
    if not files:
        raise InputError(f"There is no file {folder / pattern}. Check its name and folder.")
    return files
