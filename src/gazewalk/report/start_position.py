"""The section on the start position."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazewalk.analysis import start_anovas, start_position
from gazewalk.analysis.grouping import moved_aside
from gazewalk.analysis.saccade_statistics import mean_by_number
from gazewalk.analysis.start_position import FOCUS_MARGIN, START_COLUMNS
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError
from gazewalk.plots.statistics import plot_image_focus
from gazewalk.plots.style import OBSERVED, UNITS, panels
from gazewalk.report.items import Item, Picture, Text
from gazewalk.report.overlay import TIME, Overlay, left_out, mostly_running

_INDEPENDENT = " F and p take the two sets as independent, as Rothkegel (2018) does; p_paired pairs observers' means."


def _draw_focus(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, size=(7.5, 3.1))
    plot_image_focus(table, ax)
    return figure


def _focus(overlay: Overlay) -> tuple[pd.DataFrame | str, list[Item]]:
    if overlay.settings.focus is not None:
        return overlay.settings.focus, []
    names = [overlay.settings.density] if overlay.settings.density else overlay.study.density_names
    table = start_position.image_focus(overlay.observed, *map(overlay.study.densities, names))
    caption = (
        f"Where a vertical line halves each image's density ({', '.join(names)}). "
        "An image has a focus when that is more than 5% of its width from the centre."
    )
    return table, [Picture("image_focus", caption, table, partial(_draw_focus, table))]


def _mark_midline(ax: Axes, rows: pd.DataFrame) -> None:
    for source, own in rows.groupby("source", sort=False):
        line = next(line for line in ax.lines if line.get_gid() == source)
        ax.plot(own["time"], own["midline"], color=line.get_color(), linestyle="--", linewidth=0.7)


def _distances(overlay: Overlay, name: str, caption: str) -> list[Item]:
    settings, seed = overlay.settings, overlay.study.settings.fit.seed
    return overlay.curves(
        name,
        f"{caption} Bands are 95% bootstrap intervals over observers{overlay.cousineau_words}.",
        partial(
            start_position.horizontal_distance,
            seed=seed,
            until=settings.until,
            bootstrap=settings.bootstrap,
            cousineau=overlay.is_within_observers,
        ),
        ("time", TIME),
        ("mean", "distance from the start (°)"),
        _mark_midline,
        keep=mostly_running,
    )


def _first_amplitudes(data: Scanpaths, by: Sequence[str]) -> pd.DataFrame:
    table = mean_by_number(data, "amplitude", by)
    if not (first := table["index"] == 1).any():
        raise InputError("There are no trials with fixations 1 and 2.")
    return table[first]


def _deviations(overlay: Overlay) -> list[Item]:
    simulated = {name: data for name, data in overlay.sources.items() if name != OBSERVED}
    if not simulated:
        return []
    overlay = overlay.also_by("start_in_focus").observed_only()
    items = [
        *overlay.curves(
            "deviation_over_time",
            "Each model's horizontal distance minus the observed one, for starts within an image's focus, opposite "
            "it, and on images without one. Below zero, a model stays too near the start.",
            partial(start_position.deviation_over_time, simulated=simulated),
            ("time", TIME),
            ("deviation", "simulated − observed (°)"),
            lambda ax, _: ax.axhline(0, color="0.5", linewidth=0.8),
        ),
        *overlay.means(
            "start_deviation",
            "The mean of that deviation from 1 to 5 s, with its sign and without.",
            partial(start_position.start_deviation, simulated=simulated),
            {"signed": "signed deviation (°)", "absolute": "absolute deviation (°)"},
        ),
    ]
    if len(simulated) > 1:
        caption = f"Pairs of models, compared on each observer's deviation.{_INDEPENDENT}"
        items += overlay.table("model_anova", caption, partial(start_anovas.model_anova, simulated=simulated))
    return items


def _by_focus(overlay: Overlay) -> list[Item]:
    crossed, observed = overlay.also_by("start_side", "focus"), overlay.observed_only()
    return [
        *_distances(crossed, "horizontal_distance_by_focus", "The same by the start's side and the image's focus."),
        *crossed.means(
            "first_amplitude",
            "The first saccade's mean amplitude, with its 95% interval over observers.",
            _first_amplitudes,
            {"mean": f"first {UNITS['amplitude']}"},
        ),
        *observed.table(
            "first_amplitude_anova",
            "The first saccade's amplitude, with type II tests that take trials as independent.",
            start_anovas.first_amplitude_anova,
            rests_on_fits=False,
        ),
        *observed.table(
            "time_point_anova",
            f"Observers' horizontal distances on images with different foci, at each time.{_INDEPENDENT}",
            start_anovas.time_point_anova,
            folded=True,
            rests_on_fits=False,
        ),
        *_deviations(overlay),
    ]


def items(overlay: Overlay) -> list[Item]:
    data = overlay.observed
    found: list[Item] = []
    if np.median(abs(start_position.start_offsets(data)) / data.size[:, 0]) < FOCUS_MARGIN:
        text = "Most trials start at the image's midline, so the side of their start means little."
        if "show" not in overlay.settings.model_fields_set:
            return [Text(f"{text} To see this section anyway, name it in statistics.show.")]
        found.append(Text(text, warning=True))
    found += _distances(
        overlay,
        "horizontal_distance",
        "The mean horizontal distance from the start, mirrored for right starts and smoothed with σ = 100 ms, while "
        "half of the trials are left. Above the dashed midline, gaze is on the image's other side.",
    )
    found += overlay.table("overshoot", "How far mean gaze gets past the midline in 5 s (°).", start_position.overshoot)
    found += overlay.observed_only().table(
        "saccade_number_anova",
        f"Each early saccade's amplitude against the next one's.{_INDEPENDENT}",
        start_anovas.saccade_number_anova,
        rests_on_fits=False,
    )
    try:
        focus, picture = _focus(overlay)
    except InputError as error:
        return [*found, left_out("all that needs the images' focus", error)]
    sources = {name: start_position.with_start_columns(each, focus) for name, each in overlay.sources.items()}
    new_names = moved_aside(data.trials.columns, START_COLUMNS)
    by = [new_names[name] for name in overlay.by if name != overlay.settings.focus]
    return [*found, *picture, *_by_focus(replace(overlay, sources=sources, by=by))]
