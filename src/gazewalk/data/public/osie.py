"""OSIE's MATLAB file as a fixation table."""

from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.data.nested import read_matlab

_LAST_OF_FIRST_SET = 1300


def fixation_table(path: Path) -> pd.DataFrame:
    """In pixels and ms. An observer's number holds only within one of two sets of images, so each set has a letter."""
    table = read_matlab(path.read_bytes(), path, {}).table
    image = table["img"].str.removesuffix(".jpg")
    subject = np.where(image.astype(int) <= _LAST_OF_FIRST_SET, "A", "B").astype(object) + table["subjects"].astype(str)
    numbers = {name: table[f"fix_{name}"].astype(float) for name in ("x", "y", "duration")}
    return pd.DataFrame({"subject": subject, "image": image, "index": table["index"], **numbers}).reset_index(drop=True)
