"""Where targets go (Rothkegel 2018, §4.4.1)."""

import numpy as np

from gazewalk.arrays import Ints
from gazewalk.errors import InputError

COLUMNS, ROWS = 4, 2
MARGIN = 100  # px


def target_positions(width: int, height: int, rng: np.random.Generator, margin: int = MARGIN) -> Ints:
    """A random pixel (x, y) in each rectangle of the 4 × 2 grid, row by row, at least `margin` inside the image."""
    spans = []
    for extent, count in (width, COLUMNS), (height, ROWS):
        edges = np.clip(np.ceil(np.linspace(0, extent, count + 1)).astype(np.int64), margin, extent - margin)
        if (np.diff(edges) <= 0).any():
            raise InputError(
                f"An image of {width} × {height} px has no room for targets on a {COLUMNS} × {ROWS} grid that keep "
                f"{margin} px from its border. Use one larger than {COLUMNS * margin} × {ROWS * margin} px, "
                "or a smaller margin."
            )
        spans.append(edges)
    (across, down), (row, column) = spans, np.divmod(np.arange(COLUMNS * ROWS), COLUMNS)
    return np.column_stack([rng.integers(across[column], across[column + 1]), rng.integers(down[row], down[row + 1])])
