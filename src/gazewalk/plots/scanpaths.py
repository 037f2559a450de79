"""Scanpaths and densities over an image."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike


def plot_image_area(
    ax: Axes, size: ArrayLike, density: ArrayLike | None = None, picture: ArrayLike | None = None
) -> None:
    """The image's frame in degrees, with its picture, its density, or the density's contours on the picture."""
    width, height = np.asarray(size, float)
    extent = (0, width, height, 0)
    if picture is not None:
        ax.imshow(picture, extent=extent, alpha=0.8)
        if density is not None:
            ax.contour(density, 4, extent=extent, origin="upper", colors="white", linewidths=0.7)
    elif density is not None:
        ax.imshow(
            np.sqrt(density),
            extent=extent,
            cmap="Greys",
            vmin=0,
            vmax=1.25 * np.sqrt(np.max(density)),
            interpolation="bilinear",
        )
    ax.plot([0, width, width, 0, 0], [0, 0, height, height, 0], color="0.4", linewidth=0.8)
    ax.set(
        xlim=(-0.04 * width, 1.04 * width),
        ylim=(1.04 * height, -0.04 * height),
        aspect="equal",
        xlabel="x (°)",
        ylabel="y (°)",
    )
    ax.spines[["left", "bottom"]].set_visible(False)


def plot_scanpath(fixations: pd.DataFrame, ax: Axes, colour: str, label: str | None = None) -> None:
    """One trial. A square marks its start, and a circle's area shows the duration."""
    x, y = fixations["x"].to_numpy(), fixations["y"].to_numpy()
    ax.plot(x, y, color=colour, linewidth=1, gid=label)
    ax.scatter(
        x[1:],
        y[1:],
        80 * fixations["duration"].clip(upper=2).to_numpy()[1:],
        colour,
        edgecolors="white",
        linewidths=0.5,
        zorder=3,
    )
    ax.scatter(x[:1], y[:1], 36, colour, marker="s", edgecolors="white", linewidths=0.5, zorder=4)
