"""The look that all figures share."""

import textwrap
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which most colour-blind readers tell apart. Vermilion is kept for trouble.
PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#8C6D31",
    "#7B52AB",
    "#999933",
    "#44AA99",
    "#882255",
    "#332288",
    "#777777",
)
TROUBLE = "#D55E00"
OBSERVED = "observed"
UNITS = {"amplitude": "saccade amplitude (°)", "duration": "fixation duration (s)"}

_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.hinting": "no_hinting",  # so that text is as wide in the PNG, which sets the layout, as in the PDF
    "text.parse_math": False,  # a user's label with two dollar signs is text
}


def styled() -> AbstractContextManager[None]:
    return mpl.rc_context(_STYLE)


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (3.2, 2.4), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes of `size` inches each, row by row."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def panel_for_each(
    table: pd.DataFrame, column: str, plot: Callable[[pd.DataFrame, Axes], None], **layout: Any
) -> Figure:
    """A figure with a titled panel for each level of a column."""
    groups = table.groupby(column, sort=False)
    figure, axes = panels(len(groups), **layout)
    for ax, (title, rows) in zip(axes, groups, strict=True):
        plot(rows, ax)
        ax.set_title(title)
    shared_legend(figure)
    return figure


def colours(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name. Observed data are black."""
    others = [name for name in dict.fromkeys(names) if name != OBSERVED]
    return {OBSERVED: "black"} | {name: PALETTE[k % len(PALETTE)] for k, name in enumerate(others)}


def shared_legend(figure: Figure) -> None:
    """One legend above the panels, with each label once."""
    # Asking the artists directly keeps a label that starts with an underscore.
    found = {str(each.get_gid()): each for ax in figure.axes for each in ax.get_children() if each.get_gid()}
    if found:
        columns = max(int(figure.get_figwidth() / (0.7 + 0.07 * max(map(len, found)))), 1)
        figure.legend(
            found.values(), [f" {label}" for label in found], loc="outside upper center", ncols=min(len(found), columns)
        )


def warn(figure: Figure, text: str) -> None:
    """A line in red under the panels, which stays with the figure wherever it goes."""
    figure.supxlabel(textwrap.fill(text, int(figure.get_figwidth() * 15)), color=TROUBLE, fontsize=8)
