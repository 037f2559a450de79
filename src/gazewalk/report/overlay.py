"""A statistic of the data and of each model's simulations, as one figure or table."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazewalk.analysis.effects import varies_within_observers
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities
from gazewalk.errors import InputError
from gazewalk.plots.statistics import plot_means, plot_statistic
from gazewalk.plots.style import OBSERVED, PALETTE, colours, panels, shared_legend
from gazewalk.report.items import Item, Picture, Table, Text
from gazewalk.studyfile.base import BaseStudy
from gazewalk.studyfile.statistics_settings import StatisticsSettings

Statistic = Callable[..., pd.DataFrame]  # takes scanpaths and `by`
MOST_GROUPS = len(PALETTE)
TIME = "time in the trial (s)"


def left_out(name: str, error: InputError) -> Text:
    return Text(f"Left out: {name.replace('_', ' ')}. {error}", warning=True)


def title(*parts: str, width: int = 36) -> str:
    """A line for each part. A long one breaks between its columns' labels first."""
    lines = (line for part in parts if part for line in (part.split(", ") if len(part) > width else [part]))
    return "\n".join(textwrap.fill(line, width, max_lines=3) for line in lines)


@dataclass(frozen=True)
class Overlay:
    study: BaseStudy
    sources: Mapping[str, Scanpaths]
    by: Sequence[str]
    hidden: Sequence[str] = ()  # sources that keep their colour, but are not shown

    @property
    def settings(self) -> StatisticsSettings:
        return self.study.settings.statistics

    @property
    def observed(self) -> Scanpaths:
        return self.sources[OBSERVED]

    @property
    def maps(self) -> Densities:
        return self.study.densities(self.settings.density)

    @property
    def is_within_observers(self) -> bool:
        """Whether the groups are conditions of the same people, whose own levels then say nothing of a difference."""
        return bool(self.by) and all(varies_within_observers(self.observed.trials, name) for name in self.by)

    @property
    def cousineau_words(self) -> str:
        return ", without each one's own level (Cousineau 2005)" if self.is_within_observers else ""

    def also_by(self, *names: str) -> Self:
        return replace(self, by=list(dict.fromkeys([*self.by, *names])))

    def labels(self, table: pd.DataFrame) -> pd.Series:
        """Each row's group in words. A statistic's table starts with its grouping columns."""
        words = pd.Series("", table.index)
        for k, name in enumerate(self.by):
            words += f"{', ' if k else ''}{name} " + table.iloc[:, k]
        return words

    def _computed(self, name: str, statistic: Statistic) -> tuple[pd.DataFrame | None, list[Item]]:
        """The sources' tables as one. What the data cannot answer is said on the page, and stops nothing else."""
        tables: list[pd.DataFrame] = []
        warnings: list[Item] = []
        for source, data in self.sources.items():
            if source in self.hidden:
                continue
            try:
                table = statistic(data, by=self.by)
            except InputError as error:
                if source == OBSERVED:
                    return None, [left_out(name, error)]
                warnings.append(left_out(f"{name} of {source}", error))
            else:
                if "source" not in table:
                    table.insert(len(self.by), "source", source)
                tables.append(table)
        return pd.concat(tables, ignore_index=True), warnings

    def observed_only(self) -> Self:
        return replace(self, hidden=[name for name in self.sources if name != OBSERVED])

    def table(self, name: str, caption: str, statistic: Statistic, **options: Any) -> list[Item]:
        table, warnings = self._computed(name, statistic)
        return warnings if table is None else [Table(name, caption, table, **options), *warnings]

    def picture(
        self,
        name: str,
        caption: str,
        statistic: Statistic,
        draw: Callable[[pd.DataFrame, pd.Series], Figure],
        most_groups: int = MOST_GROUPS,
    ) -> list[Item]:
        """`draw` takes the rows to show, and their groups' labels."""
        table, warnings = self._computed(name, statistic)
        if table is None:
            return warnings
        labels = self.labels(table)
        shown = labels.isin(labels.unique()[:most_groups])
        if not shown.all():
            caption += f" The figure has the first {most_groups} of {labels.nunique()} groups, and the CSV has all."
        return [Picture(name, caption, table, partial(draw, table[shown], labels[shown])), *warnings]

    def curves(
        self,
        name: str,
        caption: str,
        statistic: Statistic,
        x: tuple[str, str],
        y: tuple[str, str],
        finish: Callable[[Axes, pd.DataFrame], object] = lambda *_: None,
        keep: Callable[[pd.DataFrame], pd.Series] | None = None,
    ) -> list[Item]:
        """`x` and `y` are a column and its label, and `keep` picks the points of a curve that are worth drawing.

        Groups are colours in one panel. They get a panel each where models need the colours, or three columns cross.
        """

        def draw(table: pd.DataFrame, labels: pd.Series) -> Figure:
            if keep:
                table = pd.concat(rows[keep(rows)] for _, rows in table.groupby([labels, "source"], sort=False))
            if 0 < len(self.by) <= 2 and set(table["source"]) == {OBSERVED}:
                parts, palette = {"": table.assign(source=labels)}, None
            else:
                parts, palette = dict(list(table.groupby(labels, sort=False))), colours(self.sources)
            size = (6.2, 3.1 + 0.1 * labels.nunique()) if len(parts) == 1 else (3.2, 2.7)
            figure, axes = panels(len(parts), 2 if len(parts) == 4 else 3, size, sharey=True)
            for ax, (label, rows) in zip(axes, parts.items(), strict=True):
                plot_statistic(rows, ax, x[0], y[0], "source", palette)
                ax.set(xlabel=textwrap.fill(x[1], int(12 * size[0])), ylabel="", title=title(label))
            figure.supylabel(y[1], fontsize="medium")
            for ax, rows in zip(axes, parts.values(), strict=True):
                finish(ax, rows)
            if palette is None or len(self.sources) > 1:
                shared_legend(figure)
            return figure

        return self.picture(name, caption, statistic, draw)

    def means(self, name: str, caption: str, statistic: Statistic, columns: Mapping[str, str]) -> list[Item]:
        """A panel for each of `columns`, which has their labels, with a row for each group."""

        def draw(table: pd.DataFrame, labels: pd.Series) -> Figure:
            rows = table.reindex(columns=["source", *columns, "se", "observers", "df"]).assign(
                label=labels.replace("", "all").map(title)
            )
            height = 1.1 + labels.nunique() * (0.1 + 0.13 * max(len(self.by), table["source"].nunique()))
            figure, axes = panels(len(columns), size=(5.6 if len(columns) == 1 else 4.4, height), sharey=True)
            for ax, (column, label) in zip(axes, columns.items(), strict=True):
                plot_means(rows, ax, "label", column, "source", colours(self.sources))
                ax.set_xlabel(label)
            if len(self.sources) > 1:
                shared_legend(figure)
            return figure

        return self.picture(name, caption, statistic, draw, most_groups=60)


def mostly_running(curve: pd.DataFrame) -> pd.Series:
    return 2 * curve["trials"] >= curve["trials"].max()
