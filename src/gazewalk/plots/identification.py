"""Confusion matrices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

_MOST_LABELS, _MOST_NUMBERED = 40, 12


def plot_confusion(shares: pd.DataFrame, ax: Axes) -> None:
    """`shares` is [true level, candidate]."""
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="share of the true level's trials")
    every = -(-shares.shape[1] // _MOST_LABELS)
    ax.set_xticks(range(0, shares.shape[1], every), shares.columns[::every], rotation=90, fontsize=7)
    ax.set_yticks(range(0, len(shares), every), shares.index[::every], fontsize=7)
    ax.set(xlabel="most probable", ylabel="true")
    if shares.shape[1] <= _MOST_NUMBERED:
        for (row, column), share in np.ndenumerate(shares.to_numpy()):
            ax.text(column, row, f"{share:.2f}", ha="center", va="center", color="white" if share > 0.6 else "black")
