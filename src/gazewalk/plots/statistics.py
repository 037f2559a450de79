"""Scanpath statistics: a table from `analysis` and an `Axes` in, a figure out."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import PowerNorm
from matplotlib.image import AxesImage
from PIL import Image

from gazewalk.analysis.saccade_statistics import ANGLES
from gazewalk.analysis.start_position import FOCUS_MARGIN
from gazewalk.plots.predictive import plot_curves, with_intervals
from gazewalk.plots.style import PALETTE, colours, panels, styled

Palette = dict[str, str]
DENSITY_LABEL = "gaze a square degree"
_FRAME_MILLISECONDS = 150
_MOST_NAMED_IMAGES = 64


def _by_hue(table: pd.DataFrame, hue: str | None, palette: Palette | None) -> tuple[pd.DataFrame, Palette]:
    table = table.assign(source=table[hue] if hue else "")
    # A column of text with the name of an error band is one of the user's conditions.
    table = table.drop(
        columns=table.select_dtypes(exclude="number").columns.intersection(["se", "low", "high", "observers"])
    )
    return table, palette or colours(table["source"])


def plot_statistic(
    table: pd.DataFrame, ax: Axes, x: str, y: str = "mean", hue: str | None = None, palette: Palette | None = None
) -> None:
    """A line for each level of `hue`, in a band from `low` to `high`, or of the 95% interval that an `se` gives."""
    table, palette = _by_hue(table, hue, palette)
    if x in ANGLES and y == "density":  # ±180° is one bin, which belongs at both ends
        table = pd.concat([table[table[x] == 180].assign(**{x: -180}), table])
    plot_curves(table, ax, x, y, palette)
    for name, rows in table.groupby("source", sort=False):
        if len(rows) == 1:
            ax.scatter(rows[x], rows[y], 12, palette[name])
    ax.set(xlabel=x, ylabel=y)


def plot_means(
    table: pd.DataFrame, ax: Axes, label: str, y: str = "mean", hue: str | None = None, palette: Palette | None = None
) -> None:
    """A point for each `label` and level of `hue`, with its 95% interval where there is an `se`."""
    table, palette = _by_hue(table, hue, palette)
    places, labels = pd.factorize(table[label])
    levels = table.groupby("source", sort=False).indices
    for k, (name, members) in enumerate(levels.items()):
        rows, place = table.iloc[members], places[members] + 0.6 * (k + 0.5 - len(levels) / 2) / len(levels)
        ax.scatter(rows[y], place, 20, palette[name], gid=name)
        rows = with_intervals(rows, y)
        ax.hlines(place, rows["low"], rows["high"], palette[name])
    ax.set_yticks(range(len(labels)), labels)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=y)


def plot_image_focus(table: pd.DataFrame, ax: Axes) -> None:
    """The images of `image_focus` from left to right (the thesis's Fig. 2.3). Those in the grey band are balanced."""
    table = table.sort_values("offset")
    ax.axhspan(-100 * FOCUS_MARGIN, 100 * FOCUS_MARGIN, color="0.9")
    ax.scatter(range(len(table)), 100 * table["offset"], 14, PALETTE[0])
    ax.set(xlabel="image", ylabel="right of the centre (% of width)", xticks=[])
    if len(table) <= _MOST_NAMED_IMAGES:
        ax.set_xticks(range(len(table)), table["image"].str[:16], rotation=90, fontsize=7)


def _heat_map(table: pd.DataFrame, ax: Axes, x: str, y: str, highest: float | None) -> AxesImage:
    """On a square-root scale, which shows more than the peaks."""
    grid = table.pivot(index=y, columns=x, values="density")
    extent = [edge for axis in (grid.columns, grid.index) for edge in _outer_edges(axis)]
    norm = PowerNorm(0.5, 0, highest or table["density"].max())
    return ax.imshow(grid, origin="lower", extent=tuple(extent), cmap="magma", norm=norm)  # type: ignore[arg-type]


def _outer_edges(centers: pd.Index) -> tuple[float, float]:
    half = (centers[1] - centers[0]) / 2
    return centers[0] - half, centers[-1] + half


def plot_landing_map(table: pd.DataFrame, ax: Axes, highest: float | None = None) -> AxesImage:
    """One group of `landing_map`. The arrow is the saccade before."""
    ax.annotate("", (0, 0), (-1, 0), arrowprops={"arrowstyle": "->", "color": "white", "shrinkA": 4, "shrinkB": 0})
    ax.set(xlabel="forward", ylabel="leftward")
    return _heat_map(table, ax, "forward", "leftward", highest)


def plot_density_frame(table: pd.DataFrame, ax: Axes, highest: float | None = None) -> AxesImage:
    """One group and time of `density_movie`. A cross marks the image's centre."""
    image = _heat_map(table, ax, "x", "y", highest)
    ax.plot(table["x"].mean(), table["y"].mean(), "+", color="white", markersize=5)
    ax.invert_yaxis()
    ax.set(xticks=[], yticks=[])
    return image


def movie_ceiling(table: pd.DataFrame) -> float:
    """The top of a colour scale. A shared start position is so dense that it would leave all else dark."""
    return float(table.groupby("time")["density"].max().median() * 1.5)


def density_gif(movies: Mapping[str, pd.DataFrame]) -> bytes:
    """An animation with a panel for each title, whose table is one group of `density_movie`."""
    everything = pd.concat(movies.values())
    frames, highest = [], movie_ceiling(everything)
    by_time = [dict(list(table.groupby("time"))) for table in movies.values()]
    with styled():
        figure, axes = panels(len(movies), 4, (3.4, 2.9) if len(movies) < 3 else (2.4, 2.1))
        images = [
            plot_density_frame(next(iter(each.values())), ax, highest) for ax, each in zip(axes, by_time, strict=True)
        ]
        for ax, title in zip(axes, movies, strict=True):
            ax.set_title(title)
        figure.colorbar(images[0], ax=axes, label=DENSITY_LABEL, extend="max", shrink=0.8)
        canvas = FigureCanvasAgg(figure)
        for time in np.unique(everything["time"]):
            for image, each in zip(images, by_time, strict=True):
                image.set_visible(time in each)
                if time in each:
                    image.set_data(each[time].pivot(index="y", columns="x", values="density"))
            figure.suptitle(f"{time:.2f} s")
            canvas.draw()
            figure.set_layout_engine("none")
            frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    buffer = io.BytesIO()
    frames[0].save(buffer, "GIF", save_all=True, append_images=frames[1:], duration=_FRAME_MILLISECONDS, loop=0)
    return buffer.getvalue()
