"""Gazepoint's exports of fixations and of all gaze."""

import re

from gazewalk.data.settings import TableSettings
from gazewalk.data.sheet import Format, Sheet
from gazewalk.data.trackers.exports import FRACTIONS, find, numbers, present, result, viewings, whole
from gazewalk.data.trackers.showings import file_stem

_FORMAT = Format("a Gazepoint export", FRACTIONS[::-1], "s", "top-left")


def read_export(sheet: Sheet, _: TableSettings) -> Sheet:
    sheet = whole(sheet)
    roles = present(sheet, image="medianame mediaid")
    viewing = viewings(sheet, [*roles.values(), find(sheet, "mediaid")])
    values = numbers(sheet, _FORMAT, id="FPOGID", valid="FPOGV", onset="FPOGS", duration="FPOGD", x="FPOGX", y="FPOGY")
    if clock := find(sheet, r"time\d*"):
        # The clock restarts with each medium, so a fixation that is older than it began before the image.
        began = sheet.numbers(clock)[clock] - values["duration"]
        values["onset"] = values["onset"].mask(began < 0, began)
    # A fixation's duration grows and its position settles from row to row, so its last valid row holds.
    table = values.assign(trial=viewing)[values["valid"] == 1].drop_duplicates(["trial", "id"], keep="last")
    table = table.assign(index=table["id"] - table["id"].groupby(table["trial"]).transform("min") + 1)
    table = table.drop(columns=["id", "valid"]).join(sheet.table[list(roles.values())])
    subject = re.sub(r"_(fixations|all_gaze)$", "", file_stem(sheet.source))
    return result(sheet, _FORMAT, table, roles, subject=subject)
