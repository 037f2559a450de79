"""The section on what was read, and the picture that `gazewalk check` draws."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazewalk.analysis.overview import by_observer, dropped_by_observer, levels_of_conditions, look_alikes, lost, tally
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.data.settings import RawSettings
from gazewalk.plots.scanpaths import plot_image_area, plot_scanpath
from gazewalk.plots.style import OBSERVED, PALETTE, panels, shared_legend
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.studyfile.base import BaseStudy

_MOST_DOTS = 2000


def description(study: BaseStudy) -> str:
    data, table = study.data, study.settings.data
    counts = data.trials.nunique()
    sizes = np.unique(data.size, axis=0)
    size = f"{sizes[0, 0]:.1f}° × {sizes[0, 1]:.1f}°" if len(sizes) == 1 else f"{len(sizes)} sizes"
    conditions = "".join(f" {name} has {counts[name]} level(s)." for name in data.conditions[:6])
    return (
        f"{table.fixations} holds {len(data.recorded):,} usable fixations in {len(data.trials):,} trials, by "
        f"{counts['subject']} observer(s) on {counts['image']} image(s) of {size}.{conditions} Positions were read in "
        f"{table.position_unit} from the {table.origin} with y pointing {'up' if table.y_points_up else 'down'}, and "
        f"durations in {table.duration_unit}. The median fixation lasts "
        f"{1000 * data.fixations['duration'].median():.0f} ms.{_detection(table.raw)}"
    )


def _detection(raw: RawSettings | None) -> str:
    if raw is None:
        return ""
    samples = f"{raw.min_samples} samples" if raw.min_samples else "6 samples (or their 6 to 12 ms, at other rates)"
    return (
        f" Fixations were found in gaze samples, between saccades that exceeded {raw.threshold_sd:g} median-based SDs "
        f"of velocity for {samples} and spanned {raw.min_amplitude_deg:g}° (Engbert & Kliegl, 2003)."
    )


def _plot_everyone(ax: Axes, data: Scanpaths, image: str) -> None:
    fixations = data.recorded.select(image=image).fixations
    some = fixations.iloc[:: -(-len(fixations) // _MOST_DOTS)]
    ax.scatter(some["x"], some["y"], 7, "darkorange", edgecolors="white", linewidths=0.2, gid="all fixations")


def examples(
    study: BaseStudy, density: str | None, simulated: Mapping[str, Scanpaths] | None = None, *, everyone: bool = False
) -> Picture:
    """A few trials on their own maps. `everyone` adds all observers' fixations on those images."""
    shown = study.examples
    maps = None if density is None else study.densities(density).stack(shown)
    paths = [
        data.table.merge(shown.trials).assign(source=name)
        for name, data in {OBSERVED: shown, **(simulated or {})}.items()
    ]
    table = pd.concat(paths, ignore_index=True)[["source", *shown.trials, "index", "x", "y", "duration"]]

    def draw() -> Figure:
        figure, axes = panels(
            len(shown.trials), size=(3.3, 0.6 + 2.8 * float(np.clip(shown.size[0, 1] / shown.size[0, 0], 0.4, 1.4)))
        )
        for trial, ax in enumerate(axes):
            labels = shown.trials.iloc[[trial]]
            own_map = None if maps is None else maps[0][maps[1][trial]]
            plot_image_area(ax, shown.size[trial], own_map, study.thumbnail(labels["image"].iloc[0]))
            if everyone:
                _plot_everyone(ax, study.data, labels["image"].iloc[0])
            for colour, (source, rows) in zip(PALETTE, table.merge(labels).groupby("source", sort=False), strict=False):
                plot_scanpath(rows, ax, colour, source)
            ax.set_title(", ".join(f"{name} {labels[name].iloc[0][:16]}" for name in ("subject", "image")))
        shared_legend(figure)
        return figure

    caption = (
        f"Example trials on the density “{density}”, darker where it is higher, or as contours on the stimulus. "
        "A square marks each scanpath's start, and a circle's area shows the fixation's duration."
    )
    return Picture(f"scanpaths_{density}", caption, table, draw)


def section(study: BaseStudy, simulated: Mapping[str, Mapping[str, Scanpaths]], unconverged: Sequence[str]) -> Section:
    """`simulated` has, for each density, the scanpaths to draw beside the observed ones."""
    data, table = study.data, partial(Table, rests_on_fits=False)
    items: list[Item] = [
        Text(description(study)),
        table("rows", "Where each row of the table went. Every model scores exactly the same fixations.", tally(data)),
        table("observers", "Each observer's trials and fixations.", by_observer(data), folded=True),
    ]
    if len(levels := levels_of_conditions(data, study.by)):
        items.append(table("levels", "The conditions' levels.", levels, folded=True))
    if len(lost(data)):
        items.append(table("dropped_by_observer", "What each observer lost, and why.", dropped_by_observer(data)))
        items.append(table("dropped", "The rows that were dropped, and why.", lost(data), folded=True))
    items += [Text(note, warning=True) for note in look_alikes(data)]
    for name in study.density_names:
        items.append(examples(study, name, simulated.get(name)))
        if (bandwidths := study.densities(name).bandwidths) is not None:
            caption = f"The bandwidths of the density “{name}” in degrees. Their median is {bandwidths.median():.2f}°."
            items.append(table(f"bandwidths_{name}", caption, bandwidths.reset_index(), folded=True))
    return Section("Data and densities", items, unconverged)
