"""The section on a hierarchical fit."""

from functools import partial

import pandas as pd

from gazewalk.plots.estimates import contrasts_figure
from gazewalk.plots.parameters import plot_shrinkage
from gazewalk.plots.style import panel_for_each
from gazewalk.report import modes
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.labels import label_columns
from gazewalk.runs.results import Results

_TITLE = "The population"


def _as_intervals(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Each fold has a population of its own, and so a colour of its own."""
    folds = ", fold " + contrasts["fold"] if "fold" in contrasts else ""
    return contrasts.rename(columns={"term": "contrast", "q05": "low", "q95": "high"}).assign(
        density=contrasts["density"] + folds
    )


def section(results: Results) -> Section:
    if results.population is None:
        return Section(_TITLE, [])
    population, keys = results.population, [*label_columns(results.parameters), "parameter"]
    items: list[Item] = [
        Text(
            "Each parameter has a population mean, effects of the conditions and of their interactions, and "
            "variation between observers and between an observer's conditions. The individual estimates everywhere "
            "in this report are shrunken towards that population. It and they come from one joint posterior."
        )
    ]
    if population["correction"].notna().any():
        items.append(Text("The contrasts allow for estimated maps, by the correction that the next section describes."))
    if "t_alpha" in set(population["parameter"]) and results.study.settings.analysis.correction != "none":
        items.append(Text("t_alpha and t_beta change with the maps alone, so the next section tests timing instead."))
    noise = population[population["parameter"] == "log10_zeta"]
    if len(noise) and "contrast" in set(population["kind"]) - set(noise["kind"]):
        items.append(Text("log10_zeta has no contrasts here, since the next section tests the share zeta instead."))
    items += modes.of_divided(results)
    separate = results.tables["separate_parameters"][[*keys, "mean"]].rename(columns={"mean": "separate"})
    fits = separate.merge(results.parameters[[*keys, "mean", "converged"]].rename(columns={"mean": "pooled"}))
    for model, own in population.groupby("model", sort=False):
        if len(contrasts := own[own["kind"] == "contrast"]):
            caption = (
                f"The posterior of each contrast in {model}, in the parameter's own units: medians and 90% intervals."
            )
            items.append(
                Picture(
                    f"population_contrasts_{model}",
                    caption,
                    contrasts,
                    partial(contrasts_figure, _as_intervals(contrasts), "q50"),
                )
            )
        rows = fits[(fits["model"] == model) & fits["parameter"].isin(own["parameter"])]
        caption = (
            f"Each fit's posterior mean in {model}, alone and pooled. A flat cloud means "
            "that observers hardly differ beyond their fits' noise."
        )
        items.append(
            Picture(f"shrinkage_{model}", caption, rows, partial(panel_for_each, rows, "parameter", plot_shrinkage))
        )
    caption = "Population means, SDs and contrasts in the parameters' own units. above_zero is a posterior probability."
    items.append(
        Table("population", caption, population, [*population.loc[:, :"r_hat"], "modes", "correction", "converged"])
    )
    return Section(_TITLE, items, results.unconverged_names)
