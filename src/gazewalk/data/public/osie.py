"""OSIE's MATLAB file as a fixation table, and which of its images trained what gazewalk ships."""

from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.data.nested import read_matlab

_LAST_OF_FIRST_SET = 1300
# Published scanpath models are tested on these.
_STANDARD_TEST_IMAGES = (
    1009, 1017, 1049, 1056, 1062, 1086, 1087, 1099, 1108, 1114, 1116, 1117, 1127, 1130, 1131, 1136, 1140, 1152,
    1192, 1220, 1225, 1226, 1252, 1255, 1269, 1295, 1307, 1360, 1369, 1372, 1394, 1397, 1405, 1420, 1423, 1433,
    1441, 1478, 1480, 1481, 1489, 1490, 1493, 1502, 1509, 1523, 1528, 1530, 1549, 1555, 1558, 1567, 1576, 1581,
    1595, 1596, 1605, 1609, 1615, 1616, 1618, 1622, 1628, 1637, 1640, 1657, 1663, 1677, 1682, 1699,
)  # fmt: skip
TRAINING_IMAGES, VALIDATION_IMAGES = (
    [image for image in images if image not in _STANDARD_TEST_IMAGES]
    for images in (range(1101, 1701), range(1001, 1051))
)


def fixation_table(path: Path) -> pd.DataFrame:
    """In pixels and ms. An observer's number holds only within one of two sets of images, so each set has a letter."""
    table = read_matlab(path.read_bytes(), path, {}).table
    image = table["img"].str.removesuffix(".jpg")
    subject = np.where(image.astype(int) <= _LAST_OF_FIRST_SET, "A", "B").astype(object) + table["subjects"].astype(str)
    numbers = {name: table[f"fix_{name}"].astype(float) for name in ("x", "y", "duration")}
    return pd.DataFrame({"subject": subject, "image": image, "index": table["index"], **numbers}).reset_index(drop=True)
