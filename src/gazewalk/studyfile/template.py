"""The study file that `gazewalk init` writes."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from gazewalk.data.columns import LEFT_OUT
from gazewalk.data.patterns import matching_files
from gazewalk.data.raw.samples import sampling_interval
from gazewalk.data.sheet import TABLE
from gazewalk.data.survey import Survey, pictures_near, survey
from gazewalk.data.values import label
from gazewalk.errors import listing

_REST = """
# Nothing is cleaned unless it is declared here.
# [data.cleaning]
# keep = {{ {column} = {levels} }}  # only these rows, as for one experiment of several
# shortest_ms = 50
# min_observers = 5

# Without a section like this, each image's density comes from the other observers' fixations.
# [densities.saliency]
# source = "files"
# folder = "maps"  # <image>.npy or <image>.png

# [statistics]  # adds scanpath statistics to the report; the manual has its keys, and those of [search]

[fit]
models = ["density", "scenewalk2023"]
# by = ["subject", {condition}]  # each combination gets a fit. The default is subject, and task if there is one
# max_fixations = 20  # of each trial; the default is all
test_fraction = 0.25
seed = 1

# The levels of a column of by are compared by default. For comparisons of your own:
# [contrasts.{condition}]
# second_minus_first = {{ {first} = -1, {second} = 1 }}
"""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _relative(path: str | Path, destination: Path) -> str:
    try:
        return _quoted(Path(os.path.relpath(path, destination.parent)).as_posix())
    except ValueError:  # on another drive
        return _quoted(Path(path).absolute().as_posix())


def _pixels(size: tuple[float, float]) -> str:
    return f"[{size[0]:g}, {size[1]:g}]"


def _units(told: Survey) -> Iterator[str]:
    """A table's units are left blank, with the ranges that will decide them."""
    fixed = told.sheet.format
    if fixed != TABLE:
        unit, *others = fixed.position_units
        yield f'position_unit = "{unit}"' + "".join(f'  # TODO: check; it may be "{other}"' for other in others)
        yield f'duration_unit = "{fixed.duration_unit}"'
        yield f'origin = "{fixed.origin or "top-left"}"' + ("" if fixed.origin else "  # TODO: check")
        return
    numbers = told.numbers()
    hints = dict.fromkeys(("x", "y", "duration", "time"), "")
    hints |= {
        role: f" In the file, {role} runs from {each.min():g} to {each.max():g}." for role, each in numbers.items()
    }
    if "time" in numbers:
        hints["time"] = (
            f" This is the unit of time, which steps by {sampling_interval(numbers['time'].to_numpy()):.4g}."
        )
    yield f'position_unit = ""  # TODO: "px", "deg", "screen-fraction" or "image-fraction".{hints["x"]}{hints["y"]}'
    yield f'duration_unit = ""  # TODO: "ms", "s", "us" or "ns".{hints["duration"]}{hints["time"]}'
    yield 'origin = "top-left"  # y points down; or "bottom-left" or "center", where y points up'


def _one_line(text: str) -> str:
    return " ".join(text.split())


def what_was_found(told: Survey) -> list[str]:
    """Which column was taken for each role, and which could be conditions."""
    taken = [f"{role} = {_quoted(names[0])}" for role, names in told.found.items() if len(names) == 1]
    lines = [f"The columns' roles: {', '.join(taken) or 'none was recognised'}."]
    for name, levels in told.possible_conditions.items():
        use = "is the task, whose levels get their own fits" if name in told.found["task"] else "could be a condition"
        lines.append(_one_line(f"{_quoted(name)} {use}: {listing(levels)}."))
    return lines


def _rest(told: Survey) -> str:
    """Its examples use one of the file's own conditions, if it has any."""
    name, levels = next(iter(told.possible_conditions.items()), ("task", ["count", "guess"]))
    condition = "task" if name in told.found["task"] else name
    words = {"column": name, "condition": condition, "first": levels[0], "second": levels[1]}
    quoted = {key: _quoted(each) for key, each in words.items()}
    return _REST.format(**quoted, levels=f"[{quoted['first']}, {quoted['second']}]")


