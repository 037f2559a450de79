"""The section that sets true parameters beside recovered ones."""

from functools import partial

import pandas as pd

from gazewalk.analysis.parameters import recovery
from gazewalk.plots.parameters import plot_recovery
from gazewalk.plots.style import panel_for_each
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.results import Results


def recovered(results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each fit's parameters beside their true values, and the summary by parameter."""
    truth = results.tables["truth"]
    fits = results.parameters.merge(truth)
    return fits, recovery(fits, results.study.models[truth["model"].iloc[0]].priors)


def section(results: Results) -> Section:
    if "truth" not in results.tables:
        return Section("Recovery", [])
    fits, summary = recovered(results)
    if fits.empty:
        return Section("Recovery", [])
    weak = ", ".join(summary.loc[~summary["identified"], "parameter"])
    items: list[Item] = [
        Text("These data are simulated from known parameters, and were fitted on the maps that made them."),
        Picture(
            "recovered",
            "True parameters against their posterior medians and 90% intervals. About "
            "nine in ten intervals should touch the dashed line.",
            fits,
            partial(panel_for_each, fits, "parameter", plot_recovery),
        ),
        Table(
            "recovery",
            "Bias and error of the posterior mean, the share of 90% intervals "
            "that hold the truth, and the contraction: "
            "the share of the prior's variance that the data remove.",
            summary,
        ),
        Text(
            f"This design does not identify {weak}: the data remove less than half of the prior's variance."
            if weak
            else "This design identifies every parameter."
        ),
    ]
    return Section("Recovery", items, results.unconverged_names)
