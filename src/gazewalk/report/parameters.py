"""The sections on posteriors and on convergence."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazewalk.analysis.parameters import marginal_densities, mean_estimates
from gazewalk.fitting.posterior import densest_half
from gazewalk.inference.diagnostics import LEAST_ESS, MOST_EVIDENCE_GAP, MOST_PARETO_K, MOST_R_HAT
from gazewalk.models.parameters import Prior
from gazewalk.plots.parameters import plot_diagnostic, plot_marginals
from gazewalk.plots.style import panels, shared_legend
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.labels import FitName, label_columns
from gazewalk.runs.results import Results

_CONDITIONS_A_FIGURE, _MOST_CONDITIONS = 4, 24


def _reported_priors(results: Results, fit: FitName) -> dict[str, Prior]:
    """Those of the parameters that the table lists under this fit."""
    listed = set(results.parameters.merge(pd.DataFrame([fit.labels]))["parameter"])
    return {name: prior for name, prior in results.study.models[fit.labels["model"]].priors.items() if name in listed}


def _curves(results: Results, names: Sequence[FitName]) -> pd.DataFrame:
    """Each fit's density of each parameter, with the 50% interval of its condition's draws together."""
    labels = pd.DataFrame([fit.labels for fit in names])
    conditions = results.study.conditions
    condition = labels[conditions].agg(", ".join, axis="columns") if conditions else pd.Series("", labels.index)
    fits = labels.assign(fit=labels.index + 1, converged=[results.posteriors[fit].converged for fit in names])
    fits[" condition"] = condition if condition.nunique() <= _MOST_CONDITIONS else ""
    parts = []
    for name, prior in _reported_priors(results, names[0]).items():
        draws = np.array([results.posteriors[fit].chains[name].ravel() for fit in names])
        grid, densities = marginal_densities(list(draws), prior)
        halves = {
            level: densest_half(draws[members]) for level, members in condition.groupby(condition).indices.items()
        }
        part = fits.assign(parameter=name)
        part[["low_50", "high_50"]] = [halves[level] for level in condition]
        values = {
            "value": np.tile(grid, len(names)),
            "posterior": densities.ravel(),
            "prior": np.tile(np.exp(prior.log_density(grid)), len(names)),
        }
        parts.append(part.loc[part.index.repeat(len(grid))].assign(**values))
    return pd.concat(parts, ignore_index=True).round(dict.fromkeys(["posterior", "prior", "low_50", "high_50"], 6))


def _draw_marginals(curves: pd.DataFrame) -> Figure:
    groups, conditions = curves.groupby(["parameter", " condition"]), curves[" condition"].unique()
    keys = [(name, condition) for name in curves["parameter"].unique() for condition in conditions]
    several = len(conditions) > 1
    figure, axes = panels(
        len(keys), len(conditions) if several else 3, (min(9.6 / len(conditions), 3.6), 1.3) if several else (3.2, 1.8)
    )
    for k, (ax, (name, condition)) in enumerate(zip(axes, keys, strict=True)):
        rows = groups.get_group((name, condition))
        plot_marginals(rows, ax, (rows["low_50"].iloc[0], rows["high_50"].iloc[0]))
        ax.set(
            title=condition[:36] if k < len(conditions) or not several else "",
            ylabel=name if k % len(conditions) == 0 else "",
        )
    shared_legend(figure)
    return figure


def _marginal_pictures(curves: pd.DataFrame, model: str, density: str) -> Iterator[Picture]:
    conditions = curves[" condition"].unique()
    pages = np.array_split(conditions, -(-len(conditions) // _CONDITIONS_A_FIGURE))
    for number, page in enumerate(pages, 1):
        some = curves[curves[" condition"].isin(page)]
        caption = (
            f"Posteriors of {model} with the density "
            f"“{density}”{', a column for each condition' if len(page) > 1 else ''}. "
            ""
            "Where the thin curves are much narrower than the dotted prior, the data decide the parameter. "
            "Where they lie apart, observers differ."
        )
        name = f"posteriors_{model}_{density}" + (f"_{number}" if len(pages) > 1 else "")
        yield Picture(name, caption, some.drop(columns=" condition"), partial(_draw_marginals, some))


def section(results: Results) -> Section:
    if not results.posteriors:
        return Section("Parameters", [])
    estimates = mean_estimates(results.parameters, results.study.conditions)
    items: list[Item] = []
    halves = []
    if results.study.settings.fit.gives_draws:
        for (model, density), group in groupby(
            results.posteriors, lambda name: (name.labels["model"], name.labels["density"])
        ):
            names = list(group)
            for shared, title in (False, model), (True, f"the shared parameters of {model}"):
                some = [name for name in names if name.is_shared == shared]
                if some and _reported_priors(results, some[0]):
                    halves.append(curves := _curves(results, some))
                    items += _marginal_pictures(curves, title, density)
    caption = (
        "The mean of the fits' estimates, and their SD from fit to fit. A "
        "posterior's estimate is the centre of its 50% "
        "highest-density interval. parameters.csv has each fit's, and the methods say what each parameter means."
    )
    if halves:
        keys = ["model", "density", "parameter", *results.study.conditions]
        pooled = pd.concat(halves).drop_duplicates(keys)
        widths = pooled[keys].assign(half_width_50=(pooled["high_50"] - pooled["low_50"]) / 2)
        estimates = estimates.merge(widths, how="left")[
            [*estimates.columns[:-2], "half_width_50", *estimates.columns[-2:]]
        ]
        caption += " half_width_50 is half the width of that interval for all the condition's draws together."
    items.append(Table("estimates", caption, estimates))
    if len(reliability := results.tables.get("reliability", pd.DataFrame())):
        caption = (
            "How well each parameter tells observers apart. split_half_r is the correlation between fits to two halves "
            "of their trials, over all halvings. The reliability is that of all their trials, with its 95% interval. "
            "Below about 0.7, individual differences in a parameter are much diluted by noise."
        )
        items.append(Table("reliability", caption, reliability))
    return Section("Parameters", items, results.unconverged_names)


def _draw_diagnostics(parameters: pd.DataFrame) -> Figure:
    figure, axes = panels(2, size=(4.4, 1 + 0.25 * parameters["parameter"].nunique()), sharey=True)
    for ax, column in zip(axes, ("r_hat", "ess"), strict=True):
        plot_diagnostic(parameters, ax, column)
    shared_legend(figure)
    return figure


def convergence_section(results: Results) -> Section:
    items: list[Item] = []
    if results.failures:
        failures = pd.DataFrame(
            [fit.labels | {"error": error, "converged": False} for fit, error in results.failures.items()]
        )
        items.append(
            Table(
                "failures",
                "Fits that failed. They are in no other table, and the same command tries them again.",
                failures,
            )
        )
    if not results.posteriors:
        return Section("Convergence", items)
    if not results.study.settings.fit.gives_draws:
        items.append(Text("These estimates are for a quick look. They were not sampled, so they have no diagnostics."))
        return Section("Convergence", items)
    parameters = results.parameters[
        [*label_columns(results.parameters), "parameter", "r_hat", "ess", "pareto_k", "converged"]
    ].dropna(subset="r_hat")
    rows = []
    for fit in results.posteriors:
        posterior = results.posteriors[fit]
        checks = posterior.diagnostics
        worst = {"ess": checks["ess"].min(), **checks[["r_hat", "pareto_k", "evidence_gap"]].max()}
        effort = {"sampler": " and ".join(checks["sampler"].unique()), "evaluations": posterior.evaluations}
        rows.append(fit.labels | worst | effort | {"converged": posterior.converged})
    text = (
        f"A fit has converged when every parameter has R-hat ≤ {MOST_R_HAT} and "
        f"an effective sample size of at least {LEAST_ESS} "
        "in the bulk and the tails. Weighted draws must also reach that size by "
        f"their weights, with Pareto k below {MOST_PARETO_K}. Independent runs of importance sampling must also "
        f"agree on the log evidence to within {MOST_EVIDENCE_GAP}, and cover every peak that their searches found. "
        f"{len(results.posteriors) - len(results.unconverged)} of {len(results.posteriors)} fits have."
    )
    if any(fit.is_shared for fit in results.posteriors):
        text += " Fits that share parameters or a population converge only together."
    caption = "R-hat, which is 1 when chains agree, and the number of independent draws that each posterior is worth."
    items += [
        Text(text, warning=bool(results.unconverged)),
        *(
            [Picture("diagnostics", caption, parameters, partial(_draw_diagnostics, parameters))]
            if len(parameters)
            else []
        ),
        Table(
            "fits",
            "Each fit's worst diagnostics, and the exact evaluations of the likelihood that it took.",
            pd.DataFrame(rows),
            folded=True,
        ),
    ]
    return Section("Convergence", items, results.unconverged_names)
