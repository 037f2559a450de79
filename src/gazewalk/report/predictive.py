"""The section that sets simulated scanpaths beside the observed ones."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazewalk.analysis import predictive
from gazewalk.arrays import generator
from gazewalk.errors import InputError
from gazewalk.plots.estimates import plot_intervals
from gazewalk.plots.predictive import plot_curves, plot_group_means
from gazewalk.plots.statistics import Palette
from gazewalk.plots.style import OBSERVED, UNITS, colours, panels, shared_legend
from gazewalk.report.items import Item, Picture, Section, Text
from gazewalk.runs import simulations
from gazewalk.runs.results import Results
from gazewalk.studyfile.design import factors

_TITLE = "Observed and simulated"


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


def section(results: Results) -> Section:
    study = results.study
    if not results.simulations or not study.data.duration_scored.any():
        return Section(_TITLE, [])
    sources_of = partial(simulations.sources, study, results.simulations)
    palette = colours(sources_of())
    # A model without a timer copies the observed durations, so it has nothing to show there.
    sources = {"amplitude": sources_of(), "duration": sources_of(lambda model: model.timer is not None)}
    sources = {measure: each for measure, each in sources.items() if len(each) > 1}

    def picture(
        name: str, caption: str, tables: dict[str, pd.DataFrame], plot: Callable[..., None], height: float = 3.2
    ) -> Picture:
        joined = pd.concat(tables, names=["measure"]).reset_index(level=0)
        return Picture(name, caption, joined, partial(_draw, tables, plot, palette, height))

    groups = study.by or ["subject"]
    means = {measure: predictive.group_means(each, measure, groups) for measure, each in sources.items()}
    agreement = ", ".join(
        f"{rows['observed'].corr(rows['simulated']):.2f} for the {measure}s of {source}"
        for measure, table in means.items()
        for source, rows in table.dropna().groupby("source", sort=False)
        if len(rows) > 2 and rows["observed"].std() > 0
    )
    items: list[Item] = [
        Text(
            "Each model simulated every trial once, with its start, first duration "
            "and length, and with parameters drawn from that "
            "fit's posterior. The fits never aimed at these statistics, so they "
            "show what a model captures and what it misses."
        ),
        picture(
            "distributions",
            "The distributions of saccade amplitudes and fixation durations. "
            "A good model's curve follows the black one.",
            {measure: predictive.distributions(each, measure) for measure, each in sources.items()},
            _distribution,
        ),
        picture(
            "group_means",
            "Observed against simulated means, a point for each "
            f"{' and '.join(groups)}. Points on the dashed line mean that the "
            f"model captures the differences between them.{f' The correlation is {agreement}.' if agreement else ''}",
            means,
            plot_group_means,
        ),
    ]
    with suppress(InputError):  # trials of two fixations have no turns
        turns = {measure: predictive.by_turning_angle(each, measure) for measure, each in sources.items()}
        caption = (
            "The amplitude of the saccade after a turn and the duration of the fixation at it, by the size of the "
            "turn. Bands are two standard errors over saccades."
        )
        items.append(picture("turning_angles", caption, turns, _turning))
    if wanted := factors(study):
        rng, samples = generator("bootstrap", study.settings.fit.seed), study.settings.analysis.bootstrap
        fitted = {OBSERVED, *sources_of(lambda model: bool(model.priors))}
        try:
            effects = {
                measure: predictive.condition_effects(
                    {name: each[name] for name in each if name in fitted}, measure, wanted, seed=rng, bootstrap=samples
                )
                for measure, each in sources.items()
            }
        except InputError as error:
            items.append(Text(f"Conditions are not compared on amplitudes and durations. {error}"))
        else:
            caption = (
                "The same mixed model on observed and simulated data, with intercepts "
                "for observers and images and the shortest 95% "
                "bootstrap intervals. Like the paper's, it has no random slopes: "
                "use it to compare simulation with data, "
                "since its intervals are too narrow for claims about other observers."
            )
            height = 1.3 + 0.16 * len(effects["amplitude"])
            items.append(picture("condition_effects", caption, effects, _effects, height))
    return Section(_TITLE, items, results.unconverged_names)
