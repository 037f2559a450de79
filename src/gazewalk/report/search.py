"""The sections on search."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazewalk.analysis.patches import pooled_spectrum, radial_spectra
from gazewalk.analysis.search import performance_by_difficulty, search_performance
from gazewalk.errors import InputError, listing
from gazewalk.plots.search import (
    MEASURES,
    plot_performance,
    plot_performance_curves,
    plot_radial_spectra,
    plot_spectrum,
)
from gazewalk.plots.style import colours, panels, shared_legend
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.spectra import Spectra
from gazewalk.studyfile.base import BaseStudy
from gazewalk.studyfile.search_settings import SearchSettings

_MOST_TARGETS = 24  # each has a panel
_NO_TARGET, _ALL_TARGETS = "(none)", "(all)"
_INTERVALS = "Lines are 95% intervals that allow for trials sharing observers and images."


def _measure_panels(
    table: pd.DataFrame, plot: Callable[[pd.DataFrame, Axes, str], None], height: float = 2.8
) -> Figure:
    measures = [name for name in MEASURES if table.loc[table["measure"] == name, "trials"].any()]
    figure, axes = panels(len(measures), size=(3.3, height))
    for measure, ax in zip(measures, axes, strict=True):
        plot(table, ax, measure)
    shared_legend(figure)
    return figure


def _named(table: pd.DataFrame, target: str) -> pd.DataFrame:
    return table.replace({target: {"": _NO_TARGET}})


def _performance(study: BaseStudy, search: SearchSettings) -> list[Item]:
    data, target = study.data, search.target
    columns = search.model_dump(include={"present", "response", "time"})
    columns["time_unit"] = search.time_unit or study.settings.data.duration_unit
    times = f"the column {search.time}" if search.time else "the span of each trial's fixations"
    times += "" if search.time or "onset" in data.fixations else ", which without onsets leaves out the saccades"
    by_target = _named(search_performance(data, [target], **columns), target)
    height = 1 + 0.3 * by_target[target].nunique()
    items: list[Item] = [
        Table(
            "search_overall",
            f"Performance over all trials, with 95% intervals. Search times are of hits, in seconds, from {times}.",
            search_performance(data, **columns),
            rests_on_fits=False,
        ),
        Picture(
            "search_by_target",
            f"Performance by {target}. {_INTERVALS}",
            by_target,
            partial(_measure_panels, by_target, partial(plot_performance, by=target), height),
        ),
    ]
    if len(empty := by_target[by_target["trials"] == 0]):
        gaps = (f"{MEASURES[row['measure']]} for {row[target]} ({row['note']})" for _, row in empty.iterrows())
        items.append(Text(f"There is no {listing(gaps)}."))

    if session := search.session or ("session" if "session" in data.trials else None):
        data.require_columns([session], "session")
        by_session = _named(search_performance(data, [target, session], **columns), target)
        curves = partial(plot_performance_curves, x=session, hue=target)
        caption = f"Performance by {target} and {session}. {_INTERVALS}"
        items += [
            Picture("search_by_target_and_session", caption, by_session, partial(_measure_panels, by_session, curves)),
            Table(
                "search_by_session",
                f"Performance by {session}, over all targets.",
                search_performance(data, [session], **columns),
                folded=True,
                rests_on_fits=False,
            ),
        ]
    if search.difficulty:
        binned = performance_by_difficulty(data, search.difficulty, [target], bins=search.difficulty_bins, **columns)
        binned = _named(binned, target)

        def against_difficulty(table: pd.DataFrame, ax: Axes, measure: str) -> None:
            plot_performance_curves(table, ax, measure, "mean_difficulty", target)
            ax.set_xlabel(str(search.difficulty))

        caption = f"Performance against {search.difficulty}, in each target's quantile bins. {_INTERVALS}"
        items.append(
            Picture("search_by_difficulty", caption, binned, partial(_measure_panels, binned, against_difficulty))
        )
    return items


def _spectrum_panels(table: pd.DataFrame, target: str, value: str) -> Figure:
    groups = table.groupby(target, sort=False)
    figure, axes = panels(len(groups), size=(3.3, 2.8))
    reach = None if value == "fixated" else max(0.01, abs(table[value] - 1).fillna(0).quantile(0.999))
    for (level, rows), ax in zip(groups, axes, strict=True):
        plot_spectrum(rows, ax, value, reach)
        ax.set_title(f"{level} ({rows['patches'].iloc[0]:,} patches)")
    return figure


def _radial_panels(table: pd.DataFrame, target: str) -> Figure:
    groups = table.groupby(target, sort=False)
    figure, axes = panels(len(groups), size=(3.3, 2.5), sharey=True)
    for (level, rows), ax in zip(groups, axes, strict=True):
        plot_radial_spectra(rows, ax, "source", colours(table["source"]))
        ax.set_title(level)
    shared_legend(figure)
    return figure


def _spectra(search: SearchSettings, found: Spectra) -> list[Item]:
    target = search.target
    spectra = {source: _named(table, target) for source, table in found.tables.items()}
    observed = next(iter(spectra.values()))
    rings = pd.concat([radial_spectra(each).assign(source=name) for name, each in spectra.items()], ignore_index=True)
    captions = {
        "fixated": f"The mean amplitude spectrum of luminance in the {search.patch_px} px patches around fixations, "
        f"for a monitor gamma of {search.gamma:g}.",
        "ratio": "The fixated patches' spectrum over that of control patches, at the same places in the next image.",
        "relative": "Each target's spectrum over that of all fixated patches. Red marks what its searchers favoured.",
    }
    tables = dict.fromkeys(captions, observed)
    if observed[target].nunique() == 1:
        del captions["relative"]
    else:
        tables["ratio"] = pd.concat(
            [pooled_spectrum(observed).assign(**{target: _ALL_TARGETS}), observed], ignore_index=True
        )
    shown = {"fixated": ["fixated", "control", "variability"], "ratio": ["ratio"], "relative": ["relative"]}
    items: list[Item] = [Text(text, warning=True) for text in found.warnings]
    for value, caption in captions.items():
        table = tables[value][[target, "fx", "fy", *shown[value], "patches"]]
        items.append(Picture(f"patch_spectra_{value}", caption, table, partial(_spectrum_panels, table, target, value)))
    caption = "Fixated over control amplitude, with both averaged over orientations."
    return [*items, Picture("patch_spectra_radial", caption, rings, partial(_radial_panels, rings, target))]


def check(study: BaseStudy) -> None:
    """Raise now for whatever in the table would stop these sections after the fits."""
    if (search := study.settings.search) is None:
        return
    with study.located("search"):
        if search.target not in study.data.trials:
            if not (search.performance or search.spectra or "target" in search.model_fields_set):
                return
            study.data.require_columns([search.target], "target")
        if (count := study.data.trials[search.target].nunique()) > _MOST_TARGETS:
            raise InputError(
                f"target names '{search.target}', which has {count} levels, and the figures have room for "
                f"{_MOST_TARGETS}. Name a column of kinds of target."
            )
        if search.performance:
            _performance(study, search)


def sections(study: BaseStudy, spectra: Spectra, unconverged: Sequence[str] = ()) -> list[Section]:
    """Models give no responses, so only the spectra show simulations."""
    if (search := study.settings.search) is None:
        return []
    return [
        Section("Search performance", _performance(study, search) if search.performance else []),
        Section("Spectra of fixated patches", _spectra(search, spectra) if search.spectra else [], unconverged),
    ]
