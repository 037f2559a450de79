"""The study file that `gazewalk init` writes."""

import json
import os
from pathlib import Path

from gazewalk.data import columns
from gazewalk.data.delimited import read_delimited
from gazewalk.data.reading import matching_files
from gazewalk.data.values import as_numbers
from gazewalk.errors import InputError, listing

_TEMPLATE = """\
# A gazewalk study. Fill in each blank marked TODO, then run: gazewalk check {name}

[data]
fixations = {fixations}  # relative to this file
position_unit = ""  # TODO: "px" or "deg".{x}{y}
duration_unit = ""  # TODO: "ms" or "s".{duration}
origin = "top-left"  # y points down; or "bottom-left" or "center", where y points up
# offset = [0, 0]  # where the image's origin lies in the data's coordinates, if it did not fill the screen
{columns}
[image]
# TODO: give size_deg, or else size_px and pixels_per_degree. Positions in pixels always need size_px.
# size_px = [1200, 960]
# size_deg = [31.1, 24.9]
# pixels_per_degree = 38.6
# folder = "stimuli"  # to draw fixations over the images

# Without a section like this, each image's density comes from the other observers' fixations.
# [densities.saliency]
# source = "files"
# folder = "maps"  # <image>.npy or <image>.png

[fit]
models = ["density", "scenewalk2023"]
# max_fixations = 20  # of each trial; the default is all
test_fraction = 0.25
seed = 1
"""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def study_template(fixations: str, destination: Path) -> str:
    """A commented study file with what the table tells. Units are left blank, with the ranges that will decide them."""
    first = matching_files(fixations)[0]
    table = read_delimited(first, {})
    found = columns.candidates(list(table), {}, str(first))
    hints = dict.fromkeys(("x", "y", "duration"), "")
    for role in hints:
        if len(found[role]) == 1:
            values = as_numbers(table[[name for key in hints for name in found[key][:1]]], f"{first}, line")[
                found[role][0]
            ]
            hints[role] = f" In the file, {role} runs from {values.min():g} to {values.max():g}."
    unclear = [role for role, names in found.items() if len(names) > 1 or (not names and role in columns.REQUIRED)]
    blanks = ", ".join(f'{role} = ""' for role in unclear)
    naming = (
        f"columns = {{ {blanks} }}  # TODO: choose from {listing(map(_quoted, table), most=40)}\n" if unclear else ""
    )
    relative = Path(os.path.relpath(fixations, destination.parent)).as_posix()
    return _TEMPLATE.format(name=destination.name, fixations=_quoted(relative), columns=naming, **hints)


def write_new(path: Path, content: bytes) -> None:
    """Write a file that does not exist yet."""
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(
            f"{path} exists, and gazewalk never overwrites your files. Move it, or choose another name."
        ) from None
