"""Which of a table's columns is which."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gazewalk.errors import InputError, choices, listing

IDENTIFIERS = ("subject", "task", "image", "trial")
CORNERS = tuple(
    f"{corner}_{axis}" for corner in ("top_left", "top_right", "bottom_right", "bottom_left") for axis in "xy"
)
LEFT_OUT = "\0left out"  # a reader's reason for dropping a row, under a name that no file's column has


@dataclass(frozen=True)
class Roles:
    """The parts that the columns of one kind of table can play, each with its usual names."""

    labels: Mapping[str, str]
    numbers: Mapping[str, str]
    required: tuple[str, ...]

    @property
    def role_of(self) -> dict[str, str]:
        return {name: role for role, names in {**self.labels, **self.numbers}.items() for name in names.split()}


_LABELS = {
    "subject": "subject subjectid subjectnr subjectnumber subj subjid participant participantid participantname "
    "observer observerid",
    "image": "image imageid imagename imagefile img stimulus stimulusid stimulusname presentedstimulusname scene "
    "picture",
    "task": "task",
    "trial": "trial trialid trialnumber trialnr trialindex",
    "eye": "eye eyeused",
    "pretrial": "pretrial",
}
_IMAGE_ONSET = {"image_onset": "imageonset stimulusonset"}
_TIME = {"time": "time t timestamp recordingtimestamp times timems timeus timestampms timestampus"}
_CORNERS = {name: name.replace("_", "") for name in CORNERS}

FIXATIONS = Roles(
    _LABELS,
    {
        "index": "index fixation fixindex fixationindex fixnumber fixationnumber fixnum fixnr nth",
        "x": "x fixx fixationx xpos posx xposition positionx xdeg xpx",
        "y": "y fixy fixationy ypos posy yposition positiony ydeg ypx",
        "duration": "duration dur fdur fixdur fixduration fixationduration durationms durations durationus",
        "onset": "onset onsetms fixonset fixationonset fixstart fixationstart starttime starttimems",
        **_IMAGE_ONSET,
    },
    ("subject", "image", "x", "y", "duration"),
)
SAMPLES = Roles(
    _LABELS,
    {
        **_TIME,
        **{axis: f"{axis} gaze{axis} gazepoint{axis} {axis}pos pos{axis} {axis}deg {axis}px" for axis in "xy"},
        **{
            f"{axis}_{eye}": f"{axis}{eye} {eye}{axis} {axis}{eye[0]} {eye[0]}{axis} gazepoint{eye}{axis}"
            for eye in ("left", "right")
            for axis in "xy"
        },
        **_IMAGE_ONSET,
        **_CORNERS,
    },
    ("subject", "image"),
)
FRAMES = Roles(_LABELS, _TIME | _CORNERS, ("time", *CORNERS))
SIZES = Roles(
    {"image": _LABELS["image"]}, {"width": "width widthpx", "height": "height heightpx"}, ("image", "width", "height")
)
AREAS = Roles(
    {
        "image": _LABELS["image"],
        "area": "area aoi roi areaname aoiname",
        "shape": "shape",
        "points": "points coordinates",
    },
    {},
    ("image", "area", "shape", "points"),
)

# Columns of gazewalk's own results. A further column of such a name gets a trailing underscore.
RESERVED = frozenset(
    """model density parameter mean sd q05 q50 q95 estimate ess r_hat pareto_k converged fold fit fixations durations
    spatial_bits temporal_bits spatial_gain temporal_gain source repeat amplitude direction turning_angle
    information_gain nss auc""".split()  # noqa: SIM905
) | {*FIXATIONS.labels, *FIXATIONS.numbers}

# Enough of each tracker's names to find its header under a title.
_TRACKERS_NAMES = """currentfixx currentfixy recordingsessionlabel eyemovementtype eyemovementtypeindex fixationid
    normposx normposy fixationxnormalized fpogx fpogy fixationpositionxpx fixationpositionypx
    visualintakepositionxpx visualintakepositionypx gazeeventtype gazeeventduration lporxpx rporxpx bporxpx recordingid
    timestampns xcoordinate ycoordinate""".split()  # noqa: SIM905
_HEADER_NAMES = {*FIXATIONS.role_of, *SAMPLES.role_of, *SIZES.role_of, "shape", "points", *_TRACKERS_NAMES}


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def role_count(names: Iterable[str], declared: Mapping[str, str]) -> int:
    """How many of these names are known ones, which tells a header from a title."""
    known = _HEADER_NAMES | {simplified(name) for name in declared.values()}
    return len(known & {simplified(name) for name in names})


def numeric_names(names: Iterable[str], declared: Mapping[str, str], roles: Roles) -> set[str]:
    """The names that are taken for numbers' before the table's format is known."""
    role_of = {name: role for name, role in roles.role_of.items() if role not in declared}
    role_of |= {simplified(name): role for role, name in declared.items()}
    return {name for name in names if role_of.get(simplified(name)) in roles.numbers}


def candidates(
    names: Sequence[str], declared: Mapping[str, str], source: str, roles: Roles = FIXATIONS
) -> dict[str, list[str]]:
    """For each role, the columns that could play it."""
    found: dict[str, list[str]] = {role: [] for role in (*roles.labels, *roles.numbers)}
    for role, wanted in declared.items():
        if role not in found:
            raise InputError(f"{source}: columns has no key '{role}'. {choices(role, found)}")
        found[role] = (
            [wanted] if wanted in names else [name for name in names if simplified(name) == simplified(wanted)]
        )
        if not found[role]:
            raise InputError(
                f"{source}: there is no column '{wanted}', which columns.{role} names. {choices(wanted, names)}"
            )
    taken = [name for matches in found.values() for name in matches]
    if twice := {name for name in taken if taken.count(name) > 1}:
        raise InputError(f"{source}: columns gives '{twice.pop()}' two roles. Give each role its own column.")
    role_of = roles.role_of
    for name in names:
        usual_role = role_of.get(simplified(name))
        # An exported table's "trial_" is the further column that it was before.
        if usual_role and usual_role not in declared and name not in taken and name != f"{usual_role}_":
            found[usual_role].append(name)
    # R calls a column of row numbers "X" when it reads back its own file.
    if sorted(found.get("x", ())) == ["X", "x"] and names[0] == "X" and found["y"] == ["y"]:
        found["x"] = ["x"]
    return found


def check_distinct(names: Sequence[str], source: str) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{source}: two columns are named '{twice}'. Rename or remove one.")


def renaming(
    names: Sequence[str], declared: Mapping[str, str], source: str, roles: Roles = FIXATIONS
) -> dict[str, str]:
    """From a table's names to ours."""
    check_distinct(names, source)
    new_names = {name: name for name in names}
    for name in (RESERVED | set(roles.numbers)).intersection(names):
        while new_names[name] in names:
            new_names[name] += "_"
    for role, matches in candidates(names, declared, source, roles).items():
        if len(matches) > 1:
            raise InputError(
                f"{source}: the columns {listing(matches)} could each be '{role}'. "
                f'Say which, as in columns = {{ {role} = "{matches[0]}" }}.'
            )
        if matches:
            new_names[matches[0]] = role
        elif role in roles.required:
            raise InputError(f"{source}: there is no column '{role}' among {listing(names, most=30)}. {_fix(role)}")
    return new_names


def ours(name: str, new_names: Mapping[str, str]) -> str:
    """What a column that the user names is called now. It may be spelt as in the file, or in another case."""
    if name in new_names.values():
        return name
    alike = [new for old, new in new_names.items() if simplified(name) in (simplified(old), simplified(new))]
    return new_names.get(name, alike[0] if len(alike) == 1 else name)


def _fix(role: str) -> str:
    fix = f'Add it or, if it has another name, set columns = {{ {role} = "its name" }}.'
    if role in IDENTIFIERS:
        return (
            f"{fix} If it is in the file's name, put {{{role}}} in its place there; "
            f'if there is only one, set constants = {{ {role} = "its value" }}.'
        )
    return f"{fix} If the rows are gaze samples, add a section [data.raw]." if role == "duration" else fix
