"""The section on the central bias, and its movie."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazewalk.analysis.central_bias import (
    ANTICIPATORY,
    center_distance,
    density_movie,
    distance_by_latency,
    latency_model,
    second_fixations,
)
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.errors import InputError
from gazewalk.plots.statistics import DENSITY_LABEL, density_gif, movie_ceiling, plot_density_frame
from gazewalk.plots.style import panels
from gazewalk.report.items import Item, Text
from gazewalk.report.overlay import MOST_GROUPS, TIME, Overlay, mostly_running, title

MOVIE = "figures/density_movie.gif"
_STILLS = (0, 0.25, 0.5, 0.75, 1, 2)
_DISTANCE = "mean", "distance to the centre (°)"


def _with_pretrial(overlay: Overlay) -> Overlay:
    """Where it is a factor, and not a time that differs from trial to trial."""
    trials = overlay.observed.trials
    is_factor = "pretrial" in trials and 1 < trials["pretrial"].nunique() <= MOST_GROUPS
    return overlay.also_by("pretrial") if is_factor else overlay


def _stills(data: Scanpaths, by: Sequence[str]) -> pd.DataFrame:
    table = density_movie(data, by, step=0.25, grid=32)
    return table[table["time"].isin(_STILLS)]


def _draw_stills(table: pd.DataFrame, labels: pd.Series) -> Figure:
    strips, times = table.groupby([labels, "source"], sort=False), sorted(table["time"].unique())
    figure, axes = panels(len(strips) * len(times), len(times), (1.6, 1.2 + 0.5 / len(strips)))
    highest = movie_ceiling(table)
    for row, ((label, source), strip) in enumerate(strips):
        own = axes[row * len(times) : (row + 1) * len(times)]
        for ax, time in zip(own, times, strict=True):
            ax.set(title="" if row else f"{time:g} s", xticks=[], yticks=[])
            if len(frame := strip[strip["time"] == time]):
                image = plot_density_frame(frame, ax, highest)
        own[0].set_ylabel(title(source, label, width=18), fontsize=8)
    figure.colorbar(image, ax=axes, label=DENSITY_LABEL, extend="max", aspect=12 * min(len(strips), 4))
    return figure


def _mixed_model(overlay: Overlay) -> list[Item]:
    factors = [name for name in overlay.by if name not in ("subject", "image", "trial")]
    return replace(overlay, by=[]).table(
        "latency_model",
        "A mixed model of the second fixation's distance to the centre, under the Box–Cox power shown, with "
        "intercepts for observers and images, sum contrasts and Satterthwaite's tests. Latency is in seconds. "
        "A singular fit estimates the variance of observers or images as zero.",
        lambda data, by: latency_model(data, factors),
        shown=[
            "source",
            "term",
            "estimate",
            "se",
            "df",
            "t",
            "p",
            "power",
            "deviance",
            "aic",
            "bic",
            "singular",
            "optimum_found",
        ],
    )


def items(overlay: Overlay) -> list[Item]:
    overlay, data = _with_pretrial(overlay), overlay.observed
    return [
        *overlay.curves(
            "center_distance",
            "The mean distance of gaze from the image's centre, while half of the trials are left. Bands are 95% "
            f"intervals over observers{overlay.cousineau_words}.",
            partial(center_distance, until=overlay.settings.until, cousineau=overlay.is_within_observers),
            ("time", TIME),
            _DISTANCE,
            keep=mostly_running,
        ),
        Text(
            f"Latency is the first fixation's duration{' plus pretrial' if 'pretrial' in data.trials else ''}. "
            f"{len(second_fixations(data)):,} of {len(data.trials):,} trials count. The others lack fixation 1 or 2, "
            f"or their first lasted {1000 * ANTICIPATORY:g} ms or less."
        ),
        *overlay.curves(
            "distance_by_latency",
            "The second fixation's distance from the centre in each quintile of latency. "
            "Bands are 95% intervals over observers.",
            distance_by_latency,
            ("latency", "latency of the first saccade (s)"),
            _DISTANCE,
        ),
        *_mixed_model(overlay),
        *overlay.picture(
            "density_over_time",
            "Where gaze is on all images together, as a kernel estimate with a bandwidth of 1°. A cross marks the "
            f"centre. The command “gazewalk stats” also writes the movie, as {MOVIE}.",
            _stills,
            _draw_stills,
            most_groups=max(2 * MOST_GROUPS // (len(overlay.sources) + 1), 1),
        ),
    ]


def movie_file(overlay: Overlay) -> dict[str, bytes]:
    overlay = _with_pretrial(overlay)
    try:
        table = density_movie(overlay.observed, overlay.by)
    except InputError:
        return {}  # the page says why, in place of the stills
    groups = list(table.groupby(overlay.labels(table), sort=False))[:MOST_GROUPS]
    return {MOVIE: density_gif({title(label): rows for label, rows in groups})}
