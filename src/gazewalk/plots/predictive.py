"""Observed statistics beside simulated ones."""

import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from gazewalk.analysis.intervals import LEVEL
from gazewalk.plots.style import OBSERVED, UNITS, colours


def with_intervals(table: pd.DataFrame, y: str) -> pd.DataFrame:
    """With `low` and `high`: its own, or else the 95% interval that an `se` gives, by its `df` or `observers`."""
    if "low" in table or "se" not in table:
        return table.reindex(columns=list(dict.fromkeys([*table, "low", "high"])))
    freedom = table.reindex(columns=["df", "observers"]).astype(float)
    reach = table["se"] * stats.t.ppf((1 + LEVEL) / 2, freedom["df"].fillna(freedom["observers"] - 1))
    return table.assign(low=table[y] - reach, high=table[y] + reach)


def plot_curves(table: pd.DataFrame, ax: Axes, x: str, y: str, palette: dict[str, str] | None = None) -> None:
    """A line for each `source`, in a band of its interval where it has one."""
    palette = palette or colours(table["source"])
    for source, rows in with_intervals(table, y).groupby("source", sort=False):
        ax.plot(rows[x], rows[y], color=palette[source], linewidth=1.8 if source == OBSERVED else 1.2, gid=source)
        if rows["low"].notna().any():
            ax.fill_between(rows[x], rows["low"], rows["high"], color=palette[source], alpha=0.15, linewidth=0)


def plot_group_means(means: pd.DataFrame, ax: Axes, measure: str, palette: dict[str, str] | None = None) -> None:
    """Each group's observed mean against its simulated one. A perfect model lies on the dashed line."""
    palette = palette or colours(means["source"])
    for source, rows in means.groupby("source", sort=False):
        ax.scatter(rows["simulated"], rows["observed"], 14, palette[source], alpha=0.7, linewidths=0, gid=source)
    middle = means["observed"].mean()
    ax.axline((middle, middle), slope=1, color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel=f"simulated {UNITS[measure]}", ylabel=f"observed {UNITS[measure]}")
