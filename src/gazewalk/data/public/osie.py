"""OSIE's MATLAB file as a fixation table."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

_LAST_OF_FIRST_SET = 1300


def fixation_table(path: Path) -> pd.DataFrame:
    """In pixels and ms. An observer's number holds only within one of two sets of images, so each set has a letter."""
    trials = []
    for entry in loadmat(path, simplify_cells=True)["fixations"]:
        image = Path(entry["img"]).stem
        letter = "A" if int(image) <= _LAST_OF_FIRST_SET else "B"
        for number, trial in enumerate(entry["subjects"], 1):
            x, y, duration = (np.atleast_1d(trial[f"fix_{name}"]).astype(float) for name in ("x", "y", "duration"))
            trials.append((f"{letter}{number}", image, range(1, len(x) + 1), x, y, duration))
    table = pd.DataFrame(trials, columns=["subject", "image", "index", "x", "y", "duration"])
    return table.explode(["index", "x", "y", "duration"], ignore_index=True)
