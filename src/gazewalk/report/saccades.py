"""The section on saccades and durations."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazewalk.analysis import saccade_statistics as statistics
from gazewalk.analysis.saccades import saccades
from gazewalk.plots.statistics import plot_landing_map
from gazewalk.plots.style import OBSERVED, UNITS, panels
from gazewalk.report.items import Item, Text
from gazewalk.report.overlay import Overlay, title

_TURN = "turning_angle", "turning angle (°): 0 is straight on, 180 is back"
_DIRECTION = "direction", "direction (°): 0 is right, 90 is up"
_DENSITY = "density", "density"
_BANDS = " Bands are 95% intervals over observers, or over the trials of a single observer."


def _without_copied_durations(overlay: Overlay) -> Overlay:
    """A model without timing takes its durations from the data, so it has nothing to show there."""
    observed = overlay.observed.column("duration")
    copies = [
        name
        for name, data in overlay.sources.items()
        if name != OBSERVED and np.isin(data.column("duration"), observed).all()
    ]
    return replace(overlay, hidden=copies)


def _sizes(overlay: Overlay, measure: str) -> list[Item]:
    label = UNITS[measure]
    mean, by_number, by_turn = (
        partial(statistic, measure=measure)
        for statistic in (statistics.mean_by_group, statistics.mean_by_number, statistics.mean_by_turning_angle)
    )
    return [
        *overlay.curves(
            f"{measure}_distribution",
            f"The distribution of {measure}s, without the longest 0.5%.",
            partial(statistics.distribution, measure=measure),
            (measure, label),
            _DENSITY,
            lambda ax, _: ax.set(xlim=0, ylim=0),
            keep=lambda rows: rows["count"].cumsum().shift(fill_value=0) < 0.995 * rows["count"].sum(),
        ),
        *(
            overlay.means(
                f"{measure}_means", f"The mean {measure}, with its 95% interval over observers.", mean, {"mean": label}
            )
            if overlay.by or len(overlay.sources) - len(overlay.hidden) > 1
            else overlay.table(f"{measure}_means", f"The mean {label}.", mean)
        ),
        *overlay.curves(
            f"{measure}_by_number",
            f"The mean {measure} through a trial, while a tenth of the trials are left.{_BANDS}",
            by_number,
            ("index", "fixation number" if measure == "duration" else "saccade number"),
            ("mean", label),
            lambda ax, _: ax.locator_params("x", integer=True),
            keep=lambda rows: 10 * rows["count"] >= rows["count"].max(),
        ),
        *overlay.curves(
            f"{measure}_by_turning_angle",
            f"The mean {measure} {'at' if measure == 'duration' else 'after'} a turn to either side.{_BANDS}",
            by_turn,
            _TURN,
            ("mean", label),
            lambda ax, _: ax.set_xticks(range(0, 181, 45)),
        ),
    ]


def _angles(overlay: Overlay, axis: tuple[str, str], caption: str) -> list[Item]:
    return overlay.curves(
        f"{axis[0]}_distribution",
        caption,
        partial(statistics.distribution, measure=axis[0]),
        axis,
        _DENSITY,
        lambda ax, _: ax.set(xticks=range(-180, 181, 90), ylim=0),
    )


def _draw_landing_maps(table: pd.DataFrame, labels: pd.Series) -> Figure:
    parts, sources = table.groupby([labels, "source"]), table["source"].unique()
    keys = [(label, source) for label in labels.unique() for source in sources if (label, source) in parts.groups]
    size = (4.4, 3.6) if len(keys) == 1 else (2.8, 2.8)
    figure, axes = panels(len(keys), min(len(sources), 4) if len(sources) > 1 else 3, size)
    for ax, (label, source) in zip(axes, keys, strict=True):
        image = plot_landing_map(parts.get_group((label, source)), ax, table["density"].max())
        ax.set_title(title(source, label))
    figure.colorbar(image, ax=axes, label="density", shrink=0.8)
    return figure


def _landing_densities(overlay: Overlay, density: str) -> list[Item]:
    def picture(amplitudes: tuple[float, float] | None) -> list[Item]:
        lengths = "of {:g}° to {:g}°".format(*amplitudes) if amplitudes else "of all lengths"
        return overlay.curves(
            f"landing_density_{density}{'_in_range' if amplitudes else ''}",
            f"The density “{density}” where saccades {lengths} land, by the turn before them.{_BANDS}",
            lambda data, by: statistics.landing_density(
                data, overlay.study.densities(density), by, amplitudes=amplitudes
            ),
            _TURN,
            ("mean", "bits over the uniform map"),
            lambda ax, _: ax.set_xticks(range(0, 181, 45)),
        )

    return [*picture(None), *picture(overlay.settings.amplitudes)]


def items(overlay: Overlay) -> list[Item]:
    amplitudes = saccades(overlay.observed)["amplitude"]
    return [
        Text(
            f"Of {len(amplitudes):,} observed saccades, {(amplitudes == 0).sum():,} have no length. Such a saccade "
            "counts as an amplitude of 0, and is left out wherever an angle is needed. Durations leave out a "
            "trial's last, which its end cut short, and its first except by fixation number."
        ),
        *_sizes(overlay, "amplitude"),
        *_sizes(_without_copied_durations(overlay), "duration"),
        *_angles(overlay, _DIRECTION, "The distribution of saccades' directions."),
        *_angles(overlay, _TURN, "The distribution of turning angles. Positive ones are anticlockwise on the screen."),
        *overlay.picture(
            "landing_map",
            "Where saccades land, in lengths of the saccade before, which is the arrow. "
            "A saccade to (1, 0) repeats it, and one to (−1, 0) returns to where it began.",
            statistics.landing_map,
            _draw_landing_maps,
        ),
        *overlay.picture(
            "landing_map_second_saccade",
            "The same for each trial's second saccade alone. A peak at (−1, 0) is a return to the start.",
            partial(statistics.landing_map, saccade=2, width=0.25),
            _draw_landing_maps,
        ),
        *(item for density in overlay.study.density_names for item in _landing_densities(overlay, density)),
    ]
