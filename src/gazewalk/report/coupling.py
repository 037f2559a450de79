"""The section that asks whether saliency lengthens fixations."""

import math
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazewalk.analysis.coupling import saliency_and_duration
from gazewalk.plots.estimates import plot_intervals
from gazewalk.plots.style import panels
from gazewalk.report.items import Item, Picture, Section, Text
from gazewalk.runs.labels import unconverged_in
from gazewalk.runs.results import Results

_TITLE = "Does saliency lengthen fixations?"
_AXES = {"coupling": "coupling (below 0: longer on salient places)", "gain": "held-out gain from it (bit a fixation)"}


def _draw(answers: pd.DataFrame) -> Figure:
    figure, axes = panels(2, size=(4.2, 1.1 + 0.35 * len(answers)), sharey=True)
    for ax, (measure, label) in zip(axes, _AXES.items(), strict=True):
        plot_intervals(
            answers.rename(columns=lambda name, prefix=f"{measure}_": name.removeprefix(prefix)), ax, "density"
        )
        ax.set_xlabel(label)
    return figure


def section(results: Results) -> Section:
    if (parameters := results.tables.get("timer_parameters")) is None:
        return Section(_TITLE, [])
    answers = saliency_and_duration(parameters, results.tables["timer_scores"])
    items: list[Item] = [
        Text(
            "The paper's t_beta cannot answer this, because its priors force it "
            "below zero even on shuffled durations. So each fit's "
            "durations were fitted again with two timers: one with a constant rate, "
            "and one whose log rate changes with log₂ saliency "
            "by a coupling of either sign. Below zero, fixations last longer on salient places."
        ),
        *(
            Text(
                f"With the density “{row.density}”: {row.answer}, because {row.reason}. "
                "Twice the saliency changes the mean duration by "
                f"{_percent(row.coupling_mean)} (95% interval "
                f"{_percent(row.coupling_high)} to {_percent(row.coupling_low)})."
            )
            for row in answers.itertuples()
        ),
        Picture(
            "saliency_and_duration",
            "The mean coupling and what it adds on held-out trials, with 95% intervals.",
            answers,
            partial(_draw, answers),
        ),
    ]
    return Section(_TITLE, items, [*map(str, unconverged_in(parameters)), *results.tables["timer_failures"]["fit"]])


def _percent(coupling: float) -> str:
    return f"{math.expm1(-coupling):+.1%}"
