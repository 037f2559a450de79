"""Search performance, and the spectra of targets and patches."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm

from gazewalk.analysis.grouping import level_order
from gazewalk.plots.estimates import plot_intervals
from gazewalk.plots.style import PALETTE, colours

MEASURES = {"hit_rate": "hit rate", "false_alarm_rate": "false alarm rate", "search_time": "search time (s)"}


def _measured(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    return table[(table["measure"] == measure) & (table["trials"] > 0)]


def plot_performance(table: pd.DataFrame, ax: Axes, measure: str, by: str) -> None:
    """One measure of `search_performance`, with a row for each level of `by`."""
    plot_intervals(_measured(table, measure), ax, by)
    ax.set_xlabel(MEASURES[measure])


def plot_performance_curves(table: pd.DataFrame, ax: Axes, measure: str, x: str, hue: str | None = None) -> None:
    """One measure against a column such as the session or `mean_difficulty`, with a line for each level of `hue`."""
    rows, palette = _measured(table, measure), colours(table[hue] if hue else ())
    if not pd.api.types.is_numeric_dtype(rows[x]):
        levels = sorted(set(table[x]), key=level_order)
        ax.set_xticks(range(len(levels)), levels)
        lines, names = pd.factorize(rows[hue] if hue else rows["measure"])
        apart = 0.3 * ((lines + 0.5) / len(names) - 0.5)  # so that intervals do not hide each other
        rows = rows.assign(**{x: pd.Index(levels).get_indexer(rows[x]) + apart})
    for name, unsorted in rows.groupby(hue, sort=False) if hue else [(None, rows)]:
        line, colour = unsorted.sort_values(x), PALETTE[0] if name is None else palette[name]
        ax.plot(line[x], line["mean"], "o-", color=colour, markersize=3.5, linewidth=1.2, gid=name)
        ax.vlines(line[x], line["low"], line["high"], colour, linewidth=0.8, alpha=0.5)
    ax.set(xlabel=x, ylabel=MEASURES[measure])


def plot_spectrum(table: pd.DataFrame, ax: Axes, value: str, reach: float | None = None) -> None:
    """One group's `value` by fx and fy. A quotient is red above 1 and blue below, out to 1 ± `reach`."""
    grid = table.pivot(index="fy", columns="fx", values=value)
    right, bottom = (axis[-1] + (axis[1] - axis[0]) / 2 for axis in (grid.columns, grid.index))
    values, is_amplitude = grid.to_numpy(), value in ("fixated", "control")
    look: dict = {"cmap": "magma"}
    if value in ("ratio", "relative"):
        look = {"cmap": "RdBu_r", "norm": CenteredNorm(1, reach)}
    elif is_amplitude and (values > 0).any():
        look["norm"] = LogNorm()
    image = ax.imshow(np.ma.masked_invalid(values), extent=(-right, right, bottom, -bottom), **look)
    # The usual logarithmic labels are formulas, which the style shows as plain text.
    ax.figure.colorbar(image, ax=ax, shrink=0.8, format="%g" if is_amplitude else None).minorticks_off()
    ax.set(xlabel="horizontal frequency (cycles/°)", ylabel="vertical frequency (cycles/°)")


def plot_radial_spectra(table: pd.DataFrame, ax: Axes, hue: str, palette: dict[str, str] | None = None) -> None:
    """The ratio of `radial_spectra` against frequency, with a line for each level of `hue`."""
    palette = palette or colours(table[hue])
    for name, line in table.groupby(hue, sort=False):
        ax.plot(line["frequency"], line["ratio"], color=palette[name], linewidth=1.2, gid=name)
    ax.axhline(1, color="0.5", linewidth=0.8)
    ax.set(xlabel="frequency (cycles/°)", ylabel="fixated / control amplitude")
