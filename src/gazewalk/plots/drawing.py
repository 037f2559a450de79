"""One image's scanpaths and density, side by side over the stimulus."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError
from gazewalk.plots.scanpaths import panel_size, plot_heat, plot_image_area, plot_scanpath
from gazewalk.plots.style import PALETTE, panels, styled


def _plot_trials(data: Scanpaths, ax: Axes) -> None:
    """A single trial has its fixations numbered."""
    for trial, colour in zip(range(len(data.trials)), cycle(PALETTE)):
        plot_scanpath(data.fixations.iloc[slice(*data.bounds[trial : trial + 2])], ax, colour)
    if len(data.trials) == 1:
        box = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.7}
        for index, x, y in data.fixations[["index", "x", "y"]].itertuples(index=False):
            ax.annotate(str(index), (x, y), (4, 4), textcoords="offset points", fontsize=7, bbox=box, zorder=5)


def draw_scanpaths(
    sources: Scanpaths | Mapping[str, Scanpaths],
    picture: ArrayLike | None = None,
    density: ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    density_title: str = "density",
) -> Figure:
    """A panel for each set of scanpaths on one image, titled by its key, and likewise for each density."""
    sources = {"scanpaths": sources} if isinstance(sources, Scanpaths) else sources
    if (count := len({image for data in sources.values() for image in data.trials["image"]})) != 1:
        raise InputError(f"A picture shows one image, but these trials are on {count}. Use data.select(image=...).")
    size = next(iter(sources.values())).size[0]
    densities = density if isinstance(density, Mapping) else {} if density is None else {density_title: density}
    with styled():
        figure, axes = panels(len(sources) + len(densities), size=panel_size(size, 5.2))
        for ax, (title, data) in zip(axes, sources.items(), strict=False):
            plot_image_area(ax, size, picture=picture)
            _plot_trials(data, ax)
            ax.set_title(title)
        for ax, (title, values) in zip(axes[len(sources) :], densities.items(), strict=True):
            plot_heat(ax, size, np.asarray(values), picture)
            ax.set_title(title)
    return figure
