"""The section on how much the conclusions rest on the priors."""

import pandas as pd

from gazewalk.inference.sensitivity import POWERS, SENSITIVE
from gazewalk.report.items import Item, Section, Table, Text
from gazewalk.runs.effects import effects_of
from gazewalk.runs.labels import label_columns
from gazewalk.runs.results import Results

_TITLE = "How much rests on the priors"


def _by_parameter(fits: pd.DataFrame) -> pd.DataFrame:
    is_sensitive, is_informed = fits["prior_sensitivity"] >= SENSITIVE, ~(fits["likelihood_sensitivity"] < SENSITIVE)
    marked = fits.assign(
        shift=(fits["mean_stronger"] - fits["mean_weaker"]).abs() / fits["sd"],
        both=is_sensitive & is_informed,
        prior=is_sensitive & ~is_informed,
    )
    summary = marked.groupby(["model", "density", "parameter"], sort=False).agg(
        fits=("shift", "size"),
        prior_matters=("both", "sum"),
        prior_decides=("prior", "sum"),
        median_shift=("shift", "median"),
        largest_shift=("shift", "max"),
        converged=("converged", "all"),
    )
    return summary.reset_index()


def _effects(results: Results, tests: pd.DataFrame) -> pd.DataFrame:
    table = tests[["model", "density", "parameter", "contrast", "estimate", "p_holm", "converged"]]
    for name in POWERS:
        again = effects_of(results.study, results.tables["tested_estimates"], f"mean_{name}")
        table = table.assign(**{f"{column}_{name}": again[column] for column in ("estimate", "p_holm")})
    table = table.dropna(subset="p_holm")
    return table.assign(conclusion_changes=(table.filter(like="p_holm") < 0.05).nunique(axis="columns") > 1)


def section(results: Results) -> Section:
    if not len(fits := results.tables.get("sensitivity", pd.DataFrame())):
        return Section(_TITLE, [])
    text = (
        f"Each fit's draws were reweighted as if its priors were weaker (raised to the power {POWERS['weaker']}) or "
        f"stronger ({POWERS['stronger']}). A result that moves much is partly the priors' doing, so say that when "
        "you report it."
    )
    caption = (
        f"The number of fits whose posterior is sensitive to the priors (at least {SENSITIVE}). The priors matter "
        "where it is sensitive to the data too, and decide where it is not. A shift is that of the posterior mean "
        "from the weaker priors to the stronger, in posterior SDs."
    )
    items: list[Item] = [Text(text), Table("prior_sensitivity", caption, _by_parameter(fits))]
    if results.effects is not None and len(tests := _effects(results, results.effects)):
        changed = int(tests["conclusion_changes"].sum())
        items += [
            Text(
                f"Under these priors, {changed or 'none'} of the {len(tests)} tests of effects "
                "would cross the 5% level after correction.",
                warning=bool(changed),
            ),
            Table("effects_by_prior", "Each effect under the weaker and the stronger priors.", tests, folded=True),
        ]
    if (population := results.population) is not None:
        shown = [*label_columns(population), "parameter", "kind", "term", "prior_sensitivity"]
        shown += [f"{name}{power}" for name in ("mean", "above_zero") for power in ("_weaker", "", "_stronger")]
        caption = "The population under weaker and stronger priors on its means, effects and SDs."
        items.append(Table("population_by_prior", caption, population[[*shown, "converged"]], folded=True))
    items.append(Table("prior_sensitivity_by_fit", "The same for each fit, without pooling.", fits, folded=True))
    return Section(_TITLE, items, results.unconverged_names)
