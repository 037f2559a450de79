"""Observed statistics beside simulated ones."""

import pandas as pd
from matplotlib.axes import Axes

from gazewalk.plots.style import OBSERVED, UNITS, colours


def plot_curves(table: pd.DataFrame, ax: Axes, x: str, y: str, palette: dict[str, str] | None = None) -> None:
    """A line for each `source`, with a band of two standard errors where there is an `se`."""
    palette = palette or colours(table["source"])
    for source, rows in table.groupby("source", sort=False):
        ax.plot(rows[x], rows[y], color=palette[source], linewidth=1.8 if source == OBSERVED else 1.2, gid=source)
        if "se" in rows:
            ax.fill_between(
                rows[x],
                rows[y] - 2 * rows["se"],
                rows[y] + 2 * rows["se"],
                color=palette[source],
                alpha=0.15,
                linewidth=0,
            )


def plot_group_means(means: pd.DataFrame, ax: Axes, measure: str, palette: dict[str, str] | None = None) -> None:
    """Each group's observed mean against its simulated one. A perfect model lies on the dashed line."""
    palette = palette or colours(means["source"])
    for source, rows in means.groupby("source", sort=False):
        ax.scatter(rows["simulated"], rows["observed"], 14, palette[source], alpha=0.7, linewidths=0, gid=source)
    middle = means["observed"].mean()
    ax.axline((middle, middle), slope=1, color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel=f"simulated {UNITS[measure]}", ylabel=f"observed {UNITS[measure]}")
