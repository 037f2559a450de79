"""The section on held-out gains."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazewalk.analysis.comparison import gain_models, mean_gains, paired_differences
from gazewalk.errors import InputError
from gazewalk.plots.estimates import plot_gains
from gazewalk.plots.style import panels, shared_legend
from gazewalk.report import metrics
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.results import Results

_TITLE = "Held-out gains"
_BASELINES = {"spatial": "Where: over a uniform map", "temporal": "When: over an exponential waiting time"}


def _draw(means: pd.DataFrame, observers: pd.DataFrame) -> Figure:
    measures = means.groupby("measure", sort=False)
    figure, axes = panels(len(measures), size=(4.8, 1.3 + 0.4 * measures.size().max()))
    for ax, (measure, rows) in zip(axes, measures, strict=True):
        plot_gains(rows, observers[observers["measure"] == measure], ax)
        ax.set_title(_BASELINES[measure])
    shared_legend(figure)
    return figure


def section(results: Results) -> Section:
    scores, study = results.scores, results.study
    means = mean_gains(scores)
    if means.empty:
        return Section(
            _TITLE,
            [
                Text(
                    "No trial was held out and scored, so the models are not compared. That needs a "
                    "test_fraction above 0, and observers with at least two trials in a condition."
                )
            ],
        )
    observers = mean_gains(scores, ["subject"])
    caption = (
        "How much better than chance each model predicts trials that its fit "
        "never saw. One bit means that the next fixation "
        "is twice as probable. Points are means, and bars are 95% intervals that allow for both observers and images."
    )
    items: list[Item] = [
        Picture("gains_by_observer", caption, observers, partial(_draw, means, observers)),
        Table("gains", "The same means, in bits a fixation.", means),
    ]
    if untested := sum(not study.held_out[:, trials].any() for trials in study.data.groups(study.by).values()):
        items.append(
            Text(
                f"{untested} group(s) of trials had none to hold out. They were fitted, but are not in these gains.",
                warning=True,
            )
        )
    items += metrics.items(results)
    if study.conditions:
        items.append(
            Table(
                "gains_by_condition", "The gains in each condition.", mean_gains(scores, study.conditions), folded=True
            )
        )
    if len(differences := paired_differences(scores)):
        caption = (
            "The second model's gain minus the first's on the same trials. An interval above zero favours the second."
        )
        items.append(Table("gain_differences", caption, differences))
        caption = (
            "Mixed models of the trials' gains, with intercepts for observers and "
            "images, by maximum likelihood. The custom coding "
            "has main effects and interactions, and the treatment coding "
            "compares each model and density with the first. "
            "In a singular fit, a random effect's SD is estimated as zero."
        )
        try:
            items.append(Table("gain_models", caption, gain_models(scores)))
        except InputError as error:
            items.append(Text(f"There is no mixed model of the gains. {error}"))
    return Section(_TITLE, items, results.unconverged_names)
