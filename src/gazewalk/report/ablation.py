"""The sections on what mechanisms are worth, where a model fails, and how far back it remembers."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazewalk.plots.estimates import plot_intervals
from gazewalk.plots.predictive import plot_curves
from gazewalk.plots.style import UNITS, panels, shared_legend
from gazewalk.report.items import Item, Picture, Section, Table
from gazewalk.runs.results import Results

_FEATURES = {
    "number": "fixation number",
    "amplitude": UNITS["amplitude"],
    "turning_angle": "turning angle (°): 0 is straight on",
}


def _draw_intervals(table: pd.DataFrame, label: str, axis: str) -> Figure:
    figure, (ax,) = panels(1, size=(6.4, 1.2 + 0.25 * len(table)))
    plot_intervals(table, ax, label, hue="density")
    ax.set(xlabel=axis, ylabel=label)
    shared_legend(figure)
    return figure


def _draw_profiles(profiles: pd.DataFrame) -> Figure:
    figure, axes = panels(len(_FEATURES), size=(3.2, 3), sharey=True)
    for ax, (feature, label) in zip(axes, _FEATURES.items(), strict=True):
        plot_curves(
            profiles[profiles["feature"] == feature].assign(se=(profiles["high"] - profiles["low"]) / 4),
            ax,
            "value",
            "mean",
        )
        ax.axhline(0, color="0.5", linewidth=0.8)
        ax.set_xlabel(label)
    axes[0].set_ylabel("held-out gain (bit a fixation)")
    shared_legend(figure)
    return figure


def sections(results: Results, worth: pd.DataFrame, profiles: pd.DataFrame) -> list[Section]:
    caption = (
        "The held-out bits a fixation that are lost when a mechanism is off and "
        "everything else is fitted again, with 95% intervals. "
        "The others make up for what they can, so the losses need not add up to the model's gain."
    )
    draw = partial(_draw_intervals, worth, "mechanism", "held-out bits lost without it")
    worths: list[Item] = [
        Picture("worth", caption, worth, draw),
        Table("mechanisms", "The same, with what each mechanism means.", worth),
    ]
    caption = (
        "The gain over a uniform map by the fixation's number, and by the "
        "amplitude and turn of the saccade that led to it, with 95% "
        "intervals. A model fails where its curve falls to the density's or below."
    )
    fails = [Picture("gain_profiles", caption, profiles, partial(_draw_profiles, profiles))]
    return [
        Section("What each mechanism is worth", worths, results.unconverged_names),
        Section("Where the model fails", fails, results.unconverged_names),
    ]


def memory_section(results: Results, orders: pd.DataFrame) -> Section:
    caption = (
        "The held-out bits a fixation that are lost when the maps start afresh a "
        "few fixations before each target, with 95% intervals. "
        "The parameters are each fit's posterior means, and are not fitted again. Where "
        "the loss reaches zero, older fixations no longer matter."
    )
    lost = orders[["density", "remembered"]].join(
        orders.filter(like="lost_").rename(columns=lambda name: name.removeprefix("lost_"))
    )
    picture = Picture("memory", caption, orders, partial(_draw_intervals, lost, "remembered", "held-out bits lost"))
    return Section(
        "Markov order",
        [picture, Table("orders", "The gains over a uniform map, and the losses.", orders)],
        results.unconverged_names,
    )
