"""Estimates with their intervals."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazewalk.analysis.comparison import model_labels
from gazewalk.plots.style import PALETTE, colours, panel_for_each


def plot_intervals(
    table: pd.DataFrame,
    ax: Axes,
    label: str,
    value: str = "mean",
    hue: str | None = None,
    filled: str | None = None,
    palette: dict[str, str] | None = None,
) -> None:
    """A row for each `label` and a colour for each `hue`: `value` from `low` to `high`. `filled` names a flag."""
    is_listed = isinstance(table[label].dtype, pd.CategoricalDtype)
    rows, labels = (
        (table[label].cat.codes.to_numpy(), table[label].cat.categories) if is_listed else pd.factorize(table[label])
    )
    groups = table.groupby(hue, sort=False).indices if hue else {"": np.arange(len(table))}
    colour_of = (palette or colours(groups)) if hue else {"": PALETTE[0]}
    for k, (name, members) in enumerate(groups.items()):
        some, colour = table.iloc[members], colour_of[name]
        y = rows[members] + 0.7 * (k + 0.5 - len(groups) / 2) / len(groups)
        ax.hlines(y, some["low"], some["high"], colour, linewidth=1.4, gid=name or None)
        ax.scatter(
            some[value],
            y,
            22,
            np.where(some[filled] if filled else [True] * len(some), colour, "white"),
            edgecolors=colour,
            zorder=3,
        )
    ax.axvline(0, color="0.5", linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.locator_params("x", nbins=4)


def contrasts_figure(table: pd.DataFrame, value: str, filled: str | None = None) -> Figure:
    """A panel for each `parameter`, a row for each `contrast` and a colour for each `density`."""
    listed = table.assign(contrast=pd.Categorical(table["contrast"], table["contrast"].unique()))
    plot = partial(
        plot_intervals, label="contrast", value=value, hue="density", filled=filled, palette=colours(table["density"])
    )
    height = 0.9 + 0.17 * table.groupby("parameter").size().max()
    return panel_for_each(listed, "parameter", plot, size=(3.3, height), sharey=True)


def plot_gains(means: pd.DataFrame, observers: pd.DataFrame, ax: Axes) -> None:
    """Mean gains by model and density, with a tick for each observer's."""
    means, observers = [each.assign(label=model_labels(each, means)) for each in (means, observers)]
    rows = pd.Index(means["label"]).get_indexer(observers["label"])
    ax.scatter(observers["mean"], rows + 0.22, 30, "0.45", marker="|", linewidths=0.7, gid="one observer")
    plot_intervals(means, ax, "label")
    ax.set_xlabel("held-out gain (bit a fixation)")
