"""The section that sets true parameters beside recovered ones."""

from functools import partial

import pandas as pd
from scipy import stats

from gazewalk.analysis.parameters import recovery
from gazewalk.plots.parameters import plot_recovery
from gazewalk.plots.style import panel_for_each
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.effects import MEAN_DURATION
from gazewalk.runs.results import Results


def recovered(results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each fit's parameters beside their true values, and the summary by parameter."""
    truth = results.tables["truth"]
    fits = results.parameters.merge(truth)
    return fits, recovery(fits, results.study.models[truth["model"].iloc[0]].priors)


def false_effects(nulls: pd.DataFrame) -> Text:
    """How often the study's tests found an effect in simulations that have none."""
    # Where saliency lengthens fixations, conditions with different maps really differ in their mean duration.
    tests = nulls[nulls["parameter"] != MEAN_DURATION].dropna(subset="p")
    if tests.empty:
        return Text("The simulated studies without an effect have too few observers to be tested.")
    is_false = (tests["p_holm"] < 0.05).groupby(tests["study"]).any()
    found = stats.binomtest(int(is_false.sum()), len(is_false), 0.05)
    low, high = found.proportion_ci()
    return Text(
        f"In {found.k} of {found.n} simulated studies without any effect, a contrast was falsely significant after "
        f"Holm's correction. That is a rate of {low:.0%} to {high:.0%} (95% interval), where 5% is right. Before that "
        f"correction, {(tests['p'] < 0.05).mean():.1%} of their {len(tests)} tests were significant.",
        warning=bool(low > 0.05),
    )


def section(results: Results) -> Section:
    if "truth" not in results.tables:
        return Section("Recovery", [])
    fits, summary = recovered(results)
    if fits.empty:
        return Section("Recovery", [])
    weak = ", ".join(summary.loc[~summary["identified"], "parameter"])
    is_estimated = results.study.density_settings[fits["density"].iloc[0]].is_from_own_fixations
    maps = "maps that were estimated from them, as the study's are" if is_estimated else "the maps that made them"
    items: list[Item] = [
        Text(f"These data are simulated from known parameters, and were fitted on {maps}."),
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
    if (nulls := results.tables.get("null_effects")) is not None:
        caption = "The tests of the studies without an effect."
        items += [false_effects(nulls), Table("null_effects", caption, nulls, folded=True)]
    return Section("Recovery", items, results.unconverged_names)
