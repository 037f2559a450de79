"""Made-up studies of any size, which nothing was tuned on."""

import numpy as np
import pandas as pd
from scipy import ndimage

import gazewalk as gw

SIZE = (30.0, 22.0)


def synthetic_study(observers=1, trials=11, fixations=20, grid=128, seed=0):
    """Scanpaths of `scenewalk2023` at its defaults, and their maps: smoothed noise, with an image for each trial."""
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.standard_normal((trials, 64, 64)), (0, 3, 3))
    maps = gw.densities_from_arrays(dict(enumerate(1.2 * noise / noise.std())), log=True, grid=grid)
    levels = {"subject": range(observers), "image": range(trials), "index": range(1, fixations + 1)}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    table[["x", "y"]] = rng.uniform(0.3, 0.7, (len(table), 2)) * SIZE
    template = gw.read_fixations(table.assign(duration=250), position_unit="deg", duration_unit="ms", size_deg=SIZE)
    return gw.model("scenewalk2023").simulate(template, maps, seed=rng), maps
