"""The section that sets simulated scanpaths beside the observed ones."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazewalk.analysis.condition_effects import condition_effects
from gazewalk.arrays import generator
from gazewalk.errors import InputError
from gazewalk.plots.estimates import plot_intervals
from gazewalk.plots.predictive import plot_curves, plot_group_means
from gazewalk.plots.statistics import Palette
from gazewalk.plots.style import OBSERVED, UNITS, colours, panels, shared_legend
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs import simulations
from gazewalk.runs.predictions import REPEATS
from gazewalk.runs.results import Results
from gazewalk.studyfile.design import factors

_TITLE = "Observed and simulated"
_EVERY_TRIAL = "observed, all trials"


def _distribution(table: pd.DataFrame, ax: Axes, measure: str, palette: Palette) -> None:
    plot_curves(table, ax, measure, "density", palette)
    ax.set(xlabel=UNITS[measure], ylabel="density", xlim=0, ylim=0)


def _turning(table: pd.DataFrame, ax: Axes, measure: str, palette: Palette) -> None:
    plot_curves(table, ax, "turning_angle", "mean", palette)
    ax.set(xlabel="turning angle (°): 0 is straight on, 180 is back", ylabel=UNITS[measure], xticks=range(0, 181, 45))


def _effects(table: pd.DataFrame, ax: Axes, measure: str, palette: Palette) -> None:
    plot_intervals(table, ax, "contrast", "estimate", "source", palette=palette)
    ax.set_xlabel(f"difference in log {measure}")


def _draw(tables: dict[str, pd.DataFrame], plot: Callable[..., None], palette: Palette, height: float) -> Figure:
    figure, axes = panels(len(tables), size=(4.6, height))
    for ax, (measure, table) in zip(axes, tables.items(), strict=True):
        plot(table, ax, measure, palette)
    shared_legend(figure)
    return figure


def _picture(
    name: str, caption: str, table: pd.DataFrame, plot: Callable[..., None], palette: Palette, height: float = 3.2
) -> Picture:
    tables = dict(list(table.groupby(" measure", sort=False)))
    return Picture(
        name, caption, table.rename(columns={" measure": "measure"}), partial(_draw, tables, plot, palette, height)
    )


def _agreement(means: pd.DataFrame) -> Iterator[str]:
    for (measure, source), rows in means.dropna().groupby([" measure", "source"], sort=False):
        # An observer's conditions are not independent of each other.
        count = rows["subject"].nunique() if "subject" in rows else len(rows)
        if count > 3 and rows["observed"].std() > 0:
            r = rows["observed"].corr(rows["simulated"])
            low, high = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(count - 3))
            yield f"{r:.2f} ({low:.2f} to {high:.2f}) for the {measure}s of {source}"


def _checks(results: Results, palette: Palette) -> Iterator[Item]:
    tables, groups = results.tables, " and ".join(results.study.by or ["subject"])
    if "distributions" not in tables:
        yield Text("Models are checked on held-out trials, and this study has none to check them on.")
        return
    yield Text(
        f"Each model simulated every held-out trial {REPEATS} times, with its start, first duration and length, and "
        "with parameters drawn from that fit's posterior. The fits never saw these trials, so the figures show what "
        "a model captures and what it misses. If a model is right, the black line lies in its band at about 95% of "
        "the points."
    )
    caption = "The distributions of saccade amplitudes and fixation durations."
    yield _picture("distributions", caption, tables["distributions"], _distribution, palette)
    agreement = ", ".join(_agreement(tables["group_means"]))
    caption = (
        f"Observed against simulated means, a point for each {groups}, with the images' own effects taken out. Points "
        "on the dashed line mean that the model captures the differences between them."
    ) + (f" The correlation, with its 95% interval, is {agreement}." if agreement else "")
    yield _picture("group_means", caption, tables["group_means"], plot_group_means, palette)
    if "turning_angles" in tables:
        caption = (
            "The amplitude of the saccade after a turn and the duration of the fixation at it, by the turn's size."
        )
        yield _picture("turning_angles", caption, tables["turning_angles"], _turning, palette)


def _condition_effects(results: Results, palette: Palette) -> Iterator[Item]:
    study, analysis, held_out = results.study, results.study.settings.analysis, results.sources()
    slopes, tables = analysis.correction != "none", {}
    for measure in "amplitude", "duration":
        sources = {_EVERY_TRIAL: study.data}
        for model, density in results.simulations if study.held_out.any() else ():
            if study.models[model].priors and (measure == "amplitude" or study.models[model].timer):
                label = simulations.source_label(study, model, density)
                sources |= {OBSERVED: held_out[OBSERVED], label: held_out[label]}
        tables[measure] = condition_effects(
            sources,
            measure,
            factors(study),
            analysis.covariates,
            seed=generator("bootstrap", study.settings.fit.seed, measure),
            bootstrap=analysis.bootstrap,
            slopes=slopes,
        )
    effects = pd.concat(tables, names=[" measure"]).reset_index(level=0)
    caption = (
        "Effects on amplitudes and durations in all trials, and in the held-out ones beside their simulations. "
        + (
            "The 95% intervals allow for observers and images that differ in their effects."
            if slopes
            else "As the study file asks, this is the paper's model, in which observers and images differ in their "
            "intercepts alone, with the shortest 95% bootstrap intervals."
        )
    )
    height = 1.3 + 0.16 * len(tables["amplitude"])
    yield _picture("condition_effects", caption, effects, _effects, {_EVERY_TRIAL: "0.6", **palette}, height)
    variances = effects.rename(columns={" measure": "measure"}).filter(regex="^(measure|source|singular|variance_.*)$")
    caption = "The variances of log amplitudes and durations between observers, between images, and within both."
    yield Table("condition_variances", caption, variances.drop_duplicates(), folded=True)


def section(results: Results) -> Section:
    study = results.study
    if not results.simulations or not study.data.duration_scored.any():
        return Section(_TITLE, [])
    palette = colours(simulations.sources(study, results.simulations))
    items = list(_checks(results, palette))
    if factors(study) or study.settings.analysis.covariates:
        try:
            items += _condition_effects(results, palette)
        except InputError as error:
            items.append(Text(f"Conditions are not compared on amplitudes and durations. {error}"))
    return Section(_TITLE, items, results.unconverged_names)
