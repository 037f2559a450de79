"""The section on how conditions change the parameters."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from gazewalk.analysis.effects import COMMON_SD, condition_means, random_effects
from gazewalk.fitting.correction import NOISE_SHARE, NULL_SIMULATIONS
from gazewalk.plots.estimates import contrasts_figure
from gazewalk.report import modes
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.effects import MEAN_DURATION, of_each_model
from gazewalk.runs.labels import unconverged_in
from gazewalk.runs.results import Results
from gazewalk.studyfile import design

_TITLE = "Effects on parameters"
_MEANINGS = {NOISE_SHARE: "the share of random targets", MEAN_DURATION: "in seconds"}
_SHOWN = ["model", "density", "parameter", "contrast", "varies", "estimate", "low", "high", "df", "t", "p", "p_holm"]


def corrected(estimates: pd.DataFrame) -> pd.DataFrame:
    """The rows that allow for estimated maps."""
    return estimates[estimates[COMMON_SD].notna()] if COMMON_SD in estimates else estimates[:0]


def _method(results: Results, estimates: pd.DataFrame) -> Iterator[Text]:
    names, made = (
        list(dict.fromkeys(rows["model"] + " with the density “" + rows["density"] + "”"))
        for rows in (estimates, corrected(estimates))
    )
    if made:
        yield Text(
            "Conditions whose maps differ can seem to differ in their dynamics, because the parameters make up for "
            f"each map's errors. For {' and '.join(made)}, each condition was therefore fitted as a whole, on maps "
            "of its own that were recalibrated together with the dynamics. The bias that remains was measured in "
            f"{NULL_SIMULATIONS} simulations of the study without any effect, and the estimates and intervals allow "
            "for it. Each observer enters with their share in the estimate."
        )
    if plain := [name for name in names if name not in made]:
        reason = (
            "The study file asks for the paper's analysis, without a correction for estimated maps. "
            if results.study.settings.analysis.correction == "none"
            else ""
        )
        yield Text(
            f"{reason}For {' and '.join(plain)}, each observer and condition enters with the posterior mean of its "
            "separate fit, and tests are on a Box–Cox scale. These are effects given the maps: they take the maps to "
            "describe where people look in every condition."
        )
    notes = "".join(
        f" {name} is {meaning}." for name, meaning in _MEANINGS.items() if name in set(estimates["parameter"])
    )
    yield Text(
        "Observers may differ in their effects, and groups in their variance. Estimates are in the parameter's own "
        f"units.{notes} p_holm corrects for all tests of one model and density."
    )


def _why_none(results: Results) -> list[Item]:
    study = results.study
    if all(name.is_shared for name in results.posteriors):
        return []
    if not design.factors(study) and not design.covariates(study):
        return [Text("The study has one condition and no covariates, so there are no effects to test.")]
    if "subject" not in study.by:
        return [Text('Observers were pooled, so effects cannot be tested across them. Add "subject" to fit.by.')]
    return []


def section(results: Results) -> Section:
    if (effects := results.effects) is None:
        return Section(_TITLE, _why_none(results))
    study, estimates = results.study, results.tables["tested_estimates"]
    items: list[Item] = [*_method(results, estimates), *modes.of_divided(results)]
    for (contrast, note), _ in effects[effects["note"] != ""].groupby(["contrast", "note"], sort=False):
        items.append(Text(f"{contrast}: {note}", warning=True))
    tested = effects.dropna(subset="p")
    for model, rows in tested.groupby("model", sort=False):
        caption = (
            f"How conditions change the parameters of {model}, with 95% intervals. "
            "Filled points have p < 0.05 after Holm's correction."
        )
        draw = partial(contrasts_figure, rows.assign(significant=rows["p_holm"] < 0.05), "estimate", "significant")
        items.append(Picture(f"effects_{model}", caption, rows, draw))
    if len(strong := tested[tested["p_holm"] < 0.05]):
        caption = "The effects that stay significant after correction."
        items.append(Table("significant_effects", caption, strong, _SHOWN))
    items.append(
        Table("effects", "Every test. The CSV adds the Box–Cox power and shift.", effects, _SHOWN, folded=True)
    )
    if len(rows := corrected(estimates)):
        caption = "Each condition's parameters after the correction, with 95% intervals."
        means = of_each_model(study, rows, lambda own, factors, _: condition_means(own, list(factors)))
        items.append(Table("corrected_estimates", caption, means, folded=True))
    caption = "How much observers differ in each parameter and in each effect. The residual is one estimate's error."
    items.append(Table("random_effects", caption, of_each_model(study, estimates, random_effects), folded=True))
    unconverged = unconverged_in(estimates[["model", "density", "parameter", "converged"]])
    return Section(_TITLE, items, [f"the tested estimates of {name}" for name in unconverged])
