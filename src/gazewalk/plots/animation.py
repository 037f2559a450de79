"""Attention, tagging and target maps as a GIF."""

import io
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.typing import ArrayLike
from PIL import Image

from gazewalk.arrays import Singles
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.plots.scanpaths import heat_colours, panel_size, plot_heat
from gazewalk.plots.style import PALETTE, panels, styled

_ORDER = ("attention", "tagging", "target")
_DOTS_PER_INCH = 90
_LAST_FRAME_MS = 1000


def _pictures(
    trial: Scanpaths, frames: pd.DataFrame, maps: Mapping[str, Singles], picture: ArrayLike | None
) -> Iterator[Image.Image]:
    """The axes and the stimulus are drawn once, and each frame draws only what moves."""
    x, y, size = trial.column("x"), trial.column("y"), trial.size[0]
    names = [name for name in _ORDER if name in maps]
    figure, axes = panels(len(names), size=panel_size(size, 4))
    figure.set_dpi(_DOTS_PER_INCH)
    canvas, clock, moving = FigureCanvasAgg(figure), figure.suptitle("0"), {}
    for name, ax in zip(names, axes, strict=True):
        layer = plot_heat(ax, size, maps[name][0], picture)
        (path,) = ax.plot([], [], ".-", color=PALETTE[4], linewidth=0.9, markersize=4)
        (gaze,) = ax.plot([], [], "o", color=PALETTE[4], markeredgecolor="white", markersize=8)
        ax.set_title(name)
        moving[name] = layer, path, gaze
        for artist in moving[name]:
            artist.set_animated(True)
    clock.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    # One scale shows tags building up and fading. The other two maps matter only relative to their own peaks.
    peaks = {"tagging": float(maps["tagging"].max())} if "tagging" in maps else {}

    for frame, (time, now) in enumerate(frames[["time", "position"]].itertuples(index=False)):
        canvas.restore_region(background)
        for name, (layer, path, gaze) in moving.items():
            layer.set_data(heat_colours(maps[name][frame], peaks.get(name)))
            path.set_data(x[: now + 1], y[: now + 1])
            gaze.set_data(x[[now]], y[[now]])
            for artist in layer, path, gaze:
                figure.draw_artist(artist)
        clock.set_text(f"{time:.2f} s, fixation {trial.fixations['index'].iloc[now]}")
        figure.draw_artist(clock)
        yield (
            Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        )


def maps_gif(
    trial: Scanpaths, frames: pd.DataFrame, maps: Mapping[str, Singles], picture: ArrayLike | None, frame_ms: float
) -> bytes:
    """`frames` has each frame's `time` and its fixation's `position` in the trial; `maps` are [frame, y, x]."""
    # A GIF counts hundredths of a second, so rounding the running time keeps the whole length right.
    delays = np.diff(np.rint(np.arange(len(frames)) * frame_ms / 10).astype(int) * 10).tolist()
    buffer = io.BytesIO()
    with styled():
        pictures = _pictures(trial, frames, maps, picture)
        next(pictures).save(
            buffer,
            "gif",
            save_all=True,
            append_images=pictures,
            duration=[*delays, _LAST_FRAME_MS],
            loop=0,
            optimize=False,
        )
    return buffer.getvalue()
