"""The sections on areas of interest and on finding search targets."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazewalk.plots.estimates import plot_intervals
from gazewalk.plots.predictive import plot_curves
from gazewalk.plots.style import OBSERVED, colours, panels, shared_legend
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.report.overlay import title
from gazewalk.runs.places import area_groups, target_groups
from gazewalk.studyfile.base import BaseStudy

_MEASURES = {
    "entered": "share of trials that entered",
    "dwell": "dwell time (s)",
    "fixations": "fixations",
    "time_to_first": "time to the first fixation (s)",
    "revisits": "revisits",
}
_MOST_ROWS, _MOST_PANELS = 24, 12
_INTERVALS = "95% intervals that allow for observers and images."


def _labels(table: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """A statistic's table starts with its grouping columns."""
    words = [f"{name} " + table.iloc[:, k] for k, name in enumerate(by)]
    return words[0].str.cat(words[1:], sep=", ") if words[1:] else words[0] if words else pd.Series("", table.index)


def _draw_means(table: pd.DataFrame) -> Figure:
    palette, rows = colours(table["source"]), table["label"].nunique()
    figure, axes = panels(len(_MEASURES), size=(3.3, 1 + rows * (0.12 + 0.08 * table["source"].nunique())), sharey=True)
    for ax, (measure, label) in zip(axes, _MEASURES.items(), strict=True):
        plot_intervals(table[table["measure"] == measure], ax, "label", hue="source", palette=palette)
        ax.set_xlabel(label)
    shared_legend(figure)
    return figure


def _areas(study: BaseStudy, means: pd.DataFrame, transitions: pd.DataFrame) -> list[Item]:
    assert study.settings.areas
    labels = (means["area"] + ", " + _labels(means, area_groups(study))).str.removesuffix(", ")
    shown = means.assign(label=pd.Categorical(labels.where(labels.isin(first := labels.unique()[:_MOST_ROWS])), first))
    caption = (
        "Means over the trials whose image has the area. The time to the first fixation and the revisits are over the "
        f"trials that entered it. Lines are {_INTERVALS}"
    ) + f" The figure has the first {_MOST_ROWS} rows, and the CSV has all." * (labels.nunique() > _MOST_ROWS)
    items: list[Item] = [Picture("area_means", caption, means, partial(_draw_means, shown.dropna(subset="label")))]
    if means.loc[(means["measure"] == "shared_fixations") & (means["source"] == OBSERVED), "mean"].any():
        rule = "each of them" if study.settings.areas.overlap == "all" else "the one that is listed first"
        items.append(
            Text(f"Some areas overlap. A fixation in several counts for {rule}, and the CSV has their number.")
        )
    if study.settings.areas.column:
        items.append(Text("The areas come from a column of the fixations, so no simulation can be placed in them."))
    caption = "Saccades from one area to the next, and their share of all that left or stayed in the first."
    return [*items, Table("area_transitions", caption, transitions, folded=True)]


def _draw_found(table: pd.DataFrame, labels: pd.Series) -> Figure:
    groups = list(table.groupby(labels, sort=False))[:_MOST_PANELS]
    figure, axes = panels(len(groups), size=(3.3, 2.6) if groups[1:] else (5.5, 3.2), sharey=True)
    for ax, (label, rows) in zip(axes, groups, strict=True):
        plot_curves(rows, ax, "saccade", "mean", colours(table["source"]))
        ax.set(xlabel="saccades so far", ylabel="share of targets fixated", ylim=(0, 1), title=title(label))
        ax.locator_params("x", integer=True)
    shared_legend(figure)
    return figure


def sections(study: BaseStudy, tables: Mapping[str, pd.DataFrame], unconverged: Sequence[str]) -> list[Section]:
    found = []
    if "area_means" in tables:
        items = _areas(study, tables["area_means"], tables["area_transitions"])
        found.append(Section("Areas of interest", items, unconverged))
    if (table := tables.get("targets_found")) is not None and (search := study.settings.search):
        caption = (
            f"The share of trials with a fixation within {search.radius:g}° of the target by each saccade, in bands of "
            f"{_INTERVALS} A simulated trial ends when the observed one did, so a model has no more saccades than "
            "that observer took. The CSV's if_continued estimates the share had every trial gone on."
        )
        draw = partial(_draw_found, table, _labels(table, target_groups(study)))
        found.append(Section("Finding the target", [Picture("targets_found", caption, table, draw)], unconverged))
    return found
