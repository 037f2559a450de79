"""The section on how conditions change the parameters."""

from functools import partial

import pandas as pd

from gazewalk.analysis.effects import parameter_effects
from gazewalk.plots.estimates import contrasts_figure
from gazewalk.report import modes
from gazewalk.report.items import Item, Picture, Section, Table, Text
from gazewalk.runs.labels import EVERYONE, unconverged_in
from gazewalk.runs.results import Results
from gazewalk.studyfile import design
from gazewalk.studyfile.base import BaseStudy

_TITLE = "Effects on parameters"
_SHOWN = [
    "model",
    "density",
    "parameter",
    "contrast",
    "varies",
    "estimate",
    "low",
    "high",
    "df",
    "t",
    "p",
    "p_holm",
    "singular",
]


def _estimates(results: Results) -> pd.DataFrame:
    """Pooled estimates borrow from each other, so tests take the separate ones."""
    return results.tables.get("separate_parameters", results.parameters)


def has_tests(results: Results) -> bool:
    study = results.study
    is_fitted_apart = "subject" in study.by and (_estimates(results)["subject"] != EVERYONE).any()
    return bool(is_fitted_apart and (design.factors(study) or design.covariates(study)))


def effects_table(results: Results) -> pd.DataFrame:
    return effects_of(results.study, _estimates(results))


def effects_of(study: BaseStudy, parameters: pd.DataFrame) -> pd.DataFrame:
    estimates = design.with_group_columns(study, parameters)
    parts = [
        parameter_effects(rows, design.factors(study), design.covariates(study)).assign(
            model=model, density=density, converged=rows["converged"].all()
        )
        for (model, density), rows in estimates.groupby(["model", "density"], sort=False)
    ]
    effects = pd.concat(parts, ignore_index=True)
    return effects[["model", "density", *effects.columns.drop(["model", "density"])]]


def section(results: Results) -> Section:
    study = results.study
    if all(name.is_shared for name in results.posteriors):
        return Section(_TITLE, [])
    if not design.factors(study) and not design.covariates(study):
        return Section(
            _TITLE, [Text("The study has one condition and no covariates, so there are no effects to test.")]
        )
    if "subject" not in study.by:
        return Section(
            _TITLE, [Text('Observers were pooled, so effects cannot be tested across them. Add "subject" to fit.by.')]
        )
    if not has_tests(results):
        return Section(_TITLE, [])
    effects = effects_table(results)
    items: list[Item] = [
        Text(
            "Each observer and condition enters with one number, the posterior mean of its "
            "separate fit. Contrasts within observers get a mixed model "
            "with random intercepts and slopes, and contrasts between them a "
            "regression on observers' means. Tests are on a Box–Cox "
            "scale with Satterthwaite's degrees of freedom, and estimates are in "
            "the parameter's own units. p_holm corrects for all "
            "tests of one model and density."
        )
    ]
    items += modes.of_divided(results)
    for (contrast, note), _ in effects[effects["note"] != ""].groupby(["contrast", "note"], sort=False):
        items.append(Text(f"{contrast}: {note}", warning=True))
    tested = effects.dropna(subset="p")
    if singular := int(tested["singular"].sum()):
        items.append(
            Text(
                f"{singular} of {len(tested)} fits are singular: a variance between "
                "observers is estimated as zero. The table marks them."
            )
        )
    for model, rows in tested.groupby("model", sort=False):
        caption = (
            f"How conditions change the parameters of {model}, with 95% intervals. "
            "Filled points have p < 0.05 before correction."
        )
        items.append(
            Picture(
                f"effects_{model}",
                caption,
                rows,
                partial(contrasts_figure, rows.assign(significant=rows["p"] < 0.05), "estimate", "significant"),
            )
        )
    if len(strong := tested[tested["p_holm"] < 0.05]):
        items.append(
            Table("significant_effects", "The effects that stay significant after correction.", strong, _SHOWN)
        )
    items.append(
        Table("effects", "Every test. The CSV adds the Box–Cox power and shift.", effects, _SHOWN, folded=True)
    )
    return Section(_TITLE, items, list(map(str, unconverged_in(_estimates(results)))))
