"""Scanpaths and densities over an image."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from gazewalk.arrays import Floats

_MOST_OPAQUE = 0.85


def heat_colours(density: ArrayLike, peak: float | None = None) -> Floats:
    """RGBA from clear at zero to yellow at `peak`, on a square-root scale that keeps low values in sight."""
    values = np.asarray(density, float)
    level = np.sqrt(np.clip(values / (peak or values.max() or 1), 0, 1))
    return colormaps["inferno"](level, alpha=_MOST_OPAQUE * level**0.5)


def plot_heat(ax: Axes, size: ArrayLike, density: ArrayLike, picture: ArrayLike | None = None) -> AxesImage:
    """A density in colour over the stimulus in grey. Returns the density's layer."""
    width, height = np.asarray(size, float)
    grey = np.full((1, 1), 0.3) if picture is None else np.atleast_3d(picture).mean(axis=2)
    ax.imshow(grey, extent=(0, width, height, 0), cmap="gray", vmin=0, vmax=255 if grey.max() > 1 else 1)
    layer = ax.imshow(heat_colours(density), extent=(0, width, height, 0), interpolation="bilinear")
    plot_image_area(ax, size)
    return layer


def panel_size(size: ArrayLike, inches: float) -> tuple[float, float]:
    """Room for an image of this width and height, with its labels and a title above the panels."""
    width, height = np.asarray(size, float)
    return inches, 1.1 + (inches - 0.5) * float(np.clip(height / width, 0.25, 1.6))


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
            vmax=1.25 * np.sqrt(np.asarray(density).max()),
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