def _naming(told: Survey, unclear: list[str]) -> Iterator[str]:
    yield from (f"# {line}" for line in what_was_found(told))
    if not unclear:
        yield '# columns = { task = "its name" }  # to give a role to another column'
    names = [name for name in told.sheet.table if name not in (LEFT_OUT, *told.sheet.roles.values())]
    if unclear:
        blanks = ", ".join(f'{role} = ""' for role in unclear)
        yield f"columns = {{ {blanks} }}  # TODO: choose from {listing(map(_quoted, names), most=40) or 'nothing'}"
        examples = (f"{_quoted(name)} has {_quoted(label(told.sheet.table[name].iloc[0])[:30])}" for name in names)
        if names and len(told.sheet.table):
            yield f"# In the first row, {listing(examples, most=40)}."
    for role in ("subject", "image"):
        if role in unclear and not told.found[role]:
            yield f'# constants = {{ {role} = "" }}  # in place of a column, if there is just one {role}'
        elif role in told.sheet.fallbacks and not told.found[role]:
            name = _quoted(told.sheet.fallbacks[role])
            yield f"# The {role} is {name}, unless {{{role}}} in the pattern marks it in the path."


def _choices(told: Survey) -> Iterator[str]:
    for key, options in told.open_choices.items():
        yield f'{key} = ""  # TODO: choose from {listing(map(_quoted, options), most=40)}'
    if told.has_two_eyes:
        yield 'eye = "right"  # the file has both; or "left"'
    if told.sheet.format.of_the_screen and told.sheet.format.position_units[0] != "image-fraction":
        yield '# offset = "centered"  # TODO, with screen_size_px, unless images filled the screen; or as [112, 84]'
    else:
        yield "# offset = [0, 0]  # where the image's origin lies in the data's coordinates"
    if told.raw:
        yield "\n[data.raw]  # the rows are gaze samples, in which fixations are to be found"


def _image(told: Survey, first: Path, images: list[str], destination: Path) -> Iterator[str]:
    yield "\n[image]"
    if near := pictures_near(first, images):
        folder, sizes = near
        yield f"folder = {_relative(folder, destination)}"
        yield f"# The pictures are taken as shown at their own size: {listing(map(_pixels, sorted(sizes)), 4)} px."
        yield '# scale = 1.5  # if they were enlarged or reduced; or "fit", to the screen'
    else:
        yield '# folder = "stimuli"  # to draw fixations over the pictures, and to take their sizes from them'
        yield "# size_px = [1200, 960]  # TODO for positions in pixels: the image's size on the screen"
    yield "# stretched = true  # if pictures of other shapes were stretched to size_px"
    screen = told.sheet.screen_px
    yield f"screen_size_px = {_pixels(screen)}" if screen else "# screen_size_px = [1920, 1080]"
    yield "# TODO: give size_deg, or pixels_per_degree, or the screen's size in px and cm and its distance."
    yield "# size_deg = [31.1, 24.9]\n# pixels_per_degree = 38.6\n# screen_size_cm = [53.1, 29.9]\n# distance_cm = 60"


def study_template(fixations: str, destination: Path) -> tuple[str, list[str]]:
    """A commented study file with what the first of the files tells, and the lines of that which users should see."""
    files = matching_files(fixations)
    first = next(iter(files))
    told = survey(first)
    unclear = [role for role in told.unclear if role not in files[first]]
    unnamed = [role for role in unclear if role in ("subject", "image") and not told.found[role]]
    remark = "relative to this file"
    if told.sheet.format == TABLE and len(unnamed) == 1 and fixations.count("*") == 1:
        fixations = fixations.replace("*", f"{{{unnamed[0]}}}")
        files, remark = matching_files(fixations), f"{remark}; the {unnamed[0]} is taken from each file's name"
        unclear.remove(unnamed[0])
    images = [fields["image"] for fields in files.values() if "image" in fields] or told.labels("image")
    lines = [
        f"# A gazewalk study. Fill in what is marked TODO, then run: gazewalk check {destination.name}",
        f"\n[data]  # from {told.sheet.format.name}",
        f"fixations = {_relative(fixations, destination)}  # {remark}",
        *_units(told),
        *_naming(told, unclear),
        *_choices(told),
        *_image(told, first, images, destination),
    ]
    return "\n".join([*lines, _rest(told)]), what_was_found(told)
