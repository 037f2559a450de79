"""Which of a table's columns is which."""

import re
from collections.abc import Iterable, Mapping, Sequence

from gazewalk.errors import InputError, choices, listing

REQUIRED = ("subject", "image", "x", "y", "duration")
IDENTIFIERS = ("subject", "task", "image", "trial")
NUMBERS = ("index", "x", "y", "duration", "onset")

_USUAL_NAMES = {
    "subject": "subject subjectid subj subjid participant participantid observer observerid",
    "image": "image imageid imagename img stimulus stimulusid scene picture",
    "x": "x fixx fixationx xpos posx xposition xdeg xpx",
    "y": "y fixy fixationy ypos posy yposition ydeg ypx",
    "duration": "duration dur fixdur fixduration fixationduration durationms durations",
    "task": "task",
    "trial": "trial trialid trialnumber trialnr trialindex",
    "index": "index fixindex fixationindex fixnumber fixationnumber fixnr nth",
    "onset": "onset fixonset fixationonset fixstart fixationstart starttime",
}
_ROLE_OF = {name: role for role, names in _USUAL_NAMES.items() for name in names.split()}

# Columns of gazewalk's own results. A further column of such a name gets a trailing underscore.
RESERVED = frozenset(
    """model density parameter mean sd q05 q50 q95 estimate ess r_hat pareto_k converged fold fit fixations durations
    spatial_bits temporal_bits spatial_gain temporal_gain source repeat amplitude direction turning_angle""".split()  # noqa: SIM905
) | set(_USUAL_NAMES)


def _simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def role_count(names: Iterable[str], declared: Mapping[str, str]) -> int:
    """How many of these names are known ones, which tells a header from a title."""
    known = set(_ROLE_OF) | {_simplified(name) for name in declared.values()}
    return len(known & {_simplified(name) for name in names})


def candidates(names: Sequence[str], declared: Mapping[str, str], source: str) -> dict[str, list[str]]:
    """For each role, the columns that could play it."""
    found: dict[str, list[str]] = {role: [] for role in _USUAL_NAMES}
    for role, wanted in declared.items():
        if role not in found:
            raise InputError(f"{source}: columns has no key '{role}'. {choices(role, found)}")
        found[role] = (
            [wanted] if wanted in names else [name for name in names if _simplified(name) == _simplified(wanted)]
        )
        if not found[role]:
            raise InputError(
                f"{source}: there is no column '{wanted}', which columns.{role} names. {choices(wanted, names)}"
            )
    taken = [name for matches in found.values() for name in matches]
    if twice := {name for name in taken if taken.count(name) > 1}:
        raise InputError(f"{source}: columns gives '{twice.pop()}' two roles. Give each role its own column.")
    for name in names:
        usual_role = _ROLE_OF.get(_simplified(name))
        if usual_role and usual_role not in declared and name not in taken:
            found[usual_role].append(name)
    # R calls a column of row numbers "X" when it reads back its own file.
    if sorted(found["x"]) == ["X", "x"] and names[0] == "X" and found["y"] == ["y"]:
        found["x"] = ["x"]
    return found


def renaming(names: Sequence[str], declared: Mapping[str, str], source: str) -> dict[str, str]:
    """From a table's names to ours."""
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{source}: two columns are named '{twice.pop()}'. Rename or remove one.")
    new_names = {name: f"{name}_" if name in RESERVED else name for name in names}
    for role, matches in candidates(names, declared, source).items():
        if len(matches) > 1:
            raise InputError(
                f"{source}: the columns {listing(matches)} could each be '{role}'. "
                f'Say which, as in columns = {{ {role} = "{matches[0]}" }}.'
            )
        if matches:
            new_names[matches[0]] = role
        elif role in REQUIRED:
            raise InputError(
                f"{source}: there is no column '{role}' among {listing(names, most=30)}. "
                f'Add it or, if it has another name, set columns = {{ {role} = "its name" }}.'
            )
    return new_names
